"""Works out what each axis of the inputs counts.

The user's `dims` come first, and then PyG's names. Any other axis is matched by its length in the
examples: axes that are equally long in all of them probably count the same thing.
"""

from dataclasses import dataclass, field

from ...graphs.schema import EDGES, GRAPHS, NODES, Role
from ..errors import ExportError
from .evidence import Evidence, Lengths, is_integer
from .guesses import Guesses
from .signature import PLUS_ONE, Dims

_MIN_SQUARE = 5  # Smaller square matrices are rotations and unit cells, not adjacency matrices.


@dataclass
class Axes:
    """The counted axes of the inputs.

    Attributes:
        dims: For each input, what each of its counted axes counts.
        lengths: The length of each axis in each example.
        summaries: The inputs that hold offsets into an axis or counts of it: role and axis.
    """

    dims: dict[str, dict[int, str]] = field(default_factory=dict)
    lengths: dict[str, Lengths] = field(default_factory=dict)
    summaries: dict[str, tuple[Role, str]] = field(default_factory=dict)

    def with_lengths(self, lengths: Lengths | None) -> list[str]:
        """Return the axes that are this long in every example."""
        return [axis for axis, own in self.lengths.items() if own == lengths]

    def unused_name(self, *names: str) -> str:
        return next((name for name in names if name not in self.lengths), names[-1])


def find_axes(evidence: Evidence, given: Dims, guesses: Guesses) -> Axes:
    """Return what the axes of every tensor among the inputs count."""
    finder = _AxisFinder(evidence, guesses)
    for name, axes in given.items():
        finder.take_given(name, dict(axes))
    remaining = [name for name in evidence.tensors if name not in given]
    # An axis is named by the first input on it, so features go before indices and offsets.
    remaining.sort(key=lambda name: _order(evidence, name))
    for name in remaining:
        finder.work_out(name)
    for name in evidence.tensors:
        finder.find_summary(name)
    return finder.axes


def _order(evidence: Evidence, name: str) -> tuple[bool, ...]:
    convention, tensor = evidence.conventions[name], evidence.tensors[name][0]
    is_indexed = bool(tensor.dim()) and len(tensor) in evidence.indexed_lengths()
    return (
        convention.attribute not in ("x", "edge_index"),
        not convention.is_standard,
        convention.axis is None,
        evidence.is_integer_vector(name) and not evidence.indexed_lengths(name),
        evidence.offsets_end(name) is not None,
        is_integer(tensor),
        not is_indexed,
    )


class _AxisFinder:
    def __init__(self, evidence: Evidence, guesses: Guesses) -> None:
        self.axes = Axes()
        self._evidence = evidence
        self._guesses = guesses
        if graph_counts := evidence.graph_counts():
            self.axes.lengths[GRAPHS] = graph_counts

    def take_given(self, name: str, axes: dict[int, str]) -> None:
        if name not in self._evidence.tensors:
            known = ", ".join(self._evidence.tensors)
            raise ExportError(f"dims names {name}, which is not a tensor of the example: {known}")
        shape = self._evidence.tensors[name][0].shape
        if not all(isinstance(at, int) and -len(shape) <= at < len(shape) for at in axes):
            raise ExportError(f"{name} has the shape {list(shape)}, unfit for {axes}")
        self.axes.dims[name] = {}
        for dimension, axis in axes.items():
            self._assign(name, dimension % len(shape), axis)
        for dimension in set(range(len(shape))) - self.axes.dims[name].keys():
            if self._varies(name, dimension):
                raise ExportError(
                    f"dims fixes axis {dimension} of {name}, but its length differs between the "
                    f"examples: {list(self._evidence.lengths(name, dimension))}"
                )

    def work_out(self, name: str) -> None:
        self.axes.dims[name] = {}
        rank = self._evidence.tensors[name][0].dim()
        if rank == 0:
            return
        main = self._main_dimension(name)
        for dimension in dict.fromkeys([main, *range(rank)]):
            if dimension == main:
                axis = self._main_axis(name, main)
            else:
                axis = self._further_axis(name, dimension)
            if axis is not None:
                self._assign(name, dimension, axis)

    def find_summary(self, name: str) -> None:
        """Note if an input holds offsets into an axis, or each graph's count of its rows."""
        own = self.axes.dims[name].get(0, "")
        if own.endswith(PLUS_ONE):
            role = Role.PTR if own == GRAPHS + PLUS_ONE else Role.OFFSETS
            lengths = self._evidence.offsets_end(name)
        elif own == GRAPHS:
            role, lengths = Role.COUNTS, self._evidence.total(name)
        else:
            return
        targets = [a for a in self.axes.with_lengths(lengths) if a != own.removesuffix(PLUS_ONE)]
        if (suggested := self._evidence.conventions[name].axis) in targets:
            targets = [suggested]
        if targets:
            self.axes.summaries[name] = role, self._guesses.choose(f"{name} sums up", targets)

    def _assign(self, name: str, dimension: int, axis: str) -> None:
        extra = int(axis.endswith(PLUS_ONE))
        lengths = tuple(length - extra for length in self._evidence.lengths(name, dimension))
        earlier = self.axes.lengths.setdefault(axis.removesuffix(PLUS_ONE), lengths)
        if earlier != lengths:
            raise ExportError(
                f"{name} has {lengths[0]} {axis}, but an earlier input has {earlier[0]}; "
                "if it counts something else, say so with dims="
            )
        self.axes.dims[name][dimension] = axis

    def _varies(self, name: str, dimension: int) -> bool:
        return len(set(self._evidence.lengths(name, dimension))) > 1

    def _main_dimension(self, name: str) -> int:
        """Return the axis that an input's items lie along, which is nearly always the first."""
        if self._evidence.is_index_by_row(name):
            return 1
        shape = self._evidence.tensors[name][0].shape
        indexed = self._evidence.indexed_lengths()
        if shape[0] not in indexed and not self.axes.with_lengths(self._evidence.lengths(name, 0)):
            # A sequence of graphs on the same edges is [steps, nodes, features].
            inner = [at for at in range(1, len(shape) - 1) if shape[at] in indexed]
            varying = [at for at in range(len(shape)) if self._varies(name, at)]
            return next(iter(inner + varying), 0)
        return 0

    def _main_axis(self, name: str, dimension: int) -> str | None:
        """Return what one dimension of an input counts, or `None` if its length is fixed."""
        lengths = self._evidence.lengths(name, dimension)
        convention = self._evidence.conventions[name]
        if convention.attribute == "ptr" and self._evidence.offsets_end(name):
            return GRAPHS + PLUS_ONE
        if convention.axis and self.axes.lengths.get(convention.axis, lengths) == lengths:
            return convention.axis
        matches = self.axes.with_lengths(lengths)
        if not matches and self.axes.with_lengths(self._evidence.offsets_end(name)):
            segments = self.axes.with_lengths(tuple(length - 1 for length in lengths))
            return next(iter(segments), f"{name} segments") + PLUS_ONE

        question = f"axis {dimension} of {name} counts"
        new_axis = self._new_axis(name)
        if self._evidence.is_index_by_row(name):
            return self._guesses.choose(question, [new_axis, *matches])
        if not self._varies(name, dimension) and lengths[0] == 1:
            return self._guesses.choose(question, [*(a for a in matches if a == GRAPHS), None])
        if len(matches) > 1:
            return self._guesses.choose(
                question, matches, _request(name, dimension, matches, lengths)
            )
        is_index = bool(self._evidence.indexed_lengths(name))
        if matches:
            # In a ring there are as many edges as nodes, and `src` must not be tied to the nodes.
            points_into_itself = is_index and lengths[0] in self._evidence.indexed_lengths(name)
            apart = [new_axis] if points_into_itself else []
            return self._guesses.choose(question, [*apart, *matches])
        if is_index or new_axis == NODES or self._varies(name, dimension):
            return new_axis
        return self._guesses.choose(question, [new_axis, None])

    def _new_axis(self, name: str) -> str:
        """Return a name for an axis that this input is the first to lie along."""
        matrix = name.removesuffix(".indices").removesuffix(".values")
        if matrix in self._evidence.sparse_matrices:
            return self.axes.unused_name(EDGES, f"{matrix} entries")
        if self._evidence.is_index_by_row(name):
            return self.axes.unused_name(EDGES, f"{name} columns")
        is_typed = any(
            each.targets and NODES not in each.targets
            for each in self._evidence.conventions.values()
        )
        if is_typed:
            return f"{name} rows"
        is_index = self._evidence.indexed_lengths(name) and name not in self._evidence.batch_vectors
        return self.axes.unused_name(EDGES if is_index else NODES, f"{name} rows")

    def _further_axis(self, name: str, dimension: int) -> str | None:
        """Return what another axis than the main one counts. Most are widths, and fixed."""
        lengths = self._evidence.lengths(name, dimension)
        matches = self.axes.with_lengths(lengths)
        new_axis = self.axes.unused_name(NODES, f"{name} axis {dimension}")
        if self._varies(name, dimension):
            return self._guesses.choose(f"axis {dimension} of {name} counts", matches or [new_axis])
        if self._evidence.is_index_by_row(name):
            return None
        if dimension == 0 and lengths[0] > 1:
            return self._guesses.choose(
                f"axes of {lengths[0]} vary", [*(matches or [new_axis]), None]
            )
        is_width = self._evidence.conventions[name].is_standard and (
            dimension == self._evidence.tensors[name][0].dim() - 1
        )
        if not is_width and lengths[0] in self._square_sides():
            return self._guesses.choose(
                f"axes of {lengths[0]} vary", [*(matches or [new_axis])[:1], None]
            )
        return None

    def _square_sides(self) -> set[int]:
        """Return the sizes of the inputs that look like dense adjacency matrices."""
        return {
            tensor.shape[-1]
            for name, (tensor, *_) in self._evidence.tensors.items()
            if tensor.dim() >= 2
            and tensor.shape[-1] == tensor.shape[-2] >= _MIN_SQUARE
            and not self._evidence.conventions[name].is_standard
        }


def _request(name: str, dimension: int, matches: list[str], lengths: Lengths) -> str:
    return (
        f"cannot tell what axis {dimension} of {name} counts, as there are {lengths[0]} "
        f"{' and '.join(matches)} in the example: pass examples= of other sizes, or say so with "
        f'dims={{"{name}": {{{dimension}: "{matches[0]}"}}}}'
    )
