"""A stored model that takes SMILES: from Python, in a job and over HTTP."""

import csv
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import toys
from gnnserve.graphs import InputError
from gnnserve.graphs.molecules.features import featurise
from gnnserve.runtime import Predictor
from gnnserve.runtime.jobs import predict_files
from servers import serving

pytest.importorskip("rdkit")

STORED = toys.ROOT / "tests/stored/molecules-1"
MODEL = STORED / "molecules.onnx"
*GOOD, BAD = LINES = toys.read_lines((STORED / "results.jsonl").read_text())


def as_stored(line):
    return pytest.approx(line["prediction"], abs=1e-4)


def test_the_stored_model_answers_as_it_did():
    results = Predictor(MODEL, "cpu").predict([line["smiles"] for line in GOOD])
    for result, line in zip(results, GOOD, strict=True):
        assert result.prediction.tolist() == as_stored(line)
        assert (result.targets, result.warnings) == (("logP", "Rings"), line.get("warnings"))
    assert "x[3][0] (atomic_number) is 34, an unknown category" in results[-1].warnings


def test_every_form_of_a_molecule():
    predictor, ethanol = Predictor(MODEL, "cpu"), GOOD[0]
    other_features = {"smiles": "OCC", "x": [[1, 2, 3]]}
    for given in ("CCO", {"SMILES": "CCO"}, other_features, featurise("CCO")):
        (result,) = predictor.predict(given)
        assert result.prediction.tolist() == as_stored(ethanol)
    with pytest.raises(InputError, match="graph 'b': the SMILES 'C1CC' cannot be read"):
        predictor.predict([{"id": "a", "smiles": "C"}, {"id": "b", "smiles": "C1CC"}])
    with pytest.raises(InputError, match="graph 0: smiles is missing"):
        predictor.predict({"structure": "CCO"})


def write_input(folder, form):
    pairs = [(line["id"], line["smiles"]) for line in LINES]
    if form == "jsonl":
        toys.write_lines(folder / "in.jsonl", [{"id": i, "smiles": s} for i, s in pairs])
    elif form == "parquet":
        rows = [{"Canonical_SMILES": s, "mol_id": i} for i, s in pairs]
        pq.write_table(pa.Table.from_pylist(rows), folder / "in.parquet")
    else:
        rows = "".join(f"{s} ;note;{i}\r\n\r\n" for i, s in pairs)
        (folder / "in.csv").write_text(f"\ufeffPlate 7\r\nSmiles;Name;Compound ID\r\n{rows}")


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_job_keeps_each_rows_id_and_smiles(form, tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_input(folder, form)
    for suffix in ("csv", "jsonl", "parquet"):
        status = predict_files(MODEL, folder, tmp_path / f"out.{suffix}", device="cpu")
        assert (status.done, status.failed) == (len(GOOD), 1)
    table = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    names = ["prediction_logP", "prediction_Rings"]
    assert list(table[0]) == ["id", "smiles", *names, "error", "warnings"]
    for row in table[:-1]:
        row["prediction"] = [float(row[name]) for name in names]
    lines = toys.read_lines((tmp_path / "out.jsonl").read_text())
    for rows in (table, lines, pq.read_table(tmp_path / "out.parquet").to_pylist()):
        assert [(r["id"], r["smiles"]) for r in rows] == [(r["id"], r["smiles"]) for r in LINES]
        assert [row["prediction"] for row in rows[:-1]] == list(map(as_stored, GOOD))
        assert "the SMILES 'C1CC' cannot be read" in rows[-1]["error"]


@pytest.mark.slow
def test_predicting_does_not_import_torch():
    script = (
        "import sys; from gnnserve.runtime import Predictor\n"
        f"Predictor({str(MODEL)!r}, 'cpu').predict('CCO'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.slow
def test_over_http(tmp_path):
    route = "/v1/models/m/predict"
    with serving(tmp_path, f"m={MODEL}", "--device", "cpu") as server:
        graphs = [{"id": line["id"], "smiles": line["smiles"]} for line in LINES]
        *good, bad = server.http.post(route, json={"graphs": graphs}).json()["results"]
        refused = server.http.post(route, json={"smiles": "C1CC"})
        described = server.http.get("/docs.json").json()["paths"][route]["post"]
    for result, line in zip(good, GOOD, strict=True):
        assert (result["id"], result["targets"]) == (line["id"], ["logP", "Rings"])
        assert (result["prediction"], result.get("warnings")) == (
            as_stored(line),
            line.get("warnings"),
        )
    assert bad["id"] == "bad" and bad["error"] in BAD["error"]
    assert (refused.status_code, refused.json()["error"]) == (422, bad["error"])
    assert described["requestBody"]["content"]["application/json"]["example"]["smiles"] == "CCO"
