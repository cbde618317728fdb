"""Our CUDA kernels under the real CUDA provider, with its stream, allocator and placement."""

import json
import pickle

import numpy as np
import pytest
import torch

import dense
import single_ops
import stand_in
import toys
from catalogue import make_batch
from gnnserve.export import export_model
from gnnserve.model_zoo.gated_gcn import gated_aggregate
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.runtime import Predictor, native
from gnnserve.runtime.cuda import nvrtc

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(nvrtc.library() is None, reason="NVRTC is not installed"),
]


def test_each_op_is_right(on_stand_in, tmp_path):
    script = """
import json, pickle, sys
from gnnserve.runtime import open_session
outputs = {}
for path, feed in pickle.load(open(sys.argv[1], "rb")).items():
    outputs[path.stem] = [a.tolist() for a in open_session(path, "cuda", 1, "cuda").run(None, feed)]
print(json.dumps(outputs))
"""
    feeds, wanted = {}, {}
    for name in set(native.cuda_kernel_ops()) - {"FusedRows", "SortEdges"}:
        inputs = single_ops.make_inputs(name, np.random.default_rng(0), [7, 4], [20, 9], 6)
        (path := tmp_path / f"{name}.onnx").write_bytes(single_ops.model_bytes(name))
        feeds[path] = {f"in{at}": np.asarray(value) for at, value in enumerate(inputs)}
        wanted[name] = single_ops.expected(name, inputs)
    (tmp_path / "feeds").write_bytes(pickle.dumps(feeds))
    outputs, _ = stand_in.run_script(script, on_stand_in(), tmp_path / "feeds")
    for name, results in wanted.items():
        for actual, result in zip(outputs[name], results, strict=True):
            dense.assert_close(actual, result)


def test_auto_takes_cuda_after_a_right_answer(on_stand_in, tmp_path):
    class OnlyOurOps(torch.nn.Module):
        def forward(self, x, edge_index, edge_attr):
            nodes, _ = gated_aggregate(x, x, x, x, edge_attr, edge_index)
            return (nodes * x).tanh() + x

    example = {name: make_batch(1, 6, 9, 5)[name] for name in ("x", "edge_index", "edge_attr")}
    model = export_model(OnlyOurOps(), example, tmp_path / "m.onnx").path
    graph = {name: tensor.tolist() for name, tensor in example.items()}
    source = toys.write_lines(tmp_path / "in.jsonl", [graph, graph])
    done = toys.cli("predict", model, source, env=on_stand_in(GNNSERVE_KERNELS="cuda"))
    assert "device: cuda, kernels: cuda" in done.stderr
    (wanted,) = Predictor(model, "cpu").predict([graph])[0].outputs.values()
    (actual,) = json.loads(done.stdout.splitlines()[1])["outputs"].values()
    dense.assert_close(actual, wanted)


def test_the_shipped_model_is_few_nodes_and_two_copies(on_stand_in):
    script = """
import dataclasses, json, sys, stand_in
from gnnserve.runtime.placement import measure_placement
stand_in.variable("only_check_launches").value = 1
placement = dataclasses.asdict(measure_placement(sys.argv[1]))
counts = [stand_in.variable(name).value for name in ("copies_to_host", "reads", "launches")]
print(json.dumps([placement, *counts]))
"""
    environment = on_stand_in(GNNSERVE_KERNELS="cuda")
    (placement, theirs, ours, launches), _ = stand_in.run_script(script, environment, SHIPPED_MODEL)
    assert placement["nodes_on_gpu"] + placement["nodes_on_cpu"] <= 200 and launches > 0
    assert placement["copies_to_host"] <= 2 and placement["tensor_work_on_cpu"] == []
    assert theirs + ours == placement["copies_to_host"] + 4  # The outputs and the kernels' report.


def test_without_nvrtc_the_reason_has_both_remedies(on_stand_in):
    script = """
import json, sys
from gnnserve.runtime import ModelError, open_session
from gnnserve.runtime.cuda import nvrtc
nvrtc.library = lambda: None
try:
    open_session(sys.argv[1], "cuda", 1, "cuda")
except ModelError as error:
    print(json.dumps(str(error)))
"""
    refusal, _ = stand_in.run_script(script, on_stand_in(), SHIPPED_MODEL)
    assert "libnvrtc.so.13 cannot be loaded; install" in refusal
    assert "unset GNNSERVE_KERNELS" in refusal
