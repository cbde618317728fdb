"""Prints the head of a till receipt: the shop's name and address, the date and the number.

The company is the shop's trading name, except in Malaysia, where it is the registered name, as in
SROIE.
"""

from .draft import Draft


def print_heading(draft: Draft) -> None:
    """Print everything down to the shop's address and phone."""
    wording = draft.wording
    page = draft.page
    _print_preamble(draft)
    prints_name = not draft.one_in(30)  # A logo may hold no text.
    is_registered = prints_name and "registered" in wording.country and not draft.one_in(5)
    if prints_name and not (is_registered and draft.one_in(1.8)):
        _print_trading_name(draft)
    if is_registered:
        _print_registered_name(draft)
    lines = draft.some("heading", 2)
    if not draft.one_in(5):
        lines.append(wording("phone"))
    draft.random.shuffle(lines)
    above = draft.random.randint(0, len(lines)) if draft.one_in(4) else 0
    for line in lines[:above]:
        page.heading(line)
    if draft.design.address_at == "head":
        print_address(draft)
    for line in lines[above:]:
        page.heading(line)
    page.gap()


def address_lines(draft: Draft) -> list[str]:
    """Return a random address."""
    districts = draft.some("district", 2) if "district" in draft.wording.country else []
    return [draft.wording("street"), *districts, draft.wording("town")]


def print_address(draft: Draft) -> None:
    """Print the shop's address, or a part of it."""
    lines = address_lines(draft)
    if draft.one_in(10):
        del lines[draft.random.randrange(2)]
    elif draft.one_in(6):
        lines = [draft.random.choice([", ", " ", " - "]).join(lines)]
    for line in lines:
        draft.page.heading(line)
    draft.answers["address"] = " ".join(lines)


def print_details(draft: Draft, prints_date: bool, prints_number: bool, max_decoys: int) -> None:
    """Print the date and the receipt's number among the till's other numbers."""
    cells = draft.some("detail", max_decoys)
    if prints_number:
        if not draft.one_in(6):
            cells.append(draft.numbered("receipt_number"))
        if draft.one_in(3):
            cells.append(draft.numbered("lesser_number"))
    draft.random.shuffle(cells)
    beside_date = cells.pop() if prints_date and cells and draft.one_in(2) else ""
    rows = []
    while cells:
        count = draft.random.choice([1, 2, 2])
        rows.append(cells[:count])
        del cells[:count]
    date_row = draft.random.randint(0, len(rows)) if prints_date else -1
    for index, row in enumerate([*rows, []]):
        if index == date_row:
            print_date(draft, beside_date)
        if len(row) == 1 and draft.one_in(4):
            row = row[0].rsplit(" ", 1)
        draft.page.row(*row)
    draft.page.gap()


def print_date(draft: Draft, beside: str = "") -> None:
    """Print the date of issue, most often with the time, and with `beside` on the same line."""
    wording = draft.wording
    day = draft.date()
    if draft.one_in(12):
        day = f"{wording.weekday(draft.moment)} {day}"
    cells = [f"{wording('date_label')} {day}".strip()]
    if not draft.one_in(7):
        cells.append(f"{wording('time_label')} {wording.time(draft.moment)}".strip())
    if draft.one_in(10):
        cells.reverse()
    if draft.one_in(1.6):
        cells = [" ".join(cells)]
    if beside:
        cells.insert(draft.random.randint(0, len(cells)), beside)
    if draft.one_in(4) and not beside:
        draft.page.heading(" ".join(cells))
    else:
        draft.page.row(*cells)


def _print_preamble(draft: Draft) -> None:
    page = draft.page
    if draft.one_in(12):  # A scribble, or the edge of another paper.
        page.row(*draft.some("stray", 2, 1))
    lines = []
    if draft.one_in(8):
        lines = draft.some("preamble", 2, 1)
    elif draft.one_in(16) and draft.wording.country["has_offers"]:
        lines = draft.some("offer", 8, 2)
    for line in lines:
        page.heading(line)
    if lines:
        page.gap()


def _print_trading_name(draft: Draft) -> None:
    wording = draft.wording
    page = draft.page
    random = draft.random
    draft.answers["company"] = wording.shop
    if draft.one_in(25):
        page.heading(wording("greeting") % wording.shop)
    elif draft.one_in(10):
        page.heading(f"{wording.shop} {wording('branch')}", random.choice([1, 1, 1.5]))
    else:
        words = wording.shop.split()
        size = random.choice([1, 1, 1, 1.2, 1.5, 2, 2, 2.8])
        cut = random.randint(1, len(words)) if draft.one_in(8) else len(words)  # A stacked logo.
        page.heading(" ".join(words[:cut]), size)
        page.heading(" ".join(words[cut:]), size)
    if draft.one_in(5):
        page.heading(wording("byline"), random.choice([0.9, 1, 1, 1.5]))
    if draft.one_in(5):
        page.heading(wording("slogan"), random.uniform(0.8, 1.1))
    if draft.one_in(9) and "registered" not in wording.country:
        name = wording.shop if draft.one_in(2) else wording("name")
        page.heading(f"{name} {wording('legal')}")
    if draft.one_in(4):
        page.gap()


def _print_registered_name(draft: Draft) -> None:
    wording = draft.wording
    draft.answers["company"] = wording("registered")
    lines = [wording("owner") + draft.answers["company"]]
    if draft.one_in(4):
        lines[0] += f" {wording('number')}"
    elif not draft.one_in(5):
        lines.append(wording("number"))
    if draft.one_in(8):
        lines.append(wording("byline"))
    for line in lines:
        draft.page.heading(line)
