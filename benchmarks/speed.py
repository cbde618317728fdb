"""Times `Predictor.predict` against its peers, after checking that they all give the same answers.

    python benchmarks/speed.py [--work NAME ...] [--threads 1 2] [--device cuda]

The model is GatedGCN + AGN, 8 layers of 64, and times are in milliseconds.
Our time covers checking, merging and splitting the graphs. The peers get them already merged.
"""

import argparse
import os
from collections.abc import Callable
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import workloads
from gnnserve.export import export_model
from gnnserve.export.verification import relative_error
from gnnserve.runtime import Predictor, native, open_session
from timing import header, interleaved, row

os.environ["CI"] = "true"  # OpenVINO reports home on import unless it sees this.

WORK = {
    "1 receipt": lambda: workloads.receipts(1),
    "32 receipts": lambda: workloads.receipts(32),
    "128 molecules": lambda: workloads.molecules(128),
    "8 clusters": lambda: workloads.clusters(8),
    "1024 receipts": lambda: workloads.receipts(1024),
}
OURS, PLAIN = "ours", "ours, no kernels"
PEERS = ("eager", "torch.compile", "stock export", "OpenVINO")


def contenders(
    module: nn.Module, files: tuple[Path, Path], graphs: list, device: str, threads: int
) -> dict[str, Callable[[], Any]]:
    ours, stock = files
    tensors = workloads.merged(graphs)
    feed = {name: tensor.numpy() for name, tensor in tensors.items()}
    predictor, session = Predictor(ours, device, threads), open_session(stock, device, threads)
    torch.set_num_threads(threads)
    torch.compiler.reset()

    def in_torch(model: Callable[..., Tensor]) -> Callable[[], Any]:
        def run() -> Any:
            with torch.inference_mode():
                moved = {name: tensor.to(device) for name, tensor in tensors.items()}
                return model(**moved, num_graphs=len(graphs)).cpu().numpy()

        return run

    runs = {
        OURS: lambda: predictor.predict(graphs),
        "eager": in_torch(module.to(device)),
        "torch.compile": in_torch(torch.compile(module, dynamic=False)),
        "stock export": lambda: session.run(None, feed)[0],
    }
    if device == "cpu":
        with native.forcing_kernels(native.OFF):
            plain = Predictor(ours, device, threads)
        runs[PLAIN] = lambda: plain.predict(graphs)
    if device == "cpu" and find_spec("openvino"):
        import openvino

        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        compiled = openvino.compile_model(str(stock), "CPU", options)
        runs["OpenVINO"] = lambda: compiled(feed)[0]
    return runs


def check_agreement(runs: dict[str, Callable[[], Any]]) -> None:
    expected = runs["eager"]()
    for name, run in runs.items():
        actual = run()
        if name in (OURS, PLAIN):
            actual = np.concatenate([result.outputs["output"] for result in actual])
        if (error := relative_error(actual, expected)) > 1e-4:
            raise SystemExit(f"{name} differs from torch eager by {error:.1e} of the scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORK)
    parser.add_argument("--threads", nargs="+", type=int, default=[1])
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    usual = ["32 receipts", "1024 receipts"] if options.device == "cuda" else list(WORK)[:-1]
    module, example = workloads.headline_model(), workloads.merged(workloads.molecules(3))
    header("Work", "Threads", OURS, PLAIN, *PEERS, "x stock", "x fastest peer")
    with TemporaryDirectory() as folder:
        ours = export_model(module, example, Path(folder, "ours.onnx")).path
        files = ours, workloads.stock_export(module, example, Path(folder, "stock.onnx"))
        for work, threads in product(options.work or usual, options.threads):
            runs = contenders(module, files, WORK[work](), options.device, threads)
            check_agreement(runs)
            ms = interleaved(runs)
            fastest = min(ms[peer] for peer in PEERS if peer in ms)
            times = [ms.get(name, "") for name in (OURS, PLAIN, *PEERS)]
            row(work, threads, *times, ms["stock export"] / ms[OURS], fastest / ms[OURS])


if __name__ == "__main__":
    main()
