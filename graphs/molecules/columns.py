"""Chooses, by their names, the columns of a table that hold each molecule's SMILES and its id."""

import re
from collections.abc import Iterable

# In the order in which they are preferred.
SMILES_COLUMNS = (
    *("smiles", "isomeric_smiles", "isomeric smiles", "isomericsmiles"),
    *("canonical_smiles", "canonical smiles", "canonicalsmiles"),
)
_ID_PATTERNS = ("id", r".*[ _.-]id|cid", r"(.*[ _.-])?name|compound")


def smiles_column(names: Iterable[str]) -> str | None:
    """Return the one of `names` that holds SMILES, if any does."""
    by_lower_case = {name.strip().casefold(): name for name in names}
    return next((by_lower_case[name] for name in SMILES_COLUMNS if name in by_lower_case), None)


def id_columns(names: Iterable[str]) -> list[str]:
    """Return those of `names` that name molecules, best first: `id`, `mol_id`, then `name`."""
    names = list(names)
    return [
        name
        for pattern in _ID_PATTERNS
        for name in names
        if re.fullmatch(pattern, name.strip().casefold())
    ]
