"""How far export finds that a model sees, against what its layers are known to see.

The tests of stored graphs do the same for GCN, SAGE, GAT, typed and link models.
"""

import pytest
import torch
import torch_geometric.nn as pyg

from catalogue import Layer, make_batch
from gnnserve.export import export_model
from gnnserve.export.verification import receptive_field
from gnnserve.model_zoo import AGN, DiagGCN
from gnnserve.runtime.metadata import ReceptiveField
from gnnserve.runtime.model import Model

pytestmark = pytest.mark.slow

BATCH = make_batch(1, 9, 20, 4)


def both_ways(x, edge_index):
    source, target = edge_index
    return x.index_add(0, target, x[source]).index_add(0, source, x[target])


def along(keeps):
    """Return a layer that sums over the edges for which `keeps(source, target)` holds."""

    def layer(x, edge_index):
        source, target = edge_index
        return x.index_add(0, target, x[source] * keeps(source, target)[:, None])

    return Layer(layer)


def on_sorted_edges(x, edge_index):
    """A sum over neighbours, as long as the edges are sorted by their targets."""
    source, target = edge_index
    degrees = target.new_zeros(x.shape[0]).index_add(0, target, torch.ones_like(target))
    at_target = x.repeat_interleave(degrees, 0, output_size=target.shape[0])
    return x.index_add(0, target, x[source] * at_target)


CASES = {
    "weighted GCN": (lambda: Layer(pyg.GCNConv(4, 4), "x edge_index edge_weight"), (2, "in")),
    "reversed SAGE": (lambda: Layer(pyg.SAGEConv(4, 4, flow="target_to_source")), (1, "out")),
    "DiagGCN": (lambda: Layer(DiagGCN(4, 2, 2, hops=(1, 2))), (3, "in")),
    "both ways": (lambda: Layer(both_ways), (1, "both")),
    "no loops": (lambda: along(torch.ne), (1, "in")),
    "edges from earlier nodes": (lambda: along(torch.lt), None),
    "edges between near numbers": (lambda: along(lambda s, t: (s - t).abs() < 3), None),
    "edges along a chain": (lambda: along(lambda s, t: s + 1 == t), None),
    "AGN": (lambda: Layer(AGN(4), "x edge_index batch"), None),
    "a pool": (lambda: Layer(lambda x, b: x - pyg.global_mean_pool(x, b)[b], "x batch"), None),
}


def exported(module, path):
    return export_model(module, module.pick(BATCH), path / "m.onnx")


@pytest.mark.parametrize("name", CASES)
def test_hops_and_direction(name, tmp_path):
    torch.manual_seed(0)
    build, expected = CASES[name]
    report = exported(build(), tmp_path)
    assert report.receptive_field == (expected and ReceptiveField(*expected))
    assert Model(report.path, "cpu").metadata.receptive_field == report.receptive_field
    assert ("sees: the whole graph" in str(report)) == (expected is None)


def test_the_trial_rejects_a_count_that_leaves_out_the_degrees(tmp_path, monkeypatch):
    monkeypatch.setattr(receptive_field, "count_hops", lambda *_: ReceptiveField(1, "in"))
    assert exported(Layer(pyg.GCNConv(4, 4)), tmp_path).receptive_field is None


@pytest.mark.parametrize("layer", [along(torch.lt), Layer(on_sorted_edges)], ids=["nodes", "edges"])
def test_the_trial_rejects_a_model_that_relies_on_the_order(layer, tmp_path, monkeypatch):
    monkeypatch.setattr(receptive_field, "count_hops", lambda *_: ReceptiveField(1, "in"))
    edge_index = BATCH["edge_index"]
    example = {"x": BATCH["x"], "edge_index": edge_index[:, edge_index[1].argsort()]}
    report = export_model(layer, example, tmp_path / "m.onnx")
    assert report.mergeable and report.receptive_field is None


def test_an_analysis_that_fails_does_not_fail_the_export(tmp_path, monkeypatch):
    monkeypatch.setattr(receptive_field, "count_hops", lambda *_: [][0])
    report = exported(Layer(both_ways), tmp_path)
    assert report.mergeable and report.receptive_field is None
