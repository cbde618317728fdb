"""The CUDA kernels' own source, run on an emulator of a GPU. CI also runs these under ASan."""

import ctypes
import os
import subprocess
from functools import partial

import numpy as np
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

import dense
import programs
import single_ops
import stand_in
import toys
from gnnserve.export.ops import fused
from gnnserve.export.ops.table import OPS, ORDER_OPS, ROW_OPS, SEARCH_OPS
from gnnserve.graphs import InputError
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.runtime import native, open_session
from gnnserve.runtime.cuda import kernels, run_bound
from gnnserve.runtime.cuda.trial import make_trial
from single_ops import expected, make_inputs

EMULATED = "emulated cuda"
NAMES = [name for name in OPS if name not in {*ORDER_OPS, *ROW_OPS, *SEARCH_OPS, "WithSelfLoops"}]
ops = pytest.mark.parametrize("name", [name for name in NAMES if name != "SortEdges"])
ASCENDING, DESCENDING, SHUFFLED = range(3)


@pytest.fixture(scope="module", autouse=True)
def emulator(tmp_path_factory):
    """`emulator(name)` is one of emulator.cc's counters or settings."""
    built = tmp_path_factory.mktemp("emulator") / "emulator.so"
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    if "KERNELS_UNDER_TEST" in os.environ:
        flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    command = ["g++", *flags, stand_in.SOURCES / "emulator.cc", "-o", built]
    subprocess.run(command, check=True, env=os.environ | {"LD_PRELOAD": ""})
    library = ctypes.CDLL(str(built))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "_connected", None)
        kernels.connect(ctypes.CDLL(single_ops.LIBRARY), library, library, None)
        yield lambda name: ctypes.c_int64.in_dll(library, name)


def run(name, inputs):
    return single_ops.run(name, inputs, EMULATED)


def in_every_order(emulator, compute):
    """Return `compute()`, whose bits must not depend on the order of blocks and threads."""
    results = []
    for schedule in (SHUFFLED, DESCENDING, ASCENDING):
        emulator("schedule").value, before = schedule, emulator("launches").value
        results.append(compute())
        assert emulator("launches").value > before
        np.testing.assert_equal(results[-1], results[0])
    return results[0]


@pytest.mark.slow
def test_every_op_on_edges_or_segments_has_a_kernel():
    assert sorted(native.cuda_kernel_ops()) == sorted([*NAMES, fused.NAME])


@ops
def test_matches_the_dense_reference_in_any_order(name, emulator):
    random = np.random.default_rng(0)
    for shape, width in zip(dense.SHAPES.values(), (3, 8, 1, 70), strict=True):
        inputs = make_inputs(name, random, *shape, width, by_target=width == 1)
        many_orders = shape == dense.SHAPES["mixed"]
        compute = partial(run, name, inputs)
        outputs = in_every_order(emulator, compute) if many_orders else compute()
        for actual, wanted in zip(outputs, expected(name, inputs), strict=True):
            dense.assert_close(actual, wanted)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["SegmentMax", "SegmentVariance", "AttentionSum", "GatedLayer", "NodeAGN"]
)
def test_segments_that_span_chunks(name, emulator):
    inputs = make_inputs(name, np.random.default_rng(0), [4, 2, 3], [700, 128, 5], 4)
    outputs = in_every_order(emulator, lambda: run(name, inputs))
    for actual, wanted in zip(outputs, expected(name, inputs), strict=True):
        dense.assert_close(actual, wanted)


def test_hubs_and_large_means_keep_their_digits():
    index = np.repeat([0, 1, 3], [77, 150_000, 16_384])
    x = np.random.default_rng(0).normal(1000, 1, (len(index), 2)).astype(np.float32)
    for kind, tolerance in (("Mean", 1e-6), ("Variance", 1e-5), ("Min", 0)):
        (actual,) = run(f"Segment{kind}", [x, index, 4])
        dense.assert_close(actual, dense.segment(kind.lower(), x, index, 4), tolerance)


@pytest.mark.parametrize(
    ("nodes", "edges"), [(0, 0), (1, 5), (256, 1024), (257, 1025), (70_000, 300), (3, 34_000)]
)
def test_the_sort_is_stable(nodes, edges, emulator):
    source, target = np.random.default_rng(0).integers(max(nodes, 1), size=(2, edges))
    target[: edges // 3] = nodes - 1
    emulator("schedule").value = SHUFFLED
    order = np.argsort(target, kind="stable")
    sorted_edges = run("SortEdges", [source, target, nodes])
    np.testing.assert_equal(sorted_edges, [source[order], target[order], order])


def test_a_negative_source_counts_from_the_end():
    x, source, target = np.float32([[1], [10], [100]]), np.array([-1, -3, 1]), np.array([1, 1, 0])
    np.testing.assert_equal(run("NeighbourSum", [x, source, target, 2])[0], [[10], [101]])


@pytest.mark.parametrize("name", NAMES)
def test_a_bad_index_or_shape_is_an_error(name):
    inputs = make_inputs(name, np.random.default_rng(0), [5, 4], [8, 6], 5)
    for at, value in enumerate(inputs):

        def run_with(replacement, at=at):
            run(name, [*inputs[:at], replacement, *inputs[at + 1 :]])

        for broken in [-1, 2**40, 0] if isinstance(value, int) else [value[None], value[:0]]:
            with pytest.raises((InvalidArgument, Fail), match=r"must|out of range"):
                run_with(broken)
        if isinstance(value, np.ndarray) and value.dtype == np.int64:
            for place, bad in ((0, 2**32), (-1, -(2**63))):
                broken = value.copy()
                broken.flat[place] = bad
                with pytest.raises(InvalidArgument, match=rf"\] is {bad}, but must be"):
                    run_with(broken)


@ops
def test_one_special_value_reaches_just_what_it_should(name):
    for special in (np.nan, np.inf, -np.inf):
        inputs = make_inputs(name, np.random.default_rng(1), [6, 6], [15, 15], 12)
        inputs[0][1, 2] = special
        with np.errstate(all="ignore"):
            wanted = expected(name, inputs)[0]
        actual, finite = run(name, inputs)[0], np.isfinite(wanted)
        np.testing.assert_equal(actual[~finite], wanted[~finite])
        dense.assert_close(actual[finite], wanted[finite])


@pytest.mark.parametrize("seed", range(24))
def test_random_programs_match_numpy(seed, emulator):
    random = np.random.default_rng(seed)
    index = random.choice([1, 2, 2, 2, 2, 7], [0, 1, 7, 7, 30, 400][seed % 6])
    program = programs.RandomProgram(random, index, 9, widths=(1, 3, 8) if seed % 6 else (21, 64))
    emulator("schedule").value = seed % 3
    for actual, wanted in zip(program.run(EMULATED), program.outputs, strict=True):
        dense.assert_close(actual, wanted)


def test_every_function_of_a_program():
    special = [0, np.inf, -np.inf, np.nan, 1, -1, -80, -20, -1e-10, 1e-10, 20, 80]
    a, b = np.meshgrid(np.float32(special), np.float32(special))
    for name, function in (programs.UNARY | programs.BINARY).items():
        operands = [a] if name in programs.UNARY else [a, b]
        step = " ".join(map(str, [name, 12, *range(len(operands))]))
        (actual,) = programs.run(f"input 12 0\ninput 12 1\n{step}\nstore 12 2", [a, b], EMULATED)
        with np.errstate(all="ignore"):
            wanted = function(*(operand.astype(float) for operand in operands))
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-30, err_msg=name)


def test_programs_past_the_limits_of_one_kernel():
    """This one is too long and too deep for one expression, and picks too many columns."""
    x, picked = np.random.default_rng(0).random((3, 5), np.float32), np.arange(1100) * 7 % 5
    steps, wanted = ["input 5 0"], x
    for _ in range(20):
        steps += ["sin 5 0", f"sub 5 {len(steps)} {len(steps) - 1}"]
        wanted = np.sin(x) - wanted
    steps += [f"columns 1100 40 {' '.join(map(str, picked))}", "store 1100 41", "store 1100 41"]
    for actual in programs.run("\n".join(steps), [x], EMULATED, outputs=2):
        dense.assert_close(actual, wanted[:, picked])


def open_emulated(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    options.add_session_config_entry(native.SESSION_ENTRY, EMULATED)
    options.register_custom_ops_library(single_ops.LIBRARY)
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [SHIPPED_MODEL, *sorted((toys.ROOT / "tests/stored").rglob("[gm]*.onnx"))],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_whole_models(path, emulator):
    trial, before = make_trial(open_session(path, "cpu", 1, native.OFF)), emulator("launches").value
    outputs = run_bound(open_emulated(path), trial.inputs, list(trial.expected), "cpu")
    assert emulator("launches").value > before
    for actual, wanted in zip(outputs, trial.expected.values(), strict=True):
        dense.assert_close(actual, wanted)


@pytest.mark.slow
def test_a_run_shares_its_sorts_and_reports_a_bad_index_at_its_end(emulator):
    path = toys.ROOT / "tests/stored/2/receipts.onnx"
    session, trial = open_emulated(path), make_trial(open_session(path, "cpu", 1, native.OFF))

    def counted(compute):
        before = [emulator(name).value for name in ("launches", "reads")]
        outputs = compute()
        return outputs, emulator("launches").value - before[0], emulator("reads").value - before[1]

    alone = counted(lambda: session.run(None, trial.inputs))
    shared = counted(lambda: run_bound(session, trial.inputs, ["output"], "cpu"))
    np.testing.assert_equal(shared[0], alone[0])
    assert shared[1] < alone[1] and shared[2] == 1 < alone[2]

    broken = trial.inputs | {"edge_index": trial.inputs["edge_index"].copy()}
    broken["edge_index"][1, 5] = 10_000
    with pytest.raises(InputError, match=r"\[5\] is 10000, but must be at least 0 and below 48"):
        run_bound(session, broken, ["output"], "cpu")
    np.testing.assert_equal(run_bound(session, trial.inputs, ["output"], "cpu"), alone[0])
