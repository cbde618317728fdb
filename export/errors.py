"""The error that export raises, and the line of the user's code that it points to."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import onnx_ir as ir

_FRAME = re.compile(r'File "([^"]+)", line (\d+)[^\n]*\n(?!\s*File )\s*([^\n]*)')
_OURS = str(Path(__file__).parent)


class ExportError(ValueError):
    """The module cannot be exported, or its file would be wrong. No file was written."""


@contextmanager
def only_export_errors() -> Iterator[None]:
    """Turn whatever goes wrong inside into an `ExportError`, with the original as its cause."""
    try:
        yield
    except ExportError:
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise ExportError(f"{place}{error.strerror or error}") from error
    except MemoryError as error:
        raise ExportError("export ran out of memory; a smaller example needs less") from error
    except Exception as error:
        raise ExportError(
            "gnnserve could not export this module, through a fault of its own or of torch's "
            f"exporter: {cause_of(error)}"
        ) from error


def line_of(stack: str) -> str:
    """Return the last line of the user's code in a formatted stack, and the last in a library."""
    specs = (find_spec(name) for name in ("torch", "onnxscript"))
    plumbing = (_OURS, "<", *(f"{Path(str(spec.origin)).parent}/" for spec in specs if spec))
    frames = [frame for frame in _FRAME.findall(stack) if not frame[0].startswith(plumbing)]
    own = [
        frame
        for frame in frames
        if not re.search(r"torch_(geometric|scatter|cluster|sparse|spline)", frame[0])
    ]
    shown = dict.fromkeys(own[-1:] + frames[-1:])
    return "".join(f"\n  at {file}:{line}: {code}" for file, line, code in shown)


def origin_of(node: ir.Node) -> str:
    """Return the line that an ONNX node was translated from, as `line_of` gives it."""
    return line_of(getattr(node.meta.get("node"), "stack_trace", None) or "")


def cause_of(error: BaseException, place: str = "") -> str:
    """Return why the module's code stopped, in one sentence and with its line."""
    place = place or line_of("".join(traceback.format_tb(error.__traceback__)))
    if type(error).__name__ == "GuardOnDataDependentSymNode":
        return (
            "Python reads a tensor's value (to branch, loop or convert), which a file cannot "
            f"follow; use tensor ops such as torch.where{place}"
        )
    lines = [line for line in str(error).strip().splitlines() if not line.endswith(":")]
    return f"{type(error).__name__}: {next(iter(lines), '')}{place}"
