"""Gives each column of a node, edge or pair table its role, and checks every cell."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.errors import InputError
from ...base.sheets import Sheet, pc
from ..graph import MASKS
from ..schema import Schema

_TWO_WAYS = "which reads two ways: drop a thousands mark, or end a fraction with another 0"
_EDGE_EXTRAS = ("edge_weight", "edge_type")


class TableRows:
    """Rows with the columns line, graph, fault, the `keys`, and a list for each of `arrays`.

    `features` names the graph's array that the feature columns make up. With a `schema`, they are
    the ones that the model was trained on; without, all of them are read, and the labels too.
    """

    def __init__(
        self, path: Path, keys: Sequence[str], features: str | None, schema: Schema | None
    ) -> None:
        self.sheet, self.keys = Sheet(path, keys), keys
        names = self.sheet.names
        reserved = {"", "graph", "id", "y", *keys, *MASKS, *_EDGE_EXTRAS}
        others = [name for name in names if name not in reserved and not name.startswith("__")]
        self.labelled = "y" in names
        self.arrays = {name: [name] for name in (*MASKS, *_EDGE_EXTRAS) if name in names}
        if schema is None:
            if not self.labelled and (meant := {"label", "class"}.intersection(others)):
                raise InputError(f"{path}: {min(meant)} would be read as a feature; labels go in y")
            self.arrays |= {features: others} if features and others else {}
            return
        if "weight" in others and "edge_weight" in schema.inputs.keys() - self.arrays.keys():
            self.arrays["edge_weight"] = [others.pop(others.index("weight"))]
        if features in schema.inputs:
            spec = schema.inputs[str(features)]
            wanted = [name.casefold() for name in spec.columns or others]
            if missing := [name for name in wanted if name not in names]:
                raise InputError(f"{path}: the model needs the column {', '.join(missing)}")
            if len(wanted) != (width := spec.shape[1] if len(spec.shape) > 1 else 1):
                raise InputError(
                    f"{path}: the model takes {width} feature columns, but the table has "
                    f"{len(wanted)}: {', '.join(wanted) or 'none'}"
                )
            self.arrays[str(features)] = wanted

    @property
    def schema(self) -> pa.Schema:
        keys = {key: self.sheet.key_type(key) for key in self._all_keys()}
        arrays = dict.fromkeys(self.arrays, pa.list_(pa.float64()))
        plain = {"line": pa.int64(), "fault": pa.string(), "y": pa.string(), "graph": pa.string()}
        return pa.schema(plain | keys | arrays)

    def batches(self) -> Iterator[pa.RecordBatch]:
        for lines, cells, faults in self.sheet.batches():
            nothing = pa.nulls(len(lines), pa.string())
            columns: dict[str, Any] = {"line": lines, "graph": nothing, "fault": nothing}
            columns["y"] = cells["y"].cast(pa.string()) if self.labelled else nothing
            for key in self._all_keys():
                columns[key] = cells[key].cast(self.sheet.key_type(key))
                empty = pc.fill_null(pc.equal(cells[key].cast(pa.string()), ""), True)
                for at in pc.indices_nonzero(empty).to_pylist():
                    faults.setdefault(at, f"{key} is empty")
            for array, names in self.arrays.items():
                values = np.stack([self._numbers(name, cells[name], faults) for name in names], 1)
                starts = np.arange(len(lines) + 1, dtype=np.int32) * len(names)
                columns[array] = pa.ListArray.from_arrays(starts, values.ravel())
            if faults:
                columns["fault"] = pa.array(map(faults.get, range(len(lines))), pa.string())
            yield pa.RecordBatch.from_pydict(columns, self.schema)

    def _all_keys(self) -> list[str]:
        return [*self.keys, *({"graph"} & {*self.sheet.names})]

    def _numbers(self, name: str, column: Any, faults: dict[int, str]) -> np.ndarray:
        try:
            values = self.sheet.numbers(column)
        except pa.ArrowException:
            raise InputError(
                f"{self.sheet.path}: {name} holds {column.type}, not numbers"
            ) from None
        for at in np.flatnonzero(~np.isfinite(values)).tolist():
            cell = column[at].as_py()
            unclear = isinstance(cell, str) and cell.strip("+-.,0123456789") == "" and len(cell) > 4
            cause = _TWO_WAYS if unclear else "not a number"
            empty = cell in (None, "")
            faults.setdefault(
                at, f"{name} is empty" if empty else f"{name} is {cell!r:.40}, {cause}"
            )
        return values
