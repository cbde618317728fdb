import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bentoml
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

import dense
import toys
from gnnserve.base.json_text import to_json
from gnnserve.runtime import Predictor
from servers import metric, serving

pytestmark = pytest.mark.slow

GOOD = {"x": [[1, 3], [-1, 5]], "edge_index": [[0, 1], [1, 0]], "edge_attr": [[0.5], [0.25]]}
BAD = [
    ({"edge_index": [[0, -1], [1, 0]]}, "edge_index[0][1] is -1, but the graph has 2 nodes"),
    ({"edge_index": [[0, 1], [2, 0]]}, "edge_index[1][0] is 2, but the graph has 2 nodes"),
    ({"edge_index": [[0, 0.5], [1, 0]]}, "edge_index[0][1] is 0.5, not a whole number"),
    ({"x": [[1, 3], [1]]}, "x[1] has 1 values, but x[0] has 2"),
    ({"x": [[1, 3, 0], [1, 3, 0]]}, "x has the shape [2, 3]"),
    ({"x": [[1, 3], [None, 3]]}, "x[1][0] is null, which is not a number"),
    ({"x": [[1, 3], [1e39, 3]]}, "x[1][0] is 1e+39, not a finite float32"),
    ({"x": [[1, 3], [1, 4.5]]}, "x[1][1] is 4.5, but a category is a whole number"),
    ({"x": "http://127.0.0.1:9/x.json"}, "not a number"),
    ({"batch": [0, 1]}, "more than one graph"),
    ({"x": []}, "at least one node"),
    ({"edge_index": None}, "edge_index is missing"),
    ({"x": [[3e38, 3], [-3e38, 5]]}, "overflows"),
]
PREDICT = "/v1/models/nodes/predict"


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    models = [f"{kind}={trained(kind).model}" for kind in toys.TASKS]
    with serving(tmp_path_factory.mktemp("server"), *models, "--device", "cpu") as running:
        yield running


def test_a_receipt_gets_the_answer_of_extract(server):
    (expected,) = toys.read_lines(toys.cli("extract", toys.EXAMPLE).stdout)
    posted = server.http.post("/v1/receipts", content=toys.EXAMPLE.read_bytes())
    uploaded = server.http.post(
        "/v1/receipts", files={"file": ("r.json", toys.EXAMPLE.read_bytes())}
    )
    assert posted.json() == expected | {"id": None}
    assert uploaded.json() == expected | {"id": "r.json"}
    assert "CEMPAKA" in expected["fields"]["address"]["text"]
    assert "CEMPAKA" not in server.log.read_text()


def test_a_bad_document_gets_the_message_of_extract(server, tmp_path):
    (tmp_path / "r.json").write_text('{"boxes": [{"text": "A", "box": [0, "x", 1, 1]}]}')
    (expected,) = toys.read_lines(toys.cli("extract", "r.json", cwd=tmp_path).stdout)
    answer = server.http.post("/v1/receipts", content=(tmp_path / "r.json").read_bytes())
    assert (answer.status_code, f"r.json: {answer.json()['error']}") == (422, expected["error"])


@pytest.mark.parametrize("kind", toys.TASKS)
def test_every_task_gets_the_answer_of_predictor(server, trained, kind):
    graphs = toys.graphs(kind, 5, seed=9)
    results = Predictor(trained(kind).model, "cpu").predict(graphs, embeddings=True)
    expected = json.loads(to_json([result.to_json() for result in results]))
    route = f"/v1/models/{kind}/predict"
    assert server.http.post(f"{route}?embeddings=true", json={"graphs": graphs}).json() == {
        "results": expected
    }
    alone = server.http.post(route, json=graphs[3]).json()
    key = "prediction" if kind == "values" else "scores"
    assert alone.keys() == expected[3].keys() - {"embeddings"}
    dense.assert_close(alone[key], expected[3][key], 1e-5)


def test_bad_graphs_never_touch_their_neighbours(server, trained):
    graphs = toys.graphs("nodes", 200, seed=5)
    expected = Predictor(trained("nodes").model, "cpu").predict(graphs)
    jobs = [*zip(graphs, expected, strict=True), *[(GOOD | bad, cause) for bad, cause in BAD * 4]]
    random.Random(0).shuffle(jobs)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda job: server.http.post(PREDICT, json=job[0]), jobs))
    listed = server.http.post(PREDICT, json={"graphs": [graph for graph, _ in jobs]}).json()[
        "results"
    ]
    for (_, wanted), answer, entry in zip(jobs, answers, listed, strict=True):
        for result in (answer.json(), entry):
            if isinstance(wanted, str):
                assert answer.status_code == 422 and wanted in result["error"]
            else:
                assert result["id"] == wanted.id
                dense.assert_close(result["scores"], wanted.scores, 1e-5)


@pytest.mark.parametrize("edges", [[], [[], []]])
def test_a_graph_with_no_edges_is_good(server, edges):
    answer = server.http.post(PREDICT, json={"x": GOOD["x"], "edge_index": edges})
    assert len(answer.json()["prediction"]) == 2


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        (PREDICT, b'{"x": [[NaN]]}', 400, "NaN"),
        (PREDICT, b'{"x": [1', 400, "column"),
        (PREDICT, b"", 400, "empty"),
        (PREDICT, b"[" * 100_000, 413, "nests past the limit of 32"),
        (PREDICT, b"[]", 422, "must be an object"),
        (PREDICT, b'{"graphs": 3}', 422, "must be a list"),
        ("/v1/models/other/predict", b"{}", 404, "there are: nodes"),
        ("/v1/models", b"{}", 405, "GET"),
        ("/v1/receipts", b'{"boxes": [3]}', 422, "boxes[0]"),
        ("/v2/models/nodes/infer", b'{"inputs": [{"name": "x"}]}', 422, "datatype"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(server, route, body, status, cause):
    answer = server.http.post(route, content=body)
    assert answer.status_code == status and cause in answer.json()["error"]


def test_brackets_inside_text_are_not_nesting(server):
    box = {"text": '\\"' + "[" * 100, "box": [0, 0, 9, 9]}
    assert server.http.post("/v1/receipts", json={"boxes": [box]}).status_code == 200


def test_models_health_and_metrics(server):
    models = {model["name"]: model for model in server.http.get("/v1/models").json()["models"]}
    assert list(models) == ["receipts", *toys.TASKS]
    assert (models["nodes"]["device"], models["nodes"]["details"]["classes"]) == (
        "cpu",
        ["minus", "plus"],
    )
    assert server.http.get("/livez").is_success
    names = ['gnnserve_requests_total{route="' + PREDICT, 'gnnserve_refusals_total{status="422"}']
    names += [
        'gnnserve_batch_size_count{model="nodes"}',
        'gnnserve_request_seconds_count{route="' + PREDICT,
    ]
    before = [metric(server, name) for name in names]
    for graph in (GOOD, {}):
        server.http.post(PREDICT, json=graph)
    assert [metric(server, name) - b for name, b in zip(names, before, strict=True)] == [2, 1, 1, 2]


def test_every_openapi_example_works(server):
    posts = {
        p: op["post"]
        for p, op in server.http.get("/docs.json").json()["paths"].items()
        if "post" in op
    }
    assert len(posts) == 1 + 2 * len(toys.TASKS)
    for path, operation in posts.items():
        example = operation["requestBody"]["content"]["application/json"]["example"]
        assert server.http.post(path, json=example).status_code == 200, path


def test_schemathesis_finds_no_server_error_and_true_schemas(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [Path(toys.GNNSERVE).with_name("schemathesis"), "run", f"{server.url}/docs.json"]
    command += [
        "--checks",
        checks,
        "--max-examples",
        "15",
        "--seed",
        "0",
        "--phases",
        "examples,fuzzing",
    ]
    command += ["--include-path-regex", "receipts|nodes|labels|values|models$"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient(server, binary):
    expected = server.http.post(PREDICT, json=GOOD).json()
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        assert (
            client.is_server_live() and client.is_server_ready() and client.is_model_ready("nodes")
        )
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        inputs = []
        for spec in client.get_model_metadata("nodes")["inputs"]:
            array = np.array(
                GOOD[spec["name"]], {"FP32": np.float32, "INT64": np.int64}[spec["datatype"]]
            )
            inputs.append(triton.InferInput(spec["name"], array.shape, spec["datatype"]))
            inputs[-1].set_data_from_numpy(array, binary)
        wanted = [
            triton.InferRequestedOutput(name, binary)
            for name in ("prediction", "scores", "embeddings")
        ]
        answer = client.infer("nodes", inputs, "1", wanted, request_id="7")
        assert answer.get_response()["id"] == "7" and answer.as_numpy("embeddings").shape == (2, 16)
        assert answer.as_numpy("prediction").astype(str).tolist() == expected["prediction"]
        dense.assert_close(answer.as_numpy("scores"), expected["scores"])
        assert client.infer("values", inputs).as_numpy("values").shape == (1, 1)
        top_class = triton.InferRequestedOutput("scores", binary, class_count=1)
        with pytest.raises(InferenceServerException, match="class_count"):
            client.infer("nodes", inputs, outputs=[top_class])
        config = client.get_model_config("nodes")
        assert config["max_batch_size"] == 0
        assert config["input"][0] == {"name": "x", "data_type": "TYPE_FP32", "dims": [-1, 2]}
        assert server.http.get("/v2/").json() == client.get_server_metadata()
        inputs[1].set_data_from_numpy(np.array([[0, 1], [1, 2]]), binary)
        with pytest.raises(InferenceServerException, match=r"edge_index\[1\]\[1\] is 2"):
            client.infer("nodes", inputs)


def test_bentoml_client_and_curl(server):
    expected = server.http.post(PREDICT, json=GOOD).json()
    with bentoml.SyncHTTPClient(server.url) as client:
        assert client.predict_nodes(**GOOD) == expected
        assert (
            client.receipts(**json.loads(toys.EXAMPLE.read_text()))["fields"]["total"]["value"]
            == "38.70"
        )
    command = ["curl", "-sS", "--noproxy", "*", server.url + PREDICT, "-d", json.dumps(GOOD)]
    assert json.loads(subprocess.check_output(command)) == expected


@pytest.mark.gpu
def test_on_cuda(trained, tmp_path):
    expected = Predictor(trained("nodes").model, "cpu").predict(GOOD)[0]
    with serving(tmp_path, f"nodes={trained('nodes').model}", "--device", "cuda") as server:
        assert {model["device"] for model in server.http.get("/v1/models").json()["models"]} == {
            "cuda"
        }
        dense.assert_close(server.http.post(PREDICT, json=GOOD).json()["scores"], expected.scores)
