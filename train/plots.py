"""A run's pictures: its learning curves, and which norms its AGN layers chose."""

import io
import json
import logging
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import nn

from ..model_zoo import AGN
from .run_folder import Run

log = logging.getLogger(__name__)

History = Sequence[Mapping[str, float]]
Gates = dict[str, list[dict[str, float]]]  # "nodes" or "edges", then the layer, then the norm.


def write_plots(run: Run, history: History, metric: str, model: nn.Module) -> None:
    """Write `curves.png`, and for a model that mixes norms `gates.png` and `gates.json`."""
    run.write("curves.png", _as_png(_draw_curves(history, metric)))
    gates = _mean_gates(model)
    if not gates:
        return
    run.write("gates.json", json.dumps(gates, indent=2).encode())
    run.write("gates.png", _as_png(_draw_gates(gates)))
    # A fine-tuning has to keep the norms of the run that it started from.
    if len(gates["nodes"][0]) > 2 and not run.recipe.training.start_from:
        pair = ",".join(_best_two_norms(gates))
        log.info("to train with the two norms that AGN weighs most: --set model.norm=%s", pair)


def _mean_gates(model: nn.Module) -> Gates:
    """Return the gate of each norm in each layer, averaged over the features."""
    gates: Gates = {}
    for module in model.modules():
        if isinstance(module, AGN) and len(module.norms) > 1:
            means = module.gates.detach().mean(1).tolist()
            layers = gates.setdefault("edges" if module.on_edges else "nodes", [])
            layers.append(dict(zip(module.norms, means, strict=True)))
    return gates


def _best_two_norms(gates: Gates) -> list[str]:
    """Return the norms with the largest node gates over all layers, as in the paper's Table 5."""
    layers = gates["nodes"]
    return sorted(layers[0], key=lambda norm: -sum(layer[norm] for layer in layers))[:2]


def _draw_curves(history: History, metric: str) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    curves = {"train_loss": "training loss", metric: f"validation {metric}"}
    for axes, (key, title) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes.plot([row["epoch"] for row in history], [row[key] for row in history], marker=".")
        axes.set_xlabel("epoch")
        axes.set_title(title, parse_math=False)  # A metric may be named after a user's class.
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _draw_gates(gates: Gates) -> Figure:
    """Draw a bar for each norm in each layer, as in the paper's Figure 2."""
    figure = Figure((4.5 * len(gates) + 1.5, 3.4), layout="constrained")
    panels = figure.subplots(1, len(gates), squeeze=False, sharey=True)[0]
    for axes, (side, layers) in zip(panels, gates.items(), strict=True):
        layer_numbers = np.arange(1, len(layers) + 1)
        bar_width = 0.8 / len(layers[0])
        for index, norm in enumerate(layers[0]):
            positions = layer_numbers - 0.4 + (index + 0.5) * bar_width
            axes.bar(positions, [layer[norm] for layer in layers], bar_width, label=norm)
        axes.set(xlabel="layer", xticks=layer_numbers, title=f"mean gate on {side}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def _as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
