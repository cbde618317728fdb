"""Tells from an onnxruntime error whether the input or the machine is at fault.

onnxruntime gives only text, so the text is matched. What is not recognised as the input's doing
is never blamed on the caller.
"""

import re

from ..base.errors import InputError, ModelError, OutOfMemoryError

_OUT_OF_MEMORY = re.compile(
    r"bad_alloc|bad allocation|out of memory|failed to allocate|_ALLOC_FAILED", re.IGNORECASE
)
# Export writes each check of a value as a Gather that fails, with the message as the node's name.
_FAILED_CHECK = re.compile(
    r"InputError \d+: (?P<message>[^']*)'.*?"
    r"idx=(?P<index>-?\d+) must be within the inclusive range \[(?P<lowest>-?\d+),",
    re.DOTALL,
)
_FAILED_NODE = re.compile(r"while running (?P<op>\w+) node\..*Status Message: (?P<cause>.*)")
_BAD_INDEX = re.compile(r"idx=(-?\d+) must be within the inclusive range \[-?\d+,(-?\d+)\]")
# How an op fails on a value, or on a size, that it cannot take.
_CAUSED_BY_INPUT = re.compile(
    "|".join(
        [
            r"index out of range|must have the shape|must be at least 0",  # Our kernels.
            r"out of (data )?(bounds|range)|invalid ind(ex|ice)",
            r"k argument \[\d+\] should not be greater",  # TopK of too few rows.
            r"broadcast|cannot be reshaped|dimension mismatch|dimensions must match",
            r"Indices vs updates dimensions differs|Cannot split using values",
            r"(division|modulo) by zero|dim(ension)? (with )?value of (0|zero)",
            r"cannot (contain|be) negative|Tensor shape.Size\(\) must be >= 0",
        ]
    ),
    re.IGNORECASE,
)


def classify(error: Exception) -> InputError | ModelError:
    """Return the error to raise for one that a session's run raised."""
    if isinstance(error, InputError | ModelError):  # Our CUDA kernels report after the run.
        return error
    text = explain(error)
    if check := _FAILED_CHECK.search(text):
        size, index = -int(check["lowest"]), int(check["index"])
        value = index + size if index < 0 else index  # It was lowered, so that it could not wrap.
        message = check["message"].replace("{value}", str(value)).replace("{size}", str(size))
        return InputError(message)
    if is_out_of_memory(error):
        return OutOfMemoryError(f"the model ran out of memory: {text or 'an allocation failed'}")
    node = _FAILED_NODE.search(text)
    if node and (index := _BAD_INDEX.search(node["cause"])):
        return InputError(
            f"the model was given the index or category {index[1]}, "
            f"but has only {int(index[2]) + 1:,} to choose from"
        )
    if node and _CAUSED_BY_INPUT.search(node["cause"]):
        return InputError(f"the model cannot take this input: in {node['op']}, {node['cause']}")
    return ModelError(f"the model failed: {text}")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def op_without_body(error: Exception) -> str | None:
    """Return the `gnnserve` op that a session could not open for lack of, if that is why."""
    found = re.search(r"gnnserve:(\w+)\(-?\d+\) is not a registered", str(error))
    return found[1] if found else None


def explain(error: Exception) -> str:
    """Return an onnxruntime error as one line, without its codes and source locations."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ ", "", str(error))
    return " ".join(text.split())
