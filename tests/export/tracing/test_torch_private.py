"""Each private name of torch still does what export needs, and is used in one file only."""

import re

import torch
from torch import nn

import toys
from gnnserve.export.tracing import torch_private

PRIVATE_IMPORT = re.compile(r"^\s*(from|import) torch\b[\w.]*(\._| import .*\b_)", re.MULTILINE)


def test_no_other_file_of_export_imports_a_private_name():
    files = (toys.ROOT / "export").rglob("*.py")
    assert [file.name for file in files if PRIVATE_IMPORT.search(file.read_text())] == [
        "torch_private.py"
    ]


def test_an_operator_has_a_name_and_a_function_has_none():
    assert torch_private.operator_name(torch.ops.aten.add) == "aten::add"
    assert torch_private.operator_name(torch.add) == ""


def test_what_a_trace_needs():
    questions = []

    def answer(symbolic, ask_torch):
        questions.append(torch_private.value_in_example(symbolic))
        return ask_torch()

    def helper(x):
        return x.sin()

    class Probe(nn.Module):
        def forward(self, x):
            torch_private.record_whole_stacks()
            torch_private.answer_questions(torch_private.shape_env_of(x), answer)
            assert not torch_private.expression_of(x.shape[0]).is_positive
            assert x.shape[0] != 0
            assert questions[-1] is True
            with torch_private.outside_the_trace():
                assert torch.ones(2).sum().item() == 2
            return helper(x)

    with torch_private.sizes_may_be_0_or_1():
        free = ({0: torch.export.Dim.AUTO},)
        program = torch.export.export(Probe(), (torch.ones(5),), dynamic_shapes=free, strict=False)
    assert any("in helper" in (node.stack_trace or "") for node in program.graph.nodes)


def test_a_write_to_a_view_changes_the_version_of_its_base():
    base = torch.zeros(3)
    before = torch_private.version_of(base)
    base[:1].add_(1)
    assert torch_private.version_of(base) > before
