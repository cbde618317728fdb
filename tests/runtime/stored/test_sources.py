"""The files that a stored graph is read from."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dense
import toys
from gnnserve.graphs import InputError
from gnnserve.runtime import Predictor, StoredGraph

PREDICTOR = Predictor(toys.ROOT / "tests/stored/2/graphs.onnx", "cpu", 1)
GRAPH = {"x": [[1, 3], [-1, 5], [1, 9]], "edge_index": [[0, 1], [1, 2]]}
(EXPECTED,) = PREDICTOR.predict(GRAPH)
OBJECTS = np.array(["a", None, 1], object)


@pytest.mark.parametrize("key", ["node_ids", "id"])
@pytest.mark.parametrize("ids", [["9", "8", "7"], [9, 8, 7], [b"9", b"8", b"7"]])
def test_an_npz_has_its_own_ids_and_its_unused_pickles_are_not_read(key, ids, tmp_path):
    np.savez(tmp_path / "g.npz", **GRAPH, **{key: ids}, y=OBJECTS, pos=OBJECTS)
    answer = StoredGraph(PREDICTOR, tmp_path / "g.npz").query([7, "9"])
    dense.assert_close(answer.scores, EXPECTED.scores[[2, 0]])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"node_ids": [1, 2]}, "it has 2 ids for 3 nodes"),
        ({"node_ids": [1, 2, 2]}, "2 nodes have the id '2'"),
        ({"node_ids": [0.5, 1, 2]}, "must be a vector of strings or integers"),
        ({"node_ids.user": [1, 2, 3]}, "must be named for their types"),
        ({"node_ids": OBJECTS}, "node_ids is an array of Python objects"),
        ({"x": OBJECTS}, "x is an array of Python objects"),
    ],
)
def test_a_bad_npz_is_refused(arrays, cause, tmp_path):
    np.savez(tmp_path / "g.npz", **GRAPH | arrays)
    with pytest.raises(InputError, match=cause):
        StoredGraph(PREDICTOR, tmp_path / "g.npz")


def test_a_new_part_file_is_noticed(tmp_path):
    nodes = tmp_path / "nodes.parquet"
    nodes.mkdir()
    (nodes / "_SUCCESS").touch()
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n1,2\n")
    pq.write_table(pa.table({"id": [0, 1, 2], "x": GRAPH["x"]}), nodes / "part-0.parquet")
    dense.assert_close(StoredGraph(PREDICTOR, tmp_path).query([0, 1, 2]).scores, EXPECTED.scores)
    pq.write_table(pa.table({"id": [3], "x": [[1, 3]]}), nodes / "part-1.parquet")
    assert len(StoredGraph(PREDICTOR, tmp_path).query([3]).scores) == 1
