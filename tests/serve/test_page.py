import json
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

import browsers
import full_receipt
import paper
import toys
from firefox import ENTER, TAB, firefox
from gnnserve.train.fields.datasets.answer_table import read_table
from outputs import read_csv
from servers import serving, wait_until

pytestmark = pytest.mark.slow

READ_ROUTE = "**/v1/receipts?*"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("page"), GNNSERVE_API_KEY="sesame") as running:
        yield running


@pytest.fixture(scope="module")
def proxied(server, tmp_path_factory):
    """The page's address behind nginx, without the slash that nginx then adds."""
    with browsers.behind_nginx(tmp_path_factory.mktemp("nginx"), server.url) as origin:
        yield origin + browsers.PREFIX.rstrip("/")


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield browsers.launch_chromium(playwright)


@pytest.fixture
def page(chromium):
    """A page as wide as a phone."""
    page, requests, errors = chromium.new_page(viewport={"width": 360, "height": 740}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    expect.set_options(timeout=30_000)
    yield page
    page.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in requests)


def unlock(page, url, key="sesame"):
    page.goto(url)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def paste(page, text):
    page.get_by_text("Paste the output").click()
    page.get_by_label("OCR output").fill(text)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def assert_fits_the_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def fixed_answer(**fields):
    """Return the answer for the example, with some parts of its fields changed."""
    answer = full_receipt.receipt("r").to_json()
    for name, parts in fields.items():
        answer["fields"][name] = (answer["fields"][name] or answer["fields"]["total"]) | parts
    return answer | {"boxes": [box | {"page": 1} for box in paper.BOXES], "pictures": []}


def answer_with(page, answers):
    """Answer the next uploads with these, or leave one to the server if it is `None`."""
    waiting = list(answers)

    def reply(call):
        answer = waiting.pop(0)
        return call.continue_() if answer is None else call.fulfill(json=answer)

    page.route(READ_ROUTE, reply)


def test_the_sample_photo_by_keyboard_behind_a_proxy(page, proxied):
    unlock(page, proxied)
    expect(page.locator("#models")).to_contain_text("POST /v1/receipts")
    page.get_by_role("button", name="Choose receipts").focus()
    press(page, "Tab", "Enter")
    expect(page.get_by_role("textbox", name="total", exact=True)).to_have_text("38.70 MYR")
    expect(page.locator("dt").first).to_contain_text("% confident")
    expect(page.get_by_label("item 1 amount")).to_have_value("23.80")
    expect(page.locator("svg image")).to_be_visible()
    assert f"{proxied}/v1/receipts" in page.locator("#curl").text_content()
    assert_fits_the_phone(page)

    upload(page, {"large.txt": "x" * 2**21})  # nginx takes 1 MB, unless it is told otherwise.
    expect(page.get_by_role("status")).to_contain_text("too large for the proxy")


def test_the_example_of_ocr_output(page, server):
    unlock(page, server.url)
    paste(page, "")
    press(page, "Tab", "Tab", "Enter")
    expect(page.locator("#fields")).to_contain_text("22.90 MYR")


@pytest.mark.parametrize("as_json", [True, False])
def test_receipt_text_stays_text_in_the_page_and_in_its_curl(page, server, as_json, tmp_path):
    text = "<img src=x onerror=alert(1)> it's $(touch hit) `touch hit`"
    document = json.dumps({"boxes": [{"text": text, "box": [0, 0, 400, 20]}]})
    unlock(page, server.url)
    paste(page, document if as_json else f"0,0,400,0,400,20,0,20,{text}")
    page.get_by_role("button", name="Read it").click()
    expect(page.locator("svg > text")).to_have_text(text)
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


def test_the_api_reference(page, server, proxied):
    unlock(page, f"{server.url}/docs", key="open")
    expect(page.get_by_role("status")).to_have_text("That key is wrong.")
    unlock(page, f"{proxied}/docs")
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
        page.locator("[data-outline=field-3] rect").bounding_box(),
    )
    assert (total["x"] - shown["x"]) / shown["width"] == pytest.approx(390 / 480, abs=0.03)
    assert (total["y"] - shown["y"]) / shown["height"] == pytest.approx(575 / 724, abs=0.03)
    assert_fits_the_phone(page)


def upload(page, texts):
    files = [{"name": n, "mimeType": "text/plain", "buffer": t.encode()} for n, t in texts.items()]
    page.locator("#file").set_input_files(files)


def saved(page, button, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def saved_answers(page, names, folder):
    """Return the downloaded answers as `train fields` reads them, by the names of their files."""
    for name in names:
        (folder / name).touch()
    saved(page, "Download answers", folder)
    return {path.name: answers for path, answers in read_table(folder).items()}


def test_many_files_are_corrected_and_downloaded(page, server, tmp_path):
    guessed = fixed_answer(date={"value": "2026-09-03", "ambiguous": True})
    sure = fixed_answer()
    sure["items"][1]["amount"]["confidence"] = 0.99
    texts = {"=a.json": "", "b.json": "", "c.txt": "1,2,3", "d.json": '{"boxes": []}'}
    unlock(page, server.url)
    answer_with(page, [guessed, sure, None, None])
    upload(page, texts)
    states = page.locator("tbody td:nth-child(2)")
    expect(states).to_have_text(["please check", "read", "failed", "no receipt"])
    expect(page.locator("thead")).not_to_contain_text("due date")
    expect(page.locator("#fields .doubtful")).to_contain_text("day and month is a guess")
    page.get_by_role("button", name="Swap day and month").click()
    expect(page.locator("#fields .doubtful")).to_have_count(0)
    page.get_by_role("button", name="b.json").press("Enter")
    expect(page.get_by_role("button", name="b.json")).to_be_focused()
    page.get_by_role("textbox", name="total", exact=True).fill("40,10 MYR")
    page.get_by_role("textbox", name="company").fill('=HYPERLINK("x")')
    assert_fits_the_phone(page)

    first, second, third, _ = read_csv(saved(page, "Download the table", tmp_path))
    assert list(first)[:9] == ["file", "state", *paper.ANSWER, "currency", "notes", "subtotal"]
    assert (first["file"], first["date"], first["currency"]) == ("'=a.json", "2026-03-09", "MYR")
    assert (second["company"], second["total"]) == ('\'=HYPERLINK("x")', "40.10")
    assert (first["balanced"], second["balanced"], first["taxes"]) == ("true", "false", "6%: 2.19")
    assert "expected 8 coordinates" in third["notes"]
    answers = saved_answers(page, texts, tmp_path)
    assert list(answers) == ["=a.json", "b.json", "d.json"]
    assert answers["=a.json"].fields["date"] == "2026-03-09"
    assert answers["b.json"].fields["company"] == '=HYPERLINK("x")'
    assert not any(answers["d.json"].fields.values())
    assert answers["d.json"].tables == {"items": [], "taxes": [], "discounts": []}


def test_items_and_taxes_are_corrected_by_keyboard(page, proxied, tmp_path):
    balance = page.locator("#balance")
    unlock(page, proxied)
    answer_with(page, [fixed_answer()])
    upload(page, {"r.json": "{}"})
    expect(balance).to_contain_text("It adds up")
    expect(page.locator("rect.cell")).to_have_count(8)
    expect(page.locator("#items li").nth(1)).to_contain_text("Please check: amount")
    page.get_by_label("item 2 amount").press("Enter")
    expect(page.locator("#items .doubtful")).to_have_count(0)
    expect(page.locator("svg .active title")).to_have_text("item 2")

    press(page, "Tab", "Enter")
    expect(page.get_by_role("button", name="Restore item 2")).to_be_focused()
    expect(balance).to_contain_text("come to 31.69, but the total is 38.70")
    press(page, *["Tab"] * 6, "Enter")
    page.keyboard.type("KOPI")
    expect(page.locator("#items li").last).to_contain_text("The amount is missing")
    assert "items" not in saved_answers(page, ["r.json"], tmp_path)["r.json"].tables
    expect(page.locator("#left-out")).to_contain_text("the items of r.json")
    page.get_by_label("item 4 description").focus()
    for text in ("2", "3,50", "7.00"):
        press(page, "Tab")
        page.keyboard.type(text)
    expect(balance).to_contain_text("It adds up")
    page.get_by_label("tax line 1 rate").fill("8 %")
    assert_fits_the_phone(page)

    coffee = {"description": "KOPI", "quantity": "2", "unit_price": "3.50", "amount": "7.00"}
    _, formula, added = read_csv(saved(page, "Download the items", tmp_path))
    assert formula["description"] == "'=KUIH"
    assert added == {"file": "r.json", "item": "3", **coffee, "currency": "MYR", "notes": ""}
    assert saved_answers(page, ["r.json"], tmp_path)["r.json"].tables == {
        "items": [
            {"description": "NASI LEMAK AYAM", "amount": "23.80"},
            {"description": "=KUIH", "amount": "5.70"},
            coffee,
        ],
        "taxes": [{"rate": "8", "amount": "2.19"}],
        "discounts": [],
    }


TYPED_AMOUNTS = {
    "7,94 €": {"value": "7.94", "currency": "EUR"},
    "21.65 cad": {"value": "21.65", "currency": "CAD"},
    "-RM5": {"value": "-5", "currency": "MYR"},
    "(£3.30)": {"value": "-3.30", "currency": "GBP"},
    **{text: {"value": "3265.00"} for text in ("3,265.00", "3.265,00", "3 265,00", "$3'265.-")},
    **{text: {"value": "-19.80"} for text in ("19.80 CR", "19.80cr", "19,80-", "\u221219.80")},
    "1,23,456.50": {"value": "123456.50"},
    "1.234.567": {"value": "1234567"},
    "0,456": {"value": "0.456"},
    ".5": {"value": "0.5"},
    "3,125": {"choices": ["3125", "3.125"]},
    **{text: {} for text in ("abc", "12.oo", "1,2,3", "1 2", "1e3", "--5", "(5", "5 XYZ", "5 kr")},
}
TYPED_DATES = {
    **{
        text: {"value": "2026-03-14"}
        for text in ("2026-3-14", "20260314", "14.3.26", "3/14/2026", "14. März 2026", "14MAR26")
    },
    "March 4th, 2026": {"value": "2026-03-04"},
    "4/4/99": {"value": "1999-04-04"},
    "29.2.2024": {"value": "2024-02-29"},
    "3.4.26": {"choices": ["2026-04-03", "2026-03-04"]},
    **{text: {} for text in ("31/02/2026", "2026-13-01", "3/4", "3/4/202", "3 foo 2026", "soon")},
}


def test_amounts_and_dates_are_read_as_people_type_them(page, server):
    page.goto(server.url)
    read = """async ([amounts, dates]) => {
        const { readAmount } = await import("/static/typed_numbers.js");
        const { readDate } = await import("/static/typed_dates.js");
        return [...amounts.map((text) => readAmount(text, "USD")), ...dates.map(readDate)];
    }"""
    readings = page.evaluate(read, [list(TYPED_AMOUNTS), list(TYPED_DATES)])
    assert all(("fault" in reading) != ("value" in reading) for reading in readings)
    results = [{key: reading[key] for key in reading.keys() - {"fault"}} for reading in readings]
    expected = TYPED_AMOUNTS | TYPED_DATES
    assert dict(zip(expected, results, strict=True)) == expected


def test_what_cannot_be_read_is_marked_and_is_no_value_in_a_download(page, server, tmp_path):
    def type_in(name, text):
        box = page.get_by_role("textbox", name=name, exact=True)
        box.fill(text)
        box.press("Enter")
        return box

    unlock(page, server.url)
    expect(page.locator("#models")).to_contain_text("POST /v1/receipts")
    kinds = "import('/static/receipt.js').then(({ Receipt }) => Receipt.fieldKinds)"
    assert page.evaluate(kinds)["company"] == "text"
    answer_with(page, [fixed_answer(subtotal={"text": "3b.5o", "value": None})])
    upload(page, {"r.json": "{}"})
    expect(type_in("total", "3,265.00 CAD")).to_have_text("3265.00 CAD")
    expect(page.get_by_role("textbox", name="tax", exact=True)).to_have_text("2.19 CAD")
    expect(type_in("tax", "abc")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#balance")).to_contain_text('tax "abc" is not a number')
    expect(type_in("discount", "-0,40")).to_have_text("0.40 CAD")
    type_in("date", "31/02/2026")
    expect(page.locator("#fields")).to_contain_text('date "31/02/2026" is no day of the calendar')
    due_date = type_in("due date", "3.4.26")
    page.get_by_role("button", name="Use 2026-04-03").click()
    expect(due_date).to_have_text("2026-04-03")
    expect(type_in("item 1 amount", "19.80 CR")).to_have_value("-19.80")
    quantity = type_in("item 1 quantity", "2,500")
    page.get_by_role("button", name="Use 2.500").click()
    quantity.press("Enter")
    expect(quantity).to_have_value("2.500")
    type_in("item 2 amount", "3,125")
    assert_fits_the_phone(page)

    (row,) = read_csv(saved(page, "Download the table", tmp_path))
    assert (row["state"], row["total"], row["currency"]) == ("please check", "3265.00", "CAD")
    assert row["tax"] == row["date"] == row["subtotal"] == row["balanced"] == ""
    assert 'tax "abc"' in row["notes"] and 'item 2 amount "3,125"' in row["notes"]
    first, second, _ = read_csv(saved(page, "Download the items", tmp_path))
    assert (first["quantity"], first["amount"], first["currency"]) == ("2.500", "-19.80", "CAD")
    assert (second["amount"], second["notes"]) == ("", 'amount "3,125" may be 3125 or 3.125')
    answers = saved_answers(page, ["r.json"], tmp_path)["r.json"]
    assert answers.unlabelled == {"date", "subtotal", "tax"}
    assert answers.unlabelled.isdisjoint(answers.fields) and "items" not in answers.tables
    assert answers.fields["due_date"] == "2026-04-03"
    expect(page.locator("#left-out")).to_contain_text('r.json, as the tax "abc"')


def test_firefox_by_keyboard_behind_a_proxy(proxied, tmp_path):
    with firefox(tmp_path) as browser:
        browser.open(proxied, width=360)
        browser.wait_for("#status", "needs its API key")
        browser.type("#key", f"sesame{ENTER}")
        browser.wait_for("#models", "POST /v1/receipts")
        browser.type("#choose", TAB + ENTER)
        browser.wait_for("#fields", "38.70 MYR")
        browser.type("[aria-label=tip]", f"1,50{ENTER}")
        browser.type("#items > button", f"{ENTER}KOPI{TAB}2{TAB}{TAB}7.00")
        browser.type("[aria-label='item 1 amount']", TAB + ENTER)
        browser.wait_for("#balance", "It does not add up")
        assert browser.run("return document.querySelectorAll('svg .removed').length") == 1
        assert browser.run("return document.documentElement.scrollWidth") <= 360
        browser.type("#save-table", TAB.join([ENTER] * 3))
        saved_files = [tmp_path / name for name in ("receipts.csv", "items.csv", "answers.jsonl")]
        wait_until(lambda: all(path.exists() and path.stat().st_size for path in saved_files), 30)

    assert read_csv(tmp_path / "receipts.csv")[0]["tip"] == "1.50"
    assert read_csv(tmp_path / "items.csv")[-1]["description"] == "KOPI"
    (tmp_path / "sample.jpg").touch()
    (answers,) = read_table(tmp_path).values()
    assert answers.tables["items"][-1] == {"description": "KOPI", "quantity": "2", "amount": "7.00"}
    assert "23.80" not in [item["amount"] for item in answers.tables["items"]]


def test_a_discount_of_several_lines_is_downloaded_with_them(page, server, tmp_path):
    names = ["several.json", "one.json"]
    unlock(page, server.url)
    discounts = [{"text": text, "value": "1.81"} for text in ("-1.11 + 0,70-", "-1.81")]
    answer_with(page, [fixed_answer(discount=discount) for discount in discounts])
    upload(page, dict.fromkeys(names, "{}"))
    expect(page.locator("#cancel")).to_be_hidden()
    several, one = saved_answers(page, names, tmp_path).values()
    assert several.tables["discounts"] == [{"amount": "1.11"}, {"amount": "0,70"}]
    assert several.fields["discount"] == "1.81" and "discounts" not in one.tables


def test_a_model_without_tables_teaches_nothing_about_them(page, server, tmp_path):
    page.route("**/v1/models", lambda call: call.fulfill(json={"models": []}))
    answer_with(page, [fixed_answer() | {"items": [], "taxes": [], "balanced": None}])
    page.goto(server.url)
    upload(page, {"r.json": "{}"})
    expect(page.locator("#fields")).to_contain_text("38.70")
    expect(page.locator("#tables")).to_be_hidden()
    expect(page.locator("#save-items")).to_be_hidden()
    assert saved_answers(page, ["r.json"], tmp_path)["r.json"].tables == {}


def test_no_stray_action_replaces_a_files_result(page, server):
    unlock(page, server.url, key="open")
    expect(page.get_by_role("status")).to_have_text("That key is wrong.")
    paste(page, "some earlier text")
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
    route, status = READ_ROUTE, page.get_by_role("status")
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
        page.get_by_role("button", name="r.json").click()
        expect(status).to_contain_text(message)
