"""Makes up letter-sized invoices and hotel bills, which have a buyer as well as a seller."""

from datetime import timedelta

from .draft import Draft
from .goods import Goods, Item
from .items import ItemList
from .letterhead import Fact, Letterhead
from .sums import print_sums
from .taxes import print_included_tax


def print_invoice(draft: Draft) -> None:
    """Print an invoice for goods or services."""
    wording = draft.wording
    page = draft.page
    wording.shop = wording("firm" if draft.one_in(1.5) else "name")
    letterhead = Letterhead(draft)
    due_at = draft.random.choice(["facts", "facts", "terms", "", ""])
    facts = [(wording("past_date"), draft.other_date(-20, 0)) for _ in range(2) if draft.one_in(3)]
    if draft.one_in(8):
        period = f"{draft.other_date(-31, -28)} - {draft.other_date(-3, -1)}"
        facts.append((wording("period"), period))
    if due_at == "facts":
        facts.append((wording("due_label"), _due_date(draft)))
    _print_top(draft, letterhead, facts)
    if draft.one_in(4):
        page.line(wording("opening"))
        page.gap()

    items = ItemList(draft, "invoice_items")
    goods = Goods(draft, draft.random.choice(["service", "product", "product"]), 4500)
    items.print_purchases(goods)
    if draft.one_in(5):
        price = goods.price(0.1)
        items.print_item(Item(wording("shipping"), 1, price, price))
    page.gap()
    tax_is_added = not draft.one_in(6 if wording.country["tax_added"] else 2.6)
    total = print_sums(draft, items.basket, tax_is_added)
    if not due_at and draft.one_in(2):
        _print_settlement(draft, total)
    page.gap()
    lines = draft.some("terms", 2) + (draft.some("bank", 3) if draft.one_in(3) else [])
    if due_at == "terms":
        sentence = wording("due_sentence").replace("[date]", _due_date(draft))
        lines.insert(0, sentence.replace("[total]", draft.money.with_currency(total)))
    for line in lines:
        page.line(line)
    letterhead.print_footer()


def print_hotel_bill(draft: Draft) -> None:
    """Print a guest's folio: the charges of each night, and the payment that settles them."""
    wording = draft.wording
    wording.shop = wording("hotel")
    letterhead = Letterhead(draft)
    nights = draft.random.choice([1, 1, 1, 2, 2, 3, 4, 7])
    arrival = draft.moment - timedelta(days=nights)
    stay = [
        (wording("arrival"), wording.date(arrival)),
        (wording("departure"), wording.date(draft.moment)),
        (wording("room"), wording.expand("^##")),
    ]
    _print_top(draft, letterhead, stay)

    items = ItemList(draft, "folio_items")
    extras = Goods(draft, "hotel_extra", 1200)
    room_price = extras.price(9)
    nightly = {wording("lodging"): room_price}
    for name in draft.some("nightly_tax", 2):
        nightly[name] = draft.money.rounded(room_price * draft.random.uniform(0.02, 0.13))
    items.print_header()
    for night in range(nights):
        if night == 3:
            items.turn_page()
        items.date = wording.date(arrival + timedelta(days=night))
        for name, price in nightly.items():
            items.print_item(Item(name, 1, price, price))
        if draft.one_in(2):
            items.print_item(extras.draw())
    total = items.basket.total()
    pays_in_list = draft.one_in(2)
    if pays_in_list:
        items.date = wording.date(draft.moment)
        items.print_payment(wording("card"), total)
    draft.page.gap()
    if wording.country["tax_added"] or pays_in_list:
        draft.sum_line(wording("invoice_total"), total, "total")
        if not wording.country["tax_added"]:
            print_included_tax(draft, items.basket)
    else:
        total = print_sums(draft, items.basket, tax_is_added=False)
    if pays_in_list:
        draft.sum_line(wording("balance"), 0)
    else:
        _print_settlement(draft, total)
    draft.page.gap()
    for line in draft.some("hotel_note", 2):
        draft.page.line(line)
    letterhead.print_footer()


def _print_top(draft: Draft, letterhead: Letterhead, other_facts: list[Fact]) -> None:
    """Print the head of a bill, with its number and date among the other facts."""
    wording = draft.wording
    title = wording("invoice_title")
    facts = [(wording("issue_label"), draft.date())]
    if not draft.one_in(15):
        number = draft.answers["number"] = wording("invoice_serial")
        if draft.one_in(4):
            title = wording("numbered_title").replace("[number]", number)
        else:
            facts.insert(draft.random.choice([0, 0, 1]), (wording("invoice_label"), number))
    facts += other_facts
    decoys = draft.some("reference", 3)
    if "number" in draft.answers and draft.one_in(3):
        decoys.append(wording("order_label"))
    for caption in decoys:
        facts.insert(draft.random.randint(0, len(facts)), (caption, wording("invoice_serial")))
    if draft.one_in(4):
        draft.random.shuffle(facts)
    letterhead.print_top(title, facts)


def _due_date(draft: Draft) -> str:
    """Return the date by which to pay, which the caller must print."""
    days = draft.random.choice([0, 7, 10, 14, 14, 15, 21, 30, 30, 30, 45, 60])
    return draft.answers.setdefault("due_date", draft.other_date(days, days))


def _print_settlement(draft: Draft, total: int) -> None:
    """Print a payment of the whole bill, and the balance of zero that it leaves."""
    draft.sum_line(draft.wording("paid"), draft.random.choice([total, -total]))
    draft.sum_line(draft.wording("balance"), 0)
