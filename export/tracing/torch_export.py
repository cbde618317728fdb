"""Captures a module as a torch graph in which node, edge and graph counts are all free."""

import io
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from itertools import product
from types import FrameType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.fx.experimental import _config as shapes_config
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import (
    GuardOnDataDependentSymNode,
    free_unbacked_symbols,
    uninteresting_files,
)
from torch.overrides import TorchFunctionMode

from ..errors import ExportError, cause_of, line_of
from ..inputs.axes import Dims, Tensors
from . import substitutes

# A branch on a count must go the same way at all of these, or the file would follow just one.
_PROBES = (3, 10, 101, 10**8)


class _Substitutions(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if getattr(func, "_qualified_op_name", "").startswith("torch_scatter::"):
            return substitutes.TORCH_SCATTER[name](*args, **kwargs)
        result = substitutes.TORCH.get(name, func)(*args, **kwargs)
        # Code asks for numel in order to skip work on an empty tensor. Take the path that does the
        # work, as torch does for the inputs; verification then runs it on empty ones.
        if name == "numel" and free_unbacked_symbols(result):
            torch._check(result > 0)
        return result


@contextmanager
def _no_swallowed_branches() -> Iterator[None]:
    """A branch on a value stops the trace, even if the module's own `except` would carry on."""
    uninteresting_files().add(__file__)  # Or torch would blame `decide` for every branch.
    stopped: list[Exception] = []
    originals = {kind: kind.__bool__ for kind in (Tensor, torch.SymBool)}

    def watched(original: Callable[[Any], bool]) -> Callable[[Any], bool]:
        def decide(value: Any) -> bool:
            try:
                return original(value)
            except GuardOnDataDependentSymNode as error:
                caller = sys._getframe(1)
                if caller.f_globals.get("__name__", "").partition(".")[0] not in (
                    "torch",
                    "gnnserve",
                ):
                    place = line_of("".join(traceback.format_stack(caller)))
                    stopped.append(ExportError(cause_of(error, place)))
                raise

        return decide

    with ExitStack() as stack:
        for kind, original in originals.items():
            stack.enter_context(patch.object(kind, "__bool__", watched(original)))
        yield
    if stopped:
        raise stopped[0]


class _SymbolicInt(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, int | torch.SymInt)

    def __call__(cls, value: Any = 0, *base: Any) -> Any:
        value = value.item() if isinstance(value, Tensor) else value
        symbolic = isinstance(value, torch.SymInt | torch.SymFloat)
        return torch.sym_int(value) if symbolic else int(value, *base)


def _symbolic_len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) else len(value)


_BUILTINS = {"int": _SymbolicInt("int", (int,), {}), "len": _symbolic_len}


@contextmanager
def _symbolic_builtins(run: Callable[[], object]) -> Iterator[None]:
    """Lets `int(batch.max())` and `len(x)` stay symbols in the code that `run` reaches.

    Python's own can only return plain numbers, which would freeze those counts.
    """
    scopes: dict[int, dict[str, Any]] = {}

    def note(frame: FrameType, event: str, argument: Any) -> None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        ours = frame.f_globals is globals() or package in ("torch", "numpy", "gnnserve")
        if (
            _BUILTINS.keys() & frame.f_code.co_names
            and not ours
            and package not in sys.stdlib_module_names
        ):
            scopes[id(frame.f_globals)] = frame.f_globals

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        run()
    finally:
        sys.setprofile(profiler)
    shadowed = [
        (scope, name) for scope in scopes.values() for name in _BUILTINS.keys() - scope.keys()
    ]
    for scope, name in shadowed:
        scope[name] = _BUILTINS[name]
    try:
        yield
    finally:
        for scope, name in shadowed:
            del scope[name]


@contextmanager
def _without_pyg_heuristics() -> Iterator[None]:
    """Left to itself, PyG looks at the data to choose between two ways to the same result."""
    backend: Any = sys.modules.get(
        "torch_geometric.backend", SimpleNamespace(use_segment_matmul=None)
    )
    before, backend.use_segment_matmul = backend.use_segment_matmul, False
    try:
        yield
    finally:
        backend.use_segment_matmul = before


class _Traceable(nn.Module):
    def __init__(self, module: nn.Module, dims: Dims, counts: dict[Any, sympy.Symbol]) -> None:
        """Tracing fills `counts` with the name of each of torch's size symbols."""
        super().__init__()
        self.module, self.dims, self.note = module, dims, counts.__setitem__

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        first: dict[str, Any] = {}
        for name, axes in self.dims.items():
            for axis, what in axes.items():
                size: Any = inputs[name].shape[axis]
                self.note(size.node._expr, sympy.Symbol(what))
                torch._check(first.setdefault(what, size) == size)
        # By default only frames named forward are kept, and errors could not point into helpers.
        recorder: Any = get_proxy_mode()
        recorder.tracer._record_forward_stack_traces_only = False
        with _Substitutions():
            return tuple(self.module(**inputs).values())


def trace(module: nn.Module, example: Tensors, dims: Dims) -> ExportedProgram:
    """`module` takes `example` as keywords, and returns its outputs by name."""
    inputs, counts = {name: example[name].clone() for name in dims}, {}
    free = {name: dict.fromkeys(axes, torch.export.Dim.AUTO) for name, axes in dims.items()}
    try:
        with (
            torch.no_grad(),
            _without_pyg_heuristics(),
            _no_swallowed_branches(),
            shapes_config.patch(backed_size_oblivious=True),  # pyright: ignore
            _symbolic_builtins(lambda: module(**{name: t.clone() for name, t in inputs.items()})),
            redirect_stderr(io.StringIO()),  # On failure, torch prints the whole graph so far.
        ):
            traceable = _Traceable(module, dims, counts)
            program = torch.export.export(
                traceable, (inputs,), dynamic_shapes=(free,), strict=False
            )
    except ExportError:
        raise
    except Exception as error:  # It runs the user's code, which may raise anything.
        raise ExportError(cause_of(error)) from error
    name = next(iter(program.graph_signature.user_inputs))
    first = next(node for node in program.graph.nodes if node.name == name)
    for guard in first.meta["val"].fake_mode.shape_env.guards:
        if guard.expr.free_symbols <= counts.keys():
            _check_guard(guard.expr.subs(counts), guard.sloc.framework_loc)
    return program


def _check_guard(condition: Any, frame: Any) -> None:
    """Tracing took a path on which `condition` holds, and the file takes it at every size."""
    symbols = sorted(condition.free_symbols, key=str)
    for sizes in product(_PROBES, repeat=len(symbols)):
        # Unequal on purpose: torch guards against equal counts when it checks for broadcasting.
        if condition.subs({s: sizes[at] + at for at, s in enumerate(symbols)}):
            continue
        is_frame = isinstance(frame, traceback.FrameSummary)
        place = line_of("".join(traceback.format_list([frame]))) if is_frame else ""
        if isinstance(condition, sympy.Eq) and condition.lhs in symbols and condition.rhs.is_number:
            raise ExportError(
                f"the module fixes a count, of {condition.lhs}, as a Python loop, a `math` "
                "function or a sparse tensor does; use tensor ops, or torch.sym_sqrt and "
                f"its like{place}"
            )
        raise ExportError(
            f"the module takes a path that needs {condition}, but the file would take it at "
            f"every size{place}"
        )
