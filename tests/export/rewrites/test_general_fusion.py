"""General fusion, and the rules that move work to fewer rows, on graphs built by hand."""

import math

import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from single_ops import PATHS
from small_graphs import SmallGraph, floats_per_edge, op_counts, opcodes


def edge_mlp(g):
    x, op = g.input("nodes", 16), g.op
    joined = op.Concat(op.Gather(x, g.source), op.Gather(x, g.target), g.input("edges", 4), axis=1)
    return g.linear(op.Tanh(g.linear(joined, 36, 24)), 24, 24)


def rows_of_maps(graph):
    return sorted(str(node.outputs[0].shape[0]) for node in graph if node.op_type == "Linear")


def test_maps_move_to_the_nodes_for_every_runtime():
    g = SmallGraph()
    graph = g.rewritten(g.reduce("Mean", edge_mlp(g), 24), fuse_rows=False)
    assert rows_of_maps(graph) == ["edges", "nodes", "nodes", "nodes"]
    assert not any(
        node.op_type == "Concat" and node.outputs[0].dtype == ir.DataType.FLOAT for node in graph
    )


def test_an_edge_mlp_with_several_reductions_writes_nothing_for_its_edges():
    g = SmallGraph()
    normalised = g.op.LayerNormalization(edge_mlp(g), g.floats(24), g.floats(24))
    graph = g.rewritten(*(g.reduce(kind, normalised, 24) for kind in ("Sum", "Max", "Min")))
    assert floats_per_edge(graph) == 0
    assert op_counts(graph)["FusedRows"] == 1


def test_a_filter_is_computed_in_the_layer_that_uses_it():
    g = SmallGraph()
    x, basis = g.input("nodes", 16), g.input("edges", 5)
    for _ in range(3):
        weights = g.op.Softplus(g.linear(basis, 5, 16))
        x = g.op.Tanh(g.reduce("Sum", g.op.Mul(g.op.Gather(x, g.source), weights), 16))
    graph = g.rewritten(x)
    assert floats_per_edge(graph) == 0
    assert len({node.overload for node in graph if node.op_type == "FusedRows"}) == 1


def test_a_sum_of_embeddings_is_one_op():
    g = SmallGraph()
    first, second, third = (
        g.op.Gather(g.floats(10, 20), index) for index in (g.source, g.target, g.source)
    )
    assert op_counts(g.rewritten(g.op.Add(g.op.Add(first, second), third))) == {"FusedRows": 1}


def test_a_few_chosen_rows_are_mapped_after_they_are_gathered():
    g = SmallGraph()
    chosen = g.input("chosen", array=np.array([3, 1]))
    graph = g.rewritten(g.linear(g.op.Gather(g.input("nodes", 16), chosen), 16, 8), fuse_rows=False)
    assert rows_of_maps(graph) == ["chosen"]


def test_a_narrowing_map_goes_before_the_neighbours():
    g = SmallGraph()
    total = g.reduce("Mean", g.op.Gather(g.input("nodes", 32), g.source), 32)
    graph = g.rewritten(g.linear(total, 32, 4))
    assert [node.outputs[0].shape[1] for node in graph if node.op_type == "NeighbourMean"] == [4]


ACTIVATIONS = {
    "silu": lambda op, x: op.Mul(x, op.Sigmoid(x)),
    "gelu": lambda op, x: op.Mul(x, op.Mul(0.5, op.Add(op.Erf(op.Div(x, math.sqrt(2))), 1.0))),
    "softplus": lambda op, x: op.Where(op.Greater(x, 20.0), x, op.Softplus(x)),
    "sigmoid": lambda op, x: op.Sigmoid(x),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_is_one_step(name):
    g = SmallGraph()
    assert opcodes(g.rewritten(ACTIVATIONS[name](g.op, g.input("edges", 7)))) == [
        ["input", name, "store"]
    ]


@pytest.mark.parametrize(
    ("left", "right"), [((1, 5), (5, 9)), ((2, 3), (3, 16)), ((3, 3), (3, 2)), ((1, 20), (20, 1))]
)
def test_a_small_product_in_each_row_is_fused(left, right):
    g = SmallGraph()
    product = g.op.MatMul(g.input("edges", *left), g.op.Tanh(g.input("edges", *right)))
    counts = op_counts(g.rewritten(product))
    assert (counts["FusedRows"], counts["MatMul"]) == (1, 0)


def test_a_batch_norm_between_reshapes_does_not_cut_a_run():
    g = SmallGraph()
    flat = g.op.Reshape(g.op.Tanh(g.input("nodes", 3, 5)), [-1, 5])
    restored = g.op.Reshape(g.op.BatchNormalization(flat, *np.abs(g.floats(4, 5))), [-1, 3, 5])
    restored.shape = ir.Shape(["nodes", 3, 5])
    assert op_counts(g.rewritten(g.op.ReduceSum(restored, [1])))["FusedRows"] == 1


def test_a_mean_that_broadcasts_its_degrees_is_one_op():
    g = SmallGraph()
    total = g.reduce("Sum", g.op.Gather(g.input("nodes", 6), g.source), 6)
    ones = g.op.Expand(1.0, g.op.Shape(g.input("edges", 1)))
    ones.shape, ones.type = ir.Shape(["edges", 1]), total.type
    degrees = g.op.Max(g.reduce("Sum", ones, 1), 1.0)
    expanded = g.op.Expand(degrees, g.op.Shape(total))
    expanded.shape, expanded.type = total.shape, total.type
    assert op_counts(g.rewritten(g.op.Div(total, expanded)))["NeighbourMean"] == 1


def test_an_expand_that_gives_the_result_its_shape_stays():
    g = SmallGraph()
    expanded = g.op.Expand(g.input("nodes", 1), [1, 6])
    assert op_counts(g.rewritten(g.op.Mul(g.input("nodes", 1), expanded), fuse_rows=False))[
        "Expand"
    ]


def test_a_weighted_mean_moves_behind_a_narrowing_map():
    g = SmallGraph()
    messages = g.op.Mul(g.op.Gather(g.input("nodes", 32), g.source), g.input("edges", 1))
    graph = g.rewritten(g.linear(g.reduce("Mean", messages, 32), 32, 4))
    sums = [node for node in graph if node.op_type == "WeightedNeighbourSum"]
    assert [node.outputs[0].shape[1] for node in sums] == [4]


@pytest.mark.parametrize(("stacked_on", "summed_on"), [(0, 0), (1, 1), (0, 2)])
def test_a_stack_is_not_built_only_to_be_summed(stacked_on, summed_on):
    g = SmallGraph()
    parts = [g.op.Unsqueeze(g.input("nodes", 5), [stacked_on]) for _ in range(3)]
    total = g.op.ReduceSum(g.op.Concat(*parts, axis=stacked_on), [summed_on], keepdims=0)
    assert op_counts(g.rewritten(total, fuse_rows=False))["Concat"] == (stacked_on != summed_on)


def test_a_search_for_nan_writes_one_number_for_each_row():
    g = SmallGraph()
    values = g.floats(61, 9)
    values[3, 4] = values[60, 8] = np.nan
    values[5, 5] = np.inf
    found = g.op.Cast(g.op.IsNaN(g.input("edges", array=values)), to=ir.DataType.FLOAT)
    graph = g.rewritten(g.op.ReduceSum(found, [0, 1], keepdims=0))
    assert (op_counts(graph)["IsNaN"], op_counts(graph)["Cast"]) == (0, 0)


def test_a_mask_is_computed_again_and_not_stored():
    g = SmallGraph()
    x = g.input("nodes", 6)
    mask = g.op.Greater(x, 0.5)
    mixed = g.op.Softmax(g.op.Where(mask, x, g.op.Tanh(x)), axis=0)
    assert op_counts(g.rewritten(g.op.Where(mask, mixed, g.op.Tanh(mixed))))["Cast"] == 0


@pytest.mark.parametrize(("rows", "is_folded"), [(10, True), (10_000, False)])
def test_messages_on_a_stored_graph_are_passed_at_export_unless_the_file_would_grow(
    rows, is_folded
):
    g = SmallGraph()
    source, target = g.random.integers(10, size=(2, 40))
    messages = g.op.Gather(g.floats(10, 4), source)
    (states,) = g.op.node("SegmentSum", messages, target, rows, domain="gnnserve").outputs
    states.shape, states.dtype = ir.Shape([rows, 4]), ir.DataType.FLOAT
    counts = op_counts(g.rewritten(g.op.Gather(g.op.Tanh(states), g.source)))
    assert counts["NeighbourSum"] + counts["SegmentSum"] == (not is_folded)


def test_a_weight_that_is_cut_from_a_larger_one_makes_a_linear_map():
    g = SmallGraph()
    stacked, x = g.op.Relu(g.floats(2, 6, 6)), g.input("nodes", 6)
    for relation in range(2):
        x = g.op.Tanh(g.op.MatMul(x, g.op.Gather(stacked, relation)))
    assert op_counts(g.rewritten(x)) == {"FusedRows": 1}


def test_edge_weights_that_the_model_holds_need_no_tensor_of_messages():
    g = SmallGraph()
    source, target = g.random.integers(11, size=(2, 40))
    messages = g.op.Mul(g.op.Gather(g.input("nodes", 4), source), g.floats(40, 1))
    (total,) = g.op.node("SegmentSum", messages, target, g.count, domain="gnnserve").outputs
    total.shape, total.dtype = ir.Shape(["nodes", 4]), ir.DataType.FLOAT
    assert op_counts(g.rewritten(total))["WeightedNeighbourSum"] == 1


@pytest.mark.parametrize(("with_centre", "rows"), [(True, ["nodes"] * 2), (False, ["edges"])])
def test_a_map_of_differences_moves_to_the_nodes_only_beside_their_centre(with_centre, rows):
    g = SmallGraph()
    x = g.input("nodes", 16)
    centre = g.op.Gather(x, g.target)
    parts = [centre] * with_centre + [g.op.Sub(g.op.Gather(x, g.source), centre)]
    mapped = g.linear(g.op.Concat(*parts, axis=1), 16 * len(parts), 24)
    assert rows_of_maps(g.rewritten(g.reduce("Max", mapped, 24), fuse_rows=False)) == rows


def test_a_stack_with_edge_states_stores_one_state_for_each_layer():
    g = SmallGraph()
    x, state = g.input("nodes", 16), g.input("edges", 16)
    for _ in range(4):
        change = g.op.Tanh(g.op.Add(g.linear(state, 16, 16), g.op.Gather(x, g.source)))
        x, state = g.reduce("Sum", change, 16), g.op.Add(state, change)
    assert floats_per_edge(g.rewritten(x, state)) == 4 * 16


def test_special_values_stay_in_their_head():
    g = SmallGraph()
    values = g.floats(11, 4, 8)
    values[0, 1, 2], values[3, 0, 0] = np.inf, np.nan
    x = g.input("nodes", array=values)
    g.rewritten(g.op.ReduceSum(g.op.Mul(x, g.floats(4, 8)), [2]), g.op.ReduceMean(x, [1]))


def test_thousands_of_heads_need_no_large_constant():
    g = SmallGraph()
    products = g.op.Mul(g.input("nodes", 1024, 4), g.floats(1024, 4))
    graph = g.rewritten(g.op.ReduceSum(products, [2]))
    assert max(value.const_value.size for value in graph.initializers.values()) == 4096


def test_a_map_that_removes_a_large_offset_is_not_composed(monkeypatch, capsys):
    g = SmallGraph()
    x = g.input("nodes", array=np.float32(1e6) + g.floats(11, 4).round())
    centred = g.op.Gemm(x, np.eye(4), np.full(4, -1e6))
    monkeypatch.setenv("GNNSERVE_DEBUG", "1")
    assert op_counts(g.rewritten(g.linear(centred, 4, 2), fuse_rows=False))["Linear"] == 2
    assert "compose declined Linear" in capsys.readouterr().err


def test_a_factor_that_would_overflow_the_weights_is_not_folded(capsys, monkeypatch):
    monkeypatch.delenv("GNNSERVE_DEBUG", raising=False)
    g = SmallGraph()
    x = g.input("nodes", array=g.floats(11, 4) * np.float32(1e-30))
    scaled = g.op.Mul(g.op.MatMul(x, g.floats(4, 4) * 1e20), 1e20)
    assert op_counts(g.rewritten(scaled, fuse_rows=False))["Mul"] == 1
    assert not capsys.readouterr().err


class RandomGraph(SmallGraph):
    """Values are (ONNX value, "nodes" or "edges", the shape of a row)."""

    def grow(self, steps):
        self.values = [
            (self.input(rows, *row), rows, row)
            for rows, row in [("nodes", (12,)), ("edges", (2, 4))]
        ]
        makers = [self.unary, self.binary, self.masked, self.mapped, self.moved, self.joined]
        makers += [self.across, self.across, self.within_rows, self.barrier]
        for _ in range(steps):
            self.values.append(self.pick(makers)(*self.pick(self.values[-5:])))
        kept = [*self.values[-2:], self.pick(self.values[2:])]
        return list(dict.fromkeys(value for value, *_ in kept))

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def flat(self, x, row):
        return x if len(row) == 1 else self.op.Reshape(x, [0, math.prod(row)])

    def other(self, rows, row):
        """Something that broadcasts to these rows."""
        narrow = tuple(size if self.random.random() < 0.6 else 1 for size in row)
        alike = [value for value, *kind in self.values if kind == [rows, row]]
        makers = [
            lambda: self.pick(alike),
            lambda: self.input(rows, *narrow),
            lambda: self.floats(*narrow),
            lambda: self.op.ReduceMean(self.pick(alike), [0]),
            lambda: self.op.Expand(0.5, self.op.Shape(self.pick(alike))),
        ]
        return self.pick(makers)()

    def unary(self, x, rows, row):
        op = self.op
        makers = [op.Relu, op.Tanh, op.Sigmoid, op.Elu, op.Neg, op.Cos, op.LeakyRelu, op.Mish]
        makers += [lambda x: op.Elu(x, alpha=0.3), lambda x: op.LeakyRelu(x, alpha=-2.0)]
        makers += [lambda x: op.Clip(x, -0.5, 1.0), lambda x: op.PRelu(x, self.floats(*row[-1:]))]
        makers += [
            lambda x: op.Pow(op.Add(op.Abs(op.Tanh(x)), 1.0), self.pick([3.0, -0.5, -2.0, 1.7]))
        ]
        return self.pick(makers)(x), rows, row

    def binary(self, x, rows, row):
        op_type = self.pick(["Add", "Sub", "Mul", "Max", "Min"])
        operands = [x, self.other(rows, row)][:: self.pick([1, -1])]
        return self.op.node(op_type, *operands).outputs[0], rows, row

    def masked(self, x, rows, row):
        op, tested = self.op, self.input(rows, *row)
        mask = self.pick([op.Less, op.Greater, op.GreaterOrEqual, op.Equal])(
            tested, self.floats(*row)
        )
        mask = self.pick([op.Identity, op.Not, lambda m: op.Or(m, op.Less(tested, -1.0))])(mask)
        if self.random.random() < 0.3:  # A mask that leaves its group, and comes back.
            mask = op.Gather(mask, op.Range(0, op.Squeeze(op.Shape(mask, end=1)), 1))
            mask.shape, mask.dtype = ir.Shape([rows, *row]), ir.DataType.BOOL
        if self.random.random() < 0.3:
            return op.Mul(x, op.Cast(mask, to=ir.DataType.FLOAT)), rows, row
        return op.Where(mask, x, self.other(rows, row)), rows, row

    def mapped(self, x, rows, row):
        width = self.pick([1, 4, 12, 70])
        if len(row) > 1 and math.prod(row[:-1]) < 5:
            return (
                self.op.MatMul(x, self.floats(row[-1], width) / row[-1] ** 0.5),
                rows,
                (*row[:-1], width),
            )
        return self.linear(self.flat(x, row), math.prod(row), width), rows, (width,)

    def moved(self, x, rows, row):
        op, width = self.op, math.prod(row)
        if len(row) == 2 and self.random.random() < 0.5:
            return op.Transpose(x, perm=[0, 2, 1]), rows, row[::-1]
        x = self.flat(x, row)
        options = [
            lambda: (op.Gather(x, -1, axis=1), ()),
            lambda: (op.Slice(x, [0], [99], [1], [2]), ((min(width, 99) + 1) // 2,)),
        ]
        if width < 50:
            options += [lambda: (op.Tile(op.Unsqueeze(x, [1]), [1, 3, 1]), (3, width))]
        if width % 2 == 0:
            options += [
                lambda: (op.Reshape(x, [0, 2, width // 2]), (2, width // 2)),
                lambda: (
                    op.node("Split", x, axis=1, num_outputs=2, outputs=2).outputs[1],
                    (width // 2,),
                ),
            ]
        result, row = self.pick(options)()
        return result, rows, row

    def joined(self, x, rows, row):
        y, _, other_row = self.pick([value for value in self.values if value[1] == rows])
        result = self.op.Concat(self.flat(x, row), self.flat(y, other_row), axis=1)
        return result, rows, (math.prod(row) + math.prod(other_row),)

    def across(self, x, rows, row):
        if rows == "nodes":
            return self.op.Gather(x, self.pick([self.source, self.target])), "edges", row
        kind = self.pick(["Sum", "Mean", "Max", "Min"])
        return self.reduce(kind, self.flat(x, row), math.prod(row)), "nodes", (math.prod(row),)

    def within_rows(self, x, rows, row):
        op = self.op
        if not row:
            return op.Unsqueeze(x, [1]), rows, (1,)
        if self.random.random() < 0.2:
            return op.LayerNormalization(x, self.floats(row[-1]), epsilon=0.1), rows, row
        if self.random.random() < 0.2:
            return op.BatchNormalization(x, *np.abs(self.floats(4, row[0])) + 0.5), rows, row
        axis = int(self.random.integers(len(row)))
        reduce = self.pick([op.ReduceSum, op.ReduceMean, op.ReduceL2, op.ReduceMax])
        return reduce(x, [axis + 1]), rows, (*row[:axis], 1, *row[axis + 1 :])

    def barrier(self, x, rows, row):
        """An op across rows, which nothing may be fused over."""
        return self.op.Softmax(x, axis=0), rows, row


@pytest.mark.slow
@settings(max_examples=100)
@given(seed=st.integers(0, 2**32 - 1))
def test_random_graphs_keep_their_outputs(seed):
    g = RandomGraph(seed)
    g.rewritten(*g.grow(16), paths=[PATHS[0], PATHS[-1]])
