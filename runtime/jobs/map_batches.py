"""A callable for Ray Data's `map_batches`, or for anything else that hands out Arrow tables."""

import os
from typing import Any

import pyarrow as pa

from ...base.errors import InputError
from ...graphs.readers.arrow_graphs import find_missing_column, read_rows
from ..precision import Precision
from ..predictor import Predictor
from ..session import Device
from .graph_answers import answer_records
from .graph_rows import GraphRows


class PredictBatch:
    """Turns a table with a graph in each row into one with `id`, the results and `error`.

    Example:
        dataset.map_batches(
            PredictBatch,
            fn_constructor_args=["m.onnx"],
            batch_format="pyarrow",
            batch_size=1024,
            compute=ray.data.ActorPoolStrategy(size=4),
        )
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: Device = "auto",
        threads: int | None = 1,
        embeddings: bool = False,
        precision: Precision = "fp32",
    ) -> None:
        self._predictor = Predictor(path, device, threads, precision=precision)
        self._predictor.decoder.wanted(embeddings)  # It raises if the model has none.
        self._embeddings = embeddings
        self._to_table = GraphRows(self._predictor, embeddings, mark_integer_ids=False)

    def __call__(self, batch: Any) -> pa.Table:
        schema = self._predictor.schema
        names = batch.column_names if isinstance(batch, pa.Table) else []
        if "id" not in names or find_missing_column(names, schema):
            needed = ", ".join(["id", *schema.required_inputs()])
            raise InputError(f'pass batch_format="pyarrow", and rows with {needed}')
        # The ids are passed through as they are, so they may be of any type.
        records = read_rows(batch.drop_columns("id"), schema, "row", 1)
        chunks = answer_records(self._predictor, records, self._embeddings)
        table = self._to_table([answer for chunk in chunks for answer in chunk])
        return table.set_column(0, "id", batch["id"])
