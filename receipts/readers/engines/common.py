"""What the engines' readers share: checked words, page numbers and quoted messages."""

from reprlib import repr as show
from textwrap import shorten
from typing import Any

from ....base.errors import InputError
from ...document import coordinate, page_number
from ..upright import Word

Points = list[tuple[Any, Any]]

_MAX_MESSAGE_LENGTH = 200


class PageNumbers:
    """Gives each page a number of its own.

    Pages that were sent to an engine one at a time all come back as page 1.
    """

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._highest = 0
        self._current: dict[int, int] = {}  # From the number that the engine states to ours.
        self._opened: set[int] = set()  # The stated numbers that have had an opening entry.

    def add(self, stated: int | None) -> int:
        """Return the number of a new page: the `stated` one if it is free, or else the next."""
        is_free = stated is not None and stated not in self._taken
        number = page_number(stated if is_free else self._highest + 1, "a page's number")
        self._taken.add(number)
        self._highest = max(self._highest, number)
        return number

    def of_entry(self, stated: int, opens_page: bool) -> int:
        """Return the page of a block or row. A page that is opened a second time is a new one."""
        if stated not in self._current or (opens_page and stated in self._opened):
            self._current[stated] = self.add(stated)
        if opens_page:
            self._opened.add(stated)
        return self._current[stated]

    def end_output(self) -> None:
        """Say that later entries are on new pages, whatever numbers they state."""
        self._current.clear()


def checked_word(text: Any, points: Points, confidence: float, place: str) -> Word:
    """Return a word made of unchecked JSON values. `place` says where they are, for errors."""
    if not isinstance(text, str):
        raise InputError(f"{place}: the text must be a string, but is {show(text)}")
    if len(points) != 4:
        raise InputError(f"{place}: expected 4 corners, but found {len(points)}")
    quad = [[coordinate(value, f"{place}: a corner") for value in point] for point in points]
    return Word(text, quad, doubt_of(confidence))


def doubt_of(confidence: float) -> float:
    """Return `Box.doubt` for an engine's confidence. Outside 0 to 1, the engine gave none."""
    return 1 - confidence if 0 <= confidence <= 1 else 0.0


def quoted(message: Any) -> str:
    """Return an engine's own message as one short line in quotes."""
    return repr(shorten(str(message), _MAX_MESSAGE_LENGTH))
