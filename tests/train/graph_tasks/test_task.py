import numpy as np
import pytest
import torch

import toys
from gnnserve.train.evaluation import evaluate
from gnnserve.train.graph_tasks.datasets import open_data
from gnnserve.train.recipe import load_recipe
from gnnserve.train.training import train
from toys import fit


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "metric", "least"),
    [
        *(("nodes", "accuracy", 99), ("labels", "micro_f1", 95), ("edges", "f1", 99)),
        *(("links", "auc", 95), ("graphs", "accuracy", 85), ("values", "mae", -100)),
    ],
)
def test_every_task_learns_and_its_export_scores_the_same(kind, metric, least, trained):
    made = trained(kind)
    of_run, of_file = (evaluate(model, made.data, device="cpu") for model in (made.run, made.model))
    assert of_run.count == 24 and np.sign(least) * of_run.metrics[metric] > least
    assert of_file.metrics == pytest.approx(of_run.metrics, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("layer", ["gcn", "gat", "gated_gcn", "diag_gcn"])
def test_a_batch_of_one_node_or_one_edge_trains(layer, tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    lone = {"x": [[1, 3]], "edge_index": [], "y": ["plus"]}
    linked = {
        "x": [[1, 3], [0, 5]],
        "edge_index": [[0], [1]],
        "edge_attr": [[1]],
        "y": ["plus", "minus"],
    }
    toys.write_lines(data / "train.jsonl", [lone, linked])
    best = fit(
        data,
        tmp_path / "run",
        f"model.layer={layer}",
        "model.norm=agn",
        "model.layers=2",
        "training.batch_size=1",
    )
    assert np.isfinite(best["train_loss"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cluster", "pattern", "tsp", "diaggcn-ppi"])
def test_generated_recipes_train(name, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source = ["data.source=communities"] * (name == "diaggcn-ppi")
    recipe = load_recipe(name, ["training.epochs=1", "data.share=0.0002", "model.width=8", *source])
    assert np.isfinite(train(recipe, None, tmp_path / "run", device="cpu")["train_loss"])
    first, again = (
        next(iter(open_data(recipe.data.source, None, s)("val"))).graph for s in (0.1, 1)
    )
    np.testing.assert_equal((first.edge_index, first.y), (again.edge_index, again.y))


@pytest.mark.gpu
def test_trains_on_cuda(tmp_path):
    if not torch.cuda.is_available():
        pytest.skip("this torch was built without CUDA")
    data = toys.write_problem(tmp_path / "data", "nodes")
    for layer in ("gcn", "gat", "gated_gcn", "diag_gcn"):
        recipe = load_recipe(str(data / "recipe.toml"), [f"model.layer={layer}"])
        assert train(recipe, data, tmp_path / layer, device="cuda")["accuracy"] > 70
