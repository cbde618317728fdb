"""Trains the papers' experiments, and prints the tables in docs/results.md.

    python benchmarks/results.py --data DATA [GROUP ...]

DATA holds the folders planetoid, sroie, zinc, mnist, cifar10, coauthors and molecules. Runs are
kept under --runs, and one that has finished is not trained again.
"""

import argparse
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gnnserve.train.evaluation import evaluate
from gnnserve.train.recipe import Recipe, load_recipe
from gnnserve.train.torch_setup import tune_process
from gnnserve.train.training import train

NORMS = ("none", "node", "adjacency", "graph", "batch", "agn")
SEEDS = (41, 95, 35, 12, 1, 2, 3, 4, 5, 6)


@dataclass(frozen=True)
class Experiment:
    """A row of the table. With `random_splits`, each seed makes another split of the data."""

    name: str
    recipe: str
    data: str | None
    metric: str
    overrides: Sequence[str] = ()
    paper: float | str = ""
    seeds: int = 1
    random_splits: bool = False

    def runs(self) -> dict[str, Recipe]:
        """Return the recipe of each run, by the name of its folder."""
        name = self.name.replace(", ", "-").replace(" ", "-")
        if self.random_splits:
            own_keys = {seed: [f"data.split_seed={seed}"] for seed in range(self.seeds)}
        else:
            # The papers' models have no slot for unknown categories.
            own_keys = {
                seed: ["data.unknown_share=0", f"training.seed={seed}"]
                for seed in SEEDS[: self.seeds]
            }
        return {
            f"{name}-{seed}": load_recipe(self.recipe, [*self.overrides, *keys])
            for seed, keys in own_keys.items()
        }


def short(epochs: int, *more: str, batch_size: int = 32, rate: float = 3e-3) -> list[str]:
    """Return the overrides for a short run.

    The papers train for hours on a GPU. A cosine schedule gets most of the way in minutes.
    """
    settings = {"schedule": "cosine", "learning_rate": rate, "clip": 2.0, "patience": 1000}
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
GRAPH_WISE = "model.norm=graph"
STANDARD = "data.scaling=standard"
GROUPS = {
    "full-size": [
        Experiment(
            "pattern, gated_gcn, graph",
            "pattern",
            None,
            "mean_recall",
            short(1, GRAPH_WISE, batch_size=4),
            85.1,
        ),
        Experiment(
            "cluster, gated_gcn, graph",
            "cluster",
            None,
            "mean_recall",
            short(4, GRAPH_WISE, batch_size=8, rate=6e-3),
            69.3,
        ),
        Experiment(
            "cluster, gated_gcn, agn",
            "cluster",
            None,
            "mean_recall",
            short(5, batch_size=8, rate=6e-3),
            69.3,
        ),
        Experiment(
            "cluster, gcn of 16 layers, agn",
            "cluster",
            None,
            "mean_recall",
            short(4, "model.layer=gcn", "model.layers=16", "model.width=172", batch_size=16),
            73.8,
        ),
        Experiment(
            "tsp, gated_gcn, graph",
            "tsp",
            None,
            "f1",
            short(25, GRAPH_WISE, STANDARD, "data.share=0.1", batch_size=2, rate=6e-3),
            80.6,
        ),
        Experiment(
            "mnist, gated_gcn, batch",
            "mnist",
            "mnist",
            "accuracy",
            short(6, BATCH_WISE, STANDARD, "training.weight_decay=0.05"),
            97.5,
        ),
    ],
    "tox21": [
        Experiment(
            "tox21",
            "molecules",
            "molecules/tox21.csv",
            "auc",
            [
                *("model.pooling=mean", "training.epochs=45", "training.batch_size=64"),
                *("training.learning_rate=5e-3", "training.weight_decay=0.1"),
            ],
            seeds=3,
            random_splits=True,
        )
    ],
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
            short(1, "data.share=0.3", "model.width=32", GRAPH_WISE, batch_size=2),
            "",
        ),
        *with_baseline(
            "tsp",
            None,
            "f1",
            short(15, "data.share=0.02", "model.width=32", GRAPH_WISE, batch_size=1),
            "",
        ),
        *with_baseline("mnist", "mnist", "accuracy", short(6, "data.share=0.1", BATCH_WISE), ""),
        *with_baseline(
            "cifar10", "cifar10", "accuracy", short(5, "data.share=0.4", BATCH_WISE), 67.8
        ),
        *with_baseline(
            "collab",
            "coauthors",
            "hits@50",
            short(
                15,
                *("data.categorical=[0]", "model.layer=gcn", GRAPH_WISE),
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


def measure(recipe: Recipe, root: Path | None, folder: Path) -> dict[str, float]:
    """Return the test metrics of one run, with its epochs and CPU time. Train it if need be."""
    kept = folder / "test.json"
    if not kept.exists():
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
        root = options.data / experiment.data if experiment.data else None
        runs = experiment.runs()
        results = [measure(recipe, root, options.runs / name) for name, recipe in runs.items()]
        mean = {key: statistics.mean(result[key] for result in results) for key in results[0]}
        ours = f"{mean[experiment.metric]:.{3 if experiment.metric == 'mae' else 1}f}"
        if len(results) > 1:
            ours += f" ± {statistics.stdev(r[experiment.metric] for r in results):.1f}"
        cells = [experiment.name, f"`{experiment.metric}`", ours, experiment.paper, len(runs)]
        cells += [round(mean["epochs"]), f"{mean['minutes']:.1f}"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
