"""Each aten op against torch, element by element, on the values where it is hard."""

import functools

import pytest

import op_cases
from gnnserve.export.translation.coverage import TESTED_OPS, aten_ops
from op_runner import DTYPES, Exported, cases_of
from op_values import matrices, pairs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
MATRICES = [(13, "ties"), (14, "tiny"), (15, "large"), (40, "negative"), (17, "infinite")]


@pytest.fixture(scope="module")
def elementwise(tmp_path_factory):
    @functools.cache
    def export(letter):
        path = tmp_path_factory.mktemp("ops") / "m.onnx"
        example = pairs(DTYPES[letter])
        free = example if letter == "f" else ()  # As in a model, where our kernels take these ops.
        return Exported(cases_of(op_cases.ELEMENTWISE, letter), example, path, free)

    return export


@pytest.fixture(scope="module")
def structural(tmp_path_factory):
    @functools.cache
    def export(letter):
        example = matrices(DTYPES[letter], 9, "ties")
        cases = cases_of(op_cases.STRUCTURAL + op_cases.GRADIENTS.lstrip(), letter)
        path = tmp_path_factory.mktemp("ops") / "m.onnx"
        return Exported(cases, example, path, free=example.keys() - {"weight"})

    return export


def assert_no_faults(faults):
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("letter", DTYPES)
def test_elementwise_ops_on_every_pair_of_hard_values(elementwise, letter):
    assert_no_faults(elementwise(letter).faults(pairs(DTYPES[letter])))


@pytest.mark.parametrize("letter", "fi")
def test_folding_constants_keeps_the_answers(letter, tmp_path):
    tensors = pairs(DTYPES[letter])
    unused = {"unused": tensors["a"].clone()}
    cases = cases_of(op_cases.ELEMENTWISE, letter)
    exported = Exported(cases, unused, tmp_path / "m.onnx", constants=tensors)
    assert_no_faults(exported.faults(unused))


@pytest.mark.parametrize("letter", DTYPES)
def test_structural_ops_on_hard_values(structural, letter):
    faults = [
        f"{kind}: {fault}"
        for rows, kind in MATRICES
        for fault in structural(letter).faults(matrices(DTYPES[letter], rows, kind))
    ]
    assert_no_faults(faults)


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("letter", DTYPES)
def test_structural_ops_on_no_rows_and_on_one(structural, letter, rows):
    tensors = matrices(DTYPES[letter], rows, "ties")
    exported = structural(letter).only_where_torch_runs(tensors)
    assert len(exported.outputs) > 0.7 * len(exported.cases)
    assert_no_faults(exported.faults(tensors))


def test_the_list_of_tested_ops_is_true(elementwise, structural):
    files = [export(letter) for export in (elementwise, structural) for letter in DTYPES]
    exercised = set().union(*(aten_ops(file.captured.program) for file in files))
    assert not TESTED_OPS - exercised, f"no case calls {' '.join(sorted(TESTED_OPS - exercised))}"
    assert not exercised - TESTED_OPS, f"list these: {' '.join(sorted(exercised - TESTED_OPS))}"
