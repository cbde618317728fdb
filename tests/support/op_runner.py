"""Exports many expressions as one file, and compares each element of each result with torch."""

import contextlib
import copy
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import onnxruntime
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass
from torch import Tensor, nn

from gnnserve.export.tracing.torch_private import sizes_may_be_0_or_1
from gnnserve.export.translation.to_onnx import capture, quiet
from gnnserve.runtime import open_session
from op_values import namespace

DTYPES = {"f": torch.float32, "d": torch.float64, "i": torch.int64}
TOLERANCES = {np.dtype(np.float32): 1e-5, np.dtype(np.float64): 1e-12}


@dataclass(frozen=True)
class Case:
    expression: str
    scale: str  # An expression for the size of the terms that cancel.

    def results(self, names):
        result = eval(self.expression, names)
        return [result] if isinstance(result, Tensor) else list(result)


def cases_of(text, letter):
    cases, letters = [], ""
    for line in text.strip().splitlines():
        if line.startswith("["):
            letters = line
        elif letter in letters:
            for entry in line.split("; "):
                expression, _, scale = entry.partition(" ~ ")
                cases.append(Case(expression, scale or "0"))
    return cases


class _Expressions(nn.Module):
    def __init__(self, cases, constants):
        super().__init__()
        self.cases, self.constants = cases, constants

    def forward(self, tensors):
        names = namespace(self.constants | tensors)
        return [result for case in self.cases for result in case.results(names)]


class Exported:
    """`cases` in one file. The inputs in `free` have a free number of rows."""

    def __init__(self, cases, example, path, free=(), constants=None):
        self.cases, self.path, self.constants = cases, path, constants or {}
        names = namespace(self.constants | example)
        self.outputs = {
            case: [f"result_{number}_{part}" for part in range(len(case.results(names)))]
            for number, case in enumerate(cases)
        }
        rows = torch.export.Dim("rows")
        shapes = {name: {0: rows} if name in free else None for name in example}
        with quiet(), torch.no_grad():
            with sizes_may_be_0_or_1():
                program = torch.export.export(
                    _Expressions(cases, self.constants),
                    (example,),
                    dynamic_shapes=(shapes,),
                    prefer_deferred_runtime_asserts_over_guards=True,
                )
            outputs = [name for names in self.outputs.values() for name in names]
            self.captured = capture(program, list(example), outputs, 18)
        ir.save(self.captured.model, path)
        self.sessions = _sessions(path)

    def only_where_torch_runs(self, tensors):
        """A copy without the cases for which torch raises on `tensors`."""
        names, kept = namespace(self.constants | tensors), copy.copy(self)
        kept.outputs = {}
        for case, outputs in self.outputs.items():
            with contextlib.suppress(RuntimeError, IndexError, ZeroDivisionError):
                case.results(names)
                kept.outputs[case] = outputs
        model, wanted = (
            ir.load(self.path),
            {name for each in kept.outputs.values() for name in each},
        )
        for output in [each for each in model.graph.outputs if each.name not in wanted]:
            model.graph.outputs.remove(output)
        RemoveUnusedNodesPass()(model)
        ir.save(model, self.path.with_suffix(".part.onnx"))
        kept.sessions = _sessions(self.path.with_suffix(".part.onnx"))
        return kept

    def faults(self, tensors):
        """A line for each case in which some element differs from torch's."""
        feed = {name: tensor.numpy() for name, tensor in tensors.items()}
        order = [name for outputs in self.outputs.values() for name in outputs]
        runs = {
            kernels: dict(zip(order, session.run(order, feed), strict=True))
            for kernels, session in self.sessions.items()
        }
        names, faults = namespace(self.constants | tensors), []
        for case, outputs in self.outputs.items():
            scale = np.abs(np.asarray(eval(case.scale, names)))
            for output, expected in zip(outputs, case.results(names), strict=True):
                for kernels, actual in runs.items():
                    if fault := difference(actual[output], expected.numpy(), scale):
                        faults.append(f"{case.expression}, on {kernels}: {fault}")
        return faults


def _sessions(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    plain = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return {"our kernels": open_session(path, "cpu", 1), "plain onnxruntime": plain}


def difference(actual, expected, scale=0):
    """How `actual` differs from `expected`, or "" if every element is close enough."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
    is_right = actual == expected
    if tolerance := TOLERANCES.get(expected.dtype):
        with np.errstate(all="ignore"):
            # Processors differ in what they make of numbers too small to be normal.
            allowed = (
                tolerance * np.fmax(np.abs(expected), scale) + 100 * np.finfo(actual.dtype).tiny
            )
            is_close = np.isfinite(expected) & (np.abs(actual - expected) <= allowed)
        is_right = is_right | is_close | (np.isnan(actual) & np.isnan(expected))
    wrong = np.flatnonzero(~is_right)
    shown = [
        f"{actual.flat[at]} for {expected.flat[at]} at {at}" for at in wrong[:: len(wrong) // 3 + 1]
    ]
    return f"{len(wrong)} of {actual.size} differ, as in {', '.join(shown)}" if len(wrong) else ""
