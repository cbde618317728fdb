"""Looks at what a graph holds beyond the model's inputs, in case the caller expects it to count."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..base.errors import InputError
from .values import as_numbers, describe_first, is_sparse

log = logging.getLogger(__name__)

_MAX_WARNINGS = 32  # A server's clients choose the keys, and must not be able to fill its log.
# Labels, masks, ids and counts often travel with a graph, and nobody takes them for inputs.
_NOT_AN_INPUT = re.compile(
    r"(^|[._])(y|labels?|targets?|masks?|ids?|idx|batch|ptr)(_dict\..*)?$|(^|\.)num_", re.IGNORECASE
)


def several_graphs_error(evidence: str) -> InputError:
    return InputError(
        f"{evidence}, so this is more than one graph. Send each graph by itself. "
        "If these are the arrays of a PyG Batch: pass its to_data_list()"
    )


def refuse_several_graphs(name: str, value: Any) -> None:
    """Raise an `InputError` if `value` is the `batch` or `ptr` of several graphs.

    A model that takes neither would otherwise answer for them as if they were one graph.
    """
    key = name.rpartition(".")[2]
    if key not in ("batch", "ptr") and not name.startswith("batch_dict."):
        return
    try:
        array = as_numbers(name, value)
    except InputError:
        return  # The key means something else to the caller.
    if array.ndim != 1 or len(array) < 2:
        return
    if key == "ptr":
        if len(array) > 2 and array[0] == 0:
            raise several_graphs_error(f"{name} has {len(array):,} entries")
    elif (differs := array != array[0]).any():
        raise several_graphs_error(describe_first(name, array, differs))


class UnusedArrays:
    """Logs one warning for each name under which an array is given that the model does not take."""

    def __init__(self) -> None:
        self._reported: set[str] = set()

    def has_reported(self, name: str) -> bool:
        return name in self._reported

    def report(self, name: str, value: Any) -> None:
        if name in self._reported or len(self._reported) >= _MAX_WARNINGS:
            return
        if _looks_like_an_input(value) and not _NOT_AN_INPUT.search(name):
            self._reported.add(name)
            log.warning("%.80r is not used: the model has no such input", name)


def _looks_like_an_input(value: Any) -> bool:
    """Whether `value` is an array that holds some number, or a node or edge type."""
    if isinstance(value, Mapping):
        return "x" in value or "edge_index" in value
    if isinstance(value, list | tuple):
        while isinstance(value, list | tuple) and value:
            value = value[0]
        if isinstance(value, int | float | np.number):
            return True
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and value.size > 0 and value.dtype.kind not in "SU"
    shape = getattr(value, "shape", ())
    return (len(shape) > 0 and 0 not in shape) or is_sparse(value)
