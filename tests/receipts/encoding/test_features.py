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


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_column_has_a_name(version):
    layout = features.layout_for(DOCUMENT, version)
    inputs = features.encode(layout, version)
    of_nodes, of_edges = features.named_features(layout, inputs["edge_index"], version)
    assert (len(of_nodes), len(of_edges)) == (
        features.node_features(version),
        features.edge_features(version),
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


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("is_term_of_item_sum", ["TEA", "CAKE"]),
        ("equals_item_sum", ["SUBTOTAL"]),
        ("is_small_term_of_a_total", ["TEA", "TAX"]),
    ],
)
def test_a_feature_of_tables_is_what_its_name_says(name, labels):
    layout = features.layout_for(DOCUMENT, 3)
    of_nodes, _ = features.named_features(layout, features.encode(layout, 3)["edge_index"], 3)
    assert [label for label, value in zip(ROWS, of_nodes[name], strict=True) if value] == labels


def test_a_later_version_only_adds_columns():
    layout = features.layout_for(DOCUMENT, 3)
    earlier, later = (features.encode(layout, version) for version in (2, 3))
    for name, array in earlier.items():
        np.testing.assert_array_equal(later[name][tuple(map(slice, array.shape))], array)
