"""Segment statistics, norms, layers and models, as plain PyTorch."""

from .field_tagger import FieldTagger
from .gated_gcn import GatedGCN, GatedGCNStack
from .norms import AGN, NORMS, EdgeAGN
from .segments import segment_max, segment_mean, segment_softmax, segment_sum, segment_variance

__all__ = [
    "AGN",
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
