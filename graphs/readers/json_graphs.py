"""Graphs in JSON and JSON Lines: our format, or NetworkX's node-link."""

import codecs
from collections.abc import Callable, Iterator
from typing import Any

from ...base.errors import InputError
from ...base.json_text import parse_json
from ..conversion import from_node_link
from ..records import Record
from ..schema import Schema

MAX_BYTES = 2**30  # In one line, or one JSON file. Parsed, it takes ten times that.
_TOO_LONG = f"past the limit of {MAX_BYTES >> 30} GB of JSON at a time; use Parquet or .npz"


def read_json_lines(
    readline: Callable[[int], bytes], name: str, schema: Schema | None, first_line: int = 1
) -> Iterator[Record]:
    for number, line in enumerate(iter(lambda: readline(MAX_BYTES), b""), first_line):
        if len(line) == MAX_BYTES:
            raise InputError(f"line {number} is {_TOO_LONG}")
        if line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                yield _record(f"{name}:{number}", parse_json(line), schema)
            except ValueError as error:
                yield Record.failed(f"{name}:{number}", error)


def read_json(read: Callable[[int], bytes], name: str, schema: Schema | None) -> Iterator[Record]:
    """A graph, a list of graphs, or `{"graphs": [...]}`. A graph's place is its number, from 1."""
    data = read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"the file is {_TOO_LONG}")
    try:
        value = parse_json(data)
    except ValueError as error:
        lines = "after document" in str(error)
        raise InputError(f"{error}{'; name JSON Lines .jsonl' if lines else ''}") from None
    if isinstance(value, dict):
        value = value.get("graphs", [value])
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        yield _record(f"{name}:{number}", item, schema)


def _record(place: str, value: Any, schema: Schema | None) -> Record:
    if isinstance(value, dict) and "nodes" in value and "edge_index" not in value:
        return from_node_link(place, value, schema)
    return Record.of(place, value)
