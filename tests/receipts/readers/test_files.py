"""Box files and our own JSON."""

import re

import pytest

from gnnserve.graphs import InputError
from paper import ANSWER, BOXES, values


def box_file(separator=",", quote=""):
    lines = []
    for box in BOXES:
        x0, y0, x1, y1 = box["box"]
        lines.append(
            separator.join(
                [*map(str, (x0, y0, x1, y0, x1, y1, x0, y1)), quote + box["text"] + quote]
            )
        )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        box_file(),
        "\ufeff" + box_file().replace("\n", "\r\n"),
        box_file().replace("\n", "\r"),
        box_file().replace("\n", "\n\n,,,,,,,,\n"),
        "Receipt 17\nx1,y1,x2,y2,x3,y3,x4,y4,text\n" + box_file(),
        "2026, week 39\n" + box_file(),
        box_file().replace("\n", ",\n"),
        re.sub(r"(\d);", r"\1,0;", box_file(";")),
        box_file(";"),
        box_file("\t"),
        box_file(", "),
        box_file(quote='"'),
        "".join('"' + line.replace(",", '","') + '"\n' for line in box_file().splitlines()),
    ],
    ids=range(13),
)
def test_box_files_as_people_save_them(extractor, text, tmp_path):
    (tmp_path / "r.txt").write_bytes(text.encode())
    assert values(extractor.extract(tmp_path / "r.txt")) == ANSWER


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.txt", "", "it is empty"),
        ("r.json", "\ufeff \n", "it is empty"),
        ("r.txt", "1,1,2,1,2,2,1,2,A\n1,2,3\n", "line 2: expected 8 coordinates and a text"),
        ("r.txt", "1,1,2,1,2,2,1,2,A\n\n1,1,2,O,2,2,1,2,A", "line 3: coordinate 4 is 'O'"),
        ("r.txt", "l,1,2,1,2,2,1,2,A\n1,1,2,1,2,2,1,2,A", "line 1: coordinate 1 is 'l'"),
        ("r.txt", "1,1,2,1,2,nan,1,2,A", "line 1: coordinate 6 is 'nan'"),
        ("r.docx", "PK\3\4\0\0,1,2,3", "this kind of file cannot be read. Expected a picture"),
        ("r.doc", "Dear diary", "no line has the form .* Expected a picture"),
        ("r.csv", ",x1,y1,x2,y2,x3,y3,x4,y4,text\n0,1,1,2,1,2,2,1,2,A", "line 1: the columns are"),
        ("r.csv", "x1,y1,x2,y2,x3,y3,x4,y4,text,conf\n1,1,2,1,2,2,1,2,A,1", "the columns are"),
        ("r.csv", "x1,x2,x3,x4,y1,y2,y3,y4,text\n1,2,2,1,1,1,2,2,A", "the columns are"),
        ("r.json", '{\n"boxes": [,]}', "line 2, column 11"),
        ("r.json", "[]", '"boxes" list'),
        ("r.json", '{"boxes": [{"text": "A"}]}', r'boxes\[0\] has no "box"'),
        ("r.json", '{"boxes": [{"text": 1, "box": [0, 0, 1, 1]}]}', r"boxes\[0\].text"),
        ("r.json", '{"boxes": [{"text": "", "box": [0, 0, 1e99, 1]}]}', r"box\[2\] .* limit"),
        ("r.json", '{"boxes": [{"text": "", "box": [0, 0, 1, 1], "page": 0}]}', "page"),
        pytest.param(
            "r.txt",
            "1,1,2,1,2,2,1,2,A\n" * 20_001,
            "20,001 boxes, past the limit of 20,000",
            id="boxes",
        ),
        pytest.param("r.txt", "\n" * 1_100_001, "limit of 1,100,000 lines", id="lines"),
        pytest.param("r.txt", "," * 500_000, "line 1 is longer than", id="long line"),
    ],
)
def test_bad_input_is_named(extractor, name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        extractor.extract(tmp_path / name)


def test_text_that_mentions_a_pdf_is_no_pdf(extractor):
    lines = "1,1,2,1,2,2,1,2,%PDF-1.4\n1,3,2,3,2,4,1,4,1 0 obj\n"
    assert [box.text for box in extractor.read(lines.encode()).boxes] == ["%PDF-1.4", "1 0 obj"]


def test_a_box_file_of_small_numbers_is_not_taken_for_tesseract(extractor):
    (box,) = extractor.read(b"5,1,9,1,9,3,5,3,1,000,50\n").boxes
    assert (box.text, box.corners) == ("1,000,50", (5, 1, 9, 3))
