"""Opens an exported file, and runs it on arrays."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from numpy.typing import NDArray

from ..base.errors import ModelError, TooLargeError
from ..graphs.schema import Arrays
from . import cuda, native
from .failures import classify
from .metadata import Metadata
from .precision import Precision, precision_in_use
from .session import Device, device_of, open_session


class FileStamp(NamedTuple):
    """Enough to tell whether a file has changed or been replaced."""

    size: int
    modified_ns: int
    inode: int


class Model:
    """An exported file with its onnxruntime session. It may be run from several threads at once.

    The arguments are those of `open_session`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: Device = "auto",
        threads: int | None = None,
        kernels: str | None = None,
        *,
        precision: Precision = "fp32",
        trace_prefix: Path | None = None,
    ) -> None:
        self.path, self.threads = Path(path), threads
        earlier_maps = native.bfloat16_maps_prepared()
        self._session = open_session(
            path, device, threads, kernels, precision=precision, trace_prefix=trace_prefix
        )
        stat = self.path.stat()
        self.stamp = FileStamp(stat.st_size, stat.st_mtime_ns, stat.st_ino)
        try:
            self.metadata = Metadata.read(self._session.get_modelmeta().custom_metadata_map)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None
        self.device: Literal["cpu", "cuda"] = device_of(self._session)
        cpu_kernels = native.chosen_kernels(kernels) if self.device == "cpu" else native.OFF
        has_cuda_kernels = self.device == "cuda" and native.wants_cuda_kernels(kernels)
        self.kernels = native.CUDA if has_cuda_kernels else cpu_kernels
        rounded_maps = native.bfloat16_maps_prepared() - earlier_maps
        self.precision: Precision = precision_in_use(precision, cpu_kernels, rounded_maps)
        # The most nodes, edges or characters that one run may have.
        self.most_rows = 2**31 - 2
        if self.device == "cuda":
            self.most_rows = cuda.MAX_ELEMENTS // self.metadata.widest_row

    def run(self, inputs: Arrays, names: Sequence[str] | None = None) -> Arrays:
        """Return the outputs `names`, or all, for inputs that have been checked.

        Raises:
            InputError: The input made an op fail, as with a category that is out of range.
            ModelError: Anything else failed, such as an allocation or the device.
        """
        self._check_lengths(inputs)
        names = list(self.metadata.schema.outputs if names is None else names)
        try:
            if self.device == "cuda":
                outputs = cuda.run_bound(self._session, inputs, names, self.device)
            else:
                outputs = cast(list[NDArray], self._session.run(names, inputs))
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise classify(error) from None
        return dict(zip(names, outputs, strict=True))

    def finish_trace(self) -> Path:
        """Stop recording the nodes' times, and return the file that holds them."""
        return Path(self._session.end_profiling())

    def describe(self) -> dict[str, Any]:
        """Return the schema, and where each `gnnserve` op runs in this session."""
        metadata = self.metadata
        # onnxruntime has inlined every node that it has no kernel for.
        on_kernels = Counter(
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
            "receptive_field": metadata.receptive_field and asdict(metadata.receptive_field),
            "device": self.device,
            "kernels": self.kernels,
            "precision": self.precision,
            **metadata.schema.to_json(),
            "ops": {
                op: {
                    "nodes": count,
                    "has_body": op not in metadata.needs_kernels,
                    "runs_on": "kernels" if on_kernels[op] else "standard ops",
                }
                for op, count in metadata.ops.items()
            },
            "details": dict(metadata.details),
        }

    def _check_lengths(self, inputs: Arrays) -> None:
        if sum(array.size for array in inputs.values()) <= self.most_rows:
            return
        lengths = {
            axis: inputs[name].shape[dim]
            for name, spec in self.metadata.schema.inputs.items()
            for dim, axis in spec.counted_axes.items()
        }
        if self.device == "cuda":  # A tensor may have a row for each edge and for each self-loop.
            lengths = {" and ".join(lengths): sum(lengths.values())}
        for axis, length in lengths.items():
            if length > self.most_rows:
                raise TooLargeError(
                    f"{length:,} {axis} are more than the {self.most_rows:,} that this model "
                    f"can address with 32-bit offsets on {self.device}"
                )
