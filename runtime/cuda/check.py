"""Checks a session on the GPU against the CPU, before it is given any of the user's inputs."""

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from ...base.errors import ModelError
from ..native import SWITCH
from .provider import reason_and_remedy
from .running import run_bound
from .trial import Trial

# A share of an output's largest value. Sums in another order differ by far less.
TOLERANCE = 1e-3


def check_answer(on_gpu: InferenceSession, trial: Trial, with_kernels: bool) -> None:
    """Raise a `ModelError`, with the reason and the remedy, unless the GPU answers as the CPU."""
    try:
        outputs = run_bound(on_gpu, trial.inputs, list(trial.expected), "cuda")
    except Exception as error:  # onnxruntime's errors share no narrower class.
        raise ModelError(f"a trial run failed: {reason_and_remedy(error)}") from None
    for (name, expected), actual in zip(trial.expected.items(), outputs, strict=True):
        if fault := difference(actual, expected):
            remedy = f"unset {SWITCH}, or use the CPU" if with_kernels else "use the CPU"
            raise ModelError(f"a trial run gave a wrong answer ({name} {fault}); {remedy}")


def difference(actual: NDArray, expected: NDArray) -> str | None:
    """Return how `actual` differs from `expected` by more than rounding, or `None`."""
    if actual.shape != expected.shape:
        return f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
    if expected.dtype.kind == "f":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        is_right = np.isclose(actual, expected, rtol=0, atol=TOLERANCE * scale, equal_nan=True)
    else:
        is_right = actual == expected
    wrong = np.flatnonzero(~is_right)
    if not len(wrong):
        return None
    return (
        f"differs in {len(wrong)} of {expected.size} values, "
        f"as in {actual.flat[wrong[0]]:.6g} for {expected.flat[wrong[0]]:.6g}"
    )
