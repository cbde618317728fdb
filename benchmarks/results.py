"""Trains the papers' experiments, and prints the table in docs/results.md.

    python benchmarks/results.py --data DATA [GROUP ...]

DATA holds the folders planetoid, sroie, zinc, mnist, cifar10 and coauthors. Runs are kept under
--runs, and one that has finished is not trained again.
"""

import argparse
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gnnserve.train.evaluation import evaluate
from gnnserve.train.recipe import load_recipe
from gnnserve.train.torch_setup import tune_process
from gnnserve.train.training import train

NORMS = ("none", "node", "adjacency", "graph", "batch", "agn")
SEEDS = (41, 95, 35, 12, 1, 2, 3, 4, 5, 6)


@dataclass(frozen=True)
class Experiment:
    name: str
    recipe: str
    data: str | None
    metric: str
    overrides: Sequence[str] = ()
    paper: float | str = ""
    seeds: int = 1


def short(epochs: int, *more: str, batch_size: int = 32) -> list[str]:
    """Return the overrides for a short run.

    The papers train for hours on a GPU. A cosine schedule gets most of the way in minutes.
    """
    settings = {"schedule": "cosine", "learning_rate": 3e-3, "clip": 2.0, "patience": 1000}
    settings |= {"epochs": epochs, "batch_size": batch_size}
    return [*(f"training.{key}={value}" for key, value in settings.items()), *more]


def with_baseline(
    recipe: str, data: str | None, metric: str, overrides: list[str], paper: float | str
) -> list[Experiment]:
    """Return an experiment, and the same one with a model that sees no edges."""
    blind = [*overrides, "model.layer=mlp"]
    return [
        Experiment(recipe, recipe, data, metric, overrides, paper),
        Experiment(f"{recipe}, no edges", recipe, data, metric, blind),
    ]


BATCH_WISE = "model.norm=batch"
GROUPS = {
    "citations": [
        Experiment(f"diaggcn-{name}", f"diaggcn-{name}", "planetoid", "accuracy", (), paper, 10)
        for name, paper in (("cora", 83.6), ("citeseer", 73.2), ("pubmed", 79.1))
    ],
    "citeseer-tuned": [
        Experiment(
            "diaggcn-citeseer, weight decay 1e-3",
            "diaggcn-citeseer",
            "planetoid",
            "accuracy",
            ["training.weight_decay=1e-3"],
            seeds=10,
        )
    ],
    "cluster": [
        Experiment(
            f"cluster, gcn, {norm}",
            "cluster",
            None,
            "mean_recall",
            short(2, "model.layer=gcn", f"model.norm={norm}", batch_size=16),
            paper,
        )
        for norm, paper in zip(NORMS, (54.2, 57.0, 58.7, 67.0, 54.3, 67.4), strict=True)
    ],
    "boxes": [
        Experiment(
            f"sroie-boxes, {norm}",
            "sroie-boxes",
            "sroie",
            "whole_mean",
            [f"model.norm={norm}"],
            paper,
        )
        for norm, paper in zip(NORMS, (92.0, 94.0, 84.6, 96.2, 94.8, 95.1), strict=True)
    ],
    "zinc": [
        Experiment(
            "zinc, batch", "zinc", "zinc", "mae", short(50, BATCH_WISE, batch_size=64), 0.431
        ),
        Experiment("zinc-best", "zinc-best", "zinc", "mae"),
    ],
    "others": [
        *with_baseline(
            "pattern",
            None,
            "mean_recall",
            short(1, "data.share=0.3", "model.width=32", "model.norm=graph", batch_size=2),
            85.1,
        ),
        *with_baseline(
            "tsp",
            None,
            "f1",
            short(15, "data.share=0.02", "model.width=32", "model.norm=graph", batch_size=1),
            80.6,
        ),
        *with_baseline("mnist", "mnist", "accuracy", short(6, "data.share=0.1", BATCH_WISE), 97.5),
        *with_baseline(
            "cifar10", "cifar10", "accuracy", short(5, "data.share=0.4", BATCH_WISE), 67.8
        ),
        *with_baseline(
            "collab",
            "coauthors",
            "hits@50",
            short(
                15,
                *("data.categorical=[0]", "model.layer=gcn", "model.norm=graph"),
                "training.learning_rate=1e-2",
            ),
            "",
        ),
        *with_baseline(
            "diaggcn-ppi",
            None,
            "micro_f1",
            short(8, "data.source=communities", "model.width=128", batch_size=2),
            "",
        ),
    ],
}


def measure(experiment: Experiment, seed: int, data: Path, runs: Path) -> dict[str, float]:
    """Return the test metrics of one run, with its epochs and CPU time. Train it if need be."""
    folder = runs / f"{experiment.name.replace(', ', '-').replace(' ', '-')}-{seed}"
    kept = folder / "test.json"
    if not kept.exists():
        # The papers' models have no slot for unknown categories.
        overrides = ["data.unknown_share=0", *experiment.overrides, f"training.seed={seed}"]
        recipe = load_recipe(experiment.recipe, overrides)
        root = data / experiment.data if experiment.data else None
        train(recipe, root, folder, resume=True, threads=1)
        history = [json.loads(row) for row in (folder / "metrics.jsonl").read_text().splitlines()]
        cost = {"epochs": len(history), "minutes": sum(r["cpu_seconds"] for r in history) / 60}
        kept.write_text(json.dumps(evaluate(folder, root, threads=1).metrics | cost))
    return json.loads(kept.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=Path, default=Path("runs/results"))
    options = parser.parse_args()
    tune_process()
    print("| Run | Test metric | Ours | Paper | Seeds | Epochs | CPU-minutes a run |")
    print("| --- " * 7 + "|")
    for experiment in (e for group in options.groups or GROUPS for e in GROUPS[group]):
        seeds = SEEDS[: experiment.seeds]
        results = [measure(experiment, seed, options.data, options.runs) for seed in seeds]
        mean = {key: statistics.mean(result[key] for result in results) for key in results[0]}
        ours = f"{mean[experiment.metric]:.{3 if experiment.metric == 'mae' else 1}f}"
        if len(results) > 1:
            ours += f" ± {statistics.stdev(r[experiment.metric] for r in results):.1f}"
        cells = [experiment.name, f"`{experiment.metric}`", ours, experiment.paper, len(seeds)]
        cells += [round(mean["epochs"]), f"{mean['minutes']:.1f}"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
