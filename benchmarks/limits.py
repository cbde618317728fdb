"""What the machine can do at best, and how much memory a prediction takes."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from gnnserve.export.ops.builder import Builder
from gnnserve.graphs import Graph
from gnnserve.runtime import open_session
from timing import interleaved
from workloads import WIDTH

_SIDE, _ROWS = 256, 2048
# A child's own peak. Its `ru_maxrss` would start from that of this process.
_PREDICT = """
import sys
import numpy as np
from gnnserve.graphs import Graph
from gnnserve.runtime import Predictor
arrays = [*np.load(sys.argv[2]).values()]
graphs = [Graph(*arrays[at : at + 3]) for at in range(0, len(arrays), 3)]
Predictor(sys.argv[1], "cpu", 1).predict(graphs)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@cache
def gemm_rate(threads: int) -> float:
    """Return the FLOPs a millisecond of onnxruntime's matrix product, at a size that suits it."""
    op, x = Builder(), ir.val("x", ir.DataType.FLOAT, [_ROWS, _SIDE])
    y = op.MatMul(x, np.random.default_rng(0).normal(size=(_SIDE, _SIDE)))
    y.dtype = ir.DataType.FLOAT
    graph = ir.Graph([x], [y], nodes=op.nodes, opset_imports={"": 18}, name="product")
    with TemporaryDirectory() as folder:
        ir.save(ir.Model(graph, ir_version=10), path := Path(folder, "product.onnx"))
        session = open_session(path, "cpu", threads)
    feed = {"x": np.ones((_ROWS, _SIDE), np.float32)}
    return 2 * _ROWS * _SIDE**2 / interleaved({"": lambda: session.run(None, feed)})[""]


@cache
def bandwidth(threads: int) -> float:
    """Return the bytes read and written a millisecond, by a copy that no cache can hold."""
    torch.set_num_threads(threads)
    source, target = torch.ones(2, 2**26)
    return 2 * source.nbytes / interleaved({"": lambda: torch.neg(source, out=target)}, 1)[""]


def least_time(module: nn.Module, layers: int, tensors: dict[str, Tensor], threads: int) -> float:
    """Return a lower bound on the model's time, in milliseconds.

    It is the longer of two times: the matrix products at `gemm_rate`, and the bytes at `bandwidth`.
    The bytes are the inputs, and for each layer the edge list and one read and write of its states.
    """
    nodes, edges = len(tensors["x"]), tensors["edge_index"].shape[1]
    # Products grow in step with the rows, so two small runs give the cost of a node and an edge.
    sparse, dense = (_flops(module, tensors, count) for count in (0, 1))
    flops = nodes * sparse + edges * (dense - sparse)
    states = 4 * WIDTH * (nodes + edges * ("edge_attr" in tensors))
    moved = sum(t.nbytes for t in tensors.values()) + layers * (2 * states + 16 * edges)
    return max(flops / gemm_rate(threads), moved / bandwidth(threads))


def _flops(module: nn.Module, tensors: dict[str, Tensor], edges: int) -> float:
    """Return the model's FLOPs for each node, where each has this many edges."""
    few = {
        name: tensor[: 8 * edges if name == "edge_attr" else 8] for name, tensor in tensors.items()
    }
    few["edge_index"] = torch.tensor([[0], [1]]).repeat(1, 8 * edges)
    with FlopCounterMode(display=False) as counter:
        module.cpu()(**few)
    return counter.get_total_flops() / 8


def peak_megabytes(model: Path, graphs: list[Graph]) -> float:
    """Return the peak memory of a fresh process that holds the graphs and predicts once."""
    with TemporaryDirectory() as folder:
        arrays = (array for g in graphs for array in (g.x, g.edge_index, g.edge_attr))
        np.savez(stored := Path(folder, "graphs.npz"), *arrays)
        return int(subprocess.check_output([sys.executable, "-c", _PREDICT, model, stored])) / 1024
