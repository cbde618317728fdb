"""What export works out about a module's inputs. Nothing here is traced, so it is quick."""

import dataclasses
from collections import namedtuple

import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData

from gnnserve.export import ExportError
from gnnserve.export.inputs.calling import private_copy
from gnnserve.export.inputs.examples import read_examples
from gnnserve.export.inputs.inference import Hints
from gnnserve.export.inputs.planning import Planner
from gnnserve.export.inputs.samplers import JoinedExamples, RandomGraphs
from gnnserve.export.inputs.trials import add_further_trials, first_trials
from gnnserve.graphs import Graph, Schema


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function
        self.table = nn.Embedding(12, 3)


def plan_of(function, *examples, **hints):
    module = private_copy(function if isinstance(function, nn.Module) else Function(function))
    return next(Planner(module, read_examples(module, examples), Hints(**hints)).plans())


def summary(plan):
    """Each input as `shape`, or as `(shape, role, targets)` if it refers to an axis."""
    return {
        name: (spec.shape, spec.role, spec.indexes) if spec.indexes else spec.shape
        for name, spec in plan.signature.specs.items()
    }


def index(high, *shape):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(sum(shape)))


def gathered(rows, source, target, like):
    return torch.zeros_like(like).index_add(0, target, rows[source])


def test_indices_into_edges_and_triplets_under_any_names():
    def model(atoms, bonds, ends, reverse, first, second):
        messages = bonds + atoms[ends[0]] - bonds[reverse]
        return gathered(messages, first, second, messages)

    example = {
        "atoms": torch.randn(7, 3),
        "bonds": torch.randn(10, 3),
        "ends": index(7, 2, 10),
        "reverse": index(10, 10),
        "first": index(10, 23),
        "second": index(10, 23).flip(0),
    }
    found = summary(plan_of(model, example))
    atoms, bonds, triplets = found["atoms"][0], found["bonds"][0], found["first"][0][0]
    assert len({atoms, bonds, triplets}) == 3
    assert found["ends"] == ((2, bonds), "index", (atoms, atoms))
    assert found["reverse"] == ((bonds,), "index", (bonds,))
    assert found["first"] == found["second"] == ((triplets,), "index", (bonds,))


def test_equal_counts_are_told_apart_by_running_the_module():
    def model(x, edge_index, cost, gain):
        return x.index_add(0, edge_index[1], cost) * gain

    rows = {name: torch.randn(6, 4) for name in ("x", "cost", "gain")}
    found = summary(plan_of(model, rows | {"edge_index": index(6, 2, 6)}))
    assert (found["cost"], found["gain"]) == (("edges", 4), ("nodes", 4))


def test_two_sides_of_equal_size_are_told_apart():
    def model(users, items, rates):
        return gathered(users, rates[0], rates[1], items)

    example = {"users": torch.randn(5, 2), "items": torch.randn(5, 2), "rates": index(5, 2, 9)}
    dims = {"users": {0: "user"}, "items": {0: "movie"}}
    assert summary(plan_of(model, example, dims=dims))["rates"][2] == ("user", "movie")


def test_further_examples_show_which_axes_and_integers_vary():
    def model(series, take, steps):
        return series[:take].mean(1) * steps

    first = {"series": torch.randn(9, 5, 2), "take": 3, "steps": 2}
    alone = plan_of(model, first)
    assert summary(alone) == {"series": ("nodes", 5, 2)}
    both = plan_of(model, first, {"series": torch.randn(7, 4, 2), "take": 4, "steps": 2})
    assert summary(both) == {"series": ("nodes", "series axis 1", 2), "take": ()}


def test_values_for_each_graph_counts_and_offsets():
    def model(h, u, n_node, rowptr, col, scale):
        owner = torch.repeat_interleave(n_node)
        row = torch.repeat_interleave(rowptr.diff())
        return gathered(h, col, row, h) * u[owner] * scale

    example = {
        "h": torch.randn(7, 4),
        "u": torch.randn(2, 4),
        "n_node": torch.tensor([3, 4]),
        "rowptr": torch.tensor([0, 2, 3, 3, 5, 6, 8, 9]),
        "col": index(7, 9),
        "scale": torch.rand(4),
    }
    assert summary(plan_of(model, example)) == {
        "h": ("nodes", 4),
        "u": ("graphs", 4),
        "n_node": (("graphs",), "counts", ("nodes",)),
        "rowptr": (("nodes + 1",), "offsets", ("edges",)),
        "col": (("edges",), "index", ("nodes",)),
        "scale": (4,),
    }


def test_a_batch_vector_and_a_dense_adjacency_under_other_names():
    def model(h, a, molecule):
        return h.new_zeros(int(molecule.max()) + 1, 3).index_add(0, molecule, a @ h)

    example = {"h": torch.randn(6, 3), "a": torch.rand(6, 6), "molecule": torch.arange(6) // 3}
    found = summary(plan_of(model, example))
    assert found["a"] == ("nodes", "nodes")
    assert found["molecule"] == (("nodes",), "batch", ("graphs",))


def test_columns_that_select_from_a_table_get_its_size_as_their_limit():
    class Model(Function):
        def __init__(self):
            super().__init__(self.run)

        def run(self, x, edge_index):
            return self.table(x[:, 1].long()) + x[:, :1]

    x = torch.stack([torch.randn(8), index(12, 8).float()], 1)
    plan = plan_of(Model(), {"x": x, "edge_index": index(8, 2, 5)})
    assert plan.signature.specs["x"].limits == {1: 12}
    trials = first_trials(plan)
    add_further_trials(trials)
    assert trials.takes_noise and not trials.skipped


Ends = namedtuple("Ends", "source target")


@dataclasses.dataclass(frozen=True, slots=True)
class Molecule:
    atoms: torch.Tensor
    ends: Ends
    label: torch.Tensor


def test_nested_arguments_are_named_by_their_paths():
    def model(molecule, extra):
        assert isinstance(molecule, Molecule)
        summed = gathered(molecule.atoms, *molecule.ends, molecule.atoms)
        return summed + extra["a.b"][0]

    molecule = Molecule(torch.randn(5, 2), Ends(index(5, 8), index(5, 8).flip(0)), torch.ones(1))
    plan = plan_of(model, {"molecule": molecule, "extra": {"a.b": [torch.randn(5, 2)]}})
    names = ["molecule.atoms", "molecule.ends.source", "molecule.ends.target", "extra.a.b.0"]
    assert list(plan.signature.specs) == names
    assert plan.signature.specs["extra.a.b.0"].path == ("extra", "a.b", "0")


def typed(users, movies):
    data = HeteroData()
    data["user"].num_nodes = users
    data["movie"].x, data["movie"].y = torch.randn(movies, 2), torch.zeros(movies)
    data["movie", "seen", "user"].edge_index = torch.stack([index(movies, 7), index(users, 7)])
    return data


def test_a_type_with_no_features_is_counted_by_an_integer():
    def model(data):
        source, target = data["seen"].edge_index
        return gathered(data["movie"].x, source, target, torch.zeros(data["user"].num_nodes, 2))

    assert summary(plan_of(model, typed(4, 4))) == {
        "user.num_nodes": ((), "size", ("user",)),
        "movie.x": ("movie", 2),
        "movie__seen__user.edge_index": ((2, "movie__seen__user"), "index", ("movie", "user")),
    }


def test_only_what_is_read_from_a_data_object_becomes_an_input():
    def model(data):
        data = data.to("cpu")
        weight = getattr(data, "edge_weight", None)
        rows = data.x[data.edge_index[0]] * (1 if weight is None else weight[:, None])
        return rows[: data.batch_size]

    data = Data(torch.randn(6, 2), index(6, 2, 9), y=torch.zeros(6), edge_weight=torch.ones(9))
    data.batch_size, data.fold, data.name = 4, 3, "a"
    assert list(summary(plan_of(model, data))) == ["x", "edge_index", "edge_weight", "batch_size"]


def test_the_number_of_graphs_in_a_batch_follows_the_inputs():
    def model(data):
        return data.x.new_zeros(data.num_graphs, 2).index_add(0, data.batch, data.x)

    batch = Batch.from_data_list([Data(torch.randn(nodes, 2)) for nodes in (3, 4)])
    assert plan_of(model, batch).signature.counts == {"num_graphs": "graphs"}


def test_a_module_that_needs_paired_edges_is_tried_on_copies_of_the_example():
    def model(x, edge_index):
        assert (edge_index[0, ::2] == edge_index[1, 1::2]).all()
        return x[edge_index[0]]

    plan = plan_of(model, {"x": torch.randn(3, 2), "edge_index": torch.tensor([[0, 1], [1, 0]])})
    assert isinstance(plan.sampler, JoinedExamples) and "edge_index[0, ::2]" in plan.rejection


@pytest.mark.slow
def test_trials_of_a_costly_module_are_small():
    def rows(model):
        trials = first_trials(plan_of(model, {"clouds": torch.randn(2, 300, 3)}))
        add_further_trials(trials)
        return len(trials.cases["enough work for several threads"].inputs["clouds"])

    assert rows(lambda clouds: clouds.sum(1)) == 722
    assert rows(lambda clouds: (clouds[:, None] - clouds[:, :, None]).abs().sum((1, 2))) < 100


def test_every_random_graph_passes_the_schemas_own_check():
    def model(x_dict, edge_index_dict, adj, reverse):
        source, target = edge_index_dict["a", "to", "b"]
        return gathered(adj @ x_dict["a"], source[reverse], target, x_dict["b"])

    example = {
        "x_dict": {"a": torch.randn(5, 2), "b": torch.randn(4, 2)},
        "edge_index_dict": {("a", "to", "b"): torch.stack([index(5, 9), index(4, 9)])},
        "adj": torch.eye(5).roll(1, 0).add(torch.eye(5)).to_sparse_csr(),
        "reverse": index(9, 9),
    }
    plan = plan_of(model, example)
    trials = first_trials(plan)
    add_further_trials(trials)
    assert isinstance(plan.sampler, RandomGraphs) and not trials.skipped
    assert len(trials.cases["a type with no nodes"].inputs["x_dict.b"]) == 0
    for trial in trials.cases.values():
        checked = Schema(plan.signature.specs, {}).check(Graph.from_record(trial.inputs))
        assert all((checked[name] == t.numpy()).all() for name, t in trial.inputs.items())


GRAPH = {"x": torch.randn(6, 2), "edge_index": index(6, 2, 9), "gain": 0.5}


@pytest.mark.parametrize(
    ("further", "hints", "message"),
    [
        ([{"x": GRAPH["x"], "gain": 0.5}], {}, r"examples\[0\] has no edge_index"),
        ([GRAPH | {"x": torch.zeros(6)}], {}, "x is a 2-dimensional float32 tensor in the example"),
        ([GRAPH | {"gain": 2.0}], {}, "gain is 0.5 in the example, but 2.0"),
        ([GRAPH | {"x": torch.zeros(2, 2)}], {}, r"fails on examples\[0\]"),
        ([], {"dims": {"y": {}}}, "dims names y"),
        ([], {"indexes": {"edge_index": "atoms"}}, "but the axes are nodes, edges"),
        ([], {"indexes": {"edge_index": ["nodes"] * 3}}, "one for each of its rows"),
        ([], {"allow_nan": ["z"]}, "allow_nan names z"),
    ],
)
def test_mistakes_in_examples_and_hints_are_named(further, hints, message):
    with pytest.raises(ExportError, match=message):
        plan_of(lambda x, edge_index, gain: x[edge_index[0]] * gain, GRAPH, *further, **hints)


def test_dgl_is_refused_by_name():
    graph = type("DGLGraph", (), {"__module__": "dgl.heterograph"})()
    with pytest.raises(ExportError, match="DGL is not supported"):
        plan_of(lambda graph, x: x, {"graph": graph, "x": torch.ones(2, 2)})
