"""`einsum` as transposes and matrix products.

onnxruntime's own Einsum ends the process if an axis is empty, as on a graph with no edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import onnx_ir as ir
from onnx_ir import Value

from ..nodes import Size, op, rank_of, shape_of, size_of, vector
from .products import matmul
from .reductions import total
from .table import promote, translates
from .views import diagonal


@dataclass(frozen=True)
class _Term:
    """A tensor with one label for each axis."""

    value: Value
    labels: list[str]

    def arranged(self, labels: list[str]) -> Value:
        """Return the tensor with its axes in this order. A label that it lacks has length 1."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        value = self.value if order == sorted(order) else op.Transpose(self.value, perm=order)
        missing = [axis for axis, label in enumerate(labels) if label not in self.labels]
        return op.Unsqueeze(value, missing) if missing else value


@translates("einsum")
def einsum(equation: str, operands: Sequence[Value], path: Any = None) -> Value:
    given, wanted = _parse(equation, [rank_of(operand) for operand in operands])
    sizes: dict[str, Size] = {}
    terms = [
        _simplified(promote(each), labels, sizes)
        for each, labels in zip(operands, given, strict=True)
    ]
    result = terms[0]
    for position, term in enumerate(terms[1:], start=2):
        needed = {*wanted, *(label for later in terms[position:] for label in later.labels)}
        result = _contract(result, term, needed, sizes)
    return _sum_others(result, set(wanted), sizes).arranged(wanted)


def _parse(equation: str, ranks: list[int]) -> tuple[list[list[str]], list[str]]:
    """Return the labels of each operand and of the result. An ellipsis gets numbers as labels."""
    left, arrow, right = equation.replace(" ", "").replace("...", ".").partition("->")
    parts = left.split(",")
    hidden = [rank - len(part.replace(".", "")) for part, rank in zip(parts, ranks, strict=True)]
    if not arrow:
        right = "." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))

    def labels(part: str, count: int) -> list[str]:
        before, dots, after = part.partition(".")
        return [*before, *(map(str, range(-count, 0)) if dots else ()), *after]

    given = [labels(part, count) for part, count in zip(parts, hidden, strict=True)]
    return given, labels(right, max(hidden))


def _simplified(value: Value, labels: list[str], sizes: dict[str, Size]) -> _Term:
    """Take the diagonal for a repeated label, and drop axes of length 1, which only broadcast."""
    shape = shape_of(value)
    for axis, label in enumerate(labels):
        if label in labels[:axis]:
            first = labels.index(label)
            rest = [other for other in range(len(labels)) if other not in (first, axis)]
            value = diagonal(value, 0, first, axis)
            value.shape = ir.Shape([shape[other] for other in [*rest, axis]])
            return _simplified(value, [labels[other] for other in [*rest, axis]], sizes)
    for axis, (label, size) in enumerate(zip(labels, shape, strict=True)):
        if size != 1 and label not in sizes:
            sizes[label] = size if isinstance(size, int) else size_of(value, axis)
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    kept = [label for axis, label in enumerate(labels) if axis not in ones]
    return _Term(op.Squeeze(value, ones) if ones else value, kept)


def _sum_others(term: _Term, kept: set[str], sizes: dict[str, Size]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    if not axes:
        return term
    value = op.Identity(term.value)
    lengths = [sizes[label] for label in term.labels]
    value.shape = ir.Shape([length if isinstance(length, int) else None for length in lengths])
    return _Term(promote(total(value, axes)), [label for label in term.labels if label in kept])


def _contract(a: _Term, b: _Term, needed: set[str], sizes: dict[str, Size]) -> _Term:
    """Multiply two terms, and sum over the labels that are not `needed` afterwards."""
    a = _sum_others(a, needed | set(b.labels), sizes)
    b = _sum_others(b, needed | set(a.labels), sizes)
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in needed]
    summed = [label for label in shared if label not in needed]
    rows = [label for label in a.labels if label not in shared]
    columns = [label for label in b.labels if label not in shared]
    labels = batch + rows + columns
    if not summed or not (rows or columns):  # Many tiny matrix products would be slower.
        product = op.Mul(a.arranged(labels + summed), b.arranged(labels + summed))
        return _sum_others(_Term(product, labels + summed), needed, sizes)

    def merged(group: list[str]) -> Size:
        lengths = [sizes[label] for label in group]
        return reduce(lambda first, second: first * second, lengths) if lengths else 1

    def matrices(term: _Term, first: list[str], second: list[str]) -> Value:
        shape = [*(sizes[label] for label in batch), merged(first), merged(second)]
        return op.Reshape(term.arranged(batch + first + second), vector(shape), allowzero=1)

    product = promote(matmul(matrices(a, rows, summed), matrices(b, summed, columns)))
    return _Term(
        op.Reshape(product, vector([sizes[label] for label in labels]), allowzero=1), labels
    )
