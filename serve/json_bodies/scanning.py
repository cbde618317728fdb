"""Finds the structure of a JSON text without parsing its values."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..refusals import Refusal

_BLOCK_BYTES = 2**18  # Scanned at once, so that the arrays of one step stay in the CPU's cache.
_SHORT_BYTES = 2**12  # Such a text often has too few brackets to need a closer look.
_MAX_MARKED_DEPTH = 255  # A depth is stored in one byte.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
# For `bytes.translate`. Read as int8: 1 for an opening bracket, -1 for a closing one, else 0.
_DEPTH_STEPS = bytes(1 if c in b"[{" else 255 if c in b"]}" else 0 for c in range(256))


def check_depth(text: bytes, max_depth: int) -> None:
    """Refuse a small text that nests too deeply."""
    if len(text) <= _SHORT_BYTES and text.count(b"[") + text.count(b"{") <= max_depth:
        return
    steps = _STRING.sub(b"", text).translate(_DEPTH_STEPS, _NOT_BRACKETS)
    _check_depths(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32), max_depth)


def mark_item_ends(text: bytes, max_depth: int) -> bytearray:
    """Return a byte for each of the text's: 0, or at the end of an item, that item's depth.

    An item ends at a comma or at a closing bracket. Those of the outermost container have depth 1:

        [[1,2],[3]]
        00020210021
    """
    ends = bytearray(len(text))
    marks = np.frombuffer(ends, np.uint8)
    depth = 0
    for start, block in _blocks_without_strings(text):
        steps = np.frombuffer(block.translate(_DEPTH_STEPS), np.int8)
        depths = steps.cumsum(dtype=np.int32) + depth
        _check_depths(depths, min(max_depth, _MAX_MARKED_DEPTH))
        if depths.min() < 0:
            raise invalid_json(start + int((depths < 0).argmax()), "this bracket closes nothing")
        is_closing = steps < 0
        is_end = is_closing | (np.frombuffer(block, np.uint8) == ord(","))
        marks[start : start + len(block)] = (depths.astype(np.uint8) + is_closing) * is_end
        depth = int(depths[-1])
    if depth:
        raise invalid_json(len(text), "unexpected end of data")
    return ends


def invalid_json(position: int, cause: str) -> Refusal:
    return Refusal(400, f"the body: not valid JSON at byte {position:,}: {cause}")


def _blocks_without_strings(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each block's position and its bytes, with those inside strings set to zero."""
    is_in_string = False
    is_escaped = False  # Whether the block before ended in the middle of an escape.
    for start in range(0, len(text), _BLOCK_BYTES):
        block = text[start : start + _BLOCK_BYTES]
        if is_escaped:
            block = b"_" + block[1:]
        if b"\\" in block:
            block = block.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        is_escaped = block.endswith(b"\\")
        if is_in_string or b'"' in block:
            characters = np.frombuffer(block, np.uint8)
            inside = np.logical_xor.accumulate(characters == ord('"')) ^ is_in_string
            is_in_string = bool(inside[-1])
            block = (characters * ~inside).tobytes()
        yield start, block


def _check_depths(depths: NDArray, max_depth: int) -> None:
    if depths.max(initial=0) > max_depth:
        raise Refusal(413, f"the JSON nests past the limit of {max_depth} levels")
