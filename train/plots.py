"""A run's pictures: its learning curves, and which norms its AGN layers chose."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import nn

from ..model_zoo import AGN

Gates = dict[str, list[dict[str, float]]]


def draw_curves(history: Sequence[Mapping[str, float]], metric: str, path: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    curves = {"train_loss": "training loss", metric: f"validation {metric}"}
    for axes, (key, title) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes.plot([row["epoch"] for row in history], [row[key] for row in history], marker=".")
        axes.set(xlabel="epoch", title=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path)


def mean_gates(model: nn.Module) -> Gates:
    """Each norm's gate, averaged over the features, layer by layer, for nodes and for edges."""
    gates: Gates = {}
    for norm in model.modules():
        if isinstance(norm, AGN) and len(norm.norms) > 1:
            shares = dict(zip(norm.norms, norm.gates.detach().mean(1).tolist(), strict=True))
            gates.setdefault("edges" if norm.on_edges else "nodes", []).append(shares)
    return gates


def best_two(gates: Gates) -> list[str]:
    """The norms with the largest node gates over all layers, as in the paper's Table 5."""
    layers = gates["nodes"]
    return sorted(layers[0], key=lambda norm: -sum(layer[norm] for layer in layers))[:2]


def draw_gates(gates: Gates, path: Path) -> None:
    """The paper's Figure 2."""
    figure = Figure((4.5 * len(gates) + 1.5, 3.4), layout="constrained")
    panels = figure.subplots(1, len(gates), squeeze=False, sharey=True)[0]
    for axes, (side, layers) in zip(panels, gates.items(), strict=True):
        numbers, width = np.arange(1, len(layers) + 1), 0.8 / len(layers[0])
        for at, norm in enumerate(layers[0]):
            places = numbers - 0.4 + (at + 0.5) * width
            axes.bar(places, [layer[norm] for layer in layers], width, label=norm)
        axes.set(xlabel="layer", xticks=numbers, title=f"mean gate on {side}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path)
