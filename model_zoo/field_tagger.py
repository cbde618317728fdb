"""Scores every character of a document as part of a field or of a table's cell."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .gated_gcn import GatedGCNStack
from .norms import NORMS
from .segments import segment_max, segment_mean

# Of the convolutions before the graph layers, and of those after them.
_READ_DILATIONS = (1, 1, 2, 4)
_REFINE_DILATIONS = (1, 2)


class TextConvolution(nn.Module):
    """A residual convolution with a kernel of three characters."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.linear = nn.Linear(3 * width, width)

    def forward(self, x: Tensor, windows: Tensor) -> Tensor:
        """Update `x [C, width]`, given the `character_windows` of some dilation."""
        padded = nn.functional.pad(self.norm(x), (0, 0, 1, 0))
        window = padded.index_select(0, windows).view(-1, self.linear.in_features)
        return x + self.linear(window).relu()


def character_windows(document: Tensor, dilation: int) -> Tensor:
    """Return each character's left neighbour, itself and its right neighbour: `[3 C]`, from 1.

    The documents of a batch lie end to end, and `document [C]` says which one a character is in.
    A neighbour past the end of its document is 0, which stands for a row of zeros.
    """
    length = document.shape[0]
    padded = nn.functional.pad(document + 1, (dilation, dilation))
    own = torch.arange(1, length + 1, device=document.device)

    def neighbour(offset: int) -> Tensor:
        is_in_document = padded.narrow(0, dilation + offset, length) == document + 1
        return (own + offset) * is_in_document

    return torch.stack([neighbour(-dilation), own, neighbour(dilation)], 1).flatten()


class TableHead(nn.Module):
    """Scores characters as the cells of tables, and edges as joining two boxes of one row."""

    def __init__(self, width: int, columns: int) -> None:
        super().__init__()
        self.cells = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, columns))
        self.at_source = nn.Linear(width, width)
        self.at_target = nn.Linear(width, width)
        self.edge = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.links = nn.Linear(width, 1)

    def forward(
        self, text: Tensor, boxes: Tensor, edges: Tensor, edge_index: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the logits `[C, columns]` and `[E]`, from the states of characters and graph."""
        source = self.at_source(boxes).index_select(0, edge_index[0])
        target = self.at_target(boxes).index_select(0, edge_index[1])
        hidden = (self.edge(edges) + source + target).relu()
        return self.cells(text), self.links(hidden).squeeze(1)


class FieldTagger(nn.Module):
    """Scores each character of a document as the start, the inside and the end of each field.

    It reads the characters with convolutions, pools them into their text boxes, relates the boxes
    with GatedGCN, and then scores each character from its own state and that of its box.

    With `columns`, it also reads tables. It scores each character for lying in each of that many
    columns, and classifies each edge by whether its two boxes are in the same row.
    """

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
        columns: int = 0,
    ) -> None:
        super().__init__()
        self.embed = nn.Embedding(alphabet, width)
        self.read = nn.ModuleList(TextConvolution(width) for _ in _READ_DILATIONS)
        self.read_norm = nn.LayerNorm(width)
        self.place = nn.Sequential(nn.Linear(node_features, width), nn.ReLU())
        self.relate = GatedGCNStack(3 * width, edge_features, width, layers, norms, dropout)
        self.context = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.refine = nn.ModuleList(TextConvolution(width) for _ in _REFINE_DILATIONS)
        self.score = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * fields))
        self.tables = TableHead(width, columns) if columns else None
        self.dropout = nn.Dropout(dropout)
        # A span may add up a hundred inside scores, but has only one start and one end.
        self.register_buffer("gain", torch.tensor([1.0, 0.1, 1.0]), persistent=False)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        batch: Tensor,
        characters: Tensor,
        character_box: Tensor,
    ) -> Tensor | dict[str, Tensor]:
        """Return the scores `[C, fields, 3]`.

        A model with `columns` returns those as `output`, with the logits `cells [C, columns]` and
        `links [E]`.

        The first four arguments are the graph of boxes. `characters [C]` holds the code of each
        character, and `character_box [C]` the number of its box.
        """
        document = batch.index_select(0, character_box)
        dilations = sorted({*_READ_DILATIONS, *_REFINE_DILATIONS})
        windows = {dilation: character_windows(document, dilation) for dilation in dilations}
        text = self.embed(characters)
        for convolution, dilation in zip(self.read, _READ_DILATIONS, strict=True):
            text = convolution(text, windows[dilation])
        text = self.read_norm(text)
        pooled = [pool(text, character_box, x.shape[0]) for pool in (segment_max, segment_mean)]
        boxes = torch.cat([self.dropout(torch.cat(pooled, 1)), self.place(x)], 1)
        boxes, edges = self.relate.states(boxes, edge_index, edge_attr, batch)
        boxes = self.context(boxes)
        text = text + self.dropout(boxes).index_select(0, character_box)
        for convolution, dilation in zip(self.refine, _REFINE_DILATIONS, strict=True):
            text = convolution(text, windows[dilation])
        scores = self.score(text).unflatten(1, (-1, 3)) * self.get_buffer("gain")
        if self.tables is None:
            return scores
        cells, links = self.tables(text, boxes, edges, edge_index)
        return {"output": scores, "cells": cells, "links": links}
