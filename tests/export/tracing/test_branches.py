"""A branch is traced only if one path is right for every input. Any other is refused."""

import contextlib
import logging
import re

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import global_add_pool

from gnnserve.export import ExportError
from tracing import Function


def equal_to_a_number(x):
    return x * 2 if x.size(0) == 64 else x + 0  # here


def equal_counts(x, edge_index):
    return x * 2 if x.size(0) == edge_index.size(1) else x + 0  # here


def remainder(x):
    return x * 2 if x.size(0) % 7 == 5 else x + 0  # here


def narrow_range(x):
    return x * 2 if 200 < len(x) < 210 else x + 0  # here


def exactly_two(x):
    return x * 2 if len(x) == 2 else x + 0  # here


def count_of_graphs(x, batch):
    return x * 2 if int(batch.max()) + 1 == 64 else x + 0  # here


def count_of_a_mask(x):
    return x * 2 if len(x[x[:, 0] > 0]) > 1000 else x + 0  # here


def another_answer_without_edges(x, edge_index):
    return x * 2 if edge_index.numel() == 0 else x + 0  # here


def another_answer_for_one_graph(x, ptr):
    return x * 2 if len(ptr) - 1 == 1 else x + 0  # here


def another_answer_for_an_empty_mask(x):
    chosen = x[x[:, 0] > 0]
    return chosen.mean(0) if len(chosen) else x.new_zeros(4)  # here


def work_that_ignores_its_mask(x):
    return x.clamp(max=50) if (x > 100).any() else x + 0  # here


def one_round_of_a_loop_matters(x, edge_attr, edge_type):
    masks = [edge_type == kind for kind in range(3)]
    sums = [edge_attr[mask].sum(0) for mask in masks if mask.any()]  # here
    return x + sum(sums) / max(len(sums), 1)


def only_both_together(x):
    if x.sum() > 50 or x.max() > 9:  # here
        return -x
    return x + 0


def swallowed(x):
    with contextlib.suppress(Exception):
        x = x * len(range(int(x.max())))  # here
    return x + 0


def loop_over_graphs(x, batch):
    return torch.stack([x[batch == g].sum(0) for g in range(int(batch.max()) + 1)])  # here


def numpy_on_a_count(x):
    return x / np.zeros(len(x)).size  # here


def numpy_on_values(x):
    return torch.from_numpy(np.sort(x.numpy()))  # here


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (equal_to_a_number, r"needs Ne\(nodes, 64\)"),
        (equal_counts, r"needs Ne\((nodes, edges|edges, nodes)\)"),
        (remainder, r"needs Ne\(.*Mod\(nodes, 7\), 5\)"),
        (narrow_range, "needs nodes <= 200"),
        (exactly_two, r"needs Ne\(nodes, 2\)"),
        (count_of_graphs, "to choose a branch"),
        (count_of_a_mask, "to choose a branch"),
        (another_answer_without_edges, "edges.*does more than skip work"),
        (another_answer_for_one_graph, "graphs.*does more than skip work"),
        (another_answer_for_an_empty_mask, "does more than skip work"),
        (work_that_ignores_its_mask, "does more than skip work"),
        (one_round_of_a_loop_matters, "does more than skip work"),
        (only_both_together, "to choose a branch"),
        (swallowed, "as a plain number"),
        (loop_over_graphs, "use scatter or to_dense_batch"),
        (numpy_on_a_count, "fixes a count, of nodes, at 21"),
        (numpy_on_values, "leave torch for NumPy"),
    ],
)
def test_a_branch_that_matters_is_refused_with_its_line(function, cause):
    with pytest.raises(ExportError, match=cause) as caught:
        Function(function).trace()
    assert re.search(r"test_branches\.py:\d+: .*# here", str(caught.value))


def as_advised(x):
    return torch.where(torch.tensor(x.size(0) == 64), x * 2, x) / min(len(x), 30, len(x) + 1)


def skips_no_edges(x, edge_index):
    if edge_index.size(1) == 0:
        return x + 0
    return x.index_add(0, edge_index[1], x[edge_index[0]])


def skips_an_empty_selection(x):
    rows = (x[:, 0] > 0).nonzero().view(-1)
    if rows.numel() > 0:
        x = x.index_add(0, rows, x[rows].sin())
    return x + 0


def skips_each_empty_type(x, edge_index, edge_type):
    for kind in range(3):
        mask = edge_type == kind
        if mask.sum() == 0:
            continue
        x = x.index_add(0, edge_index[1, mask], x[edge_index[0, mask]] / (kind + 2))
    return x + 0


def skips_a_mask_that_it_makes_again(x):
    x = x.relu()
    if (x == 0).any():
        x[x == 0] = 7
    return x


def skips_a_filter(edge_attr, edge_index):
    keep = edge_index[0] != edge_index[1]
    return edge_attr.sum(0) if keep.all() else edge_attr[keep].sum(0)


def has_a_way_for_one_graph(x, batch):
    if int(batch.max()) == 0:
        return x.sum(0, keepdim=True)
    return global_add_pool(x, batch)


def only_logs(x):
    if x.abs().max() > 3 and len(x) > 30:
        logging.getLogger(__name__).debug(f"large features, up to {x.max():.1f}")
    return x + 1


def is_always_true(x, edge_index):
    return x + 1 if len(x) * len(x) + edge_index.size(1) >= len(x) else x


def has_a_float_ratio(x):
    return x[: max(1, int(0.5 * len(x)))] / float(len(x))


@pytest.mark.parametrize(
    "function",
    [
        as_advised,
        skips_no_edges,
        skips_an_empty_selection,
        skips_each_empty_type,
        skips_a_mask_that_it_makes_again,
        skips_a_filter,
        has_a_way_for_one_graph,
        only_logs,
        is_always_true,
        has_a_float_ratio,
    ],
)
def test_a_branch_that_does_not_matter_is_right_on_both_sides(function):
    module = Function(function)
    traced = module.trace()
    for sizes in [(1, 1, 0), (1, 2, 1), (1, 64, 64), (4, 9, 30)]:
        module.assert_same(traced, module.batch(*sizes, seed=1))


def asserts(edge_weight):
    assert (edge_weight >= 0).all(), "negative weights"
    return edge_weight + 1


def raises(edge_weight):
    if (edge_weight < 0).any():
        raise ValueError(f"the least weight is {edge_weight.min().item()}")
    return edge_weight + 1


def asks_a_helper(edge_weight):
    def is_bad():
        return bool(edge_weight.min() < 0)

    if is_bad():
        raise ValueError("negative weights")
    return edge_weight + 1


def raises_on_two_conditions(edge_weight):
    if edge_weight.min() < 0 and edge_weight.max() < 5:
        raise ValueError("negative weights")
    return edge_weight + 1


def compares(edge_weight):
    assert torch.equal(edge_weight, edge_weight.abs())
    return edge_weight + 1


def asserts_through_torch(edge_weight):
    torch._assert(edge_weight.min() >= 0, "negative weights")
    return edge_weight + 1


def limits_a_count(edge_weight):
    assert len(edge_weight) != 2
    return edge_weight + 1


@pytest.mark.parametrize(
    "function",
    [
        asserts,
        raises,
        asks_a_helper,
        raises_on_two_conditions,
        compares,
        asserts_through_torch,
        limits_a_count,
    ],
)
def test_a_side_that_raises_becomes_a_check(function):
    traced = Function(function).trace()
    assert traced({"edge_weight": torch.tensor([0.0, 1, 2])}).tolist() == [1, 2, 3]
    with pytest.raises(RuntimeError, match=r"the model refuses this input, at `.*edge_weight"):
        traced({"edge_weight": torch.tensor([1.0, -1])})


def test_a_branch_on_the_weights_is_fixed_with_them():
    def model(x, layer):
        for _ in range(layer.steps.item()):
            x = x * float(layer.weight[0].abs().sum()) if layer.steps > 1 else -x
        return x

    layer = nn.Linear(2, 2)
    layer.register_buffer("steps", torch.tensor(2))
    module = Function(model, layer)
    module.assert_same(module.trace(), module.batch(2, 5, 5))


def test_a_weight_that_an_input_is_written_into_is_no_longer_fixed():
    def model(x, layer):
        total = layer.bias.clone()
        total[:1].add_(x.sum())
        return x + 1 if total[0] > 0 else -x

    with pytest.raises(ExportError, match="to choose a branch"):
        Function(model, nn.Linear(2, 2)).trace()
