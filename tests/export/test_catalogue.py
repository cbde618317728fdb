"""PyG's layers and every way of writing a segment statistic, in onnxruntime and in OpenVINO."""

import onnx
import pytest
import torch
import torch_geometric.nn as pyg

import dense
from catalogue import MODELS, OPS, TORCH_SCATTER_OPS, Layer, make_batch
from gnnserve.export import export_model
from gnnserve.runtime import open_session
from portability import cuda_gaps, run_on_openvino, run_plain

WIDTH = 8
# Not in the table: these show that the causes are mended, and not just the listed layers.
OTHERS = {
    "TAGConv": lambda d: Layer(pyg.TAGConv(d, d)),
    "LEConv": lambda d: Layer(pyg.LEConv(d, d)),
    "AGNNConv": lambda d: Layer(pyg.AGNNConv()),
    "GENConv": lambda d: Layer(pyg.GENConv(d, d), "x edge_index edge_attr"),
    "GATConv with edges": lambda d: Layer(pyg.GATConv(d, d, edge_dim=d), "x edge_index edge_attr"),
    "FiLMConv": lambda d: Layer(pyg.FiLMConv(d, d, 3), "x edge_index edge_type"),
    "MultiAggregation": lambda d: Layer(
        pyg.aggr.MultiAggregation(["var", "mul", "min"]), "x batch"
    ),
}
CASES = (
    MODELS | OTHERS | {name: lambda _, op=op: op for name, op in (OPS | TORCH_SCATTER_OPS).items()}
)


def exported(name, path):
    if name in TORCH_SCATTER_OPS:
        pytest.importorskip("torch_scatter")
    torch.manual_seed(0)
    module = CASES[name](WIDTH).eval()
    report = export_model(module, module.pick(make_batch(3, 7, 20, WIDTH)), path)
    unseen = module.pick(make_batch(5, 11, 33, WIDTH, seed=1))
    with torch.no_grad():
        expected = module(**unseen)
    feed = {key: tensor.numpy() for key, tensor in unseen.items()}
    return report, feed, expected if isinstance(expected, tuple) else (expected,)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_is_right_everywhere(name, tmp_path):
    path = tmp_path / "m.onnx"
    report, feed, expected = exported(name, path)
    assert not report.needs_kernels
    # A layer with one weight for each type of edge cannot itself take a large type.
    assert set(report.skipped) <= ({"large integers"} if "edge_type" in feed else set())
    assert report.ops or name in ("BatchNorm", "gather_coo", "gather_csr")
    onnx.checker.check_model(path, full_check=True)
    assert b"ScatterND" not in path.read_bytes()
    assert not cuda_gaps(path)
    ours = open_session(path, "cpu", 2).run(None, feed)
    for outputs in (ours, run_plain(path, feed), run_on_openvino(path, feed)):
        for actual, wanted in zip(outputs, expected, strict=True):
            dense.assert_close(actual, wanted)


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_is_right_on_cuda_and_stays_there(name, tmp_path):
    _, feed, expected = exported(name, tmp_path / "m.onnx")
    session = open_session(tmp_path / "m.onnx", "cuda")
    for actual, wanted in zip(session.run(None, feed), expected, strict=True):
        dense.assert_close(actual, wanted)
    parts = session.get_provider_graph_assignment_info()
    on_cpu = {n.op_type for part in parts if "CUDA" not in part.ep_name for n in part.get_nodes()}
    # Arithmetic on shapes stays on the CPU by design.
    assert not on_cpu & {"ScatterElements", "Gemm", "MatMul", "Exp", "ReduceMean", "Sqrt"}
