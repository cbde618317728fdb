"""Asks the module itself for the answers that its file will be held against."""

from ..errors import ExportError, cause_of
from ..verification.comparing import Trial
from .axes import Dims, Tensors
from .calling import Caller
from .samples import CASES, TRACED, sample


def make_trials(caller: Caller, dims: Dims) -> tuple[Tensors, dict[str, Trial], bool]:
    """Inputs to trace on, the trials, and whether the module can take noise in its features."""

    def attempt(inputs: Tensors) -> Trial:
        return Trial(inputs, caller.answer(inputs))

    def is_finite(trial: Trial) -> bool:
        return all(tensor.isfinite().all() for tensor in trial.expected.values())

    trials = {"the example": attempt(caller.example)}
    try:
        noise = all(
            is_finite(attempt(sample(caller.example, dims, case, True)))
            or not is_finite(trials["the example"])
            for case in CASES.values()
            if not case.extreme
        )
    except Exception:  # Its floats may be categories.
        noise = False
    for name, case in {"three graphs": TRACED, **CASES}.items():
        try:
            trials[name] = attempt(sample(caller.example, dims, case, noise))
        except Exception as error:
            if not case.extreme:
                raise ExportError(
                    f"the module itself fails on a graph of another size. If the axes are not as "
                    f'in {dims}, pass dims=; {{"x": {{}}}} fixes the nodes. {cause_of(error)}'
                ) from error
    caller.check_stateless(trials["three graphs"].inputs)
    return trials["three graphs"].inputs, trials, noise
