"""Scores every character of a document as the start, inside and end of each field."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .gated_gcn import GatedGCNStack
from .norms import NORMS
from .segments import segment_max, segment_mean


class TextConvolution(nn.Module):
    """A residual, dilated convolution with a kernel of three characters.

    The documents of a batch lie end to end, so a window is cut off where its document ends.
    """

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.linear = nn.Linear(3 * width, width)

    def forward(self, x: Tensor, document: Tensor) -> Tensor:
        """Update `x [C, width]`. `document [C, 1]` holds the number of each row's document."""
        length = x.shape[0]
        padding = (0, 0, self.dilation, self.dilation)
        centre = self.norm(x)
        padded = nn.functional.pad(centre, padding)
        padded_document = nn.functional.pad(document, padding)

        def shifted(start: int) -> Tensor:
            rows = padded.narrow(0, start, length)
            return rows * (padded_document.narrow(0, start, length) == document)

        window = torch.cat([shifted(0), centre, shifted(2 * self.dilation)], 1)
        return x + self.linear(window).relu()


class FieldTagger(nn.Module):
    """Scores each character of a document as the start, the inside and the end of each field.

    It reads the characters with convolutions, pools them into their text boxes, relates the boxes
    with GatedGCN, and then scores each character from its own state and that of its box.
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
    ) -> None:
        super().__init__()
        self.embed = nn.Embedding(alphabet, width)
        self.read = nn.ModuleList(TextConvolution(width, dilation) for dilation in (1, 1, 2, 4))
        self.read_norm = nn.LayerNorm(width)
        self.place = nn.Sequential(nn.Linear(node_features, width), nn.ReLU())
        self.relate = GatedGCNStack(3 * width, edge_features, width, layers, norms, dropout)
        self.context = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.refine = nn.ModuleList(TextConvolution(width, dilation) for dilation in (1, 2))
        self.score = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * fields))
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
    ) -> Tensor:
        """Return the scores `[C, fields, 3]`.

        The first four arguments are the graph of boxes. `characters [C]` holds the code of each
        character, and `character_box [C]` the number of its box.
        """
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
