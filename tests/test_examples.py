"""The scripts in `examples/` run as they stand."""

import runpy
import subprocess
import sys

import pytest
import torch

import dense
import toys
from servers import free_port

pytestmark = pytest.mark.slow
EXAMPLES = toys.ROOT / "examples"


def test_from_a_pyg_model_to_a_served_answer(tmp_path):
    command = [sys.executable, EXAMPLES / "serve_pyg_model.py", str(free_port())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    (answer,) = toys.read_lines(done.stdout.splitlines()[-1])
    assert len(answer["outputs"]["output"]) == 3, done.stdout


def test_the_recommender_scores_each_pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = runpy.run_path(str(EXAMPLES / "recommender.py"))
    assert script["result"].outputs["output"].shape == (2,)
    (result,) = script["Predictor"]("recommender.onnx").predict([script["example"]])
    dense.assert_close(result.outputs["output"], script["model"](script["example"]).detach())


def test_the_forces_on_a_molecule_add_up_to_zero(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = runpy.run_path(str(EXAMPLES / "forces.py"))
    forces = torch.tensor(script["result"].outputs["forces"])
    assert forces.shape == (3, 3)
    assert forces.sum(dim=0).abs().max() < 1e-4 * forces.abs().max()
