"""RadiusSearch and NearestSearch, on every instruction set and as bodies. CI also uses ASan."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from single_ops import PATHS, run

KERNELS = PATHS[:-1]


def search(path, x, y, batch_x, batch_y, limit, skip_self, radius=None, threads=1):
    inputs = [x, y, batch_x, batch_y, limit, int(skip_self)]
    if radius is None:
        return run("NearestSearch", inputs, path, threads)[0]
    return run("RadiusSearch", [*inputs, np.float32(radius**2)], path, threads)[0]


def by_all_pairs(x, y, batch_x, batch_y, limit, skip_self, radius=None, queries=None):
    pairs = []
    for query in range(len(y)) if queries is None else queries:
        with np.errstate(invalid="ignore"):
            distances = np.square(x - y[query]).cumsum(axis=1)[:, -1]  # In order, as float32.
        near = (batch_x == batch_y[query]) & (
            distances < np.float32(np.inf if radius is None else radius**2)
        )
        points = np.flatnonzero(near & ~(skip_self & (np.arange(len(x)) == query)))
        if radius is None:
            points = points[np.argsort(distances[points], kind="stable")]
        pairs += [(query, point) for point in points[:limit]]
    return np.array(pairs, np.int64).reshape(-1, 2).T


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32 - 1),
    sizes=st.sampled_from([(0, 0), (0, 3), (3, 0), (1, 1), (40, 25), (700, 60), (1700, 20)]),
    dimensions=st.sampled_from([1, 2, 3, 9, 64]),
    limit=st.sampled_from([0, 1, 5, 32, 10_000]),
    radius=st.sampled_from([None, None, 0, 0.3, 1, 12]),
    on_a_grid=st.booleans(),
    skip_self=st.booleans(),
)
def test_matches_a_search_of_all_pairs(
    seed, sizes, dimensions, limit, radius, on_a_grid, skip_self
):
    random = np.random.default_rng(seed)
    x, y = (random.normal(size=(size, dimensions)).astype(np.float32) for size in sizes)
    if on_a_grid:  # Then there are ties, repeated points, and points at just the radius.
        x, y = x.round(1), y.round(1)
    y[: min(sizes) // 2] = x[: min(sizes) // 2]
    x[5::17, 0], y[7::19, -1] = np.nan, np.inf
    batches = random.choice([0, 1, 4], sizes[0]), random.choice([0, 1, 2, 4], sizes[1])
    arguments = (x, y, *batches, limit, skip_self, radius)
    wanted = by_all_pairs(*arguments)
    for path in PATHS:
        np.testing.assert_array_equal(search(path, *arguments), wanted, err_msg=path, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize(("spread", "radius"), [(1, None), (1, 0.03), (1, 10), (0, None)])
def test_one_large_graph_takes_nearly_linear_time(spread, radius):
    """In the last two cases every pair is within the radius, or every point is the same."""

    def timed(points):
        x = (spread * np.random.default_rng(0).random((points, 3))).astype(np.float32)
        arguments = (x, x, *np.zeros((2, points), np.int64), 8, True, radius)
        start = time.process_time()
        return search(KERNELS[0], *arguments, threads=2), time.process_time() - start, arguments

    _, small_seconds, _ = timed(10_000)
    pairs, seconds, arguments = timed(100_000)
    assert seconds < 40 * small_seconds  # It would be 100 times as long if it were quadratic.
    queries = [0, 4321, 99_999]
    wanted = by_all_pairs(*arguments, queries=queries)
    np.testing.assert_array_equal(pairs[:, np.isin(pairs[0], queries)], wanted)


@pytest.mark.parametrize("path", KERNELS)
def test_bad_inputs_are_errors(path):
    x, batch = np.zeros((3, 2), np.float32), np.zeros(3, np.int64)
    with pytest.raises(InvalidArgument, match=r"batch_y\[0\] is -1"):
        search(path, x, x, batch, batch - 1, 2, False)
    for wrong in [(x[:, :1], batch, batch, 2), (x, batch[:2], batch, 2), (x, batch, batch, -1)]:
        with pytest.raises(InvalidArgument, match="must"):
            search(path, x, *wrong, False)
