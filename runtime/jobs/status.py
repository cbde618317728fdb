"""What a job tells its caller, as it runs and at its end."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class JobStatus:
    """How far a batch job has come. The counts include what was done before it was resumed.

    Attributes:
        done: The inputs that have a result.
        failed: The inputs that have an error in place of one.
        share: The part of the job that is finished, from 0 to 1, if that can be known.
        new_errors: The errors of the inputs that failed since the last status.
    """

    done: int = 0
    failed: int = 0
    share: float | None = None
    new_errors: tuple[str, ...] = ()


OnProgress = Callable[[JobStatus], object]
