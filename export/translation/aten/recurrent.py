"""LSTMs and GRUs, for any number of steps and of sequences.

In float32 they are ONNX's own ops. onnxruntime has no float64 kernels for those, so there they
are a Scan over one step.
"""

from collections.abc import Sequence

import onnx_ir as ir
import onnxscript.evaluator
from onnx_ir import DataType, Value

from ...tracing import recurrent as _defines_our_operators  # noqa: F401
from ..nodes import op, prepend, shape_of
from ..recorder import Recorder
from .table import promote, translates
from .views import cut

# Where each of ONNX's gates is among torch's.
_GATE_ORDER = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}


@translates("lstm.input gru.input gnnserve:lstm gnnserve:gru")
def recurrent_layers(
    x: Value,
    initial: Value | Sequence[Value],
    parameters: Sequence[Value],
    has_biases: bool,
    layer_count: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Value]:
    """Return the last layer's output at every step, and every layer's last states."""
    states = [initial] if isinstance(initial, Value) else list(initial)
    directions, per_direction = 1 + bidirectional, 4 if has_biases else 2
    if len(parameters) != layer_count * directions * per_direction:
        raise NotImplementedError("an LSTM with proj_size is not supported")
    if dropout and train:
        raise NotImplementedError("its dropout is on")
    run = _by_scan if x.dtype == DataType.DOUBLE else _by_onnx_op
    if batch_first:
        x = op.Transpose(x, perm=[1, 0, 2])
    # onnxruntime fails on a batch of no sequences, so one of zeros is added and later cut off.
    x, states = prepend(x, 1, 0), [prepend(state, 1, 0) for state in states]
    last_states = []
    for layer in range(layer_count):
        outputs = []
        for direction in range(directions):
            number = layer * directions + direction
            own = list(parameters[number * per_direction : (number + 1) * per_direction])
            if not has_biases:
                own += [op.Expand(promote(0), shape_of(own[0])[:1])] * 2
            starts = [cut(state, 0, number, number + 1) for state in states]
            output, *final_states = run(x, starts, own, direction == 1)
            outputs.append(output)
            last_states.append(final_states)
        x = op.Concat(*outputs, axis=2)
    x = cut(x, 1, 1)
    stacked = [cut(op.Concat(*each, axis=0), 1, 1) for each in zip(*last_states, strict=True)]
    return [op.Transpose(x, perm=[1, 0, 2]) if batch_first else x, *stacked]


def _by_onnx_op(
    x: Value, states: list[Value], parameters: list[Value], backwards: bool
) -> list[Value]:
    kind, width = "LSTM" if len(states) == 2 else "GRU", shape_of(parameters[1])[1]
    rows = [gate * width + row for gate in _GATE_ORDER[kind] for row in range(width)]
    on_input, on_state, *biases = (op.Unsqueeze(op.Gather(each, rows), [0]) for each in parameters)
    options = {"hidden_size": width, "direction": "reverse" if backwards else "forward"}
    if kind == "GRU":
        options["linear_before_reset"] = 1
    bias = op.Concat(*biases, axis=1)
    output, *final = getattr(op, kind)(x, on_input, on_state, bias, None, *states, **options)
    return [op.Squeeze(output, [1]), *final]


def _by_scan(
    x: Value, states: list[Value], parameters: list[Value], backwards: bool
) -> list[Value]:
    """Run one layer in one direction as a Scan. Return its outputs and its last states."""
    on_input, on_state, input_bias, state_bias = parameters
    from_input = op.Add(op.MatMul(x, op.Transpose(on_input)), input_bias)
    on_state = op.Transpose(on_state)
    inputs = [Value(type=ir.TensorType(DataType.DOUBLE)) for _ in range(len(states) + 1)]
    with onnxscript.evaluator.default_as(recorder := Recorder()):
        from_state = op.Add(op.MatMul(inputs[0], on_state), state_bias)
        step = _lstm_step if len(states) == 2 else _gru_step
        new_states = step(inputs[-1], from_state, inputs[-2])
        outputs = [*new_states, op.Identity(new_states[0])]
    body = ir.Graph(inputs, outputs, nodes=recorder.nodes, name="step")
    direction = [int(backwards)]
    scan = ir.node(
        "Scan",
        [*(op.Squeeze(state, [0]) for state in states), from_input],
        {
            "body": body,
            "num_scan_inputs": 1,
            "scan_input_directions": direction,
            "scan_output_directions": direction,
        },
        outputs=[Value(type=ir.TensorType(DataType.DOUBLE)) for _ in outputs],
    )
    onnxscript.evaluator.default().nodes.append(scan)  # pyright: ignore
    *final, output = scan.outputs
    return [output, *(op.Unsqueeze(state, [0]) for state in final)]


def _lstm_step(from_input: Value, from_state: Value, cell: Value) -> list[Value]:
    admit, keep, candidate, emit = op.Split(op.Add(from_input, from_state), axis=1, num_outputs=4)
    kept = op.Mul(op.Sigmoid(keep), cell)
    cell = op.Add(kept, op.Mul(op.Sigmoid(admit), op.Tanh(candidate)))
    return [op.Mul(op.Sigmoid(emit), op.Tanh(cell)), cell]


def _gru_step(from_input: Value, from_state: Value, state: Value) -> list[Value]:
    inputs, states = (op.Split(each, axis=1, num_outputs=3) for each in (from_input, from_state))
    reset, keep = (op.Sigmoid(op.Add(inputs[gate], states[gate])) for gate in (0, 1))
    candidate = op.Tanh(op.Add(inputs[2], op.Mul(reset, states[2])))
    return [op.Add(candidate, op.Mul(keep, op.Sub(state, candidate)))]
