"""Whose fault a failed run is, on small models that are written by hand and really fail."""

import json
from concurrent.futures import ThreadPoolExecutor

import onnx
import onnx.parser
import pytest

from gnnserve.graphs import InputError, Schema, TensorSpec
from gnnserve.runtime import ModelError, Predictor
from gnnserve.runtime.failures import classify
from gnnserve.runtime.metadata import KEY, Metadata

SCHEMA = Schema({"z": TensorSpec("int64", ("nodes",))}, {"out": TensorSpec("int64", ("nodes",))})


def predictor_for(body, tmp_path, change=lambda record: record, node_name=""):
    """Return a predictor for a model from `z` to `out`. `change` edits its metadata."""
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> m (int64[n] z) => (int64[m] out) {{ {body} }}'
    )
    model.graph.node[-1].name = node_name
    record = json.loads(Metadata(None, SCHEMA, 18, {}, [], 1, {}, True, {}).to_json())
    model.metadata_props.add(key=KEY, value=json.dumps(change(record)))
    onnx.save(model, tmp_path / "m.onnx")
    return Predictor(tmp_path / "m.onnx", "cpu", 1)


def answers(predictor, *graphs):
    checked = [predictor.check({"z": z}) for z in graphs]
    with ThreadPoolExecutor(1) as executor:
        both = predictor.answer(checked), predictor.start(checked, False, executor)()
    at_once, in_steps = (
        [str(o) if isinstance(o, InputError) else o.outputs["out"].tolist() for o in outcomes]
        for outcomes in both
    )
    assert at_once == in_steps
    return at_once


LOOK_UP = "table = Constant<value_ints=[5, 6, 7]>() out = Gather(table, z)"


def test_an_index_past_a_table_fails_only_its_own_graph(tmp_path):
    good, bad, other = answers(predictor_for(LOOK_UP, tmp_path), [0, 2], [1, 9], [1])
    assert (good, other) == ([5, 7], [6])
    assert "index or category 9, but has only 3" in bad


@pytest.mark.parametrize(("index", "value"), [(4, 4), (-4, -1)])
def test_a_check_that_export_wrote_gives_its_message(index, value, tmp_path):
    name = "InputError 3: category {value} is not among the {size}"
    predictor = predictor_for(LOOK_UP, tmp_path, node_name=name)
    assert answers(predictor, [index]) == [f"category {value} is not among the 3"]


@pytest.mark.parametrize(
    "body",
    [
        "k = Constant<value_ints=[4]>() out, at = TopK(z, k)",
        "four = Constant<value_ints=[1, 2, 3, 4]>() out = Add(z, four)",
        "shape = Constant<value_ints=[2, -1]>() two = Reshape(z, shape) "
        "axes = Constant<value_ints=[0]>() out = ReduceSum<keepdims=0>(two, axes)",
        "zero = Sub(z, z) out = Div(z, zero)",
        "ones = Shape(z) out = ScatterElements(z, ones, ones)",
    ],
)
def test_a_size_or_value_that_an_op_cannot_take_is_the_inputs_fault(body, tmp_path):
    (message,) = answers(predictor_for(body, tmp_path), [1, 2, 3])
    assert message.startswith("the model")


# It allocates 8 * ((n - 1) * 2**50 + 1) bytes for n nodes.
GREEDY = """
    n = Shape(z) one = Constant<value_ints=[1]>() huge = Constant<value_ints=[1125899906842624]>()
    others = Sub(n, one) rows = Mul(others, huge) shape = Add(rows, one)
    zeros = ConstantOfShape<value=int64[1] {0}>(shape) zero = ReduceMax(zeros) out = Add(z, zero)
"""


def test_a_batch_out_of_memory_is_halved_and_a_graph_out_of_memory_is_not_blamed(tmp_path):
    predictor = predictor_for(GREEDY, tmp_path)
    assert answers(predictor, [1], [2], [3]) == [[1], [2], [3]]
    with pytest.raises(ModelError, match="ran out of memory"):
        answers(predictor, [1], [2, 3])
    with pytest.raises(ModelError, match="ran out of memory"):
        predictor.predict({"z": [2, 3]})


def test_an_unknown_failure_and_our_own_bug_are_not_the_callers(tmp_path, monkeypatch):
    fault = (
        "Non-zero status code returned while running Gemm node. Status Message: CUDA failure 700"
    )
    assert type(classify(RuntimeError(fault))) is ModelError
    predictor = predictor_for(LOOK_UP, tmp_path)
    with pytest.raises(ModelError, match="data type"):
        predictor.answer([{"z": predictor.check({"z": [0]})["z"].astype("int32")}])
    monkeypatch.setattr(predictor.decoder, "results", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug") as raised:
        answers(predictor, [0])
    assert not isinstance(raised.value, InputError)


def test_an_output_shorter_than_its_batch_is_never_cut_at_the_wrong_rows(tmp_path):
    body = "zero = Sub(z, z) keep = Greater(z, zero) out = Compress(z, keep)"
    assert answers(predictor_for(body, tmp_path), [0, 1], [2, 3]) == [[1], [2, 3]]


def test_metadata_may_gain_keys_but_not_contradict_itself(tmp_path):
    def with_more_keys(record):
        record["schema"]["inputs"]["z"]["unit"] = "protons"
        return record | {"author": "someone", "details": {"note": 1}}

    predictor = predictor_for(LOOK_UP, tmp_path, with_more_keys)
    assert answers(predictor, [1]) == [[6]] and predictor.model.describe()["details"] == {"note": 1}

    def with_a_stray_column(record):
        record["schema"]["inputs"]["z"]["limits"] = {"4": 10}
        return record

    with pytest.raises(ModelError, match="has no column 4"):
        predictor_for(LOOK_UP, tmp_path, with_a_stray_column)


def test_a_file_of_format_1_with_other_input_names_is_served(tmp_path):
    old = {"format_version": 1, "mergeable": False}
    predictor = predictor_for(LOOK_UP, tmp_path, lambda record: record | old)
    assert answers(predictor, [0, 1], [2]) == [[5, 6], [7]]
    with pytest.raises(InputError, match=r"z has the shape \[1, 2\]"):
        predictor.predict({"z": [[0, 1]]})
