"""Whether graphs may share a batch, and the line that is blamed when they may not."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric import utils

from catalogue import Layer, make_batch
from gnnserve.export import export_model
from gnnserve.export.inputs.signature import Signature
from gnnserve.export.tracing.torch_export import trace
from gnnserve.export.translation.registry import decompose
from gnnserve.export.verification.mixing import Mixing
from gnnserve.graphs import Schema, TensorSpec

pytestmark = pytest.mark.slow

BATCH = make_batch(3, 7, 20, 4)
SPECS = {
    "x": TensorSpec("float32", ("nodes", 4)),
    "edge_index": TensorSpec("int64", (2, "edges")),
    "batch": TensorSpec("int64", ("nodes",)),
}
TABLE = torch.randn(5000, 4)


def rank_in_graph(batch):
    sizes = utils.degree(batch, dtype=torch.long)
    return torch.arange(len(batch)) - (sizes.cumsum(0) - sizes)[batch]


def padded_mean(x, batch):
    dense, mask = utils.to_dense_batch(x, batch)
    return dense.sum(1) / mask.sum(1, keepdim=True)


MIXING = {
    "amax": lambda x, e, b: x / x.amax(0),
    "max": lambda x, e, b: x / x.long().max(),
    "softmax": lambda x, e, b: x.softmax(0),
    "cumsum": lambda x, e, b: x.cumsum(0),
    "sort": lambda x, e, b: x.sort(0).values,
    "mm": lambda x, e, b: x @ (x.T @ x),
    "select": lambda x, e, b: x - x[0],
    "div": lambda x, e, b: x / x.size(0),
    "lt": lambda x, e, b: x * (torch.arange(x.size(0)) < 10**7)[:, None],
    "eq": lambda x, e, b: x * (b == 10**5)[:, None],
    "index": lambda x, e, b: TABLE[e[0]],
    "index_select": lambda x, e, b: x.index_select(0, (x[:, 0] > 9).long()),
}
APART = [
    lambda x, e, b: pyg.global_max_pool(x, b)[b],
    lambda x, e, b: utils.softmax(x[e[0]], e[1], num_nodes=len(x)),
    lambda x, e, b: x[e[0]] * (e[0] != e[1])[:, None],
    lambda x, e, b: x.softmax(1).cumsum(1).sort(1).values,
    lambda x, e, b: TABLE[rank_in_graph(b)],
    lambda x, e, b: padded_mean(x, b),
]


def mixing_in(*functions):
    module = Layer(
        lambda *inputs: {n: f(*inputs) for n, f in enumerate(functions)}, " ".join(SPECS)
    )
    signature = Signature(Schema(SPECS, {}).inputs)
    program = decompose(trace(module, module.pick(BATCH), signature.dims))
    return Mixing(program, signature).first_fault()


@pytest.mark.parametrize("op", MIXING)
def test_the_traced_program_shows_what_mixes_graphs(op):
    reason = mixing_in(MIXING[op])
    line = MIXING[op].__code__.co_firstlineno
    assert f"test_batch_independence.py:{line}:" in reason
    assert reason.startswith(("aten.matmul" if op == "mm" else f"aten.{op}.", f"aten.{op}."))


def test_work_that_goes_graph_by_graph_is_not_taken_for_mixing():
    assert mixing_in(*APART) is None


def test_a_full_batch_shows_what_the_program_does_not(tmp_path):
    def zero_late_rows(x, edge_index):
        return torch.cat([x[:5000], 0 * x[5000:]])[edge_index[0]]

    module = Layer(zero_late_rows)
    report = export_model(module, module.pick(BATCH), tmp_path / "m.onnx")
    assert not report.mergeable and "in a full batch" in str(report)
    assert "x[5000:]" in report.merge_obstacle


def test_a_pool_and_a_head_on_integer_features_may_merge(tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = pyg.MLP([4, 8, 2])

        def forward(self, x, batch):
            return self.head(pyg.global_add_pool(x.float(), batch))

    example = {"x": (3 * BATCH["x"]).long(), "batch": BATCH["batch"]}
    assert export_model(Model(), example, tmp_path / "m.onnx").mergeable
