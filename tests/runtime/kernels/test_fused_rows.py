"""The FusedRows kernel and its bodies, on programs written here. CI also runs these under ASan."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import dense
from gnnserve.export.ops import fused
from programs import BINARY, UNARY, RandomProgram, run
from single_ops import PATHS

KERNELS = PATHS[:-1]
SPECIAL = np.float32(
    [0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e-45, 3.4e38, -3.4e38, 88.72, 88.73]
)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32 - 1),
    rows=st.sampled_from([0, 1, 7, 130, 500]),
    by_segment=st.booleans(),
)
def test_random_programs_match_numpy(seed, rows, by_segment):
    random = np.random.default_rng(seed)
    index = random.choice([1, 2, 5, 6, 7], rows)
    program = RandomProgram(random, np.sort(index) if by_segment else index, 9)
    assert fused.parse(fused.text_of(program.steps)) == program.steps
    for path in PATHS:
        for actual, wanted in zip(program.run(path), program.outputs, strict=True):
            dense.assert_close(actual, wanted)


@pytest.mark.parametrize("seed", range(6))
def test_long_segments_and_any_number_of_threads(seed):
    random = np.random.default_rng(seed)
    index = np.repeat(np.arange(8), [0, 3, 2500, 0, 1024, 1025, 900, 0])
    program = RandomProgram(random, random.permutation(index) if seed % 2 else index, 8)
    for path in KERNELS:
        alone = program.run(path)
        np.testing.assert_equal(program.run(path, threads=2), alone)
        for actual, wanted in zip(alone, program.outputs, strict=True):
            dense.assert_close(actual, wanted)


@pytest.mark.parametrize("path", KERNELS)
def test_a_segment_does_not_depend_on_those_before_it(path):
    x = np.random.default_rng(0).normal(size=(3077, 5)).astype(np.float32)
    index, text = np.repeat([0, 1], [77, 3000]), "input 5 0\nsegment_sum 5 0 1 2"
    (together,), (alone,) = run(text, [x, index, 2], path), run(text, [x[77:], index[77:], 2], path)
    np.testing.assert_equal(together[1], alone[1])


@pytest.mark.parametrize("name", UNARY)
def test_functions_are_accurate_over_the_whole_float_range(name):
    every_size = np.arange(0, 2**32, 65_537, dtype=np.uint64).astype(np.uint32).view(np.float32)
    quarter_turns = np.pi / 2 * np.arange(1, 2000) ** 3
    x = np.concatenate(
        [SPECIAL, every_size, np.linspace(-110, 110, 40_001), quarter_turns], dtype=np.float32
    )
    with np.errstate(all="ignore"):
        wanted = UNARY[name](x.astype(float)).astype(np.float32)
    for path in KERNELS:
        (actual,) = run(f"input 1 0\n{name} 1 0\nstore 1 1", [x[:, None]], path)
        # A denormal result has few digits, and SiLU and GELU multiply one by up to 104.
        tolerances = {"rtol": 1e-5 if name == "gelu" else 5e-7, "atol": 2e-43}
        np.testing.assert_allclose(actual[:, 0], wanted, **tolerances, err_msg=path)


@pytest.mark.parametrize("name", UNARY)
def test_bodies_keep_special_values_and_tails(name):
    x = np.float32([*SPECIAL[:7], -80, -20, -1e-10, 1e-10, 20, 80])[:, None]
    with np.errstate(all="ignore"):
        wanted = UNARY[name](x.astype(float))
    (actual,) = run(f"input 1 0\n{name} 1 0\nstore 1 1", [x], PATHS[-1])
    np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-30 if name == "gelu" else 0)


@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_special_values(name):
    a, b = np.meshgrid(SPECIAL, SPECIAL)
    with np.errstate(all="ignore"):
        wanted = BINARY[name](a, b)
    for path in PATHS:
        (actual,) = run(f"input 12 0\ninput 12 1\n{name} 12 0 1\nstore 12 2", [a, b], path)
        np.testing.assert_array_equal(actual, wanted, err_msg=path)


@pytest.mark.parametrize("kind", ["sum", "mean", "max", "min"])
def test_special_values_stay_in_their_segment(kind):
    x = np.float32([[np.nan, 1, -np.inf], [2, np.nan, -np.inf], [np.inf, 3, 4], [5, 6, 7]])
    index = np.array([0, 0, 1, 3])
    for path in PATHS:
        (actual,) = run(f"input 3 0\nsegment_{kind} 3 0 1 2", [x, index, 4], path)
        np.testing.assert_array_equal(actual, dense.segment(kind, x, index, 4), err_msg=path)


@pytest.mark.parametrize("factor_width", [1, 45])
@pytest.mark.parametrize("kind", ["sum", "mean"])
def test_a_product_that_is_summed_at_once(kind, factor_width):
    random = np.random.default_rng(0)
    index = random.permutation(np.repeat([0, 2, 3], [5, 1500, 70]))
    a, b = (random.normal(size=(len(index), n)).astype(np.float32) for n in (factor_width, 45))
    text = f"input {factor_width} 0\ninput 45 1\nmul 45 0 1\nsegment_{kind} 45 2 2 3"
    for path in KERNELS:
        (actual,) = run(text, [a, b, index, 5], path)
        dense.assert_close(actual, dense.segment(kind, a.astype(float) * b, index, 5))


@pytest.mark.parametrize("name", UNARY)
def test_a_result_does_not_depend_on_the_values_beside_it(name):
    """An extreme value sends its whole register down a slower path."""
    ordinary = np.linspace(-86, 86, 4000, dtype=np.float32).reshape(-1, 4)
    mixed = ordinary.copy()
    mixed[:, 0] = np.resize([-1e3, 1e3, np.nan], len(mixed))
    for path in KERNELS:
        (alone,), (beside,) = (
            run(f"input 4 0\n{name} 4 0\nstore 4 1", [x], path) for x in (ordinary, mixed)
        )
        np.testing.assert_array_equal(alone[:, 1:], beside[:, 1:], err_msg=path)


X, INDEX = np.ones((5, 4), np.float32), np.arange(5)
INPUTS = [X, INDEX, 5, np.ones((4, 4), np.float32), np.ones((1, 4), np.float32)]


@pytest.mark.parametrize(
    "steps",
    [
        *("", "relu 4 0", "store 4 0;store 4 0", "frobnicate 4 0;store 4 1", "store", "store 4"),
        *("store 4 0 0", "store 4 -1", "store 4 x", "store 4 99999999999999999999", "store 4 1"),
        *("store 5 0", "relu 0 0;store 0 1", "input 65537 0;store 4 0", "input 4 5;store 4 1"),
        *("store 4 0;relu 4 1", "slice 2 0 3;store 2 1", "slice 5 0 0;store 5 1"),
        *("slice 2 0 0;add 4 0 1;store 4 2", "slice 1 0 0;relu 4 1;store 4 2"),
        *("concat 4;store 4 1", "concat 9 0 0;store 9 1", "sum 3 0;store 3 1"),
        *("columns 2 0 1 4;store 2 1", "columns 2 0 1;store 2 1"),
        *("layer_norm 4 0 4 4 4 0;store 4 1", "layer_norm 4 0 4 4 4 3;store 4 1"),
        *("linear 8 0 3 4;store 8 1", "linear 4 0 0 4;store 4 1", "linear 4 0 3 3;store 4 1"),
        "segment_sum 4 0 1 2;segment_max 4 0 2 1",
    ],
)
def test_an_invalid_program_is_refused(steps):
    text = f"input 4 0;{steps}".replace(";", "\n")
    with pytest.raises(RuntimeException, match="invalid program"):
        run(text, INPUTS, KERNELS[0], max(steps.count("segment_"), 1), constants=[3, 4])


def test_a_program_needs_rows():
    with pytest.raises(RuntimeException, match="no step reads rows"):
        run("row 4 4\nstore 4 0", INPUTS, KERNELS[0])


@pytest.mark.parametrize(
    ("step", "inputs", "message"),
    [
        ("gather 4 0 1", [X, INDEX + 1], r"index out of range: index\[4\] is 5"),
        ("gather 4 0 1", [X, INDEX - 6], r"index out of range: index\[0\] is -6"),
        ("gather 4 0 1", [X, INDEX[:4]], r"inputs\[1\] must have the shape \[5\]"),
        ("gather 4 1 0", [X, INDEX], "must be float32"),
        ("gather 4 0 1", [X, INDEX.astype(np.int32)], "must be int64"),
        ("input 4 1", [X, X[:4]], r"must have the shape \[5, 4\]"),
        ("row 4 0", [X], r"must have the shape \[1, 4\]"),
        ("layer_norm 4 0 1 1 1 4", [X, X[:1]], r"must have the shape \[1, 1\]"),
        ("segment_sum 4 0 1 2", [X, INDEX, 4], r"index\[4\] is 4"),
        ("segment_sum 4 0 1 2", [X, INDEX, -1], "is -1"),
    ],
)
def test_inputs_that_do_not_fit_the_program_are_errors(step, inputs, message):
    with pytest.raises((InvalidArgument, Fail), match=message):
        run(f"input 4 0\n{step}\nstore 4 0", inputs, KERNELS[0], 1 + step.count("segment_"))


@pytest.mark.slow
@settings(max_examples=150)
@given(seed=st.integers(0, 2**32 - 1))
def test_a_damaged_program_is_refused_or_runs_within_its_memory(seed):
    random = np.random.default_rng(seed)
    program = RandomProgram(random, np.array([2, 0, 0, 1, 2]), 3)
    lines = [line.split() for line in fused.text_of(program.steps).splitlines()]
    line = lines[random.integers(len(lines))]
    at = random.integers(len(line))
    line[at] = str(random.choice([0, 1, 2, 3, 8, 16, 2**40] if at else list(fused.OPCODES)))
    text = "\n".join(map(" ".join, lines))
    try:
        outputs = run(text, program.inputs, KERNELS[0], len(program.outputs), program.constants)
    except (InvalidArgument, Fail, RuntimeException) as error:
        assert any(words in str(error) for words in ("invalid program", "must"))
    else:
        assert {len(output) for output in outputs} <= {3, 5}
