"""Walks a decomposed program, and translates each of its calls into ONNX nodes."""

import operator
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import onnx_ir as ir
import onnxscript
import torch
from onnx_ir import Value
from onnxscript import evaluator
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node

from ..errors import ExportError, line_of
from ..ops.builder import DOMAIN
from ..tracing.torch_private import (
    SymbolicTensor,
    TorchTensor,
    onnx_exporter,
    torch_dtype_to_onnx_dtype,
)
from .aten.table import current_call, onnx_dtype, promote
from .broadcasting import with_plain_broadcast
from .input_checks import ASSERTIONS, translate_assertion
from .nodes import cast, op
from .recorder import Recorder
from .registry import our_translations, stock_translation

_STORAGE_OPTIONS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
_SUBGRAPH_DOMAIN = "gnnserve.subgraph"


def translate(program: ExportedProgram, inputs: Sequence[str], outputs: Sequence[str]) -> ir.Model:
    """Return `program` as a model at opset 18, with these names for its inputs and outputs.

    The module's assertions follow as further outputs, so that no pass removes them as unused.
    """
    graph = ir.Graph([], [], nodes=[], name="main_graph", opset_imports={"": 18, DOMAIN: 1})
    model = ir.Model(
        graph, ir_version=10, producer_name="pytorch", producer_version=torch.__version__
    )
    translator = _Translator(model, graph)

    stored = {**program.state_dict, **program.constants}
    for spec, value in zip(
        program.graph_signature.input_specs,
        translator.placeholders(program.graph_module),
        strict=True,
    ):
        if spec.kind == InputKind.USER_INPUT:
            graph.inputs.append(value)
        if spec.target is None:  # It is the user's, or a token that only orders side effects.
            continue
        tensor: Any = stored[spec.target]
        value.name = spec.target
        value.const_value = TorchTensor(
            torch.view_as_real(tensor) if tensor.is_complex() else tensor
        )
        graph.register_initializer(value)

    results = translator.run(program.graph_module)
    for spec, value in zip(program.graph_signature.output_specs, results, strict=True):
        if spec.kind == OutputKind.USER_OUTPUT:
            graph.outputs.append(_copy_of(value, graph))
    for value, name in zip([*graph.inputs, *graph.outputs], [*inputs, *outputs], strict=True):
        value.name = name
    graph.outputs.extend(translator.assertions)
    return model


def _copy_of(value: Value, graph: ir.Graph) -> Value:
    """Return a value that can be renamed, even if `value` is an input or is returned twice."""
    graph.append(node := ir.node("Identity", [value]))
    copy = node.outputs[0]
    copy.shape, copy.type = value.shape, value.type
    return copy


class _Translator:
    """Translates the main graph, or one branch or loop body of `torch.cond` and its like."""

    def __init__(self, model: ir.Model, graph: ir.Graph) -> None:
        self.model = model
        self.graph = graph
        self.values: dict[Node, Any] = {}
        self.assertions: list[Value] = []

    def placeholders(self, module: GraphModule) -> list[Value]:
        nodes = module.graph.find_nodes(op="placeholder")
        for node in nodes:
            self.values[node] = SymbolicTensor(onnxscript.opset18, name=node.name)
            _describe(self.values[node], node.meta["val"])
        return [self.values[node] for node in nodes]

    def run(self, module: GraphModule) -> list[Value]:
        """Add the nodes of `module` to the graph, and return its results."""
        for node in module.graph.nodes:
            if node.op == "get_attr":
                self.values[node] = self._subgraph(operator.attrgetter(node.target)(module))
            elif node.target is operator.getitem and isinstance(self.values[node.args[0]], list):
                self.values[node] = self.values[node.args[0]][node.args[1]]
                if self.values[node] is not None:
                    self.values[node].name = node.name
            elif node.op == "call_function":
                self.values[node] = self._call(node)
        results = self._argument(module.graph.output_node().args[0])
        return results if isinstance(results, list) else [results]

    def _subgraph(self, module: GraphModule) -> ir.Function:
        graph = ir.Graph([], [], nodes=[], opset_imports=dict(self.model.opset_imports))
        inner = _Translator(self.model, graph)
        graph.inputs.extend(inner.placeholders(module))
        graph.outputs.extend([_copy_of(value, graph) for value in inner.run(module)])
        if inner.assertions:
            raise ExportError("an assertion inside torch.cond or a loop cannot be exported")
        name = f"subgraph_{len(self.model.functions)}"
        function = ir.Function(_SUBGRAPH_DOMAIN, name, graph=graph, attributes=())
        self._define(function)
        return function

    def _define(self, function: ir.Function) -> None:
        self.model.functions[function.identifier()] = function
        for domain, version in {function.domain: 1, **function.opset_imports}.items():
            self.model.opset_imports.setdefault(domain, version)

    def _call(self, node: Node) -> Any:
        recorder = Recorder()
        token = current_call.set(node)
        try:
            with (
                evaluator.default_as(recorder),
                patch.object(onnx_exporter, "current_tracer", recorder),  # For `torch.cond`.
            ):
                result = self._finish(node, self._dispatch(node), recorder)
        except ExportError:
            raise
        except Exception as error:  # torch's translations raise all kinds.
            raise refusal(node, error) from error
        finally:
            current_call.reset(token)
        for identifier, function in recorder.functions.items():
            if identifier not in self.model.functions:
                scripted: Any = function
                self._define(ir.serde.deserialize_function(scripted.to_function_proto()))
        for new in recorder.nodes:
            new.meta["node"] = node
        self.graph.extend(recorder.nodes)
        return result

    def _dispatch(self, node: Node) -> Any:
        arguments = self._argument(node.args)
        options = {name: self._argument(value) for name, value in node.kwargs.items()}
        if node.target in ASSERTIONS:
            self.assertions += translate_assertion(node, *arguments)
            return None
        is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
        if is_pointwise and isinstance(result := node.meta["val"], torch.Tensor):
            for position, source in enumerate(node.args):
                if isinstance(source, Node):
                    operand = arguments[position]
                    arguments[position] = with_plain_broadcast(operand, source.meta["val"], result)
        is_complex = any(_is_complex(each.meta.get("val")) for each in node.all_input_nodes)
        if not is_complex and (ours := our_translations().get(node.target)):
            kept = {name: value for name, value in options.items() if name not in _STORAGE_OPTIONS}
            return ours(*arguments, **kept)
        if not (stock := stock_translation(node.target, is_complex)):
            raise ExportError(f"{node.target} has no ONNX form{line_of(node.stack_trace or '')}")
        if options.get("dtype", -1) is None:
            options["dtype"] = -1
        if is_pointwise and _is_float(node.meta["val"]):
            arguments = [promote(each) if isinstance(each, Value) else each for each in arguments]
        return stock(*arguments, **options)

    def _finish(self, node: Node, result: Any, recorder: Recorder) -> Any:
        """Give a call's results the types, shapes and names that they have in torch."""

        def finish(value: Any, example: Any, name: str) -> Value | None:
            if value is None or example is None:
                return None
            if value.producer() not in recorder.nodes or value.name:
                value = op.Identity(value)
            if not isinstance(example, tuple | list):
                if value.dtype is not None and not _is_complex(example):
                    value = cast(value, onnx_dtype(example))
                _describe(value, example)
            producer: Any = value.producer()
            value.name = name
            producer.name = producer.name or f"node_{name}"
            return value

        examples = node.meta.get("val")
        if not isinstance(result, Sequence):
            return finish(result, examples, node.name)
        pairs = enumerate(zip(result, examples or (), strict=False))
        return [finish(value, example, f"{node.name}__{at}") for at, (value, example) in pairs]

    def _argument(self, argument: Any) -> Any:
        if isinstance(argument, Node):
            return self.values[argument]
        if isinstance(argument, list | tuple):
            return [self._argument(each) for each in argument]
        if isinstance(argument, torch.dtype):
            return torch_dtype_to_onnx_dtype(argument)
        if isinstance(argument, torch.device | torch.memory_format | torch.layout):
            return str(argument)
        return argument


def refusal(node: Node, error: BaseException) -> ExportError:
    """Return the error for a call that could not be translated. torch wraps the cause in layers."""
    while error.__cause__ is not None:
        error = error.__cause__
    cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
    line = line_of(node.stack_trace or "")
    return ExportError(f"{node.target} cannot be exported: {cause:.300}{line}")


def _is_complex(example: Any) -> bool:
    return isinstance(example, torch.Tensor) and example.is_complex()


def _is_float(example: Any) -> bool:
    return isinstance(example, torch.Tensor) and example.is_floating_point()


def _describe(value: Value, example: Any) -> None:
    """Copy the type and shape of a traced value. A complex number is a pair of real ones."""
    if _is_complex(example):
        value.dtype = torch_dtype_to_onnx_dtype(example.dtype.to_real())
        sizes = [*example.shape, 2]
    else:
        value.dtype = onnx_dtype(example)
        sizes = getattr(example, "shape", [])
    value.shape = ir.Shape([_dimension(size) for size in sizes])


def _dimension(size: Any) -> int | str:
    if isinstance(size, int):
        return size
    name = str(size)
    return int(name) if name.isdigit() else name
