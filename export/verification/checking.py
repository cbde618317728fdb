"""Runs a file on every trial, on every CPU path, and through `Predictor`."""

import itertools
from pathlib import Path

import numpy as np

from ...base.errors import InputError, ModelError
from ...graphs.schema import GRAPHS, Arrays
from ...runtime import Predictor, native
from ...runtime.model import Model
from ..errors import ExportError
from ..inputs.examples import example_name
from ..inputs.signature import Tensors
from ..inputs.trials import ONE_GRAPH, Trial, Trials
from .comparing import relative_error
from .judging import Judge


class Mismatch(ExportError):
    """The file's answer to `trial`, with `kernels`, is not the module's."""

    def __init__(self, message: str, trial: Trial, kernels: str) -> None:
        super().__init__(message)
        self.trial = trial
        self.kernels = kernels


def as_arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}


def check_file(path: Path, trials: Trials, judge: Judge, needs_kernels: bool) -> float:
    """Return the largest error on ordinary values, as a share of its output's magnitude.

    Raises `Mismatch` on the first trial that `judge` does not pass.
    """
    kernel_choices = [*native.usable_instruction_sets(), *([] if needs_kernels else [native.OFF])]
    if not kernel_choices:
        raise ExportError("at this opset the file needs the kernel library, which is not installed")
    example = as_arrays(trials.cases[example_name(0)].expected)
    floors = {
        name: float(np.abs(np.nan_to_num(a * 0.1, posinf=0, neginf=0)).max(initial=0))
        for name, a in example.items()
    }
    largest_error = 0.0
    for kernels, threads in itertools.product(kernel_choices, (1, 2)):
        model = None
        for case, trial in trials.cases.items():
            where = f"with {case} (kernels: {kernels}, threads: {threads})"
            try:
                model = model or Model(path, "cpu", threads, kernels=kernels)
                outputs = model.run(as_arrays(trial.inputs))
            except (InputError, ModelError) as error:
                cause = str(error).removeprefix(f"{path}: ")
                raise Mismatch(f"{where}, {cause}", trial, kernels) from None
            if objection := judge.objection(case, outputs):
                raise Mismatch(f"{where}, the file's {objection}", trial, kernels)
            if not trial.is_hard and case not in judge.unsettled:
                for name, expected in as_arrays(trial.expected).items():
                    error = relative_error(outputs[name], expected, floors[name])
                    largest_error = max(largest_error, error if np.isfinite(error) else 0)
    return largest_error


def check_predictor(model: Model, trials: Trials, judge: Judge) -> str | None:
    """Send one graph through `Predictor`, as a user would. Returns why it could not be, if so."""
    signature = trials.plan.signature
    single = [
        case
        for case in (ONE_GRAPH, *trials.cases)
        if case in trials.cases
        and signature.sizes_of(trials.cases[case].inputs).get(GRAPHS, 1) == 1
    ]
    if not single:
        return "no example holds just one graph"
    trial = trials.cases[single[0]]
    try:
        (result,) = Predictor(model).predict([as_arrays(trial.inputs)])
    except InputError as error:
        return f"it refuses {single[0]}: {error}"
    outputs = result.outputs
    if outputs is None:  # A model that was trained here gives its first output as a task's result.
        name, expected = next(iter(trial.expected.items()))
        main = result.prediction if result.scores is None else result.scores
        outputs = {name: np.reshape(main, expected.shape)}
    if objection := judge.objection(single[0], outputs):
        raise ExportError(f"with {single[0]} through Predictor, the file's {objection}")
    return None
