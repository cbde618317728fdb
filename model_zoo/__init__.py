"""Segment statistics, norms, layers and models, as plain PyTorch."""

from .backbones import Architecture
from .diag_gcn import DiagGCN
from .encoders import Columns
from .gat import GAT
from .gcn import GCN
from .graph_model import GraphModel, Problem
from .neighbours import neighbour_mean, neighbour_sum
from .field_tagger import FieldTagger
from .gated_gcn import GatedGCN, GatedGCNStack
from .norms import AGN, NORMS, EdgeAGN
from .segments import segment_max, segment_mean, segment_softmax, segment_sum, segment_variance

__all__ = [
    "AGN",
    "GAT",
    "GCN",
    "Architecture",
    "Columns",
    "DiagGCN",
    "GraphModel",
    "Problem",
    "neighbour_mean",
    "neighbour_sum",
    "NORMS",
    "EdgeAGN",
    "FieldTagger",
    "GatedGCN",
    "GatedGCNStack",
    "segment_max",
    "segment_mean",
    "segment_softmax",
    "segment_sum",
    "segment_variance",
]
