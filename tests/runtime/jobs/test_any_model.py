"""Jobs for exported modules whose inputs are not `x` and `edge_index`, against torch."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch import nn

import dense
import toys
from gnnserve.export import export_model
from gnnserve.graphs import InputError
from gnnserve.runtime.jobs import predict_files
from gnnserve.runtime.jobs.map_batches import PredictBatch
from outputs import read_csv

pytestmark = pytest.mark.slow

RATES = ("user", "rates", "movie")


class Recommender(nn.Module):
    def forward(self, x_dict, edge_index_dict):
        user, movie = edge_index_dict[RATES]
        users, movies = x_dict["user"], x_dict["movie"]
        return {
            "user": users.index_add(0, user, movies[movie, :2]),
            "movie": movies[:, :2].index_add(0, movie, users[user]),
        }


class Potential(nn.Module):
    def forward(self, z, pos, bonds, batch):
        offsets = (pos[bonds[0]] - pos[bonds[1]]) * z[bonds[0], None]
        forces = torch.zeros_like(pos).index_add(0, bonds[1], offsets)
        energy = pos.new_zeros(int(batch.max()) + 1).index_add(0, batch, forces.square().sum(1))
        return {"energy": energy, "forces": forces}


def ratings(users, movies, count):
    ends = torch.stack([torch.randint(users, (count,)), torch.randint(movies, (count,))])
    ends[:, 0] = torch.tensor([users - 1, movies - 1])
    x_dict = {"user": torch.randn(users, 2), "movie": torch.randn(movies, 3)}
    return {"x_dict": x_dict, "edge_index_dict": {RATES: ends}}


def molecule(atoms, bonds):
    return {
        "z": torch.randint(1, 9, (atoms,)),
        "pos": torch.randn(atoms, 3),
        "bonds": torch.randint(atoms, (2, bonds)),
        "batch": torch.zeros(atoms, dtype=torch.long),
    }


def test_a_typed_graph_in_every_format(tmp_path):
    torch.manual_seed(0)
    model, graphs = tmp_path / "m.onnx", [ratings(3, 7, 9), ratings(8, 2, 5)]
    export_model(Recommender(), ratings(5, 11, 17), model, examples=[ratings(13, 6, 19)])
    expected = [Recommender()(**graph) for graph in graphs]
    rows = [
        {
            "id": f"g{number}",
            "x_dict": {name: x.tolist() for name, x in graph["x_dict"].items()},
            "edge_index_dict": {"user__rates__movie": graph["edge_index_dict"][RATES].tolist()},
        }
        for number, graph in enumerate(graphs)
    ]
    rows.insert(1, rows[0] | {"id": "bad", "edge_index_dict": {"user__rates__movie": [[3], [0]]}})
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "in.parquet")
    for name in ("o.parquet", "o.csv"):
        assert predict_files(model, tmp_path / "in.parquet", tmp_path / name).failed == 1

    for answers in (pq.read_table(tmp_path / "o.parquet"), PredictBatch(model)(table)):
        first, bad, last = answers.to_pylist()
        assert "user__rates__movie[0][0] is 3" in bad["error"]
        for row, outputs in zip((first, last), expected, strict=True):
            for name, values in outputs.items():
                dense.assert_close(row[name], values.numpy(), 1e-5)

    flat = read_csv(tmp_path / "o.csv")
    assert [row["graph"] for row in flat] == ["g0"] * 10 + ["bad"] + ["g1"] * 10
    movies = [row for row in flat if row["graph"] == "g1" and row["movie_0"]]
    assert [(row["id"], row["user_0"]) for row in movies] == [("0", ""), ("1", "")]
    assert len({row["type"] for row in flat if not row["error"]}) == 2
    values = [[float(row["movie_0"]), float(row["movie_1"])] for row in movies]
    dense.assert_close(values, expected[1]["movie"].numpy(), 1e-5)

    with pytest.raises(InputError, match="tables hold one type of node"):
        predict_files(model, nodes=tmp_path / "o.csv", edges=tmp_path / "o.csv")


def test_energy_and_forces_from_tables(tmp_path):
    torch.manual_seed(0)
    model, graph = tmp_path / "m.onnx", molecule(3, 4)
    example = molecule(7, 12) | {"batch": torch.tensor([0, 0, 0, 0, 1, 1, 1])}
    example["bonds"] = torch.tensor([[0, 1, 2, 3, 4, 6], [1, 2, 3, 0, 6, 5]])
    export_model(Potential(), example, model)
    ids, bonds = np.array(["O", "H1", "H2"]), graph["bonds"].numpy()
    positions = {f"pos_{axis}": graph["pos"][:, at].numpy() for at, axis in enumerate("xyz")}
    tables = {"nodes": tmp_path / "n.parquet", "edges": tmp_path / "e.parquet"}
    pq.write_table(pa.table({"id": ids, "z": graph["z"].numpy(), **positions}), tables["nodes"])
    pq.write_table(pa.table({"source": ids[bonds[0]], "target": ids[bonds[1]]}), tables["edges"])

    predict_files(model, out=tmp_path / "o.jsonl", **tables)
    whole, *atoms = toys.read_lines((tmp_path / "o.jsonl").read_text())
    expected = Potential()(**graph)
    assert whole["type"] == "graphs" and [row["id"] for row in atoms] == ids.tolist()
    dense.assert_close([whole["energy"]], expected["energy"].numpy(), 1e-5)
    dense.assert_close([row["forces"] for row in atoms], expected["forces"].numpy(), 1e-5)
    with pytest.raises(InputError, match="takes edges"):
        predict_files(model, nodes=tables["nodes"])
