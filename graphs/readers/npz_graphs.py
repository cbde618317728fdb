"""Reads one graph from an .npz file, which has an array under each key or dotted name."""

import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

from numpy.lib import format as npy

from ...base.errors import InputError, TooLargeError
from ...base.memory import available_bytes
from ...base.paths import display_name
from ..records import Record
from ..schema import Schema
from .keys import select_keys

MAX_BYTES = 2**34
_UNCHECKED_BYTES = 2**28  # Less than this is read with no look at the free memory.


def read_npz(path: Path, schema: Schema | None) -> Record:
    """Return the file's graph. Arrays of objects, which are pickles, are refused."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(str(error)) from None
    with archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        keys = select_keys(members, schema)
        _check_size(sum(members[name].file_size for name in keys))
        arrays = {key: _read_array(archive, members[name]) for name, key in keys.items()}
    return Record.of(display_name(path), arrays)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"its arrays are past the limit of {MAX_BYTES >> 30} GB")
    if size > _UNCHECKED_BYTES and size > (free := available_bytes()):
        raise TooLargeError(
            f"its arrays need {size / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB are free"
        )


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    """Return one member as an array or, if it has no axes, as a Python value."""
    try:
        with archive.open(member) as file:
            # NumPy would allocate whatever the header claims, so the claim is checked first.
            is_first_version = npy.read_magic(file) == (1, 0)
            read_header = (
                npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            )
            shape, _, dtype = read_header(file)
            if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
                raise EOFError(f"it holds too little for its shape, {list(shape)}")
            file.seek(0)
            array = npy.read_array(file, allow_pickle=False)
    # RuntimeError is for a member that is encrypted, or compressed in an unknown way.
    except (
        ValueError,
        SyntaxError,
        TokenError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"{member.filename.removesuffix('.npy')}: {error}") from None
    return array.item() if array.ndim == 0 else array
