import json

import onnx_ir as ir
import pytest

import stand_in
import toys
from gnnserve.export.ops import fused
from gnnserve.export.ops.every_op import every_op_model
from gnnserve.export.ops.table import OPS
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.runtime import doctor, native

pytestmark = pytest.mark.slow


def test_every_op_is_right_on_each_instruction_set():
    done = toys.cli("doctor", "--json")
    diagnosis = json.loads(done.stdout)
    assert done.returncode == 0 and diagnosis["healthy"]
    on_cpu = [outcome for outcome in diagnosis["outcomes"] if outcome["device"] == "cpu"]
    assert [each["kernels"] for each in on_cpu] == [*native.usable_instruction_sets(), "off"]
    assert all(outcome["milliseconds"] > 0 for outcome in on_cpu)
    for outcome in on_cpu[:-1]:
        # After adding an op, run: python -m gnnserve.export.ops.every_op runtime/every_op.onnx
        assert outcome["right_ops"] == len([*OPS, fused.NAME])


def test_a_kernel_that_differs_from_its_body_is_named(tmp_path, monkeypatch):
    model = every_op_model()
    (scatter,) = [n for n in model.functions["gnnserve", "SegmentSum", ""] if "Scat" in n.op_type]
    scatter.attributes["reduction"] = ir.AttrString("reduction", "max")
    ir.save(model, tmp_path / "ops.onnx")
    monkeypatch.setattr(doctor, "EVERY_OP", tmp_path / "ops.onnx")
    diagnosis = doctor.diagnose(SHIPPED_MODEL)
    assert not diagnosis.healthy and list(diagnosis.outcomes[0].wrong_ops) == ["SegmentSum"]
    assert any("set GNNSERVE_KERNELS=off" in line for line in diagnosis.advice)


def test_it_says_what_a_gpu_machine_lacks(on_stand_in):
    done = toys.cli("doctor", env=on_stand_in(without=[stand_in.CUDNN]))
    lines = {" ".join(line.split()) for line in done.stdout.splitlines()}
    assert done.returncode == 1 and not done.stderr
    assert {
        "GPUs Stand-in (sm_90)",
        "libcudnn.so.9 missing",
        "cuda, kernels off cannot run",
    } <= lines
    assert "libcudnn.so.9 cannot be loaded; install gnnserve's [gpu] extra" in lines


@pytest.mark.gpu
def test_every_op_is_right_on_the_gpu_with_and_without_our_kernels():
    diagnosis = doctor.diagnose(SHIPPED_MODEL)
    assert diagnosis.healthy, diagnosis
    assert [each.kernels for each in diagnosis.outcomes if each.device == "cuda"] == ["off", "cuda"]
