"""Decides what becomes of each integer argument: a count, an input, or frozen at its value."""

from dataclasses import dataclass, field

from ...graphs import TensorSpec
from ...graphs.schema import EDGES, GRAPHS, NODES, Role
from .axes import Axes
from .evidence import Evidence
from .guesses import Guesses

NOT_NEGATIVE = {0: 2**62}  # The limits of an integer that is an input.

# What a word in an integer's name says that it counts.
_COUNT_WORDS = {
    NODES: {"nodes", "node", "atoms", "natoms", "points", "particles", "vertices", "residues"},
    EDGES: {"edges", "edge", "bonds"},
    GRAPHS: {"graphs", "graph", "mols", "molecules", "crystals", "batch"},
}
_WIDTH_WORDS = {"dim", "features", "feats", "channels", "types", "layers", "max", "min", "per"}
_SIZE_NAMES = ("size", "sizes", "dim_size", "shape")  # These may be the length of any axis.


@dataclass
class Integers:
    """The integers that follow an axis, and those that are inputs. The others are frozen."""

    counts: dict[str, str] = field(default_factory=dict)
    specs: dict[str, TensorSpec] = field(default_factory=dict)


def bind_integers(evidence: Evidence, axes: Axes, guesses: Guesses) -> Integers:
    """Return what the integer arguments are. One that alone counts the nodes adds that axis."""
    integers = Integers()
    for name, values in evidence.integers.items():
        varies = len(set(values)) > 1
        if candidates := _axes_counted(name, evidence, axes):
            integers.counts[name] = guesses.choose(f"{name} counts", candidates)
        elif _is_size_of_new_axis(name, evidence):
            axis = evidence.conventions[name].axis or axes.unused_name(NODES, f"{name} items")
            if axis in axes.lengths:
                axis = f"{name} items"
            options = [axis] if varies else [axis, None]
            if guesses.choose(f"{name} is an input", options):
                axes.lengths[axis] = values
                integers.specs[name] = TensorSpec("int64", (), role=Role.SIZE, indexes=(axis,))
        elif varies or (
            _describes_the_graph(name, evidence) and guesses.choose("integers vary", [True, False])
        ):
            if min(values) < 0:
                integers.specs[name] = TensorSpec("int64", ())
            else:
                integers.specs[name] = TensorSpec("int64", (), limits=NOT_NEGATIVE)
    return integers


def _axes_counted(name: str, evidence: Evidence, axes: Axes) -> list[str]:
    """Return the axes whose length the integer may be, the likeliest first."""
    values, convention = evidence.integers[name], evidence.conventions[name]
    matches = axes.with_lengths(values)
    if convention.axis in matches and convention.is_standard:
        return [convention.axis]
    if _counts_samples(name, evidence) and len(set(values)) == 1:
        return []
    if convention.attribute.split("__")[-1] in _SIZE_NAMES:
        # PyG's `size` is a number of graphs in a pool, and a pair of numbers of nodes in a layer.
        is_pair = name.rpartition(".")[2].isdigit()
        likely = [a for a in matches if a != EDGES and not (is_pair and a == GRAPHS)]
        return likely[::-1] if name.endswith(".1") else likely
    if len(set(values)) > 1:
        return matches
    if convention.words & _WIDTH_WORDS:
        return []
    named = [axis for axis, words in _COUNT_WORDS.items() if convention.words & words]
    # `num_users` may count the nodes of the type `user`.
    named += [axis for axis in matches if {axis, f"{axis}s"} & convention.words]
    return [axis for axis in dict.fromkeys(named) if axis in matches]


def _is_size_of_new_axis(name: str, evidence: Evidence) -> bool:
    """Return whether indices point into something whose length only this integer gives."""
    values, convention = evidence.integers[name], evidence.conventions[name]
    if convention.attribute == "num_nodes" and evidence.leaves[name].in_data:
        return True
    is_count = convention.words & _COUNT_WORDS[NODES] and not convention.words & _WIDTH_WORDS
    varies = len(set(values)) > 1
    return (
        bool(is_count or varies)
        and values[0] in evidence.indexed_lengths()
        and not _counts_samples(name, evidence)
    )


def _counts_samples(name: str, evidence: Evidence) -> bool:
    """Return whether this is one of the counts that PyG's `NeighborLoader` adds to a graph."""
    convention = evidence.conventions[name]
    is_seed_count = convention.attribute == "batch_size" and evidence.leaves[name].in_data
    return is_seed_count or "sampled" in convention.words or "hop" in convention.words


def _describes_the_graph(name: str, evidence: Evidence) -> bool:
    return evidence.leaves[name].in_data or _counts_samples(name, evidence)
