"""Prints tax that is added to the prices, and tax that they include."""

from typing import NamedTuple

from ..marks import Cell
from .draft import Draft
from .items import Basket
from .marked_text import Text, filled, marked
from .templates import draw_layout, print_line


class Tax(NamedTuple):
    """The tax at one rate, and the amount that it is charged on, both in cents."""

    rate: float
    net: int
    cents: int


def print_added_tax(draft: Draft, basket: Basket) -> int:
    """Print the taxes that come on top of the prices, and return their sum."""
    wording = draft.wording
    if wording.country["tax_added"] and draft.one_in(14):
        draft.sum_line(wording("tax_word"), 0, "tax")
        return 0
    net = basket.total()
    if not wording.country["tax_added"]:
        bases = [(rate, cents) for rate, cents in basket.items() if cents > 0]
        captions = [wording("added_vat")] * len(bases)
    elif draft.one_in(wording.country["tax_pair_one_in"]):
        bases = [(float(rate), net) for rate in wording("tax_pair_rates").split(";")]
        captions = wording("tax_pair").split(";")
    else:
        bases = [(float(wording("added_rate")), net)]
        captions = [wording("tax")]
    taxes = [Tax(rate, base, draft.money.rounded(base * rate / 100)) for rate, base in bases]
    _print_lines(draft, taxes, captions)
    return sum(tax.cents for tax in taxes)


def print_included_tax(draft: Draft, basket: Basket) -> None:
    """Print the tax that the prices include, as captioned lines, as sentences or as a table."""
    taxes = []
    for rate, gross in sorted(basket.items(), reverse=draft.one_in(2)):
        cents = draft.money.rounded(gross * rate / (100 + rate))
        if cents > 0:
            taxes.append(Tax(rate, gross - cents, cents))
    if not taxes:
        return
    style = draft.random.choice(["table", "table", "table", "lines", "lines", "sentence"])
    if style == "table":
        _print_table(draft, taxes)
    elif style == "sentence":
        _print_sentences(draft, taxes)
    else:
        if draft.one_in(1.6):
            draft.sum_line(draft.wording("net"), sum(tax.net for tax in taxes), "subtotal")
        caption = draft.wording("tax" if len(taxes) == 1 else "rated_tax")
        _print_lines(draft, taxes, [caption] * len(taxes))


def _print_lines(draft: Draft, taxes: list[Tax], captions: list[str]) -> None:
    """Print each tax as a caption and an amount, and sometimes their sum."""
    places = draft.random.choice([0, 0, 0, 1, 2, 3])
    for row, (tax, caption) in enumerate(zip(taxes, captions, strict=True)):
        label = filled(caption, _values(draft, tax, row if tax.cents else None, places))
        cell = Cell("taxes", row, "amount") if tax.cents else None
        draft.sum_line(label, tax.cents, "tax" if len(taxes) == 1 else "", cell)
    if len(taxes) > 1 and draft.one_in(3):
        draft.sum_line(draft.wording("tax_sum"), sum(tax.cents for tax in taxes), "tax")


def _print_sentences(draft: Draft, taxes: list[Tax]) -> None:
    template = draft.wording("tax_sentence")
    places = draft.random.choice([0, 0, 1, 2])
    for row, tax in enumerate(taxes):
        values = _values(draft, tax, row, places)
        draft.page.heading(filled(template, values))
        if len(taxes) == 1:
            _record_answers(draft, values, "[net]" in template)


def _print_table(draft: Draft, taxes: list[Tax]) -> None:
    layout = draw_layout(draft, "tax_tables")
    template = layout["line"]
    places = draft.random.choice([0, 0, 1, 2, 2])
    letters = draft.wording("tax_letters").split()
    draft.page.gap()
    if draft.one_in(5):
        draft.page.heading(draft.wording("tax_title"))
    if "header" in layout:
        print_line(draft, layout["header"], {})
    for row, tax in enumerate(taxes):
        values = _values(draft, tax, row, places) | {"letter": marked(letters[row % len(letters)])}
        print_line(draft, template, values)
        if len(taxes) == 1:
            _record_answers(draft, values, "[net]" in template)
    if "header" not in layout:
        return
    if draft.one_in(6):
        unused = _values(draft, Tax(0, 0, 0), None, places)
        print_line(draft, template, unused | {"letter": letters[-1]})
    if draft.one_in(2 if len(taxes) > 1 else 4):
        whole = Tax(0, sum(tax.net for tax in taxes), sum(tax.cents for tax in taxes))
        values = _values(draft, whole, None, places)
        sums = [cell for cell in template.split("|") if "[rate]" not in cell]
        sums = [cell for cell in sums if "[letter]" not in cell]
        caption = ["L0 {sum_word}"] if "[rate]" in template.split("|")[0] else []
        print_line(draft, "|".join(caption + sums), values)
        _record_answers(draft, values, "[net]" in template)


def _values(draft: Draft, tax: Tax, row: int | None, rate_places: int) -> dict[str, Text]:
    """Return a tax's numbers for a template. They are marked as cells if there is a `row`."""
    money = draft.money
    rate_cell = None if row is None else Cell("taxes", row, "rate")
    amount_cell = None if row is None else Cell("taxes", row, "amount")
    return {
        "rate": marked(money.decimal(tax.rate, rate_places), rate_cell),
        "tax": money.text(draft.sign * tax.cents, False, amount_cell),
        "net": money.text(draft.sign * tax.net, False),
        "gross": money.text(draft.sign * (tax.net + tax.cents), False),
    }


def _record_answers(draft: Draft, values: dict[str, Text], prints_net: bool) -> None:
    """Take the tax and the net amount from a line that covers the whole receipt."""
    draft.answers.setdefault("tax", values["tax"].string)
    if prints_net:
        draft.answers.setdefault("subtotal", values["net"].string)
