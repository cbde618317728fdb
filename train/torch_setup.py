"""Sets torch up for training and evaluation: its device, its threads and its memory."""

import ctypes
import logging
import platform

import torch

from ..base.errors import ModelError

log = logging.getLogger(__name__)

# The numbers of two options of glibc's `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def set_up_torch(device: str, threads: int | None) -> torch.device:
    """Set torch's number of threads, and return the device that `device` stands for."""
    if threads is not None:
        torch.set_num_threads(threads)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
        log.info("device: %s", device)
    elif device == "cuda" and not torch.cuda.is_available():
        built = torch.backends.cuda.is_built()
        reason = "finds no CUDA device" if built else "was built without CUDA"
        raise ModelError(f"cannot use CUDA: torch {torch.__version__} {reason}")
    return torch.device(device)


def tune_process() -> None:
    """Change the process-wide settings that suit a process which does nothing but train."""
    # Weights that decay to nothing become denormal, and a CPU is many times slower on those.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default, a freed tensor's memory goes back to the system, and the next tensor pays
        # for page faults to get it again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
