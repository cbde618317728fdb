"""A label that is missing is left out of the loss and of the metrics."""

import numpy as np
import pytest
import torch

import toys
from gnnserve.graphs import InputError
from gnnserve.train import load_recipe, train
from gnnserve.train.graph_tasks.model import build_model, model_inputs
from gnnserve.train.graph_tasks.training_data import GraphTrainingData
from gnnserve.train.processes import ALONE


def prepared(task, labels):
    """The data and a model, for graphs of three nodes with these labels."""
    random = np.random.default_rng(0)
    ring = [[0, 1, 2], [1, 2, 0]]
    graphs = [
        {"x": random.random((3, 2)), "edge_index": ring, "pairs": ring, "y": y} for y in labels
    ]
    recipe = load_recipe({"task": task, "model": {"layers": 1, "width": 8, "norm": "none"}})
    data = GraphTrainingData(recipe, {"train": graphs, "val": graphs})
    model = build_model(recipe, data.spec).eval()
    data.initialise(model)
    return data, model


@pytest.mark.parametrize("task", ["node_classification", "edge_classification", "link_prediction"])
@pytest.mark.parametrize(
    "y",
    [
        *([1, None, 0], [1, float("nan"), 0], [1, "", 0], [[1], [None], [0]]),
        *(torch.tensor([1, torch.nan, 0]), np.ma.masked_equal([1, 7, 0], 7)),
    ],
    ids=range(6),
)
def test_a_row_with_no_label_leaves_the_mask(task, y, caplog):
    caplog.set_level("INFO")
    data, _ = prepared(task, [y, [None] * 3])
    (example,) = data._training
    assert (example.mask.tolist(), example.y.tolist()) == ([True, False, True], [1, 0])
    assert data.spec.classes == [0, 1] and "left out: 4" in caplog.text


@pytest.mark.parametrize("task", ["graph_regression", "graph_classification"])
def test_loss_and_metrics_are_those_of_the_targets_that_are_given(task):
    data, model = prepared(task, [[1, None], None, [0, 1], [None, None], [None, 0], [1, None]])
    batch = data._training
    outputs = next(iter(model(**model_inputs(model, data.spec, batch)).values())).detach()
    given = outputs[[0, 1, 1, 2, 3], [0, 0, 1, 1, 0]].numpy()
    y = np.array([1, 0, 1, 0, 1])
    metrics, loss = data.validate(model, ALONE), data.loss(model, batch, ALONE)
    if task == "graph_regression":
        deviations = np.std([1, 0, 1]), np.std([1, 0])
        assert model.target_mean.tolist() == pytest.approx([2 / 3, 1 / 2])
        assert metrics["mae"] == pytest.approx(np.abs(given - y).mean(), abs=1e-4)
        expected = np.mean(np.abs(given - y) / np.take(deviations, [0, 0, 1, 1, 0]))
    else:
        expected = -np.log(np.where(y, given, 1 - given)).mean()
        assert metrics["loss"] == pytest.approx(expected, abs=1e-4)
    assert loss.item() == pytest.approx(expected, abs=1e-4)
    loss.backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


@pytest.mark.slow
def test_empty_cells_in_tables(tmp_path):
    graphs = toys.graphs("nodes", 8)
    graphs[0]["y"][0], graphs[1]["y"] = "", ["NA"] * len(graphs[1]["y"])
    for split in ("train", "val"):
        toys.write_tables(tmp_path / split, graphs)
    recipe = {"task": "node_classification", "model": {"layers": 1}, "training": {"epochs": 1}}
    assert np.isfinite(train(recipe, tmp_path, tmp_path / "run", device="cpu")["loss"])
    assert GraphTrainingData(load_recipe(recipe), tmp_path).spec.classes == ["minus", "plus"]


def test_no_labels_at_all_are_refused_and_a_target_with_none_is_reported(caplog):
    with pytest.raises(InputError, match="nothing labelled: labels go in y"):
        prepared("node_classification", [None, None])
    prepared("graph_regression", [[1, None], [2, None]])
    assert "target 1 has no training label" in caplog.text
