"""A stored graph's answers, against those of the whole changed graph in torch."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg

import dense
import toys
from gnnserve.export import export_model
from gnnserve.graphs import InputError, TooLargeError
from gnnserve.runtime import Predictor, StoredGraph
from gnnserve.runtime.metadata import ReceptiveField
from stored_workloads import UNTYPED, exported, power_law_graph, rows_of

pytestmark = pytest.mark.slow

WIDTH = 4
HOPS = {"GCN": 3, "SAGE": 2, "GAT": 2, "DiagGCN": 3, "typed SAGE": 2}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    @cache
    def make(name):
        path = tmp_path_factory.mktemp("model") / "m.onnx"
        return exported(name, WIDTH, path), Predictor(path, "cpu", 1)

    return make


def both_ways_of_running(stored, nodes=None, pairs=None, add=None):
    query = stored.check(nodes, pairs, add, None)
    answers = stored.run_on_cut(query), stored.run_on_whole_graph(query)
    assert answers[0] is not None
    return answers


@pytest.mark.parametrize("name", HOPS)
def test_old_and_new_nodes_get_the_answers_of_the_whole_graph(name, model, tmp_path):
    module, predictor = model(name)
    assert predictor.model.metadata.receptive_field == ReceptiveField(HOPS[name], "in")
    for seed, (nodes, edges) in enumerate([(5, 0), (10, 30), (60, 300), (900, 1800)]):
        random = np.random.default_rng(seed)
        graph = power_law_graph(nodes, edges, WIDTH, "typed" in name, seed)
        stored = StoredGraph(predictor, graph.save(tmp_path / f"{seed}.npz"))
        for count in (1, 1, 2, 3):
            add = graph.random_additions(random, count)
            for node_type, expected in graph.with_added(add).scores(module).items():
                asked = [node["id"] for node in add["nodes"][node_type]]
                asked += random.integers(len(expected), size=3).tolist()
                for answer in both_ways_of_running(stored, {node_type: asked}, add=add):
                    assert answer.nodes == {node_type: asked} and len(answer.outputs) == 1
                    dense.assert_close(rows_of(answer.outputs, node_type), expected[asked])
        for node_type, expected in graph.scores(module).items():  # No query has left a trace.
            asked = random.permutation(len(expected))
            answer = stored.query({node_type: asked})
            dense.assert_close(rows_of(answer["outputs"], node_type), expected[asked])


def test_queries_at_once_do_not_see_each_other(model, tmp_path):
    graph = power_law_graph(300, 900, WIDTH)
    stored = StoredGraph(model("SAGE")[1], graph.save(tmp_path / "g.npz"))
    adds = [graph.random_additions(np.random.default_rng(seed), 2) for seed in range(40)]

    def ask(add):
        return stored.query([300, 301], add=add).outputs["output"].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, adds)) == list(map(ask, adds))


def star(folder, leaves):
    """Node 0 has an edge from each of its leaves, which all have the same features."""
    graph = power_law_graph(leaves + 1, 0, WIDTH)
    graph.x["nodes"][1:] = 0.5
    graph.edges[UNTYPED[0]] = np.stack([np.arange(1, leaves + 1), np.zeros(leaves, int)])
    return graph.save(folder / "star.npz")


BESIDE_THE_HUB = {
    "nodes": ["new"],
    "add": {"nodes": [{"id": "new", "x": [1] * WIDTH}], "edges": [{"source": 0, "target": "new"}]},
}


@pytest.mark.parametrize("limit", ["nodes", "edges"])
def test_a_hub_is_refused_unless_it_is_sampled(limit, model, tmp_path):
    predictor, path = model("SAGE")[1], star(tmp_path, 3000)
    stored = StoredGraph(predictor, path, **{f"max_{limit}": 50})
    reason = f"limit of 50 {limit}: the model sees 2 hops.* node 0 has 3,000 edges.*fanout"
    with pytest.raises(TooLargeError, match=reason):
        stored.query(**BESIDE_THE_HUB)
    assert stored.query([0]).keys() == {"nodes", "outputs"}

    unlimited = StoredGraph(predictor, path)
    assert unlimited.run_on_cut(unlimited.check(["new"], None, BESIDE_THE_HUB["add"], None)) is None
    exact = unlimited.query(**BESIDE_THE_HUB)
    sampled = stored.query(**BESIDE_THE_HUB, fanout=10)
    assert sampled["approximate"] is True and "approximate" not in exact
    dense.assert_close(sampled.outputs["output"], exact.outputs["output"])  # A mean of equals.
    assert unlimited.query(**BESIDE_THE_HUB, fanout=3000)["approximate"] is False


TYPED_TABLES = {
    "nodes/user.csv": "id,a,b,c,d\nann,1,2,3,4\n007,0,1,0,1\n",
    "nodes/Shop.tsv": "ID\ta\tb\tc\td\nann\t-1\t0\t2\t0\n",
    "edges/user__knows__user.csv": "source,target\n007,ann\n",
    "edges/user__pays__shop.csv": "target,source\nann,007\n",
    "edges/shop__paid_by__user.csv": "source,target\n",
}


def write_tables(folder, tables):
    for name, text in tables.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if text is not None:
            (folder / name).write_text(text)
    return folder


def test_typed_tables_and_their_faults(model, tmp_path_factory):
    def stored(changes):
        folder = write_tables(tmp_path_factory.mktemp("tables"), TYPED_TABLES | changes)
        return StoredGraph(predictor, folder)

    module, predictor = model("typed SAGE")
    graph = power_law_graph(5, 0, WIDTH, is_typed=True)
    graph.x = {
        "user": np.float32([[1, 2, 3, 4], [0, 1, 0, 1]]),
        "shop": np.float32([[-1, 0, 2, 0]]),
    }
    graph.edges["user", "knows", "user"] = graph.edges["user", "pays", "shop"] = np.array(
        [[1], [0]]
    )
    expected, good = graph.scores(module), stored({})
    answer = good.query({"shop": ["ann"], "user": ["007", "ann"]})
    dense.assert_close(answer.outputs["user"], expected["user"][::-1])
    dense.assert_close(answer.outputs["shop"], expected["shop"])

    for query, reason in [
        (
            {"nodes": ["ann"]},
            "nodes must be an object keyed by type, and the types are: user, shop",
        ),
        ({"nodes": {"card": []}}, "has the type 'card'"),
        ({"nodes": {"shop": ["007"]}}, r"nodes.shop\[0\] is '007', but no shop node has"),
    ]:
        with pytest.raises(InputError, match=reason):
            good.query(**query)
    pays = "edges/user__pays__shop.csv"
    for changes, reason in [
        ({pays: None}, "found no table user__pays__shop.csv"),
        ({pays: "source,target\nann,007\n"}, "csv:2: the target, '007', is not among the shop"),
        ({"nodes/user.csv": "id,a,b,c,d\nu,1,2,3,4\nu,1,2,3,4\n"}, "csv:3: the id 'u' is used"),
        ({"nodes/user.csv": "id,a,b,c,d\nu,1,2,,4\n"}, "csv:2: c is empty"),
        ({"nodes/user.csv": "id,a\nu,1\n"}, "takes 4 feature columns, but the table has 1"),
        ({"nodes/user.tsv": ""}, "keep only one of user.csv and user.tsv"),
    ]:
        with pytest.raises(InputError, match=reason):
            stored(changes)


class Links(torch.nn.Module):
    """Edge features, messages both ways, features on a later axis, and two kinds of output."""

    def forward(self, series, edge_index, edge_weight, edge_label_index):
        h, (source, target) = series.sum(0), edge_index
        for _ in range(2):
            forwards = h.index_add(0, target, h[source] * edge_weight[:, None])
            h = forwards.index_add(0, source, h[target]).tanh()
        first, second = edge_label_index
        return {"link": (h[first] * h[second].cos()).sum(1), "state": h.t()}


def test_pairs_of_old_and_new_nodes(tmp_path):
    def graph_of(nodes, edges):
        return {
            "series": torch.randn(3, nodes, 2),
            "edge_index": torch.randint(nodes, (2, edges)),
            "edge_weight": torch.rand(edges),
            "edge_label_index": torch.randint(nodes, (2, 5)),
        }

    torch.manual_seed(0)
    dims = {"series": {1: "nodes"}}
    report = export_model(Links(), graph_of(9, 20), tmp_path / "m.onnx", dims=dims)
    assert report.receptive_field == ReceptiveField(2, "both")
    graph = graph_of(200, 300)
    np.savez(tmp_path / "g.npz", **graph)
    stored = StoredGraph(Predictor(report.path, "cpu", 1), tmp_path / "g.npz")

    graph["edge_label_index"] = torch.tensor([[3, 8], [8, 3]])
    expected = Links()(**graph)
    dense.assert_close(stored.query(pairs=[[3, 8], [8, 3]]).outputs["link"], expected["link"])
    dense.assert_close(stored.query([7, 2]).outputs["state"], expected["state"][:, [7, 2]])
    assert stored.query(pairs=[]).outputs["link"].shape == (0,)
    with pytest.raises(InputError, match=r"if these are \[sources, targets\], transpose them"):
        stored.query(pairs=torch.tensor([[1, 2, 3], [4, 5, 6]]))

    new = torch.randn(3, 2)
    add = {
        "nodes": [{"id": "new", "series": new}],
        "edges": [
            {"source": "new", "target": 3, "edge_weight": 2},
            {"source": 5, "target": "new", "edge_weight": 0.5},
        ],
    }
    expected = Links()(
        torch.cat([graph["series"], new[:, None]], 1),
        torch.cat([graph["edge_index"], torch.tensor([[200, 5], [3, 200]])], 1),
        torch.cat([graph["edge_weight"], torch.tensor([2, 0.5])]),
        torch.tensor([[200, 5, 200], [9, 200, 200]]),
    )
    pairs = [["new", 9], [5, "new"], ["new", "new"]]
    for answer in both_ways_of_running(stored, [5], pairs, add):
        assert answer.pairs == pairs and list(answer.outputs) == ["link", "state"]
        dense.assert_close(answer.outputs["link"], expected["link"])
        dense.assert_close(answer.outputs["state"], expected["state"][:, [5]])


class LatestEdge(torch.nn.Module):
    """Each node takes its last incoming edge's source, and passes that back along all of them."""

    def forward(self, x, edge_index):
        source, target = edge_index
        latest = torch.zeros_like(x).index_put([target], x[source])
        return x.index_add(0, source, latest[target])


def test_a_cut_in_both_directions_keeps_the_order_of_the_edges(tmp_path, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # On several threads, torch's own `index_put` lets any edge win.
    torch.manual_seed(0)
    graph = {"x": torch.randn(30, 2), "edge_index": torch.randint(30, (2, 90))}
    export_model(LatestEdge(), graph, tmp_path / "m.onnx")
    np.savez(tmp_path / "g.npz", **graph)
    stored = StoredGraph(Predictor(tmp_path / "m.onnx", "cpu", 1), tmp_path / "g.npz")
    add = {"edges": [{"source": 1, "target": 2}]}
    edge_index = torch.cat([graph["edge_index"], torch.tensor([[1], [2]])], 1)
    for node, expected in enumerate(LatestEdge()(graph["x"], edge_index)):
        for answer in both_ways_of_running(stored, [node], add=add):
            dense.assert_close(answer.outputs["output"], expected[None])


class Transposed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.SAGEConv(WIDTH, WIDTH, aggr="sum")

    def forward(self, x, adj_t):
        return self.conv(x, adj_t)


def test_a_sparse_adj_t_has_its_targets_as_rows(tmp_path):
    def arguments(graph):
        index, count = torch.from_numpy(graph.edges[UNTYPED[0]]).flip(0), len(graph.x["nodes"])
        adj_t = torch.sparse_coo_tensor(
            index, torch.ones(index.shape[1]), (count, count), check_invariants=True
        )
        return {"x": torch.from_numpy(graph.x["nodes"]), "adj_t": adj_t.coalesce()}

    module, graph = Transposed().eval(), power_law_graph(50, 120, WIDTH)
    export_model(module, arguments(graph), tmp_path / "m.onnx")
    index, ones = graph.edges[UNTYPED[0]][::-1], np.ones(120)
    arrays = {"x": graph.x["nodes"], "adj_t.indices": index, "adj_t.values": ones}
    np.savez(tmp_path / "g.npz", **arrays)
    stored = StoredGraph(Predictor(tmp_path / "m.onnx", "cpu", 1), tmp_path / "g.npz")
    add = graph.random_additions(np.random.default_rng(0), 2)
    expected = module(**arguments(graph.with_added(add))).detach()
    for edge in add["edges"]["edges"]:
        edge["values"] = 1
    for answer in both_ways_of_running(stored, [50, 51, 0, 1], add=add):
        dense.assert_close(answer.outputs["output"], expected[[50, 51, 0, 1]])


@pytest.mark.parametrize("kind", ["nodes", "labels", "links"])
def test_a_trained_model_answers_as_predict_does(kind, trained, tmp_path):
    predictor, (graph,) = Predictor(trained(kind).model, "cpu", 1), toys.graphs(kind, 1)
    assert predictor.model.metadata.receptive_field == ReceptiveField(1, "in")
    stored = StoredGraph(predictor, toys.write_lines(tmp_path / "g.jsonl", [graph]))
    new = len(graph["x"])
    add = {
        "nodes": [{"id": new, "x": [-1, 4]}],
        "edges": [{"source": 2, "target": new, "edge_attr": [0.5]}],
    }
    graph["x"].append([-1, 4])
    graph["edge_attr"].append([0.5])
    graph["edge_index"] = np.append(graph["edge_index"], [[2], [new]], axis=1)
    graph["pairs"] = [[new, 0], [1, new]]
    (expected,) = predictor.predict(graph)
    if kind == "links":
        answer, rows = stored.query(pairs=[[new, 1], [0, new]], add=add), [0, 1]
        with pytest.raises(InputError, match="nodes: the model answers only for pairs"):
            stored.query([0])
    else:
        answer, rows = stored.query([new, 0], add=add), [new, 0]
    dense.assert_close(answer.scores, expected.scores[rows])
    assert answer.warnings == ["add.nodes[0].x[1] is 4, an unknown category"]
    for row, prediction in zip(rows, answer.prediction, strict=True):
        assert np.array_equal(prediction, expected.prediction[row])


def test_a_model_of_whole_graphs_is_refused(trained, tmp_path):
    path = toys.write_lines(tmp_path / "g.jsonl", toys.graphs("graphs", 1))
    with pytest.raises(InputError, match="no output with a row for each node or each pair"):
        StoredGraph(Predictor(trained("graphs").model, "cpu", 1), path)


class Embeddings(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Parameter(torch.randn(30, 2))

    def forward(self, edge_index, pairs):
        h = self.table.index_add(0, edge_index[1], self.table[edge_index[0]])
        return (h[pairs[0]] * h[pairs[1]]).sum(1)


def test_a_model_with_an_embedding_for_each_node_takes_new_edges_only(tmp_path):
    module, edges = Embeddings(), torch.arange(80).view(2, 40) % 30
    export_model(module, {"edge_index": edges, "pairs": edges[:, :7]}, tmp_path / "m.onnx")
    np.savez(tmp_path / "g.npz", edge_index=edges[:, 1:])
    stored = StoredGraph(Predictor(tmp_path / "m.onnx", "cpu", 1), tmp_path / "g.npz")
    answer = stored.query(pairs=[[10, 29]], add={"edges": [{"source": 0, "target": 10}]})
    dense.assert_close(answer.outputs["output"], module(edges, torch.tensor([[10], [29]])).detach())
    with pytest.raises(InputError, match="would be a new node, but the model takes exactly 30"):
        stored.query(pairs=[], add={"nodes": [{"id": 30}]})


class Parents(torch.nn.Module):
    def forward(self, x, parent):
        return x - x[parent]


def test_a_model_with_another_kind_of_index_is_only_looked_up(tmp_path):
    example = {"x": torch.randn(5, 1), "parent": torch.tensor([0, 0, 1, 4, 2])}
    export_model(Parents(), example, tmp_path / "m.onnx", indexes={"parent": "nodes"})
    (tmp_path / "nodes.csv").write_text("id,parent,height\nann,bob,5\nbob,bob,3\n")
    stored = StoredGraph(Predictor(tmp_path / "m.onnx", "cpu", 1), tmp_path)
    assert stored.query(["bob", "ann"]).outputs["output"].tolist() == [[0], [2]]
    with pytest.raises(InputError, match=r"nothing can be added .* input parent"):
        stored.query(["ann"], add={"nodes": [{"id": "ann", "x": [1]}]})
