import gzip
import io
import json
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.graphs import InputError, Schema, TensorSpec
from gnnserve.graphs.readers import GRAPH_SUFFIXES, GraphFiles, expand, json_graphs
from gnnserve.graphs.schema import Role
from read_back import GRAPHS, SCHEMA, assert_same

LINES = "".join(json.dumps(graph) + "\n" for graph in GRAPHS)
FILES = {
    "a.jsonl": LINES.encode(),
    "windows.JSONL": ("\ufeff\n" + LINES.replace("\n", "\r\n \r\n")).encode(),
    "a.ndjson.gz": gzip.compress(LINES.encode()),
    "list.json": json.dumps(GRAPHS, indent=1).encode("utf-8-sig"),
    "wrapped.json.gz": gzip.compress(json.dumps({"graphs": GRAPHS}).encode()),
}


@pytest.mark.parametrize("name", FILES)
def test_json(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    assert_same(GraphFiles([tmp_path / name]))


def test_parquet_and_npz(tmp_path):
    pq.write_table(pa.Table.from_pylist(GRAPHS), tmp_path / "a.parquet", row_group_size=2)
    np.savez(tmp_path / "b.npz", **GRAPHS[0])
    assert_same(GraphFiles([tmp_path / "a.parquet", tmp_path / "b.npz"]), [*GRAPHS, GRAPHS[0]])


def test_pieces_together_are_the_file(tmp_path):
    unnamed = [{key: g[key] for key in SCHEMA.inputs} for g in GRAPHS]
    pq.write_table(pa.Table.from_pylist(unnamed), tmp_path / "a.parquet", row_group_size=2)
    files = GraphFiles([toys.write_lines(tmp_path / "a.jsonl", unnamed), tmp_path / "a.parquet"])
    pieces = files.split(400)
    assert len(pieces) > 5 and [r.id for r in GraphFiles(pieces)] == [r.id for r in files]


def test_a_bad_row_of_parquet_is_its_own_fault(tmp_path):
    rows = [GRAPHS[0], GRAPHS[1] | {"x": [[1.0, 3.0], [1.0]]}, GRAPHS[2] | {"edge_index": None}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    good, ragged, missing = GraphFiles([tmp_path / "a.parquet"])
    assert_same([good], GRAPHS[:1])
    for record, cause in ((ragged, r"x\[1\] has 1 values"), (missing, "edge_index is missing")):
        with pytest.raises(ValueError, match=cause):
            SCHEMA.check(record.graph)


def test_faults_become_records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {
        "a.jsonl": b'{"x": [[1]], "edge_index": []}\n\n{oops\n[1]\n',
        "b.jsonl.gz": gzip.compress(LINES.encode() * 50)[:-30],
        "c.json": LINES.encode(),
        "d.parquet": b"PAR1",
        "e.pkl": b"",
        "f.npz": b"junk",
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    np.savez("g.npz", x=np.array([{}]), edge_index=[])
    records = list(GraphFiles(expand([*contents, "g.npz", "gone.jsonl"], GRAPH_SUFFIXES)))
    errors = {record.place: record.error for record in records if record.error}
    causes = {
        "a.jsonl:3": "column 2",
        "a.jsonl:4": "must be an object",
        "b.jsonl.gz": "nothing after",
    }
    causes |= {"c.json": "name JSON Lines .jsonl", "d.parquet": "Parquet", "e.pkl": "must end in"}
    causes |= {"f.npz": "zip", "g.npz": "is a pickle", "gone.jsonl": "No such file"}
    assert records[0].id == "a.jsonl:1" and errors.keys() == causes.keys()
    assert all(causes[place] in error for place, error in errors.items())


def test_networkx_node_link(tmp_path):
    graph = nx.Graph(id="net")
    graph.add_nodes_from(
        [("b", {"Kind": 3, "sign": 1, "name": "B"}), ((0, 1), {"sign": -1, "kind": 5})]
    )
    graph.add_edge("b", (0, 1), length=0.5)
    (tmp_path / "a.json").write_text(json.dumps(nx.node_link_data(graph)))
    (record,) = GraphFiles([tmp_path / "a.json"], SCHEMA)
    arrays = {"x": [[1, 3], [-1, 5]], "edge_index": [[0, 1], [1, 0]], "edge_attr": [[0.5], [0.5]]}
    assert_same([record], [arrays | {"id": "net"}])
    assert record.node_ids == ["b", [0, 1]]


def write_in_every_format(folder, flat):
    """One graph, given with dotted names, in each way that a file can hold it."""
    nested = {}
    for name, value in flat.items():
        *parents, key = name.split(".")
        level = nested
        for parent in parents:
            level = level.setdefault(parent, {})
        level[key] = value
    toys.write_lines(folder / "a.jsonl", [nested])
    (folder / "a.json").write_text(json.dumps(nested))
    pq.write_table(pa.Table.from_pylist([nested]), folder / "structs.parquet")
    pq.write_table(pa.Table.from_pylist([flat]), folder / "dotted.parquet")
    np.savez(folder / "a.npz", **flat, unread=np.array([{}]))
    return sorted(folder.iterdir())


def test_any_inputs_from_every_format(tmp_path):
    rates = TensorSpec("int64", (2, "rates"), role=Role.INDEX, indexes=("user", "movie"))
    inputs = {
        "nodes.user": TensorSpec("float32", ("user", 1)),
        "nodes.movie": TensorSpec("float32", ("movie", 2, 1)),
        "user__rates__movie.edge_index": rates,
        "T": TensorSpec("float32", ()),
    }
    values = [[[0.5], [1.5]], [[[2.0], [3.0]]], [[1], [0]], 300.0]
    schema, graph = Schema(inputs, {}), dict(zip(inputs, values, strict=True))
    records = list(GraphFiles(write_in_every_format(tmp_path, graph), schema))
    assert len(records) == 5
    for record in records:
        assert {name: a.tolist() for name, a in schema.check(record.graph).items()} == graph


def test_every_format_keeps_pygs_pairs_and_refuses_its_batch(tmp_path):
    graph = {key: GRAPHS[0][key] for key in SCHEMA.inputs} | {"edge_label_index": [[1], [0]]}
    graph["batch"] = [0] * (len(graph["x"]) - 1) + [1]
    records = list(GraphFiles(write_in_every_format(tmp_path, graph), SCHEMA))
    assert [np.array(record.graph.pairs).tolist() for record in records] == [[[1], [0]]] * 5
    for record in records:
        with pytest.raises(InputError, match=r"(?i)batch"):
            SCHEMA.check(record.graph)


def test_parquet_with_a_time_in_its_name_and_float_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("run-10:00.parquet")
    pq.write_table(pa.Table.from_pylist([GRAPHS[0] | {"id": 12345678901.0}]), path.absolute())
    assert_same(GraphFiles([path]), [GRAPHS[0] | {"id": 12345678901}])


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"MAX_BYTES": 2000}, "past the limit"), ({"available_bytes": lambda: 10**5}, "of memory")],
)
def test_a_huge_line_fails_alone(limits, cause, tmp_path, monkeypatch):
    for name, value in (limits | {"_READ_BYTES": 1500}).items():
        monkeypatch.setattr(json_graphs, name, value)
    huge = {"x": [[1, 3]] * 2000, "edge_index": []}
    files = GraphFiles([toys.write_lines(tmp_path / "a.jsonl", [GRAPHS[0], huge, GRAPHS[1]])])
    for first, bad, last in (files, GraphFiles(files.split(1000))):
        assert_same([first, last], GRAPHS[:2])
        assert cause in bad.error and last.place.endswith("a.jsonl:3")


def test_an_array_that_claims_too_much_is_never_allocated(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (2**40, 2)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    (record,) = GraphFiles([tmp_path / "a.npz"])
    assert "too little for its shape" in record.error


@pytest.mark.parametrize("name", ["dotted.parquet", "a.npz", "a.jsonl.gz"])
def test_a_damaged_file_never_raises(name, tmp_path):
    write_in_every_format(tmp_path, GRAPHS[0])
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(LINES.encode(), mtime=0))
    path, random, errors = tmp_path / name, np.random.default_rng(0), 0
    intact = path.read_bytes()
    for _ in range(150):
        damaged = bytearray(intact)
        damaged[random.integers(len(intact))] = random.integers(256)
        path.write_bytes(damaged)
        errors += any(record.error for record in GraphFiles([path], SCHEMA))
    assert errors > 10


def test_a_file_with_no_graphs_is_named(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text("\n")
    (tmp_path / "b.json").write_text("[]")
    assert list(GraphFiles([tmp_path / "a.jsonl", tmp_path / "b.json"])) == []
    assert "a.jsonl holds no graphs" in caplog.text and "b.json holds no graphs" in caplog.text
