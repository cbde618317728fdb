"""Times `Predictor.predict` on the gallery's models, beside PyTorch eager and `torch.compile`.

    python benchmarks/gallery_speed.py [MODEL ...] [--threads 1 2] [--csv FILE] [--keep FOLDER]

Each case is saved as soon as it is measured, and a second run measures only the cases that the CSV
file lacks. So delete that file, and the kept exports, after a change to gnnserve.

Our time covers checking, merging and splitting the graphs. The peers get theirs already merged.
"""

import argparse
import copy
import csv
import logging
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gallery import MODELS, answer
from gallery.entry import call
from gallery_workloads import draw_graphs, merge_for_torch
from gnnserve.export import export_model
from gnnserve.export.verification.comparing import TOLERANCE, relative_error
from gnnserve.runtime import Predictor
from timing import header, interleaved, machine, row

COLUMNS = ("model", "graphs", "threads", "ours_ms", "eager_ms", "torch_compile_ms", "speedup")
NOT_RUN, FAILED = "not run", "failed"
WARM_UP_RUNS = 2
# These differentiate inside `forward`, so torch cannot run them in inference mode.
_NEED_GRADIENTS = ("schnet-forces", "visnet-forces")

Case = dict[str, Any]


def exported(name: str, folder: Path) -> Path:
    """Return the model's file, which is exported unless the folder has it."""
    entry, path = MODELS[name], folder / f"{name}.onnx"
    if not path.exists():
        export_model(entry.build(), entry.example(), path, **entry.options())
    return path


def in_torch(name: str, module: Any, arguments: Any) -> Callable[[], list[Tensor]]:
    """Return a function that runs `module` on its own arguments, as some models write to them."""
    is_sparse = isinstance(arguments, dict) and any(
        isinstance(value, Tensor) and value.layout != torch.strided for value in arguments.values()
    )
    own = arguments if is_sparse else copy.deepcopy(arguments)  # deepcopy fails on CSR.

    def run() -> list[Tensor]:
        with torch.inference_mode(name not in _NEED_GRADIENTS):
            return call(module, own)

    return run


def agree(actual: list[Any], expected: list[Tensor]) -> bool:
    """Return whether each output is within export's tolerance of eager's."""
    arrays = [each.detach().numpy() if isinstance(each, Tensor) else each for each in actual]
    pairs = zip(arrays, expected, strict=True)
    return all(relative_error(array, wanted.numpy()) <= TOLERANCE for array, wanted in pairs)


def check_ours(name: str, module: nn.Module, predictor: Predictor, graphs: list[Any]) -> None:
    """Stop unless `predictor` gives for each graph what the module gives for it alone."""
    ours = zip(*(result.outputs.values() for result in predictor.predict(graphs)), strict=True)
    torchs = zip(*(answer(module, graph) for graph in graphs), strict=True)
    if not agree([*map(np.concatenate, ours)], [*map(torch.cat, torchs)]):
        raise SystemExit(f"{name}: our answer differs from eager's")


def compiled(name: str, module: nn.Module, merged: Any) -> Callable[[], Any] | None:
    """Return a run of the compiled module, or None if it fails or lacks eager's answer."""
    torch.compiler.reset()
    run = in_torch(name, torch.compile(module, dynamic=False), merged)
    try:
        return run if agree(run(), answer(module, merged)) else None
    except Exception:  # The compiler's errors share no narrower class.
        return None


def measure(name: str, threads: int, folder: Path, with_compiler: bool) -> Case:
    """Time one model. The contenders are warmed up, and then take at least three turns each."""
    torch.set_num_threads(threads)
    predictor = Predictor(exported(name, folder), "cpu", threads)
    module, graphs = MODELS[name].build().requires_grad_(False), draw_graphs(name)
    check_ours(name, module, predictor, graphs)
    merged = merge_for_torch(graphs, predictor)
    runs = {
        "ours_ms": partial(predictor.predict, graphs),
        "eager_ms": in_torch(name, module, merged),
    }
    if with_compiler and (run := compiled(name, module, merged)):
        runs["torch_compile_ms"] = run
    for run in [*runs.values()] * WARM_UP_RUNS:
        run()
    times = interleaved(runs, seconds=1.5)
    fastest_peer = min(ms for contender, ms in times.items() if contender != "ours_ms")
    figures = times | {"speedup": fastest_peer / times["ours_ms"]}
    return {
        "model": name,
        "graphs": len(graphs),
        "threads": threads,
        "torch_compile_ms": FAILED if with_compiler else NOT_RUN,
        **{column: f"{value:.4g}" for column, value in figures.items()},
        "machine": machine(),
    }


def load_cases(path: Path) -> dict[tuple[str, int], Case]:
    """Return the cases that an earlier run on this machine has saved."""
    if not path.exists():
        return {}
    with path.open(newline="") as file:
        cases = list(csv.DictReader(file))
    if any(case["machine"] != machine() for case in cases):
        raise SystemExit(f"{path} has the times of another machine: delete it, or name another")
    return {(case["model"], int(case["threads"])): case for case in cases}


def save_cases(cases: list[Case], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*COLUMNS, "machine"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(cases)


def summarise(cases: list[Case]) -> None:
    """Print our speed-ups. Only a case in which the compiler was tried has a fastest peer."""
    header("Threads", "Speed-up over", "Models", "Geometric mean", "Median", "Minimum")
    for threads in sorted({int(case["threads"]) for case in cases}):
        own = [case for case in cases if int(case["threads"]) == threads]
        speedups = {
            "eager": [float(case["eager_ms"]) / float(case["ours_ms"]) for case in own],
            "the fastest peer": [
                float(case["speedup"]) for case in own if case["torch_compile_ms"] != NOT_RUN
            ],
        }
        for peer, ratios in speedups.items():
            if ratios:
                row(threads, peer, len(ratios), geometric_mean(ratios), median(ratios), min(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--csv", type=Path, default=Path("gallery-speed.csv"), help="the cases")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exported files")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    if unknown := set(options.models) - MODELS.keys():
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)

    cases = load_cases(options.csv)
    header(*COLUMNS)
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in options.models or MODELS:
            if missing := MODELS[name].missing_packages():
                row(name, f"left out, as it needs {', '.join(missing)}")
                continue
            for threads in options.threads:
                saved = cases.get((name, threads))
                if not saved or (saved["torch_compile_ms"] == NOT_RUN and not options.no_compile):
                    cases[name, threads] = measure(name, threads, folder, not options.no_compile)
                    save_cases([*cases.values()], options.csv)
                row(*(cases[name, threads][column] for column in COLUMNS))
    summarise([*cases.values()])


if __name__ == "__main__":
    main()
