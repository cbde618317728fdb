"""Exported scatters against the library's own, on axes, ties and indices of every kind."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dense
from catalogue import Layer
from gnnserve.export import export_model
from gnnserve.runtime import native, open_session

KINDS = ("sum", "mean", "prod", "amax", "amin")


def wide(index, like, dim):
    return index.view([-1 if at == dim else 1 for at in range(like.dim())]).expand_as(like)


def torch_on_other_axes(x, edge_index, rows, ptr):
    index, base, source = edge_index[1], x.transpose(0, 1), rows.transpose(0, 1)
    return [
        *(
            base.scatter_reduce(1, wide(index, source, 1), source, k, include_self=False)
            for k in KINDS
        ),
        *(x.movedim(0, 2).index_reduce(-1, index, rows.movedim(0, 2), k) for k in KINDS[1:]),
        base.index_add(1, index.int(), source, alpha=-2.5),
        x[:, 0, 0].index_add(0, index, rows[:, 0, 0]),
        x.clone().scatter_(0, wide(index, rows, 0), 2.0, reduce="add"),
    ]


def torch_with_an_index_for_each_element(x, edge_index, rows, ptr):
    index = (edge_index[1].view(-1, 1, 1) + rows.abs().long()).clamp(max=x.size(0) - 1)
    return [
        *(x.scatter_reduce(0, index, rows, kind) for kind in KINDS),
        x.scatter_add(0, index[:, :1, :2], rows),
        x.scatter_add(2, x.abs().long().clamp(max=2), x),
    ]


def torch_on_other_types(x, edge_index, rows, ptr):
    index = wide(edge_index[1], rows, 0)
    return [
        x.to(dtype).scatter_reduce(0, index, rows.to(dtype), kind, include_self=own)
        for dtype, own in ((torch.int64, True), (torch.int32, False), (torch.float64, False))
        for kind in ("sum", "mean", "amax", "amin")
    ] + [torch.bincount(edge_index[1]), torch.bincount(edge_index[0], minlength=4)]


def index_put(x, edge_index, rows, ptr):
    source, target = edge_index
    dense_adjacency, columns, masked = (
        x.new_zeros(x.size(0), x.size(0)),
        x.transpose(0, 1).clone(),
        x.clone(),
    )
    masked[x[:, 0, 0] > 0] *= 2
    masked[masked < -1] = 7
    return [
        dense_adjacency.index_put((source, target), rows[:, 0, 0], accumulate=True),
        x.index_put((target - x.size(0),), rows[:, :1], accumulate=True),
        x.index_put((edge_index,), x.new_ones(()), accumulate=True),
        torch.ops.aten.index_put(columns, [None, target], rows.transpose(0, 1), True),
        torch.ops.aten.index_put(x, [target, None, source % 3], rows[:, :, 0], True),
        masked,
    ]


def segment_reduce(x, edge_index, rows, ptr):
    lengths = torch.zeros_like(x[:, 0, 0], dtype=torch.long).index_add(
        0, edge_index[1], edge_index[0] * 0 + 1
    )
    return [
        *(
            torch.segment_reduce(rows, k, lengths=lengths, unsafe=True).nan_to_num(9, 8, 7)
            for k in ("sum", "mean", "max", "min", "prod")
        ),
        *(torch.segment_reduce(x, k, offsets=ptr, initial=0.5) for k in ("sum", "mean", "max")),
        x.repeat_interleave(lengths, dim=0),
    ]


def scatter_with_ties(x, edge_index, rows, ptr):
    import torch_scatter as ts

    index, nodes = edge_index[1], x.size(0)
    return [
        *ts.scatter_max(rows, index, 0, dim_size=nodes),
        *ts.scatter_min(rows.transpose(0, 1), index, 1),
        *ts.scatter_max(rows, index, 0, out=x.clone()),
        ts.scatter_mul(rows, index, 0, out=x.clone()),
        ts.scatter_mean(rows.movedim(0, 2), index, dim_size=nodes),
        ts.scatter_logsumexp(rows, index, 0, out=x.clone()),
        ts.scatter_std(rows, wide(index, rows, 0), 0, dim_size=nodes),
    ]


def sorted_segments(x, edge_index, rows, ptr):
    import torch_scatter as ts

    index, order = edge_index[1].sort(stable=True)
    inner = ptr.clamp(1, x.size(0) - 1).clamp(max=x.size(0))
    return [
        *ts.segment_min_coo(rows[order], index, dim_size=x.size(0)),
        ts.segment_sum_coo(rows[order], index),
        ts.segment_mean_coo(rows[order], index, dim_size=x.size(0)),
        *ts.segment_max_csr(x, inner),
        ts.segment_mean_csr(x.transpose(0, 1), ptr.unsqueeze(0)),
        ts.gather_coo(x, index),
        ts.gather_csr(ts.segment_sum_csr(x, ptr), ptr),
    ]


def inputs(seed, nodes, edges):
    """Whole numbers, so that there are ties."""
    random = np.random.default_rng(seed)
    arrays = {
        "x": random.integers(-3, 3, (nodes, 2, 3)).astype(np.float32),
        "edge_index": random.integers(nodes, size=(2, edges)),
        "edge_attr": random.integers(-3, 3, (edges, 2, 3)).astype(np.float32),
        "ptr": np.sort([0, *random.integers(nodes + 1, size=3), nodes]),
    }
    return {name: torch.tensor(array) for name, array in arrays.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [
        *(torch_on_other_axes, torch_with_an_index_for_each_element, torch_on_other_types),
        *(index_put, segment_reduce, scatter_with_ties, sorted_segments),
    ],
)
def test_matches_the_library(function, tmp_path):
    if function in (scatter_with_ties, sorted_segments):
        pytest.importorskip("torch_scatter")
    module, path = Layer(function, "x edge_index edge_attr ptr"), tmp_path / "m.onnx"
    export_model(module, inputs(0, 9, 20), path)
    assert b"ScatterND" not in path.read_bytes()
    sessions = [open_session(path, "cpu", 2, kernels=kernels) for kernels in (None, native.OFF)]

    @settings(max_examples=25)
    @given(st.integers(0, 2**32 - 1), st.integers(2, 12), st.integers(1, 20))
    def check(seed, nodes, edges):
        tensors = inputs(seed, nodes, edges)
        expected = module(**tensors)
        for session in sessions:
            outputs = session.run(None, {name: tensor.numpy() for name, tensor in tensors.items()})
            for actual, wanted in zip(outputs, expected, strict=True):
                assert actual.dtype == wanted.numpy().dtype
                dense.assert_close(actual, wanted)

    check()
