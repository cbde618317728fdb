"""Exports a recommender over users and movies, and scores pairs without torch."""

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero

from gnnserve.export import export_model
from gnnserve.runtime import Predictor

RATES = ("user", "rates", "movie")
RATED_BY = ("movie", "rated_by", "user")


class Recommender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        metadata = (["user", "movie"], [RATES, RATED_BY])
        self.encoder = to_hetero(GraphSAGE((-1, -1), 32, num_layers=2), metadata)

    def forward(self, data: HeteroData) -> Tensor:
        states = self.encoder(data.x_dict, data.edge_index_dict)
        users, movies = data[RATES].edge_label_index
        return (states["user"][users] * states["movie"][movies]).sum(dim=1)


def random_pairs(count: int) -> Tensor:
    return torch.stack([torch.randint(30, (count,)), torch.randint(50, (count,))])


example = HeteroData()
example["user"].x = torch.randn(30, 2)
example["movie"].x = torch.randn(50, 3)
example[RATES].edge_index = random_pairs(200)
example[RATED_BY].edge_index = example[RATES].edge_index.flip(0)
example[RATES].edge_label_index = random_pairs(20)

model = Recommender()
model(example)  # The first call gives the lazy layers their widths. Train the model here.
print(export_model(model, example, "recommender.onnx"))

# One user has rated the first of three movies. How would they rate the other two?
graph = {
    "user": {"x": [[0.3, 1.0]]},
    "movie": {"x": [[1, 0, 0], [1, 0, 1], [0, 1, 0]]},
    "user__rates__movie": {"edge_index": [[0], [0]], "edge_label_index": [[0, 0], [1, 2]]},
    "movie__rated_by__user": {"edge_index": [[0], [0]]},
}
(result,) = Predictor("recommender.onnx").predict([graph])
print("scores:", result.outputs["output"])
