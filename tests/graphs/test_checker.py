"""The ways in which callers write a graph, and what they are told about a bad one."""

import logging
import pickle
import tracemalloc
from collections import namedtuple
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Batch as PygBatch
from torch_geometric.data import Data, HeteroData

from gnnserve.graphs import Batch, Graph, InputError, Role, Schema, TensorSpec, TooLargeError
from gnnserve.graphs.checker import Checker
from gnnserve.graphs.conversion import from_networkx

RATES = "user__rates__movie"
EDGE_TYPE = ("user", "rates", "movie")


def floats(*shape, **rules):
    return TensorSpec("float32", shape, **rules)


def index(*shape, into, role=Role.INDEX):
    return TensorSpec("int64", shape, role=role, indexes=into)


def check(inputs, graph, frozen=None, **limits):
    """Return the model's inputs as lists, as the service makes them."""
    schema = Schema(inputs, {})
    checker = Checker(schema.inputs, None, frozen or {}, warn_of_unused=True)
    arrays = checker.check(checker.finder.as_record(graph), **limits)
    return {name: array.tolist() for name, array in Batch([arrays], schema).inputs.items()}


PLAIN = {"x": floats("nodes", 1), "edge_index": TensorSpec("int64", (2, "edges"))}
PLAIN_GRAPH = {"x": [[1], [2], [3], [4]], "edge_index": [[0], [1]]}
HETERO = {
    "user.x": floats("user", 1),
    "movie.x": floats("movie", 2),
    f"{RATES}.edge_index": index(2, RATES, into=("user", "movie")),
}
HETERO_GRAPH = {
    "user": {"x": [[1], [2]]},
    "movie": {"x": [[3, 4]]},
    RATES: {"edge_index": [[1], [0]]},
}
DICTS = dict(
    zip(["x_dict.user", "x_dict.movie", f"edge_index_dict.{RATES}"], HETERO.values(), strict=True)
)
MOLECULE = {
    "z": TensorSpec("int64", ("atoms",), limits={0: 100}),
    "pos": floats("atoms", 2),
    "owner": index("atoms", into=("graphs",), role=Role.BATCH),
    "charge": floats("graphs", 1, allow_nan=True),
}
WATER = {"z": [8, 1], "pos": [[0, 0], [1, 0]], "charge": 0}
SPARSE = {
    "x": floats("nodes", 1),
    "adj.indices": index(2, "entries", into=("nodes", "nodes")),
    "adj.values": floats("entries"),
}
CSR = {
    "x": floats("nodes", 1),
    "ptr": index("nodes + 1", into=("edges",), role=Role.OFFSETS),
    "col": index("edges", into=("nodes",)),
}
CSR_GRAPH = {"x": [1, 2], "ptr": [0, 1, 3], "col": [1, 0, 1]}


def hetero_data():
    data = HeteroData()
    data["user"].x, data["movie"].x = torch.tensor([[1.0], [2.0]]), torch.tensor([[3.0, 4.0]])
    data[EDGE_TYPE].edge_index = torch.tensor([[1], [0]])
    return data


def test_typed_graphs_as_objects_arguments_and_json(caplog):
    data, wanted = hetero_data(), [[[1], [2]], [[3, 4]], [[1], [0]]]
    arguments = {"x_dict": data.x_dict, "edge_index_dict": data.edge_index_dict}
    one_in_a_batch = PygBatch.from_data_list([data])
    forms = [data, {"data": data}, HETERO_GRAPH, {"data": HETERO_GRAPH}, one_in_a_batch]
    for graph in (*forms, Graph.from_record(HETERO_GRAPH), dict(zip(HETERO, wanted, strict=True))):
        assert list(check(HETERO, graph).values()) == wanted
    for graph in (arguments, data, SimpleNamespace(**arguments), Graph(extras=arguments)):
        assert list(check(DICTS, graph).values()) == wanted
    assert not caplog.records


def test_a_data_beside_other_arguments_and_under_any_name():
    data = Data(x=torch.ones(1, 1), edge_index=torch.zeros(2, 0, dtype=torch.long))
    inputs = PLAIN | {"batch": TensorSpec("int64", ("nodes",)), "t": floats()}
    for name in ("data", "batch", "x"):
        found = check(inputs, {name: data, "t": torch.tensor(0.5)})
        assert found == {"x": [[1]], "edge_index": [[], []], "batch": [0], "t": 0.5}


def test_lists_objects_and_keys_with_dots():
    dotted = floats("nodes", path=("g", "a.b"))
    inputs = {"g.feats.0": floats("nodes"), "g.feats.1": floats("nodes"), "g.a.b": dotted}
    inner = {"feats": ([1], [2]), "a.b": [3]}
    for graph in ({"g": inner}, inner, {"g": SimpleNamespace(**inner)}, SimpleNamespace(**inner)):
        assert list(check(inputs, graph).values()) == [[1], [2], [3]]
    pair = namedtuple("Pair", "left right")([1], [2])
    assert check({"p.right": floats("nodes")}, {"p": pair}) == {"p.right": [2]}


def test_networkx_attributes_become_the_inputs_that_they_name():
    network = nx.Graph(charge=1)
    network.add_nodes_from([("O", {"z": 8, "pos": [0, 0]}), ("H", {"z": 1, "pos": [1, 0]})])
    network.add_edge("O", "H", order=2)
    inputs = MOLECULE | {"edge_index": index(2, "bonds", into=("atoms",)), "order": floats("bonds")}
    found = check(inputs, from_networkx(network, Schema(inputs, {})))
    bonds = {"edge_index": [[0, 1], [1, 0]], "order": [2, 2]}
    assert found == WATER | bonds | {"charge": [[1]], "owner": [0, 0]}


def test_a_checked_schema_can_be_sent_to_another_process():
    schema = Schema(PLAIN, {})
    wanted = schema.check(PLAIN_GRAPH)
    np.testing.assert_equal(pickle.loads(pickle.dumps(schema)).check(PLAIN_GRAPH), wanted)


def test_a_type_may_be_empty():
    for empty in ({"x": []}, []):
        found = check(HETERO, HETERO_GRAPH | {"movie": empty, RATES: {"edge_index": []}})
        assert list(found.values()) == [[[1], [2]], [], [[], []]]


def test_values_of_a_graph_need_no_axis_and_may_be_missing():
    for charge in (2, [2], [[2]], torch.tensor(2.0), np.float32(2)):
        assert check(MOLECULE, WATER | {"charge": charge})["charge"] == [[2]]
    for charge in ([None], (None,), np.ma.masked_all(1)):
        assert np.isnan(check(MOLECULE, WATER | {"charge": charge})["charge"]).all()


def test_a_sparse_matrix_of_any_library_is_sorted_and_summed():
    indices, values = [[2, 0, 2, 0], [1, 2, 1, 0]], [1.0, 2.0, 3.0, 5.0]
    coo = torch.sparse_coo_tensor(indices, values, (3, 3), check_invariants=True)
    scipy_coo = scipy.sparse.coo_array((values, indices), (3, 3))
    matrices = [coo, coo.to_sparse_csr(), coo.to_sparse_csc(), scipy_coo, scipy_coo.tocsc()]
    for adj in (*matrices, {"indices": indices, "values": values}):
        found = check(SPARSE, {"x": [1, 2, 3], "adj": adj})
        assert (found["adj.indices"], found["adj.values"]) == ([[0, 0, 2], [0, 2, 1]], [5, 2, 4])
    with pytest.raises(InputError, match="adj's shape gives a length of 3, but x has 4 nodes"):
        check(SPARSE, {"x": [1, 2, 3, 4], "adj": coo})


def test_a_sparse_tensor_without_values_has_ones():
    torch_sparse = pytest.importorskip("torch_sparse")
    adj = torch_sparse.SparseTensor.from_edge_index(torch.tensor([[1, 0], [0, 1]]))
    found = check(SPARSE, {"x": [1, 2], "adj": adj}, max_edges=2)
    assert (found["adj.indices"], found["adj.values"]) == ([[0, 1], [1, 0]], [1, 1])


def test_nodes_that_the_model_has_no_features_for_are_counted_as_pyg_does():
    inputs = {"edge_index": PLAIN["edge_index"], "batch": TensorSpec("int64", ("nodes",))}
    for count in ({"num_nodes": 3}, {"x": [[0]] * 3}, {"batch": [0, 0, 0]}):
        assert check(inputs, {"edge_index": [[0], [2]]} | count)["batch"] == [0, 0, 0]
    with pytest.raises(InputError, match="batch is missing, and nothing else tells the length"):
        check(inputs, {"edge_index": [[0], [2]]})
    with pytest.raises(TooLargeError, match="num_nodes gives a length of 1,000,000,000,000"):
        check(inputs, {"edge_index": [], "num_nodes": 10**12})
    del inputs["batch"]
    with pytest.raises(TooLargeError, match="has 100 nodes"):
        check(inputs, {"edge_index": [[0], [99]]}, max_nodes=99)


@pytest.mark.parametrize(
    ("inputs", "graph", "message"),
    [
        (HETERO, HETERO_GRAPH | {"movie": None}, "movie.x is missing"),
        (HETERO, HETERO_GRAPH | {"movie": [[3, 4]]}, "movie must be an object with x, not list"),
        (
            HETERO,
            HETERO_GRAPH | {RATES: {"edge_index": [[1], [1]]}},
            f"{RATES}.edge_index[1][0] is 1, but the graph has 1 movie node",
        ),
        (
            HETERO,
            {"user": [], "movie": [], RATES: []},
            "user.x and movie.x have no rows, but a graph needs at least one node",
        ),
        (
            MOLECULE,
            WATER | {"pos": [[0, 0]]},
            "pos has the shape [1, 2], but the model takes [atoms, 2], which here is [2, 2], "
            "as z has 2 atoms",
        ),
        (MOLECULE, WATER | {"z": [8, 100]}, "z[1] is 100, but must be from 0 to 99"),
        (MOLECULE, WATER | {"z": [-1, 1]}, "z[0] is -1, but must be from 0 to 99"),
        (MOLECULE, WATER | {"owner": [0]}, "owner gives a length of 1, but z has 2 atoms"),
        (MOLECULE, WATER | {"charge": np.inf}, "charge[0][0] is inf, not a finite float32"),
        (
            MOLECULE,
            WATER | {"pos": [[0, None], [0, 0]]},
            "pos[0][1] is null, which is not a number",
        ),
        (CSR, CSR_GRAPH | {"ptr": [1, 1, 3]}, "ptr[0] is 1, but offsets must start at 0"),
        (CSR, CSR_GRAPH | {"ptr": [0, 4, 3]}, "ptr[2] is 3, below the offset before it"),
        (
            CSR,
            CSR_GRAPH | {"ptr": [0, 1, 2]},
            "ptr[2] is 2, but offsets must end where col has 3 edges",
        ),
        (
            SPARSE,
            {"x": [1], "adj": np.eye(1)},
            "adj must be a sparse matrix, or an object with indices, values, not ndarray",
        ),
        (PLAIN, PLAIN_GRAPH | {"x": [[1], "ab"]}, "x[1] has 2 values, but x[0] has 1"),
        (PLAIN, {"graphs": [PLAIN_GRAPH]}, 'this holds several graphs: pass its "graphs"'),
        (PLAIN, "g.json", "expected a Graph, a dict, a PyG Data or a NetworkX graph, not str"),
    ],
)
def test_bad_input_is_named_by_path_and_position(inputs, graph, message):
    with pytest.raises(InputError) as raised:
        check(inputs, graph)
    assert str(raised.value) == message


@pytest.mark.parametrize("inputs", [PLAIN, PLAIN | {"batch": TensorSpec("int64", ("nodes",))}])
def test_several_graphs_are_never_answered_as_one(inputs):
    for structure in ({"batch": [0, 0, 1, 1]}, {"ptr": [0, 2, 4]}):
        for graph in (PLAIN_GRAPH | structure, Graph.from_record(PLAIN_GRAPH | structure)):
            with pytest.raises(InputError, match="more than one graph"):
                check(inputs, graph)
    with pytest.raises(InputError, match="this is a PyG Batch"):
        check(HETERO, {"data": PygBatch.from_data_list([hetero_data()] * 2)})
    with pytest.raises(InputError, match=r"user.batch\[1\] is 1"):
        check(HETERO, HETERO_GRAPH | {"user": {"x": [1, 2], "batch": [0, 1]}})
    for harmless in ([0, 0, 0, 0], "March", 7):
        assert check(inputs, PLAIN_GRAPH | {"batch": harmless}) == check(inputs, PLAIN_GRAPH)


def test_each_unused_array_gets_one_warning(caplog):
    checker = Checker(Schema(PLAIN, {}).inputs, None, {}, warn_of_unused=True)
    quiet = {"y": [1], "edge_label": [1], "val_mask": [True], "n_id": [4], "names": ["a"], "k": 2}
    with caplog.at_level(logging.WARNING):
        for _ in range(3):
            checker.check(PLAIN_GRAPH | quiet | {"edge_weight": [0.5], "pos": torch.ones(4, 2)})
        assert [message.split()[0] for message in caplog.messages] == ["'edge_weight'", "'pos'"]
        checker.check(PLAIN_GRAPH | {f"key\n{number}": [1] for number in range(1000)})
    assert len(caplog.messages) == 32 and not any("\n" in line for line in caplog.messages)


def test_a_frozen_argument_may_only_be_repeated():
    frozen = {"k": 3, "options.rate": 0.1}
    for same in ({}, {"k": torch.tensor(3)}, {"options": {"rate": np.float32(0.1)}}):
        assert check(PLAIN, PLAIN_GRAPH | same, frozen) == PLAIN_GRAPH
    with pytest.raises(InputError, match="k is 5, but the model was exported with 3"):
        check(PLAIN, PLAIN_GRAPH | {"k": 5}, frozen)
    with pytest.raises(InputError, match=r"options.rate is \[0.1, 0.1\]"):
        check(PLAIN, PLAIN_GRAPH | {"options": {"rate": [0.1, 0.1]}}, frozen)


def test_limits_count_all_types():
    inputs = HETERO | {"follows": index(2, "follows", into=("user",))}
    graph = HETERO_GRAPH | {"follows": [[0], [1]]}
    assert check(inputs, graph, max_nodes=3, max_edges=2)
    with pytest.raises(TooLargeError, match="has 3 nodes, past the limit of 2"):
        check(inputs, graph, max_nodes=2)
    with pytest.raises(TooLargeError, match="has 2 edges, past the limit of 1"):
        check(inputs, graph, max_edges=1)


def test_edges_that_are_pointed_to_are_still_edges():
    inputs = PLAIN | {
        "edge_index": index(2, "bonds", into=("nodes",)),
        "reverse": index("bonds", into=("bonds",)),
        "first": index("triplets", into=("bonds",)),
        "cluster": index("nodes", into=("groups",)),
        "centres": floats("groups", 3),
    }
    axes = Schema(inputs, {}).axes
    assert (set(axes.nodes), set(axes.edges)) == ({"nodes", "groups"}, {"bonds", "triplets"})


@pytest.mark.parametrize("row", [lambda value: value, lambda value: [value]])
def test_one_long_string_among_numbers_takes_no_memory(row):
    graph = PLAIN_GRAPH | {"x": [row(1)] * 5000 + [row("a" * 5000)]}
    tracemalloc.start()
    with pytest.raises(InputError, match=r"x\[5000\].* is 'aaa.*not a number"):
        check(PLAIN, graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21
