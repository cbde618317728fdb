"""Linear maps in bfloat16, and on rows that are mostly zeros. CI also runs these under ASan."""

import numpy as np
import pytest

import dense
from programs import run
from single_ops import PATHS

KERNELS = PATHS[:-1]


def mapped(x, weight, bias, path, precision="fp32", threads=1):
    depth, width = weight.shape
    text = f"input {depth} 0\nlinear {width} 0 1 2\nstore {width} 1"
    return run(text, [x, weight, bias], path, 1, [1, 2], threads, precision)[0]


def random_map(rows, depth, width):
    random = np.random.default_rng(depth)
    shapes = (rows, depth), (depth, width), (1, width)
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


def to_bfloat16(array):
    """Keep 8 significant bits. NumPy rounds a tie to the even neighbour."""
    fraction, exponent = np.frexp(array.astype(float))
    return np.ldexp(np.round(fraction * 256), exponent - 8)


@pytest.mark.parametrize("path", KERNELS)
@pytest.mark.parametrize(("depth", "width"), [(32, 32), (33, 47), (65, 130), (128, 128), (301, 40)])
def test_bfloat16_rounds_the_factors_and_adds_in_float32(path, depth, width):
    x, weight, bias = random_map(203, depth, width)
    x[0, :2] = 1 + 2.0**-8, 1 + 3 * 2.0**-8  # Ties, which round down and up.
    actual = mapped(x, weight, bias, path, "bf16")
    dense.assert_close(actual, to_bfloat16(x) @ to_bfloat16(weight) + bias, 2e-6)
    assert np.abs(actual - mapped(x, weight, bias, path)).max() > 1e-3
    np.testing.assert_array_equal(mapped(x, weight, bias, path, "bf16", threads=2), actual)


@pytest.mark.parametrize("path", KERNELS)
def test_bfloat16_keeps_special_values_in_their_rows(path):
    x, weight, bias = random_map(7, 33, 32)
    x[1, 0], x[3, 32] = np.inf, np.uint32(0x7FFFFFFF).view(np.float32)  # Rounding up would wrap it.
    actual = mapped(x, weight, bias, path, "bf16")
    np.testing.assert_array_equal(actual[1], np.inf * weight[0])
    assert np.isnan(actual[3]).all() and np.isfinite(actual[[0, 2, 4, 5, 6]]).all()


@pytest.mark.parametrize(("depth", "width"), [(31, 64), (64, 31)])
def test_a_small_map_stays_in_float32(depth, width):
    arguments = *random_map(9, depth, width), KERNELS[0]
    np.testing.assert_array_equal(mapped(*arguments, "bf16"), mapped(*arguments))


@pytest.mark.parametrize("path", KERNELS)
@pytest.mark.parametrize(("depth", "width"), [(64, 300), (1433, 16), (500, 67)])
def test_sparse_rows_give_the_same_numbers_as_dense_ones(path, depth, width):
    x, weight, bias = random_map(20, depth, width)
    x[1:] *= np.random.default_rng(0).random(x[1:].shape) < 0.015
    x[2], x[3, -1], x[4, 0] = 0, 5, np.nan
    after_a_dense_row = mapped(x, weight, bias, path)
    np.testing.assert_array_equal(mapped(x[1:], weight, bias, path), after_a_dense_row[1:])
    dense.assert_close(after_a_dense_row[5:], x[5:].astype(float) @ weight + bias)


def test_a_zero_times_an_infinite_weight_is_still_nan():
    x, weight, bias = random_map(2, 200, 64)
    weight[7, 3] = np.inf
    assert np.isnan(mapped(0 * x, weight, bias, KERNELS[0])).nonzero()[1].tolist() == [3, 3]
