"""Takes `forward`'s arguments apart into tensors and integers, and puts them together again.

Arguments may nest dicts, lists, tuples, PyG data objects, sparse matrices and plain objects. Each
tensor or integer in them is a *leaf*, whose name is its path joined by dots.
"""

import copy
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor, nn

from .. import sparse
from ..errors import ExportError

MAX_DEPTH = 20

Key = str | int | tuple[str, ...]
KeyPath = tuple[Key, ...]
Builder = Callable[[Mapping[str, Any]], Any]  # From the leaves by name to one argument.


@dataclass(frozen=True)
class Leaf:
    """One tensor or integer among the arguments.

    Attributes:
        attribute: The path of the attribute of a data object or plain object that holds it. Such
            objects also carry labels and masks, which the module may never read.
        in_data: Whether it is in a PyG data object, and so describes the graph, not the model.
    """

    path: KeyPath
    value: Tensor | int
    attribute: KeyPath | None = None
    in_data: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(key_name, self.path))

    @property
    def name(self) -> str:
        return ".".join(self.keys)


@dataclass
class Arguments:
    """One call of `forward`, taken apart.

    Attributes:
        constants: The floats, strings, flags and arrays, which a file holds fixed.
        constant_attributes: The paths of the plain objects' attributes that hold such values.
        sparse_matrices: The names of the sparse matrices. The leaves of `adj` are `adj.indices`,
            `adj.values`, `adj.shape.0` and `adj.shape.1`.
        build: Returns `forward`'s keyword arguments, with the given leaves in place of these.
    """

    leaves: dict[str, Leaf] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    sparse_matrices: list[str] = field(default_factory=list)
    build: Builder = dict
    constant_attributes: set[KeyPath] = field(default_factory=set)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {n: leaf.value for n, leaf in self.leaves.items() if isinstance(leaf.value, Tensor)}

    @property
    def integers(self) -> dict[str, int]:
        return {n: leaf.value for n, leaf in self.leaves.items() if isinstance(leaf.value, int)}


def key_name(key: Key) -> str:
    """Return a key as it is written in a name. An edge type is joined by two underscores."""
    return "__".join(map(str, key)) if isinstance(key, tuple) else str(key)


def is_data(value: Any) -> bool:
    """Return whether `value` is a PyG `Data`, `HeteroData`, `TemporalData` or `Batch`."""
    return hasattr(type(value), "stores") and hasattr(type(value), "to_dict")


def as_keywords(module: nn.Module, example: Any) -> Mapping[str, Any]:
    """Return an example as `forward`'s keyword arguments. A tuple is its positional arguments."""
    if isinstance(example, Mapping):
        return example
    positional = example if type(example) is tuple else (example,)
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    if len(positional) > len(names):
        raise ExportError('the example must name forward\'s arguments, as in {"x": x, ...}')
    return dict(zip(names, positional, strict=False))


def take_apart(keywords: Mapping[str, Any], without: Collection[KeyPath] = ()) -> Arguments:
    """Return the leaves of `keywords`, less those of the attributes at the paths `without`."""
    walker = _Walker(without)
    has_one_data = sum(map(is_data, keywords.values())) == 1
    builders = {}
    for name, value in keywords.items():
        # The tensors of the only data object go by their own names, as `x` and not `data.x`.
        path = () if has_one_data and is_data(value) else (name,)
        builders[name] = walker.visit(value, _Position(path))
    walker.arguments.build = lambda leaves: _build_all(builders, leaves)
    return walker.arguments


@dataclass(frozen=True)
class _Position:
    path: KeyPath
    attribute: KeyPath | None = None
    in_data: bool = False

    def item(self, key: Key) -> "_Position":
        return _Position((*self.path, key), self.attribute, self.in_data)

    def attribute_at(self, key: Key, in_data: bool = False) -> "_Position":
        path = (*self.path, key)
        return _Position(path, path, self.in_data or in_data)

    @property
    def name(self) -> str:
        return ".".join(map(key_name, self.path))


class _Walker:
    """Collects the leaves of a value. Each method returns the builder of what it was given."""

    def __init__(self, without: Collection[KeyPath]) -> None:
        self.arguments = Arguments()
        self._without = without

    def visit(self, value: Any, position: _Position) -> Builder:
        if len(position.path) > MAX_DEPTH:
            raise ExportError(f"{position.path[0]} nests more than {MAX_DEPTH} levels deep")
        if type(value).__module__.partition(".")[0] == "dgl":
            raise ExportError(DGL_IS_UNSUPPORTED)
        if sparse.is_sparse(value):
            return self._sparse_matrix(value, position)
        if isinstance(value, Tensor):
            return self._tensor(value, position)
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            return self._leaf(int(value), position)
        if is_data(value):
            return self._data(value, position)
        if isinstance(value, Mapping):
            return self._mapping(value, position)
        if isinstance(value, list | tuple):
            return self._sequence(value, position)
        if _holds_tensors(value):
            return self._object(value, position)
        # A data object's other attributes are names and notes, which differ from graph to graph.
        if isinstance(value, float | str | bool | np.ndarray) and not position.in_data:
            if position.attribute:
                self.arguments.constant_attributes.add(position.attribute)
            self.arguments.constants[position.name] = value
        return lambda leaves: value

    def _leaf(self, value: Tensor | int, position: _Position) -> Builder:
        leaf = Leaf(position.path, value, position.attribute, position.in_data)
        name = leaf.name
        if self.arguments.leaves.setdefault(name, leaf) is not leaf:
            raise ExportError(f"two of the example's values are named {name}: rename one")
        return lambda leaves: leaves[name]

    def _tensor(self, tensor: Tensor, position: _Position) -> Builder:
        needs_gradient = tensor.requires_grad and tensor.is_leaf  # As positions do, for forces.
        unwrap = getattr(tensor, "as_tensor", None)  # PyG's EdgeIndex and Index wrap a tensor.
        plain = unwrap() if unwrap else tensor
        build = self._leaf(plain.detach().cpu().as_subclass(Tensor), position)
        return (lambda leaves: build(leaves).requires_grad_()) if needs_gradient else build

    def _sparse_matrix(self, matrix: Any, position: _Position) -> Builder:
        indices, values, shape, kind = sparse.take_apart(matrix)
        self.arguments.sparse_matrices.append(position.name)
        parts = {"indices": indices, "values": values, "shape": tuple(shape)}
        build = self._mapping(parts, position)
        return lambda leaves: sparse.put_together(kind, *build(leaves).values())

    def _mapping(self, mapping: Mapping[Any, Any], position: _Position) -> Builder:
        builders = {key: self.visit(value, position.item(key)) for key, value in mapping.items()}
        if type(mapping) is dict or not isinstance(mapping, dict):
            return lambda leaves: _build_all(builders, leaves)

        def build_subclass(leaves: Mapping[str, Any]) -> Any:
            result = copy.copy(mapping)
            result.update(_build_all(builders, leaves))
            return result

        return build_subclass

    def _sequence(self, sequence: list[Any] | tuple[Any, ...], position: _Position) -> Builder:
        is_named_tuple = hasattr(sequence, "_fields")
        keys = getattr(sequence, "_fields", range(len(sequence)))
        builders = [
            self.visit(value, position.item(key)) for key, value in zip(keys, sequence, strict=True)
        ]
        kind: Any = type(sequence) if is_named_tuple or type(sequence) is list else tuple

        def build(leaves: Mapping[str, Any]) -> Any:
            items = [builder(leaves) for builder in builders]
            return kind(*items) if is_named_tuple else kind(items)

        return build

    def _attributes(
        self, attributes: Mapping[str, Any], position: _Position, in_data: bool
    ) -> dict[str, Builder]:
        return {
            key: self.visit(value, position.attribute_at(key, in_data))
            for key, value in attributes.items()
            if (*position.path, key) not in self._without
        }

    def _object(self, value: Any, position: _Position) -> Builder:
        attributes = _attributes_of(value)
        builders = self._attributes(attributes, position, in_data=False)

        def build(leaves: Mapping[str, Any]) -> Any:
            result = copy.copy(value)
            for key, part in (dict.fromkeys(attributes) | _build_all(builders, leaves)).items():
                object.__setattr__(result, key, part)  # A frozen dataclass allows only this way.
            return result

        return build

    def _data(self, data: Any, position: _Position) -> Builder:
        stores = {}
        for store in data.stores:
            key = getattr(store, "_key", None)  # A node type, an edge type, or none.
            inside = position if key is None else position.item(key)
            stores[key] = self._attributes(dict(store.items()), inside, in_data=True)
        # A Batch keeps its number of graphs as a plain int, which has to follow the inputs.
        own_count = {"num_graphs": data.num_graphs} if hasattr(type(data), "get_example") else {}
        batch_attributes = self._attributes(own_count, position, in_data=True)

        def build(leaves: Mapping[str, Any]) -> Any:
            result = copy.copy(data)
            for store in result.stores:
                store.clear()
                store.update(_build_all(stores[getattr(store, "_key", None)], leaves))
            if own_count:
                result._num_graphs = _build_all(batch_attributes, leaves).get("num_graphs")
            return result

        return build


DGL_IS_UNSUPPORTED = (
    "DGL is not supported: its graphs and kernels cannot be traced. Write the model with PyG, or "
    "with torch's own ops on tensors of source and target nodes"
)


def _build_all(builders: Mapping[Any, Builder], leaves: Mapping[str, Any]) -> dict[Any, Any]:
    return {key: builder(leaves) for key, builder in builders.items()}


def _attributes_of(value: Any) -> dict[str, Any]:
    """Return the attributes that an object stores, in its `__dict__` or in slots."""
    state = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else (state,)
    return {key: item for part in parts if isinstance(part, dict) for key, item in part.items()}


def _holds_tensors(value: Any, depth: int = 0) -> bool:
    if isinstance(value, Tensor) or sparse.is_sparse(value):
        return True
    is_code = isinstance(value, nn.Module) or inspect.isroutine(value) or inspect.isclass(value)
    if is_code or inspect.ismodule(value) or depth > 4:
        return False
    if isinstance(value, Mapping):
        parts = value.values()
    elif isinstance(value, list | tuple):
        parts = value
    else:
        parts = _attributes_of(value).values()
    return any(_holds_tensors(part, depth + 1) for part in parts)
