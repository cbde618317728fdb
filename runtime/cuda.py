"""Whether CUDA can be used here, and if not, why."""

import ctypes
import sys
from functools import cache

import onnxruntime

PROVIDER = "CUDAExecutionProvider"
# TF32 would cost three digits, and with them the match with the CPU and with torch.
OPTIONS = {"use_tf32": "0"}
# CUDA's scatter kernel keeps offsets in 32 bits, and silently misplaces anything beyond.
MOST_ELEMENTS = 2**31 - 1


@cache
def obstacle() -> str | None:
    """What stands in the way of CUDA, or `None`.

    onnxruntime-gpu lists its provider as available on any machine, so this asks the driver.
    """
    if PROVIDER not in onnxruntime.get_available_providers():
        return "this onnxruntime was built without it (onnxruntime-gpu has it)"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    devices = ctypes.c_int()
    if code := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(devices)):
        return f"the NVIDIA driver finds no usable GPU (CUDA error {code})"
    return None if devices.value else "the NVIDIA driver finds no GPU"
