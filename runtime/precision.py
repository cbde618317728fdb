"""The precisions that a model can be run in, and what asking for bfloat16 gains here."""

import logging
from functools import cache
from typing import Literal, get_args

from ..base.errors import InputError
from . import native

log = logging.getLogger(__name__)

Precision = Literal["fp32", "bf16"]


def check_precision(precision: Precision) -> None:
    """Raise an `InputError` unless `precision` is one that we have."""
    if precision not in get_args(Precision):
        raise InputError(f"precision must be fp32 or bf16, but is {precision!r}")


def precision_in_use(wanted: Precision, kernels: str, rounded_maps: int) -> Precision:
    """Return the precision that a model runs in, and warn if bf16 gains nothing.

    `rounded_maps` is how many of its linear maps the kernels have prepared in bfloat16.
    """
    if wanted == "fp32":
        return wanted
    if kernels == native.OFF:
        _warn_once("it needs the CPU kernels, so the model runs in float32")
        return "fp32"
    if rounded_maps == 0:
        _warn_once(
            "the model has no linear map of at least 32 inputs and 32 outputs on the kernels, "
            "so it runs in float32"
        )
        return "fp32"
    if kernels not in native.bfloat16_instruction_sets():
        _warn_once(
            f"it needs AVX-512 BF16, and the {kernels} kernels on this processor only emulate "
            "that, which is slower than float32"
        )
    return wanted


@cache
def _warn_once(reason: str) -> None:
    log.warning("bf16 gains nothing here: %s", reason)
