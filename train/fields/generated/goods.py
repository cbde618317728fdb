"""Makes up what was bought: names, quantities and prices."""

import re
from dataclasses import dataclass

from .draft import Draft

_MAX_ITEMS = 40
_INNER_VOWEL = re.compile(r"(?<=\w)[aeiou]")


@dataclass(frozen=True, slots=True)
class Item:
    """One charged line. `price` and `amount` are in cents, and `unit` is empty for a count."""

    name: str
    quantity: float
    price: int
    amount: int
    unit: str = ""


def item_count(draft: Draft) -> int:
    """Return a number of items, which is most often small."""
    mean = 14 if draft.one_in(25) else 2.9
    return min(1 + int(draft.random.expovariate(1 / mean)), _MAX_ITEMS)


class Goods:
    """One shop's goods, whose names are phrases of the kind `key`."""

    def __init__(self, draft: Draft, key: str, typical_cents: float) -> None:
        self._draft = draft
        self._key = key
        self._typical_price = typical_cents * draft.random.lognormvariate(0, 0.8)
        self._abbreviates = key == "item" and draft.one_in(4)
        self._sells_by_weight = key == "item" and draft.one_in(3)

    def draw(self) -> Item:
        """Return a random item."""
        draft = self._draft
        random = draft.random
        price = self.price()
        if self._sells_by_weight and draft.one_in(4):
            unit = draft.wording("weight_unit")
            weight = round(random.uniform(0.08, 2.5), 2 if unit == "lb" else 3)
            return self._measured(self.name(), weight, price, unit)
        if self._key == "service" and draft.one_in(8):
            return self._measured(self.name(), random.randint(1, 60) / 4, price, "")
        count = random.choice([1] * 9 + [2, 2, 2, 3, 4, random.randint(5, 24)])
        return Item(self.name(), count, price, count * price)

    def fuel(self) -> Item:
        """Return a tankful."""
        draft = self._draft
        volume = round(draft.random.uniform(4, 65), draft.random.choice([2, 3]))
        price = draft.money.rounded(draft.random.uniform(110, 420) * draft.money.scale)
        return self._measured(draft.wording("fuel"), volume, price, draft.wording("fuel_unit"))

    def price(self, share: float = 1.0) -> int:
        """Return a price that is about `share` of the shop's typical one."""
        money = self._draft.money
        random = self._draft.random
        price = int(share * self._typical_price * money.scale * random.lognormvariate(0, 0.6))
        if money.step > 1:
            step = 50_000 if money.scale > 1000 else 1000
        elif money.has_round_prices:
            step = 100
        else:
            return price + random.choice([1, 99 - price % 100, 10 - price % 10, 9 - price % 10])
        return price + step - price % step

    def name(self) -> str:
        """Return an item's name, which a till may have shortened."""
        words = self._draft.wording(self._key).split()
        if self._abbreviates:
            words = [self._abbreviated(word) for word in words]
        return " ".join(words)

    def _abbreviated(self, word: str) -> str:
        if len(word) < 6 or not word.isalpha():
            return word
        short = word[: self._draft.random.randint(3, 5)]
        return self._draft.random.choice([word, short, f"{short}.", _INNER_VOWEL.sub("", word)])

    def _measured(self, name: str, quantity: float, price: int, unit: str) -> Item:
        money = self._draft.money
        return Item(name, quantity, price, max(money.rounded(quantity * price), money.step), unit)
