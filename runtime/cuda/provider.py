"""Loads NVIDIA's libraries, and starts onnxruntime's CUDA provider on them."""

import ctypes
import io
import re
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime import InferenceSession

from ...base.errors import ModelError
from ..failures import explain, is_out_of_memory, op_without_body

PROVIDER = "CUDAExecutionProvider"
INSTALL_ADVICE = "install gnnserve's [gpu] extra"
# TF32 would cost three digits, and with them the match with the CPU and with torch.
_OPTIONS = {"use_tf32": "0"}


def cuda_major_version() -> int:
    """Return the CUDA version that onnxruntime was built for, or 0 if it was built for none."""
    return int((onnxruntime.cuda_version or "0").partition(".")[0])


@cache
def libraries() -> dict[str, bool]:
    """Load the libraries that the provider needs on Linux, and return which of them were found."""
    with redirect_stdout(io.StringIO()):  # It prints a line for each one that is missing.
        onnxruntime.preload_dlls()
    if sys.platform != "linux":
        return {}
    major = cuda_major_version()
    names = [f"lib{name}.so.{major}" for name in ("cudart", "cublasLt", "cublas")]
    # onnxruntime loads cuDNN only at the first op that needs it, which a trial may not reach.
    return {name: _can_load(name) for name in (*names, "libcurand.so.10", "libcudnn.so.9")}


def require_libraries() -> None:
    """Raise a `ModelError` that names the libraries that are missing, if any are."""
    if missing := [name for name, found in libraries().items() if not found]:
        raise ModelError(f"{', '.join(missing)} cannot be loaded; {INSTALL_ADVICE}")


def start_session(path: Path, options: Any) -> InferenceSession:
    """Open a session on the GPU, or raise a `ModelError` with the reason and the remedy.

    That a session opens does not show that it runs: see `check.py`.
    """
    require_libraries()
    # The provider logs each failed call to the process's log, besides raising it.
    onnxruntime.set_default_logger_severity(options.log_severity_level)
    try:
        session = InferenceSession(path, options, [(PROVIDER, _OPTIONS)], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower class.
        raise ModelError(reason_and_remedy(error)) from None
    if session.get_providers()[0] != PROVIDER:
        raise ModelError(f"onnxruntime could not start its CUDA provider; {INSTALL_ADVICE}")
    return session


def reason_and_remedy(error: Exception) -> str:
    """Return one short line for an error that the provider raised."""
    text = explain(error)
    if op := op_without_body(error):
        return f"{op} has no standard-op body in this file; export it at opset 18 or later"
    if re.search("no kernel image|NoKernelImage|ARCH_MISMATCH", text):
        return "this onnxruntime has no code for this GPU; use a build of it that has, or the CPU"
    if is_out_of_memory(error):
        return "the GPU is out of memory; free some, or choose another with CUDA_VISIBLE_DEVICES"
    # Around a failed call's own message stand C++ signatures, the host's name and source code.
    if failed_call := re.search(r"CU[A-Z]+ failure \d+: [^;]*[^; ]", text):
        text = failed_call[0]
    return f"{text}; check the driver with nvidia-smi, or use the CPU"


def _can_load(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True
