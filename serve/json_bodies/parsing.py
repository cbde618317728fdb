"""Turns a JSON text into Python values, with large arrays left unparsed until they are used."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...base.json_text import parse_json
from ..refusals import Refusal
from .scanning import check_depth, invalid_json, mark_item_ends

PIECE_BYTES = 2**19  # Parsing this much holds the GIL for some tens of milliseconds at most.
# Python's garbage collector holds the GIL while it visits every list and dict, so their number is
# limited. The rows of an array of numbers go straight to NumPy, and do not count.
MAX_CONTAINERS = 4_000_000

_SPACE = re.compile(rb"[ \t\r\n]*+")
_BOM_AND_SPACE = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*+")
_KEY = re.compile(rb'[ \t\r\n]*+("(?:[^"\\]++|\\.){0,1024}+")[ \t\r\n]*+:', re.DOTALL)


def parse_body(body: bytes, max_depth: int) -> Any:
    """Return the body's value, with a `LargeArray` in place of each list over `PIECE_BYTES`."""
    if len(body) > PIECE_BYTES:
        return _LargeText(body, max_depth).root()
    check_depth(body, max_depth)
    try:
        return parse_json(body)
    except InputError as error:
        raise Refusal(400, f"the body: {error}") from None


def fully_parsed(value: Any) -> Any:
    """Return a result of `parse_body` with every `LargeArray` in it as a list."""
    if isinstance(value, LargeArray):
        return [fully_parsed(item) for item in value.items]
    if isinstance(value, LargeObject):
        return {key: fully_parsed(item) for key, item in value.items()}
    return value


class _Container(NamedTuple):
    """An array or an object in the text."""

    first: int  # The position of its opening bracket.
    last: int  # The position of its closing bracket.
    depth: int  # That of its items.


class Piece(NamedTuple):
    """Some consecutive items of a container, as a list or a dict."""

    items: Any
    has_strings: bool


class LargeObject(dict):
    """A JSON object whose values may be `LargeArray`s and other `LargeObject`s."""


class LargeArray(Sequence):
    """A JSON array whose length is known, but whose items are parsed only when they are used."""

    def __init__(self, text: "_LargeText", container: _Container) -> None:
        self._text = text
        self._container = container
        self._length = text.count_items(container)

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"a list of {self._length:,} items"

    def __iter__(self) -> Iterator[Any]:
        for piece in self.pieces():
            yield from piece.items

    def __getitem__(self, index: Any) -> Any:
        if index == 0 and self._length:
            return next(iter(self))
        return self.items[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        from .numbers import to_numpy  # That module imports this one.

        return np.asarray(to_numpy("the list", self), dtype)

    @property
    def shape(self) -> tuple[int]:
        """As much of the shape as is known without parsing."""
        return (self._length,)

    def pieces(self) -> Iterator[Piece]:
        """Parse the items a few at a time. An item larger than a piece comes alone."""
        return self._text.pieces(self._container, are_kept=False)

    @cached_property
    def items(self) -> list[Any]:
        """All the items at once."""
        pieces = self._text.pieces(self._container, are_kept=True)
        return [item for piece in pieces for item in piece.items]


class _LargeText:
    """A large JSON text, and where each item of its arrays and objects ends."""

    def __init__(self, text: bytes, max_depth: int) -> None:
        self._text = text
        self._ends = mark_item_ends(text, max_depth)
        self._kept_containers = 0

    def root(self) -> Any:
        return self._value(self._skip(_BOM_AND_SPACE, 0), len(self._text), depth=1)

    def count_items(self, container: _Container) -> int:
        if self._is_empty(container):
            return 0
        return self._ends.count(container.depth, container.first, container.last + 1)

    def pieces(self, container: _Container, are_kept: bool) -> Iterator[Piece]:
        """Parse a container's items. If the caller keeps them, `MAX_CONTAINERS` applies."""
        if self._is_empty(container):
            return
        first, last, depth = container
        opening, closing = self._text[first : first + 1], self._text[last : last + 1]
        start = first + 1
        while start <= last:
            kept_before = self._kept_containers
            end = self._ends.rfind(depth, start, min(start + PIECE_BYTES, last + 1))
            if end >= 0:
                yield self._small_items(opening + self._text[start:end] + closing, start, are_kept)
            else:
                end = self._ends.find(depth, start)
                yield self._large_item(start, end, depth, has_key=opening == b"{")
            if not are_kept:  # The caller is done with the piece, and with all that was in it.
                self._kept_containers = kept_before
            start = end + 1

    def _small_items(self, text: bytes, start: int, are_kept: bool) -> Piece:
        if are_kept:
            self._kept_containers += text.count(b"[") + text.count(b"{")
            if self._kept_containers > MAX_CONTAINERS:
                message = f"the JSON is past the limit of {MAX_CONTAINERS:,} lists and objects"
                raise Refusal(413, message)
        items = self._parse(text, start - 1)
        if not items:
            raise invalid_json(start, "a value is missing")
        return Piece(items, b'"' in text)

    def _large_item(self, start: int, stop: int, depth: int, has_key: bool) -> Piece:
        if not has_key:
            value = self._value(start, stop, depth + 1)
            return Piece([value], isinstance(value, str | dict))
        key = _KEY.match(self._text, start, stop)
        if key is None:
            raise invalid_json(start, "expected a key and a colon")
        return Piece({self._parse(key[1], start): self._value(key.end(), stop, depth + 1)}, True)

    def _value(self, start: int, stop: int, depth: int) -> Any:
        """Parse the one value in `start:stop`. If it is a container, its items are at `depth`."""
        first = self._skip(_SPACE, start)
        opening = self._text[first : first + 1]
        if opening not in (b"[", b"{"):
            return self._parse(self._text[first:stop], first)
        closing = b"]" if opening == b"[" else b"}"
        last = self._ends.rfind(depth, first, stop)
        if self._text[last : last + 1] != closing:
            raise invalid_json(last, f"expected {closing.decode()}")
        if self._skip(_SPACE, last + 1) < stop:
            raise invalid_json(last + 1, "unexpected text after a value")
        container = _Container(first, last, depth)
        if opening == b"[":
            return LargeArray(self, container)
        members = LargeObject()
        for piece in self.pieces(container, are_kept=True):
            members.update(piece.items)
        return members

    def _is_empty(self, container: _Container) -> bool:
        return self._skip(_SPACE, container.first + 1) == container.last

    def _skip(self, pattern: re.Pattern[bytes], start: int) -> int:
        match = pattern.match(self._text, start)
        return match.end() if match else start

    def _parse(self, text: bytes, start: int) -> Any:
        try:
            return parse_json(text)
        except InputError as error:
            raise Refusal(400, f"the body: counting from byte {start:,}, {error}") from None
