"""Modules whose inputs are not `x` and `edge_index`, exported and served, against torch."""

import subprocess
from pathlib import Path

import bentoml
import numpy as np
import pytest
import torch
import tritonclient.http as triton
from torch_geometric.data import Batch, Data
from torch_geometric.nn import global_add_pool
from torch_geometric.utils import scatter
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import dense
import toys
from gnnserve.export import export_model
from servers import serving

pytestmark = pytest.mark.slow

RATES = ("user", "rates", "movie")


class Atoms(torch.nn.Module):
    """No `x`, a value for each graph, a missing value, and outputs on two axes."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(10, 2)

    def forward(self, z, charge, edge_index, temperature, batch):
        h = self.embedding(z) + charge.nan_to_num(-1.0)[:, None]
        bonds = h[edge_index[0]] * h[edge_index[1]]
        return {"energy": global_add_pool(h, batch) * temperature[:, None], "bonds": bonds}


class Ratings(torch.nn.Module):
    def forward(self, x_dict, edge_index_dict):
        users, movies = edge_index_dict[RATES]
        messages = x_dict["movie"][movies]
        return x_dict["user"] + scatter(messages, users, dim_size=len(x_dict["user"]))


class Seeds(torch.nn.Module):
    """A sparse matrix, as its indices and values, and an integer that varies."""

    def forward(self, x, adj, batch_size):
        rows, columns = adj["indices"]
        return scatter(adj["values"][:, None] * x[columns], rows, dim_size=len(x))[:batch_size]


class Picky(torch.nn.Module):
    """It cannot run any of the warm-up graphs."""

    def forward(self, h):
        return h.topk(40, dim=0).values


def atoms(count):
    return {
        "z": torch.randint(10, (count,)),
        "charge": torch.randn(count).index_fill(0, torch.tensor(0), torch.nan),
        "edge_index": torch.randint(count, (2, count + 3)),
        "temperature": torch.rand(1),
        "batch": torch.zeros(count, dtype=torch.long),
    }


def merged_atoms(*counts):
    graphs = [Data(**atoms(count) | {"batch": None}, num_nodes=count) for count in counts]
    batch = Batch.from_data_list(graphs)
    return {name: batch[name] for name in atoms(1)}


def ratings(users, movies, edges):
    ends = [torch.randint(count, (edges,)) for count in (users, movies)]
    x_dict = {"user": torch.randn(users, 2), "movie": torch.randn(movies, 2)}
    return {"x_dict": x_dict, "edge_index_dict": {RATES: torch.stack(ends)}}


def seeds(count, batch_size):
    adj = (torch.rand(count, count) * (torch.rand(count, count) < 0.4)).to_sparse()
    parts = {"indices": adj.indices(), "values": adj.values()}
    return {"x": torch.randn(count, 2), "adj": parts, "batch_size": batch_size}


def as_json(value):
    if isinstance(value, dict):
        return {"__".join(k) if k == RATES else k: as_json(v) for k, v in value.items()}
    if not torch.is_tensor(value):
        return value
    return np.where(value.isnan(), None, value.numpy()).tolist()


def flat(value, name=""):
    """The arrays of parsed JSON, under dotted names."""
    if isinstance(value, dict):
        inner = [flat(item, f"{name}.{key}".lstrip(".")) for key, item in value.items()]
        return {key: array for arrays in inner for key, array in arrays.items()}
    array = np.array(value)
    return {name: array if array.dtype.kind == "i" else np.float32(value)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any_model")
    torch.manual_seed(0)
    cases = {
        "atoms": (Atoms(), merged_atoms(5, 8, 4), {"allow_nan": ["charge"]}),
        "ratings": (Ratings(), ratings(5, 9, 30), {"examples": [ratings(11, 4, 23)]}),
        "seeds": (Seeds(), seeds(9, 3), {"examples": [seeds(12, 5)]}),
        "picky": (Picky(), {"h": torch.randn(50, 2)}, {"examples": [{"h": torch.randn(61, 2)}]}),
    }
    files = [
        export_model(module.eval(), example, folder / f"{name}.onnx", **options).path
        for name, (module, example, options) in cases.items()
    ]
    with serving(folder, *files, "--max-nodes", 70, "--max-edges", 90) as running:
        running.modules = {name: module for name, (module, _, _) in cases.items()}
        yield running


def expected(server, name, graph):
    with torch.no_grad():
        outputs = server.modules[name](**graph)
    return outputs if isinstance(outputs, dict) else {"output": outputs}


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for name, tensor in wanted.items():
        dense.assert_close(np.array(found[name]), tensor.numpy(), 1e-5)


def infer(server, name, graph, binary=True):
    inputs = [
        triton.InferInput(key, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a, binary)
        for key, a in flat(as_json(graph)).items()
    ]
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        answer = client.infer(name, inputs)
    return {out["name"]: answer.as_numpy(out["name"]) for out in answer.get_response()["outputs"]}


GRAPHS = {
    "atoms": lambda: [atoms(3), atoms(20)],
    "ratings": lambda: [ratings(2, 7, 9), ratings(6, 1, 0)],
    "seeds": lambda: [seeds(7, 6), seeds(4, 1)],
    "picky": lambda: [{"h": torch.randn(40, 2)}, {"h": torch.randn(70, 2)}],
}


@pytest.mark.parametrize("name", GRAPHS)
def test_every_route_gives_the_answer_of_torch(server, name):
    graphs = GRAPHS[name]()
    wanted = [expected(server, name, graph) for graph in graphs]
    body = {"graphs": [as_json(graph) for graph in graphs]}
    results = server.http.post(f"/v1/models/{name}/predict", json=body).json()["results"]
    for result, outputs in zip(results, wanted, strict=True):
        assert_same(result["outputs"], outputs)
    with bentoml.SyncHTTPClient(server.url) as client:
        assert_same(client.call(f"predict_{name}", **body["graphs"][0])["outputs"], wanted[0])
    assert_same(infer(server, name, graphs[0]), wanted[0])
    listed = {tensor["name"] for tensor in server.http.get(f"/v2/models/{name}").json()["inputs"]}
    assert listed == flat(body["graphs"][0]).keys() - {"batch"}


def test_a_merged_batch_is_answered_as_torch_answers_it(server):
    batch = merged_atoms(30, 1, 44, 6)  # Together they are past the limit for one graph.
    batch["edge_index"] = batch["edge_index"][:, torch.randperm(batch["edge_index"].size(1))]
    assert_same(infer(server, "atoms", batch), expected(server, "atoms", batch))
    two_graphs = as_json(merged_atoms(2, 2)) | {"temperature": 1.0}
    refused = server.http.post("/v1/models/atoms/predict", json=two_graphs)
    assert refused.status_code == 422 and "more than one graph" in refused.json()["error"]

    with pytest.raises(InferenceServerException, match="graph 1: the graph has 71 nodes"):
        infer(server, "atoms", merged_atoms(2, 71))
    batch["edge_index"][:, 5] = torch.tensor([0, 31])
    with pytest.raises(InferenceServerException, match="row 5 of the edges in graph 2, but"):
        infer(server, "atoms", batch)


def test_a_bad_typed_graph_is_named_and_harms_no_other(server):
    good = ratings(2, 7, 9)
    record = as_json(good)
    bad = {
        "x_dict.movie is missing": record | {"x_dict": {"user": record["x_dict"]["user"]}},
        "edge_index_dict.user__rates__movie[0][0] is 2": record
        | {"edge_index_dict": {"user__rates__movie": [[2], [2]]}},
        "80 nodes, past the limit of 70": as_json(ratings(40, 40, 1)),
        "91 edges, past the limit of 90": as_json(ratings(4, 4, 91)),
    }
    body = {"graphs": [*bad.values(), record]}
    *errors, result = server.http.post("/v1/models/ratings/predict", json=body).json()["results"]
    for cause, entry in zip(bad, errors, strict=True):
        assert cause in entry["error"]
    assert_same(result["outputs"], expected(server, "ratings", good))


def test_a_large_typed_graph_is_measured_over_all_types_before_it_is_parsed(server):
    rows = "[" + ",".join(["?" + " " * 2**14] * 40) + "]"
    body = f'{{"x_dict": {{"user": {rows}}}, "x_dict.movie": {rows}}}'
    answer = server.http.post("/v1/models/ratings/predict", content=body)
    assert answer.json() == {"error": "the graph has 80 nodes, past the limit of 70"}


def test_the_openapi_spec_is_true(server, tmp_path):
    for path, operations in server.http.get("/docs.json").json()["paths"].items():
        if "post" in operations and "picky" not in path:
            example = operations["post"]["requestBody"]["content"]["application/json"]["example"]
            assert server.http.post(path, json=example).status_code == 200, path
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [Path(toys.GNNSERVE).with_name("schemathesis"), "run", f"{server.url}/docs.json"]
    command += ["--checks", checks, "--max-examples", "10", "--seed", "0"]
    command += ["--phases", "examples,fuzzing", "--include-path-regex", "/models/"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout
