import gzip
import json

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.graphs import Schema, TensorSpec
from gnnserve.graphs.readers import GRAPH_SUFFIXES, GraphFiles, expand
from gnnserve.graphs.readers.tables import Tables

GRAPHS = toys.graphs("nodes", 5)
SCHEMA = Schema(
    {
        "x": TensorSpec("float32", ("nodes", 2), ("sign", "kind")),
        "edge_index": TensorSpec("int64", (2, "edges")),
        "edge_attr": TensorSpec("float32", ("edges", 1), ("length",)),
    },
    {},
)


def assert_same(records, graphs=GRAPHS):
    records = list(records)
    assert [(record.id, record.error) for record in records] == [(g["id"], None) for g in graphs]
    for record, graph in zip(records, graphs, strict=True):
        for name, array in SCHEMA.check(record.graph).items():
            np.testing.assert_array_equal(array, np.array(graph[name], array.dtype))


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
    causes |= {"f.npz": "zip", "g.npz": "allow_pickle", "gone.jsonl": "No such file"}
    assert records[0].id == "a.jsonl:1" and errors.keys() == causes.keys()
    assert all(causes[place] in error for place, error in errors.items())


def test_folders_and_globs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "d/b.jsonl",
        "d/a/z.json",
        "d/notes.md",
        "d/.hidden.json",
        "d/o.jsonl.partial/r.json",
        "[1].json",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = expand(["d", "d/*.jsonl", "[1].json"], GRAPH_SUFFIXES)
    assert [*map(str, found)] == ["d/a/z.json", "d/b.jsonl", "d/b.jsonl", "[1].json"]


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


def reorder(text):
    return "".join(",".join([*line.split(",")[::-1], "note"]) + "\n" for line in text.splitlines())


SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "header case": lambda text: text[: text.index("\n")].upper() + text[text.index("\n") :],
    "title": lambda text: "Export of 1 March, by graph\n\n" + text,
    "spaces and quotes": lambda text: (
        '"' + text.strip().replace(",", '", "').replace("\n", '"\n"') + '"'
    ),
    "other columns": reorder,
}


@pytest.mark.parametrize("how", SAVED)
def test_tables_as_people_save_them(how, tmp_path):
    paths = toys.write_tables(tmp_path, GRAPHS)
    for path in paths:
        path.write_bytes(SAVED[how](path.read_text()).encode())
    records = list(Tables(*paths, schema=SCHEMA))
    assert_same(records)
    assert records[0].node_ids[:2].to_pylist() == ["000", "001"]


def test_parquet_tables_keep_integer_ids_and_parts_cover_all(tmp_path):
    paths = toys.write_tables(tmp_path, GRAPHS)
    for path in paths:
        pq.write_table(pyarrow.csv.read_csv(path), path.with_suffix(".parquet"))
    paths = [path.with_suffix(".parquet") for path in paths]
    parts = [record for at in range(3) for record in Tables(*paths, None, SCHEMA, (at, 3))]
    assert_same(sorted(parts, key=lambda record: record.id))
    assert parts[0].node_ids[:2].to_pylist() == [0, 1]


@pytest.mark.parametrize(
    ("table", "row", "cause"),
    [
        (0, "g2,000,1,3,", "the id '000' is used by an earlier node"),
        (0, "g2,new,,3,", "sign is empty"),
        (0, "g2,,1,3,", "id is empty"),
        (0, "g2,new,n/a,3,", "sign is 'n/a', not a number"),
        (0, 'g2,new,"1,234",3,', "sign is '1,234', which reads two ways"),
        (0, "g2,new,1,3,,7", "the row has 6 cells"),
        (1, "g2,000,7,1", "the target, '7', is not a node of its graph"),
        (1, "g2,000,001", "length is empty"),
    ],
)
def test_a_bad_row_fails_its_graph_alone(table, row, cause, tmp_path):
    paths = toys.write_tables(tmp_path, GRAPHS)
    text = paths[table].read_text() + "\n" + row
    paths[table].write_text(text)
    records = list(Tables(*paths, schema=SCHEMA))
    bad = records.pop(2)
    assert (bad.id, bad.place) == (
        "g2",
        f"{paths[table]}:{text.count(chr(10)) + 1}",
    ) and cause in bad.error
    assert_same(records, GRAPHS[:2] + GRAPHS[3:])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("graph,name,sign,kind,y", "no header with the column id"),
        ("graph,id,sign,type,y", "needs the column kind"),
        ("graph,id,sign,kind,Kind", "two columns are named kind"),
        ("g,id,sign,kind,y", "all tables have a graph column"),
    ],
)
def test_a_bad_header_stops_the_job(header, cause, tmp_path):
    nodes, edges = toys.write_tables(tmp_path, GRAPHS)
    nodes.write_text(header + "\n")
    with pytest.raises(ValueError, match=cause):
        Tables(nodes, edges, schema=SCHEMA)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.250", "900"], None),
        (["1.250", "0,5"], None),
        (["1.250", "0.5"], [1.25, 0.5]),
        (["1.250,5", "1,250"], [1250.5, 1.25]),
        (["1\N{NO-BREAK SPACE}250,25", "TRUE"], [1250.25, 1]),
    ],
)
def test_numbers_between_semicolons(cells, values, tmp_path):
    (tmp_path / "n.csv").write_text("id;size\na;{}\nb;{}\n".format(*cells))
    (tmp_path / "e.csv").write_text("source;target\n")
    (record,) = Tables(tmp_path / "n.csv", tmp_path / "e.csv")
    assert record.graph.x.ravel().tolist() == values if values else "two ways" in record.error


@pytest.mark.parametrize(
    ("cells", "labels"),
    [(["01", "1"], ["01", "1"]), (["0,5", "NA"], [0.5, None]), (["[0, 1]", ""], [[0, 1], None])],
)
def test_labels_in_a_table(cells, labels, tmp_path):
    (tmp_path / "n.csv").write_text("id;size;y\na;1;{}\nb;2;{}\n".format(*cells))
    (tmp_path / "e.csv").write_text("source;target\n")
    (record,) = Tables(tmp_path / "n.csv", tmp_path / "e.csv")
    assert record.graph.y == labels
