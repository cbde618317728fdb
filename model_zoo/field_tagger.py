"""Scores every character of a document as the start, inside and end of each field."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .gated_gcn import GatedGCNStack
from .norms import NORMS
from .segments import segment_max, segment_mean


class TextConvolution(nn.Module):
    """A residual convolution over a character and the two that are `reach` places from it.

    The documents of a batch lie end to end, so a window is cut off where its document ends.
    """

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(width)
        self.linear = nn.Linear(3 * width, width)

    def forward(self, x: Tensor, document: Tensor) -> Tensor:
        """`x [C, width]` and `document [C, 1]` give `[C, width]`."""
        margin, length = (0, 0, self.reach, self.reach), x.shape[0]
        here = self.norm(x)
        padded, owner = nn.functional.pad(here, margin), nn.functional.pad(document, margin)
        before, after = (
            padded.narrow(0, start, length) * (owner.narrow(0, start, length) == document)
            for start in (0, 2 * self.reach)
        )
        return x + self.linear(torch.cat([before, here, after], 1)).relu()


class FieldTagger(nn.Module):
    """Characters are pooled into their boxes, GatedGCN relates the boxes, and each character is
    scored from its own state and its box's."""

    def __init__(
        self,
        *,
        alphabet: int,
        node_features: int,
        edge_features: int,
        fields: int,
        width: int,
        layers: int,
        norms: Sequence[str] = NORMS,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.embed = nn.Embedding(alphabet, width)
        self.read = nn.ModuleList(TextConvolution(width, reach) for reach in (1, 1, 2, 4))
        self.read_norm = nn.LayerNorm(width)
        self.place = nn.Sequential(nn.Linear(node_features, width), nn.ReLU())
        self.relate = GatedGCNStack(3 * width, edge_features, width, layers, norms, dropout)
        self.context = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.refine = nn.ModuleList(TextConvolution(width, reach) for reach in (1, 2))
        self.score = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * fields))
        self.dropout = nn.Dropout(dropout)
        # A span adds up a hundred inside scores but only one start and one end.
        self.register_buffer("gain", torch.tensor([1.0, 0.1, 1.0]), persistent=False)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        batch: Tensor,
        characters: Tensor,
        character_box: Tensor,
    ) -> Tensor:
        """The box graph, with `characters [C]` and their boxes `[C]`, gives `[C, fields, 3]`."""
        document = batch.index_select(0, character_box).unsqueeze(1)
        text = self.embed(characters)
        for convolution in self.read:
            text = convolution(text, document)
        text = self.read_norm(text)
        pooled = [pool(text, character_box, x.shape[0]) for pool in (segment_max, segment_mean)]
        boxes = torch.cat([self.dropout(torch.cat(pooled, 1)), self.place(x)], 1)
        boxes = self.context(self.relate(boxes, edge_index, edge_attr, batch))
        text = text + self.dropout(boxes).index_select(0, character_box)
        for convolution in self.refine:
            text = convolution(text, document)
        return self.score(text).unflatten(1, (-1, 3)) * self.get_buffer("gain")
