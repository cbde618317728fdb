"""Finds the compiled kernel library, and asks it what it can do."""

import ctypes
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import count, takewhile

from ..base.errors import InputError

log = logging.getLogger(__name__)

SWITCH = "GNNSERVE_KERNELS"
SESSION_ENTRY = "gnnserve.kernels"  # The library reads this setting of a session before `SWITCH`.
OFF = "off"
INSTRUCTION_SETS = ("avx512", "avx2", "portable")


def library_path() -> str | None:
    """The file to give to `SessionOptions.register_custom_ops_library`, if it was built."""
    spec = find_spec("._kernels", __package__)
    return spec.origin if spec else None


def usable_instruction_sets() -> tuple[str, ...]:
    """The builds of the kernels that this processor runs, fastest first."""
    return _names("gnnserve_instruction_set")


def kernel_ops() -> tuple[str, ...]:
    """The ops of the `gnnserve` domain that the library implements."""
    return _names("gnnserve_op")


def chosen_kernels(wanted: str | None = None) -> str:
    """Return the instruction set that a new CPU session runs its kernels with, or "off".

    That is `wanted` if given, or else what GNNSERVE_KERNELS says, or else the fastest one.
    """
    source = "kernels" if wanted else SWITCH
    wanted = wanted or os.environ.get(SWITCH, "")
    usable = usable_instruction_sets()
    if not wanted:
        return usable[0] if usable else _do_without()
    if wanted == OFF or wanted in usable:
        return wanted
    if wanted not in INSTRUCTION_SETS:
        raise InputError(f"{source} is {wanted!r}, not one of {OFF}, {', '.join(INSTRUCTION_SETS)}")
    reason = "this processor lacks it" if usable else "the kernel library is not installed"
    raise InputError(f"{source} is {wanted}, but {reason}")


@contextmanager
def forcing_kernels(choice: str) -> Iterator[None]:
    """Set the switch for the sessions that are opened inside. The library reads it too."""
    before = os.environ.get(SWITCH, "")
    os.environ[SWITCH] = choice
    try:
        yield
    finally:
        os.environ[SWITCH] = before


@cache
def _do_without() -> str:
    log.warning(
        "the kernel library is not installed, so models take the slower standard-op path; "
        "to build it, reinstall gnnserve with g++ or clang++ at hand"
    )
    return OFF


@cache
def _names(listing: str) -> tuple[str, ...]:
    path = library_path()
    if path is None:
        return ()
    name_of = getattr(ctypes.CDLL(path), listing)
    name_of.argtypes, name_of.restype = [ctypes.c_size_t], ctypes.c_char_p
    return tuple(name.decode() for name in takewhile(bool, map(name_of, count())))
