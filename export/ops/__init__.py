"""Each `gnnserve` op in standard ops: what runs on CUDA, and wherever our kernels are not loaded.

Bodies use gathers and `ScatterElements`. `ScatterND` with a reduction races on the CPU, sorts
are slow on a GPU, and prefix sums lose digits and carry one graph's NaN into the next.

A kernel replaces a stored body by name, so a released op never changes its signature or its maths.
`runtime/kernels/ops` states each op's shapes and formula.
"""

import onnx_ir as ir
from onnx_ir import Value

from .builder import DOMAIN, Builder
from .gated import GATED_OPS
from .neighbours import EDGE_OPS, FINISHED_OPS, NEIGHBOUR_OPS
from .norms import NORM_OPS, RESIDUAL_OPS
from .rowwise import ROW_OPS
from .segments import SEGMENT_OPS

OPS = (
    SEGMENT_OPS
    | NEIGHBOUR_OPS
    | FINISHED_OPS
    | EDGE_OPS
    | GATED_OPS
    | NORM_OPS
    | RESIDUAL_OPS
    | ROW_OPS
)


def function(name: str, opset: int) -> ir.Function:
    """The model-local function that defines the op `name`."""
    op = Builder()
    inputs = [Value(name=f"input_{number}") for number in range(len(OPS[name].inputs))]
    result = OPS[name].body(op, *inputs)
    outputs = result if isinstance(result, tuple) else (result,)
    graph = ir.Graph(inputs, outputs, nodes=op.nodes, opset_imports={"": opset})
    return ir.Function(DOMAIN, name, graph=graph, attributes=())
