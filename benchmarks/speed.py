"""Times `Predictor.predict` against its peers, after checking that they all give the same answers.

    python benchmarks/speed.py [--model NAME ...] [--work NAME ...] [--threads 1 2] [--device cuda]

It prints each case, saves them all as CSV, and draws a chart.

Times are in milliseconds. Ours covers checking, merging, sorting and splitting; the peers get their
graphs already merged. All cases take over an hour on two cores.
"""

import argparse
import csv
import warnings
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import nn

import limits
import workloads
from gnnserve.export import export_model
from gnnserve.export.verification.comparing import TOLERANCE, relative_error
from gnnserve.graphs import Graph
from gnnserve.runtime import Predictor, native
from gnnserve.runtime.model import Model
from peers import PEERS, peers, taken_by
from speed_chart import draw_chart
from speed_models import HEADLINE, MODELS
from timing import header, interleaved, machine, row

WORK: dict[str, Callable[[Path | None], list[Graph]]] = {
    "1 receipt": lambda _: workloads.receipts(1),
    "32 receipts": lambda _: workloads.receipts(32),
    "128 molecules": lambda _: workloads.molecules(128),
    "8 clusters": lambda _: workloads.clusters(8),
    "Pubmed": workloads.pubmed,
    "power law": lambda _: workloads.power_law(235_868, 2_358_104),
    "1024 receipts": lambda _: workloads.receipts(1024),
}
OURS, PLAIN, STOCK = "ours", "ours, no kernels", "stock export"
_TIME_COLUMNS = {
    "ours_ms": OURS,
    "no_kernels_ms": PLAIN,
    "eager_ms": "eager",
    "torch_compile_ms": "torch.compile",
    "stock_export_ms": STOCK,
    "openvino_ms": "OpenVINO",
}

Times = dict[str, float]


@cache
def exported(name: str, features: int, folder: Path) -> tuple[nn.Module, Path, Path]:
    """The module, our file and the stock exporter's. Files already in the folder are kept."""
    module = workloads.seeded(lambda: MODELS[name][1](features))
    example = taken_by(module, workloads.merged(workloads.molecules(3)))
    example["x"] = torch.randn(len(example["x"]), features)
    ours, stock = (folder / f"{whose}{name}{features}.onnx" for whose in ("", "stock "))
    if not ours.exists():
        export_model(module, example, ours)
    if not stock.exists():
        workloads.stock_export(module, example, stock)
    return module, ours, stock


def race(contenders: dict[str, Callable[[], Callable[[], Any]]]) -> Times:
    """A peer whose answer is not eager's gets no time. If ours is not, the benchmark stops."""
    runs, expected = {}, None
    for name, set_up in contenders.items():
        run = set_up()
        answer = run()  # This also warms it up, and makes torch.compile compile.
        if name in (OURS, PLAIN):
            answer = np.concatenate([result.outputs["output"] for result in answer])
        expected = answer if expected is None else expected
        if (error := relative_error(answer, expected)) > TOLERANCE:
            if name in (OURS, PLAIN):
                raise SystemExit(f"{name} differs from torch eager by {error:.1e} of the scale")
        else:
            runs[name] = run
    times = interleaved(runs, seconds=1.5)
    return times | {"eager": min(times["eager"], times.get("eager, CSR", np.inf))}


def predicting(model: Path, graphs: list[Graph], device: str, threads: int, kernels: str) -> Any:
    return partial(Predictor(Model(model, device, threads, kernels=kernels)).predict, graphs)


def run_case(name: str, graphs: list[Graph], threads: int, device: str, folder: Path) -> Times:
    module, ours, stock = exported(name, graphs[0].x.shape[1], folder)
    tensors, on_cpu = workloads.merged(graphs), device == "cpu"
    contenders: dict[str, Any] = peers(module, stock, tensors, device, threads)
    contenders[PLAIN] = partial(predicting, ours, graphs, device, threads, native.OFF)
    kernels = native.chosen_kernels() if on_cpu else native.CUDA
    times = race(contenders | {OURS: partial(predicting, ours, graphs, device, threads, kernels)})
    times["fastest"] = min(times[peer] for peer in PEERS if peer in times)
    if on_cpu:
        times["limit"] = limits.least_time(
            module, MODELS[name][0], taken_by(module, tensors), threads
        )
    if on_cpu and threads == 1:
        times["peak"] = limits.peak_megabytes(ours, graphs)
    return times


def as_record(case: tuple[str, str, int], ms: Times) -> dict[str, Any]:
    """Return one case as a row of the CSV file. What was not measured is left empty."""

    def over_ours(key: str) -> float | None:
        return ms[key] / ms[OURS] if key in ms else None

    figures = {column: ms.get(contender) for column, contender in _TIME_COLUMNS.items()} | {
        "speedup_over_stock": over_ours(STOCK),
        "speedup_over_fastest_peer": over_ours("fastest"),
        "share_of_limit": over_ours("limit"),
        "peak_mb": ms.get("peak"),
    }
    rounded = {
        column: "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"
        for column, value in figures.items()
    }
    return dict(zip(("model", "work", "threads"), case, strict=True)) | rounded


def save_cases(cases: dict[tuple[str, str, int], Times], device: str, path: Path) -> None:
    """Write the file afresh, so that it never mixes two runs or two machines."""
    name = torch.cuda.get_device_name() if device == "cuda" else machine()
    records = [as_record(case, ms) | {"machine": name} for case, ms in cases.items()]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)


def summarise(cases: dict[tuple[str, str, int], Times]) -> None:
    header(
        "Threads",
        "Over the fastest peer: geometric mean",
        "minimum",
        "With no kernels, over the stock export: geometric mean",
        "minimum",
        "GEMM GFLOP/s",
        "Copy GB/s",
    )
    for threads in sorted({case[2] for case in cases}):
        own = [ms for case, ms in cases.items() if case[2] == threads]
        leads = [ms["fastest"] / ms[OURS] for ms in own]
        plain = [ms[STOCK] / ms[PLAIN] for ms in own if STOCK in ms]
        rates = limits.gemm_rate(threads) / 1e6, limits.bandwidth(threads) / 1e6
        row(threads, geometric_mean(leads), min(leads), geometric_mean(plain), min(plain), *rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=MODELS)
    parser.add_argument("--work", nargs="+", choices=WORK)
    parser.add_argument("--threads", nargs="+", type=int)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--planetoid", type=Path, help="PubMed's folder; else a graph of its sizes")
    parser.add_argument("--chart", type=Path, default=Path("speed.svg"), help="where to draw")
    parser.add_argument("--csv", type=Path, default=Path("speed.csv"), help="where to save cases")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exported files")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    on_cpu = options.device == "cpu"
    models = options.model or (list(MODELS) if on_cpu else [HEADLINE])
    works = options.work or (list(WORK)[:-1] if on_cpu else ["32 receipts", "1024 receipts"])
    graphs = {
        work: [*map(workloads.without_loops, WORK[work](options.planetoid))] for work in works
    }
    cases = {}
    with TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        for name, work, threads in product(models, works, options.threads or [1, 2][: 1 + on_cpu]):
            ms = run_case(name, graphs[work], threads, options.device, folder)
            record = as_record((name, work, threads), ms)
            if not cases:
                header(*record)
            row(*record.values())
            cases[name, work, threads] = ms
            save_cases(cases, options.device, options.csv)
    if on_cpu:
        summarise(cases)
    fewest = min(threads for _, _, threads in cases)
    draw_chart(
        {case[:2]: ms for case, ms in cases.items() if case[2] == fewest}, fewest, options.chart
    )


if __name__ == "__main__":
    main()
