import numpy as np
import pytest
from sklearn import metrics

from gnnserve.graphs import Schema
from gnnserve.train.graph_tasks.examples import Example
from gnnserve.train.graph_tasks.metrics import graph_metrics
from gnnserve.train.graph_tasks.spec import TaskSpec


def test_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    y = (random.random(400) < 0.3).astype(int)
    chance = (0.2 * y + 0.7 * random.random(400) + 0.05).round(2)
    spec = TaskSpec("link_prediction", Schema({}, {}), "class", 2, [0, 1])
    ours = graph_metrics(
        spec, [Example("", {}, np.ones(400, bool), y)], [np.stack([1 - chance, chance], 1)]
    )
    assert ours == pytest.approx(
        {
            "accuracy": 100 * metrics.accuracy_score(y, chance > 0.5),
            "mean_recall": 100 * metrics.balanced_accuracy_score(y, chance > 0.5),
            "f1": 100 * metrics.f1_score(y, chance > 0.5),
            "loss": metrics.log_loss(y, chance),
            "auc": 100 * metrics.roc_auc_score(y, chance),
            "average_precision": 100 * metrics.average_precision_score(y, chance),
            "hits@50": 100 * (chance[y == 1] > sorted(chance[y == 0])[-50]).mean(),
        },
        abs=1e-4,
    )


def scored(output, y, predicted):
    spec = TaskSpec("graph_classification", Schema({}, {}), output, predicted.shape[1], None)
    return graph_metrics(spec, [Example("", {}, np.ones(len(y), bool), y)], [predicted])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("output", "name", "reference", "scale"),
    [
        ("labels", "auc", metrics.roc_auc_score, 100),
        ("labels", "average_precision", metrics.average_precision_score, 100),
        ("value", "r2", metrics.r2_score, 1),
    ],
)
def test_means_over_targets_with_ties_and_gaps(output, name, reference, scale, seed):
    random = np.random.default_rng(seed)
    y = (random.random((60, 5)) < 0.4).astype(float)
    predicted = (0.2 * y + 0.7 * random.random(y.shape) + 0.05).round(1)
    y[:, 3], y[:, 4] = 0, np.nan  # The metric is not defined for these two.
    y[random.random(y.shape) < 0.3] = np.nan
    given = ~np.isnan(y)
    expected = np.mean([reference(y[given[:, k], k], predicted[given[:, k], k]) for k in range(3)])
    assert scored(output, y, predicted)[name] == pytest.approx(scale * expected, abs=1e-4)


def test_two_classes_have_an_auc_only_if_both_occur():
    predicted = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3]])
    assert scored("class", np.array([0, 1, 0]), predicted)["auc"] == 50
    assert "auc" not in scored("class", np.array([0, 0, 0]), predicted)
