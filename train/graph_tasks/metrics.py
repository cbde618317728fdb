"""The metrics of the graph tasks. All but `loss`, `mae` and `rmse` are percentages."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ..task import Metrics
from .examples import Example
from .spec import TaskSpec

_HITS_AT = 50
_BACKGROUND_CLASS = "other"
_DIGITS = 5


def default_metric(spec: TaskSpec) -> str:
    """Return the metric that chooses the checkpoint where the recipe names none."""
    if spec.task == "link_prediction":
        return "auc"
    return {"class": "accuracy", "labels": "micro_f1", "value": "mae"}[spec.output]


def graph_metrics(
    spec: TaskSpec, examples: Sequence[Example], predictions: Sequence[NDArray]
) -> Metrics:
    """Score `predictions`, which hold the probabilities or values for all rows of each example."""
    masked = [rows[example.mask] for example, rows in zip(examples, predictions, strict=True)]
    predicted = np.concatenate(masked).astype(np.float64)
    y = np.concatenate([example.y for example in examples])
    if spec.output == "value":
        metrics = _regression_metrics(y, predicted)
    elif spec.output == "labels":
        metrics = _multi_label_metrics(y, predicted)
    else:
        metrics = _class_metrics(y, predicted)
        if spec.task == "link_prediction":
            metrics |= _link_metrics(y, predicted, examples[0].place)
        elif spec.task == "node_classification" and _BACKGROUND_CLASS in (spec.classes or ()):
            metrics |= _whole_class_metrics(spec, examples, masked)
    return {name: _rounded(float(value)) for name, value in metrics.items()}


def _rounded(value: float) -> float:
    """Round to five decimals, or to five significant digits if that keeps more."""
    if value == 0 or not math.isfinite(value):
        return value
    leading_zeros = max(-math.floor(math.log10(abs(value))) - 1, 0)
    return round(value, _DIGITS + leading_zeros)


def _regression_metrics(y: NDArray, predicted: NDArray) -> Metrics:
    errors = (predicted - y)[~np.isnan(y)]
    return {"mae": np.abs(errors).mean(), "rmse": np.sqrt(np.square(errors).mean())}


def _multi_label_metrics(y: NDArray, probabilities: NDArray) -> Metrics:
    is_given = ~np.isnan(y)
    y, probabilities = y[is_given], probabilities[is_given]
    of_the_truth = np.where(y == 1, probabilities, 1 - probabilities)
    return {"micro_f1": _f1(y == 1, probabilities > 0.5), "loss": _log_loss(of_the_truth)}


def _class_metrics(y: NDArray, probabilities: NDArray) -> Metrics:
    predicted = probabilities.argmax(axis=1)
    is_right = predicted == y
    recalls = [is_right[y == label].mean() for label in np.unique(y)]
    metrics = {
        "accuracy": 100 * is_right.mean(),
        "mean_recall": 100 * float(np.mean(recalls)),
        "loss": _log_loss(probabilities[np.arange(len(y)), y]),
    }
    if probabilities.shape[1] == 2:
        metrics["f1"] = _f1(y == 1, predicted == 1)
    return metrics


def _f1(is_positive: NDArray[np.bool_], is_predicted: NDArray[np.bool_]) -> float:
    true_positives = (is_positive & is_predicted).sum()
    return 200 * true_positives / max(is_positive.sum() + is_predicted.sum(), 1)


def _log_loss(probabilities_of_the_truth: NDArray) -> float:
    return -np.log(probabilities_of_the_truth.clip(min=1e-30)).mean()


def _link_metrics(y: NDArray, probabilities: NDArray, place: str) -> Metrics:
    """Return AUC, and Hits@50: the share of links that score above the 50th best non-link."""
    # The odds still tell pairs apart where the probability has rounded to 1.
    odds = probabilities[:, 1] / probabilities[:, 0].clip(min=1e-300)
    links, others = odds[y == 1], np.sort(odds[y == 0])
    if not len(links) or not len(others):
        raise InputError(f"{place}: to be scored, pairs need both links (y = 1) and others (y = 0)")
    beaten = (others.searchsorted(links, "left") + others.searchsorted(links, "right")) / 2
    metrics = {"auc": 100 * beaten.mean() / len(others)}
    if len(others) >= _HITS_AT:
        metrics[f"hits@{_HITS_AT}"] = 100 * (links > others[-_HITS_AT]).mean()
    return metrics


def _whole_class_metrics(
    spec: TaskSpec, examples: Sequence[Example], probabilities: Sequence[NDArray]
) -> Metrics:
    """Return, for each class, the share of graphs in which exactly the right nodes got it.

    This is the measure of the AGN paper's Table 2.
    """
    predicted = [rows.argmax(axis=1) for rows in probabilities]
    shares = {}
    for number, name in enumerate(spec.classes or ()):
        if name != _BACKGROUND_CLASS:
            is_exact = [
                np.array_equal(example.y == number, classes == number)
                for example, classes in zip(examples, predicted, strict=True)
            ]
            shares[f"whole_{name}"] = 100 * float(np.mean(is_exact))
    return shares | {"whole_mean": float(np.mean(list(shares.values())))}
