"""Holds an array's shape against a spec, and allows for the short ways of writing one."""

from collections.abc import Mapping

from numpy.typing import NDArray

from .tensor_spec import GRAPHS, TensorSpec, split_axis


def fit_shape(array: NDArray, spec: TensorSpec, sizes: Mapping[str, int]) -> NDArray | None:
    """Return `array` in the shape that `spec` gives it, or `None` if it has another.

    `sizes` holds the lengths of the axes that are known so far. An array may leave out the
    "graphs" axis, and a last axis of size 1. An empty one may have any shape, such as `[]`.
    """
    for shape in _readings(array.shape, spec):
        if len(shape) == len(spec.shape) and shape == expected_shape(spec, sizes, shape):
            return array if shape == array.shape else array.reshape(shape)
    if array.size == 0:
        leading = array.shape if array.ndim < len(spec.shape) else ()
        if 0 in (shape := expected_shape(spec, sizes, leading)):
            return array.reshape(shape)
    return None


def expected_shape(
    spec: TensorSpec, sizes: Mapping[str, int], given: tuple[int, ...]
) -> tuple[int, ...]:
    """Return the shape of `spec` in numbers. An axis not in `sizes` is as long as in `given`."""
    shape = []
    new_sizes: dict[str, int] = {}
    for dim, size in enumerate(spec.shape):
        if isinstance(size, str):
            axis, extra = split_axis(size)
            if axis in sizes:
                size = sizes[axis] + extra
            else:
                length = max(given[dim] - extra, 0) if dim < len(given) else 0
                size = new_sizes.setdefault(axis, length) + extra
        shape.append(size)
    return tuple(shape)


def _readings(shape: tuple[int, ...], spec: TensorSpec) -> list[tuple[int, ...]]:
    """Return the full shapes that `shape` may stand for."""
    if len(shape) >= len(spec.shape):
        return [shape]
    readings = [(*shape, 1)] if spec.shape[-1] == 1 else []
    if GRAPHS in spec.shape:
        dim = spec.shape.index(GRAPHS)
        readings = [(*short[:dim], 1, *short[dim:]) for short in (shape, *readings)] + readings
    return readings
