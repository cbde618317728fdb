"""Chooses which of a file's columns or arrays to read, so that the others cost nothing."""

from collections.abc import Iterable

from ..graph import KEYS, PYG_PAIRS
from ..molecules import SMILES
from ..molecules.columns import id_columns, smiles_column
from ..schema import Schema

# `batch` and `ptr` are read so that a whole PyG Batch is refused, and not taken for one graph.
_COMMON_KEYS = (*KEYS, PYG_PAIRS, "batch", "batch_dict", "ptr")


def top_level_keys(schema: Schema | None) -> set[str]:
    """Return the first key of each input's name: `x_dict` for `x_dict.user`.

    A first key that all inputs share may be left out of a graph, so then the second keys count too.
    """
    if schema is None:
        return set()
    keys = {name.partition(".")[0] for name in schema.inputs}
    if len({name.partition(".")[0] for name in schema.required_inputs()}) == 1:
        keys |= {name.split(".")[1] for name in schema.inputs if "." in name}
    return keys


def select_keys(names: Iterable[str], schema: Schema | None) -> dict[str, str]:
    """Map each of `names` that a graph may need to the key that the graph has for it.

    The two differ at most in letter case, which counts only if the file has both spellings.
    A table of molecules has its own names for the SMILES and the id.
    """
    names = list(names)
    if schema and schema.molecule_features and (smiles := smiles_column(names)):
        return {smiles: SMILES} | dict.fromkeys(id_columns(names)[:1], "id")
    present = set(names)
    exact = top_level_keys(schema)
    spellings = {key.casefold(): key for key in (*_COMMON_KEYS, *sorted(exact))}
    selected = {}
    for name in names:
        first, dot, rest = name.partition(".")
        if first in exact or first in _COMMON_KEYS:
            selected[name] = name
        elif spelling := spellings.get(first.casefold()):
            key = spelling + dot + rest
            if key not in present:
                selected[name] = key
    return selected
