"""The loss of field extraction: the negative log probability of a right span.

As in `receipts.decoding.span_scores`, the span from character i to character j scores

    start[i] + inside[i] + ... + inside[j] + end[j]

and "absent" scores 0. The probabilities are the softmax over all spans and "absent".

Tables add the log loss of each character's columns, and of each edge's link.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ...receipts.decoding.tables import COLUMNS
from .stream import Labelled

_IMPOSSIBLE = -1e4  # Not -inf, whose gradient through logcumsumexp is NaN.
# A cell has many characters and a row has many edges. These make one count about as a field does.
_COLUMN_WEIGHTS = [
    {"description": 0.006, "quantity": 0.03, "rate": 0.03}.get(column, 0.02)
    for _, column in COLUMNS
]
_LINK_WEIGHT = 0.012


def span_loss(scores: Tensor, batch: Sequence[Labelled]) -> Tensor:
    """Return the mean of -log P(any right span) over the fields whose answer is known.

    `scores` is `[characters, fields, 3]`, with the documents of `batch` end to end.
    """
    documents = scores.cpu().double().split([len(item.is_space) for item in batch])
    # Each of these is [documents, characters, fields].
    start, inside, end = pad_sequence(list(documents), batch_first=True).unbind(-1)
    spaces = [torch.tensor(item.is_space) for item in batch]
    is_space = pad_sequence(spaces, batch_first=True, padding_value=True).unsqueeze(-1)

    # With a running sum of `inside`, a span's score is opening[i] + closing[j].
    running = inside.cumsum(1)
    opening = (start - running + inside).masked_fill(is_space, _IMPOSSIBLE)
    closing = (end + running).masked_fill(is_space, _IMPOSSIBLE)
    all_spans = (opening.logcumsumexp(1) + closing).logsumexp(1)
    all_choices = functional.softplus(all_spans)  # This adds exp(0), for "absent".

    first, stop = _right_spans(batch, fields=scores.shape[1]).unbind(-1)
    is_padding = first < 0
    right = opening.gather(1, first.clamp(min=0)) + closing.gather(1, (stop - 1).clamp(min=0))
    right = right.masked_fill(is_padding, _IMPOSSIBLE).logsumexp(1)
    right = right.masked_fill(is_padding[:, 0], 0)  # With no span at all, "absent" is right.

    is_known = torch.tensor([[spans is not None for spans in item.spans] for item in batch])
    return ((all_choices - right) * is_known).sum() / is_known.sum().clamp(min=1)


def table_loss(cells: Tensor, links: Tensor, batch: Sequence[Labelled]) -> Tensor:
    """Return the sum of the documents' losses, from the logits `[C, columns]` and `[E]`."""
    targets = [item.tables for item in batch if item.tables]
    cell_losses = _log_losses(cells, [own.cells for own in targets])
    link_losses = _log_losses(links, [own.links for own in targets])
    column_weights = cells.new_tensor(_COLUMN_WEIGHTS)
    return cell_losses.sum(0) @ column_weights + _LINK_WEIGHT * link_losses.sum()


def _log_losses(logits: Tensor, targets: Sequence[NDArray]) -> Tensor:
    """Return each logit's log loss, which is 0 where its target is NaN."""
    wanted = torch.from_numpy(np.concatenate(targets)).to(logits.device)
    losses = functional.binary_cross_entropy_with_logits(
        logits, wanted.nan_to_num(), reduction="none"
    )
    return losses.masked_fill(wanted.isnan(), 0)


def _right_spans(batch: Sequence[Labelled], fields: int) -> Tensor:
    """Return each (start, stop) as `[documents, spans, fields, 2]`, padded with -1."""
    max_spans = max(len(spans or ()) for item in batch for spans in item.spans)
    padded = np.full((len(batch), max(max_spans, 1), fields, 2), -1)
    for document, item in enumerate(batch):
        for field, spans in enumerate(item.spans):
            if spans:
                padded[document, : len(spans), field] = spans
    return torch.from_numpy(padded)
