"""Chooses how each op reaches ONNX: by our translation, by torch's, or by decomposition.

Building these tables takes about a second, so it is done once for all exports.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.export import ExportedProgram

from ..tracing.conditions import usual_value
from ..tracing.torch_private import (
    ONNXRegistry,
    decomposition_table,
    single_rows_broadcast,
    sizes_may_be_0_or_1,
    unknown_sizes_may_become_known,
)
from . import zoo_ops
from .aten import (  # noqa: F401  # Importing a module registers its translations.
    activations,
    arithmetic,
    bags,
    comparisons,
    creation,
    einsum,
    exponentials,
    indexing,
    normalisation,
    products,
    recurrent,
    reductions,
    scans,
    scatters,
    searching,
    sorting,
    trigonometry,
    views,
)
from .aten.table import TRANSLATIONS, find_ops
from .decompositions import DECOMPOSITIONS

# torch's translations of these lose the answer on some inputs, and its decompositions do not.
_BETTER_DECOMPOSED = """
    addbmm addmv addr allclose angle glu hardtanh_backward heaviside isclose isfinite isneginf
    isposinf instance_norm group_norm native_group_norm mse_loss relu6 type_as
    special_softmax special_log_softmax special_erf special_erfc special_expm1 special_sinc
    divide.Tensor divide.Scalar true_divide.Tensor true_divide.Scalar multiply.Tensor
    multiply.Scalar subtract.Tensor subtract.Scalar greater.Tensor greater_equal.Tensor less.Tensor
    less_equal.Tensor concat concatenate chunk narrow expand_as view_as broadcast_to tile det
    linalg_det cross pad unflatten.int
"""


@cache
def our_translations() -> dict[Any, Callable[..., Any]]:
    return TRANSLATIONS | zoo_ops.translation_table()


@cache
def _stock_registry() -> ONNXRegistry:
    return ONNXRegistry.from_torchlib(opset_version=18)


def stock_translation(target: Any, is_complex: bool) -> Callable[..., Any] | None:
    """Return torch's own translation of an op, if it has one."""
    candidates = _stock_registry().get_decomps(target)
    return next((each.onnx_function for each in candidates if each.is_complex == is_complex), None)


@cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    stock = {each.fx_target for group in _stock_registry().functions.values() for each in group}
    kept = (stock - set(find_ops(_BETTER_DECOMPOSED))) | our_translations().keys()
    table = {
        **decomposition_table,
        **dict(torch.export.default_decompositions().items()),
        **torch.onnx.ops.aten_decompositions(),
        **DECOMPOSITIONS,
    }
    return {op: rule for op, rule in table.items() if op not in kept and hasattr(op, "_schema")}


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Return `program` without in-place ops, and with only ops that can be translated."""
    with (
        sizes_may_be_0_or_1(),
        single_rows_broadcast(usual_value),
        unknown_sizes_may_become_known(),
    ):
        return program.run_decompositions(dict(_decompositions()))
