"""The precisions that a model can be run in, and what asking for bfloat16 gains here."""

import logging
from functools import cache
from typing import Literal, get_args

from ..base.errors import InputError
from . import native

log = logging.getLogger(__name__)

Precision = Literal["fp32", "bf16"]

_OPS_WITH_BFLOAT16 = {"Linear", "LinearRelu", "FusedRows"}


def check_precision(precision: Precision) -> None:
    """Raise an `InputError` unless `precision` is one that we have."""
    if precision not in get_args(Precision):
        raise InputError(f"precision must be fp32 or bf16, but is {precision!r}")


def precision_in_use(wanted: Precision, kernels: str, ops: set[str]) -> Precision:
    """Return the precision that a model with these ops runs in. Warn if bf16 gains nothing."""
    if wanted == "fp32":
        return wanted
    if kernels == native.OFF:
        _warn_once("it needs the CPU kernels, so the model runs in float32")
        return "fp32"
    if ops.isdisjoint(_OPS_WITH_BFLOAT16):
        _warn_once("the model has no linear map on the kernels, so it runs in float32")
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
