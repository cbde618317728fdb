"""Each element-wise ONNX op as steps. Arguments and results here are the numbers of steps."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from onnx_ir import DataType, Node

from ..applying import Declined
from ..matching import fill_value, inputs_of
from .program import Program

_MAX_INTEGER_POWER = 8
# Above this, softplus(x) rounds to x in float32.
_SOFTPLUS_THRESHOLD = 20


def combine(program: Program, opcode: str, *operands: int) -> int:
    """Add an element-wise step. If it completes an activation that has an opcode, add that."""
    if activation := _as_activation(program, opcode, operands):
        opcode, *operands = activation  # pyright: ignore
    width = max(program.steps[operand].width for operand in operands)
    return program.add(opcode, width, *operands)


def _as_activation(
    program: Program, opcode: str, operands: tuple[int, ...]
) -> tuple[str, int] | None:
    """Return the opcode and the operand of SiLU, GELU or softplus, as torch spells them out."""

    def operands_of(number: int, wanted: str) -> tuple[int, ...]:
        step = program.steps[number]
        return step.values if step.opcode == wanted else ()

    def scalar(number: int) -> float:
        numbers = program.constant_of(number)
        return float(numbers[0]) if numbers is not None and numbers.size == 1 else math.nan

    def is_one_plus_erf(number: int, x: int) -> bool:
        terms = operands_of(number, "add")
        inner = operands_of(terms[0], "erf") if terms and scalar(terms[1]) == 1 else ()
        quotient = operands_of(inner[0], "div") if inner else ()
        return (
            bool(quotient) and quotient[0] == x and scalar(quotient[1]) == np.float32(math.sqrt(2))
        )

    if opcode == "where":
        condition, x, smooth = operands
        limit, compared = operands_of(condition, "less") or (x, None)
        if (
            compared == x
            and scalar(limit) >= _SOFTPLUS_THRESHOLD
            and operands_of(smooth, "softplus") == (x,)
        ):
            return "softplus", x
    if opcode == "mul":
        for x, factor in (operands, operands[::-1]):
            if operands_of(factor, "sigmoid") == (x,):
                return "silu", x
            halved = operands_of(factor, "mul")
            for half, rest in (halved, halved[::-1]) if halved else ():
                if scalar(half) == 0.5 and is_one_plus_erf(rest, x):
                    return "gelu", x
    return None


def _same_name(program: Program, node: Node, *operands: int) -> int:
    return combine(program, node.op_type.lower(), *operands)


def _chained(opcode: str, program: Program, node: Node, *operands: int) -> int:
    return reduce(partial(combine, program, opcode), operands)


def _scaled(program: Program, x: int, factor: float) -> int:
    return combine(program, "mul", x, program.constant(factor))


def _if_positive(program: Program, x: int, otherwise: int) -> int:
    return combine(program, "where", combine(program, "less", program.constant(0), x), x, otherwise)


def _leaky_relu(program: Program, node: Node, x: int) -> int:
    slope = node.attributes.get_float("alpha", 0.01)
    below = _scaled(program, x, slope)
    return combine(program, "max", x, below) if 0 < slope <= 1 else _if_positive(program, x, below)


def _elu(program: Program, node: Node, x: int) -> int:
    alpha = node.attributes.get_float("alpha", 1.0)
    plain = combine(program, "elu", x)
    return plain if alpha == 1 else _if_positive(program, x, _scaled(program, plain, alpha))


def _gelu(program: Program, node: Node, x: int) -> int:
    if node.attributes.get_string("approximate", "none") == "none":
        return combine(program, "gelu", x)
    # (1 + tanh(u)) / 2 is sigmoid(2u).
    cube = combine(program, "mul", combine(program, "mul", x, x), x)
    inner = combine(program, "add", x, _scaled(program, cube, 0.044715))
    gate = combine(program, "sigmoid", _scaled(program, inner, 2 * math.sqrt(2 / math.pi)))
    return combine(program, "mul", x, gate)


def _mish(program: Program, node: Node, x: int) -> int:
    return combine(program, "mul", x, combine(program, "tanh", combine(program, "softplus", x)))


def _reciprocal(program: Program, node: Node, x: int) -> int:
    return combine(program, "div", program.constant(1), x)


def _power(program: Program, node: Node, x: int) -> int:
    exponent = fill_value(inputs_of(node)[1])
    if exponent in (0.5, -0.5):
        result = combine(program, "sqrt", x)
    elif exponent in (-2, -1, *range(1, _MAX_INTEGER_POWER + 1)):
        result = _chained("mul", program, node, *[x] * int(abs(exponent)))
    else:
        raise Declined("its exponent is not a small constant integer or a half")
    return result if exponent > 0 else _reciprocal(program, node, result)


def _clip(
    program: Program, node: Node, x: int, low: int | None = None, high: int | None = None
) -> int:
    raised = x if low is None else combine(program, "max", x, low)
    return raised if high is None else combine(program, "min", raised, high)


def _equal(program: Program, node: Node, a: int, b: int) -> int:
    return combine(
        program,
        "mul",
        combine(program, "less_or_equal", a, b),
        combine(program, "less_or_equal", b, a),
    )


def _is_nan(program: Program, node: Node, x: int) -> int:
    return combine(program, "sub", program.constant(1), combine(program, "less_or_equal", x, x))


def _cast(program: Program, node: Node, x: int) -> int:
    if node.outputs[0].dtype != DataType.FLOAT:
        raise Declined("it is not a cast to float32")
    return x


ELEMENT_WISE: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("Neg", "Abs", "Relu", "Sqrt", "Exp", "Log", "Sin", "Cos", "Erf"), _same_name),
    **dict.fromkeys(("Sigmoid", "Tanh", "Softplus", "Add", "Sub", "Mul", "Div"), _same_name),
    **dict.fromkeys(("Less", "Where"), _same_name),
    "Sum": partial(_chained, "add"),
    "Max": partial(_chained, "max"),
    "Min": partial(_chained, "min"),
    "And": partial(_chained, "mul"),
    "Or": partial(_chained, "max"),
    "Not": lambda program, _, x: combine(program, "sub", program.constant(1), x),
    "Greater": lambda program, _, a, b: combine(program, "less", b, a),
    "LessOrEqual": lambda program, _, a, b: combine(program, "less_or_equal", a, b),
    "GreaterOrEqual": lambda program, _, a, b: combine(program, "less_or_equal", b, a),
    "PRelu": lambda program, _, x, slope: _if_positive(
        program, x, combine(program, "mul", x, slope)
    ),
    "Equal": _equal,
    "IsNaN": _is_nan,
    "LeakyRelu": _leaky_relu,
    "Elu": _elu,
    "Gelu": _gelu,
    "Mish": _mish,
    "Reciprocal": _reciprocal,
    "Pow": _power,
    "Clip": _clip,
    "Cast": _cast,
}
