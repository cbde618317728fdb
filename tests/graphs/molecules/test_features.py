"""A SMILES becomes the graph that a chemist would draw, or an error that says why not."""

import subprocess
import sys

import networkx as nx
import pytest

from gnnserve.base.errors import InputError, ModelError
from gnnserve.graphs.molecules.features import COLUMNS, featurise, scaffold

Chem = pytest.importorskip("rdkit.Chem")


def as_network(smiles):
    arrays, network = featurise(smiles), nx.DiGraph()
    network.add_nodes_from((node, {"f": row}) for node, row in enumerate(arrays["x"].tolist()))
    for (u, v), row in zip(arrays["edge_index"].T, arrays["edge_attr"].tolist(), strict=True):
        network.add_edge(u, v, f=row)
    return network


def are_the_same(first, second):
    def match(a, b):
        return a == b

    return nx.is_isomorphic(as_network(first), as_network(second), match, match)


def test_the_features_of_acetate():
    arrays = featurise(" CC(=O)[O-] ")
    assert arrays["x"].tolist() == [
        [6, 1, 0, 3, 4, 0, 0, 0],
        [6, 3, 0, 0, 3, 0, 0, 0],
        [8, 1, 0, 0, 3, 0, 0, 0],
        [8, 1, -1, 0, 3, 0, 0, 0],
    ]
    assert arrays["edge_index"].tolist() == [[0, 1, 1, 1, 2, 3], [1, 2, 3, 0, 1, 1]]
    assert arrays["edge_attr"].tolist() == [[1, 0, 0, 0], [2, 1, 0, 0], [1, 1, 0, 0]] * 2


def test_a_molecule_with_no_bond():
    arrays = featurise("[Na+].[Cl-]")
    assert arrays["edge_index"].shape == (2, 0)
    assert arrays["edge_attr"].shape == (0, len(COLUMNS["edge_attr"]))


@pytest.mark.parametrize(
    "smiles", ["N[C@@H](C)C(=O)O", "C/C=C\\c1cc[nH]c1", "C1CC2CCC1C2", "O[C@H]1CC[C@@H](N)CC1"]
)
def test_the_spelling_does_not_matter(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    spellings = Chem.MolToRandomSmilesVect(molecule, 10, randomSeed=1)
    spellings.append(Chem.MolToSmiles(Chem.AddHs(molecule), kekuleSmiles=True))
    assert len(set(spellings)) > 3
    assert all(are_the_same(smiles, spelling) for spelling in spellings)


@pytest.mark.parametrize("pair", [("N[C@@H](C)O", "N[C@H](C)O"), ("C/C=C/C", "C/C=C\\C")])
def test_stereoisomers_differ(pair):
    assert not are_the_same(*pair)


@pytest.mark.parametrize(
    ("smiles", "cause"),
    [
        ("C1CC", "'C1CC' cannot be read: its syntax is not valid"),
        ("CC CO", "its syntax is not valid"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        ("CC\N{CYRILLIC CAPITAL LETTER O}", "it holds the character"),
        ("CC\nO", "it holds the character"),
        (" ", "is empty"),
        (7, "must be a string, not 7"),
        ("C" * 2001, "past the limit of 2,000"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_smiles_gets_its_cause_and_prints_nothing(smiles, cause, capfd):
    with pytest.raises(InputError, match=cause):
        featurise(smiles)
    assert capfd.readouterr() == ("", "")


def test_scaffolds():
    assert scaffold("Oc1ccccc1") == scaffold("C1=CC=CC=C1CC") == "c1ccccc1"
    assert scaffold("C1CCC[C@H]1[C@H]1CCOC1") == scaffold("C1CCCC1C1CCOC1")
    assert scaffold("CCO") == ""


def test_a_later_version_and_a_missing_rdkit_are_the_machines_fault():
    with pytest.raises(ModelError, match="version 2 need a newer gnnserve"):
        featurise("C", version=2)
    script = (
        "import sys; sys.modules['rdkit'] = None\n"
        "from gnnserve.graphs.molecules.features import featurise; featurise('C')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ModelError: reading SMILES needs RDKit" in done.stderr
