"""Loads our CUDA kernels into the driver, and gives them to the kernel library to launch."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...base.errors import InputError, ModelError
from .. import native
from . import driver, nvrtc, provider

# In the order of `Driver`, in runtime/kernels/cuda/driver.h.
_DRIVER_FUNCTIONS = (
    "cuLibraryGetKernel",
    "cuLaunchKernel",
    "cuMemsetD8Async",
    "cuMemcpyDtoHAsync_v2",
    "cuStreamSynchronize",
)
_BAD_INPUT = 2  # What the library returns for an error that is the input's fault.
_MESSAGE_BYTES = 512

_loading = threading.Lock()
_connected: ctypes.CDLL | None = None  # The kernel library, once it has a driver.


def add_kernels(options: Any) -> None:
    """Register the CUDA kernels with a session's options, or raise a `ModelError`."""
    provider.require_libraries()
    try:
        with _loading:
            _load()
    except ModelError as error:
        raise ModelError(f"{error}; or unset {native.SWITCH}, to run on standard ops") from None
    options.add_session_config_entry(native.SESSION_ENTRY, native.CUDA)
    options.register_custom_ops_library(native.library_path())


def connect(library: ctypes.CDLL, cuda: ctypes.CDLL, cublas: ctypes.CDLL, code: int | None) -> None:
    """Give the kernel library the functions that it calls, and the handle of the loaded `code`."""
    global _connected
    functions = [*(getattr(cuda, name) for name in _DRIVER_FUNCTIONS), cublas.cublasSgemm_v2]
    addresses = [code, *(ctypes.cast(function, ctypes.c_void_p) for function in functions)]
    _call(library.gnnserve_cuda_use_driver, (ctypes.c_void_p * len(addresses))(*addresses))
    _connected = library


@contextmanager
def one_run() -> Iterator[None]:
    """Let the kernels that this thread runs inside share their sorted indices.

    No kernel then waits for an index to be checked. A bad one raises an `InputError` at the end.
    """
    library = _connected
    if library is None:
        yield
        return
    library.gnnserve_cuda_start_run()
    try:
        yield
    finally:
        _call(library.gnnserve_cuda_finish_run)


def counts_read_in_last_run() -> int:
    """Return how many counts the kernels copied to the host, in this thread's last `one_run`."""
    return _connected.gnnserve_cuda_counts_read() if _connected else 0


@cache
def _load() -> bytes:
    """Load the kernels for the first GPU. Returns their code, which the driver may read later."""
    path, cuda = native.library_path(), driver.library()
    if sys.platform != "linux" or cuda is None:
        raise ModelError("our CUDA kernels need Linux and an NVIDIA driver")
    if path is None:
        raise ModelError("the kernel library is not installed; reinstall gnnserve with g++ at hand")
    cubin, code = nvrtc.cubin_for(driver.gpus()[0].architecture), ctypes.c_void_p()
    no_options = (None, None, 0)
    if error_code := cuda.cuLibraryLoadData(ctypes.byref(code), cubin, *no_options, *no_options):
        raise ModelError(f"the driver cannot load our kernels (CUDA error {error_code}); update it")
    cublas = ctypes.CDLL(f"libcublas.so.{provider.cuda_major_version()}")
    connect(ctypes.CDLL(path), cuda, cublas, code.value)
    return cubin


def _call(function: Any, *arguments: Any) -> None:
    """Call a function of the kernel library that may write an error, and raise that."""
    message = ctypes.create_string_buffer(_MESSAGE_BYTES)
    error_code = function(*arguments, message, ctypes.c_size_t(len(message)))
    if error_code == _BAD_INPUT:
        raise InputError(f"the model cannot take this input: {message.value.decode()}")
    if error_code:
        raise ModelError(f"our CUDA kernels failed: {message.value.decode()}")
