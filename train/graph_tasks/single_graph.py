"""Two exact shortcuts for one large graph of which few nodes are labelled.

On the citation networks, most of an epoch would otherwise go on zeros and on unlabelled nodes.
"""

from dataclasses import replace

import numpy as np

from ..recipe import Recipe
from .labels import Example

_SPARSE_BELOW = 0.05


def shortcut(example: Example, recipe: Recipe) -> Example:
    """An example that gives the same outputs for the labelled nodes, for less work."""
    design, data = recipe.model.architecture(), recipe.data
    local = set(design.norms) <= {"node"} and design.attention != "node" and not data.random_walk
    if recipe.task != "node_classification" or design.layer != "diag_gcn" or not local:
        return example
    hops = max(design.hops)
    example = _within_reach(example, max(hops * (design.layers - 1) + 1, hops))
    x = example.arrays["x"]
    keeps_zeros = data.scaling != "standard" and not data.categorical
    return replace(example, sparse=keeps_zeros and np.count_nonzero(x) < _SPARSE_BELOW * x.size)


def _within_reach(example: Example, hops: int) -> Example:
    """Drop the nodes that no labelled node hears from in `hops` steps.

    The outermost nodes must keep their degrees, so one extra node stands in for all that go.
    """
    source, target = example.arrays["edge_index"]
    near = example.mask.copy()
    for _ in range(hops):
        near[source[near[target]]] = True
    number = np.where(near, near.cumsum() - 1, near.sum())
    arrays = {
        "x": example.arrays["x"][[*np.flatnonzero(near), 0]],
        "edge_index": number[example.arrays["edge_index"][:, near[target]]],
    }
    return replace(example, arrays=arrays, mask=np.append(example.mask[near], False))
