"""Graph layers, norms and whole models, as plain PyTorch.

`norms.py` has AGN, and `diag_gcn.py` has DiagGCN. Each opens with its equation.
"""

from .backbones import Architecture
from .diag_gcn import DiagGCN
from .encoders import Columns
from .field_tagger import FieldTagger
from .gat import GAT
from .gated_gcn import GatedGCN, GatedGCNStack
from .gcn import GCN
from .graph_model import GraphModel, Problem
from .neighbours import neighbour_mean, neighbour_sum
from .norms import AGN, NORMS, EdgeAGN
from .segments import segment_max, segment_mean, segment_softmax, segment_sum, segment_variance

__all__ = [
    "AGN",
    "GAT",
    "GCN",
    "NORMS",
    "Architecture",
    "Columns",
    "DiagGCN",
    "EdgeAGN",
    "FieldTagger",
    "GatedGCN",
    "GatedGCNStack",
    "GraphModel",
    "Problem",
    "neighbour_mean",
    "neighbour_sum",
    "segment_max",
    "segment_mean",
    "segment_softmax",
    "segment_sum",
    "segment_variance",
]
