"""What serving.py compares us with: a stock export behind BentoML's own batching.

Its empty route shows what BentoML itself costs.
"""

import os

import bentoml
import numpy as np
import onnxruntime
from pydantic import BaseModel


class Graph(BaseModel):
    x: list[list[float]]
    edge_index: list[list[int]]
    edge_attr: list[list[float]]


@bentoml.service(logging={"access": {"enabled": False}})
class Obvious:
    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        providers = ["CPUExecutionProvider"]
        self.session = onnxruntime.InferenceSession(os.environ["STOCK_MODEL"], options, providers)

    @bentoml.api(batchable=True)
    def predict(self, graphs: list[Graph]) -> list[list[list[float]]]:
        sizes = [len(graph.x) for graph in graphs]
        starts = np.cumsum([0, *sizes])
        feed = {
            "x": np.vstack([graph.x for graph in graphs]).astype(np.float32),
            "edge_index": np.hstack(
                [np.add(g.edge_index, starts[at]) for at, g in enumerate(graphs)]
            ),
            "edge_attr": np.vstack([graph.edge_attr for graph in graphs]).astype(np.float32),
            "batch": np.arange(len(graphs)).repeat(sizes),
        }
        return [part.tolist() for part in np.split(self.session.run(None, feed)[0], starts[1:-1])]

    @bentoml.api
    def empty(self) -> int:
        return 0
