"""The measures of the graph tasks. All but `loss`, `mae` and `rmse` are percentages."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from .labels import Example
from .survey import Facts

LOWER_IS_BETTER = ("loss", "mae", "rmse")
_HITS = 50
_BACKGROUND = "other"


def default_metric(facts: Facts) -> str:
    if facts.task == "link_prediction":
        return "auc"
    return {"class": "accuracy", "labels": "micro_f1", "value": "mae"}[facts.output]


def graph_metrics(
    facts: Facts, examples: Sequence[Example], outputs: Sequence[NDArray]
) -> dict[str, float]:
    """`outputs` holds each example's probabilities or values, for all of its rows."""
    outputs = [output[example.mask] for example, output in zip(examples, outputs, strict=True)]
    y, out = np.concatenate([e.y for e in examples]), np.concatenate(outputs).astype(np.float64)
    if facts.output == "value":
        metrics = {"mae": np.abs(out - y).mean(), "rmse": np.sqrt(np.square(out - y).mean())}
    elif facts.output == "labels":
        metrics = {"micro_f1": _f1(y == 1, out > 0.5), "loss": _log_loss(np.abs(1 - y - out))}
    else:
        right = out.argmax(axis=1) == y
        metrics = {
            "accuracy": 100 * right.mean(),
            "mean_recall": 100 * np.mean([right[y == label].mean() for label in np.unique(y)]),
            "loss": _log_loss(out[np.arange(len(y)), y]),
        }
        if facts.size == 2:
            metrics["f1"] = _f1(y == 1, out.argmax(axis=1) == 1)
        if facts.task == "link_prediction":
            metrics |= _ranking(out, y, examples[0].place)
        elif facts.task == "node_classification" and _BACKGROUND in (facts.classes or ()):
            metrics |= _whole_classes(facts, examples, outputs)
    return {name: round(float(value), 5) for name, value in metrics.items()}


def _f1(wanted: NDArray[np.bool_], given: NDArray[np.bool_]) -> float:
    return 200 * (wanted & given).sum() / max(wanted.sum() + given.sum(), 1)


def _log_loss(chances: NDArray) -> float:
    return -np.log(chances.clip(min=1e-30)).mean()


def _ranking(scores: NDArray, y: NDArray, place: str) -> dict[str, float]:
    """Hits@50 is the share of links that score above the 50th best of the other pairs."""
    # The odds still tell pairs apart where the probability has rounded to 1.
    odds = scores[:, 1] / scores[:, 0].clip(min=1e-300)
    links, others = odds[y == 1], np.sort(odds[y == 0])
    if not len(links) or not len(others):
        raise InputError(f"{place}: to be scored, pairs need both links (y = 1) and others (y = 0)")
    beaten = (others.searchsorted(links, "left") + others.searchsorted(links, "right")) / 2
    metrics = {"auc": 100 * beaten.mean() / len(others)}
    if len(others) >= _HITS:
        metrics[f"hits@{_HITS}"] = 100 * (links > others[-_HITS]).mean()
    return metrics


def _whole_classes(
    facts: Facts, examples: Sequence[Example], outputs: Sequence[NDArray]
) -> dict[str, float]:
    """The AGN paper's Table 2: the share of graphs with exactly the right nodes for a class."""
    guesses = [(e.y, out.argmax(axis=1)) for e, out in zip(examples, outputs, strict=True)]
    shares = {
        f"whole_{name}": 100 * float(np.mean([((y == at) == (g == at)).all() for y, g in guesses]))
        for at, name in enumerate(facts.classes or ())
        if name != _BACKGROUND
    }
    return shares | {"whole_mean": float(np.mean(list(shares.values())))}
