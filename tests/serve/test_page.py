import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

import paper
import toys
from gnnserve.train.fields.datasets.answer_table import read_table
from outputs import read_csv
from servers import serving

pytestmark = pytest.mark.slow

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("page"), GNNSERVE_API_KEY="sesame") as running:
        yield running


@pytest.fixture
def page(server):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, requests, errors = browser.new_page(viewport={"width": 360, "height": 740}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=30_000)
        yield page
        assert not errors
        assert all(url.startswith((server.url, "data:")) for url in requests)


def unlock(page, url, key="sesame"):
    page.goto(url)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_the_example_by_keyboard_on_a_phone(page, server):
    unlock(page, server.url)
    expect(page.locator("#models")).to_contain_text("POST /v1/receipts")
    page.locator("#text").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dd")).to_have_text(
        [
            "MAPLE LANTERN BAKERY SDN BHD",
            "2026-03-14",
            "NO. 18, JALAN MERPATI 4, 47100 PUCHONG, SELANGOR",
            "22.90 MYR",
        ]
    )
    expect(page.locator("rect.field")).to_have_count(5)
    expect(page.locator("dt").first).to_contain_text("% confident")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("as_json", [True, False])
def test_receipt_text_stays_text_in_the_page_and_in_its_curl(page, server, as_json, tmp_path):
    text = "<img src=x onerror=alert(1)> it's $(touch hit) `touch hit`"
    document = json.dumps({"boxes": [{"text": text, "box": [0, 0, 400, 20]}]})
    unlock(page, server.url)
    page.locator("#text").fill(document if as_json else f"0,0,400,0,400,20,0,20,{text}")
    page.get_by_role("button", name="Read it").click()
    expect(page.locator("svg text")).to_have_text(text)
    assert page.locator("img").count() == 0
    command = "export GNNSERVE_API_KEY=sesame no_proxy=127.0.0.1; "
    command += page.locator("#curl").text_content()
    assert "fields" in json.loads(subprocess.check_output(["sh", "-c", command], cwd=tmp_path))
    assert not list(tmp_path.iterdir())


def test_dropped_files_and_errors(page, server):
    unlock(page, server.url)
    drop = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop, ["r.json", toys.EXAMPLE.read_text()])
    expect(page.locator("#fields")).to_contain_text("38.70")
    page.evaluate(drop, ["r.txt", "1,2,3"])
    expect(page.get_by_role("status")).to_contain_text("r.txt: line 1: expected 8 coordinates")
    expect(page.locator("#result")).to_be_hidden()


def test_the_api_reference(page, server):
    unlock(page, f"{server.url}/docs", key="open")
    expect(page.get_by_role("status")).to_have_text("That key is wrong.")
    unlock(page, f"{server.url}/docs")
    expect(page.locator("#reference")).to_contain_text("Read a receipt's fields")


def test_the_fields_are_shown_on_an_uploaded_picture(page, server):
    unlock(page, server.url)
    tiff = paper.saved(paper.picture(scale=2), "TIFF")
    page.locator("#file").set_input_files(
        {"name": "r.tif", "mimeType": "image/tiff", "buffer": tiff}
    )
    expect(page.locator("#fields")).to_contain_text("38.70")
    shown, total = (
        page.locator("svg image").bounding_box(),
        page.locator("rect.field").last.bounding_box(),
    )
    assert (total["x"] - shown["x"]) / shown["width"] == pytest.approx(390 / 480, abs=0.03)
    assert (total["y"] - shown["y"]) / shown["height"] == pytest.approx(575 / 724, abs=0.03)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def upload(page, texts):
    files = [{"name": n, "mimeType": "text/plain", "buffer": t.encode()} for n, t in texts.items()]
    page.locator("#file").set_input_files(files)


def saved(page, button, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_many_files_are_corrected_and_downloaded(page, server, tmp_path):
    example = toys.EXAMPLE.read_text()
    texts = {"=a.json": example.replace("23/09", "03/09"), "b.json": example, "c.txt": "1,2,3"}
    texts["d.json"] = '{"boxes": []}'
    unlock(page, server.url)
    upload(page, texts)
    states = page.locator("tbody td:nth-child(2)")
    expect(states).to_have_text(["please check", "read", "failed", "no receipt"])
    expect(page.locator("#fields .doubtful")).to_contain_text("day and month is a guess")
    page.get_by_role("button", name="Swap day and month").click()
    expect(page.locator("#fields .doubtful")).to_have_count(0)
    page.get_by_role("button", name="b.json").press("Enter")
    expect(page.get_by_role("button", name="b.json")).to_be_focused()
    page.get_by_role("textbox", name="total").fill("40.10 MYR")
    page.get_by_role("textbox", name="company").fill('=HYPERLINK("x")')
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    first, second, third, _ = read_csv(saved(page, "Download the table", tmp_path))
    assert (first["file"], first["date"], first["currency"]) == ("'=a.json", "2026-03-09", "MYR")
    assert (second["company"], second["total"]) == ('\'=HYPERLINK("x")', "40.10")
    assert "expected 8 coordinates" in third["notes"]
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    saved(page, "Download answers", tmp_path)
    assert {path.name: row for path, row in read_table(tmp_path).items()} == {
        "=a.json": paper.ANSWER | {"date": "2026-03-09"},
        "b.json": paper.ANSWER | {"company": '=HYPERLINK("x")', "total": "40.10"},
        "d.json": dict.fromkeys(paper.ANSWER, ""),
    }


def test_no_stray_action_replaces_a_files_result(page, server):
    unlock(page, server.url, key="open")
    expect(page.get_by_role("status")).to_have_text("That key is wrong.")
    page.locator("#text").fill("some earlier text")
    upload(page, {"r.json": toys.EXAMPLE.read_text()})
    expect(page.locator("tbody td")).to_have_text(["failed"])
    page.get_by_label("API key").fill("sesame")
    page.get_by_label("API key").press("Enter")
    expect(page.locator("#fields")).to_contain_text("38.70")
    page.get_by_role("button", name="Read it").click()
    page.evaluate("""() => {
        const data = new DataTransfer();
        data.setData("text/plain", "selected words");
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: data, bubbles: true}));
        document.dispatchEvent(new ClipboardEvent("paste", {clipboardData: data}));
    }""")
    expect(page.locator("tbody th")).to_have_text(["r.json"])
    expect(page.locator("#fields")).to_contain_text("38.70")
    width = page.locator("svg").bounding_box()["width"]
    page.get_by_label("Zoom").fill("3")
    assert page.locator("svg").bounding_box()["width"] == pytest.approx(3 * width, rel=0.1)


def test_a_server_that_hangs_is_down_or_is_hidden_by_a_proxy(page, server):
    route, status = "**/v1/receipts?*", page.get_by_role("status")
    unlock(page, server.url)
    upload(page, {"old.json": toys.EXAMPLE.read_text()})
    expect(page.locator("#result")).to_be_visible()
    page.route(route, lambda _: None)
    upload(page, {"r.json": toys.EXAMPLE.read_text()})
    expect(page.locator("#result")).to_be_hidden()
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel").click()
    expect(status).to_have_text("r.json was cancelled.")
    for answer, message in (
        (lambda call: call.abort(), "The server cannot be reached"),
        (lambda call: call.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "with status 502"),
        (lambda call: call.continue_(), "Read r.json."),
    ):
        page.route(route, answer)
        page.get_by_role("button", name="Read it").click()
        expect(status).to_contain_text(message)
