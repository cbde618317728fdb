"""An exported file, open and ready to run on arrays."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, cast

from numpy.typing import NDArray

from ..base.errors import ModelError, TooLargeError
from ..graphs.schema import Arrays
from . import cuda, native
from .failures import classify
from .metadata import Metadata
from .session import Device, device_of, open_session


class Model:
    """The one owner of a session. It may be run from several threads at once."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: Device = "auto",
        threads: int | None = None,
        kernels: str | None = None,
    ) -> None:
        self.path, self.threads = Path(path), threads
        self._session = open_session(path, device, threads, kernels)
        about = self.path.stat()
        self.stamp = about.st_size, about.st_mtime_ns, about.st_ino
        try:
            self.metadata = Metadata.read(self._session.get_modelmeta().custom_metadata_map)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None
        self.device: Literal["cpu", "cuda"] = device_of(self._session)
        self.kernels = native.chosen_kernels(kernels) if self.device == "cpu" else native.OFF
        # The most nodes, edges or characters that one run may have.
        self.most_rows = 2**31 - 2
        if self.device == "cuda":
            self.most_rows = cuda.MOST_ELEMENTS // self.metadata.widest_row

    def run(self, inputs: Arrays, names: Sequence[str] | None = None) -> Arrays:
        """The outputs `names`, or all, for inputs whose shapes and indices have been checked."""
        schema = self.metadata.schema
        for name, spec in schema.inputs.items():
            if inputs[name].size <= self.most_rows:
                continue
            for axis, size in zip(spec.shape, inputs[name].shape, strict=True):
                if size > self.most_rows and isinstance(axis, str):
                    raise TooLargeError(
                        f"{size:,} {axis} are more than the {self.most_rows:,} that this model "
                        f"can address with 32-bit offsets on {self.device}"
                    )
        names = list(schema.outputs if names is None else names)
        try:
            if self.device == "cuda":
                outputs = cuda.run_bound(self._session, inputs, names, self.device)
            else:
                outputs = cast(list[NDArray], self._session.run(names, inputs))
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise classify(error) from None
        return dict(zip(names, outputs, strict=True))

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
        return {
            "task": metadata.task,
            "format_version": metadata.format_version,
            "opset": metadata.opset,
            "mergeable": metadata.mergeable,
            "device": self.device,
            "kernels": self.kernels,
            **metadata.schema.to_json(),
            "ops": {
                op: {
                    "nodes": count,
                    "has_body": op not in metadata.needs_kernels,
                    "runs_on": "kernels" if kept[op] else "standard ops",
                }
                for op, count in metadata.ops.items()
            },
            "details": dict(metadata.details),
        }
