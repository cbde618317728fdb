import shutil

import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.receipts import Extractor
from gnnserve.receipts.job import ReceiptJob, extract_files
from gnnserve.runtime import ModelError
from outputs import read_csv


def copy_receipts(folder, names):
    folder.mkdir()
    for name in names:
        shutil.copy(toys.EXAMPLE, folder / name)
    return folder


def test_a_fault_of_the_machine_stops_the_job_until_it_is_resumed(tmp_path, monkeypatch):
    folder = copy_receipts(tmp_path / "d", ["_DSC1.json", "a.json", "b.json"])
    out, read, names = tmp_path / "o.jsonl", Extractor.read, []

    def read_or_fail(self, source, name="bytes"):
        if isinstance(source, bytes):
            names.append(name.rpartition("/")[2])
            if len(names) == 2:
                raise ModelError("OCR failed")
        return read(self, source, name)

    monkeypatch.setattr(Extractor, "read", read_or_fail)
    with pytest.raises(ModelError, match="OCR failed; add --resume"):
        extract_files(folder, out, device="cpu")
    assert not out.exists()
    status = extract_files(folder, out, resume=True, device="cpu")
    assert (status.done, status.failed) == (3, 0) and len(toys.read_lines(out.read_text())) == 3
    assert names == ["_DSC1.json", "a.json", "a.json", "b.json"]


def read_table(path):
    return read_csv(path) if path.suffix == ".csv" else pq.read_table(path).to_pylist()


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_table_keeps_the_columns_that_it_was_begun_with(name, tmp_path, monkeypatch):
    folder = copy_receipts(tmp_path / "d", ["a.json", "b.json"])
    out, output = tmp_path / name, ReceiptJob.output

    def interrupt(status):
        if status.done:
            raise KeyboardInterrupt

    def columns_after_resuming():
        extract_files(folder, out, resume=True, device="cpu")
        first, second = read_table(out)
        assert first | {"id": second["id"]} == second
        return list(second)

    with monkeypatch.context() as first_release, pytest.raises(KeyboardInterrupt):
        first_release.setattr(ReceiptJob, "output", lambda job, suffix: output(job, suffix, False))
        extract_files(folder, out, device="cpu", on_progress=interrupt)
    earlier = columns_after_resuming()
    with pytest.raises(KeyboardInterrupt):
        extract_files(folder, out, device="cpu", on_progress=interrupt)
    assert columns_after_resuming() == [*earlier, "total_currency_inferred", "warnings"]


@pytest.mark.slow
def test_no_drawing_stops_the_job(tmp_path, caplog):
    long_names = [f"{'m' * 245}{number}.json" for number in (1, 2)]
    folder = copy_receipts(tmp_path / "d", ["blocked.json", *long_names])
    (tmp_path / "drawn" / "blocked.json.fields.png").mkdir(parents=True)
    status = extract_files(folder, tmp_path / "o.csv", draw=tmp_path / "drawn", device="cpu")
    assert (status.done, status.failed) == (3, 0)
    assert len(list((tmp_path / "drawn").glob("mmm*.fields.png"))) == 2
    assert "blocked.json was read, but not drawn" in caplog.text
