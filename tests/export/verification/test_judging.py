"""The check passes what only rounds differently, and nothing else. Here torch plays the file."""

import pytest
import torch
import torch.nn.functional as F

from catalogue import Layer, make_batch
from gnnserve.export.inputs.calling import private_copy
from gnnserve.export.inputs.examples import read_examples
from gnnserve.export.inputs.inference import Hints
from gnnserve.export.inputs.planning import Planner
from gnnserve.export.inputs.trials import add_further_trials, first_trials
from gnnserve.export.verification.judging import Judge
from gnnserve.export.writing import schema_of

FLOATS = make_batch(3, 7, 20, 4)["x"]
INTEGERS = (10 * FLOATS).long()


def failed_cases(module, file, x=FLOATS):
    """Return the trials on which the answers of `file` do not pass for those of `module`."""
    torch.manual_seed(0)
    own = private_copy(Layer(module, "x"))
    trials = first_trials(next(Planner(own, read_examples(own, [{"x": x}]), Hints()).plans()))
    add_further_trials(trials)
    judge = Judge(trials, schema_of(trials, None).outputs)
    return {
        case
        for case, trial in trials.cases.items()
        if judge.objection(case, {"output": file(trial.inputs["x"]).numpy()})
    }


def norm(x):
    return x.norm(dim=1, keepdim=True)


def beside_a_price(x, column):
    return torch.cat([1e6 + 1e5 * x[:, :1], column], 1)


WRONG = {
    "rows of zeros": (lambda x: x / (norm(x) + 1e-12), lambda x: x / norm(x)),
    "rounded and repeated values": (lambda x: x.round(), lambda x: (x + 0.5).floor()),
    "features 30 times larger": (F.logsigmoid, lambda x: x.sigmoid().log()),
    "features far smaller": (lambda x: x / (norm(x) + 1e-7), lambda x: x / norm(x).clamp(1e-30)),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_fault_that_only_hard_values_show_is_found(case):
    failed = failed_cases(*WRONG[case])
    assert case in failed and "the example" not in failed


def test_a_fault_that_only_large_integers_show_is_found():
    failed = failed_cases(lambda x: x.clamp(min=0), lambda x: x.int().clamp(min=0).long(), INTEGERS)
    assert failed == {"large integers"}


@pytest.mark.parametrize(
    ("module", "file"),
    [
        (lambda x: beside_a_price(x, x[:, 1:2]), lambda x: beside_a_price(x, 1.01 * x[:, 1:2])),
        (lambda x: x - 11_000, lambda x: 1.1 * x - 11_000),
        (lambda x: F.dropout(x, 0.5) - 11_000, lambda x: x - 11_000),
        (lambda x: x.tanh(), lambda x: x.tanh() + 5e-4),
    ],
)
def test_no_other_column_or_offset_hides_an_error(module, file):
    assert "the example" in failed_cases(module, file)


WEIGHT = torch.randn(4, 300, generator=torch.Generator().manual_seed(0))
SOUND = {
    "an offset": lambda x: x @ WEIGHT.to(x) - 11_000,
    "a norm of nearly equal values": lambda x: F.layer_norm(1e-3 * x.sin() + 1.5, [4], eps=1e-12),
    "a variance that cancels": lambda x: (x * x / 3 - (x / 3**0.5) ** 2).abs().sqrt(),
    "a threshold": lambda x: (x * 0.1 * 3 > x * 0.3).to(x),
    "a column that sums to zero": lambda x: (x - x.mean(1, keepdim=True)).sum(1),
    "NaN and infinity": lambda x: x.log() + 1 / x,
    "an overflow": lambda x: (x.exp() * x.exp()) / x.exp(),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_file_that_rounds_less_than_torch_passes(name):
    assert not failed_cases(SOUND[name], lambda x: SOUND[name](x.double()).float())


def test_ties_in_a_top_k_may_be_broken_either_way():
    def last_of_equals(x):
        return 3 - x.flip(1).argsort(dim=1, descending=True, stable=True)[:, :2]

    assert not failed_cases(lambda x: x.topk(2).indices, last_of_equals)
