"""Opens an onnxruntime session on the device that was asked for, or says why it cannot."""

import logging
import os
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

import onnxruntime
from onnxruntime import InferenceSession

from ..base.errors import InputError, ModelError, OutOfMemoryError
from . import cuda, native
from .cuda.check import check_answer
from .cuda.kernels import add_kernels
from .cuda.provider import start_session
from .cuda.trial import make_trial
from .failures import explain, is_out_of_memory, op_without_body
from .precision import Precision, check_precision

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]
MAX_THREADS = 1024
_FATAL_ONLY = 4  # Errors reach the caller as exceptions, and need not be logged as well.


def open_session(
    path: str | os.PathLike[str],
    device: Device = "auto",
    threads: int | None = None,
    kernels: str | None = None,
    *,
    precision: Precision = "fp32",
    trace_prefix: Path | None = None,
) -> InferenceSession:
    """Open a session for the model at `path`. On the CPU it runs our kernels.

    CUDA is used only if the model gives the CPU's answer there, on a small made-up input.
    If it does not, "cuda" raises a `ModelError`, and "auto" takes the CPU and logs why.
    `threads` defaults to one for each core. `kernels` is "off" or an instruction set, and
    defaults to GNNSERVE_KERNELS or else the fastest set that this processor has.
    On a GPU our kernels run only if it is "cuda".
    With the `precision` "bf16", the kernels round the factors of linear maps to bfloat16.
    With `trace_prefix`, onnxruntime records each node's time in a file whose name starts so.
    """
    check_precision(precision)
    if device not in get_args(Device):
        raise InputError(f"device must be auto, cpu or cuda, but is {device!r}")
    if threads is not None and not (
        isinstance(threads, Integral) and 1 <= int(threads) <= MAX_THREADS
    ):
        raise InputError(f"threads must be from 1 to {MAX_THREADS}, but is {threads!r}")
    path = Path(path)
    if not path.is_file():
        cause = "a folder, not a model file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}")
    new_options = partial(session_options, threads, precision, trace_prefix)
    if device == "cpu":
        return _open_on_cpu(path, new_options(), kernels)
    obstacle = cuda.obstacle(with_remedy=device == "cuda")
    if obstacle is None:
        # If the file itself is at fault, this says so.
        on_cpu = _open_on_cpu(path, session_options(1), kernels)
        try:
            session = _open_on_cuda(path, new_options(), on_cpu, device, kernels)
        except ModelError as error:
            obstacle = str(error)
        else:
            own_kernels = ", kernels: cuda" if native.wants_cuda_kernels(kernels) else ""
            log.info("device: cuda%s", own_kernels)
            return session
    if device == "cuda":
        raise ModelError(f"cannot use CUDA: {obstacle}")
    session = _open_on_cpu(path, new_options(), kernels)
    level = logging.INFO if cuda.obstacle() else logging.WARNING  # A GPU is there, and goes unused.
    message = "device: cpu, kernels: %s (not CUDA: %s)"
    log.log(level, message, native.chosen_kernels(kernels), obstacle)
    return session


def device_of(session: InferenceSession) -> Literal["cpu", "cuda"]:
    """Return where a session really runs."""
    return "cuda" if session.get_providers()[0] == cuda.PROVIDER else "cpu"


def _open_on_cpu(path: Path, options: Any, kernels: str | None) -> InferenceSession:
    kernels = native.chosen_kernels(kernels)
    if kernels != native.OFF:
        options.add_session_config_entry(native.SESSION_ENTRY, kernels)
        options.register_custom_ops_library(native.library_path())
    try:
        return InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower class.
        if op := op_without_body(error):
            if kernels != native.OFF:
                reason = "is too old to have it"
            else:
                reason = "is switched off" if native.library_path() else "is not installed"
            raise ModelError(
                f"{path}: {op} has no standard-op body at this file's opset, so it needs the "
                f"kernel library, which {reason}; at opset 18 or later, no op needs it"
            ) from None
        if is_out_of_memory(error):
            raise OutOfMemoryError(f"{path}: out of memory while loading it") from None
        raise ModelError(
            f"{path}: not an ONNX model that can be loaded ({explain(error)})"
        ) from None


def _open_on_cuda(
    path: Path, options: Any, on_cpu: InferenceSession, device: Device, kernels: str | None
) -> InferenceSession:
    """Return a session on the GPU that has answered as `on_cpu` does, or raise a `ModelError`."""
    trial = make_trial(on_cpu)
    if trial is None and device == "auto":
        raise ModelError("no made-up input suits this model, so its answers there are unchecked")
    with_kernels = native.wants_cuda_kernels(kernels)
    if with_kernels:
        add_kernels(options)
    session = start_session(path, options)
    if trial is None:
        log.warning("%s: no made-up input suits it, so its answers on CUDA are unchecked", path)
    else:
        check_answer(session, trial, with_kernels)
    return session


def session_options(
    threads: int | None, precision: Precision = "fp32", trace_prefix: Path | None = None
) -> Any:
    """Return the options of a session on any device. The arguments are `open_session`'s."""
    options = onnxruntime.SessionOptions()  # pyright: ignore
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = _FATAL_ONLY
    # Graphs seldom repeat a size, so a memory plan for each size would only pile up.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_session_config_entry(native.PRECISION_ENTRY, precision)
    if trace_prefix is not None:
        options.enable_profiling = True
        options.profile_file_prefix = str(trace_prefix)
    return options
