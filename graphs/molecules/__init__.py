"""Molecules as graphs. RDKit, from the `[chem]` extra, is imported at the first SMILES."""

from .records import SMILES, featurised, id_of, smiles_of

__all__ = ["SMILES", "featurised", "id_of", "smiles_of"]
