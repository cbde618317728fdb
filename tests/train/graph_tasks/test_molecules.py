"""Training on a table of SMILES: its targets, its task, its splits, and its stored run."""

import shutil

import numpy as np
import pytest
from torch.utils.data import Subset

import toys
from gnnserve.graphs import InputError
from gnnserve.graphs.molecules.features import scaffold
from gnnserve.runtime import Predictor
from gnnserve.train import evaluate, export_run, load_recipe, train
from gnnserve.train.graph_tasks.survey import survey
from gnnserve.train.graph_tasks.training_data import GraphTrainingData

pytest.importorskip("rdkit")

STORED = toys.ROOT / "tests/stored/molecules-1"


def write_table(path, columns, separator=","):
    """A table of alcohols, with the given columns after `smiles`."""
    rows = zip(*columns.values(), strict=True)
    lines = [["smiles", *columns], *(["C" * n + "O", *row] for n, row in enumerate(rows, 1))]
    path.write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))
    return path


def surveyed(data, *overrides):
    return survey(load_recipe("molecules", overrides), data)


@pytest.mark.parametrize(
    ("columns", "task", "output", "classes", "targets"),
    [
        ({"logS": [0.5, "NA", -1, 2]}, "regression", "value", None, ["logS"]),
        ({"Active": [0, 1, "", "TRUE"]}, "classification", "class", [0, 1], ["Active"]),
        (
            {"Kind": ["hit", "miss", "hit", ""]},
            "classification",
            "class",
            ["hit", "miss"],
            ["Kind"],
        ),
        ({"K": ["hit", "Hit", "hit", "miss"]}, "classification", "class", ["hit", "miss"], ["K"]),
        (
            {"A": [0, 1, "", 1], "mol_id": [5, 6, 7, 8], "note": list("wxyz"), "B": [1, "", 0, 0]},
            *("classification", "labels", ["A", "B"], ["A", "B"]),
        ),
    ],
)
def test_the_targets_choose_the_task(columns, task, output, classes, targets, tmp_path):
    spec, _, _ = surveyed(write_table(tmp_path / "a.csv", columns))
    assert (spec.task, spec.output) == (f"graph_{task}", output)
    assert (spec.classes, spec.targets) == (classes, targets)


def test_the_recipe_can_choose_the_task_and_the_targets(tmp_path):
    table = write_table(tmp_path / "a.csv", {"Grade": [1, 2, 3, 1], "mass": [1.5] * 4})
    spec, _, _ = surveyed(table, "data.targets=GRADE", "task=graph_classification")
    assert (spec.classes, spec.targets) == ([1, 2, 3], ["GRADE"])


def test_a_spreadsheets_table_gives_the_same_labels(tmp_path):
    write_table(tmp_path / "train.csv", {"y": ["0,5", "-1,25", "#N/A", "1.234,5"]}, ";")
    write_table(tmp_path / "Valid.tsv", {"other": [9], "Y": [2.5]}, "\t")
    _, training, validation = surveyed(tmp_path)
    assert [example.y.item() for example in training + validation] == [0.5, -1.25, 1234.5, 2.5]


@pytest.mark.parametrize(
    ("columns", "overrides", "cause"),
    [
        ({"IC50": [1, ">10", 3]}, [], "a.csv:3: IC50 is '>10', which is not a number"),
        ({"IC50": [1, *[">10"] * 5]}, [], "a.csv:3: IC50 is '>10', which is not a number"),
        ({"a": [0, 1, *["NT"] * 5]}, ["task=graph_regression"], "a.csv:4: a is 'NT'"),
        ({"a": ["1.5 nM", "10%"]}, [], "a.csv:2: a is '1.5 nM'"),
        ({"a": [1, 2]}, ["data.group=scafold"], "neither scaffold nor a column: smiles, a"),
        ({"IC50": [1, '"1,234"', 3]}, [], "a.csv:3: IC50 is '1,234', which can be read two ways"),
        (
            {"logS": [1, 2]},
            ["data.targets=logP"],
            "no column is named logP; there are: smiles, logS",
        ),
        ({"a": ["x"], "b": ["y"]}, [], "set data.targets to one of: smiles, a, b"),
        ({"a": []}, [], "the table has no rows"),
        ({"a": [1, 2]}, ["task=node_classification"], "molecules are labelled whole"),
    ],
)
def test_a_fault_in_the_table_is_named(columns, overrides, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        surveyed(write_table(tmp_path / "a.csv", columns), *overrides)


def test_a_wrong_suffix_is_told_of_tables_too(tmp_path):
    with pytest.raises(InputError, match=r"must end in one of .*\.csv"):
        surveyed(write_table(tmp_path / "a.txt", {"a": [1, 2]}))


def test_a_subset_of_a_data_set_is_its_graphs():
    molecules = [{"smiles": "C" * n + "O", "y": 0.5 * n} for n in range(1, 13)]
    subset, listed = surveyed(Subset(molecules, range(2, 12))), surveyed(molecules[2:])
    assert subset[0] == listed[0]


def test_none_and_a_list_of_norms_may_be_typed_as_text():
    recipe = load_recipe("cluster", {"training.patience": "None", "model.norm": "Graph, batch"})
    assert (recipe.training.patience, recipe.model.norm) == (None, ["graph", "batch"])


def test_a_bad_smiles_is_left_out_with_a_warning(tmp_path, caplog):
    table = write_table(tmp_path / "a.csv", {"y": [1, 2, 3, 4]})
    table.write_text(table.read_text() + "C1CC,5\n")
    _, training, validation = surveyed(table, "data.test_share=0")
    assert sorted(example.y.item() for example in training + validation) == [1, 2, 3, 4]
    assert f"left out {table}:6: the SMILES 'C1CC' cannot be read" in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_a_scaffold_stays_in_one_split(seed):
    lines = (STORED / "assay.csv").read_text().splitlines()
    overrides = ["data.group=Scaffold", f"data.split_seed={seed}", "data.val_share=0.3"]
    _, *splits = surveyed(STORED / "assay.csv", *overrides)
    training, validation = (
        {scaffold(lines[int(e.place.rpartition(":")[2]) - 1].split(",")[1]) for e in examples}
        for examples in splits
    )
    assert len(training) > 1 and validation and training.isdisjoint(validation)


@pytest.mark.parametrize(("scored", "metric"), [([0, 1], "auc"), ([0, 0], "loss")])
def test_an_assay_is_judged_by_auc_where_that_is_defined(scored, metric):
    data = {
        split: [{"smiles": "C" * n + "O", "y": y} for n, y in enumerate(labels, 1)]
        for split, labels in (("train", [0, 1]), ("val", scored))
    }
    assert GraphTrainingData(load_recipe("molecules"), data).default_metric == metric


@pytest.mark.slow
def test_the_stored_run_resumes_and_exports(tmp_path):
    run, data = shutil.copytree(STORED / "run", tmp_path / "run"), STORED / "assay.csv"
    best = train(STORED / "recipe.toml", data, run, resume=True, device="cpu")
    export_run(run, tmp_path / "m.onnx")
    for model in (run, tmp_path / "m.onnx", STORED / "molecules.onnx"):
        scored = evaluate(model, data, "val", device="cpu")
        assert scored.metrics["rmse"] == pytest.approx(best["rmse"], abs=1e-4)
    lines = toys.read_lines((STORED / "results.jsonl").read_text())[:-1]
    results = Predictor(tmp_path / "m.onnx", "cpu").predict([line["smiles"] for line in lines])
    expected = [line["prediction"] for line in lines]
    np.testing.assert_allclose([result.prediction for result in results], expected, atol=1e-4)
