"""Finds out what this machine can run, tests each way of running, and says what to change."""

import platform
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import onnxruntime
from onnxruntime import InferenceSession

from ..base.errors import ModelError
from ..graphs.schema import Arrays
from . import cuda, native
from .cuda import driver, nvrtc, provider
from .cuda.check import difference
from .cuda.kernels import add_kernels
from .cuda.trial import make_trial
from .model import Model
from .session import open_session, session_options

EVERY_OP = Path(__file__).with_name("every_op.onnx")  # export/ops/every_op.py writes it.
_TIMED_RUNS = 10


@dataclass
class Outcome:
    """How one way of running fared.

    Attributes:
        wrong_ops: How each op differed from its standard-op body on the CPU, if it did.
        milliseconds: The model's best time, on one thread and a small made-up input.
        failure: Why the ops or the model could not be run, and what to do about it.
    """

    device: Literal["cpu", "cuda"]
    kernels: str
    right_ops: int = 0
    wrong_ops: dict[str, str] = field(default_factory=dict)
    milliseconds: float | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. A machine that simply has no GPU is `healthy`."""

    machine: dict[str, str]
    outcomes: list[Outcome]
    advice: list[str]
    healthy: bool


def diagnose(model: Path) -> Diagnosis:
    """Run every op, and time `model`, on each device and set of kernels that this machine has."""
    outcomes = [Outcome("cpu", name) for name in (*native.usable_instruction_sets(), native.OFF)]
    if cuda.obstacle() is None:
        outcomes += [Outcome("cuda", native.OFF), Outcome("cuda", native.CUDA)]
    expected = _run_every_op(open_session(EVERY_OP, "cpu", 1, native.OFF), "cpu")
    trial = make_trial(open_session(model, "cpu", 1, native.OFF))
    assert trial is not None
    for outcome in outcomes:
        try:
            if (outcome.device, outcome.kernels) != ("cpu", native.OFF):  # That is the reference.
                _compare_ops(outcome, expected)
            opened = Model(model, outcome.device, 1, outcome.kernels)
            outcome.milliseconds = _best_milliseconds(opened, trial.inputs)
        except ModelError as error:
            outcome.failure = str(error)
    healthy = not any(outcome.failure or outcome.wrong_ops for outcome in outcomes)
    return Diagnosis(_describe_machine(), outcomes, _advice(outcomes), healthy)


def _compare_ops(outcome: Outcome, expected: Arrays) -> None:
    if outcome.device == "cpu":
        session = open_session(EVERY_OP, "cpu", 1, outcome.kernels)
    else:
        options = session_options(1)
        if outcome.kernels == native.CUDA:
            add_kernels(options)
        session = provider.start_session(EVERY_OP, options)
    for name, actual in _run_every_op(session, outcome.device).items():
        if fault := difference(actual, expected[name]):
            op, _, result = name.partition(".")
            outcome.wrong_ops.setdefault(op, f"{result} {fault}")
    ops = {name.partition(".")[0] for name in expected}
    outcome.right_ops = len(ops) - len(outcome.wrong_ops)


def _run_every_op(session: InferenceSession, device: str) -> Arrays:
    names = [output.name for output in session.get_outputs()]
    try:
        return dict(zip(names, cuda.run_bound(session, {}, names, device), strict=True))
    except Exception as error:  # onnxruntime's errors share no narrower class.
        reason = provider.reason_and_remedy(error) if device == "cuda" else str(error)
        raise ModelError(f"the ops cannot run: {reason}") from None


def _best_milliseconds(model: Model, inputs: Arrays) -> float:
    seconds = []
    for _ in range(_TIMED_RUNS):
        start = time.perf_counter()
        model.run(inputs)
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds)


def _describe_machine() -> dict[str, str]:
    machine = {
        "processor": _processor_name(),
        "kernels": ", ".join(native.usable_instruction_sets()) or "not installed",
        "onnxruntime": onnxruntime.__version__,
        "NVIDIA driver": "none",
    }
    if driver.library() is None:
        return machine
    machine["NVIDIA driver"] = "for CUDA {}.{}".format(*driver.supported_version())
    machine["GPUs"] = ", ".join(map(str, driver.gpus())) or "none"
    for name, is_found in provider.libraries().items():
        machine[name] = "found" if is_found else "missing"
    machine["NVRTC"] = "{}.{}".format(*nvrtc.version()) if nvrtc.library() else "missing"
    return machine


def _processor_name() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _advice(outcomes: list[Outcome]) -> list[str]:
    advice = []
    if not native.usable_instruction_sets():
        advice.append("to build the faster CPU kernels, reinstall gnnserve with g++ or clang++")
    if obstacle := cuda.obstacle(with_remedy=True):
        advice.append(f"CUDA is not used: {obstacle}")
    for outcome in outcomes:
        is_cuda_kernels = outcome.kernels == native.CUDA
        if outcome.failure:
            advice.append(outcome.failure)
        elif outcome.wrong_ops and outcome.device == "cpu":
            advice.append(f"the {outcome.kernels} kernels are wrong; set {native.SWITCH}=off")
        elif outcome.wrong_ops:
            remedy = f"leave {native.SWITCH} unset" if is_cuda_kernels else "use --device cpu"
            advice.append(f"some ops are wrong on the GPU; {remedy}")
        elif is_cuda_kernels:
            advice.append(f"our CUDA kernels are right here; {native.SWITCH}=cuda turns them on")
    return list(dict.fromkeys(advice))
