import numpy as np
import pytest
import torch

import toys
from gnnserve.train.graph_tasks.model import build_model
from gnnserve.train.graph_tasks.training_data import GraphTrainingData
from gnnserve.train.processes import ALONE
from gnnserve.train.recipe import check_recipe


def fitted(folder, column, targets=None):
    """The training data and the model, for graphs of one node with one feature."""
    targets = column if targets is None else targets
    graphs = [{"x": [[x]], "edge_index": [], "y": y} for x, y in zip(column, targets, strict=True)]
    for split in ("train", "val"):
        toys.write_lines(folder / f"{split}.jsonl", graphs)
    recipe = check_recipe({"task": "graph_regression", "model": {"layers": 1, "width": 4}}, "test")
    data = GraphTrainingData(recipe, folder)
    model = build_model(recipe, data.spec).eval()
    data.initialise(model)
    return data, model


@pytest.mark.parametrize(
    ("offset", "spread", "warned"),
    [(1.7e9, 3600, True), (1.7e9, 200, True), (1.7e9, 1e7, False), (0, 1e-12, False)],
)
def test_a_column_is_scaled_whatever_its_offset(offset, spread, warned, tmp_path, caplog):
    column = offset + spread * np.random.default_rng(0).random(50)
    _, model = fitted(tmp_path, column, targets=range(50))
    scaled = model.node_encoder(torch.tensor(column).float().unsqueeze(1))
    assert scaled.abs().max() < 3 and scaled.std() > 0.2
    assert ("subtract an offset" in caplog.text) == warned


def test_a_column_that_never_varied_in_training_has_no_effect(tmp_path):
    _, model = fitted(tmp_path, [5.0] * 4, targets=range(4))
    assert model.node_encoder(torch.tensor([[5.0], [1e6]])).tolist() == [[0], [0]]


def test_tiny_targets_keep_their_errors(tmp_path):
    data, model = fitted(tmp_path, [1e-9, 2e-9, 4e-9])
    assert 1e-10 < data.validate(model, ALONE)["mae"] < 1e-8


def test_errors_are_measured_against_the_targets_as_given(tmp_path, caplog):
    """In float32, these targets are all 2**31, and any model would seem to be exact."""
    data, model = fitted(tmp_path, [1, 2, 3], targets=[2**31 + 10, 2**31 + 20, 2**31 + 30])
    assert data.validate(model, ALONE)["mae"] == 20
    assert "column 0 of y" in caplog.text
