"""The slot for unknown categories, from the embedding to the warnings in a job's output."""

import csv

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch

import toys
from gnnserve.graphs import InputError
from gnnserve.model_zoo.encoders import OpenEmbedding
from gnnserve.runtime import Predictor
from gnnserve.runtime.jobs import predict_files
from gnnserve.train import load_recipe
from gnnserve.train.graph_tasks.survey import survey


def ring(*categories, name=None):
    nodes = list(range(len(categories)))
    return {
        "id": name,
        "x": [[1.0, category] for category in categories],
        "edge_index": [nodes, nodes[1:] + nodes[:1]],
        "edge_attr": [[0.5]] * len(nodes),
        "y": ["plus", *["minus"] * (len(nodes) - 1)],
    }


@pytest.mark.parametrize("seed", range(5))
def test_the_embedding_agrees_with_a_dictionary(seed):
    random = np.random.default_rng(seed)
    categories = {c: sorted(set(random.integers(-9, 9, 4).tolist())) for c in (3, 0, 2)}
    embedding = OpenEmbedding(categories, width=5)
    torch.nn.init.normal_(embedding.weight)
    known = [(column, value) for column, values in categories.items() for value in values]
    row_of = {pair: row for row, pair in enumerate(known, len(categories))}
    x = torch.tensor(random.integers(-12, 12, (50, 4))).float()
    x[0], x[1] = 3e38, -3e38
    for values, result in zip(x.tolist(), embedding(x), strict=True):
        rows = [row_of.get((c, values[c]), slot) for slot, c in enumerate(categories)]
        torch.testing.assert_close(result, embedding.weight[rows].sum(0))


@pytest.mark.parametrize(("share", "known"), [(0.01, [3, 5]), (0, [3, 5, 7])])
def test_a_category_outside_of_training_is_known_only_without_the_slot(share, known):
    settings = {"categorical": [1], "unknown_share": share}
    recipe = load_recipe({"task": "node_classification", "data": settings})
    spec, _, _ = survey(recipe, {"train": [ring(3, 5)], "val": [ring(3, 7)]})
    assert spec.schema.inputs["x"].categories == {1: known}
    if share:
        assert spec.schema.check(ring(3, 8))["x"][1, 1] == 8
    else:
        with pytest.raises(InputError, match="is 8, not one of the 3 categories"):
            spec.schema.check(ring(3, 8))


@pytest.mark.slow
def test_the_slot_is_trained(trained):
    weights = safetensors.torch.load_file(trained("nodes").run / "best.safetensors")
    assert weights["node_encoder.open_embedding.weight"][0].abs().mean() > 1e-3  # It starts at 0.


@pytest.mark.slow
def test_only_the_graphs_with_unknown_categories_are_warned(trained):
    predictor = Predictor(trained("nodes").model, "cpu")
    graphs = [ring(3, 5, 9), ring(3, 4, 9), ring(3, 1e9, 9), ring(3, 5, 9), ring(-2, 5, 10)]
    known, between, above, _, _ = results = predictor.predict(graphs)
    assert [result.warnings for result in results] == [
        None,
        ["x[1][1] is 4, an unknown category"],
        ["x[1][1] is 1000000000, an unknown category"],
        None,
        ["x[0][1] is -2, an unknown category (the first of 2 in this column)"],
    ]
    assert "warnings" not in known.to_json() and between.to_json()["warnings"]
    np.testing.assert_allclose(between.scores, above.scores, rtol=1e-5)
    with pytest.raises(InputError, match=r"x\[1\]\[1\] is 4.5, but a category is a whole number"):
        predictor.predict([ring(3, 4.5)])


@pytest.mark.slow
def test_every_output_format_holds_the_warnings(trained, tmp_path):
    graphs = [ring(3, 5, name="known"), {"id": "bad"}, ring(3, 4, name="new")]
    source = toys.write_lines(tmp_path / "in.jsonl", graphs)
    for suffix in ("jsonl", "parquet", "csv"):
        predict_files(trained("nodes").model, source, tmp_path / f"out.{suffix}", device="cpu")
    warning = "x[1][1] is 4, an unknown category"
    lines = toys.read_lines((tmp_path / "out.jsonl").read_text())
    assert [line.get("warnings") for line in lines] == [None, None, [warning]]
    assert pq.read_table(tmp_path / "out.parquet")["warnings"].to_pylist() == [
        None,
        None,
        [warning],
    ]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["warnings"] for row in rows] == ["", "", "", warning, ""]


def test_targets_are_named_by_the_recipe():
    graphs = toys.graphs("labels", 12)
    recipe = load_recipe({"task": "node_classification"}, ["data.targets=Before,sign,turn"])
    spec, _, _ = survey(recipe, graphs)
    assert spec.targets == spec.classes == ["Before", "sign", "turn"]
    with pytest.raises(InputError, match="targets has 1 names, but each entry of y holds 3"):
        survey(load_recipe({"task": "node_classification"}, ["data.targets=sign"]), graphs)
    with pytest.raises(InputError, match="each target needs a name of its own"):
        load_recipe({"task": "node_classification"}, ["data.targets=sign,Sign"])
