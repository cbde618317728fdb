"""What each released format version stored still opens, and gives the answers that it gave then.

The folders under `stored` are never regenerated. A new version gets a new folder.
"""

import json
import shutil
from pathlib import Path

import pytest

import dense
import toys
from gnnserve.receipts import Extractor
from gnnserve.receipts.encoding.features import encode, layout_for
from gnnserve.receipts.readers.files import read_document
from gnnserve.runtime import Predictor, native
from gnnserve.train.exporting import export_run
from gnnserve.train.recipe import load_recipe
from gnnserve.train.run_folder import Run
from gnnserve.train.training import train

STORED = Path(__file__).with_name("stored")

# Each numbered folder holds a run, its recipe, its data and the models that one release exported.
versions = pytest.mark.parametrize(
    "folder", sorted(STORED.glob("[0-9]*")), ids=lambda path: path.name
)


def assert_answers_as_before(model, folder):
    graphs = toys.read_lines((folder / "data/val.jsonl").read_text())
    before = toys.read_lines((folder / "results.jsonl").read_text())
    for result, line in zip(Predictor(model, "cpu").predict(graphs), before, strict=True):
        assert (result.id, result.prediction.tolist()) == (line["id"], line["prediction"])
        dense.assert_close(result.scores, line["scores"])


@versions
@pytest.mark.parametrize("kernels", ["", native.OFF])
def test_models(folder, kernels, monkeypatch):
    monkeypatch.setenv(native.SWITCH, kernels)
    assert_answers_as_before(folder / "graphs.onnx", folder)
    extractor = Extractor(folder / "receipts.onnx", "cpu")
    document = read_document(folder / "receipt.json")
    version = extractor.model.metadata.details["feature_version"]
    scores = extractor.model.run(encode(layout_for(document, version), version))["output"]
    assert extractor.extract(document).fields.keys() == {"company", "date", "address", "total"}
    dense.assert_close(scores, json.loads((folder / "receipt_scores.json").read_text()))


@pytest.mark.parametrize("kernels", ["", native.OFF])
def test_a_model_of_format_2_gives_the_answers_that_torch_gave(kernels, monkeypatch):
    """Its graphs have two types of node, an index into edges, and a value for each graph."""
    monkeypatch.setenv(native.SWITCH, kernels)
    folder = STORED / "model_format_2"
    lines = toys.read_lines((folder / "answers.jsonl").read_text())
    results = Predictor(folder / "model.onnx", "cpu").predict([line["graph"] for line in lines])
    for result, line in zip(results, lines, strict=True):
        for actual, expected in zip(result.outputs.values(), line["torch"], strict=True):
            dense.assert_close(actual, expected)


@pytest.mark.slow
@versions
def test_runs_and_recipes(folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run")
    recipe = load_recipe(str(folder / "recipe.toml"))
    assert recipe == Run.open(run).recipe
    train(recipe, folder / "data", run, resume=True, device="cpu")
    export_run(run, tmp_path / "m.onnx")
    assert_answers_as_before(tmp_path / "m.onnx", folder)


@pytest.mark.slow
def test_the_run_of_the_four_field_model_gives_what_that_model_gave(tmp_path):
    folder = STORED / "receipt_run_2"
    export_run(folder / "run", tmp_path / "m.onnx")
    result = Extractor(tmp_path / "m.onnx", "cpu").extract(toys.EXAMPLE).to_json()
    assert (result["items"], result["taxes"], result["balanced"]) == ([], [], None)
    for name, before in json.loads((folder / "fields.json").read_text()).items():
        confidence = pytest.approx(before["confidence"], abs=2e-4)
        assert result["fields"][name] == before | {"confidence": confidence}


@pytest.mark.parametrize("kernels", ["", native.OFF])
def test_a_receipt_model_of_feature_version_3(kernels, monkeypatch):
    """Its weights are random, so a change of any feature or character changes its outputs."""
    monkeypatch.setenv(native.SWITCH, kernels)
    folder = STORED / "receipt_features_3"
    extractor = Extractor(folder / "receipts.onnx", "cpu")
    document = read_document(folder / "receipt.json")
    outputs = extractor.model.run(encode(layout_for(document, 3), 3))
    before = json.loads((folder / "outputs.json").read_text())
    assert extractor.reads_tables and outputs.keys() == before.keys()
    for name, array in outputs.items():
        dense.assert_close(array, before[name])
    assert list(extractor.extract(document).fields) == ["total"]
