"""Each private name of torch still does what export needs, and is used in one file only."""

import torch
from torch import nn

from gnnserve.export.tracing import torch_private


def test_an_operator_has_a_name_and_a_function_has_none():
    assert torch_private.operator_name(torch.ops.aten.add) == "aten::add"
    assert torch_private.operator_name(torch.add) == ""


def test_what_a_trace_needs():
    symbols = []

    def helper(x):
        return x.sin()

    class Probe(nn.Module):
        def forward(self, x):
            torch_private.record_whole_stacks()
            return helper(x)

    with torch_private.sizes_may_be_0_or_1():
        free = ({0: torch.export.Dim.AUTO},)
        program = torch.export.export(Probe(), (torch.ones(5),), dynamic_shapes=free, strict=False)
    assert torch_private.shape_env_of(program).X.lower == 0
    assert any("in helper" in (node.stack_trace or "") for node in program.graph.nodes)
