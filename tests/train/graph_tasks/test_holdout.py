"""Data with no splits is divided for the user, and `evaluate` finds the same parts again."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.graphs import InputError
from gnnserve.train import evaluate, export_run, load_recipe, train
from gnnserve.train.graph_tasks.datasets import own_graphs
from gnnserve.train.graph_tasks.survey import _read_splits


def recipe(task="node_classification", **data):
    model = {"layers": 1, "width": 8, "norm": "none", "layer": "gcn"}
    return load_recipe({"task": task, "data": data, "model": model, "training": {"epochs": 1}})


def numbered(count, patients=1):
    """Graphs of one node, whose feature is the graph's number."""
    return [
        {"x": [[n]], "edge_index": [[0], [0]], "y": [n % 2], "Patient": f"p{n % patients}"}
        for n in range(count)
    ]


def read_splits(data, **settings):
    return _read_splits(recipe(**settings), own_graphs("files", data, settings.get("group")), data)


def numbers_by_split(data, **settings):
    _, splits, _ = read_splits(data, **settings)
    return {split: [int(e.arrays["x"][0, 0]) for e in part] for split, part in splits.items()}


def test_the_seed_decides_and_no_graph_is_lost():
    first, again, other = (numbers_by_split(numbered(50), split_seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    assert [len(first[split]) for split in ("train", "val", "test")] == [40, 5, 5]
    assert sorted(first["train"] + first["val"] + first["test"]) == list(range(50))


def test_a_test_split_of_ones_own_is_kept():
    splits = numbers_by_split({"train": numbered(20), "test": numbered(23)[20:]})
    assert (len(splits["train"]), len(splits["val"]), splits["test"]) == (18, 2, [20, 21, 22])


@pytest.mark.parametrize("form", ["list", "jsonl", "parquet", "tables"])
@pytest.mark.parametrize("patients", [3, 7, 20])
def test_a_group_stays_in_one_split(form, patients, tmp_path):
    data = graphs = numbered(60, patients)
    if form == "jsonl":
        data = toys.write_lines(tmp_path / "all.jsonl", graphs)
    elif form == "parquet":
        pq.write_table(pa.Table.from_pylist(graphs), data := tmp_path / "all.parquet")
    elif form == "tables":
        rows = [f"g{n},0,{n},{n % 2},p{n % patients}\n" for n in range(60)]
        (tmp_path / "nodes.csv").write_text("".join(["graph,id,a,y,Patient\n", *rows]))
        (tmp_path / "edges.csv").write_text("graph,source,target\ng0,0,0\n")
        data = tmp_path
    splits = numbers_by_split(data, group="patient")
    groups = [{n % patients for n in numbers} for numbers in splits.values()]
    assert all(groups) and sum(map(len, groups)) == patients and len(groups) == 3
    assert splits == numbers_by_split(graphs, group="patient")


def test_one_graph_is_divided_by_its_labelled_nodes(tmp_path):
    rows = [f"{n},{n},{n % 2 if n < 40 else ''},town{n % 10}\n" for n in range(60)]
    (tmp_path / "nodes.csv").write_text("".join(["id,a,y,town\n", *rows]))
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")
    schema, splits, _ = read_splits(tmp_path, group="town")
    nodes = {split: np.flatnonzero(example.mask) for split, (example,) in splits.items()}
    assert schema.inputs["x"].columns == ("a",)
    assert sorted(np.concatenate(list(nodes.values()))) == list(range(40))
    assert [len(set(own % 10)) for own in nodes.values()] == [8, 1, 1]
    assert all((splits[split][0].y == own % 2).all() for split, own in nodes.items())


@pytest.mark.slow
def test_evaluate_scores_what_was_held_out(tmp_path, caplog):
    graphs = [graph | {"site": n % 10} for n, graph in enumerate(toys.graphs("nodes", 30))]
    path = toys.write_lines(tmp_path / "all.jsonl", graphs)
    best = train(recipe(group="site"), path, tmp_path / "run", device="cpu")
    export_run(tmp_path / "run", tmp_path / "m.onnx")
    for model in (tmp_path / "run", tmp_path / "m.onnx"):
        scored = [evaluate(model, graphs, split, "cpu") for split in ("train", "val", "test")]
        assert [result.count for result in scored] == [24, 3, 3] and "warning" not in caplog.text
        assert scored[1].metrics["loss"] == pytest.approx(best["loss"], abs=1e-4)
    assert evaluate(model, toys.graphs("nodes", 9, seed=5), device="cpu").count == 9
    assert "not the data that training divided" in caplog.text


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        (numbered(2), {}, "too few labelled graphs to be divided: it has 2, and needs 3"),
        (numbered(9, 2), {"group": "patient"}, "too few groups"),
        (numbered(9), {"group": "site"}, r"data\[0\]: data.group is 'site'"),
        (numbered(9), {"val_share": 0.5, "test_share": 0.5}, "add up to less than 1"),
        (toys.graphs("links", 1), {"task": "link_prediction"}, "needs splits of your own"),
        ([graph | {"train_mask": [1]} for graph in numbered(9)], {}, "no graph with a val_mask"),
    ],
)
def test_what_cannot_be_divided_is_explained(data, settings, cause):
    with pytest.raises(InputError, match=cause):
        numbers_by_split(data, **settings)


def test_a_group_is_reported_as_ignored_where_there_are_splits(caplog):
    numbers_by_split({"train": numbered(4), "val": numbered(4)}, group="patient")
    assert "data.group is ignored" in caplog.text
