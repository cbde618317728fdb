"""Splitting a merged batch, against graphs that are merged here by hand."""

import numpy as np
import pytest

from gnnserve.graphs import InputError, Schema, TensorSpec
from gnnserve.graphs.schema import Role
from gnnserve.serve.open_inference.merged_batch import MergedBatch, count_graphs


def spec(role, shape, *indexes):
    return TensorSpec("int64", shape, role=role, indexes=indexes)


SCHEMA = Schema(
    {
        "age": TensorSpec("float32", ("user",)),
        "series": TensorSpec("float32", (3, "movie")),
        "rates": spec(Role.INDEX, (2, "ratings"), "user", "movie"),
        "reverse": spec(Role.INDEX, ("ratings",), "ratings"),
        "rowptr": spec(Role.OFFSETS, ("user + 1",), "tags"),
        "tag": spec(Role.INDEX, ("tags",), 7),
        "heat": TensorSpec("float32", ("graphs", 1)),
        "batch": spec(Role.BATCH, ("user",), "user"),
        "ptr": spec(Role.PTR, ("graphs + 1",), "movie"),
        "movies": spec(Role.SIZE, (), "movie"),
    },
    {"score": TensorSpec("float32", ("ratings",))},
)


def graph(rng):
    users, movies, ratings = rng.integers(1, 5), rng.integers(1, 4), rng.integers(0, 6)
    rowptr = np.cumsum([0, *rng.integers(0, 3, users)])
    return {
        "age": rng.random(users),
        "series": rng.random((3, movies)),
        "rates": np.stack([rng.integers(0, users, ratings), rng.integers(0, movies, ratings)]),
        "reverse": rng.permutation(ratings),
        "rowptr": rowptr,
        "tag": rng.integers(0, 7, rowptr[-1]),
        "heat": rng.random((1, 1)),
        "batch": np.zeros(users, int),
        "ptr": np.array([0, movies]),
        "movies": np.array(movies),
    }


def merged(graphs):
    parts = {name: [] for name in SCHEMA.inputs} | {"rowptr": [[0]], "ptr": [[0]]}
    users = movies = ratings = tags = 0
    for number, one in enumerate(graphs):
        shifted = one | {
            "rates": one["rates"] + [[users], [movies]],
            "reverse": one["reverse"] + ratings,
            "rowptr": one["rowptr"][1:] + tags,
            "batch": one["batch"] + number,
            "ptr": one["ptr"][1:] + movies,
        }
        for name, array in shifted.items():
            parts[name].append(array)
        users, movies = users + len(one["age"]), movies + one["movies"]
        ratings, tags = ratings + len(one["reverse"]), tags + len(one["tag"])
    del parts["movies"]
    arrays = {n: np.concatenate(p, axis=int(n in ("series", "rates"))) for n, p in parts.items()}
    return arrays | {"movies": np.array(movies)}


def split(arrays):
    return MergedBatch(arrays, SCHEMA, count_graphs(arrays, SCHEMA), max_rows=1000)


@pytest.mark.parametrize("seed", range(20))
def test_the_graphs_come_back(seed):
    rng = np.random.default_rng(seed)
    graphs = [graph(rng) for _ in range(rng.integers(2, 6))]
    np.testing.assert_equal(split(merged(graphs)).graphs(), graphs)


def test_outputs_keep_the_order_of_shuffled_edges():
    rng = np.random.default_rng(0)
    arrays = merged([graph(rng) for _ in range(6)])
    order = rng.permutation(len(arrays["reverse"]))
    arrays["rates"] = arrays["rates"][:, order]
    arrays["reverse"] = order.argsort()[arrays["reverse"][order]]

    def score(one):
        users, movies = one["rates"]
        return one["age"][users] + one["series"][0, movies[one["reverse"]]]

    batch = split(arrays)
    found = batch.merge([score(one) for one in batch.graphs()], SCHEMA.outputs["score"])
    np.testing.assert_array_equal(found, score(arrays))


TWO = {
    "age": [0.5, 0.5, 0.5],
    "series": [[0.5, 0.5]] * 3,
    "rates": [[0, 2], [0, 1]],
    "batch": [0, 0, 1],
    "ptr": [0, 1, 2],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"rates": [[0, 2], [0, 0]]},
            "rates[1] puts row 1 of the ratings in graph 0, but rates[0]",
        ),
        ({"rates": [[0, 3], [0, 1]]}, "rates[0][1] is 3, but the batch has 3 user"),
        ({"rates": [[0, 2], [-1, 1]]}, "rates[1][0] is -1"),
        ({"rates": [[0.5, 2], [0, 1]]}, "rates must have an integer datatype"),
        ({"rates": [0, 2]}, "rates has the shape [2]"),
        ({"reverse": [1, 0]}, "reverse puts row 0 of the ratings in graph 1"),
        ({"age": [0.5]}, "age has 1 user, but batch has 3"),
        ({"batch": [0, -1, 1]}, "batch[1] is -1"),
        ({"batch": [0, 0, 2]}, "ptr has 2 graphs, but the batch has 3"),
        ({"ptr": [0, 2, 1]}, "ptr must start at 0 and never fall"),
        ({"ptr": [0, 1, 2**62]}, "ptr counts more rows than the limit of 1,000"),
        ({"rowptr": [0, 1]}, "rowptr has 1 user, but batch has 3"),
        ({"heat": [[0.5]]}, "heat has 1 graphs"),
        ({"movies": 5}, "movies has 5 movie, but ptr has 2"),
        ({"tag": [3]}, "nothing in it says which graph each of the tags"),
    ],
)
def test_a_bad_batch_is_named(change, message):
    with pytest.raises(InputError) as error:
        split({name: np.array(value) for name, value in (TWO | change).items()}).graphs()
    assert message in str(error.value)
