"""What PyG's naming conventions say about an input."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ...graphs.schema import EDGES, NODES, PAIRS
from .arguments import Leaf

# What the rows of an array count, by its name. For an index, that is its columns.
_COUNTED = {
    **dict.fromkeys(("x", "pos", "batch", "num_nodes"), NODES),
    **dict.fromkeys(("edge_index", "edge_attr", "edge_weight", "edge_type", "num_edges"), EDGES),
    **dict.fromkeys(("pairs", "edge_label_index"), PAIRS),
}
_NODE_INDICES = ("edge_index", "pairs", "edge_label_index")


@dataclass(frozen=True)
class Convention:
    """What a leaf's path suggests.

    Attributes:
        attribute: Its own name, less any type: `x` for both `user.x` and `x_dict.user`.
        axis: What it probably lies along.
        targets: For an index, the axes that its two rows probably point into.
    """

    attribute: str
    axis: str | None = None
    targets: tuple[str, str] | None = None

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[a-z]+", self.attribute.lower()))

    @property
    def is_standard(self) -> bool:
        return self.attribute in _COUNTED


def conventions_of(leaves: Iterable[Leaf]) -> dict[str, Convention]:
    """Return the convention of each leaf, by its name."""
    leaves = list(leaves)
    edge_types = {key for leaf in leaves for key in leaf.keys if len(key.split("__")) == 3}
    node_types = {end for key in edge_types for end in key.split("__")[::2]}
    standard = [
        leaf
        for leaf in leaves
        if leaf.keys[-1] in _COUNTED and _is_untyped(leaf, node_types | edge_types)
    ]
    has_several_graphs = len({leaf.keys[:-1] for leaf in standard}) > 1
    return {
        leaf.name: _convention(leaf.keys, node_types, edge_types, has_several_graphs)
        for leaf in leaves
    }


def _is_untyped(leaf: Leaf, types: set[str]) -> bool:
    return types.isdisjoint(leaf.keys)


def _convention(
    keys: tuple[str, ...], node_types: set[str], edge_types: set[str], has_several_graphs: bool
) -> Convention:
    own_type = next((key for key in keys if key in node_types | edge_types), None)
    names = [key for key in keys if key != own_type and not key.isdigit()]
    attribute = names[-1].removesuffix("_dict") if names else ""
    counted = _COUNTED.get(attribute)
    is_index = attribute in _NODE_INDICES

    if own_type in node_types:
        return Convention(attribute, own_type)
    if own_type is not None:
        source, _, target = own_type.split("__")
        axis = f"{own_type} {PAIRS}" if counted == PAIRS else own_type
        return Convention(attribute, axis, (source, target) if is_index else None)
    if counted is None or keys[-1] != attribute:
        return Convention(attribute)
    # With two graphs among the arguments, as in matching, each has nodes of its own.
    prefix = f"{'.'.join(keys[:-1])} " if has_several_graphs and len(keys) > 1 else ""
    nodes = prefix + NODES
    return Convention(attribute, prefix + counted, (nodes, nodes) if is_index else None)
