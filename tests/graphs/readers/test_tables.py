from decimal import Decimal
from itertools import permutations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.base import csv_files
from gnnserve.graphs import InputError, Schema, TensorSpec
from gnnserve.graphs.readers.tables import Tables
from gnnserve.graphs.schema import Role
from read_back import GRAPHS, SCHEMA, assert_same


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
        (1, "g2,000,\N{FULLWIDTH DIGIT ZERO}01,1", "'001' differs only in"),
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


def write(folder, nodes, edges="source,target\n"):
    (folder / "n.csv").write_text(nodes)
    (folder / "e.csv").write_text(edges)
    return folder / "n.csv", folder / "e.csv"


def test_labels_are_names_in_every_graph_if_they_are_in_one(tmp_path):
    paths = write(tmp_path, "graph,id,a,y\ng1,0,1,1\ng2,0,1,2b\n", "graph,source,target\n")
    assert [record.graph.y for record in Tables(*paths)] == [["1"], ["2b"]]


def test_labels_in_two_tables_are_refused(tmp_path):
    with pytest.raises(InputError, match="each have a column y"):
        Tables(*write(tmp_path, "id,a,y\n0,1,1\n", "source,target,y\n0,0,1\n"))


@pytest.mark.parametrize(("other", "is_read"), [("0.5", True), ("0,5", False), ("5", False)])
def test_the_whole_table_decides_what_a_point_means(other, is_read, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_files, "_MIN_BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(csv_files, "_BLOCK_CHARACTERS_PER_COLUMN", 1)
    for cells in sorted(set(permutations(["1.234", other, "7", "7"]))):
        paths = write(tmp_path, "id;a;b\nv1.5;{};{}\nv2;{};{}\n".format(*cells))
        (record,) = Tables(*paths)
        assert 1.234 in record.graph.x if is_read else "two ways" in record.error


@pytest.mark.parametrize(
    ("ids", "ends", "expected"),
    [
        (pa.array([12345678901.0, 0.0]), pa.array([12345678901, 0]), ["12345678901", "0"]),
        (pa.array([12345678901, 0]), pa.array([12345678901.0, 0.0]), [12345678901, 0]),
        (pa.array([Decimal("7.00"), Decimal("10.00")]), pa.array([7, 10]), ["7", "10"]),
        (pa.array([2**63 + 5, 1], pa.uint64()), None, [2**63 + 5, 1]),
        (pa.array(["b", "a"]).dictionary_encode(), pa.array(["b", "a"]), ["b", "a"]),
        (pa.array([2.0**60, 1.0]), None, "too large to be exact"),
        (pa.array([1.0, float("nan")]), None, "id is empty"),
    ],
)
def test_ids_of_any_parquet_type(ids, ends, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ends = ids if ends is None else ends
    nodes, edges = Path("nodes-10:00.parquet"), Path("e.parquet")
    pq.write_table(pa.table({"id": ids, "a": [1, 2]}), nodes.absolute())
    pq.write_table(pa.table({"source": ends[1:], "target": ends[:1]}), edges)
    (record,) = Tables(nodes, edges)
    if isinstance(expected, str):
        assert expected in record.error
    else:
        assert record.node_ids.to_pylist() == expected
        assert record.graph.edge_index.tolist() == [[1], [0]]


def index(*shape, into="atoms"):
    return TensorSpec("int64", shape, role=Role.INDEX, indexes=(into,))


def floats(*shape, **options):
    return TensorSpec("float32", shape, **options)


def test_any_inputs_of_one_type_of_node(tmp_path):
    inputs = {
        "z": TensorSpec("int64", ("atoms",)),
        "pos": floats("atoms", 3),
        "state.history": floats(2, "atoms", allow_nan=True),
        "parent": index("atoms"),
        "heat": floats("graphs", 1),
        "senders": index("bonds"),
        "receivers": index("bonds"),
        "features": floats("bonds", 2),
    }
    schema = Schema(inputs, {})
    paths = write(
        tmp_path,
        "graph,id,pos_z,pos_x,pos_y,Z,history_1,history_0,parent,heat\n"
        f"g,a,3,1,2,{2**62 + 1},,5,b,300\n"
        "h,a,0,0,0,1,0,0,a,300\n"
        "g,b,6,4,5,8.0,7,NA,b,300\n"
        "h,b,0,0,0,1,0,0,a,301\n"
        "i,a,0,0,0,1.5,0,0,a,300\n",
        "graph,target,source,order,length\ng,a,b,2,0.5\n",
    )
    good, uneven, fraction = Tables(*paths, schema=schema)
    expected = {
        "z": [2**62 + 1, 8],
        "pos": [[1, 2, 3], [4, 5, 6]],
        "state.history": [[5, np.nan], [np.nan, 7]],
        "parent": [1, 1],
        "heat": [[300]],
        "senders": [1],
        "receivers": [0],
        "features": [[2, 0.5]],
    }
    np.testing.assert_equal(schema.check(good.graph), {k: np.array(v) for k, v in expected.items()})
    assert uneven.place.endswith("n.csv:5") and "heat is for the whole graph" in uneven.error
    assert "z is '1.5', not an integer" in fraction.error


@pytest.mark.parametrize(("name", "indices"), [("adj", [[0], [1]]), ("adj_t", [[1], [0]])])
def test_a_sparse_matrix_is_the_edge_table(name, indices, tmp_path):
    inputs = {f"{name}.indices": index(2, "entries"), f"{name}.values": floats("entries")}
    schema = Schema({"h": floats("atoms", 1), **inputs}, {})
    paths = write(tmp_path, "id,size\na,1\nb,2\n", "source,target,weight\na,b,0.5\n")
    (record,) = Tables(*paths, schema=schema)
    arrays = {key: array.tolist() for key, array in schema.check(record.graph).items()}
    assert arrays == {"h": [[1], [2]], f"{name}.indices": indices, f"{name}.values": [0.5]}


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"user": floats("user", 1), "movie": floats("movie", 1)}, "one type of node"),
        ({"ends": index(2, "bonds"), "back": index("bonds", into="bonds")}, "atoms and bonds"),
        ({"cites": index(2, "cites"), "likes": index(2, "likes")}, "one type of edge"),
        ({"dense": floats("atoms", "atoms")}, "each of atoms x atoms"),
        ({"a": floats("atoms", 2), "b": floats("atoms", 2)}, "needs the columns a_0 to a_1"),
    ],
)
def test_what_tables_cannot_hold_is_refused(inputs, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        Tables(*write(tmp_path, "id,size\n"), schema=Schema(inputs, {}))


@pytest.mark.parametrize("last", ["8", "x", "9" * 18, "-7"])
def test_a_large_graphs_ids_are_still_text(last, tmp_path):
    nodes = f"id,a\n007,1\n7,1\n0,1\n{last},1\n"
    edges = "source,target\n" + f"7,007\n0,{last}\n" * 5000
    (record,) = Tables(*write(tmp_path, nodes, edges))
    assert record.graph.edge_index.tolist() == [[1, 2] * 5000, [0, 3] * 5000]
    (record,) = Tables(*write(tmp_path, nodes, edges + "07,0\n"))
    assert record.place.endswith("e.csv:10002") and "the source, '07', is not" in record.error


def test_a_column_can_be_kept_out_of_the_features(tmp_path):
    (record,) = Tables(*write(tmp_path, "id,Group,a\n0,ring,5\n"), not_features=["GROUP"])
    assert record.graph.x.tolist() == [[5]] and record.columns == {"x": ["a"]}


def test_the_index_that_a_model_scores_is_the_pair_table(tmp_path):
    inputs = {"queries": index(2, "queries"), "h": floats("atoms", 1), "ends": index(2, "bonds")}
    schema = Schema(inputs, {"score": floats("queries")})
    paths = write(tmp_path, "id,size\na,1\nb,2\n", "source,target\na,b\n")
    (tmp_path / "p.csv").write_text("source,target\nb,b\n")
    (record,) = Tables(*paths, tmp_path / "p.csv", schema)
    arrays = schema.check(record.graph)
    assert (arrays["ends"].tolist(), arrays["queries"].tolist()) == ([[0], [1]], [[1], [1]])
