"""Where the real CUDA provider puts each node, and how often a run copies to the host."""

import onnx_ir as ir
import pytest
import torch

import stand_in
from catalogue import make_batch
from gnnserve.export import export_model
from gnnserve.export.pipeline import OPSETS
from gnnserve.export.translation.to_onnx import capture, quiet
from gnnserve.model_zoo import Architecture, Columns, GraphModel, Problem
from gnnserve.receipts.extractor import SHIPPED_MODEL
from tracing import WIDTH, Function

pytestmark = pytest.mark.slow

# A design for each opset. The last has the most sizes that depend on values.
DESIGNS = {
    17: ({"layer": "gcn", "norms": ("graph",)}, {}),
    19: ({"layer": "mlp"}, {"level": "graphs"}),
    20: ({"layer": "gcn"}, {"level": "graphs", "pooling": "sum"}),
    21: ({"layer": "diag_gcn", "hops": (1,)}, {}),
    22: ({"layer": "gat"}, {}),
    23: ({"layer": "gated_gcn"}, {"self_loops": True, "random_walk": 2, "level": "graphs"}),
}

# Saves each graph as the provider has placed it. That needs no run, and so no right sizes.
PLACE = """
import json, sys, onnxruntime
on_cpu = []
for path in sys.argv[2:]:
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = f"{sys.argv[1]}/placed-{len(on_cpu)}.onnx"
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = onnxruntime.InferenceSession(path, options, ["CUDAExecutionProvider"])
    assert session.get_providers()[0] == "CUDAExecutionProvider"
    parts = [p for p in session.get_provider_graph_assignment_info() if "CUDA" not in p.ep_name]
    on_cpu.append([node.op_type for part in parts for node in part.get_nodes()])
print(json.dumps(on_cpu))
"""
SHAPE_ARITHMETIC = set("Add Sub Mul Div Neg Equal Concat Gather Reshape Squeeze Unsqueeze".split())


def write_design(design, problem, opset, path):
    """Write a zoo model as export would, but without the checks, which take longer."""
    edges = Columns(WIDTH) if design["layer"] == "gated_gcn" else None
    plain = {"level": "nodes", "output": "class", "size": 3, "nodes": Columns(WIDTH)}
    sizes = {"layers": 2, "width": 12, "heads": 2, "last_heads": 2}
    model = GraphModel(Problem(**plain | problem, edges=edges), Architecture(**sizes | design))

    def forward(layer, x, edge_index, edge_attr, batch):
        given = {"edge_attr": edge_attr} if edges else {}
        return next(iter(layer(x=x, edge_index=edge_index, batch=batch, **given).values()))

    function = Function(forward, model)
    with quiet():
        function.trace()
        ir.save(capture(function.program, function.takes, ["output"], opset).model, path)
    return path


def test_models_stay_on_the_gpu_at_every_opset(on_stand_in, tmp_path):
    assert {18, *DESIGNS} == set(OPSETS)
    paths = [write_design(*case, n, tmp_path / f"{n}.onnx") for n, case in DESIGNS.items()]
    paths.append(SHIPPED_MODEL)
    on_cpu, _ = stand_in.run_script(PLACE, on_stand_in(), tmp_path, *paths)
    for number, path in enumerate(paths):
        assert set(on_cpu[number]) <= SHAPE_ARITHMETIC, path
        graph = ir.load(tmp_path / f"placed-{number}.onnx").graph
        copies = [node for node in graph if node.op_type in ("MemcpyToHost", "NonZero")]
        assert 1 <= len(copies) <= 6, path


def test_the_trace_counts_the_copies_that_the_provider_makes(on_stand_in):
    script = """
import dataclasses, json, sys, stand_in
from gnnserve.runtime.placement import measure_placement
placement = dataclasses.asdict(measure_placement(sys.argv[1]))
print(json.dumps([placement, stand_in.variable("copies_to_host").value]))
"""
    (placement, copies), _ = stand_in.run_script(script, on_stand_in(), SHIPPED_MODEL)
    assert placement["tensor_work_on_cpu"] == [] and placement["nodes_on_gpu"] > 100
    assert placement["copies_to_host"] + 3 == copies  # The model has three outputs.


def test_inspect_shows_work_that_is_left_on_the_cpu(on_stand_in, tmp_path):
    class Widest(torch.nn.Module):
        def forward(self, x):
            return (100 * x).long().argmax(1)  # CUDA has no ArgMax of integers.

    export_model(Widest(), {"x": make_batch(2, 6, 9, 5)["x"]}, tmp_path / "m.onnx")
    # The stand-ins give wrong numbers, so the command's check is taken out.
    script = """
import contextlib, io, json, sys
from gnnserve.cli import app
from gnnserve.runtime import session
session.check_answer = lambda *_: None
with contextlib.redirect_stdout(io.StringIO()) as printed:
    app(["inspect", sys.argv[1], "--device", "cuda"], standalone_mode=False)
print(json.dumps([" ".join(line.split()) for line in printed.getvalue().splitlines()]))
"""
    lines, _ = stand_in.run_script(script, on_stand_in(), tmp_path / "m.onnx")
    assert {"device cuda", "tensor work on the CPU ArgMax", "copies to the host 1"} <= set(lines)


def test_self_loops_count_towards_the_limit_of_32_bit_offsets(on_stand_in):
    script = """
import json, sys, numpy as np
from gnnserve.graphs import TooLargeError
from gnnserve.runtime import model, session
session.check_answer = lambda *_: None
opened = model.Model(sys.argv[1], "cuda")
lengths = {"nodes": opened.most_rows // 8, "edges": opened.most_rows - 1, "characters": 1}
inputs = {
    name: np.broadcast_to(np.zeros((), spec.dtype), [lengths.get(n, n) for n in spec.shape])
    for name, spec in opened.metadata.schema.inputs.items()
}
try:
    opened.run(inputs)
except TooLargeError as error:
    print(json.dumps(str(error)))
"""
    refusal, _ = stand_in.run_script(script, on_stand_in(), SHIPPED_MODEL)
    assert "nodes and edges and characters are more than" in refusal
