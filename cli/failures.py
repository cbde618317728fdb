"""Turns the exception that ended a command into one line that says whose fault it was."""

import os
import sys

from ..base.errors import InputError, ModelError

# For each optional extra, the top-level modules that only it installs.
_MODULES_OF_EXTRA = {
    "train": (
        *("torch", "torch_geometric", "onnx", "onnx_ir", "onnxscript", "safetensors"),
        *("matplotlib", "faker", "fast_tsp", "rapidfuzz", "scipy", "skimage"),
    ),
    "ray": ("ray",),
}


def describe_failure(error: Exception) -> str:
    """Return the message for `error`. One that nothing raised on purpose is called a bug."""
    if isinstance(error, InputError | ModelError) or _is_export_error(error):
        return f"error: {error}"
    if isinstance(error, MemoryError):
        return "error: the machine ran out of memory"
    if isinstance(error, OSError):
        filename = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return f"error: {filename}{error.strerror or error}"
    if isinstance(error, ModuleNotFoundError):
        for extra, modules in _MODULES_OF_EXTRA.items():
            if error.name in modules:
                install = f'in the gnnserve checkout: pip install ".[{extra}]"'
                return f"error: this needs {error.name}; {install}"
    return (
        f"internal error: this is a bug in gnnserve ({type(error).__name__}: {error}); "
        "set GNNSERVE_DEBUG=1 to see the traceback"
    )


def _is_export_error(error: Exception) -> bool:
    # Importing the class would import torch. If export never ran, it raised nothing.
    module = sys.modules.get("gnnserve.export.errors")
    return module is not None and isinstance(error, module.ExportError)
