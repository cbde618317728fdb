import gzip
import json

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from gnnserve.base.errors import InputError
from gnnserve.train.graph_tasks.datasets import blocks, open_data
from gnnserve.train.graph_tasks.datasets.tours import short_tour
from gnnserve.train.graph_tasks.survey import survey
from gnnserve.train.recipe import load_recipe


def listing(folder):
    return sorted(folder.rglob("*"))


def test_cluster_has_the_published_densities():
    within, between = [], []
    for seed in range(20):
        graph = blocks.cluster(np.random.default_rng(seed))
        linked = np.zeros((len(graph.x),) * 2)
        linked[tuple(graph.edge_index)] = 1
        same = graph.y == graph.y[:, None]
        within += linked[same & ~np.eye(len(same), dtype=bool)].tolist()
        between += linked[~same].tolist()
        assert sorted(graph.y[graph.x[:, 0] > 0]) == list(range(6)) and (linked == linked.T).all()
        assert (graph.x[graph.x > 0] == graph.y[graph.x[:, 0] > 0] + 1).all()
    assert (np.mean(within), np.mean(between)) == pytest.approx((0.55, 0.25), abs=0.01)


def test_a_pattern_is_the_same_in_every_host():
    def degrees(graph):
        inside = graph.y[graph.edge_index].all(axis=0)
        return sorted(
            np.bincount(graph.edge_index[1, inside], minlength=len(graph.y))[graph.y == 1]
        )

    first, again, other = (blocks.pattern(np.random.default_rng(n), n) for n in (7, 107, 8))
    assert degrees(first) == degrees(again) != degrees(other)


@pytest.mark.parametrize("name", ["berlin52", "kroA100", "ch150", "a280"])
def test_tours_are_near_the_known_best(name, shared):
    def section(suffix, title):
        words = (shared("tsplib") / f"{name}.{suffix}").read_text().split(title)[1].split()
        return np.array([float(word) for word in words if word not in ("EOF", "-1")])

    cities = section("tsp", "NODE_COORD_SECTION").reshape(-1, 3)[:, 1:]
    best, ours = section("opt.tour", "TOUR_SECTION").astype(int) - 1, short_tour(cities)
    # The search is bounded in time, so this leaves room for a busy machine.
    lengths = [cdist(cities, cities)[tour, np.roll(tour, 1)].sum() for tour in (ours, best)]
    assert sorted(ours) == list(range(len(cities))) and lengths[0] < 1.1 * lengths[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "folder", "share", "width", "size"),
    [
        *(("diaggcn-cora", "planetoid", 1, 1433, 7), ("diaggcn-citeseer", "planetoid", 1, 3703, 6)),
        *(("zinc", "zinc", 0.01, 1, 1), ("sroie-boxes", "sroie", 0.02, 1047, 5)),
        *(("mnist", "mnist", 0.001, 3, 10), ("cifar10", "cifar10", 0.006, 5, 10)),
        ("collab", "coauthors", 1, 1, 2),
    ],
)
def test_public_data_loads_and_is_not_written_to(recipe, folder, share, width, size, shared):
    before = listing(shared(folder))
    spec, train, validation = survey(load_recipe(recipe, [f"data.share={share}"]), shared(folder))
    assert (spec.schema.inputs["x"].shape[1], spec.size) == (width, size)
    assert listing(shared(folder)) == before
    if recipe == "diaggcn-cora":
        assert (len(train[0].y), len(validation[0].y)) == (140, 500)
    if recipe == "collab":
        held_out = validation[0].arrays["pairs"].T @ [2**20, 1]
        assert not np.isin(held_out, train[0].arrays["edge_index"].T @ [2**20, 1]).any()


@pytest.mark.slow
def test_the_published_benchmark_files_go_through_pyg(tmp_path):
    graph = {
        "x": torch.eye(7)[[0, 3]],
        "edge_index": torch.tensor([[0], [1]]),
        "y": torch.tensor([0, 2]),
    }
    (tmp_path / "CLUSTER/raw").mkdir(parents=True)
    torch.save([[graph] * 3, [graph] * 2, [graph]], tmp_path / "CLUSTER/raw/CLUSTER_v2.pt")
    before = listing(tmp_path)
    spec, train, validation = survey(load_recipe("cluster"), tmp_path)
    assert (len(train), len(validation), spec.schema.inputs["x"].categories) == (3, 2, {0: [0, 3]})
    assert listing(tmp_path) == before


def test_ppi_goes_through_pyg_and_nothing_is_downloaded(tmp_path):
    links = [{"source": 0, "target": 1}, {"source": 2, "target": 3}]
    graph = {"directed": False, "graph": {}, "nodes": [{"id": n} for n in range(4)], "links": links}
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}_graph.json").write_text(json.dumps(graph))
        with pytest.raises(ValueError, match="must be there too"):
            open_data("ppi", tmp_path)("train")
        for name, array in {
            "feats": np.ones((4, 5)),
            "labels": np.eye(4),
            "graph_id": [1, 1, 2, 2],
        }.items():
            np.save(tmp_path / f"{split}_{name}.npy", array)
    spec, train, _ = survey(load_recipe("diaggcn-ppi"), tmp_path)
    assert (spec.output, spec.size, len(train)) == ("labels", 4, 2)


@pytest.mark.slow
def test_collab_goes_through_ogb_with_no_download_and_no_printing(tmp_path, capsys, monkeypatch):
    folder = tmp_path / "ogbl_collab"
    (folder / "raw").mkdir(parents=True)
    (folder / "split/time").mkdir(parents=True)
    (folder / "RELEASE_v1.txt").touch()
    tables = {
        "edge": "0,1\n1,2\n",
        "num-node-list": "4\n",
        "num-edge-list": "2\n",
        "node-feat": "0.5,1\n" * 4,
    }
    for name, text in (tables | {"edge_weight": "1\n1\n", "edge_year": "2000\n2001\n"}).items():
        (folder / f"raw/{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    torch.save({"edge": np.array([[0, 1], [1, 2]])}, folder / "split/time/train.pt")
    for split in ("valid", "test"):
        torch.save(
            {"edge": np.array([[0, 2]]), "edge_neg": np.array([[0, 3]])},
            folder / f"split/time/{split}.pt",
        )
    before = listing(tmp_path)
    _, (train,), (validation,) = survey(load_recipe("collab"), tmp_path)
    assert train.arrays["edge_index"].shape == (2, 4) and validation.y.tolist() == [1, 0]
    assert listing(tmp_path) == before and capsys.readouterr().out == ""

    monkeypatch.setattr("ogb.linkproppred.dataset.decide_download", pytest.fail)
    for name in ("raw/edge.csv.gz", "split/time/valid.pt"):
        (folder / name).unlink()
    with pytest.raises(InputError, match=r"edge.csv.gz, split/time/valid.pt must be there too"):
        survey(load_recipe("collab"), tmp_path)
