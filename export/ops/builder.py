"""Writes ONNX nodes as Python calls: `op.Add(x, 1.0)`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

DOMAIN = "gnnserve"


class Builder:
    """Collects nodes. A Python number or list becomes a float32 or int64 constant."""

    def __init__(self) -> None:
        self.nodes: list[ir.Node] = []

    def __getattr__(self, op_type: str) -> Callable[..., ir.Value]:
        return lambda *inputs, **attributes: self.node(op_type, *inputs, **attributes).outputs[0]

    def node(
        self, op_type: str, *inputs: Any, domain: str = "", outputs: int = 1, **attributes: Any
    ) -> ir.Node:
        """Add a node. Call this directly for one of another domain or with several outputs."""
        values = [self._value(given) for given in inputs]
        self.nodes.append(ir.node(op_type, values, attributes, domain=domain, num_outputs=outputs))
        return self.nodes[-1]

    def discard(self) -> None:
        """Drop the nodes, so that they no longer count as uses of their inputs."""
        for node in self.nodes:
            node.resize_inputs(0)
        self.nodes = []

    def _value(self, given: Any) -> ir.Value:
        if isinstance(given, ir.Value):
            return given
        array = np.asarray(given)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        return self.Constant(value=ir.tensor(array))
