import json
import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch

import toys
from gnnserve.base.errors import InputError, ModelError
from gnnserve.train.evaluation import evaluate
from gnnserve.train.graph_tasks.training_data import GraphTrainingData
from gnnserve.train.recipe import load_recipe
from gnnserve.train.run_folder import FORMAT_VERSION, Run
from gnnserve.train.training import train
from servers import wait_until
from toys import fit

pytestmark = pytest.mark.slow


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
        GraphTrainingData.loss,
        iter(range(999)),
    )
    monkeypatch.setattr(
        GraphTrainingData, "loss", lambda *a: real(*a) * (np.nan if next(steps) > 25 else 1)
    )
    with pytest.raises(ValueError, match=r"nan in epoch 3.*is kept"):
        fit(data, tmp_path / "run", "training.epochs=5")
    assert evaluate(tmp_path / "run", data, device="cpu").metrics["accuracy"] > 50


def weights(folder, checkpoint="best.safetensors"):
    return safetensors.torch.load_file(folder / checkpoint)


def test_a_run_that_appears_while_the_data_is_read_is_left_alone(tmp_path, monkeypatch):
    data, out = toys.write_problem(tmp_path / "data", "nodes"), tmp_path / "run"
    initialise, before = GraphTrainingData.initialise, {}

    def let_another_training_finish(*arguments):
        monkeypatch.undo()
        fit(data, out, "model.width=8")
        before.update({path: path.read_bytes() for path in out.glob("[!.]*")})
        initialise(*arguments)

    monkeypatch.setattr(GraphTrainingData, "initialise", let_another_training_finish)
    with pytest.raises(InputError, match="no longer empty"):
        fit(data, out, resume=True)
    assert len(before) > 3 and before == {path: path.read_bytes() for path in out.glob("[!.]*")}


def test_resuming_needs_the_same_data_but_it_may_move(tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    first = fit(data, tmp_path / "run")
    moved = data.rename(tmp_path / "moved")
    assert fit(moved, tmp_path / "run", resume=True) == first
    toys.write_lines(moved / "train.jsonl", toys.graphs("nodes", 160, seed=7))
    with pytest.raises(InputError, match="started on other data"):
        fit(moved, tmp_path / "run", resume=True)


def test_resuming_drops_best_weights_that_the_history_does_not_hold(tmp_path):
    """A kill can leave the best weights of an epoch that came after the last checkpoint."""
    data, out = toys.write_problem(tmp_path / "data", "nodes"), tmp_path / "run"
    fit(data, out)
    best = weights(out)
    Run.open(out).save("best.safetensors", {name: value + 1 for name, value in best.items()}, {})
    fit(data, out, resume=True)
    torch.testing.assert_close(weights(out), best, rtol=0, atol=0)


def test_earlier_run_formats_open_and_later_ones_are_refused(tmp_path):
    record = json.loads((toys.ROOT / "tests/stored/1/run/run.json").read_text())
    assert record["format_version"] < FORMAT_VERSION
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert Run.open(tmp_path).spec == record["facts"]
    for version, cause in ((FORMAT_VERSION + 1, "needs a newer gnnserve"), ("1", "is damaged")):
        (tmp_path / "run.json").write_text(json.dumps({"format_version": version}))
        with pytest.raises(ModelError, match=cause):
            Run.open(tmp_path)


def test_an_ignored_key_is_reported(tmp_path, caplog):
    data = toys.write_problem(tmp_path / "data", "nodes")
    fit(data, tmp_path / "run", "model.pooling=sum", "model.hops=2", "model.dropout=0.1")
    assert [message for message in caplog.messages if "ignored" in message] == [
        "warning: model.pooling is ignored, as node_classification does not pool nodes into graphs",
        "warning: model.hops is ignored, as the layer gated_gcn has no use for it",
    ]


def test_the_metric_is_named_in_any_letter_case(tmp_path):
    data = toys.write_problem(tmp_path / "data", "nodes")
    assert fit(data, tmp_path / "run", "training.metric=AUC")["auc"] > 50
    with pytest.raises(InputError, match="metric is 'R2', not one of accuracy"):
        fit(data, tmp_path / "other", "training.metric=R2")
