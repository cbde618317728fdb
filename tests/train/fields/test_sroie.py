import json
from random import Random

import numpy as np
import pytest
import torch

import toys
from gnnserve.receipts import Field, Receipt
from gnnserve.receipts.decoding.span_scores import likely_spans
from gnnserve.receipts.encoding.layout import lay_out
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.train.evaluation import evaluate
from gnnserve.train.fields.augmentation import Augmenter
from gnnserve.train.fields.datasets import sroie
from gnnserve.train.fields.headings import HeadingMixer
from gnnserve.train.fields.loss import span_loss
from gnnserve.train.fields.metrics import field_metrics
from gnnserve.train.fields.span_labels import as_printed, find_spans
from gnnserve.train.fields.stream import Labelled

SHOPS = ["ALPHA MART", "BORNEO BOOKS", "CITRA CAFE", "DELIMA TOYS", "EMAS TYRES", "FAJAR FOODS"]


@pytest.fixture
def data(tmp_path):
    for number in range(16):
        shop = SHOPS[number % 5] if number < 14 else SHOPS[number - 10]
        answers = {"company": f"{shop} SDN BHD", "address": f"{number} JALAN DUA, IPOH"}
        answers |= {"date": f"{number + 10}/03/2018", "total": f"{number + 3}.50"}
        texts = [
            answers["company"],
            answers["address"],
            f"DATE {answers['date']}",
            "TEA 1.00",
            f"TOTAL {answers['total']}",
        ]
        folder = tmp_path / "data" / ("train" if number < 14 else "test")
        boxes = "".join(
            f"0,{y},99,{y},99,{y + 8},0,{y + 8},{t}\n"
            for y, t in zip(range(0, 50, 10), texts, strict=True)
        )
        for kind, name, text in (
            ("box", f"r{number}.txt", boxes),
            ("entities", f"r{number}.json", json.dumps(answers)),
        ):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            (folder / kind / name).write_text(text)
    return tmp_path / "data"


@pytest.mark.slow
def test_train_export_evaluate_inspect_and_extract(data, tmp_path):
    small = [
        "--set=training.epochs=25",
        "--set=model.width=24",
        "--set=model.layers=1",
        "--set=training.learning_rate=0.02",
        "--set=training.batch_size=8",
        "--set=data.generated=0.1",
    ]
    run, model = tmp_path / "run", tmp_path / "m.onnx"
    assert toys.cli("train", "sroie", "--data", data, "--out", run, *small).returncode == 0
    assert toys.cli("export", run, "-o", model).returncode == 0
    scores = evaluate(model, data, device="cpu")
    assert scores == evaluate(run, data, device="cpu")
    assert scores.metrics["exact_f1"] > 70 and scores.metrics["unseen_shops_count"] == 1
    about = json.loads(toys.cli("inspect", model, "--json").stdout)
    assert about["ops"]["GatedNodes"] == {"nodes": 1, "has_body": True, "runs_on": "kernels"}
    (line,) = toys.read_lines(
        toys.cli("extract", data / "test/box/r14.txt", "--model", model).stdout
    )
    assert line["fields"]["date"]["value"] == "2018-03-24"


def test_validation_holds_whole_shops_out_and_test_scans_are_dropped(data):
    (data / "duplicate_images.txt").write_text("test/r14 train/r4\ntrain/r0 train/r5\n")
    train, validation = (sroie.load_split(data, split) for split in ("train", "val"))
    assert validation and not {e.shop for e in train} & {e.shop for e in validation}
    assert {e.name for e in train + validation} == {f"r{n}" for n in range(14) if n != 4}


def test_augmented_answers_are_still_printed(data):
    examples = sroie.load_split(data, "train")
    augment, random = Augmenter(examples), Random(0)
    varied = [augment(example, random) for example in examples * 20]
    assert len({example.shop for example in varied}) > 20
    for example in varied:
        text = lay_out(example.document).text
        assert all(
            find_spans(text, answer, sroie.FIELDS[name]) for name, answer in example.answers.items()
        )


def test_a_new_heading_still_prints_its_company(data):
    examples = sroie.load_split(data, "train")
    trading_names = [
        sroie.Example(
            e.name, e.document, {"company": e.answers["company"].removesuffix(" SDN BHD")}
        )
        for e in examples
    ]
    mix, random = HeadingMixer(trading_names), Random(0)
    varied = [mix(example, random) for example in (examples + trading_names) * 10]
    assert len({example.shop for example in varied}) > 2 * len(SHOPS)
    assert {len(example.document.boxes) for example in varied} == {
        5,
        6,
        9,
        10,
    }  # A buyer has four lines.
    for example in varied:
        assert find_spans(lay_out(example.document).text, example.answers["company"], "text")


@pytest.mark.parametrize(
    ("text", "answer", "kind", "found"),
    [
        ("19.00 9.00 9.001 RM9.00", "9.00", "amount", [(6, 10), (19, 23)]),
        ("TOTAL RM 9.00", "RM9.00", "amount", [(6, 13)]),
        ("TOTAL 9.00", "$9.00", "amount", [(6, 10)]),
        ("1 9.00", "19.00", "amount", []),
        ("1 118,00", "1\xa0118,00", "amount", [(0, 8)]),
        ("no. 1,jalan a", "NO.1, JALAN A", "text", [(0, 13)]),
    ],
)
def test_labels_from_gold_strings(text, answer, kind, found):
    assert find_spans(text, answer, kind) == found


def test_a_slip_in_the_gold_string_is_forgiven():
    text = "CASH BILL RESTORAN WAN SHENG 0020 "
    assert as_printed(text, "RSTORAN WAN SHENG", "text") == "RESTORAN WAN SHENG"
    assert as_printed(text, "ANOTHER SHOP", "text") is None


@pytest.mark.parametrize(("answer", "printed"), [("1118", "1 118,00"), ("118.00", "118,00")])
def test_a_space_may_group_digits_or_follow_a_quantity(answer, printed):
    assert as_printed("TOTAL 1 118,00 EUR", answer, "amount") == printed


@pytest.mark.parametrize(
    "printed",
    [
        "03/01/2026",
        "1er mars 2026",
        "1 de marzo de 2026",
        "01MAR'26",
        "2026年3月1日",
        "March 1st, 2026",
    ],
)
@pytest.mark.parametrize("answer", ["2026-03-01", "3/01/2026"])
def test_a_date_is_found_however_it_is_printed(printed, answer):
    assert as_printed(f"Date: {printed} 12:47 ", answer, "date") == printed


def test_the_loss_is_the_distribution_that_decoding_reads():
    scores, blank = (
        torch.randn(11, 3, 3, generator=torch.Generator().manual_seed(0)) / 3,
        [False] * 7,
    )
    batch = [Labelled({}, blank, [[(0, 2), (3, 7)], [], None]), Labelled({}, blank[:4], [None] * 3)]
    spans, _ = likely_spans(scores[:7, 0].numpy(), np.array(blank))
    right = sum(chance for chance, *span in spans if span in ([0, 2], [3, 7]))
    absent = likely_spans(scores[:7, 1].numpy(), np.array(blank))[1]
    assert span_loss(scores, batch).item() == pytest.approx(-np.log(right * absent) / 2)


def test_f1():
    example = sroie.Example("", None, {"company": "A B", "date": "1/1/18", "total": "RM9.00"})
    texts = {"company": "ab", "address": "nowhere", "total": "9.0"}
    found = {name: Field("text", text, text, 1, [], []) for name, text in texts.items()}
    metrics = field_metrics([example], [Receipt(None, found)], known_shops={"ab"})
    assert (metrics["normalised_f1"], metrics["exact_f1"], metrics["unseen_shops_count"]) == (
        66.67,
        0,
        0,
    )


@pytest.mark.slow
def test_the_shipped_model_meets_its_card(shared):
    result = evaluate(SHIPPED_MODEL, shared("sroie"), device="cpu", threads=1)
    card = SHIPPED_MODEL.with_name("MODEL_CARD.md").read_text()
    assert result.count == 174
    normalised, exact = (result.metrics[f"{name}_f1"] for name in ("normalised", "exact"))
    assert f"| SROIE, given text | {normalised:.1f} | {exact:.1f} |" in card
