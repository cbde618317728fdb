"""One `gnnserve` op as a model of its own, with random inputs and the dense answer to them."""

import os
import re
from functools import cache

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime

import dense
from gnnserve.export import ops as bodies
from gnnserve.export.ops.table import EPILOGUE_OPS
from gnnserve.runtime import native

PATHS = [*native.usable_instruction_sets(), native.OFF]
LIBRARY = os.environ.get("KERNELS_UNDER_TEST", native.library_path())


def model_of(node, constants=()):
    """A model of one of our nodes. Its inputs, but for `constants`, are the model's."""
    inputs = [value for value in node.inputs if value not in constants]
    opsets = {"": 18, "gnnserve": 1}
    graph = ir.Graph(
        inputs, node.outputs, nodes=[node], initializers=constants, opset_imports=opsets, name="one"
    )
    return ir.Model(graph, ir_version=10)


def serialise(model, with_bodies=True):
    for function in bodies.functions_for(model.graph, 18) if with_bodies else ():
        model.functions[function.identifier()] = function
    return onnx.ModelProto.SerializeToString(ir.to_proto(model))


def model_bytes(name):
    op = bodies.OPS[name]
    inputs = [ir.val(f"in{at}", argument.dtype) for at, argument in enumerate(op.arguments)]
    outputs = [ir.val(f"out{at}", result.dtype) for at, result in enumerate(op.results)]
    return serialise(model_of(ir.node(name, inputs, domain="gnnserve", outputs=outputs)))


def open_bytes(model, path, threads=1, precision="fp32"):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_cpu_mem_arena = False  # An arena would hide an overrun from AddressSanitizer.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if path != native.OFF:
        options.add_session_config_entry(native.SESSION_ENTRY, path)
        options.add_session_config_entry(native.PRECISION_ENTRY, precision)
        options.register_custom_ops_library(LIBRARY)
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], enable_fallback=False
    )


@cache
def session(name, path, threads):
    return open_bytes(model_bytes(name), path, threads)


def run(name, inputs, path, threads=1):
    feed = {f"in{at}": np.asarray(value) for at, value in enumerate(inputs)}
    return session(name, path, threads).run(None, feed)


def make_inputs(name, random, nodes, edges, width, by_target=False):
    edge_index, batch = dense.random_graphs(random, nodes, edges)
    if by_target:
        edge_index = np.ascontiguousarray(edge_index[:, np.argsort(edge_index[1])])
    (source, target), n, e = edge_index, len(batch), edge_index.shape[1]

    def floats(rows, columns=width):
        return random.normal(-0.5, 1, (rows, columns)).astype(np.float32)

    if name.startswith("Segment"):
        return [floats(e), target, n]
    heads = int(random.choice([h for h in range(1, width + 1) if width % h == 0]))
    slope, epilogue = np.float32([[0.2]]), floats(2)
    epilogue[1, ::2] = -np.inf
    offset = np.where(np.arange(e) % 3 == 2, -50, 0).astype(np.float32)[:, None]
    with_epilogue = {
        "ScaledNeighbourSum": lambda: [floats(n, 1), floats(n, 1)],
        "AttentionSum": lambda: [3 * floats(e, heads)],
        "SourceAttentionSum": lambda: [floats(n, heads), offset],
        "AdditiveAttentionSum": lambda: [floats(n, heads), floats(n, heads), slope],
        "DynamicAttentionSum": lambda: [floats(n), floats(heads, width // heads), slope],
    }
    if name in with_epilogue:
        return [floats(n), source, target, n, *with_epilogue[name](), epilogue]
    depth = int(random.choice([2, 7, 20]))
    gated = [floats(n, 4 * width), floats(e, depth), floats(depth) / 2, edge_index]
    others = {
        "Linear": [floats(n, depth), floats(depth, 4 * width), floats(1, 4 * width)],
        "LinearRelu": [floats(n, depth), floats(depth), floats(1)],
        "AdaptiveElu": [floats(n), floats(n, heads)],
        "LogSigmoid": [8 * floats(n)],
        "SortEdges": [source, target, n],
        "WithSelfLoops": [edge_index, n],
        "GatedNodes": gated,
        "GatedLayer": [*gated, batch, len(nodes), floats(5), floats(e)],
    }
    if name in others:
        return others[name]
    if "Neighbour" in name:
        return [floats(n), source, target, n, *([floats(e, heads)] if "Weighted" in name else [])]
    if name == "GatedAggregate":
        return [floats(n), floats(n), floats(n), floats(n), 3 * floats(e), edge_index]
    rows = e if name.startswith("Edge") else n
    residual = [floats(rows)] if name.endswith("Add") else []
    if name.startswith("GraphNorm"):
        return [floats(n), random.permutation(batch), len(nodes) + 1, floats(3), *residual]
    return [floats(rows), edge_index, batch, len(nodes), floats(5), *residual]


def attention_logits(name, x, source, target, given):
    if name == "AttentionSum":
        return given[0]
    if name == "SourceAttentionSum":
        return given[0][source] + given[1]
    dynamic = name == "DynamicAttentionSum"
    mixed = x[source] + given[0][target] if dynamic else given[0][source] + given[1][target]
    mixed = np.where(mixed < 0, given[2] * mixed, mixed)
    return (mixed.reshape(-1, *given[1].shape) * given[1]).sum(2) if dynamic else mixed


def expected(name, inputs):
    inputs = [v.astype(float) if np.ndim(v) and v.dtype == np.float32 else v for v in inputs]
    if name in EPILOGUE_OPS:
        x, source, target, count, *given, (bias, floor) = inputs
        if name == "ScaledNeighbourSum":
            weight = given[0][source] * given[1][target]
        else:
            logits = attention_logits(name, x, source, target, given)
            weight = dense.segment("softmax", logits, target, count)
        (total,) = expected("WeightedNeighbourSum", [x, source, target, count, weight])
        return [np.maximum(total + bias, floor)]
    if name.startswith("Linear"):
        product = inputs[0] @ inputs[1] + inputs[2]
        return [dense.relu(product) if name == "LinearRelu" else product]
    if name == "AdaptiveElu":
        x, logits = inputs
        slope = 1 / (1 + np.exp(-logits.repeat(x.shape[1] // logits.shape[1], axis=1)))
        return [np.where(x > 0, x, slope * np.expm1(x))]
    if name == "LogSigmoid":
        return [-np.logaddexp(0, -inputs[0])]
    if name == "WithSelfLoops":
        (source, target), loops = inputs[0], np.arange(inputs[1])
        return [np.append(end[source != target], loops) for end in (source, target)]
    if name in ("GatedNodes", "GatedLayer"):
        maps, edge, weight, edge_index, *norm = inputs
        own, at_target, at_source, message = np.hsplit(maps, 4)
        nodes, edges = dense.gated_aggregate(
            own, message, at_target, at_source, edge @ weight, edge_index
        )
        return [nodes, *(expected("EdgeAGNReluAdd", [edges, edge_index, *norm]) if norm else [])]
    if found := re.fullmatch(r"(\w+?)(Relu|Elu)Add", name):
        return [inputs[-1] + getattr(dense, found[2].lower())(*expected(found[1], inputs[:-1]))]
    if name.startswith("Segment"):
        return [dense.segment(name.removeprefix("Segment").lower(), *inputs)]
    if "Neighbour" in name:
        x, source, target, count, *weight = inputs
        scale = weight[0].repeat(x.shape[1] // weight[0].shape[1], axis=1) if weight else 1
        return [
            dense.segment(name.partition("Neighbour")[2].lower(), x[source] * scale, target, count)
        ]
    if name == "GatedAggregate":
        return dense.gated_aggregate(*inputs)
    if name == "GraphNorm":
        x, batch, _, weights = inputs
        return [
            weights[0] * dense.norm("graph", x, ((), ()), batch, False)
            + weights[1] * x
            + weights[2]
        ]
    x, edge_index, batch, _, weights = inputs
    kinds = ("node", "adjacency", "graph")
    terms = [dense.norm(kind, x, edge_index, batch, name == "EdgeAGN") for kind in kinds]
    return [sum(w * term for w, term in zip(weights, [*terms, x, 1], strict=True))]
