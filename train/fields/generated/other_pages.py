"""Makes up pages that are no receipts, though they may hold names, dates and prices."""

from itertools import islice

from .draft import Draft


def print_other_page(draft: Draft) -> None:
    """Print a page of prose, a letter, a menu, a table, a form or a few stray words."""
    random = draft.random
    wording = draft.wording
    page = draft.page
    words = wording.words
    money = draft.money.with_currency

    def day() -> str:
        return draft.other_date(-2000, 2000)

    def prose() -> None:
        for _ in range(random.randint(1, 12)):
            aside = random.choice(
                [*[""] * 9, day(), money(random.randrange(9999)), wording("word")]
            )
            page.row(f"{words(2, 5)} {aside} {words(1, 4)}{random.choice(['', '', ',', '.'])}")

    def letter() -> None:
        for line in (wording("street"), wording("town"), day())[random.randrange(3) :]:
            page.row(line)
        page.row(f"{random.choice(['Dear', 'Hello', 'Hi', 'To:'])} {wording('word')},")
        prose()
        prose()
        page.row(random.choice(["Yours sincerely,", "Best regards,", "Thanks,"]))

    def menu() -> None:
        if random.random() < 0.4:
            page.heading(wording("street"))
            page.heading(wording("town"))
        page.heading(random.choice(["Menu", "Starters", "Mains", "Drinks", "Price list"]), 1.5)
        for _ in range(random.randint(3, 9)):
            page.row(wording("item"), money(50 * random.randint(4, 60)))
            if random.random() < 0.5:
                page.row(words(3, 7))

    def table() -> None:
        width = random.randint(2, 5)
        page.row(*(words(1, 1) for _ in range(width + 1)))
        prefix = random.choice(["", "", words(1, 1), wording("coined")])
        for _ in range(random.randint(2, 9)):
            cells = (f"{prefix} {random.randrange(limit)}".strip() for limit in [30, 300] * width)
            page.row(words(0, 2), *islice(cells, width))

    def form() -> None:
        for _ in range(random.randint(2, 7)):
            label = "Date" if random.random() < 0.25 else words(1, 3)
            page.row(f"{label}: {day() if label == 'Date' else words(0, 3)}")

    if random.random() < 0.8:
        page.heading(random.choice([words(1, 5), wording.shop]), random.choice([1, 1.5, 2]))
    for part in random.choices([prose, letter, menu, table, form], k=random.randint(1, 4)):
        page.gap()
        if random.random() < 0.4:
            page.row(f"{words(1, 2)} {random.choice(['', '', 1, 2, 14])}")
        part()
    if random.random() < 0.15:
        del page.boxes[random.randint(1, 3) :]
