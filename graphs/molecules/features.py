"""Turns a SMILES into a graph, with a node for each heavy atom and two edges for each bond.

Every feature is a category, and none depends on how the SMILES was written. A model stores the
`FEATURE_VERSION` that it was trained on, so a change here needs a new version beside this one.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from ...base.errors import InputError, ModelError, TooLargeError
from ..tensor_spec import Arrays

FEATURE_VERSION = 1
MAX_SMILES_CHARACTERS = 2000  # RDKit's search for rings can take seconds on longer ones.

COLUMNS = {
    "x": (
        *("atomic_number", "degree", "formal_charge", "hydrogens"),
        *("hybridisation", "aromatic", "ring_size", "stereo"),
    ),
    "edge_attr": ("bond_type", "conjugated", "ring_size", "stereo"),
}

# These numbers are ours, as RDKit's own may change between its releases. Anything else is 0.
_HYBRIDISATIONS = {"S": 1, "SP": 2, "SP2": 3, "SP3": 4, "SP2D": 5, "SP3D": 6, "SP3D2": 7}
_BOND_TYPES = {"SINGLE": 1, "DOUBLE": 2, "TRIPLE": 3, "AROMATIC": 4, "DATIVE": 5}
_STEREO_LABELS = {"R": 1, "S": 2, "r": 3, "s": 4, "E": 5, "Z": 6}
_MAX_RING_SIZE = 9  # Every larger ring counts as this.
_MAX_STEREO_ITERATIONS = 100_000


def featurise(smiles: Any, version: int = FEATURE_VERSION) -> Arrays:
    """Return `x`, `edge_index` and `edge_attr`, whose columns `COLUMNS` names.

    Raises:
        InputError: The SMILES cannot be read.
        ModelError: RDKit is not installed, or `version` is from a later release.
    """
    if version != FEATURE_VERSION:
        raise ModelError(f"molecule features of version {version} need a newer gnnserve")
    molecule = _parse(smiles)
    if any(mark in smiles for mark in "@/\\"):
        with suppress(RuntimeError):  # Too hard to label, so the remaining centres stay at 0.
            _rdkit().Chem.rdCIPLabeler.AssignCIPLabels(
                molecule, maxRecursiveIterations=_MAX_STEREO_ITERATIONS
            )
    rings = molecule.GetRingInfo()
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    x = np.array([_atom_features(atom, rings) for atom in atoms], dtype=np.float32)
    edge_attr = np.array([_bond_features(bond, rings) for bond in bonds], dtype=np.float32)
    edge_attr = edge_attr.reshape(len(bonds), len(COLUMNS["edge_attr"]))
    sources = [bond.GetBeginAtomIdx() for bond in bonds]
    targets = [bond.GetEndAtomIdx() for bond in bonds]
    return {
        "x": x,
        "edge_index": np.array([sources + targets, targets + sources], dtype=np.int64),
        "edge_attr": np.concatenate([edge_attr, edge_attr]),
    }


def scaffold(smiles: str) -> str:
    """Return the SMILES of the Bemis-Murcko scaffold, which is empty if there is no ring."""
    rdkit, molecule = _rdkit(), _parse(smiles)
    rdkit.Chem.RemoveStereochemistry(molecule)
    with rdkit.rdBase.BlockLogs():
        return rdkit.Chem.Scaffolds.MurckoScaffold.MurckoScaffoldSmiles(mol=molecule)


def _atom_features(atom: Any, rings: Any) -> tuple[int, ...]:
    return (
        atom.GetAtomicNum(),
        atom.GetDegree(),
        atom.GetFormalCharge(),
        atom.GetTotalNumHs(),
        _HYBRIDISATIONS.get(atom.GetHybridization().name, 0),
        atom.GetIsAromatic(),
        min(rings.MinAtomRingSize(atom.GetIdx()), _MAX_RING_SIZE),
        _stereo_label(atom),
    )


def _bond_features(bond: Any, rings: Any) -> tuple[int, ...]:
    return (
        _BOND_TYPES.get(bond.GetBondType().name, 0),
        bond.GetIsConjugated(),
        min(rings.MinBondRingSize(bond.GetIdx()), _MAX_RING_SIZE),
        _stereo_label(bond),
    )


def _stereo_label(atom_or_bond: Any) -> int:
    if not atom_or_bond.HasProp("_CIPCode"):
        return 0
    return _STEREO_LABELS.get(atom_or_bond.GetProp("_CIPCode"), 0)


def _parse(smiles: Any) -> Any:
    """Return RDKit's molecule, or raise an `InputError` that says what is wrong."""
    text = _checked_text(smiles)
    rdkit = _rdkit()
    options = rdkit.Chem.SmilesParserParams()
    options.parseName = False  # Otherwise "C CO" would be methane, with the name CO.
    with rdkit.rdBase.BlockLogs():
        molecule = rdkit.Chem.MolFromSmiles(text, options)
        if molecule is not None:
            return molecule
        options.sanitize = options.removeHs = False
        unchecked = rdkit.Chem.MolFromSmiles(text, options)
        problems = [] if unchecked is None else rdkit.Chem.DetectChemistryProblems(unchecked)
    cause = " ".join(problems[0].Message().split()) if problems else "its syntax is not valid"
    raise InputError(f"the SMILES {text!r:.80} cannot be read: {cause:.200}")


def _checked_text(smiles: Any) -> str:
    if not isinstance(smiles, str):
        raise InputError(f"smiles must be a string, not {smiles!r:.40}")
    text = smiles.strip()
    if not text:
        raise InputError("the SMILES is empty")
    if len(text) > MAX_SMILES_CHARACTERS:
        raise TooLargeError(
            f"the SMILES has {len(text):,} characters, past the limit of {MAX_SMILES_CHARACTERS:,}"
        )
    # RDKit stops at such a character without a word, and returns the molecule so far.
    if not (text.isascii() and text.isprintable()):
        odd = next(character for character in text if not " " <= character <= "~")
        raise InputError(f"the SMILES {text!r:.80} cannot be read: it holds the character {odd!r}")
    return text


def _rdkit() -> Any:
    try:
        import rdkit.Chem.rdCIPLabeler
        import rdkit.Chem.Scaffolds.MurckoScaffold
    except ModuleNotFoundError:
        raise ModelError(
            'reading SMILES needs RDKit; in the gnnserve checkout: pip install ".[chem]"'
        ) from None
    return rdkit
