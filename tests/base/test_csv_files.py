import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gnnserve.base import csv_files
from gnnserve.base.csv_files import CsvFile
from gnnserve.base.errors import InputError

CELLS = [
    "",
    "1",
    " a ",
    "é",
    '"b,c"',
    ' "d"',
    '"e\nf"',
    '"g""h"',
    'i"j',
    '"k\r\n"',
    '"l" ',
    "\ufeffm",
]
ROWS = st.one_of(*(st.lists(st.sampled_from(CELLS), min_size=n, max_size=2) for n in (2, 2, 0)))
ROWS |= st.just(["1", "2", "3"])


def read(path):
    return [
        (
            line,
            batch.columns["id"][row].as_py(),
            batch.columns["a"][row].as_py(),
            row in batch.faults,
        )
        for batch in CsvFile(path, ["id"]).batches()
        for row, line in enumerate(batch.lines.tolist())
    ]


@pytest.mark.slow
@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROWS, max_size=8), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 40))
def test_any_block_reads_as_the_csv_module_does(tmp_path, monkeypatch, rows, newline, block):
    monkeypatch.setattr(csv_files, "_MIN_BLOCK_CHARACTERS", block)
    monkeypatch.setattr(csv_files, "_BLOCK_CHARACTERS_PER_COLUMN", 0)
    text = newline.join(["id,a", *map(",".join, rows)])
    (tmp_path / "t.csv").write_bytes(text.encode())
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    expected = [
        (reader.line_num, *[cell.strip() for cell in [*row, ""]][:2], len(row) > 2)
        for row in reader
        if "".join(row).strip()
    ]
    assert read(tmp_path / "t.csv") == expected[1:]


def test_a_regular_file_never_needs_the_slow_parser(tmp_path, monkeypatch):
    monkeypatch.delattr(CsvFile, "_parse_irregular")
    (tmp_path / "t.csv").write_bytes(b'title\r\nid,a\r\n"x", 1\r\n\r\n,\r\ny,"2,5"')
    assert read(tmp_path / "t.csv") == [(3, "x", "1", False), (6, "y", "2,5", False)]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("t.csv", b'id,a\n1,2\n3,"open\n5,6\n', "t.csv:3: a quote is opened and never closed"),
        ("t.csv", "id,a\n".encode("utf-16"), "t.csv: not UTF-8"),
        ("t.csv.gz", b"id,a\n", "t.csv.gz: Not a gzipped file"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(name, data, cause, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)


def test_a_header_may_be_wider_than_any_cell(tmp_path):
    names = ["id", *(f"feature_{number}" for number in range(20_000))]
    (tmp_path / "t.csv").write_text(";".join(names))
    assert CsvFile(tmp_path / "t.csv", ["id"]).names == names
