"""Builds the program of one `FusedRows` node, step by step.

An ONNX value is held as labels (see `columns.py`) that say which column of which step each of its
elements is. So an op that only moves columns costs no step, unless arithmetic needs its result.
"""

import math
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx_ir import DataType, Value

from ...ops.builder import Builder
from ...ops.fused import Step
from ..applying import Declined
from ..columns import Labels, make_labels, split_labels
from ..matching import as_gather, constant, inputs_of, made_by
from ..shapes import as_matrix, row_count, row_shape, row_width

# A tile of wider rows would not stay in cache.
MAX_WIDTH = 4096
# Shorter runs of adjacent columns are quicker to pick one by one than to slice and join.
_MIN_RUN = 8


class Program:
    """The steps so far. A boolean is held as 0 or 1."""

    def __init__(self) -> None:
        self.op = Builder()  # For the nodes that bring inputs into the shapes that steps take.
        self.steps: list[Step] = []
        self.inputs: list[Value | NDArray] = []
        self.labels: dict[Value, Labels] = {}
        self.row_operands: list[Value] = []  # The values read so far that have the node's rows.
        self.gathers = 0
        self._step_numbers: dict[Step, int] = {}
        self._input_numbers: dict[Hashable, int] = {}

    def add(
        self, opcode: str, width: int, *values: int, inputs: tuple = (), numbers: tuple = ()
    ) -> int:
        """Add a step, unless there is one like it, and return its number."""
        if width > MAX_WIDTH:
            raise Declined(f"its rows have more than {MAX_WIDTH} columns")
        step = Step(opcode, width, values, tuple(map(self._input_number, inputs)), numbers)
        if step not in self._step_numbers:
            self._step_numbers[step] = len(self.steps)
            self.steps.append(step)
        return self._step_numbers[step]

    def _input_number(self, given: Value | NDArray) -> int:
        is_small_array = isinstance(given, np.ndarray) and given.size <= MAX_WIDTH
        key = (given.shape, given.tobytes()) if is_small_array else id(given)  # pyright: ignore
        if key not in self._input_numbers:
            self._input_numbers[key] = len(self.inputs)
            self.inputs.append(given)
        return self._input_numbers[key]

    def constant(self, values: ArrayLike) -> int:
        """Add a step that gives the same numbers in every row."""
        row = np.array(values, np.float32).reshape(1, -1)
        return self.add("row", row.size, inputs=(row,))

    def constant_of(self, number: int) -> NDArray | None:
        """Return the numbers of a step that `constant` added."""
        step = self.steps[number]
        given = self.inputs[step.inputs[0]] if step.opcode == "row" else None
        return given[0] if isinstance(given, np.ndarray) else None

    def read(self, value: Value, rank: int | None = None) -> Labels:
        """Return the labels of one row of `value`, as an operand of a result with `rank` axes."""
        if value.dtype not in (DataType.FLOAT, DataType.BOOL) and constant(value) is None:
            raise Declined("it is not on float32")
        array = constant(value)
        shape = value.shape if array is None else array.shape
        if shape is None:
            raise Declined("the shape of an input is not known")
        rank = len(shape) if rank is None else rank
        if len(shape) < rank or shape[0] == 1:
            return self._read_one_row(value, tuple(shape[1:] if len(shape) == rank else shape))
        row = row_shape(value)
        if row is None:
            raise Declined("an input has a free size on an axis other than its first")

        # A tensor such as zeros_like(x) has all the rows, but need never be written out.
        expand = made_by(value, "Expand")
        if expand and value not in self.labels and self._is_one_row(inputs_of(expand)[0], rank):
            return np.broadcast_to(self.read(inputs_of(expand)[0], rank), row)
        self.row_operands.append(value)
        if value not in self.labels:
            self.labels[value] = make_labels(self._read_rows(value), row)
        return self.labels[value]

    @staticmethod
    def _is_one_row(value: Value, rank: int) -> bool:
        shape = value.shape
        return (
            shape is not None and shape.is_static() and (len(shape) < rank or row_count(value) == 1)
        )

    def _read_one_row(self, value: Value, row: tuple) -> Labels:
        if not all(isinstance(size, int) and size > 0 for size in row):
            raise Declined("an input is broadcast along the rows, and has a free size")
        if (array := constant(value)) is not None:
            return make_labels(self.constant(array), row)
        matrix = self.op.Reshape(self._as_float(value), [1, math.prod(row)])
        return make_labels(self.add("row", math.prod(row), inputs=(matrix,)), row)

    def _read_rows(self, value: Value) -> int:
        gathered = as_gather(value)
        if gathered and value.dtype == DataType.FLOAT and row_shape(gathered.table) is not None:
            self.gathers += 1
            return self.gather(*gathered)
        matrix = as_matrix(self.op, value)
        if value.dtype == DataType.BOOL:
            matrix.dtype = DataType.BOOL
        return self.add("input", row_width(value), inputs=(self._as_float(matrix),))

    def _as_float(self, value: Value) -> Value:
        return value if value.dtype == DataType.FLOAT else self.op.Cast(value, to=DataType.FLOAT)

    def gather(self, table: Value, index: Value) -> int:
        return self.add("gather", row_width(table), inputs=(as_matrix(self.op, table), index))

    def step_for(self, labels: Labels) -> int:
        """Return a step whose columns are `labels`, flattened. Add steps to make one if need be."""
        flat = labels.ravel()
        sources, columns = split_labels(flat)
        distinct = np.unique(sources).tolist()
        if len(distinct) == 1 and (numbers := self.constant_of(distinct[0])) is not None:
            return self.constant(numbers[columns])
        breaks = [0, *(np.flatnonzero(np.diff(flat) != 1) + 1).tolist(), len(flat)]
        runs = len(breaks) - 1
        if runs == len(distinct) or len(flat) >= _MIN_RUN * runs:
            return self._concat(
                [
                    self._slice(int(sources[first]), int(columns[first]), last - first)
                    for first, last in pairwise(breaks)
                ]
            )
        widths = [self.steps[source].width for source in distinct]
        starts = np.cumsum([0, *widths])[np.searchsorted(distinct, sources)]
        return self.add(
            "columns", len(flat), self._concat(distinct), numbers=tuple((starts + columns).tolist())
        )

    def operand_for(self, labels: Labels) -> int:
        """Return `step_for(labels)`, or a step of one column if they are all the same."""
        flat = labels.ravel()
        return self.step_for(flat[:1] if np.all(flat == flat[0]) else flat)

    def _slice(self, number: int, start: int, width: int) -> int:
        if width == self.steps[number].width:
            return number
        return self.add("slice", width, number, numbers=(start,))

    def _concat(self, parts: list[int]) -> int:
        if len(parts) == 1:
            return parts[0]
        return self.add("concat", sum(self.steps[part].width for part in parts), *parts)

    def finish(self, outputs: list[int]) -> tuple[list[Step], list[Value | NDArray]]:
        """Return the steps and inputs that these output steps need, numbered afresh.

        An output step is moved up to just after its value, whose buffer can then be reused.
        """
        needed = set(outputs)
        for number in reversed(range(len(self.steps))):
            if number in needed:
                needed.update(self.steps[number].values)
        order = sorted(needed, key=self.position)
        new_numbers = {old: new for new, old in enumerate(order)}
        used_inputs = sorted({at for number in order for at in self.steps[number].inputs})
        new_inputs = {old: new for new, old in enumerate(used_inputs)}
        steps = [
            replace(
                step,
                values=tuple(new_numbers[at] for at in step.values),
                inputs=tuple(new_inputs[at] for at in step.inputs),
            )
            for step in (self.steps[number] for number in order)
        ]
        return steps, [self.inputs[at] for at in used_inputs]

    def position(self, number: int) -> tuple[int, int]:
        """Return a key that sorts steps as they stand in the finished program."""
        step = self.steps[number]
        return (step.values[0] if step.is_output else number), number
