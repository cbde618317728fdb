"""The table of our translations, and what a translation may ask about the call that it is for."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import reduce, wraps
from typing import Any, TypeVar

import torch
from onnx_ir import DataType, Value
from torch.fx import Node

from ...tracing.torch_private import torch_dtype_to_onnx_dtype
from ..nodes import Operand, cast

Translation = TypeVar("Translation", bound=Callable[..., Any])

TRANSLATIONS: dict[Any, Callable[..., Any]] = {}
current_call: ContextVar[Node] = ContextVar("current_call")


def find_ops(names: str) -> list[Any]:
    """Return torch's ops for names such as `add.Tensor`, `relu` or `prims:add`."""
    found = []
    for name in names.split():
        library, _, rest = name.rpartition(":")
        op_name, _, overload = rest.partition(".")
        path = [library or "aten", op_name, overload or "default"]
        found.append(reduce(getattr, path, torch.ops))
    return found


def translates(names: str, *functions: Any) -> Callable[[Translation], Translation]:
    """Register a translation for the ops `names`, and for Python's `functions` of free sizes.

    It is called with the op's arguments, less those that only say how the result is stored.
    """

    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys([*find_ops(names), *functions], translation))
        return translation

    return register


def elementwise(names: str, *functions: Any) -> Callable[[Translation], Translation]:
    """Register a translation whose positional arguments are first cast to the result's type."""

    def register(translation: Translation) -> Translation:
        @translates(names, *functions)
        @wraps(translation)
        def with_promotion(*operands: Operand | None, **options: Any) -> Value:
            promoted = [None if operand is None else promote(operand) for operand in operands]
            return translation(*promoted, **options)

        return translation

    return register


def onnx_dtype(example: Any) -> DataType:
    """Return the type in which the file holds one of torch's traced tensors or numbers."""
    if isinstance(example, torch.Tensor):
        return torch_dtype_to_onnx_dtype(example.dtype)
    if isinstance(example, bool | torch.SymBool):
        return DataType.BOOL
    return DataType.INT64 if isinstance(example, int | torch.SymInt) else DataType.DOUBLE


def traced_result() -> Any:
    """Return torch's traced result of the current call, or the first if there are several."""
    result = current_call.get().meta["val"]
    return result[0] if isinstance(result, tuple | list) else result


def result_dtype() -> DataType:
    return onnx_dtype(traced_result())


def promote(operand: Operand) -> Value:
    """Return `operand` in the type of the current call's result."""
    return cast(operand, result_dtype())


def common_dtype() -> DataType:
    """Return the type in which torch compares the first two arguments of the current call."""
    examples = [
        argument.meta["val"] if isinstance(argument, Node) else argument
        for argument in current_call.get().args[:2]
    ]
    if not any(isinstance(example, torch.Tensor) for example in examples):
        dtypes = {onnx_dtype(example) for example in examples}
        return DataType.DOUBLE if DataType.DOUBLE in dtypes else DataType.INT64
    first, second = (_of_same_kind(example) for example in examples)
    return torch_dtype_to_onnx_dtype(torch.result_type(first, second))


def _of_same_kind(example: Any) -> Any:
    """Return a plain tensor or number that promotes as `example` does."""
    if isinstance(example, torch.Tensor):
        return torch.empty([1] * min(example.dim(), 1), dtype=example.dtype)
    return {DataType.BOOL: True, DataType.INT64: 1, DataType.DOUBLE: 1.0}[onnx_dtype(example)]
