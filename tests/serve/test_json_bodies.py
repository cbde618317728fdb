"""Large JSON, read and written in pieces. The pieces are made tiny, and `json` is the reference."""

import asyncio
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnserve.base.json_text import to_json
from gnnserve.graphs import InputError
from gnnserve.serve import responses
from gnnserve.serve.json_bodies import (
    LargeArray,
    fully_parsed,
    parse_body,
    parsing,
    scanning,
    to_numpy,
)
from gnnserve.serve.refusals import Refusal

TEXT = st.text('ab"\\[]{},: é\n', max_size=12)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | st.floats(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=25,
)


@pytest.fixture(autouse=True, scope="module")
def tiny_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "PIECE_BYTES", 11)
        patch.setattr(scanning, "_BLOCK_BYTES", 13)
        patch.setattr(responses, "_VALUES_AT_ONCE", 5)
        yield


@pytest.mark.slow
@settings(max_examples=150)
@given(VALUES, st.sampled_from([None, 0, 7]), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_any_value_is_read_whole(value, indent, encoding):
    body = json.dumps(value, indent=indent, ensure_ascii=False).encode(encoding)
    parsed = parse_body(body, 32)
    assert fully_parsed(parsed) == value
    if isinstance(value, list):
        assert len(parsed) == len(value)


@pytest.mark.slow
def test_damaged_text_is_refused_exactly_where_json_refuses_it():
    rng = random.Random(0)
    good = '{"x": [[1, 2], [3, 4], [ ], {}], "a\\"]": {"b": [10, "c,]", null]}, "d": [     ]}'
    refused = 0
    for _ in range(1500):
        text = list(good)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 1)] = rng.choice(["", *'[]{},:"\\ 1'])
        body = "".join(text).encode()
        try:
            expected = json.loads(body)
        except ValueError:
            refused += 1
            with pytest.raises(Refusal) as refusal:
                fully_parsed(parse_body(body, 32))
            assert refusal.value.status == 400
        else:
            assert fully_parsed(parse_body(body, 32)) == expected
    assert 500 < refused < 1450


@pytest.mark.parametrize(
    "value",
    [
        [[1, 2]] * 9 + [[0.5, 3]],
        [list(range(30)), list(range(30, 60))],
        [2**62 + 1, 3, -4, 5, 6, 7],
        [[True, False]] * 4,
        [[]] * 9,
    ],
)
def test_an_array_is_what_numpy_makes_of_the_list(value):
    parsed = parse_body(json.dumps(value).encode(), 32)
    assert isinstance(parsed, LargeArray)
    array, expected = to_numpy("x", parsed), np.asarray(value)
    assert (array.dtype, array.tolist()) == (expected.dtype, expected.tolist())


def test_null_is_nan():
    array = to_numpy("x", parse_body(b"[[1, 2], [3, 4], [null, 6]]", 32))
    np.testing.assert_array_equal(array, [[1, 2], [3, 4], [np.nan, 6]])


@pytest.mark.parametrize(
    ("last_rows", "message"),
    [
        ([[1]], "x[9] has 1 values, but x[0] has 2"),
        ([[1, "2"]], "x[9][1] is '2', which is not a number"),
        ([[1, {}]], "x[9][1] is {}, which is not a number"),
        ([[1, []]], "x[9][1] has 0 values, but x[9][0] has 1"),
        (["a long piece of text"], "x[9] is 'a long piece of text', which is not a number"),
    ],
)
def test_a_bad_row_is_named(last_rows, message):
    with pytest.raises(InputError) as error:
        to_numpy("x", parse_body(json.dumps([[1, 2]] * 9 + last_rows).encode(), 32))
    assert str(error.value) == message


def test_a_length_is_known_without_parsing(monkeypatch):
    parsed = parse_body(json.dumps({"x": [[1, 2]] * 50, "ends": [[0] * 40] * 2}).encode(), 32)
    monkeypatch.delattr(parsing, "parse_json")
    assert (len(parsed["x"]), len(parsed["ends"][0])) == (50, 40)


def test_limits_on_depth_and_on_lists_that_are_kept(monkeypatch):
    with pytest.raises(Refusal, match="limit of 8 levels"):
        parse_body(b"[" * 9 + b"]" * 9, 8)
    monkeypatch.setattr(parsing, "MAX_CONTAINERS", 20)
    assert to_numpy("x", parse_body(json.dumps([[1]] * 30).encode(), 8)).shape == (30, 1)
    graphs = parse_body(json.dumps([{"x": [1], "y": [2], "z": [3]}] * 30).encode(), 8)
    assert sum(len(graph) for graph in graphs) == 90
    with pytest.raises(Refusal, match="limit of 20 lists and objects"):
        fully_parsed(parse_body(json.dumps([{}] * 30).encode(), 8))


def test_a_large_answer_is_the_same_text_in_pieces():
    matrix = np.arange(48, dtype=np.float32).reshape(4, 12) / 7
    outputs = {"a": matrix, "b": matrix.T, "c": np.array(3), "d": np.zeros((9, 0))}
    labels = [np.array(["x", "y"])[:count] for count in (0, 1, 2) * 3]
    value = {"results": [{"id": None, "outputs": outputs}, {"prediction": labels}, {}, 1, 2]}
    pieces = asyncio.run(responses.encode_json(value))
    assert max(map(len, pieces)) < 120
    found, expected = json.loads(b"".join(pieces)), json.loads(to_json(value))
    transposed = [answer["results"][0]["outputs"].pop("b") for answer in (found, expected)]
    assert found == expected and np.array_equal(*np.float32(transposed))
