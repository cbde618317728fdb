"""What a model should give for a document's tables: the column of each character, and the links."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...receipts.decoding.tables import COLUMNS
from ...receipts.encoding.layout import Layout
from .marks import UNSURE, marks_of

_COLUMN_NUMBERS = {column: number for number, column in enumerate(COLUMNS)}


@dataclass(frozen=True, slots=True)
class TableTargets:
    """Targets of 1 or 0, and NaN where the answer is not known.

    Attributes:
        cells: `[characters, columns]`: whether a character is in that column.
        links: `[edges]`: whether the two boxes are in one row. Only boxes with cells count.
    """

    cells: NDArray[np.float32]
    links: NDArray[np.float32]

    @classmethod
    def of(cls, layout: Layout, edge_index: NDArray, labelled: Collection[tuple[str, str]]) -> Self:
        """Return the targets that the marks of the layout's words give, for `labelled` columns."""
        cells = np.zeros((len(layout.text), len(COLUMNS)), np.float32)
        rows_of_box: list[set[tuple[str, int]]] = [set() for _ in layout.boxes]
        marks = [mark for word in layout.words for mark in (*marks_of(word), UNSURE)]
        for offset, mark in enumerate(marks):
            if mark == UNSURE:
                cells[offset] = np.nan
            elif mark:
                cells[offset, _COLUMN_NUMBERS[mark.table, mark.column]] = 1
                rows_of_box[layout.character_box[offset]].add((mark.table, mark.row))
        cells[:, [column not in labelled for column in COLUMNS]] = np.nan

        pairs = ((rows_of_box[one], rows_of_box[other]) for one, other in edge_index.T.tolist())
        links = [bool(one & other) if one and other else np.nan for one, other in pairs]
        return cls(cells, np.array(links, np.float32))
