"""Works out which inputs are indices, and which axis each one points into."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..errors import ExportError
from .axes import Axes
from .evidence import Evidence, is_integer
from .guesses import Guesses
from .observing import IndexUse

Indexes = Mapping[str, str | Sequence[str]]
Target = str | int  # An axis, or the fixed number of items that an index points into.


def given_targets(
    name: str, given: str | Sequence[str], evidence: Evidence, axes: Axes
) -> tuple[Target, ...]:
    """Return the user's `indexes` for one input, once the examples are seen to agree."""
    targets = (given,) if isinstance(given, str) else tuple(given)
    tensor = evidence.tensors[name][0]
    if not is_integer(tensor):
        raise ExportError(f"indexes names {name}, which does not hold integers")
    if len(targets) != 1 and (tensor.dim() != 2 or len(targets) != len(tensor)):
        raise ExportError(
            f"indexes gives {len(targets)} axes for {name}, whose shape is {list(tensor.shape)}: "
            "give one axis, or one for each of its rows"
        )
    for row, target in enumerate(targets):
        if target not in axes.lengths:
            raise ExportError(
                f"indexes says that {name} points into {target}, but the axes are "
                f"{', '.join(axes.lengths)}: use one of those, or name an axis {target} with dims="
            )
        if not _fits(
            _values(name, row if len(targets) > 1 else None, evidence), axes.lengths[target]
        ):
            raise ExportError(
                f"indexes says that {name} points into {target}, but in an example it holds a "
                f"value that is negative or past the last of them"
            )
    return targets


def find_targets(name: str, evidence: Evidence, axes: Axes, guesses: Guesses) -> tuple[Target, ...]:
    """Return what an input points into: one target, one for each row, or none if it is no index."""
    if not is_integer(evidence.tensors[name][0]):
        return ()
    if not evidence.is_index_by_row(name):
        target = _target(name, None, evidence, axes, guesses)
        return (target,) if isinstance(target, str) and _is_used_whole(name, evidence) else ()
    rows = range(len(evidence.tensors[name][0]))
    found = [_target(name, row, evidence, axes, guesses) for row in rows]
    targets = []
    for row, target in enumerate(found):
        if target is None:  # The module never uses this row, so it is taken to be like another.
            values = _values(name, row, evidence)
            known = [other for other in found if other is not None]
            target = next((t for t in known if _fits(values, _lengths(t, axes, values))), None)
        if target is None:
            return ()
        targets.append(target)
    return tuple(targets)


def find_limits(name: str, evidence: Evidence, last_axis_is_counted: bool) -> dict[int, int]:
    """Return the size of the table of weights that each column of an input selects from."""
    tensors = evidence.tensors[name]
    width = 1 if tensors[0].dim() < 2 or last_axis_is_counted else tensors[0].shape[-1]
    limits: dict[int, int] = {}
    for use in evidence.index_uses(name):
        if use.into_weights and use.unfiltered:
            for column in use.elements.reshape(-1, width).all(0).nonzero().flatten().tolist():
                if all(tensor.reshape(-1, width)[:, column].ge(0).all() for tensor in tensors):
                    limits[column] = min(use.length, limits.get(column, use.length))
    return dict(sorted(limits.items()))


def _target(
    name: str, row: int | None, evidence: Evidence, axes: Axes, guesses: Guesses
) -> Target | None:
    """Return what an integer input, or one `row` of it, points into. `None` means no index."""
    values = _values(name, row, evidence)
    uses = [
        use
        for use in evidence.index_uses(name)
        if not use.is_category and (row is None or use.elements[row].any())
    ]
    possible = [axis for axis, lengths in axes.lengths.items() if _fits(values, lengths)]
    suggested = _suggested_target(name, row, evidence, axes)
    lengths_used = {use.length for use in uses if not use.into_weights}
    used = [axis for axis in possible if axes.lengths[axis][0] in lengths_used]
    if suggested in possible and not any(axes.lengths[a] < axes.lengths[suggested] for a in used):
        return suggested
    if not used:
        return _fixed_target(name, row, uses, evidence)

    # An index into both `x` and `x[:targets]` has to stay within the shorter.
    shortest = axes.with_lengths(min(axes.lengths[axis] for axis in used))
    candidates = sorted(
        set(used) & set(shortest), key=lambda axis: axis in axes.dims[name].values()
    )
    request = (
        f"cannot tell what {name} points into, as there are {axes.lengths[candidates[0]][0]} "
        f"{' and '.join(candidates)} in the example: pass examples= of other sizes, or say so "
        f'with indexes={{"{name}": "{candidates[0]}"}}'
    )
    return guesses.choose(f"row {row} of {name} points into", candidates, request)


def _suggested_target(name: str, row: int | None, evidence: Evidence, axes: Axes) -> str | None:
    """Return the axis that PyG's names, or a sparse matrix's shape, say that a row points into."""
    if row is None:
        return None
    side = evidence.integers.get(f"{name.removesuffix('.indices')}.shape.{row}")
    if side is not None:
        matches = [axis for axis in axes.with_lengths(side) if axis not in axes.dims[name].values()]
        return next(iter(matches[::-1] if row else matches), None)
    targets = evidence.conventions[name].targets
    return targets[row] if targets else None


def _fixed_target(
    name: str, row: int | None, uses: list[IndexUse], evidence: Evidence
) -> int | None:
    """Return the size of the weights, or of the input of fixed shape, that a row points into."""
    side = evidence.integers.get(f"{name.removesuffix('.indices')}.shape.{row}")
    if side is not None:
        return side[0]
    input_lengths = {length for tensors in evidence.tensors.values() for length in tensors[0].shape}
    # Degrees are counted before any weights are read, in a tensor as long as those weights.
    weight_lengths = {
        use.length
        for other in evidence.tensors
        for use in evidence.index_uses(other)
        if use.into_weights
    }
    sizes = [use.length for use in uses if use.length in input_lengths | weight_lengths]
    values = _values(name, row, evidence)
    return min((size for size in sizes if _fits(values, [size] * len(values))), default=None)


def _is_used_whole(name: str, evidence: Evidence) -> bool:
    """Return whether every column is an index, and not just one among columns of features."""
    masks = [use.elements for use in evidence.index_uses(name) if not use.into_weights]
    used = torch.stack(masks).any(0)
    return used.dim() < 2 or bool(used.flatten(0, -2).any(0).all())


def _values(name: str, row: int | None, evidence: Evidence) -> list[Tensor]:
    return [tensor if row is None else tensor[row] for tensor in evidence.tensors[name]]


def _lengths(target: Target, axes: Axes, values: list[Tensor]) -> Sequence[int]:
    return axes.lengths[target] if isinstance(target, str) else [target] * len(values)


def _fits(values: list[Tensor], lengths: Sequence[int]) -> bool:
    pairs = zip(values, lengths, strict=True)
    return all(bool(((tensor >= 0) & (tensor < length)).all()) for tensor, length in pairs)
