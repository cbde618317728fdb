"""Asks the NVIDIA driver what this machine has. Nothing here takes memory on a GPU."""

import ctypes
import os
import sys
from functools import cache
from typing import NamedTuple

import onnxruntime

from .provider import PROVIDER, cuda_major_version

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76  # From CUdevice_attribute.


class Gpu(NamedTuple):
    """One GPU. Its `architecture` is the compute capability as NVIDIA's tools write it: 90."""

    name: str
    architecture: int

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.architecture})"


class _Obstacle(NamedTuple):
    reason: str
    remedy: str = ""


@cache
def library() -> ctypes.CDLL | None:
    """Return the driver's library, or `None` if no driver is installed."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def obstacle(with_remedy: bool = False) -> str | None:
    """Return why no GPU can be used, or `None` if there is one to try.

    The remedy is for a user who asked for a GPU. Others need not be told to get one.
    """
    found = _diagnose()
    if found is None:
        return None
    return f"{found.reason}; {found.remedy}" if with_remedy and found.remedy else found.reason


@cache
def _diagnose() -> _Obstacle | None:
    """Return what stops the use of a GPU, if anything does.

    onnxruntime-gpu lists its provider as available on any machine, so this asks the driver.
    """
    if PROVIDER not in onnxruntime.get_available_providers():
        return _Obstacle(
            "this onnxruntime was built without it",
            "replace it with onnxruntime-gpu, or use the CPU",
        )
    driver = library()
    if driver is None:
        remedy = f"install one for CUDA {cuda_major_version()}, or use the CPU"
        return _Obstacle("no NVIDIA driver is installed", remedy)
    remedy = f"check nvidia-smi and {VISIBLE_DEVICES}, or use the CPU"
    if error_code := driver.cuInit(0):
        return _Obstacle(f"the NVIDIA driver finds no usable GPU (CUDA error {error_code})", remedy)
    if not gpus():
        return _Obstacle("the NVIDIA driver finds no GPU", remedy)
    major, minor = supported_version()
    if major < cuda_major_version():
        return _Obstacle(
            f"the NVIDIA driver supports CUDA {major}.{minor}, but onnxruntime needs CUDA "
            f"{cuda_major_version()}; update the driver"
        )
    return None


def supported_version() -> tuple[int, int]:
    """Return the newest CUDA version that the driver supports, or (0, 0) without a driver."""
    version = ctypes.c_int()
    if driver := library():
        driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000, version.value % 1000 // 10


def gpus() -> list[Gpu]:
    """Return the GPUs that this process may use. Models run on the first."""
    driver, count = library(), ctypes.c_int()
    if driver is None or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    return [_describe(driver, number) for number in range(count.value)]


def gpu_ids() -> list[str]:
    """Return, for each of `gpus`, the value of CUDA_VISIBLE_DEVICES that selects only it."""
    count = len(gpus())
    if listed := os.environ.get(VISIBLE_DEVICES):
        return listed.split(",")[:count]  # The driver stops at the first entry that is no GPU.
    return [str(number) for number in range(count)]


def _describe(driver: ctypes.CDLL, number: int) -> Gpu:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), number)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
    return Gpu(name.value.decode(errors="replace"), 10 * major.value + minor.value)
