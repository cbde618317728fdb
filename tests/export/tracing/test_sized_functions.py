"""Functions that torch traces at one size only are traced for every size."""

import pytest
import torch
import torch.nn.functional as F
from torch_geometric.utils import subgraph

from tracing import Function


def assigned(matrix, block):
    matrix[1:, 1:] = block
    return matrix


CASES = {
    "the first row, broadcast": lambda x, edge_index: x[edge_index[0]] * x[:1],
    "the last row, broadcast": lambda x, edge_index: x[-1:] - x[edge_index[0]],
    "the first row, expanded": lambda x, edge_attr: x[0:1].expand(len(edge_attr), -1),
    "shifted rows": lambda x: torch.cat([x[:1], x[1:] - x[:-1]]),
    "assignment to a slice": lambda x: assigned(x @ x.t(), x[1:] @ x[1:].t() + 1),
    "take_along_dim": lambda x: x.take_along_dim(x.argsort(0)[:, :1], dim=0),
    "triu_indices": lambda x: torch.triu_indices(len(x), len(x), 1),
    "tril_indices": lambda x: torch.tril_indices(len(x), 3, offset=-1),
    "fill_diagonal_": lambda x: (x @ x.t()).fill_diagonal_(7),
    "combinations": lambda x: torch.combinations(x[:, 0]),
    "combinations with replacement": lambda x: torch.combinations(x[:, 0], with_replacement=True),
    "cdist": lambda x: torch.cdist(x[x[:, 0] > 0], x + 1),
    "pdist": lambda x: F.pdist(x, p=1),
    "kron": lambda x: torch.kron(x, torch.arange(3.0)),
    "multi_dot": lambda x: torch.linalg.multi_dot([x, x.t(), x]),
    "diff": lambda x: torch.diff(x, n=2, dim=0, prepend=x[:1]),
    "linspace": lambda x: torch.linspace(-1, 3, len(x)),
    "one_hot": lambda batch: F.one_hot(batch),
    "one_hot of a count": lambda batch: F.one_hot(batch, len(batch)),
    "chunk": lambda x: torch.cat([x, -x]).chunk(2)[1],
    "split": lambda x: torch.cat([x, -x, 2 * x]).split(len(x))[1],
    "max_pool1d": lambda x: F.max_pool1d(x.t(), len(x)),
    "rrelu": lambda x: F.rrelu(x),
    "sparse rows": lambda x, batch: x.relu().to_sparse().index_select(0, batch).to_dense(),
    "sparse columns": lambda x, batch: x.t().to_sparse().index_select(1, batch).to_dense(),
    "subgraph": lambda x, edge_index: subgraph(x[:, 0] > 0, edge_index, relabel_nodes=True)[0],
}


@pytest.mark.parametrize("name", CASES)
def test_gives_what_torch_gives_at_other_sizes(name):
    module = Function(CASES[name])
    traced = module.trace()
    for sizes in [(1, 1, 1), (1, 2, 3), (4, 9, 30)]:
        module.assert_same(traced, module.batch(*sizes))
