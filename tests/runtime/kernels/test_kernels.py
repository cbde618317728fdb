"""Every op on every instruction set, and as its standard-op body. CI also runs these under ASan."""

import ctypes

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

import dense
import single_ops
from gnnserve.export.ops import fused
from gnnserve.export.ops.table import EDGE_OPS, OPS, ORDER_OPS, ROW_OPS, SEARCH_OPS
from gnnserve.runtime import native
from single_ops import PATHS, expected, make_inputs, run

# The ops that are left out are in test_search_ops.py and test_order_ops.py.
NAMES = [name for name in OPS if name not in SEARCH_OPS | ORDER_OPS]
ops = pytest.mark.parametrize("name", [name for name in NAMES if name != "SortEdges"])
KERNELS = PATHS[:-1]


def test_the_library_was_built_and_has_every_op():
    assert "portable" in native.usable_instruction_sets()
    assert sorted(native.kernel_ops()) == sorted([*OPS, fused.NAME])


def test_the_kernels_table_has_the_same_names_and_types():
    library = ctypes.CDLL(single_ops.LIBRARY)
    columns = library.gnnserve_op, library.gnnserve_op_inputs, library.gnnserve_op_outputs
    for column in columns:
        column.argtypes, column.restype = [ctypes.c_size_t], ctypes.c_char_p
    rows = {tuple(column(at).decode() for column in columns) for at in range(len(OPS) + 1)}

    def signature(parameters):
        return ", ".join(f"{each.dtype.numpy().name} {each.name}" for each in parameters)

    wanted = {(name, signature(op.arguments), signature(op.results)) for name, op in OPS.items()}
    assert rows == wanted | {(fused.NAME, "any inputs...", "float32 outputs...")}


@pytest.mark.parametrize("name", NAMES)
def test_axes_of_one_name_have_one_size(name):
    inputs = make_inputs(name, np.random.default_rng(0), [7, 4], [19, 10], 6)
    op, sizes = OPS[name], {}
    arrays = [*inputs, *run(name, inputs, KERNELS[0])]
    for parameter, array in zip([*op.arguments, *op.results], arrays, strict=True):
        for axis, size in zip(parameter.axes, np.shape(array), strict=True):
            assert size == (axis if isinstance(axis, int) else sizes.setdefault(axis, size))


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


@pytest.mark.parametrize("name", [name for name in NAMES if name != "WithSelfLoops"])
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
    "name", [n for n in NAMES if n not in EDGE_OPS | ROW_OPS and n[:9] != "GraphNorm"]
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
    assert np.isnan(result).any()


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


@pytest.mark.parametrize("name", [n for n in NAMES if n not in EDGE_OPS])
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_one_special_value_reaches_just_what_it_should(name, special):
    inputs = make_inputs(name, np.random.default_rng(1), [6, 6], [15, 15], 12)
    inputs[0][1, 2 % inputs[0].shape[1]] = special
    with np.errstate(all="ignore"):
        wanted = expected(name, inputs)[0]
    finite = np.isfinite(wanted)
    for path in PATHS:
        actual = run(name, inputs, path)[0]
        np.testing.assert_equal(actual[~finite], wanted[~finite], err_msg=path)
        dense.assert_close(actual[finite], wanted[finite])


@pytest.mark.parametrize("path", PATHS)
def test_a_special_logit_stays_in_its_head(path):
    x, source, target = np.ones((2, 4), np.float32), np.array([0, 1]), np.array([0, 0])
    logits = np.float32([[np.nan, 0], [0, 0]])
    epilogue = np.float32([[0] * 4, [-np.inf] * 4])
    (out,) = run("AttentionSum", [x, source, target, 1, logits, epilogue], path)
    np.testing.assert_equal(out, [[np.nan, np.nan, 1, 1]])


@pytest.mark.parametrize("path", PATHS)
def test_tiny_activations_keep_their_digits(path):
    x = np.float32([[-1e-10, -1e-5, -3]])
    (out,) = run("AdaptiveElu", [x, np.float32([[-40]])], path)
    np.testing.assert_allclose(out, np.expm1(x.astype(float)) * dense.sigmoid(-40), rtol=1e-5)
    (out,) = run("LogSigmoid", [np.float32([[60, -60]])], path)
    np.testing.assert_allclose(out, [[-np.exp(-60), -60]], rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["NeighbourMax", "DynamicAttentionSum", "GatedNodes", "GatedLayer"]
)
def test_a_graph_too_large_for_the_cache(name):
    """Kernels prefetch past 2^19 floats of nodes or 2^20 of edges, and sort in shares."""
    width = 17 if name.startswith("Gated") else 70
    inputs = make_inputs(name, np.random.default_rng(0), [7500, 40], [66_000, 90], width)
    wanted = run(name, inputs, native.OFF)
    for path in KERNELS:
        for actual, expected_output in zip(run(name, inputs, path, threads=2), wanted, strict=True):
            dense.assert_close(actual, expected_output)


@pytest.mark.parametrize("path", KERNELS)
@pytest.mark.parametrize(
    ("rows", "depth", "width"), [(1, 1, 1), (7, 0, 5), (200, 300, 601), (5, 5000, 33)]
)
def test_linear_at_any_width(path, rows, depth, width):
    random = np.random.default_rng(0)
    shapes = (rows, depth), (depth, width), (1, width)
    inputs = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    dense.assert_close(
        run("Linear", inputs, path, threads=2)[0], expected("Linear", inputs)[0], 1e-5
    )


@pytest.mark.gpu
@ops
@pytest.mark.parametrize("kernels", ["off", "cuda"])
def test_on_cuda(name, kernels, tmp_path):
    from gnnserve.runtime import open_session

    (tmp_path / "op.onnx").write_bytes(single_ops.model_bytes(name))
    session = open_session(tmp_path / "op.onnx", "cuda", kernels=kernels)
    for shape in dense.SHAPES.values():
        inputs = make_inputs(name, np.random.default_rng(0), *shape, 13)
        actual = session.run(None, {f"in{at}": np.asarray(v) for at, v in enumerate(inputs)})
        dense.assert_close(actual[0], expected(name, inputs)[0])
