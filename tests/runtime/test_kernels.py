"""Every op on every instruction set, and as its standard-op body. CI also runs these under ASan."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

import dense
import single_ops
from gnnserve.export.ops import EDGE_OPS, OPS, ROW_OPS
from gnnserve.runtime import native
from single_ops import PATHS, expected, make_inputs, run

ops = pytest.mark.parametrize("name", [name for name in OPS if name != "SortEdges"])
KERNELS = PATHS[:-1]


def test_the_library_was_built_and_has_every_op():
    assert "portable" in native.usable_instruction_sets()
    assert sorted(native.kernel_ops()) == sorted(OPS)


def test_the_session_chooses_the_instruction_set_before_the_environment(monkeypatch):
    def register(**entries):
        options = onnxruntime.SessionOptions()
        for key, value in entries.items():
            options.add_session_config_entry(f"gnnserve.{key}", value)
        options.register_custom_ops_library(single_ops.LIBRARY)

    monkeypatch.setenv("GNNSERVE_KERNELS", "off")
    register(kernels="portable")
    with pytest.raises(InvalidArgument, match="GNNSERVE_KERNELS is off"):
        register()
    with pytest.raises(InvalidArgument, match=r"gnnserve\.kernels is sse9"):
        register(kernels="sse9")


@ops
@settings(max_examples=15)
@given(
    seed=st.integers(0, 2**32 - 1),
    shape=st.sampled_from([*dense.SHAPES.values(), ([150, 3], [300, 0])]),
    width=st.sampled_from([1, 3, 8, 13, 16, 24, 37, 64, 70, 147]),
    by_target=st.booleans(),
)
def test_matches_the_dense_reference(name, seed, shape, width, by_target):
    inputs = make_inputs(name, np.random.default_rng(seed), *shape, width, by_target)
    answers = expected(name, inputs)
    for path in PATHS:
        for actual, wanted in zip(run(name, inputs, path), answers, strict=True):
            dense.assert_close(actual, wanted)


@ops
def test_bits_do_not_depend_on_the_threads(name):
    inputs = make_inputs(name, np.random.default_rng(0), [900, 40, 2100], [5000, 90, 9000], 45)
    for path in KERNELS:
        alone = run(name, inputs, path)
        for _ in range(3):
            np.testing.assert_equal(run(name, inputs, path, threads=2), alone)
        dense.assert_close(alone[0], run(name, inputs, native.OFF)[0])


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("edges", [0, 40, 200_000])
def test_sorting_keeps_every_edge(path, edges):
    random = np.random.default_rng(0)
    source, target = random.integers(900, size=(2, edges))
    target[: edges // 2] = 7  # A hub, whose edges span the parts that threads take.
    *ends, order = run("SortEdges", [source, target, 900], path, threads=2)
    np.testing.assert_equal(ends, [source[order], target[order]])
    np.testing.assert_equal(np.sort(order), np.arange(edges))
    assert path == native.OFF or (order == np.argsort(target, kind="stable")).all()
    x, sums = random.normal(1, 1, (900, 3)).astype(np.float32), np.zeros((900, 3))
    np.add.at(sums, target, x[source])
    dense.assert_close(run("NeighbourSum", [x, *ends, 900], path, threads=2)[0], sums)


@pytest.mark.parametrize("name", ["NodeAGN", "EdgeAGN", "GatedLayer"])
def test_the_nodes_of_graphs_may_interleave(name):
    inputs = make_inputs(name, np.random.default_rng(0), [30, 25], [90, 70], 20)
    at = 4 if name == "GatedLayer" else 2
    inputs[at] = np.random.default_rng(0).permutation(inputs[at])
    for path in PATHS:
        dense.assert_close(run(name, inputs, path)[-1], expected(name, inputs)[-1])


@pytest.mark.parametrize("name", [name for name in OPS if name != "WithSelfLoops"])
@pytest.mark.parametrize("bad", [-(2**63), -1000, 1000, 2**32, 2**63 - 1])
def test_a_bad_index_is_an_error(name, bad):
    inputs = make_inputs(name, np.random.default_rng(0), [5, 4], [8, 6], 5)
    for at, value in enumerate(inputs):
        if isinstance(value, np.ndarray) and value.dtype == np.int64:
            for place in (0, -1):
                broken = value.copy()
                broken.flat[place] = bad
                for path in KERNELS:
                    with pytest.raises(InvalidArgument, match=rf"\] is {bad}, but must be"):
                        run(name, [*inputs[:at], broken, *inputs[at + 1 :]], path)


@ops
def test_a_wrong_shape_or_count_is_an_error(name):
    inputs = make_inputs(name, np.random.default_rng(0), [5, 4], [8, 6], 5)
    for at, value in enumerate(inputs):
        wrong = [-1, 2**40, [1]] if isinstance(value, int) else [value[None], value[:1]]
        if (name in ROW_OPS and at == 0) or np.shape(value)[:1] == (1,):  # One row is right.
            wrong = wrong[:1]
        for broken in wrong:
            with pytest.raises((InvalidArgument, Fail), match="must"):
                run(name, [*inputs[:at], broken, *inputs[at + 1 :]], KERNELS[0])


@pytest.mark.parametrize(
    "name", [n for n in OPS if n not in EDGE_OPS | ROW_OPS and n[:9] != "GraphNorm"]
)
@pytest.mark.parametrize("path", PATHS)
def test_a_nan_stays_in_its_graph(name, path):
    inputs = make_inputs(name, np.random.default_rng(0), [6, 6], [15, 15], 7)
    target = next(
        v for v in inputs[::-1] if np.ndim(v) and v.dtype == np.int64 and v.shape[-1] == 30
    )
    first = {12: np.arange(12) < 6, 30: np.atleast_2d(target)[-1] < 6}
    clean = run(name, inputs, path)[0]
    inputs[0][first[len(inputs[0])]] = np.nan
    result = run(name, inputs, path)[0]
    np.testing.assert_equal(result[~first[len(result)]], clean[~first[len(result)]])
    assert np.isnan(result).any() or path == native.OFF


@pytest.mark.parametrize("path", PATHS)
def test_a_nan_stays_in_its_graph_wherever_chunks_and_tiles_fall(path):
    owner = np.arange(4).repeat([13, 100, 3, 21])
    x, weights = np.random.default_rng(0).normal(size=(2, len(owner), 5)).astype(np.float32)
    (clean,) = run("GraphNorm", [x, owner, 4, weights[:3]], path)
    x[112] = np.nan
    (result,) = run("GraphNorm", [x, owner, 4, weights[:3]], path)
    np.testing.assert_equal(result[owner != 1], clean[owner != 1])
    assert np.isnan(result[owner == 1]).all()


@pytest.mark.parametrize("path", KERNELS)
def test_long_segments_and_large_means_keep_their_digits(path):
    x = np.random.default_rng(0).normal(1000, 1, (400_000, 3)).astype(np.float32)
    owner, exact = np.zeros(len(x), dtype=np.int64), x.astype(np.float64)
    dense.assert_close(run("SegmentMean", [x, owner, 1], path)[0][0], exact.mean(axis=0), 1e-5)
    dense.assert_close(run("SegmentVariance", [x, owner, 1], path)[0][0], exact.var(axis=0), 1e-3)
    weights = np.array([[1] * 3, [0] * 3, [0] * 3], dtype=np.float32)
    (normed,) = run("GraphNorm", [x, owner, 1, weights], path)
    dense.assert_close(normed, (exact - exact.mean(axis=0)) / exact.std(axis=0))


@pytest.mark.parametrize("path", PATHS)
def test_extreme_logits(path):
    logits = np.array([[-np.inf], [0], [3e38], [-3e38], [-200], [-200]], dtype=np.float32)
    (shares,) = run("SegmentSoftmax", [logits, np.array([0, 0, 1, 1, 2, 2]), 3], path)
    assert shares.ravel().tolist() == [0, 1, 1, 0, 0.5, 0.5]
    inputs = make_inputs("GatedAggregate", np.random.default_rng(0), [9], [12], 9)
    inputs[4] *= 12
    dense.assert_close(
        run("GatedAggregate", inputs, path)[0], expected("GatedAggregate", inputs)[0]
    )


@pytest.mark.gpu
@ops
def test_the_body_on_cuda(name, tmp_path):
    from gnnserve.runtime import open_session

    (tmp_path / "op.onnx").write_bytes(single_ops.model_bytes(name))
    session = open_session(tmp_path / "op.onnx", "cuda")
    for shape in dense.SHAPES.values():
        inputs = make_inputs(name, np.random.default_rng(0), *shape, 13)
        actual = session.run(None, {f"in{at}": np.asarray(v) for at, v in enumerate(inputs)})
        dense.assert_close(actual[0], expected(name, inputs)[0])
