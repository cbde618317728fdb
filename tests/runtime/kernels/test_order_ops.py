"""`FloatOrder` and `IntegerOrder` against NumPy's stable sort. CI also runs these under ASan."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from single_ops import PATHS, run

KERNELS = PATHS[:-1]
FLOATS = np.float32([0, -0.0, 1e-45, -1e-45, 1, -1, 3e38, -3e38, np.inf, -np.inf])
INTEGERS = np.int64([0, 1, -1, 255, 256, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)])
KEYS = {
    "ordinary floats": lambda random, shape: random.normal(size=shape).astype(np.float32),
    "hard floats": lambda random, shape: random.choice(FLOATS, shape),
    "small integers": lambda random, shape: random.integers(-3, 300, shape),
    "hard integers": lambda random, shape: random.choice(INTEGERS, shape),
    "sorted integers": lambda random, shape: np.sort(random.integers(9, size=shape)),
}


def order_of(keys, limit, path, threads=1):
    name = "FloatOrder" if keys.dtype == np.float32 else "IntegerOrder"
    return run(name, [keys, limit], path, threads)[0]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("shape", [(1, 0), (3, 1), (5, 48), (400, 49), (3, 20_000)])
def test_the_order_is_that_of_a_stable_sort(path, kind, shape):
    keys = KEYS[kind](np.random.default_rng(0), shape)
    wanted = np.argsort(keys, kind="stable")
    for limit in (0, shape[1] // 2, shape[1]):
        np.testing.assert_array_equal(order_of(keys, limit, path, threads=2), wanted[:, :limit])


@pytest.mark.parametrize("path", KERNELS)
@pytest.mark.parametrize("size", [20, 200])
def test_a_nan_still_gives_each_position_once(path, size):
    keys = np.random.default_rng(0).choice(np.float32([1, 2, np.nan, -np.nan]), (1, size))
    assert sorted(order_of(keys, size, path)[0]) == list(range(size))


@pytest.mark.parametrize("path", KERNELS)
def test_there_may_be_no_rows(path):
    assert order_of(np.zeros((0, 5), np.float32), 5, path).shape == (0, 5)


@pytest.mark.parametrize("limit", [-1, 6, 2**40])
def test_a_limit_outside_the_row_is_an_error(limit):
    with pytest.raises(InvalidArgument, match=f"limit is {limit}, but must be at least 0"):
        order_of(np.zeros((2, 5), np.int64), limit, KERNELS[0])
