"""Every layer, norm and preprocessing step exports. Export itself holds the file against torch."""

import pytest
import torch

import dense
from catalogue import make_batch
from gnnserve.export import export_model
from gnnserve.model_zoo import NORMS, Architecture, Columns, DiagGCN, GraphModel, Problem
from gnnserve.receipts.extractor import SHIPPED_MODEL
from portability import cuda_gaps, run_on_openvino, run_plain

pytestmark = pytest.mark.slow

CASES = [
    ({"layer": "gated_gcn"}, {}, {"GatedLayer", "GatedNodes", "NodeAGNReluAdd"}),
    (
        {"layer": "gated_gcn", "norms": ("graph", "batch")},
        {"self_loops": True},
        {"GraphNormReluAdd"},
    ),
    ({"layer": "gated_gcn", "norms": ("adjacency",)}, {"level": "edges"}, {"GatedLayer"}),
    ({"layer": "gated_gcn", "norms": ("batch",), "feed_forward": True}, {"random_walk": 3}, set()),
    ({"layer": "gcn", "norms": ("node",)}, {"scaling": "row"}, {"NeighbourMean"}),
    ({"layer": "gcn", "norms": ()}, {"level": "graphs", "pooling": "sum"}, {"NeighbourMean"}),
    ({"layer": "gcn", "norms": ("node", "batch")}, {"output": "labels"}, {"NeighbourMean"}),
    ({"layer": "gat"}, {}, {"AdditiveAttentionSum", "NodeAGNEluAdd"}),
    ({"layer": "gat", "norms": ("graph",), "last_heads": 1}, {}, {"GraphNormEluAdd"}),
    ({"layer": "mlp", "norms": NORMS[:3]}, {"level": "graphs", "output": "value"}, {"SegmentMean"}),
    ({"layer": "diag_gcn", "hops": (1, 2)}, {}, {"SourceAttentionSum", "NodeAGN"}),
    ({"layer": "diag_gcn", "hops": (2,), "attention": "path", "rescaling": "exp"}, {}, set()),
    (
        {"layer": "diag_gcn", "attention": "node", "rescaling": "softplus"},
        {"level": "graphs"},
        set(),
    ),
    ({"layer": "diag_gcn", "attention": "learned", "encoder": False, "norms": ()}, {}, set()),
]


@pytest.mark.parametrize(("design", "problem", "ops"), CASES, ids=[str(case[0]) for case in CASES])
def test_exports(design, problem, ops, tmp_path):
    torch.manual_seed(0)
    edges = Columns(5) if design["layer"] == "gated_gcn" else None
    plain = {"level": "nodes", "output": "class", "size": 3, "nodes": Columns(5), "edges": edges}
    sizes = {"layers": 2, "width": 12, "heads": 2, "last_heads": 2}
    model = GraphModel(Problem(**plain | problem), Architecture(**sizes | design)).eval()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    names, path = ["x", "edge_index", "batch", *["edge_attr"] * bool(edges)], tmp_path / "m.onnx"
    report = export_model(model, {name: make_batch(2, 6, 9, 5)[name] for name in names}, path)
    assert report.mergeable and not report.skipped and ops <= set(report.ops)
    assert not cuda_gaps(path)

    unseen = {name: make_batch(4, 10, 25, 5, seed=1)[name] for name in names}
    expected = next(iter(model(**unseen).values())).detach()
    for run in (run_plain, run_on_openvino):
        dense.assert_close(run(path, {name: t.numpy() for name, t in unseen.items()})[0], expected)


def test_the_shipped_model_has_cuda_kernels_for_all_of_its_ops():
    assert not cuda_gaps(SHIPPED_MODEL)


def test_the_stock_exporter_still_takes_our_layers(tmp_path):
    layer, batch = DiagGCN(5, 3, 2).eval(), make_batch(1, 6, 9, 5)
    inputs = {name: batch[name] for name in ("x", "edge_index")}
    torch.onnx.export(layer, (), tmp_path / "m.onnx", kwargs=inputs, verbose=False)
    (out,) = run_plain(tmp_path / "m.onnx", {name: t.numpy() for name, t in inputs.items()})
    dense.assert_close(out, layer(**inputs).detach())
