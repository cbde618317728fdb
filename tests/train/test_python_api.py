"""`gnnserve.train` as a program uses it, with graphs in memory."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.transforms import RandomLinkSplit

import toys
from gnnserve.graphs import Graph, InputError
from gnnserve.train import evaluate, load_recipe, train
from gnnserve.train.graph_tasks.survey import survey

TINY = {"model": {"layers": 1, "width": 8, "norm": "none"}, "training": {"epochs": 2}}


def as_data(graph):
    return Data(**{key: torch.tensor(value) for key, value in graph.items() if key != "id"})


def as_dataset(graphs):
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate([as_data(graph) for graph in graphs])
    return dataset


def test_importing_the_package_does_not_import_torch():
    script = "import sys, gnnserve.train; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.slow
def test_every_form_of_the_data_trains_the_same_model(tmp_path):
    splits = {"train": toys.graphs("edges", 12), "val": toys.graphs("edges", 4, seed=1)}
    for split, graphs in splits.items():
        toys.write_lines(tmp_path / f"{split}.jsonl", graphs)
    recipe = {"task": "edge_classification", **TINY}
    from_files = train(recipe, str(tmp_path), str(tmp_path / "files"), device="cpu")
    forms = {
        "dicts": list,
        "generator": lambda graphs: map(Graph.from_record, graphs),
        "dataset": as_dataset,
        "batch": lambda graphs: Batch.from_data_list([as_data(graph) for graph in graphs]),
    }
    for name, convert in forms.items():
        data = {split: convert(graphs) for split, graphs in splits.items()}
        assert train(recipe, data, tmp_path / name, device="cpu")["loss"] == from_files["loss"]
        scored = evaluate(str(tmp_path / name), convert(splits["val"]), device="cpu")
        assert (scored.count, scored.metrics["loss"]) == (4, from_files["loss"])


@pytest.mark.parametrize("y", [torch.tensor(1), torch.tensor([1]), torch.tensor([[1.0]])])
def test_a_graphs_label_in_each_of_pygs_shapes(y):
    graphs = [Data(torch.ones(2, 1), torch.tensor([[0], [1]]), y=y * n) for n in (0, 1)]
    for task in ("graph_classification", "graph_regression"):
        _, training, _ = survey(load_recipe({"task": task}), {"train": graphs, "valid": graphs})
        assert [example.y.item() for example in training] == [0, 1]


def test_pygs_link_split_keeps_its_negatives():
    torch.manual_seed(0)
    graph = Data(torch.randn(30, 2), torch.randint(30, (2, 60)), y=torch.zeros(30))
    parts = dict(zip(("train", "val", "test"), RandomLinkSplit()(graph), strict=True))
    _, _, (validation,) = survey(load_recipe({"task": "link_prediction"}), parts)
    assert validation.y.tolist() == parts["val"].edge_label.tolist() and 0 in validation.y


def test_networkx_graphs_keep_their_attributes_names():
    graph = nx.path_graph(2)
    nx.set_node_attributes(graph, {0: {"mass": 1.5, "y": "a"}, 1: {"mass": 2.5, "y": "b"}})
    spec, _, _ = survey(
        load_recipe({"task": "node_classification"}), {"train": graph, "val": graph}
    )
    assert (spec.schema.inputs["x"].columns, spec.classes) == (("mass",), ["a", "b"])


@pytest.mark.parametrize(
    ("task", "data", "cause"),
    [
        ("node_classification", {"training": []}, "data has the key 'training'"),
        ("node_classification", [HeteroData()], r"data\[0\]: expected .* not HeteroData"),
        ("node_classification", {"train": [{"edge_index": []}]}, r"data\['train'\]\[0\]: x is"),
        ("field_extraction", [], "takes the path of a folder"),
    ],
)
def test_bad_data_in_memory_is_named(task, data, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train({"task": task}, data, tmp_path / "run", device="cpu")


def test_a_recipe_from_python_values_is_not_changed_in_place():
    table = {"task": "node_classification", "model": {"norm": ("graph", "batch")}}
    recipe = load_recipe(table, {"model.width": np.int64(8)})
    assert recipe == load_recipe(table, ["model.width=8"]) and recipe.model.width == 8
    assert table["model"] == {"norm": ("graph", "batch")}
