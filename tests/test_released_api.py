"""A program that was written against the first release keeps working.

`released_api.json` lists that release's public names, arguments, flags and routes, as
`public_api.py` describes them. Entries may be added to it, and are never changed or removed.
"""

import json
from pathlib import Path

import pytest

import public_api
import toys
from servers import serving

RELEASED = json.loads(Path(__file__).with_name("released_api.json").read_text())


def broken_calls(before, now):
    """Why a call that fitted the arguments `before` may not fit them `now`."""

    def positional(arguments):
        end = next((at for at, name in enumerate(arguments) if name.startswith("*")), None)
        return [argument.split("=")[0] for argument in arguments[:end]]

    def still_fits(argument):  # A required argument may gain a default.
        return argument == "*" or any(argument in (new, new.split("=")[0]) for new in now)

    problems = [f"{old} is gone or has another default" for old in before if not still_fits(old)]
    if positional(now)[: len(positional(before))] != positional(before):
        problems.append(f"the order was {positional(before)}, and is {positional(now)}")
    added = [new for new in now if new not in before and not new.startswith("*")]
    return problems + [f"{new} is newly required" for new in added if "=" not in new]


@pytest.mark.parametrize(
    ("now", "is_broken"),
    [
        (["a", "b=1", "*", "c=2"], False),
        (["a=0", "b=1", "c=2", "d=3"], False),
        (["a", "*", "b=1", "c=2"], True),
        (["a", "d=3", "b=1", "*", "c=2"], True),
        (["a", "b=2", "*", "c=2"], True),
        (["a", "b=1", "*", "c=2", "d"], True),
        (["a", "b=1"], True),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(now, is_broken):
    assert bool(broken_calls(["a", "b=1", "*", "c=2"], now)) == is_broken


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_python_name_keeps_its_arguments_and_members(name):
    before, now = RELEASED["python"][name], public_api.describe(public_api.resolve(name))
    if "arguments" in before:
        assert broken_calls(before["arguments"], now["arguments"]) == []
    if "methods" in before:
        for part in ("bases", "fields", "attributes", "methods"):
            assert set(before[part]) - set(now[part]) == set(), part
        for method, arguments in before["methods"].items():
            assert broken_calls(arguments, now["methods"][method]) == [], method


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_keeps_its_arguments_and_flags(command):
    before, now = RELEASED["commands"][command], public_api.commands()[command]
    for old, new in zip(before["positional"], now["positional"], strict=True):
        assert new["required"] <= old["required"] and new["many"] >= old["many"]
    for flag, old in before["flags"].items():
        new = now["flags"][flag]
        assert new["takes_value"] == old["takes_value"], flag
        assert not new["choices"] or set(new["choices"]) >= set(old["choices"]), flag
    for flag, new in now["flags"].items():
        assert not new["required"] or before["flags"][flag]["required"], flag


@pytest.mark.slow
def test_the_server_keeps_its_routes_and_metrics(tmp_path):
    graph = {"x": [[1, 3], [-1, 5]], "edge_index": [[0], [1]]}
    tensors = [
        {"name": "x", "shape": [2, 2], "datatype": "FP32", "data": [1, 3, -1, 5]},
        {"name": "edge_index", "shape": [2, 1], "datatype": "INT64", "data": [0, 1]},
    ]
    receipt = json.loads(toys.EXAMPLE.read_text())
    bodies = {"predict": graph, "infer": {"inputs": tensors}, "receipts": receipt}
    with serving(tmp_path, f"m={toys.ROOT / 'tests/stored/2/graphs.onnx'}") as server:
        for route in RELEASED["routes"]:
            method, path = route.format(name="m").split()
            answer = server.http.request(method, path, json=bodies.get(path.split("/")[-1]))
            assert answer.status_code == 200, route
        server.http.post("/v1/receipts", content=b"{")  # Refusals are listed once there is one.
        paths = server.http.get("/docs.json").json()["paths"]
        metrics = server.http.get("/metrics").text
    for path, names in RELEASED["query_parameters"].items():
        parameters = paths[path.format(name="m")]["post"]["parameters"]
        assert set(names) <= {parameter["name"] for parameter in parameters}
    assert [name for name in RELEASED["metrics"] if f"# TYPE {name} " not in metrics] == []
