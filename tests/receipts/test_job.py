import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import full_receipt
import toys
from gnnserve.graphs import InputError
from gnnserve.receipts import Extractor, Receipt
from gnnserve.receipts.drawing import draw
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.receipts.job import extract_files
from gnnserve.receipts.job_tables import ReceiptTable
from gnnserve.runtime import ModelError
from gnnserve.runtime.jobs import running
from outputs import read_csv

STORED = Path(__file__).parents[1] / "stored"
FOUR_FIELD_MODEL = STORED / "2" / "receipts.onnx"
RELEASED_COLUMNS = (
    "id company company_text company_confidence date date_text date_confidence date_ambiguous "
    "address address_text address_confidence total total_text total_confidence total_currency "
    "error total_currency_inferred warnings"
).split()
SUFFIXES = ["csv", "parquet", "jsonl"]


@pytest.fixture
def fixed_reading(monkeypatch, tmp_path):
    """Give the example's fixed reading for every file but `b.json`, which has nothing."""
    construct = Extractor.__init__

    def with_tables(self, *arguments, **options):
        construct(self, *arguments, **options)
        self.fields, self.reads_tables = full_receipt.KINDS, True

    def extract(self, document):
        if document.id.endswith("b.json"):
            return Receipt(document.id, dict.fromkeys(self.fields))
        return full_receipt.receipt(document.id)

    monkeypatch.setattr(Extractor, "__init__", with_tables)
    monkeypatch.setattr(Extractor, "extract", extract)
    monkeypatch.chdir(tmp_path)
    copy_receipts(Path("d"), ["a.json", "b.json", "c.json"])
    for path in Path("d").iterdir():  # As in the stored jobs, which know their inputs by these.
        shutil.copy(STORED / "2" / "receipt.json", path)
        os.utime(path, (1_700_000_000, 1_700_000_000))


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


def read_table(name):
    path = Path(name)
    if path.suffix == ".jsonl":
        return toys.read_lines(path.read_text())
    return read_csv(path) if path.suffix == ".csv" else pq.read_table(path).to_pylist()


def stop_after(count):
    def stop(status):
        if status.done >= count:
            raise KeyboardInterrupt

    return stop


def assert_has_each_item_once(name):
    rows = [(row["id"], int(row["item"]), row["amount"]) for row in read_table(name)]
    items = list(enumerate(["23.80", "7.00", "5.70"], 1))
    assert rows == [(file, *item) for file in ("d/a.json", "d/c.json") for item in items]


def test_new_columns_come_last(fixed_reading):
    Path("d/z.json").touch()
    extract_files("d", "o.csv", items="i.csv", device="cpu")
    first, empty, _, failed = read_table("o.csv")
    assert list(first)[: len(RELEASED_COLUMNS) + 1] == [*RELEASED_COLUMNS, "subtotal"]
    assert (first["tax"], first["balanced"], first["taxes"]) == ("2.19", "true", "6%: 2.19")
    assert [row["item_count"] for row in (first, empty, failed)] == ["3", "0", ""]
    assert read_table("i.csv")[2] == {
        "id": "d/a.json",
        "item": "3",
        "description": "'=KUIH",
        "quantity": "",
        "unit_price": "",
        "amount": "5.70",
        "currency": "MYR",
        "description_confidence": "0.99",
        "quantity_confidence": "",
        "unit_price_confidence": "",
        "amount_confidence": "0.99",
    }


def test_a_model_without_tables_keeps_its_columns_and_gives_no_items(tmp_path):
    extract_files(toys.EXAMPLE, out := tmp_path / "o.csv", model=FOUR_FIELD_MODEL, device="cpu")
    columns = list(read_table(out)[0])
    assert sorted(columns) == sorted(RELEASED_COLUMNS) and columns[-3:] == RELEASED_COLUMNS[-3:]
    with pytest.raises(InputError, match="--items needs a model that reads items"):
        extract_files(toys.EXAMPLE, items=tmp_path / "i.csv", model=FOUR_FIELD_MODEL, device="cpu")
    own = ReceiptTable({"tip": "amount", "warnings": "text"})([]).column_names
    assert own[1] == "tip" and own[-3:] == ["error", "tip_currency_inferred", "receipt_warnings"]


def test_a_users_own_field_keeps_its_name():
    names = ReceiptTable({"warnings": "text", "balanced": "text"}, True)([]).column_names
    assert {"warnings", "receipt_warnings", "balanced", "receipt_balanced"} <= set(names)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("d/../o.csv", "each needs a file of its own"),
        ("link.csv", "each needs a file of its own"),
        ("i.xlsx", "must end in"),
        ("gone/i.csv", "no such folder"),
        ("folder.csv", "is a folder"),
        ("d/boxes.csv", "is an input"),
    ],
)
def test_a_bad_name_for_the_items(items, message, fixed_reading):
    Path("link.csv").symlink_to("o.csv")
    Path("folder.csv").mkdir()
    Path("d/boxes.csv").touch()
    with pytest.raises(InputError, match=message):
        extract_files(["d/a.json", "d/boxes.csv"], "o.csv", items=items, device="cpu")


@pytest.mark.parametrize(
    ("out", "items"), [("o.csv", "i.parquet"), ("o.parquet", "i.jsonl"), (None, "i.csv")]
)
def test_a_kill_before_any_rename_loses_and_doubles_nothing(
    out, items, fixed_reading, monkeypatch, tmp_path
):
    """The job commits only by renames. The disk is copied before and after each one."""
    rename, copies = Path.replace, []

    def copy_the_disk():
        copies.append(tmp_path / f"killed{len(copies)}")
        shutil.copytree(".", copies[-1], ignore=shutil.ignore_patterns("killed*"))

    def watched_rename(source, target):
        copy_the_disk()
        rename(source, target)
        copy_the_disk()

    with monkeypatch.context() as patch:
        patch.setattr(running, "_SAVE_SECONDS", -1)
        patch.setattr(Path, "replace", watched_rename)
        extract_files("d", out, items=items, device="cpu", threads=1)
    assert len(copies) >= 10
    for folder in copies:
        monkeypatch.chdir(folder)
        if Path(items).exists():
            assert_has_each_item_once(items)
        status = extract_files("d", out, items=items, resume=True, device="cpu", threads=1)
        assert status.done == 3 and not list(Path().glob("*.partial"))
        assert_has_each_item_once(items)
        assert out is None or len(read_table(out)) == 3


def test_items_cannot_be_added_or_dropped_halfway(fixed_reading):
    for out, begun, resumed in (("o.csv", None, "i.csv"), ("p.csv", "i.csv", None)):
        with pytest.raises(KeyboardInterrupt):
            extract_files("d", out, items=begun, device="cpu", on_progress=stop_after(1))
        with pytest.raises(InputError, match="the command has changed"):
            extract_files("d", out, items=resumed, resume=True, device="cpu")


def test_items_alone_leave_the_receipts_on_standard_output(fixed_reading, capfd, monkeypatch):
    extract_files("d", items="i.jsonl", device="cpu")
    assert [len(line["items"]) for line in toys.read_lines(capfd.readouterr().out)] == [3, 0, 3]
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed_pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed_pipe)
        extract_files("d", items="i.csv", device="cpu")
    assert_has_each_item_once("i.csv")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_receipts_without_items_give_a_table_without_rows(suffix, fixed_reading):
    extract_files("d/b.json", "o.csv", items=f"i.{suffix}", device="cpu")
    assert read_table(f"i.{suffix}") == []


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("job", "width"), [("1-first-release", 16), ("1-with-warnings", 18)])
def test_a_job_that_an_earlier_shipped_model_began(job, width, suffix, fixed_reading, caplog):
    out = f"o.{suffix}"
    shutil.copytree(STORED / "receipt_jobs" / job, ".", dirs_exist_ok=True)
    with pytest.raises(InputError, match="the model has changed"):
        extract_files("d", out, resume=True, model=FOUR_FIELD_MODEL, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        extract_files("d", out, resume=True, device="cpu", on_progress=stop_after(2))
    caplog.clear()
    extract_files("d", out, resume=True, device="cpu")
    assert "The earlier one answered the inputs before d/b.json (1)" in caplog.text

    rows = read_table(out)
    assert [row["id"] for row in rows] == ["d/a.json", "d/b.json", "d/c.json"]
    if suffix == "jsonl":
        assert rows[0]["fields"]["total"]["confidence"] == 0.9863
    else:
        assert list(rows[2]) == RELEASED_COLUMNS[:width]
        assert [float(rows[at]["total_confidence"]) for at in (0, 2)] == [0.9863, 0.99]
    if "warnings" in rows[2]:
        assert ["newer model" in str(row.get("warnings")) for row in rows] == [False, True, True]


def test_a_stored_job_with_items(fixed_reading):
    shutil.copytree(STORED / "receipt_jobs" / "2", ".", dirs_exist_ok=True)
    state_file = Path("o.csv.partial/.state.json")
    model = {"model": hashlib.sha256(SHIPPED_MODEL.read_bytes()).hexdigest()}
    state_file.write_text(json.dumps(json.loads(state_file.read_text()) | model))
    extract_files("d", "o.csv", items="i.parquet", resume=True, device="cpu")
    assert [row["item_count"] for row in read_table("o.csv")] == ["3", "0", "3"]
    assert_has_each_item_once("i.parquet")


def test_a_drawing_outlines_items_taxes_and_new_fields():
    data = toys.EXAMPLE.read_bytes()
    picture = draw(data, Extractor(device="cpu").read(data), full_receipt.receipt("r"))
    pixels = np.asarray(picture)
    # The first two items, the subtotal and the line of tax, from the top down.
    colours = [bytes.fromhex(colour) for colour in ("00838f", "5c6b7a", "8a5cc2", "7b1f5e")]
    tops = [np.argwhere((pixels == list(colour)).all(axis=2))[0, 0] for colour in colours]
    assert tops == sorted(tops)


@pytest.mark.slow
def test_no_drawing_stops_the_job(tmp_path, caplog):
    long_names = [f"{'m' * 245}{number}.json" for number in (1, 2)]
    folder = copy_receipts(tmp_path / "d", ["blocked.json", *long_names])
    (tmp_path / "drawn" / "blocked.json.fields.png").mkdir(parents=True)
    status = extract_files(folder, tmp_path / "o.csv", draw=tmp_path / "drawn", device="cpu")
    assert (status.done, status.failed) == (3, 0)
    assert len(list((tmp_path / "drawn").glob("mmm*.fields.png"))) == 2
    assert "blocked.json was read, but not drawn" in caplog.text
