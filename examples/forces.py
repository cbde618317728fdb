"""Exports a potential whose forces are the gradient of its energy, and runs it without torch."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from gnnserve.export import export_model
from gnnserve.runtime import Predictor


class Potential(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(100, width)
        self.filter = nn.Sequential(nn.Linear(16, width), nn.SiLU(), nn.Linear(width, width))
        self.head = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 1))
        self.register_buffer("centres", torch.linspace(0, 5, 16))

    def forward(
        self, z: Tensor, pos: Tensor, edge_index: Tensor, batch: Tensor
    ) -> dict[str, Tensor]:
        pos.requires_grad_(True)
        sources, targets = edge_index
        distances = (pos[sources] - pos[targets]).norm(dim=1, keepdim=True)
        basis = torch.exp(-((distances - self.centres) ** 2))
        states = self.embedding(z)
        messages = states[sources] * self.filter(basis)
        states = states + scatter(messages, targets, dim_size=len(z))
        energy = scatter(self.head(states).squeeze(1), batch)
        (gradient,) = torch.autograd.grad(energy.sum(), pos)
        return {"energy": energy, "forces": -gradient}


example = {
    "z": torch.tensor([6, 1, 1, 8, 7, 1, 1]),
    "pos": torch.randn(7, 3),
    "edge_index": torch.tensor([[0, 1, 0, 2, 0, 3, 4, 5, 4, 6], [1, 0, 2, 0, 3, 0, 5, 4, 6, 4]]),
    "batch": torch.tensor([0, 0, 0, 0, 1, 1, 1]),
}
print(export_model(Potential(), example, "potential.onnx"))

water = {
    "z": [8, 1, 1],
    "pos": [[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0]],
    "edge_index": [[0, 1, 0, 2], [1, 0, 2, 0]],
}
(result,) = Predictor("potential.onnx").predict([water])
print("energy:", result.outputs["energy"])
print("forces:", result.outputs["forces"])
