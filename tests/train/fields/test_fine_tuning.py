"""A fine-tuning that is stopped and resumed ends with the files of an unbroken one."""

import json
import shutil

import pytest
import safetensors.torch
import torch

from gnnserve.base.errors import InputError
from gnnserve.train.fields.fine_tuning import SHIPPED_RUN
from gnnserve.train.fields.training_data import FieldTrainingData
from gnnserve.train.run_folder import BEST, LAST, Run
from toys import fit

pytestmark = pytest.mark.slow


class Killed(BaseException):
    pass


@pytest.fixture
def tune(tmp_path, monkeypatch):
    """`tune(name)` trains or resumes a run of two steps, and can be killed before one of them."""
    data, start = tmp_path / "data", shutil.copytree(SHIPPED_RUN, tmp_path / "start")
    data.mkdir()
    for number in range(4):
        lines = [f"SHOP {'ABCD'[number]} SDN BHD", f"TOTAL {number + 1}.50"]
        boxes = [{"text": t, "box": [0, 30 * k, 200, 30 * k + 20]} for k, t in enumerate(lines)]
        (data / f"{number}.json").write_text(json.dumps({"boxes": boxes}))
    rows = [f"{number},SHOP {'ABCD'[number]} SDN BHD,{number + 1}.50" for number in range(4)]
    (data / "answers.csv").write_text("\n".join(["file,company,total", *rows]))

    def run(name, killed_after=None):
        loss, steps = FieldTrainingData.loss, iter(range(99))

        def loss_until_killed(*arguments):
            if next(steps) == killed_after:
                raise Killed
            return loss(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(FieldTrainingData, "loss", loss_until_killed)
            settings = "training.epochs=2", f"training.start_from={start}"
            fit(data, tmp_path / name, *settings, recipe="fields", resume=True)
        return tmp_path / name

    return run


def assert_same_run(folder, other):
    assert (folder / "calibration.json").read_text() == (other / "calibration.json").read_text()
    for name in (BEST, LAST):
        tensors = (safetensors.torch.load_file(run / name) for run in (folder, other))
        torch.testing.assert_close(*tensors, rtol=0, atol=0)


def test_a_kill_at_any_time_changes_nothing(tune, tmp_path):
    whole = tune("whole")
    for name, steps in (("early", 0), ("late", 1)):
        with pytest.raises(Killed):
            tune(name, killed_after=steps)
    assert not (tmp_path / "early" / LAST).exists() and (tmp_path / "late" / LAST).exists()
    assert_same_run(tune("early"), whole)
    shutil.rmtree(tmp_path / "start")  # A checkpoint holds all that is still needed of it.
    assert_same_run(tune("late"), whole)
    assert_same_run(tune("early"), whole)  # This one had finished.


def test_resuming_refuses_other_starting_weights_and_reordered_fields(tune, tmp_path):
    with pytest.raises(Killed):
        tune("run", killed_after=0)
    table = tmp_path / "data/answers.csv"
    text = table.read_text()
    table.write_text("\n".join(",".join(row.split(",")[::-1]) for row in text.splitlines()))
    with pytest.raises(InputError, match="other fields: company, total"):
        tune("run")
    table.write_text(text)
    start = Run.open(tmp_path / "start")
    start.save(BEST, {name: 2 * value for name, value in start.load(BEST)[0].items()}, {})
    with pytest.raises(InputError, match="has changed since"):
        tune("run")
