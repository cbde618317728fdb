"""`precision="bf16"`, from Python and on the command line. The kernels have their own tests."""

import json
import logging
from pathlib import Path

import pytest

import toys
from gnnserve.graphs import InputError
from gnnserve.receipts import Extractor
from gnnserve.runtime import Predictor, native, precision
from gnnserve.runtime.model import Model
from gnnserve.train import evaluate, export_run, load_recipe, train

STORED = Path(__file__).parents[1] / "stored" / "2"
WIDE_MODEL = toys.ROOT / "receipts" / "model.onnx"


@pytest.fixture(autouse=True)
def warnings_are_new():
    precision._warn_once.cache_clear()


def test_the_shipped_model_reads_the_same_fields_with_other_roundings():
    exact, rounded = (
        Extractor(None, "cpu", 1, precision=name).extract(toys.EXAMPLE).to_json()["fields"]
        for name in ("fp32", "bf16")
    )
    assert exact != rounded
    assert [f and f["value"] for f in rounded.values()] == [
        f and f["value"] for f in exact.values()
    ]


def test_an_emulation_is_announced_once(caplog):
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            model = Model(WIDE_MODEL, "cpu", 1, "portable", precision="bf16")
    (message,) = caplog.messages
    assert "gains nothing" in message and model.describe()["precision"] == "bf16"


def test_without_kernels_a_model_stays_in_float32_and_says_so(caplog):
    with caplog.at_level(logging.WARNING):
        model = Model(STORED / "graphs.onnx", "cpu", 1, native.OFF, precision="bf16")
    assert model.precision == "fp32" and "runs in float32" in caplog.text


def test_a_narrow_model_stays_in_float32_and_says_so(caplog):
    with caplog.at_level(logging.WARNING):
        Model(WIDE_MODEL, "cpu", 1, precision="bf16")  # Its maps must not count for the next.
        model = Model(STORED / "graphs.onnx", "cpu", 1, precision="bf16")
    assert model.precision == "fp32" and "no linear map of at least 32" in caplog.text


def test_an_unknown_precision_is_refused():
    with pytest.raises(InputError, match="must be fp32 or bf16, but is 'fp16'"):
        Predictor(STORED / "graphs.onnx", "cpu", precision="fp16")


@pytest.mark.slow
def test_evaluate_also_gives_the_scores_in_float32(tmp_path):
    recipe = load_recipe(STORED / "recipe.toml", ["model.width=32"])
    train(recipe, STORED / "data", tmp_path / "run")
    export_run(tmp_path / "run", tmp_path / "m.onnx")
    arguments = tmp_path / "m.onnx", STORED / "data", "val", "cpu", 1
    exact, rounded = evaluate(*arguments), evaluate(*arguments, precision="bf16")
    assert exact.fp32_metrics is None and rounded.fp32_metrics == exact.metrics
    assert rounded.metrics["loss"] != exact.metrics["loss"]
    with pytest.raises(InputError, match="export it first"):
        evaluate(STORED / "run", *arguments[1:], precision="bf16")


@pytest.mark.slow
def test_the_commands_take_the_option():
    shown = toys.cli("inspect", WIDE_MODEL, "--precision", "bf16", "--device", "cpu", "--json")
    assert json.loads(shown.stdout)["precision"] == "bf16"
    exact, rounded = (
        toys.cli("extract", toys.EXAMPLE, "--device", "cpu", "--precision", name)
        for name in ("fp32", "bf16")
    )
    assert rounded.returncode == 0 and rounded.stdout != exact.stdout
