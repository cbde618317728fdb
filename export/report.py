"""What an export found out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..runtime.metadata import ReceptiveField


@dataclass(frozen=True)
class Report:
    """What was written, and what the check did and did not cover. Printing it gives a summary.

    Attributes:
        ops: How many nodes of each `gnnserve` op the module was rewritten to.
        largest_error: Against torch on ordinary values, as a share of the output's magnitude.
        needs_kernels: The ops that have no standard form at this opset.
        mergeable: Whether graphs may share a batch.
        skipped: The trials that the module itself cannot run.
        counts: The integer arguments that follow a count, and what they count.
        merge_obstacle: Why graphs may not share a batch, and at which line.
        inputs: The type and shape of each input, and what an index points into.
        frozen: The arguments that are built into the file, and their values.
        fixed_axes: The axes that the module takes at one length only, and that length.
        untested_ops: The module's aten ops that gnnserve's own test of each op does not cover.
        unsettled: The trials that show little, as the module's own answer to them is NaN,
            overflows, or hangs on rounding.
        receptive_field: How far from a node its answer can be changed. None is the whole graph.
        notes: Anything else that limits what was checked.
    """

    path: Path
    opset: int
    ops: dict[str, int]
    largest_error: float
    needs_kernels: list[str]
    mergeable: bool
    skipped: list[str]
    counts: dict[str, str]
    merge_obstacle: str | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    frozen: dict[str, Any] = field(default_factory=dict)
    fixed_axes: dict[str, int] = field(default_factory=dict)
    untested_ops: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)
    receptive_field: ReceptiveField | None = None
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        ops = ", ".join(f"{count} {op}" for op, count in self.ops.items())
        lines = [
            f"{self.path}: opset {self.opset}, largest error {self.largest_error:.1e} of the scale",
            *(f"takes {name}: {description}" for name, description in self.inputs.items()),
            f"rewritten to: {ops or 'nothing'}",
            f"needs the kernel library for: {', '.join(self.needs_kernels) or 'nothing'}",
            f"sees: {self.receptive_field or 'the whole graph'}",
            *(f"{name} follows the number of {axis}" for name, axis in self.counts.items()),
            *(_frozen_line(name, value) for name, value in self.frozen.items()),
        ]
        for axis, length in self.fixed_axes.items():
            lines.append(f"the number of {axis} is fixed at {length:,}: the module takes no other")
        if not self.mergeable:
            lines.append(f"graphs run one at a time: {self.merge_obstacle}")
        if self.skipped:
            cases = "; ".join(self.skipped)
            lines.append(f"not verified, as the module itself fails, with: {cases}")
        if self.unsettled:
            cases = "; ".join(self.unsettled)
            lines.append(
                f"not verified, as torch's answer is NaN or hangs on rounding, with: {cases}"
            )
        if self.untested_ops:
            names = ", ".join(self.untested_ops)
            lines.append(f"checked in this model only, as our test of each op lacks them: {names}")
        return "\n".join([*lines, *self.notes])


def _frozen_line(name: str, value: Any) -> str:
    line = f"{name} is frozen at {value!r:.40}"
    return (
        f"{line}; to let it vary, pass examples= with another value" if type(value) is int else line
    )
