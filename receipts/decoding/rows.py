"""Groups cells into the rows of tables, by the model's classification of the edges between boxes.

The cells of one box start as one group. Groups are then merged along the edges, the likeliest
first, as long as no row gets two numbers in one column. So a row may wrap, have its quantity on
another line, or run over a page break.
"""

from collections import defaultdict
from itertools import pairwise
from statistics import mean

from numpy.typing import NDArray

from .cells import Cell, sigmoid
from .choice import Choice, joined

Row = dict[str, Choice]  # By column. Every row has an amount.
Group = list[Cell]

_ESSENTIAL = {"description", "amount"}
_MIN_LINK_PROBABILITY = 0.5
# A description with no amount and an amount with no description need less to be joined.
_MIN_COMPLETING_PROBABILITY = 0.02
# In a wide table, the cells of one line may be too far apart to have an edge.
_SAME_LINE_PROBABILITY = 0.4


def group_rows(cells: list[Cell], edge_index: NDArray, links: NDArray) -> dict[str, list[Row]]:
    """Return the rows of each table in reading order. `links` has a logit for each edge.

    A row whose amount has a probability under a half is only a candidate, which the sums may need.
    """
    on_one_line = [(a.box, b.box) for a, b in pairwise(cells) if a.line == b.line]
    probabilities = dict.fromkeys(on_one_line, _SAME_LINE_PROBABILITY)
    probabilities |= _link_probabilities({cell.box for cell in cells}, edge_index, links)
    tables = defaultdict(list)
    for table in dict.fromkeys(cell.table for cell in cells):
        own = [cell for cell in cells if cell.table == table]
        groups = _join_loose_neighbours(_merge(_group_by_box(own), probabilities))
        rows = [row for group in groups if "amount" in (row := _as_row(group))]
        tables[table] = sorted(rows, key=lambda row: row["amount"].start)
    return tables


def _link_probabilities(
    boxes: set[int], edge_index: NDArray, links: NDArray
) -> dict[tuple[int, int], float]:
    """Return the probability for each linked pair of `boxes`, as a mean over both directions."""
    by_pair = defaultdict(list)
    for source, target, probability in zip(
        *edge_index.tolist(), sigmoid(links).tolist(), strict=True
    ):
        if source in boxes and target in boxes:
            by_pair[min(source, target), max(source, target)].append(probability)
    return {pair: sum(both) / len(both) for pair, both in by_pair.items()}


def _group_by_box(cells: list[Cell]) -> list[Group]:
    """Return a group for each box, or several where it has a likely number twice in one column."""
    groups: list[Group] = []
    for cell in cells:
        if groups and groups[-1][0].box == cell.box and _can_merge(groups[-1], [cell]):
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return groups


def _merge(groups: list[Group], probabilities: dict[tuple[int, int], float]) -> list[Group]:
    """Merge the groups along the links between their boxes."""
    # A link joins the last group of the earlier box to the first group of the later one.
    last_of_box = {group[0].box: number for number, group in enumerate(groups)}
    first_of_box = {group[0].box: number for number, group in reversed(list(enumerate(groups)))}
    merged_into = list(range(len(groups)))

    def root(number: int) -> int:
        while merged_into[number] != number:
            number = merged_into[number]
        return number

    for (earlier, later), probability in sorted(probabilities.items(), key=lambda pair: -pair[1]):
        if probability < _MIN_COMPLETING_PROBABILITY:
            break
        if earlier not in last_of_box or later not in first_of_box:
            continue
        one, other = sorted((root(last_of_box[earlier]), root(first_of_box[later])))
        if one == other or not _can_merge(groups[one], groups[other]):
            continue
        if probability >= _MIN_LINK_PROBABILITY or _complete(groups[one], groups[other]):
            groups[one] += groups[other]
            merged_into[other] = one
    return [group for number, group in enumerate(groups) if merged_into[number] == number]


def _join_loose_neighbours(groups: list[Group]) -> list[Group]:
    """Join a lone description to the lone amount next to it. On a ticket, no edge may link them."""
    likely = [group for group in groups if _likely_columns(group) & _ESSENTIAL]
    for one, other in pairwise(likely):
        if _complete(one, other) and _can_merge(one, other):
            one += other
            other.clear()
    return [group for group in groups if group]


def _likely_columns(group: Group) -> set[str]:
    return {cell.column for cell in group if cell.choice.probability >= 0.5}


def _can_merge(one: Group, other: Group) -> bool:
    return _likely_columns(one) & _likely_columns(other) <= {"description"}


def _complete(one: Group, other: Group) -> bool:
    """Whether one group has only the description of an item, and the other only its amount."""
    first, second = (_likely_columns(group) & _ESSENTIAL for group in (one, other))
    return len(first) == len(second) == 1 and first != second


def _as_row(group: Group) -> Row:
    by_column = defaultdict(list)
    for cell in group:
        by_column[cell.column].append(cell.choice)
    row = {}
    for column, choices in by_column.items():
        best = max(choices, key=lambda choice: choice.probability)
        likely = [choice for choice in choices if choice.probability >= 0.5]
        if column == "description":
            parts = likely or [best]
            row[column] = joined(parts, mean(part.probability for part in parts))
        elif likely or column == "amount":
            row[column] = best
    return row
