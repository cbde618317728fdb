"""Our neighbour searches against torch-cluster's, in torch and once exported."""

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric import typing as pyg_typing
from torch_geometric.utils import scatter

from gnnserve.export import export_model
from gnnserve.export.tracing.neighbour_search import searches_replaced
from gnnserve.runtime import open_session


@pytest.fixture
def cluster():
    return pytest.importorskip("torch_cluster")


def cloud(sizes, dimensions=3, seed=0):
    points = torch.randn(sum(sizes), dimensions, generator=torch.Generator().manual_seed(seed))
    return points, torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))


def as_set(edges):
    return set(map(tuple, edges.T.tolist()))


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize("dimensions", [1, 3, 64])
def test_graphs_are_torch_clusters(cluster, flow, loop, dimensions):
    x, batch = cloud([30, 1, 0, 4, 60], dimensions)
    radius = dimensions**0.5
    nearest = cluster.knn_graph(x, 6, batch, loop, flow)
    within = cluster.radius_graph(x, radius, batch, loop, 64, flow)
    with searches_replaced() as open_choices:
        for library in (cluster, pyg):
            assert torch.equal(library.knn_graph(x, 6, batch, loop, flow), nearest)
            assert as_set(library.radius_graph(x, radius, batch, loop, 64, flow)) == as_set(within)
    assert not open_choices


def test_two_sets_of_points_are_paired_as_in_torch_cluster(cluster):
    (x, batch_x), (y, batch_y) = cloud([30, 2, 9]), cloud([5, 7, 3], seed=1)
    nearest, within = (
        cluster.knn(x, y, 4, batch_x, batch_y),
        cluster.radius(x, y, 1.0, batch_x, batch_y),
    )
    unbatched = cluster.knn(x[:, 0], y[:, 0], 2)
    ptrs = torch.tensor([0, 30, 32, 41]), torch.tensor([0, 5, 12, 15])
    with searches_replaced():
        assert torch.equal(cluster.knn(x, y, 4, batch_x, batch_y), nearest)
        assert torch.equal(cluster.knn(x[:, 0], y[:, 0], 2), unbatched)
        assert as_set(cluster.radius(x, y, 1.0, batch_x, batch_y)) == as_set(within)
        assert torch.equal(torch.ops.pyg.knn(x, y, *ptrs, 4, False, 1), nearest)
        assert as_set(torch.ops.pyg.radius(x, y, *ptrs, 1.0, 32, 1, False)) == as_set(within)


@pytest.mark.parametrize("radius", [0.1, 0.3, 0.5])
def test_points_at_just_the_radius_fall_as_in_torch_cluster(cluster, radius):
    x = torch.cartesian_prod(*[torch.arange(6) / 10] * 3)
    theirs = cluster.radius_graph(x, radius, max_num_neighbors=216)
    with searches_replaced():
        assert as_set(cluster.radius_graph(x, radius, max_num_neighbors=216)) == as_set(theirs)


def test_open_choices_go_to_the_lowest_numbers_and_are_reported():
    x = torch.tensor([[1.0], [-1], [0], [1]])
    with searches_replaced() as open_choices:
        assert pyg.knn(x, x[2:3], 3).tolist() == [[0, 0, 0], [2, 0, 1]]
        assert len(open_choices) == 1
        assert pyg.radius_graph(x, 5, max_num_neighbors=1).tolist() == [[1, 0, 0, 0], [0, 1, 2, 3]]
        assert len(open_choices) == 2


def test_cosine_takes_the_smallest_angles():
    x, y = cloud([40], 5)[0], cloud([6], 5, seed=1)[0]
    wanted = torch.cosine_similarity(y[:, None], x, dim=2).topk(3).indices
    with searches_replaced():
        assert torch.equal(pyg.knn(x, y, 3, cosine=True)[1].view(6, 3), wanted)


def test_the_libraries_are_put_back(cluster):
    with searches_replaced():
        pass
    with pytest.raises(RuntimeError, match="cosine"):
        cluster.knn_graph(cloud([5])[0], 2, cosine=True)


class Searches(nn.Module):
    def __init__(self):
        super().__init__()
        self.dynamic = pyg.DynamicEdgeConv(nn.Linear(6, 4), k=3)

    def forward(self, pos, batch):
        outputs = [self.dynamic(pos, batch)]
        within = pyg.radius_graph(pos, 1.5, batch, max_num_neighbors=4)
        for source, target in (within, pyg.knn_graph(pos, 3, batch, loop=True, cosine=True)):
            outputs.append(scatter(pos[source] - pos[target], target, 0, pos.size(0)))
        return outputs


@pytest.mark.slow
def test_a_model_that_searches_exports(tmp_path, monkeypatch):
    monkeypatch.setattr(pyg_typing, "WITH_KNN", True)  # The layer asks for pyg-lib as it is built.
    module = Searches()
    pos, batch = cloud([9, 14, 5])
    report = export_model(module, {"pos": pos, "batch": batch}, tmp_path / "m.onnx")
    assert (report.ops["RadiusSearch"], report.ops["NearestSearch"]) == (1, 2)
    assert report.mergeable

    pos, batch = cloud([200, 2, 1, 90], seed=1)
    with searches_replaced(), torch.no_grad():
        wanted = module(pos, batch)
    outputs = open_session(report.path, "cpu").run(
        None, {"pos": pos.numpy(), "batch": batch.numpy()}
    )
    for actual, expected in zip(outputs, wanted, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
