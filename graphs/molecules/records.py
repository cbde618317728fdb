"""Finds the SMILES in whatever a caller gives for one graph, and puts its arrays in its place."""

from collections.abc import Mapping
from typing import Any

from ...base.errors import InputError
from ..graph import Graph
from .features import featurise

SMILES = "smiles"


def smiles_of(graph: Any) -> Any:
    """Return a string itself, or else the graph's `smiles` in any letter case, or else `None`."""
    if isinstance(graph, str):
        return graph
    if isinstance(graph, Graph):
        graph = graph.extras or {}
    if not isinstance(graph, Mapping):
        return getattr(graph, SMILES, None)
    return next((value for key, value in graph.items() if str(key).casefold() == SMILES), None)


def id_of(graph: Any) -> Any:
    """Return the graph's `id`, or `None`."""
    return _entry(graph, "id")


def featurised(graph: Any, version: int) -> Any:
    """Return the id and the arrays of a molecule. A graph that has only arrays stays as it is.

    The SMILES counts even beside arrays, as those of PyG's molecules hold other features.
    """
    smiles = smiles_of(graph)
    if smiles is not None:
        return {"id": id_of(graph), **featurise(smiles, version)}
    if _entry(graph, "x") is None:
        raise InputError("smiles is missing")
    return graph


def _entry(graph: Any, key: str) -> Any:
    return graph.get(key) if isinstance(graph, Mapping) else getattr(graph, key, None)
