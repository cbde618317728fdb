"""Programs of the `FusedRows` op: random ones with their float64 answers, and a way to run them."""

import math

import numpy as np
import onnx_ir as ir

import dense
import single_ops
from gnnserve.export.ops import fused
from gnnserve.runtime import native

_erfc = np.vectorize(math.erfc, otypes=[float])
UNARY = {
    "neg": np.negative,
    "abs": np.abs,
    "relu": dense.relu,
    "elu": dense.elu,
    "sigmoid": dense.sigmoid,
    "silu": lambda x: x * dense.sigmoid(x),
    "gelu": lambda x: x * _erfc(-x / math.sqrt(2)) / 2,
    "softplus": lambda x: np.logaddexp(0, x),
    "erf": np.vectorize(math.erf, otypes=[float]),
    **{name: getattr(np, name) for name in ("tanh", "exp", "log", "sin", "cos", "sqrt")},
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "less": np.less,
    "less_or_equal": np.less_equal,
}


def run(text, inputs, path, outputs=1, constants=(), threads=1, precision="fp32"):
    """Run a program. `constants` are the positions of the inputs that are stored in the model."""
    arrays = [np.asarray(array) for array in inputs]
    values = [
        ir.val(f"in{at}", ir.DataType.from_numpy(array.dtype)) for at, array in enumerate(arrays)
    ]
    for at in constants:
        values[at].const_value, values[at].shape = ir.tensor(arrays[at]), ir.Shape(arrays[at].shape)
    results = [ir.val(f"out{at}", ir.DataType.FLOAT) for at in range(outputs)]
    node = ir.node(
        fused.NAME, values, {"program": text}, domain="gnnserve", overload="one", outputs=results
    )
    model = single_ops.model_of(node, [values[at] for at in constants])
    session = single_ops.open_bytes(
        single_ops.serialise(model, path == native.OFF), path, threads, precision
    )
    return session.run(None, {f"in{at}": a for at, a in enumerate(arrays) if at not in constants})


class RandomProgram:
    """A valid program with every kind of step, its inputs, and its outputs by NumPy."""

    def __init__(self, random, index, count, widths=(1, 3, 8, 16, 21, 64)):
        self.random, self.rows, self.widths = random, len(index), widths
        self.steps, self.values, self.inputs, self.constants, self.outputs = [], [], [], [], []
        self.segments = self.input(index), self.input(np.int64(count))
        self.load(int(random.choice(widths)), ("input", "gather"))
        makers = [self.unary, self.binary, self.where, self.linear, self.layer_norm, self.sum]
        makers += [self.slice, self.concat, self.columns, self.output]
        for _ in range(14):
            earlier = [at for at, value in enumerate(self.values) if value is not None]
            random.choice(makers)(int(random.choice(earlier[-4:])))
        self.output(max(at for at, value in enumerate(self.values) if value is not None))

    def run(self, path, threads=1):
        text = fused.text_of(self.steps)
        return run(text, self.inputs, path, len(self.outputs), self.constants, threads)

    def floats(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def input(self, array, constant=False):
        self.constants += [len(self.inputs)] * constant
        self.inputs.append(array)
        return len(self.inputs) - 1

    def add(self, opcode, value, values=(), inputs=(), numbers=()):
        self.steps.append(fused.Step(opcode, value.shape[1], values, inputs, numbers))
        self.values.append(np.broadcast_to(value, (self.rows, value.shape[1])).astype(float))
        return len(self.steps) - 1

    def load(self, width, opcodes=("input", "gather", "row")):
        opcode = str(self.random.choice(opcodes))
        x = self.floats({"input": self.rows, "gather": 9, "row": 1}[opcode], width)
        if opcode != "gather":
            return self.add(opcode, x, inputs=(self.input(x),))
        index = self.random.integers(-9, 9, self.rows)
        return self.add(opcode, x[index], inputs=(self.input(x), self.input(index)))

    def other(self, a):
        return self.load(int(self.random.choice([1, self.steps[a].width])))

    def group_size(self, a):
        width = self.steps[a].width
        return int(self.random.choice([size for size in range(1, width + 1) if width % size == 0]))

    def unary(self, a):
        opcode = str(
            self.random.choice([name for name in UNARY if name not in ("exp", "log", "sqrt")])
        )
        self.add(opcode, UNARY[opcode](self.values[a]), (a,))

    def binary(self, a):
        opcode = str(self.random.choice(["add", "sub", "mul", "max", "min"]))
        a, b = self.random.permutation([a, self.other(a)]).tolist()
        self.add(opcode, BINARY[opcode](self.values[a], self.values[b]), (a, b))

    def where(self, a):
        b, c, d = self.other(a), self.other(a), self.other(a)
        test = self.add("less", self.values[c] < self.values[d], (c, d))
        self.add("where", np.where(self.values[test], self.values[a], self.values[b]), (test, a, b))

    def linear(self, a):
        depth = self.group_size(a)
        groups = self.steps[a].width // depth
        width = int(self.random.choice(self.widths if groups < 4 else [1, 3]))
        weight, bias = self.floats(depth, width) / np.float32(depth**0.5), self.floats(1, width)
        mapped = (self.values[a].reshape(-1, depth) @ weight + bias).reshape(-1, groups * width)
        opcode, value = ("linear", mapped) if a % 2 else ("linear_relu", dense.relu(mapped))
        self.add(opcode, value, (a,), (self.input(weight, True), self.input(bias, True)))

    def layer_norm(self, a):
        size = self.group_size(a)
        groups, weights = self.values[a].reshape(-1, size), self.floats(2, 1, size)
        centred = groups - groups.mean(axis=1, keepdims=True)
        value = (
            centred / np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + 0.25) * weights[0]
            + weights[1]
        )
        inputs = tuple(map(self.input, (*weights, np.float32([[0.25]]))))
        self.add("layer_norm", value.reshape(self.values[a].shape), (a,), inputs, (size,))

    def sum(self, a):
        size = self.group_size(a)
        self.add(
            "sum",
            self.values[a].reshape(self.rows, self.steps[a].width // size, size).sum(axis=2),
            (a,),
        )

    def slice(self, a):
        start, end = sorted(self.random.choice(self.steps[a].width + 1, 2, replace=False).tolist())
        self.add("slice", self.values[a][:, start:end], (a,), numbers=(start,))

    def concat(self, a):
        b = self.load(int(self.random.choice(self.widths)))
        self.add("concat", np.hstack([self.values[b], self.values[a]]), (b, a))

    def columns(self, a):
        picked = self.random.integers(self.steps[a].width, size=self.random.choice(self.widths))
        picked = np.sort(picked) if a % 2 else picked
        self.add("columns", self.values[a][:, picked], (a,), numbers=tuple(picked.tolist()))

    def output(self, a):
        kind = self.random.choice(["store", "store", "store", "sum", "mean", "max", "min"])
        if kind == "store":
            self.add("store", self.values[a], (a,))
            self.outputs.append(self.values[a])
        else:
            self.add(f"segment_{kind}", self.values[a], (a,), self.segments)
            self.outputs.append(dense.segment(kind, self.values[a], *self.inputs[:2]))
        self.values[-1] = None  # No later step may read an output step.
