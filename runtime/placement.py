"""Measures where a model's nodes run on a GPU machine, and how often data crosses to the host."""

import json
import math
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import cuda, native
from .cuda import kernels
from .cuda.provider import start_session
from .cuda.trial import make_trial
from .failures import classify
from .session import open_session, session_options

_TO_HOST, _TO_GPU = "MemcpyToHost", "MemcpyFromHost"
# The size of these ops' results depends on values, so they copy it to the host themselves.
_OPS_THAT_READ_A_SIZE = ("NonZero", "Compress")
# onnxruntime keeps arithmetic on shapes on the CPU by design. The trial's tensors are larger.
_MAX_SHAPE_SIZE = 8


@dataclass(frozen=True)
class Placement:
    """One run of a model on a GPU.

    Attributes:
        tensor_work_on_cpu: The ops that ran on the CPU, and took or gave more than a shape.
        copies_to_host: The host waits for the GPU at each. What is copied once the run has
            ended is not counted: the outputs, and our kernels' report of a bad index.
        copies_to_gpu: The model's inputs are not counted.
    """

    nodes_on_gpu: int
    nodes_on_cpu: int
    tensor_work_on_cpu: list[str]
    copies_to_host: int
    copies_to_gpu: int


def measure_placement(path: str | os.PathLike[str]) -> Placement | None:
    """Trace one run of a made-up input on the GPU. Returns `None` if none suits the model."""
    trial = make_trial(open_session(path, "cpu", 1))
    if trial is None:
        return None
    with TemporaryDirectory() as folder:
        options = session_options(1, trace_prefix=Path(folder, "trace"))
        if native.wants_cuda_kernels():
            kernels.add_kernels(options)
        session = start_session(Path(path), options)
        try:
            cuda.run_bound(session, trial.inputs, list(trial.expected), "cuda")
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise classify(error) from None
        finally:
            trace = Path(session.end_profiling())
        events = json.loads(trace.read_bytes())
    nodes = [event["args"] for event in events if event["cat"] == "Node"]
    return _placement_of(nodes, kernels.counts_read_in_last_run())


def _placement_of(nodes: list[dict[str, Any]], counts_read: int) -> Placement:
    on_cpu = [node for node in nodes if node["provider"] != cuda.PROVIDER]
    on_gpu = Counter(node["op_name"] for node in nodes if node["provider"] == cuda.PROVIDER)
    to_host, to_gpu = on_gpu.pop(_TO_HOST, 0), on_gpu.pop(_TO_GPU, 0)
    return Placement(
        nodes_on_gpu=on_gpu.total(),
        nodes_on_cpu=len(on_cpu),
        tensor_work_on_cpu=sorted({node["op_name"] for node in on_cpu if _is_tensor_work(node)}),
        copies_to_host=to_host + counts_read + sum(on_gpu[op] for op in _OPS_THAT_READ_A_SIZE),
        copies_to_gpu=to_gpu,
    )


def _is_tensor_work(node: dict[str, Any]) -> bool:
    tensors = [*node["input_type_shape"], *node["output_type_shape"]]
    shapes = [shape for tensor in tensors for shape in tensor.values()]
    return any(math.prod(shape) > _MAX_SHAPE_SIZE for shape in shapes)
