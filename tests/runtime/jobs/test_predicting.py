import os
import threading

import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.graphs import InputError
from gnnserve.graphs.readers import json_graphs
from gnnserve.runtime import ModelError, Predictor
from gnnserve.runtime.jobs import predict_files
from gnnserve.runtime.model import Model
from outputs import read_csv

MODEL = toys.ROOT / "tests" / "stored" / "2" / "graphs.onnx"
COUNT = 600  # Enough for several chunks.


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graphs = [{"id": n, "x": [[1, 3]] * 2, "edge_index": [[0] * 500] * 2} for n in range(COUNT)]
    return toys.write_lines(tmp_path / "in.jsonl", graphs)


@pytest.mark.parametrize(
    ("error", "raised"),
    [(ModelError("lost"), ModelError), (MemoryError(), ModelError), (ValueError(), ValueError)],
)
def test_a_fault_fails_no_row_and_keeps_what_was_done(error, raised, source, monkeypatch):
    answer, sizes = Predictor.answer, []

    def answer_one_chunk(self, graphs, embeddings):
        if sizes:
            raise error
        sizes.append(len(graphs))
        return answer(self, graphs, embeddings)

    out, statuses = source.with_name("run-10:00.parquet"), []
    with monkeypatch.context() as patch, pytest.raises(raised) as stop:
        patch.setattr(Predictor, "answer", answer_one_chunk)
        predict_files(MODEL, source, out.name, device="cpu")
    assert type(stop.value) is raised and not out.exists()

    end = predict_files(MODEL, source, out.name, resume=True, on_progress=statuses.append)
    assert 0 < statuses[0].done == sizes[0] < COUNT and (end.done, end.failed) == (COUNT, 0)
    assert pq.read_table(out)["id"].to_pylist() == list(range(COUNT))


@pytest.mark.parametrize("out", ["o.jsonl", None])
def test_an_input_that_changes_is_never_a_success(out, source):
    before = source.stat()

    def rewrite_in_disguise(status):
        if status.done:
            source.write_bytes(b"".join(reversed(source.read_bytes().splitlines(True))))
            os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(InputError, match=r"in\.jsonl changed while the job ran"):
        predict_files(MODEL, source, out, device="cpu", on_progress=rewrite_in_disguise)
    assert list(source.parent.iterdir()) == [source]


def test_batches_run_side_by_side(source, monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one core")
    run, both_running, threads = Model.run, threading.Barrier(2, timeout=30), set()

    def run_after_meeting(self, *arguments):
        if len(threads) < 2:
            threads.add(threading.get_ident())
            both_running.wait()
        return run(self, *arguments)

    monkeypatch.setattr(Model, "run", run_after_meeting)
    assert predict_files(MODEL, source, "o.jsonl", device="cpu", threads=2).done == COUNT
    assert len(threads) == 2


@pytest.mark.slow
def test_a_named_pipe_is_read_once(source):
    os.mkfifo("pipe.jsonl")
    pipe = source.with_name("pipe.jsonl")
    with pytest.raises(InputError, match="cannot be resumed"):
        predict_files(MODEL, pipe, "o.jsonl", resume=True)
    threading.Thread(target=pipe.write_bytes, args=[source.read_bytes()], daemon=True).start()
    status = predict_files(MODEL, [pipe, source], "o.jsonl", on_progress=lambda status: None)
    assert (status.done, status.failed) == (2 * COUNT, 0)


@pytest.mark.parametrize("bad_lines", [[], [0], [1], [0, 1]])
def test_csv_holds_its_rows_and_nothing_else(bad_lines, source):
    good = {"x": [[1, 3], [1, 5]], "edge_index": []}
    toys.write_lines(source, [{} if line in bad_lines else good for line in range(2)])
    predict_files(MODEL, source, "o.csv", device="cpu")
    rows = read_csv(source.with_name("o.csv"))
    assert [(row["graph"], row["id"]) for row in rows] == [
        (f"{source}:{line + 1}", node)
        for line in range(2)
        for node in ([""] if line in bad_lines else ["0", "1"])
    ]


def test_a_file_that_became_readable_shifts_no_answer(source, monkeypatch):
    large = source.with_name("large.json")
    large.write_text(f"[{','.join(source.read_text().splitlines()[:5])}]")

    def interrupt(status):
        if status.done:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(json_graphs, "MAX_BYTES", large.stat().st_size - 1)
        predict_files(MODEL, [large, source], "o.jsonl", on_progress=interrupt)
    with pytest.raises(InputError, match="no longer reads as it did"):
        predict_files(MODEL, [large, source], "o.jsonl", resume=True)
