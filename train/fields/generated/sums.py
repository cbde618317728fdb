"""Prints the lines from the subtotal to the total."""

from collections import Counter

from ..marks import Cell
from .draft import Draft
from .items import Basket
from .marked_text import marked, tables_of
from .taxes import print_added_tax, print_included_tax


def print_sums(draft: Draft, basket: Basket, tax_is_added: bool) -> int:
    """Print the subtotal, discounts, taxes, tip, rounding and total, and return the total."""
    wording = draft.wording
    random = draft.random
    has_vat = not wording.country["tax_added"]
    if draft.one_in(1.08 if tax_is_added else 3.5):
        is_net = tax_is_added and has_vat and draft.one_in(1.5)
        draft.sum_line(wording("net" if is_net else "subtotal"), basket.total(), "subtotal")
    if draft.sign > 0 and draft.one_in(9):
        basket = _print_bill_discount(draft, basket)
    total = basket.total()
    if (
        draft.sign > 0
        and "subtotal" in draft.answers
        and draft.one_in(4 if draft.is_letter_sized else 25)
    ):
        total += _print_late_charge(draft, total)
    tip_comes_first = draft.one_in(2)
    has_tip = not draft.is_letter_sized and draft.one_in(wording.country["tip_one_in"])
    if has_tip and tip_comes_first:
        total += _print_tip(draft, total)
    if tax_is_added and wording.country["has_tax"]:
        total += print_added_tax(draft, basket)
    if has_tip and not tip_comes_first:
        if draft.one_in(3):
            draft.sum_line(wording(random.choice(["before_tip", "total"])), total)
        total += _print_tip(draft, basket.total())
    if draft.one_in(wording.country["rounding_one_in"]) and not draft.is_letter_sized:
        total = _print_rounding(draft, total)

    vat_at = random.choice(["before", *["after"] * 5, ""]) if has_vat and not tax_is_added else ""
    if vat_at == "before":
        print_included_tax(draft, basket)
    if draft.one_in(3) and not draft.is_letter_sized:
        draft.page.gap()
    caption = wording("invoice_total" if draft.is_letter_sized else "total")
    size = random.choice([1, 1, 1.2] if draft.is_letter_sized else [1, 1, 1, 1.3, 1.9])
    draft.sum_line(caption, total, "total", size=size)
    if draft.one_in(8):
        draft.sum_line(wording("due"), total, size=random.choice([1, size]))
    if draft.one_in(wording.country["conversion_one_in"]):
        converted = round(total * random.uniform(0.1, 1.4) / draft.money.scale**0.8)
        draft.page.amount(wording("conversion"), draft.money.number(draft.sign * converted))
    if vat_at == "after":
        draft.deferred_vat = basket
        if draft.is_letter_sized or draft.one_in(2.5):
            print_deferred_vat(draft)
    if len(draft.discounts) > 1 and draft.one_in(2):
        draft.sum_line(wording("discount_sum"), sum(draft.discounts), "discount")
    return total


def print_deferred_vat(draft: Draft) -> None:
    """Print the included tax if it is still to come. Many tills put it after the payment."""
    print_included_tax(draft, draft.deferred_vat)
    draft.deferred_vat = Counter()


def _print_bill_discount(draft: Draft, basket: Basket) -> Basket:
    """Print a reduction of the whole bill, and return what is left at each rate."""
    percent = draft.random.choice([3, 5, 10, 10, 15, 20, 25, 50])
    rest = Counter(
        {rate: draft.money.rounded(cents * (1 - percent / 100)) for rate, cents in basket.items()}
    )
    reduction = basket.total() - rest.total()
    if reduction <= 0:
        return basket
    caption = draft.wording("bill_discount").replace("[percent]", str(percent))
    draft.page.amount(caption + draft.colon, draft.discount(reduction, draft.sums_show_currency))
    if "subtotal" in draft.answers and draft.one_in(3):
        draft.sum_line(draft.wording("subtotal"), rest.total())
    return rest


def _print_late_charge(draft: Draft, subtotal: int) -> int:
    """Print a charge such as shipping below the subtotal, and return it. It is an item, no tip."""
    row = len(tables_of(draft.page.boxes)["items"])
    charge = max(draft.money.rounded(subtotal * draft.random.uniform(0.01, 0.2)), draft.money.step)
    caption = marked(draft.wording("shipping"), Cell("items", row, "description"))
    draft.sum_line(caption, charge, cell=Cell("items", row, "amount"))
    return charge


def _print_tip(draft: Draft, base: int) -> int:
    """Print a tip or a service charge, and return it."""
    percent = draft.random.choice([5, 10, 10, 12.5, 15, 18, 20])
    caption = draft.wording("tip")
    if "[percent]" not in caption:
        percent = draft.random.uniform(5, 22)
    tip = max(draft.money.rounded(base * percent / 100), draft.money.step)
    draft.sum_line(caption.replace("[percent]", draft.money.decimal(percent)), tip, "tip")
    return tip


def _print_rounding(draft: Draft, total: int) -> int:
    """Print the rounding to the smallest coin, and return the rounded total."""
    coin = draft.wording.country["coin"]
    rounded = max(round(total / coin), 1) * coin
    if draft.one_in(2):
        draft.sum_line(draft.wording("total"), total)
    draft.sum_line(draft.wording("rounding"), rounded - total)
    return rounded
