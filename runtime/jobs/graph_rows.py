"""Turns answers into an Arrow table with a row for each graph."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...graphs.molecules import SMILES
from ...graphs.schema import GRAPHS
from ..predictor import Predictor
from .graph_answers import GraphAnswer
from .result_columns import result_columns
from .table_formats import ID_IS_INTEGER


class GraphRows:
    """A row for each graph, with a list where a result has an entry for each node, edge or pair.

    Ids are text. With `mark_integer_ids`, a last column says which of them were integers.
    """

    def __init__(self, predictor: Predictor, embeddings: bool, mark_integer_ids: bool) -> None:
        self._columns = result_columns(predictor, embeddings)
        self._may_warn = predictor.decoder.may_warn
        self._has_smiles = bool(predictor.schema.molecule_features)
        self._mark_integer_ids = mark_integer_ids

    def __call__(self, answers: Sequence[GraphAnswer]) -> pa.Table:
        results = [answer.result for answer in answers if answer.result]
        has_result = np.array([answer.result is not None for answer in answers], dtype=bool)
        result_numbers = pa.array(has_result.cumsum() - 1, mask=~has_result)
        ids = [answer.record.id for answer in answers]

        table = {"id": pa.array(map(str, ids), pa.string())}
        if self._has_smiles:
            table[SMILES] = pa.array([answer.smiles for answer in answers], pa.string())
        for column in self._columns:
            entries, counts = column.entries(results)
            if column.axis != GRAPHS:
                entries = pa.ListArray.from_arrays(np.cumsum([0, *counts], dtype=np.int32), entries)
            table[column.name] = entries.take(result_numbers)
        if any(column.axis != GRAPHS for column in self._columns):
            table["nodes"] = pa.array(map(_node_ids_as_text, answers), pa.list_(pa.string()))
        table["error"] = pa.array([answer.error for answer in answers], pa.string())
        if self._may_warn:
            warnings = [answer.warnings for answer in answers]
            table["warnings"] = pa.array(warnings, pa.list_(pa.string()))
        if self._mark_integer_ids:
            is_integer = [isinstance(value, int) and abs(value) < 2**63 for value in ids]
            table[ID_IS_INTEGER] = pa.array(is_integer, pa.bool_())
        return pa.table(table)


def _node_ids_as_text(answer: GraphAnswer) -> list[str] | None:
    ids = answer.node_ids()
    return None if ids is None else [str(node) for node in ids]
