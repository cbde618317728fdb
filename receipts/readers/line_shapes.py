"""The geometry of the quadrilaterals that the OCR detector draws around lines of text."""

import numpy as np
from numpy.typing import NDArray

Quads = NDArray[np.float32]  # [lines, 4, 2], clockwise from the top left of the text

_PADDING = 0.12  # What the detector adds on each side, as a share of the padded line's height.


def side_lengths(quads: Quads) -> tuple[NDArray, NDArray]:
    """Return each line's length along its text, and its height."""
    lengths = np.linalg.norm(quads[:, 1] - quads[:, 0], axis=1)
    heights = np.linalg.norm(quads[:, 3] - quads[:, 0], axis=1)
    return lengths, heights


def without_overlaps(quads: Quads) -> Quads:
    """Shorten neighbours whose padding overlaps, or both would read the letter between them."""
    lengths, heights = side_lengths(quads)
    direction = (quads[:, 1] - quads[:, 0]) / lengths[:, None]
    normal = direction[:, ::-1] * [-1, 1]
    # In the matrices below, entry [i, j] is about line j as seen from line i.
    centres = quads.mean(1)
    offsets = centres - centres[:, None]
    ahead = np.einsum("ijk,ik->ij", offsets, direction)
    aside = np.einsum("ijk,ik->ij", offsets, normal)
    overlap = np.add.outer(lengths, lengths) / 2 - ahead
    min_height = np.minimum.outer(heights, heights)
    is_next_on_line = (ahead > 0) & (np.abs(aside) < min_height / 3)
    is_slight = (overlap < min_height) & (overlap < np.minimum.outer(lengths, lengths) / 2)
    cuts = np.where(is_next_on_line & (overlap > 0) & is_slight, overlap / 2, 0)
    start, end = cuts.max(0), -cuts.max(1)
    shifts = np.stack([start, end, end, start], axis=1)[..., None] * direction[:, None]
    return (quads + shifts).astype(np.float32)


def without_padding(quad: NDArray[np.float32]) -> NDArray[np.float64]:
    """Shrink one line's quadrilateral to its text."""
    along, across = quad[1] - quad[0], quad[3] - quad[0]
    along = along * min(np.linalg.norm(across) / np.linalg.norm(along), 1)
    inward = np.array([along + across, across - along, -along - across, along - across], float)
    return quad + _PADDING * inward
