"""Compiles our CUDA kernels with NVRTC at first use, and keeps the result. No nvcc is needed."""

import ctypes
import hashlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from ...base.atomic import write_atomically
from ...base.errors import ModelError
from .provider import INSTALL_ADVICE, cuda_major_version

SOURCES = Path(__file__).parents[1] / "kernels/cuda/device"
_MAIN_SOURCE = "kernels.cu"
# NVRTC's own cache goes through the driver, and ours makes it needless.
_OPTIONS = ("--std=c++17", "--no-cache", "--ptxas-options=--verbose")
_DIGEST_BYTES = hashlib.sha256().digest_size


class Compiled(NamedTuple):
    """The machine code of every kernel, and the compiler's report of what each one uses."""

    cubin: bytes
    log: str


@cache
def library() -> ctypes.CDLL | None:
    """Return NVRTC, from NVIDIA's wheel or else from the system, or `None` if neither has it."""
    major = cuda_major_version()
    name = f"libnvrtc.so.{major}"
    wheels = find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    for path in [*(Path(root, f"cu{major}/lib", name) for root in roots), Path(name)]:
        with suppress(OSError):
            if path.is_absolute():  # NVRTC looks its other half up by name, so load that first.
                for builtins in path.parent.glob("libnvrtc-builtins.so.*"):
                    ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(path))
    return None


def cubin_for(architecture: int) -> bytes:
    """Return the kernels' code for a compute capability such as 90, from the cache if it is there.

    A kept file starts with the hash of the rest, since the driver may crash on damaged code.
    """
    path = _cache_path(architecture)
    with suppress(OSError):
        kept = path.read_bytes()
        digest, cubin = kept[:_DIGEST_BYTES], kept[_DIGEST_BYTES:]
        if hashlib.sha256(cubin).digest() == digest:
            return cubin
    cubin = compile_kernels(architecture).cubin
    with suppress(OSError):  # Without a cache, each process compiles for itself.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(cubin).digest() + cubin)
    return cubin


def compile_kernels(architecture: int) -> Compiled:
    """Compile every kernel for one compute capability. That needs no GPU."""
    nvrtc, headers = _required_library(), _sources()
    main = headers.pop(_MAIN_SOURCE)
    program = ctypes.c_void_p()
    texts, names = _strings([*headers.values()]), _strings([name.encode() for name in headers])
    arguments = (main, _MAIN_SOURCE.encode(), len(headers), texts, names)
    if error_code := nvrtc.nvrtcCreateProgram(ctypes.byref(program), *arguments):
        raise ModelError(f"NVRTC cannot start (error {error_code})")
    try:
        options = [each.encode() for each in (*_OPTIONS, f"--gpu-architecture=sm_{architecture}")]
        failed = nvrtc.nvrtcCompileProgram(program, len(options), _strings(options))
        log = _result(nvrtc, program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        if failed:
            errors = [line for line in log.splitlines() if "error" in line] or [f"error {failed}"]
            raise ModelError(f"NVRTC cannot compile for sm_{architecture}: {errors[0]}")
        return Compiled(_result(nvrtc, program, "CUBIN"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def version() -> tuple[int, int]:
    """Return NVRTC's version."""
    major, minor = ctypes.c_int(), ctypes.c_int()
    _required_library().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def _required_library() -> ctypes.CDLL:
    nvrtc = library()
    if nvrtc is None:
        raise ModelError(f"libnvrtc.so.{cuda_major_version()} cannot be loaded; {INSTALL_ADVICE}")
    return nvrtc


def _sources() -> dict[str, bytes]:
    files = [SOURCES / _MAIN_SOURCE, *sorted(SOURCES.glob("*.h"))]
    return {file.name: file.read_bytes() for file in files}


def _cache_path(architecture: int) -> Path:
    key = hashlib.sha256(repr((_sources(), _OPTIONS, version())).encode()).hexdigest()
    return user_cache_path("gnnserve") / "cuda" / f"sm_{architecture}-{key[:32]}.bin"


def _strings(strings: list[bytes]) -> Any:
    return (ctypes.c_char_p * len(strings))(*strings)


def _result(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer)
    return buffer.raw
