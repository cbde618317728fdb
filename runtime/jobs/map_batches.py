"""A callable for Ray Data's `map_batches`, or for anything else that hands out Arrow tables."""

import os
from typing import Any

import pyarrow as pa

from ...base.errors import InputError
from ...graphs.readers.arrow_graphs import read_rows
from ..predictor import Predictor
from ..session import Device
from .graph_answers import answer_records
from .graph_tables import GraphRows
from .table_formats import WHOLE_ID


class PredictBatch:
    """Rows of graphs in, and out a row each with `id`, the results, and `error`.

    dataset.map_batches(PredictBatch, fn_constructor_args=["m.onnx"], batch_format="pyarrow")
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: Device = "auto",
        threads: int | None = 1,
        embeddings: bool = False,
    ) -> None:
        self._predictor, self._embeddings = Predictor(path, device, threads), embeddings
        self._predictor.interpreter.wanted(embeddings)
        self._to_table = GraphRows(self._predictor, embeddings)

    def __call__(self, batch: Any) -> pa.Table:
        if not isinstance(batch, pa.Table) or not {"id", "edge_index"} <= {*batch.column_names}:
            raise InputError('pass batch_format="pyarrow", and rows with id, x and edge_index')
        chunks = answer_records(self._predictor, read_rows(batch, "row", 1), self._embeddings)
        table = self._to_table([answer for chunk in chunks for answer in chunk])
        return table.drop_columns(WHOLE_ID).set_column(0, "id", batch["id"])
