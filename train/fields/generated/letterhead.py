"""Prints the seller, the buyer and the captioned facts of a letter-sized bill."""

from .draft import Draft
from .heading import address_lines
from .marked_text import marked
from .typesetting import Placed

Fact = tuple[str, str]  # A caption and its value.

_ALIGNMENTS = {"left": (0, 0), "centre": (0.5, 0.5), "right": (1, 1), "column": (0.66, 0)}


class Letterhead:
    """The blocks of one bill. Several of them may stand side by side."""

    def __init__(self, draft: Draft) -> None:
        wording = draft.wording
        self._draft = draft
        name = wording.shop
        self._address = address_lines(draft)
        self._separator = draft.random.choice([", ", ", ", " - ", " · ", " | ", " • "])
        has_legal_form = any(form in name for form in wording.country["legal"].split("|"))
        self._legal_name = name if has_legal_form else f"{name} {wording('legal')}"
        is_registered = "registered" in wording.country
        self._name = self._legal_name if is_registered or draft.one_in(2) else name
        self._seller_at = draft.random.choice(
            [*_ALIGNMENTS, "left", "left", "sender", "footer", *["among parties"] * 8]
        )
        if self._seller_at in ("sender", "footer"):
            self._name = self._legal_name
        draft.answers["company"] = self._name

    def print_top(self, title: str, facts: list[Fact]) -> None:
        """Print everything above the items."""
        draft = self._draft
        page = draft.page
        if self._seller_at == "among parties":
            self._print_plain_top(title, facts)
            return
        facts_at = draft.random.choice(["buyer", "buyer", "buyer", "top", "below", "across"])
        if facts_at == "top" and self._seller_at not in ("left", "sender", "footer"):
            facts_at = "buyer"
        title_at_top = facts_at == "top" or (self._seller_at != "centre" and draft.one_in(3))
        title_size = draft.random.uniform(1.2, 2.4)
        if title_at_top:
            side = 0 if self._seller_at in ("right", "column") else 1
            page.line(title, side, side, title_size)
        if facts_at == "top":
            self._print_facts(facts, 0.6)
        bottom = page.top
        if self._seller_at in _ALIGNMENTS:
            if draft.one_in(2):
                page.top = 0.0
            self._print_seller()
        buyer_beside_seller = self._seller_at in ("right", "column") and draft.one_in(3)
        seller_bottom = page.top
        page.top = bottom if buyer_beside_seller else max(bottom, seller_bottom)
        page.gap()
        top = page.top
        self._print_buyers(has_room_beside=facts_at != "buyer" and not buyer_beside_seller)
        bottom = max(page.top, seller_bottom)
        if facts_at == "buyer":
            page.top = max(top, seller_bottom)
            page.skip(draft.random.choice([0, 0, 1, 3]))
            self._print_facts(facts, draft.random.uniform(0.54, 0.64))
        page.top = max(page.top, bottom)
        page.gap()
        if not title_at_top:
            page.line(title, size=title_size)
        if facts_at == "below":
            self._print_facts(facts, 0)
        elif facts_at == "across":
            self._print_facts_across(facts)
        page.gap()

    def print_footer(self) -> None:
        """Print the small print: the seller again, with its bank and tax numbers."""
        draft = self._draft
        page = draft.page
        has_address = "address" in draft.answers
        # A name that comes again would give the seller away, where its caption should.
        if has_address and draft.one_in(1.1 if self._seller_at == "among parties" else 2.5):
            return
        page.skip(draft.random.uniform(2, 20))
        size = draft.random.uniform(0.7, 0.9)
        blocks = [
            [self._legal_name, *self._address],
            [draft.wording("phone"), draft.wording("site")],
            draft.some("bank", 3, 1),
            draft.some("register", 2, 1),
        ][: draft.random.randint(2, 4)]
        if draft.one_in(2):
            draft.answers.setdefault("address", self._separator.join(self._address))
            for block in blocks:
                page.line(self._separator.join(block), 0.5, 0.5, size)
            return
        draft.answers.setdefault("address", " ".join(self._address))
        top = page.top
        start = 0.0
        for block in blocks:
            page.top = top
            for line in block:
                page.line(line, start, size=size)
            start += max((max(map(len, block)) + 4) * size / page.width, 1 / len(blocks))

    def _print_plain_top(self, title: str, facts: list[Fact]) -> None:
        """Print a top with no letterhead, where only captions tell the seller from the buyer."""
        draft = self._draft
        page = draft.page
        title_size = draft.random.uniform(1, 2.4)
        title_at_top = draft.one_in(2)
        if title_at_top:
            page.line(title, size=title_size)
            page.gap()
        facts_come_first = draft.one_in(4)
        if facts_come_first:
            self._print_facts(facts, draft.random.choice([0, 0, 0.6]))
            page.gap()

        draft.answers["address"] = " ".join(self._address)
        seller = [self._name, *self._address]
        if not draft.one_in(3):
            seller.insert(0, draft.wording("seller_caption"))
        if draft.one_in(3):
            seller += [draft.wording(key) for key in ("phone", "register") if draft.one_in(2)]
        firm = f"{draft.wording('firm')} {draft.wording('legal')}"
        names = [firm] if draft.one_in(2) else draft.wording("buyer").split(";")
        buyer = [draft.wording("bill_to"), *names, *address_lines(draft)]
        if draft.one_in(4):
            buyer[:2] = [f"{buyer[0].rstrip(':')}: {buyer[1]}"]
        first, second = (seller, buyer) if draft.one_in(4) else (buyer, seller)

        top = page.top
        for line in first:
            page.line(line)
        bottom = page.top
        position = draft.random.uniform(0.45, 0.6) if draft.one_in(3) else 0
        if position:
            page.top = top
        else:
            page.skip(draft.random.choice([0, 0, 0.5, 1, 2]))
        for line in second:
            page.line(line, position)
        page.top = max(page.top, bottom)
        page.gap()
        if not title_at_top:
            page.line(title, size=title_size)
        if not facts_come_first:
            self._print_facts(facts, draft.random.choice([0, 0, 0.6]))
            page.gap()

    def _print_seller(self) -> None:
        draft = self._draft
        position, align = _ALIGNMENTS[self._seller_at]
        size = draft.random.choice([1, 1, 1.2, 1.5, 2, 2.5])
        size = max(min(size, 0.42 * draft.page.width / len(self._name)), 1)
        if size == 1 and draft.one_in(4):
            draft.page.line(draft.wording("seller_caption"), position, align)
        draft.page.line(self._name, position, align, size)
        if draft.one_in(6):  # Only a logo: the address is in the footer.
            return
        lines = self._address
        if self._seller_at == "centre" and draft.one_in(1.5):
            lines = [self._separator.join(lines)]
        draft.answers["address"] = " ".join(lines)
        if size > 1 and self._name != self._legal_name and draft.one_in(3):
            lines = [self._legal_name, *lines]
        contacts = [draft.wording(key) for key in ("phone", "site", "register") if draft.one_in(2)]
        for line in lines + contacts:
            draft.page.line(line, position, align)

    def _print_buyers(self, has_room_beside: bool) -> None:
        """Print the buyer's address, and sometimes a delivery address beside it."""
        draft = self._draft
        wording = draft.wording
        page = draft.page
        has_window = draft.one_in(wording.country["window_one_in"])
        if self._seller_at == "sender" or (has_window and draft.one_in(1.5)):
            address = self._separator.join(self._address)
            sender = f"{self._legal_name}{self._separator}{address}"
            page.line(sender, size=min(0.7, 0.52 * page.width / len(sender)))
            page.skip(0.5)
            draft.answers.setdefault("address", address)
        lines = [*wording("buyer").split(";"), *address_lines(draft)]
        top = page.top
        for line in lines if has_window else [wording("bill_to"), *lines]:
            page.line(line)
        if has_room_beside and not has_window and draft.one_in(2):
            page.top = top
            position = draft.random.uniform(0.45, 0.6)
            for line in [wording("ship_to"), *lines]:
                page.line(line, position)

    def _print_facts(self, facts: list[Fact], position: float) -> None:
        """Print each value to the right of its caption."""
        draft = self._draft
        page = draft.page
        start = position * page.width
        caption_width = max((len(caption) for caption, _ in facts), default=0) + 3
        style = draft.random.choice(["joined", "column", "column", "flush"])
        colon = draft.random.choice([":", ":", ""])
        for caption, value in facts:
            if style == "joined":
                page.line(f"{caption}{colon} {value}", position)
                continue
            is_flush = style == "flush" and position > 0
            value_start = page.width - len(value) if is_flush else start + caption_width
            page.place([Placed(start, marked(caption + colon)), Placed(value_start, marked(value))])

    def _print_facts_across(self, facts: list[Fact]) -> None:
        """Print each value under its caption."""
        page = self._draft.page
        per_row = self._draft.random.randint(3, 5)
        pitch = page.width / per_row
        for first in range(0, len(facts), per_row):
            for texts in zip(*facts[first : first + per_row], strict=True):
                page.place([Placed(i * pitch, marked(text)) for i, text in enumerate(texts)])
            page.skip(0.5)
