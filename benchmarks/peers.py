"""The other ways to run a model, each set up as well as we know how."""

import inspect
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch._decomp import get_decompositions
from torch._inductor.decomposition import decompositions

import gnnserve.model_zoo  # noqa: F401  It registers the op that is decomposed below.
from gnnserve.runtime import open_session

os.environ["CI"] = "true"  # OpenVINO reports home on import unless it sees this.
# With the zoo's sparse product spelt out, the compiler can fuse its gather and scatter.
decompositions.update(get_decompositions([torch.ops.gnnserve.propagate.default]))

PEERS = ("eager", "torch.compile", "stock export", "OpenVINO")
Run = Callable[[], np.ndarray]


def taken_by(module: nn.Module, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return those of `tensors` that the module's `forward` takes."""
    names = inspect.signature(module.forward).parameters
    return {name: tensor for name, tensor in tensors.items() if name in names}


def peers(
    module: nn.Module, stock: Path, tensors: dict[str, Tensor], device: str, threads: int
) -> dict[str, Callable[[], Run]]:
    """Return, by name, a function that sets each peer up and returns its run.

    The peers get their graphs already merged. "eager, CSR" counts as eager.
    """
    counted = {"num_graphs": int(tensors["batch"].max()) + 1}
    tensors, counted = taken_by(module, tensors), taken_by(module, counted)
    feed = {name: tensor.numpy() for name, tensor in tensors.items()}
    torch.set_num_threads(threads)
    torch.compiler.reset()
    module = module.to(device)

    def in_torch(model: Callable[..., Tensor]) -> Run:
        def run() -> np.ndarray:
            with torch.inference_mode():
                moved = {name: tensor.to(device) for name, tensor in tensors.items()}
                return model(**moved, **counted).cpu().numpy()

        return run

    def by_csr(x: Tensor, edge_index: Tensor) -> Tensor:
        ones = torch.ones(edge_index.shape[1], device=x.device)
        shape = (len(x), len(x))
        matrix = torch.sparse_coo_tensor(edge_index.flip(0), ones, shape, check_invariants=False)
        return module(x, matrix.coalesce().to_sparse_csr())

    def on_onnxruntime() -> Run:
        session = open_session(stock, device, threads)
        return lambda: session.run(None, feed)[0]

    def on_openvino() -> Run:
        import openvino

        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        compiled = openvino.compile_model(str(stock), "CPU", options)
        return lambda: compiled(feed)[0]

    found = {
        "eager": lambda: in_torch(module),
        "torch.compile": lambda: in_torch(torch.compile(module, dynamic=False)),
        "stock export": on_onnxruntime,
    }
    if getattr(module, "takes_csr", False):
        found["eager, CSR"] = lambda: in_torch(by_csr)
    if device == "cpu" and find_spec("openvino"):
        found["OpenVINO"] = on_openvino
    return found
