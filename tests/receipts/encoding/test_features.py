import numpy as np
import pytest

from gnnserve.receipts import Box, Document
from gnnserve.receipts.encoding import features

ROWS = {
    "TEA": 3,
    "CAKE": 6.5,
    "SUBTOTAL": 9.5,
    "TAX": 0.7,
    "TOTAL": 10.2,
    "CASH": 20,
    "CHANGE": 9.8,
}
DOCUMENT = Document(
    tuple(
        Box(f"{label} {amount:.2f}", (0, 30 * row, 200, 30 * row + 20))
        for row, (label, amount) in enumerate(ROWS.items())
    )
)


@pytest.mark.parametrize("version", [1, 2])
def test_every_column_has_a_name(version):
    layout = features.layout_for(DOCUMENT, version)
    inputs = features.encode(layout, version)
    of_nodes, of_edges = features.named_features(layout, inputs["edge_index"], version)
    assert (len(of_nodes), len(of_edges)) == (
        features.node_features(version),
        features.EDGE_FEATURES,
    )
    for name, columns in (("x", of_nodes), ("edge_attr", of_edges)):
        np.testing.assert_allclose(inputs[name].T, list(columns.values()), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("is_sum_of_two_before", ["SUBTOTAL", "TOTAL"]),
        ("is_cash_less_change", ["TOTAL"]),
        ("is_cash", ["CASH"]),
        ("is_multiple_of_five", ["CASH"]),
        ("has_first_words", ["TEA"]),
    ],
)
def test_a_feature_is_what_its_name_says(name, labels):
    layout = features.layout_for(DOCUMENT, 2)
    of_nodes, _ = features.named_features(layout, features.encode(layout, 2)["edge_index"], 2)
    assert [label for label, value in zip(ROWS, of_nodes[name], strict=True) if value] == labels
