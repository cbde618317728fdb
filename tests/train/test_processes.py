"""Two gloo processes on loopback train the model that one would."""

import json
import shutil
import subprocess
import sys
from random import Random

import pytest
import safetensors.torch
import torch

import gloo_groups
import toys
from gnnserve.base.errors import InputError, ModelError
from gnnserve.train import evaluate, load_recipe
from gnnserve.train.fields.generated import generate

pytestmark = pytest.mark.slow

# Adam magnifies a gradient that is only rounding. A bias before a graph-wise norm has one, and so
# has GatedGCN's gate on a node's only edge.
MODEL = {"layer": "gcn", "layers": 2, "width": 8, "norm": "node"}


def problem(kind, *overrides):
    """Ten steps in two epochs. An epoch's last batch is one graph, so one process has none."""
    graphs = toys.graphs(kind, 21)
    for number, graph in enumerate(graphs):
        if kind == "labels":
            graph["y"][0][number % 3] = None
        if kind == "values":
            graph["y"] = [graph["y"], number if number % 3 else None]
    table = {
        "task": toys.TASKS[kind],
        "data": {"categorical": [1], "unknown_share": 0.2},
        "model": MODEL,
        "training": {"epochs": 2, "batch_size": 5},
    }
    return load_recipe(table, overrides), {"train": graphs, "val": toys.graphs(kind, 7, seed=1)}


def saved(folder):
    """The metrics, and the weights with Adam's moments, which show the gradients' scale."""
    history = toys.read_lines((folder / "metrics.jsonl").read_text())
    for row in history:
        for name in ("cpu_seconds", "auc", "average_precision"):  # Rounding breaks ties in rank.
            row.pop(name, None)
    return history, safetensors.torch.load_file(folder / "last.safetensors")


def assert_two_train_as_one(recipe, data, folder, tolerance=2e-6):
    gloo_groups.train_on_cpu(recipe, data, folder / "one")
    # The second process is given another folder, which must stay unused.
    arguments = [(recipe, data, folder / "two"), (recipe, data, folder / "unused")]
    first, second = gloo_groups.outcomes(folder / "store", gloo_groups.train_on_cpu, arguments)
    assert first == second and not (folder / "unused").exists()
    (history, weights), (expected_history, expected) = saved(folder / "two"), saved(folder / "one")
    assert history == [pytest.approx(row, rel=1e-4) for row in expected_history]
    torch.testing.assert_close(weights, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "overrides"),
    [("nodes", ["training.balance=true"]), ("labels", []), ("links", []), ("values", [])],
)
def test_two_processes_reach_the_weights_of_one(kind, overrides, tmp_path):
    recipe, data = problem(kind, *overrides)
    if kind == "values":
        data["val"] = data["train"][:7]
    assert_two_train_as_one(recipe, data, tmp_path)


def test_so_do_two_that_learn_fields(tmp_path):
    (data := tmp_path / "data").mkdir()
    random, rows = Random(0), []
    for number in range(10):
        example = generate(random)
        boxes = [{"text": box.text, "box": list(box.corners)} for box in example.document.boxes]
        (data / f"{number}.json").write_text(json.dumps({"boxes": boxes}))
        rows.append({"file": f"{number}.json", **example.answers})
    toys.write_lines(data / "answers.jsonl", rows)
    training = {"epochs": 3, "batch_size": 3}
    model = MODEL | {"layer": "gated_gcn"}
    recipe = load_recipe({"task": "field_extraction", "model": model, "training": training})
    # A field that is always there gives its biases such a gradient. One step is 3e-3.
    assert_two_train_as_one(recipe, data, tmp_path, tolerance=5e-4)


@pytest.mark.parametrize("killed", [0, 1])
def test_a_run_resumes_after_either_process_is_killed(killed, tmp_path):
    changes = ["training.epochs=3", "training.averaging=0.9", "model.dropout=0.2", "model.norm=agn"]
    changes.append("model.layer=gated_gcn")
    recipe, data = problem("nodes", *changes)
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    arguments = [(recipe, data, broken, 8 if rank == killed else None) for rank in range(2)]
    with gloo_groups.started(
        tmp_path / "store", gloo_groups.train_until_killed, arguments
    ) as members:
        error = members[1 - killed][1].recv()
    assert isinstance(error, ModelError) and "again with --resume" in str(error)
    assert len(saved(broken)[0]) == 1

    for out in (broken, whole):
        store = tmp_path / f"store-{out.name}"
        best, _ = gloo_groups.outcomes(store, gloo_groups.train_on_cpu, [(recipe, data, out)] * 2)
    assert saved(broken)[0] == saved(whole)[0]
    torch.testing.assert_close(saved(broken)[1], saved(whole)[1], rtol=0, atol=0)
    # Both processes validated the model that was saved, though their batch-wise norms differed.
    assert evaluate(whole, data, "val", "cpu").metrics["loss"] == pytest.approx(best["loss"], 1e-4)


def test_every_process_gets_the_error(tmp_path):
    recipe, data = problem("nodes")
    other = data | {"train": data["train"][1:]}
    (occupied := tmp_path / "occupied").mkdir()
    (occupied / "notes.txt").touch()
    for cause, out, second_data in (
        ("process 1 has other data than process 0", tmp_path / "run", other),
        ("not a run folder", occupied, data),
    ):
        arguments = [(recipe, data, out), (recipe, second_data, out)]
        errors = gloo_groups.outcomes(
            tmp_path / f"store-{out.name}", gloo_groups.train_on_cpu, arguments
        )
        assert all(isinstance(error, InputError) and cause in str(error) for error in errors)
    assert not (tmp_path / "run").exists()


def test_the_command_under_torchrun(tmp_path):
    # Torchrun listens on every interface, so it runs where there is only loopback.
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    isolated += ["sh", "-c", 'ip link set lo up && GLOO_SOCKET_IFNAME=lo "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    data = toys.write_problem(tmp_path / "data", "graphs")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", "29500"]
    command = ["-m", "gnnserve.cli", "train", data / "recipe.toml", "--data", data, "--resume"]
    command += ["--out", tmp_path / "run", "--set", "training.epochs=2", "--device", "cpu"]
    done = subprocess.run(
        [*isolated, *torchrun, *command], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) in toys.read_lines((tmp_path / "run/metrics.jsonl").read_text())
    assert done.stderr.count("graphs to train on: 160") == 1
