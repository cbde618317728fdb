"""Exports each case of catalogue.py both ways, and prints the table in docs/export-table.md.

    python benchmarks/export_table.py

A file is right if it matches torch to 1e-4 of the output's scale on a batch of another size and
graph count, in 10 runs on two threads. Times are for that batch on one thread.
"""

import io
import statistics
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from catalogue import MODELS, OPS, TORCH_SCATTER_OPS, Layer, make_batch
from gnnserve.export import export_model
from gnnserve.export.verification.comparing import TOLERANCE, relative_error
from gnnserve.runtime import open_session
from timing import header, interleaved, row
from workloads import WIDTH, seeded, stock_export

FAILS = "fails to run"


def named(layer: Layer) -> nn.Module:
    """Return the layer as a module whose `forward` names its arguments, for the stock exporter."""
    names = ", ".join(dict.fromkeys(layer.takes))
    forward = eval(f"lambda self, {names}: self.layer({', '.join(layer.takes)})")
    module = type("Named", (nn.Module,), {"forward": forward})()
    module.layer = layer.layer
    return module.eval()


def verdict(path: Path, feed: dict[str, np.ndarray], expected: list[np.ndarray]) -> str:
    """Return whether the file is right, wrong or fails to run, over ten runs on two threads."""
    try:
        session = open_session(path, "cpu", 2)
        runs = [session.run(None, feed) for _ in range(10)]
    except Exception:
        return FAILS
    errors = (relative_error(a, b) for run in runs for a, b in zip(run, expected, strict=True))
    return "right" if max(errors) <= TOLERANCE else "**wrong**"


def export_both(layer: Layer, folder: Path) -> Callable[[], tuple[str, str, dict[str, float]]]:
    """Export with both exporters, and return a function that checks and times the two files."""
    module, (small, large) = named(layer), ((3, 7, 20), (20, 100, 1000))
    example = layer.pick(make_batch(*small, WIDTH))
    folder.mkdir()
    paths = {"ours": export_model(module, example, folder / "ours.onnx").path}
    with suppress(Exception), redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):
        paths["stock"] = stock_export(module, example, folder / "stock.onnx")

    def measure() -> tuple[str, str, dict[str, float]]:
        batch = layer.pick(make_batch(*large, WIDTH))
        outputs, feed = module(**batch), {name: tensor.numpy() for name, tensor in batch.items()}
        expected = [t.numpy() for t in (outputs if isinstance(outputs, tuple) else [outputs])]
        verdicts = {name: verdict(path, feed, expected) for name, path in paths.items()}
        sessions = {n: open_session(paths[n], "cpu", 1) for n, v in verdicts.items() if v != FAILS}
        runs = {name: partial(session.run, None, feed) for name, session in sessions.items()}
        return verdicts.get("stock", "refused"), verdicts["ours"], interleaved(runs, 0, 3)

    return measure


def main(scratch: Path) -> None:
    torch.set_num_threads(1)
    groups = {"PyG layer": {name: seeded(partial(build, WIDTH)) for name, build in MODELS.items()}}
    groups["Op"] = OPS
    if find_spec("torch_scatter"):
        groups["torch-scatter"] = TORCH_SCATTER_OPS
    exported = {
        title: {name: export_both(m, scratch / f"{title} {name}") for name, m in cases.items()}
        for title, cases in groups.items()
    }
    ratios = []
    for title, cases in exported.items():
        header(title, "Stock", "Ours", "Stock, ms", "Ours, ms", "Times as fast")
        for name, measure in cases.items():
            stock, ours, times = measure()
            ratio = times["stock"] / times["ours"] if "stock" in times else ""
            ratios += [ratio] if stock == "right" else []
            row(name, stock, ours, times.get("stock", ""), times["ours"], ratio)
    print(
        f"\nOver the {len(ratios)} cases that the stock export gets right, the median ratio is "
        f"{statistics.median(ratios):.1f} and the lowest {min(ratios):.2f}."
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
