"""Turns the lists, arrays and tensors that callers give into NumPy arrays of a wanted type."""

import math
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.quoting import quote

_MAX_DIMENSIONS = 64  # NumPy allows no more.
_HUGE = 1e300  # A Python integer past this would overflow on its way to a float64.


def as_numbers(name: str, value: Any, allow_nan: bool = False) -> NDArray:
    """Return `value` as an array of numbers, or raise an `InputError` that says where it is not.

    With `allow_nan`, a `None` or a masked entry becomes NaN.
    """
    if value is None:
        raise InputError(f"{name} is missing")
    if is_sparse(value):
        raise InputError(f"{name} is a sparse matrix, but must be a dense array")
    if is_tensor(value):
        value = from_tensor(value)
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.ma.is_masked(value):
        is_masked = np.ma.getmaskarray(value)
        if not allow_nan:
            place = _subscripts(_first_position(is_masked))
            raise InputError(f"{name}{place} is masked, but every value is needed")
        value = np.where(is_masked, np.nan, as_numbers(name, np.ma.getdata(value), allow_nan))
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim:
        value = list(value)  # pandas holds a matrix as an array of arrays.
    try:
        array = np.asarray(value, dtype=object if _holds_non_numbers(value) else None)
    except (TypeError, RuntimeError) as error:  # As from a list of tensors that need gradients.
        raise InputError(f"{name} cannot be read as an array: {error}") from None
    except ValueError:
        raise InputError(_describe_ragged(name, value)) from None
    if array.dtype == np.float64 and isinstance(value, list | tuple):
        return _with_exact_integers(array, value)
    if array.dtype.kind in "biuf":
        return array
    cells = np.asarray(value, dtype=object)
    if cells.ndim and any(isinstance(cell, list | tuple | np.ndarray) for cell in cells.ravel()):
        raise InputError(_describe_ragged(name, value))
    return _from_objects(name, cells, allow_nan)


def cast(
    name: str, array: NDArray, dtype: str, allow_nan: bool = False, allow_infinity: bool = False
) -> NDArray:
    """Return `array` as `dtype`. Raise an `InputError` for a value that the type cannot hold."""
    converted = array
    if array.dtype != dtype:
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
    if converted.dtype.kind == "f":
        if not is_finite(converted):
            is_bad = np.isnan(converted) & (not allow_nan)
            is_bad |= np.isinf(converted) & (not allow_infinity)
            if is_bad.any():
                raise InputError(f"{describe_first(name, array, is_bad)}, not a finite {dtype}")
    elif converted is not array and (changed := converted != array).any():
        wanted = "true or false" if dtype == "bool" else f"a whole number that fits {dtype}"
        raise InputError(f"{describe_first(name, array, changed)}, not {wanted}")
    return converted


def describe_first(name: str, array: NDArray, is_bad: NDArray, number_format: str = "") -> str:
    """Return the place and value of the first bad entry, such as "x[3][0] is nan"."""
    position = _first_position(is_bad)
    value = array.item(position)
    text = format(value, number_format) if number_format else quote(value)
    return f"{name}{_subscripts(position)} is {text}"


def is_finite(array: NDArray) -> bool:
    """Whether no value is NaN or infinite."""
    # A sum of squares is one quick pass. Only if it overflows is each value looked at.
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())


def is_tensor(value: Any) -> bool:
    """Whether `value` is a torch tensor."""
    return hasattr(value, "is_floating_point") and hasattr(value, "layout")


def is_sparse(value: Any) -> bool:
    """Whether `value` is a sparse matrix of SciPy, torch or torch-sparse."""
    if is_tensor(value):
        return "sparse" in str(value.layout)
    return hasattr(value, "toarray") or (hasattr(value, "coo") and hasattr(value, "sparse_sizes"))


def from_tensor(tensor: Any) -> NDArray:
    """Return a dense torch tensor as an array, from any device."""
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16.
        tensor = tensor.float()
    return tensor.numpy(force=True)


def _with_exact_integers(floats: NDArray, lists: Any) -> NDArray:
    """Return `floats`, or int64 if the lists hold whole numbers that a float64 would round.

    One `5.0` in a list of timestamps is enough to make NumPy take them all for floats.
    """
    largest = np.abs(floats).max(initial=0)
    if not 2**53 <= largest <= 2**63 or (floats % 1).any():
        return floats
    try:
        return np.asarray(lists, dtype=object).astype(np.int64)
    except OverflowError:
        return floats


def _holds_non_numbers(value: Any) -> bool:
    """Whether nested lists hold something that is not a number, found out quickly by adding up.

    Given one string, NumPy would turn every number into a string as long, and could fill memory.
    """
    first, cells = value, [value]
    for _ in range(_MAX_DIMENSIONS):
        if not (isinstance(first, list | tuple) and first):
            break
        first, cells = first[0], chain.from_iterable(cells)
    if not isinstance(first, int | float | str | None):
        return False
    try:
        with np.errstate(all="ignore"):
            sum(cells, 0.0)
    except (TypeError, ValueError, OverflowError):
        return True
    return False


def _first_position(is_bad: NDArray) -> tuple[Any, ...]:
    return np.unravel_index(is_bad.argmax(), is_bad.shape)


def _subscripts(position: tuple[Any, ...]) -> str:
    return "".join(f"[{at}]" for at in position)


def _describe_ragged(name: str, rows: Any) -> str:
    lengths = [len(row) if _has_length(row) else 1 for row in rows]
    for at, length in enumerate(lengths):
        if length != lengths[0]:
            return f"{name}[{at}] has {length} values, but {name}[0] has {lengths[0]}"
    return f"{name} is not a rectangular array of numbers"


def _has_length(value: Any) -> bool:
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def _from_objects(name: str, cells: NDArray, allow_nan: bool) -> NDArray:
    """Convert what NumPy did not take for numbers: huge integers, `None`, or something wrong."""
    numbers = np.empty(cells.size)
    for at, cell in enumerate(cells.ravel()):
        if cell is None and allow_nan:
            numbers[at] = np.nan
        elif isinstance(cell, int):
            numbers[at] = min(max(cell, -_HUGE), _HUGE)
        elif isinstance(cell, float | np.floating | np.integer):
            numbers[at] = cell
        else:
            place = _subscripts(np.unravel_index(at, cells.shape))
            raise InputError(f"{name}{place} is {quote(cell)}, which is not a number")
    return numbers.reshape(cells.shape)
