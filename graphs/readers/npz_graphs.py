"""Reads one graph from an .npz file, which has an array under each key or dotted name."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ...base.errors import InputError, TooLargeError
from ...base.memory import available_bytes
from ...base.paths import display_name
from ..graph import PYG_PAIRS
from ..molecules import SMILES
from ..records import Record
from ..schema import Schema
from .keys import select_keys, top_level_keys

MAX_BYTES = 2**34
_UNCHECKED_BYTES = 2**28  # Less than this is read with no look at the free memory.
_NODE_ID_KEYS = ("node_ids", "id")


class _PickleError(InputError):
    """An array holds Python objects. Reading it would run whatever code the file names."""


def read_npz(path: Path, schema: Schema | None, labels: bool = True) -> Record:
    """Return the file's graph. An array of objects, which is a pickle, is never read.

    Such an array is refused if the model takes it, or with `labels`. Otherwise it is left out.
    """
    inputs = top_level_keys(schema) | {PYG_PAIRS, SMILES}
    arrays = {}
    with _open(path) as (archive, members):
        keys = select_keys(members, schema)
        _check_size(sum(members[name].file_size for name in keys))
        for name, key in keys.items():
            try:
                arrays[key] = _read_array(archive, members[name])
            except _PickleError:
                if labels or key.partition(".")[0] in inputs:
                    raise
    if np.ndim(arrays.get("id", 0)) > 0:  # These are the nodes' ids, and not the graph's.
        del arrays["id"]
    return Record.of(display_name(path), arrays)


def read_node_ids(path: Path, schema: Schema) -> dict[str, list[str | int]]:
    """Return the nodes' ids by type, from `node_ids.TYPE`. A plain `node_ids` has the type "".

    `id` is another name for `node_ids`. An array that the model takes as an input holds no ids.
    """
    keys = set(_NODE_ID_KEYS) - top_level_keys(schema)
    ids = {}
    with _open(path) as (archive, members):
        for name, member in members.items():
            key, _, node_type = name.partition(".")
            if key.casefold() not in keys:
                continue
            _check_size(member.file_size)
            array = _read_array(archive, member)
            if name.casefold() == "id" and np.ndim(array) == 0:  # The graph's own id.
                continue
            if np.ndim(array) != 1 or (array.size and array.dtype.kind not in "iuUS"):
                raise InputError(f"{name} must be a vector of strings or integers")
            if node_type in ids:
                raise InputError(f"{name}: another array also holds these nodes' ids")
            if array.dtype.kind == "S":
                array = np.char.decode(array, "utf-8", "replace")
            ids[node_type] = array.tolist()
    return ids


@contextmanager
def _open(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    """Yield the archive, and its members by the names of their arrays."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(str(error)) from None
    with archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        yield archive, members


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"its arrays are past the limit of {MAX_BYTES >> 30} GB")
    if size > _UNCHECKED_BYTES and size > (free := available_bytes()):
        raise TooLargeError(
            f"its arrays need {size / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB are free"
        )


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    """Return one member as an array or, if it has no axes, as a Python value."""
    name = member.filename.removesuffix(".npy")
    try:
        with archive.open(member) as file:
            # NumPy would allocate whatever the header claims, so the claim is checked first.
            is_first_version = npy.read_magic(file) == (1, 0)
            read_header = (
                npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            )
            shape, _, dtype = read_header(file)
            if dtype.hasobject:
                raise _PickleError(
                    f"{name} is an array of Python objects, which is a pickle and is never read: "
                    "save it with .astype(float) or .astype(str)"
                )
            if math.prod(shape) * dtype.itemsize > member.file_size:
                raise EOFError(f"it holds too little for its shape, {list(shape)}")
            file.seek(0)
            array = npy.read_array(file, allow_pickle=False)
    except _PickleError:
        raise
    # RuntimeError is for a member that is encrypted, or compressed in an unknown way.
    except (
        ValueError,
        SyntaxError,
        TokenError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"{name}: {error}") from None
    return array.item() if array.ndim == 0 else array
