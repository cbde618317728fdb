"""What a translated file does beyond single ops: checks, recurrences, branches and long sums."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gnnserve.export import export_model
from gnnserve.graphs import InputError
from gnnserve.runtime import open_session
from gnnserve.runtime.model import Model
from op_runner import Case, Exported, difference

pytestmark = pytest.mark.slow


class Calls(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleDict(parts)

    def forward(self, x):
        return self.function(x, **self.parts)


@pytest.fixture(scope="module")
def checking_model(tmp_path_factory):
    def function(x, table):
        torch._assert_async((x[:, 0] != 77).all(), "77 isn't allowed")
        shifted = x.abs() % 4 + (x == 50) * 7 - (x == 60) * 1
        return table(shifted[:, 1]), F.one_hot(shifted[:, 2], 8), 6 // (x[:, 3] - 40)

    path = tmp_path_factory.mktemp("checks") / "m.onnx"
    export_model(Calls(function, table=nn.Embedding(10, 2)), {"x": torch.randint(4, (9, 4))}, path)
    return Model(path, "cpu", 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([77, 0, 0, 0], '77 isn"t allowed'),
        ([0, 60, 0, 0], "category -1 is not among the 10 of an embedding"),
        ([0, 0, 50, 0], "category 9 is not among the 8 of a one-hot encoding"),
        ([0, 0, 0, 40], "divided by zero"),
    ],
)
def test_what_torch_refuses_is_an_input_error(checking_model, row, message):
    checking_model.run({"x": torch.tensor([[1, 2, 3, 0]]).numpy()})
    with pytest.raises(InputError, match=message):
        checking_model.run({"x": torch.tensor([[1, 2, 3, 0], row]).numpy()})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_recurrent_layers_take_any_number_of_steps_and_of_sequences(dtype, tmp_path):
    def function(x, lstm, gru):
        over_rows, (state, cell) = lstm(x.view(-1, 2, 3))
        within_rows, last = gru(x.view(-1, 2, 3))
        return over_rows, state, cell, within_rows, last.transpose(0, 1)

    torch.manual_seed(0)
    lstm = nn.LSTM(3, 4, num_layers=2, bidirectional=True)
    gru = nn.GRU(3, 5, bias=False, batch_first=True, bidirectional=True)
    module = Calls(function, lstm=lstm, gru=gru).to(dtype)
    export_model(module, {"x": torch.randn(9, 6, dtype=dtype)}, tmp_path / "m.onnx")
    x = torch.randn(23, 6, dtype=dtype)
    results = open_session(tmp_path / "m.onnx", "cpu", 1).run(None, {"x": x.numpy()})
    for actual, expected in zip(results, module(x), strict=True):
        assert not difference(actual, expected.detach().numpy(), scale=1)


def test_both_branches_of_a_cond_are_kept(tmp_path):
    case = Case("torch.cond(x.sum() > 0, lambda v: v.log1p(), lambda v: v.sigmoid(), [x])", "0")
    exported = Exported([case], {"x": torch.ones(3)}, tmp_path / "m.onnx")
    assert not exported.faults({"x": torch.tensor([1e-9, 1, 2])})
    assert not exported.faults({"x": torch.tensor([-30.0, 1, 2])})


def test_a_sum_of_a_million_rows_keeps_its_digits(tmp_path):
    cases = [Case(call, "0") for call in ("x.sum(0)", "x.mean()", "x.cumsum(0)", "x.std(0) + 1")]
    exported = Exported(cases, {"x": torch.ones(3, 2)}, tmp_path / "m.onnx", free={"x"})
    assert not exported.faults({"x": torch.full((10**6, 2), 0.1)})


def test_an_op_that_is_not_tested_is_named(tmp_path):
    case = Case("F.interpolate(x, scale_factor=2.0).relu()", "0")
    exported = Exported([case], {"x": torch.ones(1, 2, 3)}, tmp_path / "m.onnx")
    (name,) = exported.captured.untested_ops
    assert name.startswith("upsample_nearest1d")
