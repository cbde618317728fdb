"""Ray probes outside addresses, so it only starts in a network namespace with only loopback."""

import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dense
import toys
from gnnserve.runtime import Predictor

pytestmark = pytest.mark.slow


@pytest.fixture
def isolated():
    """Runs a command there. Its processes all end with it."""
    pytest.importorskip("ray")
    prefix = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    prefix += ["sh", "-c", 'ip link set lo up && "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("cannot make a network namespace")

    def run(*command, cwd):
        return subprocess.run(
            [*prefix, *map(str, command)], cwd=cwd, capture_output=True, text=True, timeout=400
        )

    return run


def test_two_nodes_lose_a_worker_and_nothing_else(isolated, trained, tmp_path):
    graphs, model = toys.graphs("nodes", 300), trained("nodes").model
    rows = [graph | {"id": f"{graph['id']}-{copy}"} for copy in range(60) for graph in graphs]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet", row_group_size=500)
    done = isolated(sys.executable, Path(__file__).with_name("two_nodes.py"), model, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "18,000 done, 0 failed" in done.stderr
        and len(list((tmp_path / "out.parquet").iterdir())) == 36
    )

    expected = {result.id: result.scores for result in Predictor(model, "cpu").predict(graphs)}
    for folder in ("out.parquet", "own"):
        answers = pq.read_table(tmp_path / folder).to_pylist()
        assert sorted(row["id"] for row in answers) == sorted(row["id"] for row in rows)
        for row in answers[::20]:
            dense.assert_close(row["scores"], expected[row["id"].split("-")[0]], 1e-5)


def test_local_ray_on_tables_equals_the_plain_job(isolated, trained, tmp_path):
    nodes, edges = toys.write_tables(tmp_path, toys.graphs("nodes", 20))
    job = ("predict", trained("nodes").model, "--nodes", nodes, "--edges", edges)
    done = isolated(toys.GNNSERVE, *job, "--ray", "local", "-o", "out.jsonl", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    sharded = "".join(path.read_text() for path in (tmp_path / "out.jsonl").iterdir())

    def answers(text):
        return sorted((row["graph"], row["id"], row["prediction"]) for row in toys.read_lines(text))

    assert answers(sharded) == answers(toys.cli(*job).stdout)


def test_a_cluster_that_has_a_gpu_and_an_input_that_changes(isolated, tmp_path):
    done = isolated(sys.executable, Path(__file__).with_name("one_gpu.py"), cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
