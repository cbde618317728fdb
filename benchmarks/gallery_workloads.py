"""What each model of the gallery is timed on: one large graph, or a batch of small ones."""

from typing import Any

import torch
from torch_geometric.data import Batch as PyGBatch

from gallery import MODELS
from gnnserve.export.inputs.arguments import take_apart
from gnnserve.graphs import Batch
from gnnserve.runtime import Predictor

# The models that are run on many graphs at once. Each of the others gets one graph.
BATCH_SIZES = {
    **dict.fromkeys(("gin-virtual-node", "chemprop", "pna", "gin-mlp-head", "attentive-fp"), 64),
    **dict.fromkeys(("gps", "diffpool", "sortpool", "topk-pool", "lstm-median", "egnn"), 64),
    **dict.fromkeys(("schnet", "schnet-forces", "dimenet-triplets", "mpnn-set2set"), 32),
    **dict.fromkeys(("visnet-forces", "particlenet"), 8),
    "dgcnn": 2,
}


def draw_graphs(name: str) -> list[Any]:
    """Return the graphs that the model `name` is timed on, each as `forward` takes it."""
    return [MODELS[name].graph(seed) for seed in range(BATCH_SIZES.get(name, 1))]


def merge_for_torch(graphs: list[Any], predictor: Predictor) -> Any:
    """Return `forward`'s arguments for all the graphs at once, as a data loader would give them."""
    if len(graphs) == 1:
        return graphs[0]
    if isinstance(graphs[0], PyGBatch):
        return PyGBatch.from_data_list([graph.get_example(0) for graph in graphs])
    merged = Batch([predictor.check(graph) for graph in graphs], predictor.schema).inputs
    arguments = take_apart(graphs[0])
    tensors = {name: torch.from_numpy(array) for name, array in merged.items()}
    return arguments.build(arguments.tensors | arguments.integers | tensors)
