"""Finds the values of categorical columns, and hides some of them to train the unknown slot."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...base.errors import InputError
from ...graphs import Schema, TensorSpec
from ..recipe import Data
from .examples import Example

_MAX_CATEGORY = 2**24  # Past this, float32 no longer holds every integer.
_MAX_CATEGORY_RANGE = 2**22


def with_categories(
    schema: Schema, settings: Data, training: Sequence[Example], every: Sequence[Example]
) -> Schema:
    """Return `schema` with the values of each column that the recipe calls categorical.

    A model with a slot for unknown categories knows only those of the `training` split, since no
    other would be trained. A model without one must take those of `every` example.
    """
    inputs = dict(schema.inputs)
    listed_columns = {"x": settings.categorical, "edge_attr": settings.edge_categorical}
    for name, listed in listed_columns.items():
        if name not in inputs or not listed:
            continue
        has_slot = settings.unknown_share > 0
        known_from = training if has_slot else every
        categories = {}
        for column in (_column_number(entry, name, inputs[name]) for entry in listed):
            _check_integers(name, column, every)
            categories[column] = _distinct_values(name, column, known_from)
        inputs[name] = replace(inputs[name], categories=categories, allow_unknown=has_slot)
    return replace(schema, inputs=inputs)


def hide_categories(
    example: Example, schema: Schema, share: float, random: np.random.Generator
) -> Example:
    """Return the example with a random `share` of its categorical values made unknown."""
    changed = {}
    for name, spec in schema.inputs.items():
        if not spec.allow_unknown:
            continue
        features = example.arrays[name]
        rows, numbers = (random.random((len(features), len(spec.categories))) < share).nonzero()
        if len(rows):
            changed[name] = features.copy()
            changed[name][rows, np.array(list(spec.categories))[numbers]] = -_MAX_CATEGORY
    return replace(example, arrays=example.arrays | changed) if changed else example


def _column_number(listed: int | str, name: str, spec: TensorSpec) -> int:
    if isinstance(listed, int):
        if listed < int(spec.shape[1]):
            return listed
    else:
        column_names = [column.casefold() for column in spec.columns or ()]
        if listed.casefold() in column_names:
            return column_names.index(listed.casefold())
    raise InputError(f"the recipe lists {listed!r} as categorical, but {name} has no such column")


def _check_integers(name: str, column: int, examples: Sequence[Example]) -> None:
    for example in examples:
        values = example.arrays[name][:, column]
        invalid = (values % 1 != 0) | (np.abs(values) >= _MAX_CATEGORY)
        if invalid.any():
            row = invalid.argmax()
            raise InputError(
                f"{example.place}: {name}[{row}][{column}] is {values[row]:.7g}, "
                f"but a category is a whole number below {_MAX_CATEGORY:,}"
            )


def _distinct_values(name: str, column: int, examples: Sequence[Example]) -> list[int]:
    values = np.unique(np.concatenate([example.arrays[name][:, column] for example in examples]))
    if not len(values):
        raise InputError(f"no training graph has a row of {name}, so it has no categories")
    if np.ptp(values) >= _MAX_CATEGORY_RANGE:
        raise InputError(
            f"the categories in column {column} of {name} span more than "
            f"{_MAX_CATEGORY_RANGE:,} numbers: number them from 0"
        )
    return values.astype(np.int64).tolist()
