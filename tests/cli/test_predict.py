import json
import os
import pty
import resource
import signal
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest

import dense
import toys
from catalogue import Layer, make_batch
from gnnserve.export import export_model
from gnnserve.runtime import Predictor
from outputs import read_csv
from servers import wait_until
from toys import cli, read_lines

pytestmark = pytest.mark.slow


def test_the_wrong_kind_of_model_is_one_line(trained):
    from gnnserve.receipts.extractor import SHIPPED_MODEL

    for arguments, cause in [
        (
            ("extract", toys.EXAMPLE, "--model", trained("nodes").model),
            "not one that reads receipts",
        ),
        (("predict", SHIPPED_MODEL, toys.EXAMPLE), "reads receipts, not graphs"),
        (("inspect", toys.EXAMPLE), "not an ONNX model"),
    ]:
        done = cli(*arguments, "--device", "cpu")
        (line,) = done.stderr.splitlines()
        assert done.returncode == 2 and cause in line and not done.stdout


@pytest.mark.parametrize("kind", toys.TASKS)
def test_every_task_in_every_format(kind, trained, tmp_path):
    graphs, model = toys.graphs(kind, 4), trained(kind).model
    expected = Predictor(model, "cpu").predict(graphs)
    source = toys.write_lines(
        tmp_path / "in.jsonl", [*graphs[:2], {"id": "bad", "x": []}, *graphs[2:]]
    )
    lines = read_lines(cli("predict", model, "-", "--embeddings", input=source.read_text()).stdout)
    assert (
        cli("predict", model, source, "--embeddings", "-o", tmp_path / "o.parquet").returncode == 1
    )
    assert cli("predict", model, source, "-o", tmp_path / "o.csv").returncode == 1
    key = "prediction" if kind == "values" else "scores"
    for rows in (lines, pq.read_table(tmp_path / "o.parquet").to_pylist()):
        bad = rows.pop(2)
        assert bad["id"] == "bad" and ":3: x has no rows" in bad["error"] and bad.get(key) is None
        for row, result in zip(rows, expected, strict=True):
            assert row["id"] == result.id and np.shape(row["embeddings"])[-1] == 16
            dense.assert_close(row[key], getattr(result, key), 1e-5)
    flat = read_csv(tmp_path / "o.csv")
    assert [row["graph"] for row in flat if row["error"]] == ["bad"]
    numbers = [
        float(v) for row in flat for k, v in row.items() if v and k.startswith(key.rstrip("s"))
    ]
    dense.assert_close(numbers, np.concatenate([np.ravel(getattr(r, key)) for r in expected]), 1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "o.csv", "o.parquet"]


def test_an_exported_modules_outputs_become_columns(tmp_path):
    def model(x, edge_index):
        return {"nodes": x + 1, "sum": x.sum(), "turned": x.view(-1, 2, 1)}

    module, (graph,) = Layer(model), toys.graphs("nodes", 1)
    export_model(module, module.pick(make_batch(2, 5, 7, 2)), tmp_path / "m.onnx")
    toys.write_lines(tmp_path / "in.jsonl", [graph])
    cli("predict", "m.onnx", "in.jsonl", "-o", "o.parquet", cwd=tmp_path)
    (row,), x = pq.read_table(tmp_path / "o.parquet").to_pylist(), np.array(graph["x"])
    assert (row["output_nodes"], row["sum"]) == ((x + 1).tolist(), x.sum())
    assert row["turned"] == x[:, :, None].tolist()
    refused = cli("predict", "m.onnx", "in.jsonl", "-o", "o.csv", cwd=tmp_path)
    assert refused.returncode == 2 and "cannot share the rows" in refused.stderr


def test_integer_ids_stay_integers_in_parquet(trained, tmp_path):
    source = toys.write_lines(
        tmp_path / "in.jsonl", [g | {"id": 7} for g in toys.graphs("graphs", 1)]
    )
    cli("predict", trained("graphs").model, source, "-o", tmp_path / "o.parquet")
    assert pq.read_table(tmp_path / "o.parquet")["id"].to_pylist() == [7]


def test_tables_in_give_rows_out(trained, tmp_path):
    graphs = toys.graphs("nodes", 3)
    nodes, edges = toys.write_tables(tmp_path, graphs)
    (tmp_path / "pairs.csv").write_text("graph,source,target\ng1,002,000\n")

    def rows(kind, *more):
        return read_lines(
            cli("predict", trained(kind).model, "--nodes", nodes, "--edges", edges, *more).stdout
        )

    expected = [(g["id"], f"00{at}", y) for g in graphs for at, y in enumerate(g["y"])]
    assert [(row["graph"], row["id"], row["prediction"]) for row in rows("nodes")] == expected
    assert [(row["source"], row["target"]) for row in rows("edges")[:2]] == [
        ("000", "001"),
        ("001", "002"),
    ]
    assert [[*row] for row in rows("values")] == [["graph", "prediction"]] * 3
    (pair,) = rows("links", "--pairs", tmp_path / "pairs.csv")
    assert (pair["graph"], pair["source"], pair["target"], len(pair["scores"])) == (
        "g1",
        "002",
        "000",
        2,
    )


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough graphs for a job to outlast its first checkpoint."""
    bodies = [
        json.dumps({k: g[k] for k in g if k != "id"}) + "\n" for g in toys.graphs("graphs", 99)
    ]
    path = tmp_path_factory.mktemp("many") / "in.jsonl"
    path.write_text("".join([*bodies, "broken\n"]) * 600)
    return path


def start(*arguments, **options):
    return subprocess.Popen([toys.GNNSERVE, *map(str, arguments)], **options)


@pytest.mark.parametrize(
    ("stop", "suffix"), [(signal.SIGKILL, ".parquet"), (signal.SIGINT, ".jsonl")]
)
def test_resume_answers_every_input_once(stop, suffix, many, trained, tmp_path):
    out = tmp_path / f"o{suffix}"
    job = ("predict", trained("graphs").model, many, "-o", out)
    process = start(
        *job, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    wait_until((tmp_path / f"o{suffix}.partial" / ".state.json").exists)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1] and process.returncode and not out.exists()
    with (tmp_path / f"o{suffix}.partial" / "results").open("ab") as file:
        file.write(b'{"id": "half a li')

    assert "add --resume" in cli(*job).stderr
    assert (
        "model has changed" in cli("predict", trained("values").model, *job[2:], "--resume").stderr
    )
    assert "input has changed" in cli(*job, many, "--resume").stderr
    assert cli(*job, "--resume").stderr.endswith("59,400 done, 600 failed\n")
    rows = pq.read_table(out).to_pylist() if suffix == ".parquet" else read_lines(out.read_text())
    assert [row["id"] for row in rows] == [f"{many}:{line}" for line in range(1, 60_001)]


def test_a_full_disk_can_be_resumed(many, trained, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    job = ("predict", trained("graphs").model, many, "-o", tmp_path / "o.csv")
    full = cli(*job, preexec_fn=small_disk)
    assert full.returncode == 2 and "File too large; add --resume" in full.stderr
    assert not (tmp_path / "o.csv").exists()
    cli(*job, "--resume")
    assert [row["graph"] for row in read_csv(tmp_path / "o.csv")] == [
        f"{many}:{n}" for n in range(1, 60_001)
    ]


def test_an_input_is_never_overwritten(trained, tmp_path):
    source = toys.write_lines(tmp_path / "in.jsonl", toys.graphs("nodes", 1))
    (tmp_path / "link.jsonl").symlink_to(source)
    before = source.read_text()
    done = cli("predict", trained("nodes").model, source, "-o", tmp_path / "link.jsonl")
    assert done.returncode == 2 and "is an input" in done.stderr and source.read_text() == before


@pytest.mark.parametrize("text", ["", "broken\n"])
def test_a_job_with_no_results_leaves_an_earlier_output(text, trained, tmp_path):
    (tmp_path / "in.jsonl").write_text(text)
    (tmp_path / "o.csv").write_text("earlier")
    done = cli("predict", trained("nodes").model, "in.jsonl", "-o", "o.csv", cwd=tmp_path)
    assert done.returncode == 2 and "error: " in done.stderr
    assert (tmp_path / "o.csv").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_head_ends_quietly(many, trained):
    process = start(
        "predict", trained("graphs").model, many, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert "prediction" in json.loads(process.stdout.readline())
    process.stdout.close()
    assert b"pipe" not in process.stderr.read().lower() and process.wait() == 0


def test_a_terminal_gets_a_bar_with_rate_and_time_left(many, trained, tmp_path):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = start(
        "predict",
        trained("graphs").model,
        many,
        "-o",
        tmp_path / "o.jsonl",
        stderr=theirs,
        env=environment,
    )
    shown = b""
    while b"600 failed" not in shown:
        shown += os.read(ours, 2**16)
    assert process.wait() == 1 and b"/s" in shown and b"0:00:" in shown and b"%" in shown
