"""Two exact shortcuts for one large graph of which few nodes are labelled.

On the citation networks, most of an epoch would otherwise go on zeros and on unlabelled nodes.
"""

from dataclasses import replace

import numpy as np

from ..recipe import Recipe
from .examples import Example

_MAX_SPARSE_DENSITY = 0.05


def shortcut(example: Example, recipe: Recipe) -> Example:
    """Return an example that gives the same outputs for the labelled nodes, for less work."""
    architecture = recipe.model.architecture()
    if recipe.task != "node_classification" or architecture.layer != "diag_gcn":
        return example
    sees_distant_nodes = (
        not set(architecture.norms) <= {"node"}
        or architecture.attention == "node"
        or recipe.data.random_walk
    )
    if sees_distant_nodes:
        return example

    # The last layer takes one hop, unless it is the only layer.
    hops = max(architecture.hops)
    receptive_field = max(hops * (architecture.layers - 1) + 1, hops)
    example = _drop_distant_nodes(example, receptive_field)

    x = example.arrays["x"]
    encoder_keeps_zeros = recipe.data.scaling != "standard" and not recipe.data.categorical
    is_mostly_zeros = np.count_nonzero(x) < _MAX_SPARSE_DENSITY * x.size
    return replace(example, sparse=encoder_keeps_zeros and is_mostly_zeros)


def _drop_distant_nodes(example: Example, hops: int) -> Example:
    """Drop the nodes from which no message reaches a labelled node in `hops` steps.

    The outermost nodes must keep their degrees, so one extra node stands in for all that go.
    """
    edge_index = example.arrays["edge_index"]
    source, target = edge_index
    is_kept = example.mask.copy()
    for _ in range(hops):
        is_kept[source[is_kept[target]]] = True
    stand_in = is_kept.sum()
    new_numbers = np.where(is_kept, is_kept.cumsum() - 1, stand_in)
    arrays = {
        "x": example.arrays["x"][[*np.flatnonzero(is_kept), 0]],
        "edge_index": new_numbers[edge_index[:, is_kept[target]]],
    }
    return replace(example, arrays=arrays, mask=np.append(example.mask[is_kept], False))
