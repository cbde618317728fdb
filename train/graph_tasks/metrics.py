"""The metrics of the graph tasks. All but `loss`, `mae`, `rmse` and `r2` are percentages."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ..task import Metrics
from .examples import Example
from .spec import TaskSpec

_HITS_AT = 50
_BACKGROUND_CLASS = "other"
_DIGITS = 5


def default_metric(spec: TaskSpec, validation: Sequence[Example], loss: str) -> str:
    """Return the metric that chooses the checkpoint where the recipe names none."""
    if spec.task == "link_prediction":
        return "auc"
    if spec.output == "value":
        return "rmse" if loss == "mse" else "mae"
    if spec.schema.molecule_features and (spec.output == "labels" or spec.size == 2):
        # Few molecules of an assay are active, so accuracy and F1 would say little.
        y = np.concatenate([example.y for example in validation])
        return "auc" if ((y == 0).any(axis=0) & (y == 1).any(axis=0)).any() else "loss"
    return "accuracy" if spec.output == "class" else "micro_f1"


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
    metrics = {"mae": np.abs(errors).mean(), "rmse": np.sqrt(np.square(errors).mean())}
    return metrics | _mean_over_targets(_r_squared, y, predicted)


def _r_squared(y: NDArray, predicted: NDArray) -> Metrics:
    """Return R² for one target, unless it is constant."""
    if len(y) == 0 or y.min() == y.max():
        return {}
    return {"r2": 1 - np.square(predicted - y).sum() / np.square(y - y.mean()).sum()}


def _multi_label_metrics(y: NDArray, probabilities: NDArray) -> Metrics:
    is_given = ~np.isnan(y)
    holds, given_probabilities = y[is_given] == 1, probabilities[is_given]
    metrics = {
        "micro_f1": _f1(holds, given_probabilities > 0.5),
        "loss": _log_loss(np.where(holds, given_probabilities, 1 - given_probabilities)),
    }
    return metrics | _mean_over_targets(_ranking_metrics, y, probabilities)


def _mean_over_targets(
    measure: Callable[[NDArray, NDArray], Metrics], y: NDArray, predicted: NDArray
) -> Metrics:
    """Measure each column on the rows where it is given, and average where that is defined."""
    values = defaultdict(list)
    for target, predictions in zip(y.T, predicted.T, strict=True):
        is_given = ~np.isnan(target)
        for name, value in measure(target[is_given], predictions[is_given]).items():
            values[name].append(value)
    return {name: float(np.mean(own)) for name, own in values.items()}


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
        metrics |= _ranking_metrics(y, _odds(probabilities))
    return metrics


def _f1(is_positive: NDArray[np.bool_], is_predicted: NDArray[np.bool_]) -> float:
    true_positives = (is_positive & is_predicted).sum()
    return 200 * true_positives / max(is_positive.sum() + is_predicted.sum(), 1)


def _log_loss(probabilities_of_the_truth: NDArray) -> float:
    return -np.log(probabilities_of_the_truth.clip(min=1e-30)).mean()


def _odds(probabilities: NDArray) -> NDArray:
    """Return the odds of class 1. They still rank rows whose probability has rounded to 1."""
    return probabilities[:, 1] / probabilities[:, 0].clip(min=1e-300)


def _ranking_metrics(y: NDArray, scores: NDArray) -> Metrics:
    """Return ROC AUC and average precision, unless `y` lacks either 0 or 1."""
    positives, negatives = np.sort(scores[y == 1]), np.sort(scores[y == 0])
    if not len(positives) or not len(negatives):
        return {}
    # For each positive, the negatives that score lower, and those that score no higher.
    lower = negatives.searchsorted(positives, "left")
    no_higher = negatives.searchsorted(positives, "right")
    auc = ((lower + no_higher) / 2).mean() / len(negatives)
    # The precision with the threshold at each positive's score.
    true_positives = len(positives) - positives.searchsorted(positives, "left")
    false_positives = len(negatives) - lower
    precisions = true_positives / (true_positives + false_positives)
    return {"auc": 100 * auc, "average_precision": 100 * precisions.mean()}


def _link_metrics(y: NDArray, probabilities: NDArray, place: str) -> Metrics:
    """Return Hits@50: the share of links that score above the 50th best of the other pairs."""
    odds = _odds(probabilities)
    links, others = odds[y == 1], np.sort(odds[y == 0])
    if not len(links) or not len(others):
        raise InputError(f"{place}: to be scored, pairs need both links (y = 1) and others (y = 0)")
    if len(others) < _HITS_AT:
        return {}
    return {f"hits@{_HITS_AT}": 100 * (links > others[-_HITS_AT]).mean()}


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
