"""Times `gnnserve predict` as a whole process, against PyG's DataLoader and against `Predictor`.

    python benchmarks/batch_jobs.py [--graphs 100000] [--nodes 1000000]

The model is the `zinc` recipe's: GatedGCN + AGN, 4 layers of 70, trained for one epoch.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

import workloads
from gnnserve.base.json_text import to_json
from gnnserve.export import export_model
from gnnserve.graphs import Graph
from gnnserve.model_zoo import Architecture, Columns, GraphModel, Problem
from gnnserve.runtime import Predictor
from gnnserve.train.exporting import export_run
from gnnserve.train.recipe import load_recipe
from gnnserve.train.run_folder import Run
from gnnserve.train.training import load_model, train
from timing import PeakMemory, header, row

DISTINCT = 1000  # Molecules that are generated. A larger job repeats them.


def process(*command: object) -> tuple[float, float]:
    """Run Python with these arguments, and return its seconds and its peak memory in MB."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, command)], stderr=subprocess.DEVNULL)
    with PeakMemory(child.pid) as memory:
        if child.wait():
            raise SystemExit(f"failed: {command}")
    return time.perf_counter() - began, memory.peak


def predict(*arguments: object) -> tuple[float, float]:
    """Time `gnnserve predict` on one thread."""
    return process("-m", "gnnserve.cli", "predict", *arguments, "--threads", 1, "--device", "cpu")


def pyg_loop(run: Path, source: Path, out: Path) -> None:
    """Do the same job as PyG's users write it, with a DataLoader."""
    model, table = load_model(Run.open(run)), pq.read_table(source)
    graphs = [
        Data(torch.tensor(r["x"], dtype=torch.float), torch.tensor(r["edge_index"]))
        for r in table.to_pylist()
    ]
    with torch.inference_mode():
        values = [model(b.x, b.edge_index, b.batch)["values"] for b in DataLoader(graphs, 128)]
    pq.write_table(
        pa.table({"id": table["id"], "prediction": torch.cat(values)[:, 0].numpy()}), out
    )


def small_graphs(folder: Path, count: int) -> None:
    """Print the time and the memory of each way to predict for `count` molecules."""
    rows = [
        {"id": str(at), "x": (np.abs(9 * g.x[:, :1]).astype(int) % 28).tolist(), "y": at % 3}
        | {"edge_index": g.edge_index.tolist()}
        for at, g in enumerate(workloads.molecules(DISTINCT))
    ]
    lines = b"".join(to_json(r) + b"\n" for r in rows)
    table = pa.Table.from_pylist(rows)
    for name, copies in (("train", 1), ("val", 1), ("in", count // DISTINCT)):
        (folder / f"{name}.jsonl").write_bytes(lines * copies)
    for name, graphs in (("in", count), ("tenth", count // 10)):
        pq.write_table(pa.concat_tables([table] * (graphs // DISTINCT)), folder / f"{name}.parquet")
    train(load_recipe("zinc", ["training.epochs=1"]), folder, folder / "run", device="cpu")
    model = export_run(folder / "run", folder / "m.onnx").path

    graphs = [Graph(np.float32(r["x"]), np.array(r["edge_index"])) for r in rows]
    graphs *= count // DISTINCT
    predictor = Predictor(model, "cpu", 1)
    began = time.perf_counter()
    predictor.predict(graphs)
    in_memory = time.perf_counter() - began
    jobs = {
        "Parquet to Parquet": predict(model, folder / "in.parquet", "-o", folder / "ours.parquet"),
        "JSON Lines to JSON Lines": predict(model, folder / "in.jsonl", "-o", folder / "o.jsonl"),
        "PyG DataLoader loop": process(__file__, "--pyg", folder),
    }
    tenth = predict(model, folder / "tenth.parquet", "-o", folder / "o.parquet")
    ours, theirs = (pq.read_table(folder / f"{n}.parquet")["prediction"] for n in ("ours", "pyg"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())
    header(f"{count:,} molecules", "Seconds", "Peak MB", "Share of Predictor's rate")
    row("Predictor, graphs in memory", in_memory, "", "100%")
    for name, (seconds, memory) in jobs.items():
        row(name, seconds, memory, f"{in_memory / seconds:.0%}")
    row("Parquet to Parquet, a tenth of the graphs", *tenth, "")


def large_tables(folder: Path, nodes: int, edges: int) -> None:
    """Print the time and the memory for one large graph, from tables and from .npz."""
    problem = Problem("nodes", "class", 2, Columns(workloads.FEATURES))

    class Scores(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = GraphModel(problem, Architecture("gcn", width=workloads.WIDTH))

        def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
            return self.model(x, edge_index)["scores"]

    example = workloads.merged(workloads.molecules(1))
    export_model(
        Scores(), {name: example[name] for name in ("x", "edge_index")}, folder / "gcn.onnx"
    )
    (graph,) = workloads.power_law(nodes, edges)
    features = {f"f{at}": column for at, column in enumerate(graph.x.T)}
    pyarrow.csv.write_csv(pa.table({"id": np.arange(nodes)} | features), folder / "nodes.csv")
    pyarrow.csv.write_csv(pa.table([*graph.edge_index], ["source", "target"]), folder / "edges.csv")
    tables = ("--nodes", folder / "nodes.csv", "--edges", folder / "edges.csv")
    np.savez(folder / "graph.npz", x=graph.x, edge_index=graph.edge_index)
    header(f"GCN + AGN, 4 layers of 64, {nodes:,} nodes, {edges:,} edges", "Seconds", "Peak MB")
    for name, inputs in (("From CSV tables", tables), ("From .npz", [folder / "graph.npz"])):
        row(name, *predict(folder / "gcn.onnx", *inputs, "-o", folder / "o.parquet"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, default=1_000_000, help="in the tables; 0 for none")
    parser.add_argument("--pyg", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.pyg:
        pyg_loop(*(options.pyg / name for name in ("run", "in.parquet", "pyg.parquet")))
    else:
        with TemporaryDirectory() as scratch:
            small_graphs(Path(scratch), options.graphs)
            if options.nodes:
                large_tables(Path(scratch), options.nodes, 10 * options.nodes)
