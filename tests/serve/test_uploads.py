"""Pictures, PDFs and other engines' output, on a real server."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import paper
import toys
from servers import metric, serving, wait_until

pytestmark = pytest.mark.slow

PHOTO = paper.saved(paper.picture(), "PNG")


@pytest.fixture(scope="module")
def server(tmp_path_factory, trained):
    folder, model = tmp_path_factory.mktemp("scans"), trained("nodes").model
    with serving(folder, f"nodes={model}", "--max-queue", 8) as running:
        yield running


def read(server, data, query="", name="r"):
    return server.http.post(f"/v1/receipts{query}", files={"file": (name, data)})


def test_every_kind_of_body(server):
    answers = [
        read(server, paper.tesseract().encode()),
        server.http.post("/v1/receipts", json=paper.textract()),
        server.http.post("/v1/receipts", json=[paper.vision()]),
        server.http.post("/v1/receipts", content=paper.pdf(paper.BOXES)),
    ]
    for answer in answers:
        fields = answer.json()["fields"]
        assert {name: fields[name]["value"] for name in paper.ANSWER} == paper.ANSWER


def test_pictures_and_date_order(server):
    boxes = [box | {"text": box["text"].replace("23/09", "03/09")} for box in paper.BOXES]
    answer = read(server, paper.pdf(boxes), "?pictures=true&date_order=mdy").json()
    assert answer["fields"]["date"]["value"] == "2026-03-09"
    (page,) = answer["pictures"]
    shown = Image.open(io.BytesIO(base64.b64decode(page["url"].partition(",")[2])))
    assert page["size"] == list(paper.SIZE) and shown.height > shown.width
    assert read(server, PHOTO, "?date_order=us").status_code == 422


def test_bad_scans(server):
    cut, long = read(server, PHOTO[:900], name="cut.png"), read(server, paper.pdf(*[[]] * 51))
    assert (cut.status_code, long.status_code) == (422, 413)
    assert cut.json()["error"].startswith("cut.png: the picture is truncated")


def test_scans_hold_up_nothing_else(server):
    """Two long scans fill the scans' line. A third is refused, and all else is answered first."""
    pages = paper.pdf(*[paper.picture()] * 2)
    with ThreadPoolExecutor(2) as pool:
        scans = [pool.submit(read, server, pages) for _ in range(2)]
        wait_until(lambda: metric(server, "gnnserve_queue") == 2)
        graph = server.http.post("/v1/models/nodes/predict", json=toys.graphs("nodes", 1)[0])
        text, third = read(server, toys.EXAMPLE.read_bytes()), read(server, PHOTO)
        assert not all(scan.done() for scan in scans)
        assert [answer.status_code for answer in (graph, text, third)] == [200, 200, 503]
        assert [scan.result().json()["fields"]["total"]["value"] for scan in scans] == ["38.70"] * 2
