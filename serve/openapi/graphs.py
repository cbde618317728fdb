"""Describes a graph model's routes, from its schema."""

from typing import Any

import numpy as np

from ...graphs import Schema, TensorSpec
from ...graphs.examples import example_arrays, example_graph
from ...graphs.molecules import SMILES
from ...graphs.schema import GRAPHS, Role
from ...runtime import Predictor
from ..open_inference.description import DATATYPES
from .parts import (
    ID,
    INTEGER,
    NUMBER,
    STRING,
    Json,
    array_of,
    object_of,
    post_operation,
    query_parameter,
)

_JSON_TYPES = {"f": "number", "b": "boolean", "i": "integer", "u": "integer"}
_TENSORS = array_of(
    object_of(
        {"name": STRING, "shape": array_of(INTEGER), "datatype": STRING, "data": {"type": "array"}}
    )
)


def predict_operation(name: str, predictor: Predictor, example_size: int) -> Json:
    graph = _graph(predictor.schema)
    result = result_of(predictor)
    failure = object_of({"id": ID, "error": STRING})
    results = object_of({"results": array_of({"anyOf": [result, failure]})})
    embeddings = query_parameter("embeddings", "Also return the embeddings.")
    return post_operation(
        f"Run {name} on one graph, or on a list",
        body={"anyOf": [graph, object_of({"graphs": array_of(graph)})]},
        example={"id": "example"} | example_graph(predictor.schema, example_size),
        answer={"anyOf": [result, results]},
        parameters=[embeddings] if predictor.decoder.kind else [],
    )


def infer_operation(name: str, schema: Schema, example_size: int) -> Json:
    arrays = example_arrays(schema, example_size)
    inputs = [
        {
            "name": key,
            "shape": arrays[key].shape,
            "datatype": DATATYPES[spec.dtype],
            "data": arrays[key].ravel(),
        }
        for key, spec in schema.required_inputs().items()
    ]
    wanted = array_of(object_of({"name": STRING}))
    return post_operation(
        f"Run {name} on one graph, or on a merged batch (Open Inference Protocol)",
        body=object_of({"inputs": _TENSORS}, {"id": STRING, "outputs": wanted}),
        example={"inputs": inputs},
        answer=object_of({"model_name": STRING, "outputs": _TENSORS}, {"id": STRING}),
    )


def graph_keys(schema: Schema) -> list[str]:
    """Return the keys that a graph's outermost object may have, the required ones first."""
    inputs = schema.required_inputs() | schema.inputs
    keys = [spec.key_path(name)[0] for name, spec in inputs.items()]
    keys += [name.partition(".")[0] for name in schema.frozen]
    if schema.molecule_features:
        keys.append(SMILES)
    # Any graph may have x, edge_index and num_nodes, whether or not the model uses them.
    return list(dict.fromkeys(["x", "edge_index", *keys, "num_nodes", "id"]))


def _graph(schema: Schema) -> Json:
    """Return the JSON Schema of one graph, nested as the module's arguments are."""
    tree: dict[str, Any] = {}
    for name, spec in schema.required_inputs().items():
        *parents, key = spec.key_path(name)
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[key] = spec
    arrays = object_of({key: _nested_input(value) for key, value in tree.items()}, {"id": ID})
    if schema.molecule_features:
        return {"anyOf": [object_of({SMILES: STRING}, {"id": ID}), arrays]}
    return arrays


def _nested_input(value: TensorSpec | dict[str, Any]) -> Json:
    if isinstance(value, TensorSpec):
        return _input(value)
    children = {key: _nested_input(child) for key, child in value.items()}
    positions = [str(position) for position in range(len(children))]
    if set(children) != set(positions):
        return object_of(children)
    # The argument is a list or a tuple, or a dict with integer keys.
    items = [children[position] for position in positions]
    as_list = {"type": "array", "prefixItems": items, "minItems": len(items)}
    return {"anyOf": [as_list, object_of(children)]}


def _input(spec: TensorSpec) -> Json:
    entry = entry_of(spec, may_be_null=spec.allow_nan)
    description = str(spec)
    if spec.role is not Role.VALUES:
        entry["minimum"] = 0
        description += f", {spec.role} of {' and '.join(map(str, spec.indexes))}"
    schema = tensor_of(entry, spec.shape)
    if spec.role is Role.INDEX and len(spec.shape) == 2 and spec.shape[0] == 2:
        del schema["minItems"]  # [] stands for no edges, just as [[], []] does.
    if spec.shape[:1] == (GRAPHS,):  # A graph's own value may leave this axis out.
        schema = {"anyOf": [schema["items"], array_of(schema["items"], 1)]}
    return schema | {"description": description}


def entry_of(spec: TensorSpec, may_be_null: bool) -> Json:
    """Return the JSON Schema of one value. JSON has no NaN, so null stands for it."""
    json_type = _JSON_TYPES[np.dtype(spec.dtype).kind]
    return {"type": [json_type, "null"] if may_be_null and json_type == "number" else json_type}


def tensor_of(entry: Json, shape: tuple[int | str, ...]) -> Json:
    schema = entry
    for axis in reversed(shape):
        schema = array_of(schema, axis)
    return schema


def result_of(predictor: Predictor) -> Json:
    """Return the JSON Schema of one graph's result."""
    decoder, outputs = predictor.decoder, predictor.schema.outputs
    if decoder.kind is None:
        tensors = {
            name: tensor_of(entry_of(spec, may_be_null=True), spec.shape)
            for name, spec in outputs.items()
        }
        return object_of({"id": ID, "outputs": object_of(tensors)})

    def for_each(axis: object, entry: Json) -> Json:
        return entry if axis == GRAPHS else array_of(entry)

    width = outputs[decoder.main].shape[1]
    numbers = array_of(NUMBER, width)
    label = {"enum": predictor.classes}
    predictions = {
        "class": label,
        "labels": array_of(label),
        "value": NUMBER if width == 1 else numbers,
    }
    required = {"id": ID, "prediction": for_each(decoder.level, predictions[decoder.kind])}
    if decoder.kind != "value":
        required["scores"] = for_each(decoder.level, numbers)
    embedded_axis, embedding_width = outputs["embeddings"].shape
    embeddings = for_each(embedded_axis, array_of(NUMBER, embedding_width))
    if decoder.targets:
        required["targets"] = array_of({"enum": list(decoder.targets)}, len(decoder.targets))
    optional = {"embeddings": embeddings}
    if decoder.may_warn:
        optional["warnings"] = array_of(STRING)
    return object_of(required, optional)
