"""Exports each case of catalogue.py both ways, and prints the table in docs/export-table.md.

    python benchmarks/export_table.py

A file is right if it matches torch to 1e-4 of the output's scale on a batch of another size and
graph count, in 20 runs on two threads. Times are for that batch on one thread.
"""

import io
import statistics
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from catalogue import MODELS, OPS, TORCH_SCATTER_OPS, Layer, make_batch
from gnnserve.export import export_model
from gnnserve.export.verification import TOLERANCE, relative_error
from gnnserve.runtime import open_session
from timing import header, interleaved, row
from workloads import WIDTH, seeded, stock_export


def named(layer: Layer) -> nn.Module:
    """The stock exporter needs `forward` to name its arguments."""
    names = ", ".join(dict.fromkeys(layer.takes))
    forward = eval(f"lambda self, {names}: self.layer({', '.join(layer.takes)})")
    module = type("Named", (nn.Module,), {"forward": forward})()
    module.layer = layer.layer
    return module.eval()


def verdict(path: Path, feed: dict[str, np.ndarray], expected: list[np.ndarray]) -> str:
    try:
        session = open_session(path, "cpu", 2)
        runs = [session.run(None, feed) for _ in range(20)]
    except Exception:
        return "fails to run"
    errors = (relative_error(a, b) for run in runs for a, b in zip(run, expected, strict=True))
    return "right" if max(errors) <= TOLERANCE else "**wrong**"


def compare(layer: Layer, folder: Path) -> tuple[str, str, dict[str, float]]:
    module = named(layer)
    example, batch = (
        layer.pick(make_batch(*size, WIDTH)) for size in ((3, 7, 20), (20, 100, 1000))
    )
    outputs, feed = module(**batch), {name: tensor.numpy() for name, tensor in batch.items()}
    expected = [t.numpy() for t in (outputs if isinstance(outputs, tuple) else [outputs])]
    paths = {"ours": export_model(module, example, folder / "ours.onnx").path}
    try:
        with redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):
            stock = verdict(stock_export(module, example, folder / "stock.onnx"), feed, expected)
    except Exception:
        stock = "refused"
    if stock in ("right", "**wrong**"):
        paths["stock"] = folder / "stock.onnx"
    sessions = {name: open_session(path, "cpu", 1) for name, path in paths.items()}
    runs = {name: lambda s=session: s.run(None, feed) for name, session in sessions.items()}
    return stock, verdict(paths["ours"], feed, expected), interleaved(runs, 0, 3)


def main() -> None:
    torch.set_num_threads(1)
    groups = {"PyG layer": {name: seeded(lambda b=b: b(WIDTH)) for name, b in MODELS.items()}}
    groups["Op"] = OPS
    if find_spec("torch_scatter"):
        groups["torch-scatter"] = TORCH_SCATTER_OPS
    ratios = []
    for title, cases in groups.items():
        header(title, "Stock", "Ours", "Stock, ms", "Ours, ms", "Times as fast")
        for name, layer in cases.items():
            with TemporaryDirectory() as folder:
                stock, ours, times = compare(layer, Path(folder))
            ratio = times["stock"] / times["ours"] if "stock" in times else ""
            ratios += [ratio] if stock == "right" else []
            row(name, stock, ours, times.get("stock", ""), times["ours"], ratio)
    print(
        f"\nOver the {len(ratios)} cases that the stock export gets right, the median ratio is "
        f"{statistics.median(ratios):.1f} and the lowest {min(ratios):.2f}."
    )


if __name__ == "__main__":
    main()
