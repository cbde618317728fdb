"""From a typed PyG model to a new account's fraud score: python serve_fraud_graph.py [PORT]

The data is made up. Fraudsters' accounts look like any others, but share a few devices.
"""

import csv
import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import bentoml
import torch
from torch_geometric.nn import GraphSAGE, to_hetero

from gnnserve.export import export_model

ACCOUNTS, DEVICES, FRAUD_DEVICES = 2000, 1500, 20

# The graph: each account uses one device, and devices have a feature that hints at an emulator.
torch.manual_seed(0)
is_fraud = torch.rand(ACCOUNTS) < 0.1
device_of = torch.where(
    is_fraud,
    torch.randint(FRAUD_DEVICES, (ACCOUNTS,)),
    torch.randint(FRAUD_DEVICES, DEVICES, (ACCOUNTS,)),
)
x_dict = {"account": torch.randn(ACCOUNTS, 3), "device": torch.randn(DEVICES, 2)}
x_dict["device"][:FRAUD_DEVICES, 0] += 4
uses = torch.stack([torch.arange(ACCOUNTS), device_of])
edge_index_dict = {
    ("account", "uses", "device"): uses,
    ("device", "used_by", "account"): uses.flip(0),
}

# Your own model, trained as you like. Its output is the logit of fraud.
model = to_hetero(GraphSAGE((-1, -1), 16, 2, 1), (list(x_dict), list(edge_index_dict)))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(60):
    optimizer.zero_grad()
    logits = model(x_dict, edge_index_dict)["account"][:, 0]
    torch.nn.functional.binary_cross_entropy_with_logits(logits, is_fraud.float()).backward()
    optimizer.step()
print(export_model(model, {"x": x_dict, "edge_index": edge_index_dict}, "fraud.onnx"))


def write_table(name: str, header: list[str], rows: Iterable[list[object]]) -> None:
    path = Path("payments", f"{name}.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


# The graph as tables, one for each type, with ids such as account-7.
for node_type, x in x_dict.items():
    header = ["id", *(f"feature_{column}" for column in range(x.shape[1]))]
    rows = ([f"{node_type}-{row}", *features] for row, features in enumerate(x.tolist()))
    write_table(f"nodes/{node_type}", header, rows)
for (source, relation, target), edge_index in edge_index_dict.items():
    rows = ([f"{source}-{u}", f"{target}-{v}"] for u, v in edge_index.T.tolist())
    write_table(f"edges/{source}__{relation}__{target}", ["source", "target"], rows)


def signing_up_on(device: str) -> dict[str, object]:
    """Return the `add` of a new account that uses `device`."""
    return {
        "nodes": {"account": [{"id": "new", "x": [0.1, -0.3, 0.2]}]},
        "edges": {
            "account__uses__device": [{"source": "new", "target": device}],
            "device__used_by__account": [{"source": device, "target": "new"}],
        },
    }


port = sys.argv[1] if len(sys.argv) > 1 else "3000"
command = ["serve", "fraud.onnx", "--graph", "fraud=payments", "--port", port]
server = subprocess.Popen([sys.executable, "-m", "gnnserve.cli", *command])
try:
    with bentoml.SyncHTTPClient(f"http://127.0.0.1:{port}", server_ready_timeout=120) as client:
        print(json.dumps(client.query_fraud(nodes={"account": ["account-7"]})))
        for device in ("device-900", "device-3"):  # An ordinary device, and a fraudsters' one.
            answer = client.query_fraud(nodes={"account": ["new"]}, add=signing_up_on(device))
            print(json.dumps(answer))
finally:
    server.terminate()
    server.wait()
