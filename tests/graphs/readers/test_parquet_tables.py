"""Node and edge tables with list columns, and as folders of part files."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gnnserve.graphs import InputError, Schema, TensorSpec
from gnnserve.graphs.readers.tables import Tables
from gnnserve.runtime.jobs.graph_job import GraphJob

X = np.arange(36.0).reshape(12, 3).tolist()
SCHEMA = Schema({"x": TensorSpec("float32", ("nodes", 3))}, {})


def write(path, **columns):
    path.parent.mkdir(exist_ok=True, parents=True)
    pq.write_table(pa.table(columns), path)
    return path


@pytest.mark.parametrize(
    "list_type", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 3)]
)
def test_a_list_column_gives_features_or_labels(list_type, tmp_path):
    x = pa.array(X, list_type)
    nodes = write(tmp_path / "nodes.parquet", id=range(12), a=[-1] * 12, X=x, y=[[0, 1]] * 12)
    (record,) = Tables(nodes, None)
    assert record.graph.x.tolist() == [[-1, *row] for row in X] and record.graph.y == [[0, 1]] * 12
    assert record.columns == {"x": ["a", "x_0", "x_1", "x_2"]}
    (record,) = Tables(nodes, None, schema=SCHEMA)
    assert record.graph.x.tolist() == X


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([1.0], "x has 1 values, but other rows have 3"),
        ([1.0] * 4, "x has 4 values, but other rows have 3"),
        (None, "x_0 is empty"),
        ([1.0, None, 1.0], "x_1 is empty"),
    ],
)
def test_a_bad_list_fails_its_own_graph_and_an_unused_one_none(cell, cause, tmp_path):
    unused = [[1] * length for length in range(12)]
    columns = {"graph": [0] + [1] * 11, "id": range(12), "x": [cell, *X[1:]], "tags": unused}
    bad, good = Tables(write(tmp_path / "nodes.parquet", **columns), None, schema=SCHEMA)
    assert bad.error == cause and bad.place.endswith("nodes.parquet:1")
    assert good.graph.x.tolist() == X[1:]


def test_a_folder_of_parts_is_one_table(tmp_path):
    folder = tmp_path / "nodes.parquet"
    parts = [write(folder / f"part.{at}.parquet", id=[at], x=[X[at]]) for at in range(12)]
    write(parts[5], x=[X[5]], id=pa.array([5], pa.int32()))
    for name in ("_SUCCESS", ".part.0.parquet.crc", "part.1.parquet.crc"):
        (folder / name).write_bytes(b"crc")
    (record,) = Tables(folder, None, schema=SCHEMA)
    assert record.graph.x.tolist() == X and record.node_ids.to_pylist() == list(range(12))
    assert GraphJob(tables={"nodes": folder}).paths == parts

    write(parts[7], id=[7])
    with pytest.raises(InputError, match=r"part\.7\.parquet: .* only one has x"):
        Tables(folder, None, schema=SCHEMA)
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="may hold deleted rows"):
        Tables(folder, None, schema=SCHEMA)


def test_a_partition_is_a_column(tmp_path):
    with pytest.raises(InputError, match="holds no Parquet files"):
        Tables(tmp_path, None)
    table = pa.table({"graph": ["a/b"] * 5 + ["c"] * 7, "id": range(12), "x": X})
    pq.write_to_dataset(table, tmp_path, ["graph"])
    graphs = {record.id: record.graph.x.tolist() for record in Tables(tmp_path, None)}
    assert graphs == {"a/b": X[:5], "c": X[5:]}
