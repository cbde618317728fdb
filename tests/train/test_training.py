import json
import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch

import dense
import toys
from gnnserve.model_zoo import Architecture
from gnnserve.runtime import Predictor
from gnnserve.train.evaluation import evaluate
from gnnserve.train.exporting import export_run
from gnnserve.train.graph_tasks import training_data as graph_task
from gnnserve.train.graph_tasks.datasets import open_data
from gnnserve.train.graph_tasks.single_graph import shortcut
from gnnserve.train.graph_tasks.survey import survey
from gnnserve.train.recipe import SHIPPED, Training, check_recipe, load_recipe
from gnnserve.train.schedule import Schedule
from gnnserve.train.training import train
from servers import wait_until


def fit(data, out, *overrides, recipe=None):
    chosen = load_recipe(str(recipe or data / "recipe.toml"), ["training.epochs=1", *overrides])
    return train(chosen, data, out, device="cpu")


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


def test_the_shortest_recipe_from_the_command_line(tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    (tmp_path / "r.toml").write_text(
        '\ufefftask = "node_classification"\r\n[training]\r\nepochs = 2\r\n'
    )
    before = sorted(data.iterdir())
    done = toys.cli("train", tmp_path / "r.toml", "--data", data, "--out", tmp_path / "run")
    assert done.returncode == 0 and sorted(data.iterdir()) == before
    assert len(toys.read_lines((tmp_path / "run/metrics.jsonl").read_text())) == 2
    assert all(
        (tmp_path / "run" / name).read_bytes()[1:4] == b"PNG"
        for name in ("curves.png", "gates.png")
    )
    assert len(json.loads((tmp_path / "run/gates.json").read_text())["nodes"]) == 4
    advice = done.stderr.split("--set ")[1].split()[0]
    assert len(load_recipe(str(tmp_path / "r.toml"), [advice]).model.architecture().norms) == 2
    scored = json.loads(
        toys.cli("evaluate", tmp_path / "run", "--data", data, "--split", "val", "--json").stdout
    )
    assert (scored["split"], scored["count"]) == ("val", 24)
    assert scored["metrics"]["accuracy"] == json.loads(done.stdout)["accuracy"]
    with pytest.raises(ValueError, match="is not empty"):
        fit(data, tmp_path / "run")
    with pytest.raises(ValueError, match="another recipe"):
        train(load_recipe(str(data / "recipe.toml")), data, tmp_path / "run", resume=True)


def test_resuming_after_kill_ends_where_an_unbroken_run_would(tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    overrides = [
        "training.epochs=15",
        "training.averaging=0.9",
        "model.dropout=0.2",
        "model.norm=agn",
    ]
    command = [
        "train",
        data / "recipe.toml",
        "--data",
        data,
        "--out",
        tmp_path / "broken",
        "--threads",
        "1",
    ]
    process = subprocess.Popen([toys.GNNSERVE, *command, *(f"--set={o}" for o in overrides)])
    wait_until((tmp_path / "broken/last.safetensors").exists)
    process.kill()
    assert process.wait() == -9
    recipe = load_recipe(str(data / "recipe.toml"), overrides)
    for name in ("broken", "whole"):
        train(recipe, data, tmp_path / name, resume=True, device="cpu", threads=1)
    for file in ("best.safetensors", "last.safetensors"):
        broken, whole = (
            safetensors.torch.load_file(tmp_path / n / file) for n in ("broken", "whole")
        )
        torch.testing.assert_close(broken, whole, rtol=0, atol=0)


def test_a_loss_that_turns_nan_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    data, real, steps = (
        toys.write_problem(tmp_path / "data", "nodes"),
        graph_task.GraphTask.loss,
        iter(range(999)),
    )
    monkeypatch.setattr(
        graph_task.GraphTask, "loss", lambda *a: real(*a) * (np.nan if next(steps) > 25 else 1)
    )
    with pytest.raises(ValueError, match=r"nan in epoch 3.*is kept"):
        fit(data, tmp_path / "run", "training.epochs=5")
    assert evaluate(tmp_path / "run", data, device="cpu").metrics["accuracy"] > 50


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


@pytest.mark.parametrize(
    ("split", "change", "cause"),
    [
        ("train", {"y": None}, "y is missing"),
        ("train", {"y": ["plus"]}, "y has 1 entries, but the graph has 2 nodes"),
        ("train", {"y": ["plus", None]}, r"y\[1\] is None"),
        ("train", {"y": ["plus", 1]}, r"y\[1\] is 1, unlike the first"),
        ("val", {"y": [0, 1]}, "labels of another type"),
        ("val", {"y": [0.5, 1]}, "a class is a whole number"),
        ("test", {"y": [[0, 1], [1, 1]]}, "must hold one class"),
        ("test", {"x": [[1, 3, 0], [1, 3, 0]]}, r"x has the shape \[2, 3\]"),
        ("train", {"x": [[float("nan"), 3], [1, 3]]}, "NaN"),
        ("train", {"x": [[1, 3.5], [1, 3]]}, "a category is a whole number"),
        ("val", {"train_mask": [1, 0], "val_mask": [1, 1]}, "overlap"),
        ("train", {"train_mask": [1]}, "train_mask must be"),
    ],
)
def test_bad_data_is_named_before_training_starts(split, change, cause, tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    bad = {"x": [[1, 3], [1, 3]], "edge_index": [], "y": ["plus", "minus"]} | change
    toys.write_lines(data / f"{split}.jsonl", [*toys.graphs("nodes", 2), bad])
    with pytest.raises(ValueError, match=f"{split}.jsonl:3: .*{cause}"):
        fit(data, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def masked_graph(nodes=300):
    random = np.random.default_rng(0)
    split = random.integers(20, size=nodes)
    return {
        "x": (random.random((nodes, 90)) < 0.03).astype(int).tolist(),
        "edge_index": random.integers(nodes, size=(2, 350)).tolist(),
        "y": [int(node % 3) if part < 3 else None for node, part in enumerate(split)],
        **{
            f"{name}_mask": (split == at).tolist()
            for at, name in enumerate(("train", "val", "test"))
        },
    }


def test_masks_on_one_graph_and_the_shortcut_is_exact(tmp_path):
    path = toys.write_lines(tmp_path / "graph.jsonl", [masked_graph()])
    fit(path, tmp_path / "run", "data.source=files", recipe="diaggcn-cora")
    assert evaluate(tmp_path / "run", path, device="cpu").count == 1
    recipe = load_recipe("diaggcn-cora", ["data.source=files"])
    facts, (whole,), _ = survey(recipe, path)
    model, cut = graph_task.build_model(recipe, facts).eval(), shortcut(whole, recipe)
    assert cut.sparse and len(cut.mask) < 100
    outputs = [graph_task.predict_all(model, facts, [e])[0][e.mask] for e in (whole, cut)]
    dense.assert_close(*outputs, 1e-6)


def test_a_graph_without_a_test_mask_has_no_test_split(tmp_path):
    graph = {key: value for key, value in masked_graph().items() if key != "test_mask"}
    path = toys.write_lines(tmp_path / "graph.jsonl", [graph])
    fit(path, tmp_path / "run", "data.source=files", recipe="diaggcn-cora")
    with pytest.raises(FileNotFoundError, match="no graph with a test_mask"):
        evaluate(tmp_path / "run", path, device="cpu")


def test_tables_train_and_their_columns_are_matched_by_name(tmp_path):
    data = toys.write_problem(tmp_path / "lines", "nodes")
    for seed, split in enumerate(("train", "val")):
        toys.write_tables(tmp_path / "tables" / split, toys.graphs("nodes", 20, seed), ";")
    fit(
        tmp_path / "tables",
        tmp_path / "run",
        "data.categorical=[Kind]",
        recipe=data / "recipe.toml",
    )
    export_run(tmp_path / "run", tmp_path / "m.onnx")
    spec = Predictor(tmp_path / "m.onnx", "cpu").schema.inputs["x"]
    assert (spec.columns, spec.categories) == (("sign", "kind"), {1: [3, 5, 9]})
    assert evaluate(tmp_path / "m.onnx", tmp_path / "tables", "val", "cpu").count == 20


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model.widht=3", r"unknown key model.widht \(did you mean model.width\?\)"),
        ("model.epochs=3", r"did you mean training.epochs"),
        ("trainng.epochs=3", r"did you mean training\?"),
        ("model.norm=layer", "model.norm is 'layer': choose none, agn"),
        ("training.epochs=0", "training.epochs is 0"),
        ("epochs", "expected KEY=VALUE"),
    ],
)
def test_a_bad_recipe_is_explained(override, cause):
    with pytest.raises(ValueError, match=cause):
        load_recipe("cluster", [override])


def test_shipped_recipes_load_and_follow_the_papers_widths():
    for path in SHIPPED.iterdir():
        recipe = load_recipe(path.stem)
        assert check_recipe(recipe.model_dump(), "again") == recipe
    gat = load_recipe("cluster", ["model.layer=gat", "model.norm=graph"]).model.architecture()
    assert gat == Architecture("gat", 4, 152, ("graph",), heads=8, last_heads=1)


def test_schedules():
    plateau = Training(schedule="plateau", patience=2, learning_rate=4e-5)
    assert [Schedule(plateau, 1, [5] + [4] * n).learning_rate(1) for n in (2, 3, 6)] == [
        4e-5,
        2e-5,
        1e-5,
    ]
    assert [Schedule(plateau, 1, [5] + [4] * n).finished for n in (8, 9)] == [False, True]
    patient = Training(schedule="constant", patience=2)
    assert [Schedule(patient, 1, s).finished for s in ([1, 0, 2, 1], [1, 0, 2, 1, 2])] == [
        False,
        True,
    ]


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
