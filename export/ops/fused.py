"""The `FusedRows` op: the steps of its program, their text form, and their standard-op bodies.

A program is a list of steps. Step n gives value n, a float32 matrix `[rows, width]`, and all values
have the same rows. `export/rewrites/fusion` writes programs, and `runtime/kernels/fused` runs them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnx_ir import DataType, Value

from . import rowwise, segments
from .builder import Builder

NAME = "FusedRows"


@dataclass(frozen=True)
class Step:
    """One line of a program."""

    opcode: str
    width: int
    values: tuple[int, ...] = ()  # Earlier steps that it reads.
    inputs: tuple[int, ...] = ()  # Inputs of the node that it reads.
    numbers: tuple[int, ...] = ()  # Its other arguments.

    @property
    def is_output(self) -> bool:
        """Whether it writes one of the node's outputs."""
        return self.opcode == "store" or self.opcode in _REDUCTIONS

    def __str__(self) -> str:
        return " ".join(
            map(str, (self.opcode, self.width, *self.values, *self.inputs, *self.numbers))
        )


@dataclass(frozen=True)
class Opcode:
    """The arguments that a kind of step takes, by name, and what it gives (in Markdown).

    A last name that ends in "..." stands for all the remaining arguments.
    """

    summary: str
    values: tuple[str, ...] = ("a",)
    inputs: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()


def _gelu(op: Builder, x: Value) -> Value:
    return op.Mul(op.Mul(x, 0.5), op.Add(op.Erf(op.Mul(x, math.sqrt(0.5))), 1.0))


def _standard(op_type: str) -> Callable[..., Value]:
    return lambda op, *values: op.node(op_type, *values).outputs[0]


_UNARY: dict[str, Callable[..., Value]] = {
    **{name: _standard(name.title()) for name in ("neg", "abs", "relu", "sqrt", "exp", "log")},
    **{name: _standard(name.title()) for name in ("sin", "cos", "tanh", "erf", "softplus")},
    "elu": rowwise.elu,
    "sigmoid": rowwise.sigmoid,
    "silu": lambda op, x: op.Mul(x, rowwise.sigmoid(op, x)),
    "gelu": _gelu,
}
_BINARY = {name: _standard(name.title()) for name in ("add", "sub", "mul", "div", "max", "min")}
_COMPARISONS = {"less": "Less", "less_or_equal": "LessOrEqual"}
_REDUCTIONS = {
    "segment_sum": segments.segment_sum,
    "segment_mean": segments.segment_mean,
    "segment_max": segments.segment_max,
    "segment_min": segments.segment_min,
}
_LINEAR = Opcode(
    "`a · weight + bias`, and for the second its ReLU. If `a` is several times as wide as the "
    "weight is tall, each group of its columns is mapped. Both inputs must be constants.",
    inputs=("weight", "bias"),
)

OPCODES = {
    "input": Opcode("An input `[rows, width]`.", (), ("x",)),
    "gather": Opcode(
        "`table[index]`. A negative index counts from the end.", (), ("table", "index")
    ),
    "row": Opcode("An input `[1, width]`, as every row.", (), ("x",)),
    **dict.fromkeys(_UNARY, Opcode("That function of each element.")),
    **dict.fromkeys(
        _BINARY, Opcode("That function of each pair. A width of 1 is broadcast.", ("a", "b"))
    ),
    **dict.fromkeys(_COMPARISONS, Opcode("1 where it holds, and otherwise 0.", ("a", "b"))),
    "where": Opcode("`b` where the condition is 0, and otherwise `a`.", ("condition", "a", "b")),
    "linear": _LINEAR,
    "linear_relu": _LINEAR,
    "layer_norm": Opcode(
        "The layer norm of each group of `size` columns.",
        inputs=("scale", "shift", "epsilon"),
        numbers=("size",),
    ),
    "sum": Opcode("The sum of each of `width` equal groups of columns."),
    "slice": Opcode("`width` adjacent columns.", numbers=("start",)),
    "concat": Opcode("The values side by side.", ("a...",)),
    "columns": Opcode("Any columns, in any order.", numbers=("column...",)),
    "store": Opcode("Makes `a` the node's next output."),
    **dict.fromkeys(
        _REDUCTIONS,
        Opcode(
            "Makes that `Segment` op of `a` the node's next output. "
            "All of a program's reductions have the same index and count.",
            inputs=("index", "count"),
        ),
    ),
}


def text_of(steps: Sequence[Step]) -> str:
    """Return a program as its node stores it."""
    return "\n".join(map(str, steps))


def parse(text: str) -> list[Step]:
    """Return the steps of a program that `text_of` wrote. Only the kernel checks programs."""
    steps = []
    for line in text.splitlines():
        name, width, *words = line.split()
        rest = tuple(map(int, words))
        opcode = OPCODES[name]
        arguments = []
        for names in (opcode.values, opcode.inputs, opcode.numbers):
            taken = len(rest) if names and names[-1].endswith("...") else len(names)
            arguments.append(rest[:taken])
            rest = rest[taken:]
        steps.append(Step(name, int(width), *arguments))
    return steps


def body(steps: Sequence[Step], op: Builder, *inputs: Value) -> tuple[Value, ...]:
    """Build a program out of standard ops, and return its outputs.

    A value that comes only from `row` steps has one row here, and is broadcast where needed.
    """
    first = next(step for step in steps if step.opcode in ("input", "gather"))
    full_shape = op.Concat(op.Shape(inputs[first.inputs[-1]], end=1), [1], axis=0)
    values: list[Value] = []
    single_rows: set[int] = set()
    outputs = []
    for number, step in enumerate(steps):
        operands = [values[at] for at in step.values]
        if step.is_output or step.opcode == "concat":
            operands = [
                op.Expand(values[at], full_shape) if at in single_rows else values[at]
                for at in step.values
            ]
        elif step.opcode == "row" or (step.values and single_rows.issuperset(step.values)):
            single_rows.add(number)
        operand_width = steps[step.values[0]].width if step.values else 0
        values.append(
            _step_body(op, step, operand_width, *operands, *(inputs[at] for at in step.inputs))
        )
        if step.is_output:
            outputs.append(values[-1])
    return tuple(outputs)


def _step_body(op: Builder, step: Step, operand_width: int, *arguments: Value) -> Value:
    """Return one step's value. `arguments` are its values and then its inputs."""
    opcode, first = step.opcode, arguments[0]
    if function := _UNARY.get(opcode) or _BINARY.get(opcode) or _REDUCTIONS.get(opcode):
        return function(op, *arguments)
    if opcode in _COMPARISONS:
        return op.Cast(op.node(_COMPARISONS[opcode], *arguments).outputs[0], to=DataType.FLOAT)
    match opcode:
        case "input" | "row":
            return first
        case "gather":
            return op.Gather(*arguments)
        case "where":
            condition, if_true, if_false = arguments
            return op.Where(op.Equal(condition, 0.0), if_false, if_true)
        case "linear" | "linear_relu":
            _, weight, bias = arguments
            groups = op.Reshape(first, op.Concat([-1], op.Shape(weight, end=1), axis=0))
            mapped = op.Reshape(op.Gemm(groups, weight, bias), [-1, step.width])
            return op.Relu(mapped) if opcode == "linear_relu" else mapped
        case "layer_norm":
            return op.Reshape(_layer_norm(op, step.numbers[0], *arguments), [-1, step.width])
        case "sum":
            groups = op.Reshape(first, [-1, operand_width // step.width])
            return op.Reshape(op.ReduceSum(groups, [1]), [-1, step.width])
        case "slice":
            return op.Slice(first, step.numbers, [step.numbers[0] + step.width], [1])
        case "concat":
            return op.Concat(*arguments, axis=1)
        case "columns":
            return op.Gather(first, step.numbers, axis=1)
        case "store":
            return op.Identity(first)
    raise AssertionError(f"{opcode} has no body")


def _layer_norm(
    op: Builder, size: int, x: Value, scale: Value, shift: Value, epsilon: Value
) -> Value:
    groups = op.Reshape(x, [-1, size])
    centred = op.Sub(groups, op.Div(op.ReduceSum(groups, [1]), float(size)))
    variance = op.Div(op.ReduceSum(op.Mul(centred, centred), [1]), float(size))
    return op.Add(op.Mul(op.Div(centred, op.Sqrt(op.Add(variance, epsilon))), scale), shift)
