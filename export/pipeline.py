"""Traces a module, translates it, checks the file, and only then puts the file in place."""

import os
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from ..graphs import Schema, TensorSpec
from ..graphs.schema import Role
from ..runtime.model import Model
from . import writing
from .errors import ExportError, only_export_errors
from .inputs.calling import private_copy
from .inputs.examples import example_name, read_examples
from .inputs.indices import Indexes
from .inputs.inference import Hints
from .inputs.planning import Plan, Planner
from .inputs.samplers import FirstExample
from .inputs.signature import Dims, Tensors
from .inputs.trials import TRACED, Trials, add_further_trials, first_trials, given_trials
from .progress import stages
from .report import Report
from .tracing.neighbour_search import LIMIT_MAY_CUT, searches_replaced
from .tracing.torch_export import trace
from .translation.to_onnx import Captured, capture, quiet
from .verification.batch_independence import obstacle_in_trial
from .verification.checking import Mismatch, check_file, check_predictor
from .verification.diagnosis import locate, notes_on_ties
from .verification.judging import Judge
from .verification.mixing import Mixing
from .verification.receptive_field import find_receptive_field
from .verification.statefulness import check_stateless

DEFAULT_OPSET = 18
OPSETS = range(17, 24)
_MAX_BYTES = 2**31 - 2**20
_TIES_ARE_USUAL = 3  # They are, once they decide the answer in this many ordinary trials.
_TRACED_FOR_ONE_GRAPH = (
    "Python loops or branches on the graphs of a batch, so the file takes one graph. For batches, "
    "work on all graphs at once, with scatter or to_dense_batch"
)

# Tracing changes settings of the whole interpreter, so exports take turns.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class ExportOptions:
    """What is known of a model beyond its code.

    Attributes:
        task: For a model that was trained here, its task. `details` are that task's own.
        schema: For such a model, its column names, categories and limits.
        samples: Inputs to check on in place of generated ones, for a model of more than a graph.
        examples, indexes, allow_nan: As `export_model` takes them.
    """

    merge: bool = True
    task: str | None = None
    details: Any = field(default_factory=dict)
    schema: Schema | None = None
    samples: Mapping[str, Tensors] | None = None
    examples: Sequence[Any] = ()
    indexes: Indexes = field(default_factory=dict)
    allow_nan: bool | Collection[str] = False


def export_model(
    module: nn.Module,
    example: Any,
    path: str | os.PathLike[str],
    *,
    opset: int = DEFAULT_OPSET,
    dims: Dims | None = None,
    merge: bool = True,
    examples: Sequence[Any] = (),
    indexes: Indexes | None = None,
    allow_nan: bool | Collection[str] = False,
) -> Report:
    """Write `module` to `path` as one ONNX file, with free node, edge and graph counts.

    The file is run against the module on graphs of other sizes and on hard values. A mismatch
    raises `ExportError` and writes nothing. The module is left as it was.

    Args:
        example: `forward`'s keyword arguments, or the PyG data object that it takes. They may nest
            dicts, lists, tuples and plain objects, and hold sparse tensors.
        opset: The ONNX opset to write.
        dims: What axes count, where the examples leave it open: `{"h": {0: "nodes"}}`.
        merge: If false, graphs always run one at a time.
        examples: More real inputs, of other sizes. Export learns from them which axes vary
            together and which integers vary, and checks the file on them.
        indexes: What indices point into, where the examples leave it open: `{"src": "nodes"}`,
            or one axis for each row of a 2 x n index.
        allow_nan: The inputs in which the module takes NaN for a missing value, or true for all.
    """
    if not isinstance(examples, list | tuple):
        raise ExportError("examples must be a list of further examples, as in examples=[second]")
    options = ExportOptions(merge, examples=examples, indexes=indexes or {}, allow_nan=allow_nan)
    return export_with_options(options, module, example, Path(path), opset, dims or {})


def export_with_options(
    options: ExportOptions, module: nn.Module, example: Any, path: Path, opset: int, dims: Dims
) -> Report:
    """Do what `export_model` does, for a model of which more is known."""
    with (
        _ONE_AT_A_TIME,
        only_export_errors(),
        quiet(),
        torch.random.fork_rng([]),
        searches_replaced() as open_choices,
        stages() as announce,
    ):
        _check_destination(path, opset)
        announce("running the module on its examples")
        planner = _planner(options, module, example, dims)
        # Later trials hold ties on purpose, so only those in the user's own examples are reported.
        search_notes = sorted(open_choices)
        announce("tracing")
        trials, program = _trace(planner, module, options)
        if options.samples is None:
            add_further_trials(trials)
        schema = writing.schema_of(trials, options.schema)
        announce("translating to ONNX")
        captured = capture(program, [*schema.inputs], [*schema.outputs], opset)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gnnserve-") as folder:
            draft = Path(folder, path.name)
            report = _write_and_check(captured, schema, trials, options, draft, announce)
            draft.replace(path)
    return replace(report, path=path, notes=report.notes + search_notes)


def _check_destination(path: Path, opset: int) -> None:
    if opset not in OPSETS:
        raise ExportError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}, but is {opset}")
    if path.is_dir():
        raise ExportError(f"{path} is a folder")
    if not path.parent.is_dir():
        raise ExportError(f"{path.parent}: no such folder")


def _planner(options: ExportOptions, module: nn.Module, example: Any, dims: Dims) -> Planner:
    own = private_copy(module)
    if sum(weight.nbytes for weight in own.parameters()) > _MAX_BYTES:
        raise ExportError("the weights are past the 2 GB that one ONNX file can hold")
    known = options.schema.inputs if options.schema else {}
    hints = Hints(dims, options.indexes, options.allow_nan, known)
    return Planner(own, read_examples(own, [example, *options.examples]), hints)


def _trace(
    planner: Planner, module: nn.Module, options: ExportOptions
) -> tuple[Trials, ExportedProgram]:
    """Return the trials and the program of the first plan that can be traced."""
    if options.samples is not None:
        trials = given_trials(planner.given_plan(), options.samples)
        return trials, _trace_trial(trials)
    refusals = []
    for plan in planner.plans():
        trials = first_trials(plan)
        check_stateless(trials, lambda: private_copy(module))
        try:
            return trials, _trace_trial(trials)
        except ExportError as refusal:
            refusals.append((plan, refusal))
    if options.schema is None:
        with suppress(ExportError):  # The first refusal says more about the module as it is.
            if plan := planner.plan_for_one_graph(refusals[0][0]):
                trials = first_trials(plan)
                return trials, _trace_trial(trials)
    raise refusals[-1][1]


def _trace_trial(trials: Trials) -> ExportedProgram:
    plan = trials.plan
    return trace(plan.caller, trials.cases[TRACED].inputs, plan.signature.dims)


def _write_and_check(
    captured: Captured,
    schema: Schema,
    trials: Trials,
    options: ExportOptions,
    draft: Path,
    announce: Callable[[str], None],
) -> Report:
    about = writing.describe(captured, schema, options.task, options.details)
    writing.write(captured.model, about, draft)
    announce("checking the file against the module")
    judge = Judge(trials, schema.outputs)
    try:
        largest_error = check_file(draft, trials, judge, bool(captured.needs_kernels))
    except Mismatch as mismatch:
        place = locate(mismatch, captured.program, draft)
        raise ExportError(
            "\n".join([f"{mismatch}{place}", *notes_on_ties(captured.program)])
        ) from None

    notes = _notes_on(trials.plan)
    if judge.unsettled and (ties := notes_on_ties(captured.program)):
        ordinary = [case for case in judge.unsettled if not trials.cases[case].is_hard]
        if example_name(0) in ordinary or len(ordinary) >= _TIES_ARE_USUAL:
            cases = "; ".join(sorted(ordinary))
            raise ExportError(f"the answer hangs on ties, with: {cases}.\n{ties[0]}")
        notes += ties
    if "RadiusSearch" in about.ops:
        notes.append(LIMIT_MAY_CUT)
    obstacle = receptive_field = None
    # The code that makes the inputs of a model with its own samples also merges them.
    if options.samples is None:
        announce("checking whether graphs may share a batch")
        model = Model(draft, "cpu", 1)
        if reason := check_predictor(model, trials, judge):
            notes.append(f"not checked through Predictor, as {reason}")
        mixing = Mixing(captured.program, trials.plan.signature)
        obstacle = (
            (None if options.merge else "merge=False was given")
            or (_TRACED_FOR_ONE_GRAPH if trials.plan.signature.implied else None)
            or mixing.first_fault()
            or schema.merge_obstacle()
            or obstacle_in_trial(model, captured.program, trials, judge)
        )
        if obstacle is None:  # A model that mixes the graphs of a batch sees all of one, too.
            receptive_field = find_receptive_field(captured.program, mixing, model, trials)
    if obstacle is None:
        about = replace(about, mergeable=True, receptive_field=receptive_field)
        writing.write(captured.model, about, draft)
    return Report(
        path=draft,
        opset=about.opset,
        ops=about.ops,
        largest_error=largest_error,
        needs_kernels=captured.needs_kernels,
        mergeable=obstacle is None,
        skipped=trials.skipped,
        counts=trials.plan.signature.counts,
        merge_obstacle=obstacle,
        inputs={name: _describe_input(spec) for name, spec in schema.inputs.items()},
        frozen=writing.frozen_arguments(trials),
        fixed_axes=trials.plan.signature.fixed,
        untested_ops=captured.untested_ops,
        unsettled=[case for case in trials.cases if case in judge.unsettled],
        receptive_field=receptive_field,
        notes=notes,
    )


def _describe_input(spec: TensorSpec) -> str:
    if spec.role is not Role.INDEX:
        return str(spec)
    targets = (t if isinstance(t, str) else f"{t:,} fixed rows" for t in spec.indexes)
    return f"{spec}, pointing into {' and '.join(dict.fromkeys(targets))}"


def _notes_on(plan: Plan) -> list[str]:
    if plan.rejection is None:
        return []
    scope = (
        "your examples only"
        if isinstance(plan.sampler, FirstExample)
        else "copies of your examples"
    )
    return [
        f"checked on {scope}, as our random graphs lack something that the module relies on; "
        f"pass more with examples=. On a random graph: {plan.rejection}"
    ]
