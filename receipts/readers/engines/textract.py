"""Reads Amazon Textract's replies to text detection, document analysis and expense analysis."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....base.errors import InputError
from ...document import coordinate, page_number
from ..upright import Word
from .common import PageNumbers, checked_word, quoted

_KEYS = ("Blocks", "ExpenseDocuments", "JobStatus", "BlockType", "Error", "__type")

# Each page's blocks, with their indices in the reply.
Pages = dict[int, list[tuple[int, Any]]]


def recognises(part: Mapping[str, Any]) -> bool:
    """Whether this is a reply of Textract, an error from it, or one of its blocks."""
    return any(key in part for key in _KEYS)


def words(replies: Sequence[Any]) -> Iterator[tuple[int, Word]]:
    """Yield each word with its page. A failed or incomplete result raises `InputError`."""
    if "BlockType" in replies[0]:
        replies = [{"Blocks": replies}]
    for reply in replies:
        _check_status(reply)
    if replies[-1].get("NextToken"):
        raise InputError(
            "this is only a part of Textract's result, as it ends with a NextToken: "
            "fetch the other parts, and give all of them as one JSON list"
        )
    pages = _blocks_by_page(replies)
    _check_page_count(replies, len(pages))
    for page, blocks in pages.items():
        # Lines repeat the text of words, so they are read only where there are no words.
        has_words = any(block["BlockType"] == "WORD" for _, block in blocks)
        for index, block in blocks:
            if block["BlockType"] == ("WORD" if has_words else "LINE"):
                yield page, _word(block, f"Blocks[{index}]")


def _check_status(reply: Any) -> None:
    if "Error" in reply or "__type" in reply:  # As boto3 and the HTTP API write an error.
        error = reply.get("Error") or reply
        code = error.get("Code") or error.get("__type")
        message = error.get("Message") or error.get("message") or ""
        raise InputError(f"Textract reported an error: {quoted(f'{code} {message}')}")
    status = reply.get("JobStatus") or "SUCCEEDED"
    if status != "SUCCEEDED":
        reason = reply.get("StatusMessage") or reply.get("Warnings")
        because = f": {quoted(reason)}" if reason else ""
        raise InputError(f"Textract's JobStatus is {quoted(status)}, not SUCCEEDED{because}")


def _check_page_count(replies: Sequence[Any], found: int) -> None:
    for reply in replies:
        total = (reply.get("DocumentMetadata") or {}).get("Pages") or 0
        # Expense analysis leaves out the pages on which it finds no expense.
        if total > max(found, 1) and "ExpenseDocuments" not in reply:
            raise InputError(
                f"it holds {found} of the {total} pages that Textract read: "
                "give all parts of the result as one JSON list"
            )


def _blocks_by_page(replies: Sequence[Any]) -> Pages:
    """Group the blocks. A page may run on into the next reply, or two replies may say page 1."""
    pages: Pages = defaultdict(list)
    numbers = PageNumbers()
    stated, page_blocks = 1, 0
    for reply in replies:
        for holder in reply.get("ExpenseDocuments", [reply]):
            for index, block in enumerate(holder["Blocks"]):
                opens_page = block["BlockType"] == "PAGE"
                page_blocks += opens_page
                default = page_blocks if opens_page else stated
                stated = page_number(block.get("Page") or default, f"Blocks[{index}].Page")
                pages[numbers.of_entry(stated, opens_page)].append((index, block))
        if not page_blocks and not reply.get("NextToken"):
            numbers.end_output()  # With no PAGE blocks to go by, each reply has its own pages.
    return pages


def _word(block: Any, place: str) -> Word:
    geometry = block["Geometry"]
    if geometry.get("Polygon"):
        points = [(point["X"], point["Y"]) for point in geometry["Polygon"]]
    else:
        left, top, width, height = (
            coordinate(geometry["BoundingBox"][side], f"{place}: {side}")
            for side in ("Left", "Top", "Width", "Height")
        )
        right, bottom = left + width, top + height
        points = [(left, top), (right, top), (right, bottom), (left, bottom)]
    percent = block.get("Confidence")
    return checked_word(block["Text"], points, 1 if percent is None else percent / 100, place)
