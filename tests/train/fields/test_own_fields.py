"""A user's own folder of documents and answers, and the generated receipts."""

import csv
import json
import math
import os
import subprocess
import sys
from random import Random

import pytest

import paper
import toys
from gnnserve.receipts import Extractor
from gnnserve.receipts.decoding.choice import Choice
from gnnserve.receipts.decoding.confidence import confidence
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.train.evaluation import evaluate
from gnnserve.train.exporting import export_run
from gnnserve.train.fields.calibration import Outcome, calibrate
from gnnserve.train.fields.datasets import answered, sroie
from gnnserve.train.fields.datasets.documents import field_kinds, load_sets
from gnnserve.train.fields.fine_tuning import SHIPPED_RUN, starting_run
from gnnserve.train.fields.generated import generate
from gnnserve.train.fields.generated.typesetting import Design
from gnnserve.train.recipe import load_recipe

FOUR_FIELD_RUN = "tests/stored/receipt_run_2/run"


def load_examples(folder, split, kinds):
    (only,) = load_sets(folder, split, kinds)
    return only.examples


def write_folder(folder, count, seed):
    """Receipts of many shops, with an order number somewhere among their lines."""
    folder.mkdir()
    random, rows = Random(seed), []
    while len(rows) < count:
        example = generate(random)
        is_one_page = all(box.page == 1 for box in example.document.boxes)
        if example.answers.keys() >= sroie.FIELDS.keys() and is_one_page:
            answers = {name: example.answers[name] for name in sroie.FIELDS}
            boxes = [{"text": box.text, "box": list(box.corners)} for box in example.document.boxes]
            top, order = random.choice(boxes[4:])["box"][1], f"PO-{random.randrange(10**5):05}"
            for box in boxes:
                box["box"][1::2] = [y + 30 * (box["box"][1] >= top) for y in box["box"][1::2]]
            boxes.append({"text": f"Your order: {order}", "box": [0, top, 220, top + 20]})
            (folder / f"{len(rows)}.json").write_text(json.dumps({"boxes": boxes}))
            rows.append({"file": f"{len(rows)}.json", **answers, "order no": order})
    return rows


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.slow
def test_a_fifth_field(tmp_path):
    data, others, run, model = (tmp_path / name for name in ("data", "others", "run", "m.onnx"))
    rows = write_folder(data, 24, seed=1)
    rows[3]["order no"] = "=NOWHERE()"
    write_table(data / "answers.csv", rows)
    write_table(others / "answers.csv", write_folder(others, 20, seed=2))
    done = toys.cli("train", "fields", "--data", data, "--out", run, "--set", "training.epochs=20")
    assert done.returncode == 0, done.stderr
    assert "3.json: its order no, '=NOWHERE()', is not in its text" in done.stderr
    assert '"order no","\'=NOWHERE()"' in (run / "unfound.csv").read_text()
    export_run(run, model)
    metrics = evaluate(model, others, device="cpu").metrics
    assert metrics["order no_exact_f1"] >= 90 and metrics["normalised_f1"] >= 90
    extractor = Extractor(model, "cpu")
    assert extractor.fields == sroie.FIELDS | {"order no": "text"}
    assert extractor.extract(toys.EXAMPLE).fields["total"].value == "38.70"


def write_itemised(folder, count, seed):
    """Generated receipts with `answers.jsonl`, which gives each one's total and items."""
    folder.mkdir()
    random, lines = Random(seed), []
    while len(lines) < count:
        example = generate(random)
        if "total" in example.answers and example.tables["items"]:
            boxes = [
                {"text": box.text, "box": list(box.corners), "page": box.page}
                for box in example.document.boxes
            ]
            (folder / f"{len(lines)}.json").write_text(json.dumps({"boxes": boxes}))
            answers = {"total": example.answers["total"], "items": example.tables["items"]}
            lines.append(json.dumps({"file": f"{len(lines)}.json", **answers}))
    (folder / "answers.jsonl").write_text("\n".join(lines))


@pytest.mark.slow
def test_a_run_from_before_items_is_fine_tuned_to_read_them(tmp_path):
    data, others, run, model = (tmp_path / name for name in ("data", "others", "run", "m.onnx"))
    write_itemised(data, 60, seed=1)
    write_itemised(others, 20, seed=2)
    settings = ["training.epochs=12", "training.learning_rate=4e-3"]
    start = f"training.start_from={toys.ROOT / FOUR_FIELD_RUN}"
    toys.fit(data, run, start, *settings, recipe="fields")
    export_run(run, model)
    scores = evaluate(model, others, device="cpu")
    assert scores == evaluate(run, others, device="cpu") and scores.metrics["items_f1"] > 50
    receipt = Extractor(model, "cpu").extract(toys.EXAMPLE)
    assert list(receipt.fields) == ["total"] and receipt.fields["total"].value == "38.70"
    assert receipt.items


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "a.json").write_bytes(toys.EXAMPLE.read_bytes())
    (tmp_path / "b.pdf").write_bytes(paper.pdf(paper.BOXES))
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("answers.csv", "file,day,paid,invoice\na.json,23/09/2026,50.00,004217\nb.pdf,,50.00,\n"),
        (
            "Answers.CSV",
            "\ufeffWeek 39\r\nFile;Day;Paid;Invoice\r\n\r\n"
            "a;2026-09-23;50;004217\r\nb;;50,00;\r\n;;;",
        ),
        (
            "answers.jsonl",
            '{"file": "a", "day": "23 Sep 2026", "paid": 50.0, "invoice": "004217"}\n\n'
            '{"file": "b", "paid": "50", "day": null}',
        ),
    ],
    ids=range(3),
)
def test_answers_as_people_save_them(folder, name, text):
    (folder / name).write_bytes(text.encode())
    kinds = field_kinds(folder, {})
    assert kinds == {"day": "date", "paid": "amount", "invoice": "text"}
    first, again = (load_examples(folder, "test", kinds) for _ in range(2))
    assert first == again  # The second time, the PDF comes from the cache.
    wanted = {"day": "23/09/2026", "paid": "50.00", "invoice": "004217"}
    assert first[0].answers == wanted and list(first[1].answers) == ["paid"]
    assert [len(answered.load_split(folder, split)) for split in ("train", "val")] == [1, 1]


@pytest.mark.slow
def test_an_answers_punctuation_is_forgiven_but_not_its_letters(folder):
    (folder / "answers.csv").write_text(
        "file,company\na,Seri Embun Foods Sdn. Bhd.\nb,Seri Ambun Foods"
    )
    found = load_examples(folder, "test", {"company": "text"})
    assert [e.answers["company"] for e in found] == [paper.ANSWER["company"], "Seri Ambun Foods"]


@pytest.mark.slow
def test_a_folders_answers_are_no_receipt(folder):
    (folder / "answers.csv").write_text("file,total\na,1")
    assert toys.cli("extract", folder).stderr.endswith("2 done, 0 failed\n")


def test_kinds_of_a_continental_spreadsheet(folder):
    rows = "file;date;total;tip\na;46288;n/a;1\u202f118,00\nb;46289;12;1\xa0250,00"
    (folder / "answers.csv").write_text(rows, "utf-8")
    assert field_kinds(folder, {}) == {"date": "date", "total": "amount", "tip": "amount"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,total\na.json,1", "no header with the column file"),
        ("file,total\na.json,1\nc.jpg,2", "answers.csv:3: c.jpg: no such file"),
        ("file,total\na.json,1\na,2", "answers.csv:3: a.json has an earlier row"),
        ("file,total\na.json,1\nb.pdf,#DIV/0!", "answers.csv:3: total is #DIV/0!, a spreadsheet"),
        ("file,shop\na.json,Smith, Jones", "answers.csv:2: .* quote an answer"),
        ("file,total\na.json,\nb.pdf,", "expected answers for 1 to 64 fields"),
        ("file,total\na.json,1", "at least two documents"),
    ],
)
def test_a_bad_table_is_named(folder, text, cause):
    (folder / "answers.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_examples(folder, "train", field_kinds(folder, {}))


@pytest.mark.slow
def test_the_shipped_run_is_the_shipped_model(tmp_path):
    export_run(SHIPPED_RUN, tmp_path / "m.onnx")
    ours, shipped = (
        Extractor(m, "cpu").extract(toys.EXAMPLE) for m in (tmp_path / "m.onnx", SHIPPED_MODEL)
    )
    for name in paper.ANSWER:
        wanted = shipped.fields[name].confidence
        assert ours.fields[name].confidence == pytest.approx(wanted, abs=2e-4)
    assert load_recipe("receipts", [f"training.start_from={FOUR_FIELD_RUN}"]) == load_recipe(
        str(SHIPPED_RUN / "run.json")
    )
    with pytest.raises(ValueError, match=r"to start from shipped, model.width must be 80"):
        starting_run(load_recipe("fields", ["model.width=32"]))


@pytest.mark.slow
def test_every_process_generates_the_same_receipts():
    """A resumed run is another process, in which sets of strings have another order."""
    script = (
        "from random import Random; from gnnserve.train.fields.generated import generate\n"
        "for seed in range(300): print(ascii(generate(Random(seed))))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        ).splitlines()
        for seed in "12"
    )
    assert len(first) == 300 and first == second


def test_no_layout_is_shared_with_validation():
    random = Random(0)
    trained, held_out = ({Design.draw(random, side) for _ in range(2000)} for side in (False, True))
    assert len(held_out) > 100 and not trained & held_out


def test_calibration_recovers_an_overconfident_models_odds():
    random, outcomes = Random(0), []
    for _ in range(10_000):
        odds, doubt = random.uniform(0, 6.5), random.choice([0, 1])
        right = random.random() < 1 / (1 + math.exp(math.log1p(doubt) - odds / 2))
        outcomes.append(Outcome("total", Choice(0, 1, 1 / (1 + math.exp(-odds)), doubt), right))
    weights = calibrate(outcomes)["total"]
    assert weights == pytest.approx([0, 0.5, -1, 0], abs=0.25)
    assert confidence(weights, 0.982, 0) == pytest.approx(0.881, abs=0.03)


def test_a_few_right_answers_keep_the_earlier_models_caution():
    outcomes = [Outcome("total", Choice(0, 1, 0.999, 0), True)] * 6
    weights = calibrate(outcomes, {"date": [0.5, 0.5, -2.5]})["total"]
    assert confidence(weights, 0.999, 2) < 0.85 < confidence(weights, 0.999, 0)


def test_a_document_with_no_row_and_a_field_with_no_column_are_reported(folder, caplog):
    (folder / "answers.csv").write_text("file,total\na,38.70")
    load_examples(folder, "test", {"total": "amount", "date": "date"})
    assert "does not list are not used: 1, such as b.pdf" in caplog.text
    assert "has no column date" in caplog.text


def test_a_misspelt_key_is_reported(folder, caplog):
    (folder / "c.json").write_bytes(toys.EXAMPLE.read_bytes())
    rows = [{"file": "a", "total": 1}, {"file": "c", "total": 1, "unlabelled": ["dat"]}]
    lines = map(json.dumps, [*rows, {"file": "b", "totl": 1}])
    (folder / "answers.jsonl").write_text("\n".join(lines))
    load_examples(folder, "test", {"total": "amount"})
    assert "totl is a field of its own; did you mean total?" in caplog.text
    assert "unlabelled names dat, which is no field" in caplog.text
