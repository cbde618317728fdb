"""Finds the compiled kernel library, and asks it what it can do."""

import ctypes
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from ..base.errors import InputError

log = logging.getLogger(__name__)

SWITCH = "GNNSERVE_KERNELS"
SESSION_ENTRY = "gnnserve.kernels"  # The library reads this setting of a session before `SWITCH`.
PRECISION_ENTRY = "gnnserve.precision"
OFF = "off"
CUDA = "cuda"
INSTRUCTION_SETS = ("avx512", "avx2", "portable")


def library_path() -> str | None:
    """Return the file to give to `SessionOptions.register_custom_ops_library`, if it was built."""
    spec = find_spec("._kernels", __package__)
    return spec.origin if spec else None


def usable_instruction_sets() -> tuple[str, ...]:
    """Return the builds of the kernels that this processor runs, fastest first."""
    return _names("gnnserve_instruction_set")


def bfloat16_instruction_sets() -> tuple[str, ...]:
    """Return the builds that multiply bfloat16 on this processor. The others emulate it."""
    return _names("gnnserve_bfloat16_set")


def bfloat16_maps_prepared() -> int:
    """Return how many linear maps are in bfloat16, in all sessions that this thread has opened."""
    path = library_path()
    if path is None:
        return 0
    count = ctypes.CDLL(path).gnnserve_bfloat16_maps_prepared
    count.restype = ctypes.c_size_t
    return count()


def kernel_ops() -> tuple[str, ...]:
    """Return the ops of the `gnnserve` domain that the library implements."""
    return _names("gnnserve_op")


def cuda_kernel_ops() -> tuple[str, ...]:
    """Return those of them that also have a CUDA kernel."""
    return _names("gnnserve_cuda_op")


def wants_cuda_kernels(wanted: str | None = None) -> bool:
    """Return whether `wanted`, or else GNNSERVE_KERNELS, asks for our kernels on a GPU."""
    return (wanted or os.environ.get(SWITCH)) == CUDA


def chosen_kernels(wanted: str | None = None) -> str:
    """Return the instruction set that a new CPU session runs its kernels with, or "off".

    That is `wanted` if given, or else what GNNSERVE_KERNELS says, or else the fastest one.
    "cuda" says nothing about the CPU, so it also gives the fastest.
    """
    source = "kernels" if wanted else SWITCH
    wanted = wanted or os.environ.get(SWITCH, "")
    usable = usable_instruction_sets()
    if wanted in ("", CUDA):
        if not usable:
            _warn_of_missing_library()
        return usable[0] if usable else OFF
    if wanted == OFF or wanted in usable:
        return wanted
    if wanted not in INSTRUCTION_SETS:
        choices = ", ".join([OFF, *INSTRUCTION_SETS, CUDA])
        raise InputError(f"{source} is {wanted!r}, not one of {choices}")
    reason = "this processor lacks it" if usable else "the kernel library is not installed"
    raise InputError(f"{source} is {wanted}, but {reason}")


@contextmanager
def forcing_kernels(choice: str) -> Iterator[None]:
    """Set GNNSERVE_KERNELS for the sessions that are opened inside.

    It holds for every thread. `open_session`'s `kernels` argument chooses for one session alone.
    """
    before = os.environ.get(SWITCH, "")
    os.environ[SWITCH] = choice
    try:
        yield
    finally:
        os.environ[SWITCH] = before


@cache
def _warn_of_missing_library() -> None:
    log.warning(
        "the kernel library is not installed, so models take the slower standard-op path; "
        "to build it, reinstall gnnserve with g++ or clang++ at hand"
    )


@cache
def _names(function: str) -> tuple[str, ...]:
    """Return the names that a function of the library lists by number, until it gives null."""
    path = library_path()
    if path is None:
        return ()
    name_at = getattr(ctypes.CDLL(path), function)
    name_at.argtypes = [ctypes.c_size_t]
    name_at.restype = ctypes.c_char_p
    names: list[str] = []
    while name := name_at(len(names)):
        names.append(name.decode())
    return tuple(names)
