"""Makes up pages that are no receipts, though they may hold names, dates and prices."""

from datetime import datetime, timedelta
from itertools import islice
from random import Random

from ....receipts.document import Document
from ..datasets.examples import Example
from .typesetting import Design, Page
from .wording import Wording


def other_page(random: Random, design: Design) -> Example:
    """Prose, a letter, a menu, a table, a form or a few stray words."""
    say, page = Wording(random), Page(design, random)
    words = say.words

    def day() -> str:
        return say.date(datetime(2004, 1, 1) + timedelta(days=random.randrange(11_000)))

    def prose() -> None:
        for _ in range(random.randint(1, 12)):
            aside = random.choice(
                [*[""] * 9, day(), say.money(random.randrange(9999)), say("word")]
            )
            page.spread(f"{words(2, 5)} {aside} {words(1, 4)}{random.choice(['', '', ',', '.'])}")

    def letter() -> None:
        for line in (say("street"), say("town"), day())[random.randrange(3) :]:
            page.spread(line)
        page.spread(f"{random.choice(['Dear', 'Hello', 'Hi', 'To:'])} {say('word')},")
        prose()
        prose()
        page.spread(random.choice(["Yours sincerely,", "Best regards,", "Thanks,"]))

    def menu() -> None:
        if random.random() < 0.4:
            page.banner(say("street"))
            page.banner(say("town"))
        page.banner(random.choice(["Menu", "Starters", "Mains", "Drinks", "Price list"]), 1.5)
        for _ in range(random.randint(3, 9)):
            page.spread(say("item"), say.money(50 * random.randint(4, 60)))
            if random.random() < 0.5:
                page.spread(words(3, 7))

    def table() -> None:
        width = random.randint(2, 5)
        page.spread(*(words(1, 1) for _ in range(width + 1)))
        prefix = random.choice(["", "", words(1, 1), say("coined")])
        for _ in range(random.randint(2, 9)):
            cells = (f"{prefix} {random.randrange(most)}".strip() for most in [30, 300] * width)
            page.spread(words(0, 2), *islice(cells, width))

    def form() -> None:
        for _ in range(random.randint(2, 7)):
            label = "Date" if random.random() < 0.25 else words(1, 3)
            page.spread(f"{label}: {day() if label == 'Date' else words(0, 3)}")

    if random.random() < 0.8:
        page.banner(random.choice([words(1, 5), say.shop]), random.choice([1, 1.5, 2]))
    for part in random.choices([prose, letter, menu, table, form], k=random.randint(1, 4)):
        page.gap()
        if random.random() < 0.4:
            page.spread(f"{words(1, 2)} {random.choice(['', '', 1, 2, 14])}")
        part()
    document = page.document()
    if random.random() < 0.15:
        document = Document(document.boxes[: random.randint(1, 3)])
    return Example("generated", document, {})
