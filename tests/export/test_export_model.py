import contextlib
import re

import onnx
import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric import utils
from torch_geometric.data import Batch, Data

import dense
import toys
from catalogue import MODELS, Layer, make_batch
from gnnserve.export import ExportError, export_model
from gnnserve.export import ops as bodies
from gnnserve.graphs import Graph
from gnnserve.model_zoo import AGN, segment_sum
from gnnserve.runtime import Predictor, native, open_session
from portability import run_plain

pytestmark = pytest.mark.slow

BATCH = make_batch(3, 7, 20, 4)


def export(function, path, takes="x edge_index", **options):
    module = Layer(function, takes)
    return export_model(module, module.pick(BATCH), path / "m.onnx", **options)


def refusal(function, path, takes="x edge_index", **options):
    with pytest.raises(ExportError) as caught:
        export(function, path, takes, **options)
    assert not list(path.iterdir())
    return str(caught.value)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = pyg.GCNConv(4, 6, cached=True), nn.BatchNorm1d(6)

    def forward(self, data):
        x = self.norm(self.conv(data.x, data.edge_index, data.edge_weight)).relu()
        x = nn.functional.dropout(x, 0.5, self.training)
        return {"nodes": x, "graph": pyg.global_mean_pool(x, data.batch, data.num_graphs)}


def data(nodes, edges, seed):
    parts = make_batch(1, nodes, edges, 4, seed)
    keys = ("x", "edge_index", "edge_weight", "edge_attr")
    return Data(**{key: parts[key] for key in keys}, y=torch.tensor([1]), name="unused")


def test_a_batch_goes_in_and_each_graph_comes_out(tmp_path):
    module, example = Classifier(), Batch.from_data_list([data(5, 5, 0)])
    module(example)
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    report = export_model(module, example, tmp_path / "m.onnx")
    assert module.training and module.conv.cached and report.mergeable
    torch.testing.assert_close(dict(module.state_dict()), before)
    assert toys.ROOT.name.encode() + b"/tests" not in (tmp_path / "m.onnx").read_bytes()

    predictor, graphs = Predictor(tmp_path / "m.onnx", "cpu"), [data(9, 14, 1), data(1, 0, 2)]
    assert set(predictor.schema.inputs) == {"x", "edge_index", "edge_weight", "batch"}
    module.eval().conv.cached, module.conv._cached_edge_index = False, None
    for graph, result in zip(graphs, predictor.predict(graphs), strict=True):
        for name, expected in module(Batch.from_data_list([graph])).items():
            dense.assert_close(result.outputs[name], expected.detach())


def test_graphs_that_would_affect_each_other_run_alone(tmp_path):
    report = export(lambda x, edge_index: x - x.mean(0), tmp_path)
    assert not report.mergeable and "one at a time" in str(report)
    graphs = [Graph([[value] * 4, [value + 2] * 4], []) for value in (0, 100)]
    for result in Predictor(tmp_path / "m.onnx", "cpu").predict(graphs):
        assert result.outputs["output"].tolist() == [[-1] * 4, [1] * 4]


def test_a_tie_through_the_least_degree(tmp_path):
    def above_least(x, edge_index):
        degrees = x.new_zeros(x.size(0)).index_add(0, edge_index[1], x.new_ones(edge_index.size(1)))
        return x * (degrees - degrees.min())[:, None]

    assert not export(above_least, tmp_path).mergeable


def test_an_output_may_be_an_input_or_another_output(tmp_path):
    export(lambda x, edge_index: (y := x.relu(), y, x, edge_index), tmp_path)
    graph = {name: BATCH[name].numpy() for name in ("x", "edge_index")}
    (result,) = Predictor(tmp_path / "m.onnx", "cpu").predict(graph)
    x, ends = graph.values()
    assert [a.tolist() for a in result.outputs.values()] == [
        a.tolist() for a in (x.clip(0), x.clip(0), x, ends)
    ]
    with pytest.raises(ValueError, match="arrays of a PyG Batch"):
        Predictor(tmp_path / "m.onnx", "cpu").predict(
            graph | {"batch": BATCH["batch"], "ptr": BATCH["ptr"]}
        )


def test_a_tie_between_graphs_that_only_shows_past_a_threshold(tmp_path):
    report = export(lambda x, e: torch.where(x.abs().max() > 100, x / 100, x), tmp_path)
    assert not report.mergeable and not export(lambda x, e: x + 1, tmp_path, merge=False).mergeable


def test_a_cache_of_the_first_graph_is_refused(tmp_path):
    class Caching(nn.Module):
        def forward(self, x, edge_index):
            self.scale = getattr(self, "scale", x.std())
            return x / self.scale

    assert "has seen before" in refusal(Caching(), tmp_path)


def test_a_link_model_on_fixed_nodes_with_categories(tmp_path):
    class Links(nn.Module):
        def __init__(self):
            super().__init__()
            self.kinds, self.own = nn.Embedding(5, 4), nn.Parameter(torch.randn(21, 4))

        def forward(self, x, edge_index, edge_label_index):
            h = self.kinds(x) + self.own
            h = h.index_add(0, edge_index[1], h[edge_index[0]])
            return (h[edge_label_index[0]] * h[edge_label_index[1]]).sum(1)

    module, edges = Links(), BATCH["edge_index"]
    example = {"x": torch.arange(21) % 5, "edge_index": edges, "edge_label_index": edges}
    export_model(module, example, tmp_path / "m.onnx", dims={"x": {}})
    example |= {"edge_index": edges[:, :7], "edge_label_index": edges[:, 7:10]}
    predictor = Predictor(tmp_path / "m.onnx", "cpu")
    (result,) = predictor.predict(Data(**example))
    dense.assert_close(result.outputs["output"], module(**example).detach())
    with pytest.raises(ValueError, match=r"x\[0\] is -1, but must be from 0 to 4"):
        predictor.predict(example | {"x": example["x"] - 1})


def test_other_names_and_a_count_read_from_an_empty_index(tmp_path):
    def model(src, dst, feat):
        return utils.scatter(feat[src], dst, reduce="mean")

    example = {"src": BATCH["edge_index"][0], "dst": BATCH["edge_index"][1], "feat": BATCH["x"]}
    assert not export_model(Layer(model, "src dst feat"), example, tmp_path / "m.onnx").skipped
    inputs = open_session(tmp_path / "m.onnx", "cpu").get_inputs()
    assert [value.shape[0] for value in inputs] == ["edges", "edges", "nodes"]


class Counted(nn.Module):
    def forward(self, x, batch, cost, num_graphs, power=1):
        return segment_sum(x * cost, batch, num_graphs) ** power / len(x)


def test_counts_follow_the_inputs_and_other_arguments_stay(tmp_path):
    example = {"x": BATCH["x"], "batch": BATCH["batch"], "cost": torch.rand(21, 1)}
    export_model(Counted(), example | {"num_graphs": 3, "power": 2}, tmp_path / "m.onnx")
    feed = {"x": torch.ones(5, 4), "batch": torch.arange(5), "cost": torch.full((5, 1), 3.0)}
    (out,) = run_plain(tmp_path / "m.onnx", {name: t.numpy() for name, t in feed.items()})
    dense.assert_close(out, [[9 / 5] * 4] * 5)
    predictor, graph = Predictor(tmp_path / "m.onnx", "cpu"), {"x": feed["x"], "cost": feed["cost"]}
    dense.assert_close(predictor.predict(graph)[0].outputs["output"], [[45] * 4])
    with pytest.raises(ValueError, match="power is 3, but the model was exported with 2"):
        predictor.predict(graph | {"power": 3})


def test_equal_counts_that_the_module_leaves_open_ask_for_dims(tmp_path):
    module = Layer(lambda x, e, cost: (x[e[0]], cost.exp()), "x edge_index cost")
    example = Layer(None).pick(make_batch(1, 6, 6, 4)) | {"cost": torch.rand(6, 4)}
    with pytest.raises(ExportError, match=r"6 nodes and edges in the example: .*dims="):
        export_model(module, example, tmp_path / "m.onnx")
    export_model(module, example, tmp_path / "m.onnx", dims={"cost": {0: "edges"}})
    assert open_session(tmp_path / "m.onnx", "cpu").get_inputs()[2].shape == ["edges", 4]


def branches_on_a_value(x, edge_index):
    return x if x.sum() > 0 else -x


def branches_on_a_size(x, edge_index):
    return x * 2 if x.size(0) > 50_000 else x


def loops_over_nodes(x, edge_index):
    return torch.stack([x[node] for node in range(x.size(0))])


def has_no_onnx_form(x, edge_index):
    return torch.special.bessel_j0(x + 1)


def hides_a_branch(x, edge_index):
    with contextlib.suppress(Exception):
        if x.abs().max() > 100:
            x = x / 100
    return x + 1


def is_random(x, edge_index):
    return x + torch.rand_like(x)


@pytest.mark.parametrize(
    ("function", "cause", "code"),
    [
        (branches_on_a_value, "reads a tensor's value", "x.sum() > 0"),
        (branches_on_a_size, "needs nodes <= 50000", "50_000"),
        (hides_a_branch, "reads a tensor's value", "max() > 100"),
        (loops_over_nodes, "fixes a count", "range(x.size(0))"),
        (has_no_onnx_form, "bessel_j0.* has no ONNX form", "bessel_j0(x + 1)"),
        (is_random, "is off by .*first goes wrong at aten.rand_like", "torch.rand_like(x)"),
    ],
)
def test_a_refusal_names_the_cause_and_the_line(function, cause, code, tmp_path):
    message = refusal(function, tmp_path)
    assert re.search(cause, message)
    assert re.search(rf"test_export_model\.py:\d+: .*{re.escape(code)}", message)


def test_a_wrong_body_is_caught_and_an_earlier_file_is_kept(tmp_path, monkeypatch):
    monkeypatch.setitem(bodies.OPS, "SegmentSum", bodies.OPS["SegmentMean"])
    (tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(ExportError, match=r"kernels: off.*is off by .*aten\.index_add"):
        export(lambda x, e: x.index_add(0, e[1], x[e[0]].cumsum(1)), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_other_refusals(tmp_path):
    assert "opset must be from 17" in refusal(lambda x, e: x, tmp_path, opset=16)
    assert "must return tensors" in refusal(lambda x, e: 3, tmp_path)
    assert "fails on the example" in refusal(lambda x, e: x @ x, tmp_path)
    assert "squeeze" in refusal(
        lambda x, b: pyg.global_add_pool(x, b).squeeze(), tmp_path, "x batch"
    )
    assert "lazy" in refusal(pyg.GCNConv(-1, 3), tmp_path)


def test_a_count_that_the_module_cannot_vary_is_fixed_and_reported(tmp_path):
    report = export(lambda x, e: (x + BATCH["x"])[e[0]], tmp_path)
    assert report.fixed_axes == {"nodes": 21} and "nodes is fixed at 21" in str(report)
    predictor = Predictor(tmp_path / "m.onnx", "cpu")
    (result,) = predictor.predict(Graph(torch.zeros(21, 4), [[20], [0]]))
    dense.assert_close(result.outputs["output"], BATCH["x"][20:])
    with pytest.raises(ValueError, match=r"x has the shape \[20, 4\]"):
        predictor.predict(Graph(torch.zeros(20, 4), []))


def test_a_case_that_the_module_cannot_run_is_reported(tmp_path):
    report = export(lambda x, e: x * x[e[0]].amax(0), tmp_path)
    assert "no edges" in report.skipped and "not verified" in str(report)


@pytest.mark.parametrize("opset", [17, 20, 23])
def test_the_opset_that_was_asked_for_is_written(opset, tmp_path):
    def model(x, edge_index):
        return norm(x, edge_index).mean(1, keepdim=True) + x.chunk(2, 1)[0]

    norm = AGN(4).eval().requires_grad_(False)
    assert not export(model, tmp_path, opset=opset).needs_kernels
    written = onnx.load(tmp_path / "m.onnx")
    imports = [*written.opset_import, *written.functions[0].opset_import]
    assert {entry.version for entry in imports if not entry.domain} == {opset}


def test_segment_max_at_opset_17_falls_back_to_the_kernel(tmp_path):
    module, path = MODELS["global_max_pool"](4), tmp_path / "m.onnx"
    report = export_model(module, module.pick(BATCH), path, opset=17)
    assert "needs the kernel library for: SegmentMax" in str(report)
    assert not onnx.load(path).functions
    assert "no standard-op body" in toys.cli("inspect", path).stdout
    with pytest.raises(ValueError, match=r"SegmentMax .* needs the kernel"):
        open_session(path, "cpu", kernels="off")
    (out,) = run_plain(
        path, {k: t.numpy() for k, t in module.pick(BATCH).items()}, native.library_path()
    )
    dense.assert_close(out, module(**BATCH))


@pytest.mark.parametrize(
    ("function", "ops"),
    [
        (lambda x, e: x + NORM(x, e).relu(), {"GraphNormReluAdd"}),
        (lambda x, e: x + nn.functional.elu(NORM(x, e)), {"GraphNormEluAdd"}),
        (lambda x, e: x + nn.functional.elu(NORM(x, e), 0.5), {"GraphNorm", "FusedRows"}),
        (lambda x, e: x[:, :1] + NORM(x, e).relu(), {"GraphNorm", "FusedRows"}),
        (lambda x, e: (x + (y := NORM(x, e)).relu(), y), {"GraphNorm", "FusedRows"}),
        (
            lambda x, e: segment_sum(x[e[0]] * x[e[1], :1], e[1], len(x)),
            {"WeightedNeighbourSum", "FusedRows"},
        ),
        (lambda x, e: segment_sum(x[e[0]] * x[:1], e[1], len(x)), {"FusedRows"}),
        (
            lambda x, e: segment_sum(x.view(-1, 2, 2)[e[0]] * x[e[1], None, :2], e[1], len(x)),
            {"FusedRows"},
        ),
    ],
)
def test_fusions_fire_only_where_they_are_right(function, ops, tmp_path):
    assert set(export(function, tmp_path).ops) == ops


NORM = AGN(4, "graph").eval().requires_grad_(False)
