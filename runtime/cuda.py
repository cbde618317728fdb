"""Finds out whether CUDA can be used here, and runs a session on it."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

PROVIDER = "CUDAExecutionProvider"
# TF32 would cost three digits, and with them the match with the CPU and with torch.
OPTIONS = {"use_tf32": "0"}
# CUDA's scatter kernel keeps offsets in 32 bits, and silently misplaces anything beyond.
MAX_ELEMENTS = 2**31 - 1


@cache
def obstacle() -> str | None:
    """Return why CUDA cannot be used, or `None` if it can.

    onnxruntime-gpu lists its provider as available on any machine, so this asks the driver.
    """
    if PROVIDER not in onnxruntime.get_available_providers():
        return "this onnxruntime was built without it (onnxruntime-gpu has it)"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    devices = ctypes.c_int()
    error_code = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(devices))
    if error_code:
        return f"the NVIDIA driver finds no usable GPU (CUDA error {error_code})"
    return None if devices.value else "the NVIDIA driver finds no GPU"


def run_bound(
    session: Any, inputs: Mapping[str, NDArray], names: Sequence[str], device: str
) -> list[NDArray]:
    """Run `session` with I/O binding, so that outputs stay on the device until the run ends."""
    binding = session.io_binding()
    # onnxruntime keeps no reference to a bound array, so this list has to.
    arrays = [np.require(inputs[given.name], requirements="C") for given in session.get_inputs()]
    for given, array in zip(session.get_inputs(), arrays, strict=True):
        binding.bind_cpu_input(given.name, array)
    for name in names:
        binding.bind_output(name, device)
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()
