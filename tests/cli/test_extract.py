import shutil

import pytest

import toys
from outputs import read_csv
from toys import cli, read_lines

pytestmark = pytest.mark.slow


def test_extract_answers_the_rest_and_says_what_failed(tmp_path):
    (tmp_path / "empty\x1b[2J.txt").touch()
    done = cli(
        "extract", "empty\x1b[2J.txt", toys.EXAMPLE, "gone.json", "--device", "cpu", cwd=tmp_path
    )
    first, second, third = read_lines(done.stdout)
    assert done.returncode == 1 and second["fields"]["total"]["value"] == "38.70"
    assert "empty" in first["error"] and third == {
        "id": "gone.json",
        "error": "gone.json: No such file or directory",
    }
    assert done.stderr.splitlines() == [
        "error: empty\\x1b[2J.txt: it is empty",
        "error: gone.json: No such file or directory",
        "1 done, 2 failed",
    ]
    assert cli("extract", "gone.json", cwd=tmp_path).returncode == 2


def test_extract_to_a_spreadsheet(tmp_path):
    shutil.copy(toys.EXAMPLE, tmp_path / "=1+1.json")
    assert cli("extract", "*.json", "-o", "out.csv", cwd=tmp_path).returncode == 0
    (row,) = read_csv(tmp_path / "out.csv")
    assert (row["id"], row["date"], row["total"], row["total_currency"]) == (
        "'=1+1.json",
        "2026-09-23",
        "38.70",
        "MYR",
    )
