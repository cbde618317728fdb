"""Makes up what tills and machines print: receipts, card slips and tickets."""

from collections import Counter
from datetime import timedelta

from ..marks import Cell
from .draft import Draft
from .goods import Goods
from .heading import print_address, print_date, print_details, print_heading
from .items import ItemList
from .marked_text import marked
from .payment import print_asides, print_payment, print_signature_block, print_slip
from .sums import print_deferred_vat, print_sums
from .taxes import print_included_tax


def print_receipt(draft: Draft) -> None:
    """Print a till receipt whose sums add up."""
    country = draft.wording.country
    date_at = "" if draft.one_in(14) else draft.design.date_at
    number_at = draft.design.number_at
    if draft.one_in(25):
        draft.sign = -1
    if date_at == "top":
        print_date(draft)
    print_heading(draft)
    print_details(draft, date_at in ("head", "both"), number_at == "head", 4)
    items = _print_items(draft)
    if draft.one_in(40):  # The photo stops short.
        return
    tax_is_added = not draft.one_in(12) if country["tax_added"] else draft.one_in(25)
    total = print_sums(draft, items.basket, tax_is_added)
    method = print_payment(draft, total)
    print_deferred_vat(draft)
    print_asides(draft, total)
    draft.page.gap()
    if draft.wording.code == "de" and draft.one_in(2.5):
        print_signature_block(draft)
    if date_at in ("foot", "both") or number_at == "foot":
        print_details(draft, date_at in ("foot", "both"), number_at == "foot", 2)
    if method == "card" and draft.one_in(3):
        print_slip(draft, total, stands_alone=False)
    _print_foot(draft)


def print_card_slip(draft: Draft) -> None:
    """Print a card slip, which has no items."""
    print_heading(draft)
    print_slip(draft, Goods(draft, "item", 3000).price(), stands_alone=True)
    for line in draft.some("footer", 2):
        draft.page.heading(line)


def print_ticket(draft: Draft) -> None:
    """Print a parking or transport ticket. Its product, if it names one, is its only item."""
    wording = draft.wording
    page = draft.page
    kind = draft.random.choice(["parking", "transport"])
    wording.shop = wording(f"{kind}_name")
    print_heading(draft)
    names_product = draft.one_in(3 if kind == "parking" else 1.15)
    if names_product:
        product = marked(wording(f"{kind}_product"), Cell("items", 0, "description"))
        page.heading(product, draft.random.choice([1, 1.3, 1.8]))
    if kind == "parking":
        arrival = draft.moment - timedelta(minutes=draft.random.lognormvariate(5.5, 1.3))
        page.row(wording("entry"), f"{wording.date(arrival)} {wording.time(arrival)}")
        page.row(wording("exit"), f"{draft.date()} {wording.time(draft.moment)}")
    for line in draft.some(f"{kind}_line", 3, 1):
        page.row(line)
    if kind == "transport" and draft.one_in(2):
        page.row(wording("other_date") % draft.other_date(0, 30))
    page.gap()
    price = Goods(draft, "item", 500).price()
    amount_cell = Cell("items", 0, "amount") if names_product else None
    size = draft.random.choice([1, 1.3, 1.9])
    draft.sum_line(wording("fare"), price, "total", amount_cell, size)
    if not wording.country["tax_added"] and draft.one_in(2):
        print_included_tax(draft, Counter({float(wording("rates")): price}))
    if draft.one_in(2):
        draft.sum_line(wording(draft.random.choice(["cash", "card"])), price)
    print_details(draft, kind == "transport" or draft.one_in(2), draft.one_in(1.5), 0)
    for line in draft.some("footer", 1):
        page.heading(line)


def _print_items(draft: Draft) -> ItemList:
    typical_cents = 550 * draft.random.choice([1] * 16 + [20, 100])
    goods = Goods(draft, "item", typical_cents)
    if draft.one_in(20):
        items = ItemList(draft, "fuel_items")
        items.print_item(goods.fuel())
        if draft.one_in(3):
            items.print_item(goods.draw())
    else:
        items = ItemList(draft, "till_items")
        items.print_purchases(goods)
    draft.page.gap()
    return items


def _print_foot(draft: Draft) -> None:
    wording = draft.wording
    lines = draft.some("footer", 3)
    if wording.country["has_offers"] and draft.one_in(4):
        lines += draft.some("small_print", 9)
    if draft.one_in(8):
        lines.append(wording("other_date") % draft.other_date(7, 120))
    if "company" in draft.answers and draft.one_in(8):
        lines.append(wording("greeting") % wording.shop)
    draft.random.shuffle(lines)
    for line in lines:
        draft.page.heading(line)
    if draft.design.address_at == "foot":
        print_address(draft)
