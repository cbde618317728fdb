"""An exported file, open and ready to run on arrays."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, cast

from numpy.typing import NDArray

from ..graphs import TooLargeError
from ..graphs.schema import Arrays
from . import cuda, native
from .metadata import Metadata
from .session import Device, device_of, explain, open_session


class Model:
    """The one owner of a session. It may be run from several threads at once."""

    def __init__(
        self, path: str | os.PathLike[str], device: Device = "auto", threads: int | None = None
    ) -> None:
        self.path = Path(path)
        self._session = open_session(path, device, threads)
        try:
            self.metadata = Metadata.read(self._session.get_modelmeta().custom_metadata_map)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        self.device = device_of(self._session)
        self.kernels = native.chosen_kernels() if self.device == "cpu" else native.OFF
        # The most nodes, edges or characters that one run may have.
        self.most_rows = 2**31 - 2
        if self.device == "cuda":
            self.most_rows = cuda.MOST_ELEMENTS // self.metadata.widest_row

    def run(self, inputs: Arrays) -> Arrays:
        """Run on arrays whose shapes and indices have been checked."""
        schema = self.metadata.schema
        for name, spec in schema.inputs.items():
            for axis, size in zip(spec.shape, inputs[name].shape, strict=True):
                if size > self.most_rows and isinstance(axis, str):
                    raise TooLargeError(
                        f"{size:,} {axis} are more than the {self.most_rows:,} that this model "
                        f"can address with 32-bit offsets on {self.device}"
                    )
        try:
            outputs = cast(list[NDArray], self._session.run(None, inputs))
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise ValueError(f"the model failed: {explain(error)}") from None
        return dict(zip(schema.outputs, outputs, strict=True))

    def describe(self) -> dict[str, Any]:
        """The schema, and where each `gnnserve` op runs in this session."""
        metadata = self.metadata
        # onnxruntime has inlined every node that it has no kernel for.
        kept = Counter(
            node.op_type
            for part in self._session.get_provider_graph_assignment_info()
            for node in part.get_nodes()
            if node.domain == "gnnserve"
        )
        sides = {"inputs": metadata.schema.inputs, "outputs": metadata.schema.outputs}
        return {
            "task": metadata.task,
            "format_version": metadata.format_version,
            "opset": metadata.opset,
            "device": self.device,
            "kernels": self.kernels,
            **{
                side: {name: {"dtype": s.dtype, "shape": list(s.shape)} for name, s in specs.items()}
                for side, specs in sides.items()
            },
            "ops": {
                op: {"nodes": count, "runs_on": "kernel" if kept[op] else "standard ops"}
                for op, count in metadata.ops.items()
            },
            "details": metadata.details,
        }
