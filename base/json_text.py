"""Parses and writes JSON."""

import codecs
from typing import Any

import numpy as np
import orjson

from .errors import InputError


def parse_json(data: bytes) -> Any:
    """Parse JSON text, or say where it breaks. Nesting past 1,024 levels is refused."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if "memory" in error.msg:
            raise MemoryError(f"no memory to parse {len(data):,} bytes of JSON") from None
        if not data.strip():
            raise InputError("it is empty") from None
        if "UTF-8" in error.msg:
            raise InputError("not valid JSON, as it is not UTF-8 text") from None
        line = f"line {error.lineno}, " if b"\n" in data.rstrip() else ""
        near = error.doc[error.pos : error.pos + 12].strip()
        raise InputError(
            f"not valid JSON at {line}column {error.colno}: {error.msg}"
            + (f", near {near!r}" if near else "")
        ) from None


def to_json(value: Any) -> bytes:
    """Return `value` as JSON. NumPy arrays become lists, and float32 keeps its shortest form."""
    return orjson.dumps(value, _as_list, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _as_list(value: Any) -> Any:
    """Convert an array that orjson does not write by itself, such as a strided one."""
    return np.asarray(value).tolist()
