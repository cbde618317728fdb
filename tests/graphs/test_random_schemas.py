"""Checking, merging and splitting on random schemas, held against a slow reference."""

import os
from dataclasses import replace
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location

import numpy as np
import pytest

import random_schemas as reference
from gnnserve.base.json_text import parse_json, to_json
from gnnserve.graphs import Batch, InputError, Schema, TensorSpec, quick
from gnnserve.graphs.checking import GraphCheck, SizeLimits
from gnnserve.graphs.examples import example_arrays, example_graph
from random_schemas import pick, random_graph, random_schema

if path := os.environ.get("COMPILED_UNDER_TEST"):  # A build with sanitizers.
    quick._COMPILED = module_from_spec(spec_from_file_location("_compiled", path))

HARD_VALUES = [-1, 0, 1, 2, 3, 4, 5, 6, 7, 2**31, -(2**40), 0.5, 1e39, np.nan, np.inf]


def cases(count, mergeable=False):
    for seed in range(count):
        random = np.random.default_rng(seed)
        yield random, random_schema(random, mergeable)


def careful_check(schema, graph):
    return GraphCheck(schema.inputs, schema.axes, [], SizeLimits()).run(graph)


def outcome(check, graph):
    try:
        return check(graph)
    except InputError as error:
        return str(error)


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name, array in wanted.items():
        np.testing.assert_array_equal(found[name], array, name, strict=True)


def damaged(random, array):
    """Return `array` with one value changed, or one dimension a row longer or shorter."""
    if array.size and (array.ndim == 0 or random.random() < 0.7):
        value = pick(random, HARD_VALUES)
        array = array.astype(np.result_type(array, np.array(value)))
        array.flat[random.integers(array.size)] = value
        return array
    shape = list(array.shape)
    dim = random.integers(len(shape))
    shape[dim] += pick(random, [1, -1]) if shape[dim] > 1 else 1
    return np.resize(array, shape)


def test_a_good_graph_gives_the_same_inputs_however_it_is_written():
    for random, schema in cases(60):
        graph, sizes = random_graph(random, schema)
        required = {name: graph[name] for name in schema.required_inputs()}
        as_json = parse_json(to_json({name: a.tolist() for name, a in required.items()}))
        checked = [schema.check(form) for form in (graph, required, reference.nested(as_json))]
        checked += [careful_check(schema, form) for form in (graph, required, as_json)]
        for arrays in checked:
            assert_same(Batch([arrays], schema).inputs, graph)
            assert schema.sizes(arrays).items() <= sizes.items()
        assert quick.quick_check(schema.inputs, schema.axes, None)(graph) is not None


@pytest.mark.slow
def test_a_damaged_graph_is_refused_exactly_when_the_reference_refuses_it():
    refusals = 0
    for random, schema in cases(120):
        good, _ = random_graph(random, schema)
        for _ in range(8):
            name = pick(random, list(good))
            graph = good | {name: damaged(random, good[name])}
            careful, fast = (
                outcome(partial(careful_check, schema), graph),
                outcome(schema.check, graph),
            )
            if reference.is_valid(schema, graph):
                assert_same(fast, careful)
            elif graph[name].size:  # An empty array may be written in any shape.
                assert isinstance(careful, str) and fast == careful, (name, graph)
                refusals += 1
            lists = {key: array.tolist() for key, array in graph.items()}
            is_refused = isinstance(outcome(schema.check, lists), str)
            assert is_refused == isinstance(outcome(partial(careful_check, schema), lists), str)
    assert 400 < refusals < 900


@pytest.mark.parametrize("is_built", [True, False])
def test_a_batch_is_what_the_reference_merges_and_splits_again(is_built, monkeypatch):
    monkeypatch.setattr(quick, "_COMPILED", is_built and quick._COMPILED)
    for random, schema in cases(50, mergeable=True):
        echoed = {n: s for n, s in schema.inputs.items() if s.role == "values"}
        schema = replace(schema, outputs=echoed)
        assert schema.merge_obstacle() is None
        drawn = [random_graph(random, schema) for _ in range(random.integers(2, 5))]
        graphs, sizes = zip(*drawn, strict=True)
        batch = Batch([schema.check(graph) for graph in graphs], schema)
        assert_same(batch.inputs, reference.merged(schema, graphs, sizes))
        parts = batch.split({name: batch.inputs[name] for name in echoed})
        for part, graph in zip(parts, graphs, strict=True):
            assert_same(part, {name: graph[name] for name in echoed})


def test_every_schema_survives_json_and_has_a_valid_example():
    for random, schema in cases(80):
        assert Schema.from_json(parse_json(to_json(schema.to_json()))) == schema
        size = int(random.integers(1, 4))
        arrays = schema.check(parse_json(to_json(example_graph(schema, size))))
        assert_same(arrays, example_arrays(schema, size))
        assert reference.is_valid(schema, Batch([arrays], schema).inputs)


@pytest.mark.parametrize(
    ("inputs", "output", "cause"),
    [
        ({"adj": ("nodes", "nodes")}, ("nodes",), "the input adj"),
        ({"cutoff": ()}, ("nodes",), "the input cutoff"),
        ({"extra": ("nodes + 1",)}, ("nodes",), "an entry for each of the nodes"),
        ({}, (3,), "the output out"),
        ({}, ("any", 3), "does not follow an axis"),
    ],
)
def test_shapes_that_cannot_be_merged_are_named(inputs, output, cause):
    specs = {n: TensorSpec("float32", shape) for n, shape in ({"x": ("nodes",)} | inputs).items()}
    assert cause in Schema(specs, {"out": TensorSpec("float32", output)}).merge_obstacle()
