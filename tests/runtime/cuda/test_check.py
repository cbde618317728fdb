"""CUDA is used only after a right answer. The faults are acted out under the real provider."""

import json

import numpy as np
import pytest

import stand_in
import toys
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.runtime import open_session
from gnnserve.runtime.cuda.check import difference
from gnnserve.runtime.cuda.trial import make_trial

OPEN_TWICE = """
import json, logging, sys
from gnnserve.runtime import ModelError, open_session
logging.basicConfig(level=logging.INFO, format="%(message)s")
chosen = open_session(sys.argv[1], "auto", 1).get_providers()[0]
try:
    open_session(sys.argv[1], "cuda", 1)
    refusal = None
except ModelError as error:
    refusal = str(error)
print(json.dumps([chosen, refusal]))
"""

FAULTS = {
    "no GPU": ({"STAND_IN_FAULT": "no GPU"}, "finds no usable GPU (CUDA error 100)"),
    "old driver": ({"STAND_IN_FAULT": "old driver"}, "supports CUDA 12.4, but onnxruntime needs"),
    "no cuBLAS": ({"without": ["libcublasLt.so.13"]}, "libcublasLt.so.13 cannot be loaded; inst"),
    "no cuDNN": ({"without": [stand_in.CUDNN]}, "libcudnn.so.9 cannot be loaded; install"),
    "other GPU": ({"STAND_IN_FAULT": "no kernel image"}, "has no code for this GPU; use"),
    "full": ({"STAND_IN_FAULT": "full"}, "the GPU is out of memory; free some"),
    "wrong answer": ({}, "a trial run gave a wrong answer (output differs in"),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_auto_takes_the_cpu_and_cuda_stops(fault, on_stand_in):
    options, reason = FAULTS[fault]
    (chosen, refusal), log = stand_in.run_script(OPEN_TWICE, on_stand_in(**options), SHIPPED_MODEL)
    assert chosen == "CPUExecutionProvider"
    (line,) = log.splitlines()
    assert line.startswith("device: cpu") and reason in line and len(line) < 250
    assert refusal.startswith("cannot use CUDA: ") and reason in refusal


@pytest.mark.slow
def test_a_receipt_is_still_read_where_cudnn_is_missing(on_stand_in):
    done = toys.cli("extract", toys.EXAMPLE, env=on_stand_in(without=[stand_in.CUDNN]))
    assert done.returncode == 0 and stand_in.CUDNN in done.stderr
    assert json.loads(done.stdout)["fields"]["total"]["value"]


@pytest.mark.slow
def test_a_file_that_cannot_be_checked_runs_on_cuda_only_if_asked(on_stand_in, tmp_path):
    import single_ops

    (tmp_path / "op.onnx").write_bytes(single_ops.model_bytes("SegmentSum"))
    (chosen, refusal), log = stand_in.run_script(OPEN_TWICE, on_stand_in(), tmp_path / "op.onnx")
    assert (chosen, refusal) == ("CPUExecutionProvider", None)
    assert "answers there are unchecked" in log and "answers on CUDA are unchecked" in log


@pytest.mark.parametrize(
    "path",
    [SHIPPED_MODEL, *sorted((toys.ROOT / "tests/stored").rglob("*.onnx"))],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_the_trial_has_varied_answers_and_tolerates_rounding(path):
    trial = make_trial(open_session(path, "cpu", 1))
    as_bodies = open_session(path, "cpu", 1, "off").run(list(trial.expected), trial.inputs)
    for actual, expected in zip(as_bodies, trial.expected.values(), strict=True):
        assert difference(actual, expected) is None
        assert difference(actual[::-1], expected)


def test_what_counts_as_a_difference():
    expected = np.float32([100, 0, np.nan, np.inf])
    assert difference(np.float32([100.01, 0.01, np.nan, np.inf]), expected) is None
    for at, value in enumerate([101, np.nan, 0, -np.inf]):
        wrong = expected.copy()
        wrong[at] = value
        assert "differs in 1 of 4 values" in difference(wrong, expected)
    assert difference(expected[:3], expected) == "has the shape [3], not [4]"
    assert difference(np.array([10_001]), np.array([10_000]))
