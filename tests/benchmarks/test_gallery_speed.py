"""The gallery's speed benchmark. No test here looks at how long anything takes."""

import sys

import pytest
import torch

import gallery_speed
from gallery import MODELS
from gnnserve.runtime import Predictor


@pytest.mark.slow
def test_a_case_is_saved_and_not_measured_again(tmp_path, monkeypatch):
    path = tmp_path / "cases.csv"
    options = ["--threads", "1", "--no-compile", "--csv", str(path), "--keep", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["gallery_speed.py", "lightgcn-stored", *options])
    monkeypatch.setattr(gallery_speed.logging, "disable", lambda level: None)
    gallery_speed.main()
    saved = path.read_text()
    (case,) = gallery_speed.load_cases(path).values()
    ratio = float(case["eager_ms"]) / float(case["ours_ms"])
    assert float(case["speedup"]) == pytest.approx(ratio, rel=0.01)
    assert case["torch_compile_ms"] == gallery_speed.NOT_RUN

    monkeypatch.setattr(gallery_speed, "measure", None)  # Calling it would raise.
    gallery_speed.main()
    assert path.read_text() == saved

    entry, predictor = MODELS["lightgcn-stored"], Predictor(tmp_path / "lightgcn-stored.onnx")
    changed = entry.build().requires_grad_(False)
    torch.nn.init.normal_(changed.users.weight)
    with pytest.raises(SystemExit, match="differs from eager's"):
        gallery_speed.check_ours("changed", changed, predictor, [entry.graph(0)])


def test_the_cases_of_another_machine_are_not_mixed_in(tmp_path):
    gallery_speed.save_cases([{"model": "gat", "threads": 1, "machine": "other"}], tmp_path / "c")
    with pytest.raises(SystemExit, match="another machine"):
        gallery_speed.load_cases(tmp_path / "c")
