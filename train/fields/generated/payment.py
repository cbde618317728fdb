"""Prints how a receipt was paid: cash and change, card slips, and what tills add after them."""

import math
from datetime import timedelta

from .draft import Draft


def print_payment(draft: Draft, total: int) -> str:
    """Print the payment, and return its method: "cash", "card" or "unpaid"."""
    wording = draft.wording
    random = draft.random
    method = random.choice(["cash", "cash", "card", "card", "unpaid"])
    is_negated = draft.one_in(12 if draft.sign > 0 else 3)
    if is_negated or draft.sign < 0:
        draft.sum_line(wording(random.choice(["cash", "card"])), -total if is_negated else total)
    elif method == "cash":
        magnitude = 10 ** int(math.log10(draft.money.scale))
        note = magnitude * random.choice([1, 100, 500, 1000, 2000, 5000, 10000])
        paid = math.ceil(total / note) * note
        draft.sum_line(wording("cash"), paid)
        change = total - paid if draft.one_in(8) else paid - total
        draft.sum_line(wording("change"), change, size=random.choice([1, 1, 1, 1.8]))
    elif method == "card":
        voucher = draft.money.rounded(total * random.random()) if draft.one_in(12) else 0
        if voucher:
            draft.sum_line(wording("voucher"), voucher)
        draft.sum_line(wording("card"), total - voucher)
        for line in draft.some("slip", 2):
            draft.page.row(line)
        if draft.one_in(3):
            draft.sum_line(wording("change"), 0)
    elif wording.country["tax_added"] and "tip" not in draft.answers and draft.one_in(1.6):
        _print_suggested_tips(draft, total)
    return method


def print_asides(draft: Draft, total: int) -> None:
    """Print figures that are no part of the sums, such as loyalty points."""
    random = draft.random
    if draft.one_in(6):
        draft.page.amount(draft.wording("count"), str(random.randint(1, 20)))
    if draft.one_in(7) and not draft.discounts:
        aside = draft.money.rounded(total * random.lognormvariate(-1.2, 1))
        draft.sum_line(draft.wording("aside"), aside)
    if draft.one_in(10):
        for caption in draft.some("points", 3, 1):
            draft.page.amount(caption, str(random.randrange(3000)))


def print_slip(draft: Draft, total: int, stands_alone: bool) -> None:
    """Print a card terminal's record of a payment."""
    wording = draft.wording
    page = draft.page
    page.heading(wording("slip_title"))
    lines = draft.some("slip", 7 if stands_alone else 4, 2)
    if not draft.one_in(3):
        lines.append(draft.numbered("slip_number"))
    if not draft.one_in(12 if stands_alone else 2):
        lines.append(f"{wording('date_label')} {draft.date()} {wording.time(draft.moment)}".strip())
    draft.random.shuffle(lines)
    cut = draft.random.randint(len(lines) // 2, len(lines))
    is_spread = draft.one_in(2)
    for line in lines[:cut]:
        page.row(*(line.rsplit(" ", 1) if is_spread else [line]))
    page.gap()
    _print_slip_amounts(draft, total, stands_alone)
    page.gap()
    for line in lines[cut:]:
        page.row(line)
    page.heading(wording("approved"))


def print_signature_block(draft: Draft) -> None:
    """Print the record of a German till's security module (TSE): counters and timestamps."""
    wording = draft.wording
    pattern = wording("tse_time")
    start = draft.moment - timedelta(seconds=draft.random.randint(5, 4000))
    rows = [
        (wording("tse_start"), start.strftime(pattern)),
        (wording("tse_end"), draft.moment.strftime(pattern)),
        *(line.split(";") for line in draft.some("tse_line", 5, 2)),
    ]
    cut = draft.random.randrange(len(rows))
    for row in rows[2:][:cut] + rows[:2] + rows[2:][cut:]:
        draft.page.row(*row)
    draft.page.gap()


def _print_slip_amounts(draft: Draft, total: int, stands_alone: bool) -> None:
    wording = draft.wording
    leaves_room_for_tip = draft.one_in(2.5 if wording.country["tax_added"] else 12)
    if stands_alone and not leaves_room_for_tip and draft.one_in(4):
        draft.sum_line(wording("slip_amount"), total)
        tip = max(draft.money.rounded(total * draft.random.uniform(0.05, 0.22)), draft.money.step)
        draft.sum_line(wording("tip_word"), tip, "tip")
        draft.sum_line(wording("sum_word"), total + tip, "total")
        return
    caption = wording("slip_amount" if leaves_room_for_tip or draft.one_in(1.5) else "sum_word")
    draft.sum_line(caption, total, "total", size=draft.random.choice([1, 1, 1.6]))
    if leaves_room_for_tip:
        blank = draft.random.choice(["", "", "_" * 10])  # OCR often drops the line to write on.
        for key in ("tip_word", "sum_word"):
            draft.page.skip(1)
            draft.page.amount(wording(key) + draft.colon, blank)
        if wording.country["tax_added"] and draft.one_in(3):
            _print_suggested_tips(draft, total)


def _print_suggested_tips(draft: Draft, total: int) -> None:
    money = draft.money
    if not draft.one_in(4):
        draft.page.gap()
        draft.page.heading(draft.wording("suggestion"))
    tip_word, sum_word = draft.wording("tip_word"), draft.wording("sum_word")
    joining_word = draft.random.choice(["with", "w/", "incl.", "at", "+"])
    style = draft.wording("suggested_tip")
    is_in_columns = draft.one_in(3)
    for percent in draft.random.choice([(15, 18, 20), (18, 20, 22), (20, 25), (15,), (18,)]):
        tip = money.rounded(total * percent / 100)
        if is_in_columns:
            draft.sum_line(f"{tip_word} {percent}%", tip)
            draft.sum_line(f"{sum_word} {joining_word} {percent}%", total + tip)
            continue
        line = style.replace("[percent]", str(percent)).replace("[tip]", money.with_currency(tip))
        draft.page.heading(line.replace("[total]", money.with_currency(total + tip)))
