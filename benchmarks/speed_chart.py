"""The README's chart: how many times as long as ours each peer takes."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from peers import PEERS

_STYLES = zip(("#8a5cc2", "#d1495b", "#e08e0b", "#1d7fc4"), "s^oD", strict=True)
_LOOKS = dict(zip(PEERS, _STYLES, strict=True))


def draw_chart(
    cases: Mapping[tuple[str, str], Mapping[str, float]], threads: int, path: Path
) -> None:
    """Save a panel for each model, with each peer's time as a multiple of ours."""
    models = list(dict.fromkeys(model for model, _ in cases))
    works = list(dict.fromkeys(work for _, work in cases))
    figure = Figure((3 + 1.15 * len(models), 3.1), layout="constrained")
    panels = figure.subplots(1, len(models), sharex=True, sharey=True, squeeze=False)[0]
    for panel, model in zip(panels, models, strict=True):
        panel.axvline(1, color="#2a9d5c", label="gnnserve")
        for peer, (colour, marker) in _LOOKS.items():
            times = [cases[model, work] for work in works]
            ratios = [ms.get(peer, float("nan")) / ms["ours"] for ms in times]
            panel.plot(ratios, works, marker, color=colour, markersize=4.5, label=peer)
        panel.set(xscale="log", xlim=(0.7, 220), ylim=(len(works) - 0.5, -0.5))
        panel.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"], fontsize=8)
        panel.set_title(model, fontsize=9)
        panel.minorticks_off()
        panel.grid(color="#e4e4e0")
    figure.supxlabel(f"Time, as a multiple of gnnserve's, with {threads} thread(s)", fontsize=10)
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=5, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gnnserve"}):
        figure.savefig(path, metadata={"Date": None})
