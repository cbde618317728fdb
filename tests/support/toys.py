"""Small problems, one for each task."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "receipt.json"
SHARED = ROOT.parent / "shared" / "data"
GNNSERVE = str(Path(sys.executable).with_name("gnnserve"))

TASKS = {
    "nodes": "node_classification",
    "labels": "node_classification",
    "edges": "edge_classification",
    "links": "link_prediction",
    "graphs": "graph_classification",
    "values": "graph_regression",
}


def cli(*arguments, **options):
    command = [GNNSERVE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def fit(data, out, *overrides, recipe=None, resume=False):
    """Train on the CPU for one epoch, by default with the recipe that `write_problem` wrote."""
    from gnnserve.train.recipe import load_recipe
    from gnnserve.train.training import train

    chosen = load_recipe(str(recipe or data / "recipe.toml"), ["training.epochs=1", *overrides])
    return train(chosen, data, out, resume=resume, device="cpu")


def graph(kind, random, name=None):
    """A directed ring. Column 0 of x is a sign, and column 1 a category: 3, 5 or 9."""
    nodes = int(random.integers(5, 12))
    sign, ring = random.choice([-1.0, 1.0], nodes), np.arange(nodes)
    before, pairs = np.roll(sign, 1), random.integers(nodes, size=(2, 6))
    pairs[:, :2] = [[0, 0], [0, 1]]
    y = {
        "nodes": ["plus" if value > 0 else "minus" for value in before],
        "labels": np.stack([before > 0, sign > 0, sign != before], axis=1).astype(int).tolist(),
        "edges": (sign > 0).astype(int).tolist(),
        "links": (sign[pairs[0]] == sign[pairs[1]]).astype(int).tolist(),
        "graphs": "calm" if sign.mean() > 0 else "lively",
        "values": 5000 + 1000 * float(sign.mean()),
    }[kind]
    record = {
        "x": np.stack([sign, random.choice([3, 5, 9], nodes)], axis=1).tolist(),
        "edge_index": [ring.tolist(), np.roll(ring, -1).tolist()],
        "edge_attr": random.random((nodes, 1)).round(3).tolist(),
        "y": y,
    }
    return (
        record
        | ({"pairs": pairs.tolist()} if kind == "links" else {})
        | ({"id": name} if name else {})
    )


def graphs(kind, count, seed=0):
    random = np.random.default_rng(seed)
    return [graph(kind, random, f"g{number}") for number in range(count)]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_problem(folder, kind):
    """A data folder with its recipe, `recipe.toml`."""
    folder.mkdir(exist_ok=True)
    for seed, (split, count) in enumerate({"train": 160, "val": 24, "test": 24}.items()):
        write_lines(folder / f"{split}.jsonl", graphs(kind, count, seed))
    (folder / "recipe.toml").write_text(
        f'task = "{TASKS[kind]}"\n[data]\ncategorical = [1]\n[model]\nlayers = 1\nwidth = 16\n'
        'norm = "batch"\n[training]\nepochs = 12\nbatch_size = 16\nlearning_rate = 0.02\n'
    )
    return folder


def write_tables(folder, records, separator=","):
    """Node and edge tables with the user's own ids, their rows interleaved across graphs."""
    nodes, edges = [], []
    for record in records:
        for at, (sign, kind) in enumerate(record["x"]):
            nodes.append((at, [record["id"], f"00{at}", sign, int(kind), record["y"][at]]))
        for at, (u, v) in enumerate(zip(*record["edge_index"], strict=True)):
            edges.append((at, [record["id"], f"00{u}", f"00{v}", *record["edge_attr"][at]]))
    folder.mkdir(exist_ok=True, parents=True)
    headers = {"nodes": "graph id sign kind y", "edges": "graph source target length"}
    for name, rows in (("nodes", nodes), ("edges", edges)):
        lines = [headers[name].split(), *(row for _, row in sorted(rows, key=lambda r: r[0]))]
        text = "".join(separator.join(map(str, line)) + "\n" for line in lines)
        (folder / f"{name}.csv").write_text(text)
    return folder / "nodes.csv", folder / "edges.csv"
