"""From a PyG model to an answer over HTTP: python serve_pyg_model.py [PORT]"""

import json
import subprocess
import sys

import bentoml
import torch
from torch_geometric.nn.models import GAT

from gnnserve.export import export_model

model = GAT(in_channels=4, hidden_channels=32, num_layers=2, out_channels=2, heads=4)
example = {"x": torch.randn(10, 4), "edge_index": torch.randint(10, (2, 30))}
print(export_model(model, example, "gat.onnx"))

port = sys.argv[1] if len(sys.argv) > 1 else "3000"
server = subprocess.Popen(
    [sys.executable, "-m", "gnnserve.cli", "serve", "gat.onnx", "--port", port]
)
try:
    with bentoml.SyncHTTPClient(f"http://127.0.0.1:{port}", server_ready_timeout=120) as client:
        print(json.dumps(client.predict_gat(x=[[1, 0, 0, 2]] * 3, edge_index=[[0, 1], [1, 2]])))
finally:
    server.terminate()
    server.wait()
