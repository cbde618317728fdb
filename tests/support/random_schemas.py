"""Random schemas and graphs, with a slow reference for what is valid and what merging gives.

The reference goes value by value in plain Python, and shares no code with the package.
"""

import math

import numpy as np

from gnnserve.graphs import Role, Schema, TensorSpec


def pick(random, options):
    return options[random.integers(len(options))]


def random_schema(random, mergeable=False):
    """Return a schema with one to three node types, and inputs of every role at random."""
    node_types = ["user", "movie", "tag"][: random.integers(1, 4)]
    inputs = {}

    def integer():
        return pick(random, ["int64", "int64", "int32"])

    def values(axis):
        shape = pick(random, [(axis,), (axis, 1), (axis, 3), (axis, 2, 3), (3, axis), (2, axis, 3)])
        dtype = pick(random, ["float32", "float32", "float64", "int64", "int32", "bool"])
        rule = pick(random, [{}, {}, {"limits": {0: 5}}, {"categories": {0: [7, -2, 3]}}])
        if dtype == "bool":
            return TensorSpec(dtype, shape)
        if shape[-1] == 3:
            rule = {key: {2: value[0]} for key, value in rule.items()}
        allow_nan = dtype.startswith("float") and not rule and random.random() < 0.3
        return TensorSpec(dtype, shape, allow_nan=allow_nan, **rule)

    for kind in node_types:
        structure = {
            "batch": TensorSpec(integer(), (kind,), role=Role.BATCH, indexes=("graphs",)),
            "ptr": TensorSpec(integer(), ("graphs + 1",), role=Role.PTR, indexes=(kind,)),
            "counts": TensorSpec(integer(), ("graphs",), role=Role.COUNTS, indexes=(kind,)),
            "total": TensorSpec(integer(), (), role=Role.SIZE, indexes=(kind,)),
        }
        if random.random() < 0.8:
            inputs[f"{kind}.features"] = values(kind)
        else:
            key = pick(random, list(structure))
            inputs[f"{kind}.{key}"] = structure[key]
        inputs |= {f"{kind}.{k}": spec for k, spec in structure.items() if random.random() < 0.3}
    for number in range(random.integers(4)):
        edges = f"links{number}"
        ends = (pick(random, node_types), pick(random, [*node_types, 6]))
        shape, targets = pick(
            random,
            [
                ((2, edges), ends),
                ((2, edges, 3), ends),
                ((edges,), ends[:1]),
                ((edges, 2), ends[:1]),
            ],
        )
        inputs[f"index.{number}"] = TensorSpec(integer(), shape, role=Role.INDEX, indexes=targets)
        extras = {
            "attr": values(edges),
            "reverse": TensorSpec(integer(), (edges,), role=Role.INDEX, indexes=(edges,)),
            "rows": TensorSpec(integer(), (f"{ends[0]} + 1",), role=Role.OFFSETS, indexes=(edges,)),
        }
        inputs |= {f"{k}{number}": spec for k, spec in extras.items() if random.random() < 0.4}
    if random.random() < 0.5:
        inputs["u"] = values("graphs")
    if not mergeable and random.random() < 0.5:
        square = (node_types[0], node_types[-1])
        inputs["other"] = TensorSpec("float32", pick(random, [(), (4,), square]))
    names = random.permutation(list(inputs)).tolist()
    return Schema({name: inputs[name] for name in names}, {})


def random_graph(random, schema):
    """Return a valid graph as flat arrays, with all structure inputs, and its axes' lengths."""
    sizes = {"graphs": 1, "user": int(random.integers(1, 5))}
    sizes |= {kind: int(random.integers(4)) for kind in ("movie", "tag")}
    for name, spec in schema.inputs.items():
        if name.startswith("index."):
            has_ends = all(sizes.get(target, target) for target in spec.indexes)
            sizes[f"links{name[-1]}"] = int(random.integers(5)) * has_ends
    return {name: _array(random, spec, sizes) for name, spec in schema.inputs.items()}, sizes


def _array(random, spec, sizes):
    shape = tuple(_length(size, sizes) for size in spec.shape)
    array = np.zeros(shape, spec.dtype)
    targets = [_length(target, sizes) for target in spec.indexes]
    for position in np.ndindex(shape):
        column = _column(spec, position)
        if spec.role is Role.INDEX:
            value = random.integers(targets[position[0] if len(targets) > 1 else 0])
        elif column in spec.limits:
            value = random.integers(spec.limits[column])
        elif column in spec.categories:
            value = pick(random, spec.categories[column])
        elif spec.allow_nan and random.random() < 0.3:
            value = math.nan
        else:
            value = 0 if spec.role is Role.BATCH else random.integers(-8, 8) / 2
        array[position] = value
    if spec.role in (Role.OFFSETS, Role.PTR):
        array[:] = sorted(random.integers(targets[0] + 1, size=shape))
        array[0], array[-1] = 0, targets[0]
    elif spec.role in (Role.COUNTS, Role.SIZE):
        array[...] = targets[0]
    return array


def _length(size, sizes):
    if isinstance(size, int):
        return size
    return sizes[size[:-4]] + 1 if size.endswith(" + 1") else sizes[size]


def _column(spec, position):
    return position[-1] if len(position) > 1 and isinstance(spec.shape[-1], int) else 0


def is_valid(schema, graph):
    """Whether `graph`, which has every input at its full rank, is one that the model may get."""
    lengths = {"graphs": {1}}
    for name, spec in schema.inputs.items():
        for size, length in zip(spec.shape, graph[name].shape, strict=True):
            if isinstance(size, int) and size != length:
                return False
            if isinstance(size, str):
                lengths.setdefault(size.split(" + ")[0], set()).add(length - size.endswith(" + 1"))
        if spec.role in (Role.PTR, Role.COUNTS, Role.SIZE, Role.OFFSETS) and graph[name].size:
            lengths.setdefault(spec.indexes[0], set()).add(graph[name].ravel()[-1].item())
    if any(len(found) > 1 or not 0 <= min(found) < 2**31 - 1 for found in lengths.values()):
        return False
    sizes = {axis: min(found) for axis, found in lengths.items()}
    if not any(sizes.get(kind) for kind in ("user", "movie", "tag")):
        return False
    return all(
        _is_valid_value(spec, graph[name], position, sizes)
        for name, spec in schema.inputs.items()
        for position in np.ndindex(graph[name].shape)
    )


def _is_valid_value(spec, array, position, sizes):
    value, column = array[position].item(), _column(spec, position)
    if math.isnan(value):
        return spec.allow_nan
    largest = {"float32": 3.4e38, "float64": 1.7e308, "int32": 2**31 - 1, "int64": 2**63 - 1}
    if spec.dtype == "bool":
        return value in (0, 1)
    if abs(value) > largest[spec.dtype] or (spec.dtype.startswith("int") and value % 1):
        return False
    if spec.role is Role.INDEX:
        target = spec.indexes[position[0] if len(spec.indexes) > 1 else 0]
        return 0 <= value < _length(target, sizes)
    if spec.role in (Role.OFFSETS, Role.PTR):
        return value >= array[position[0] - 1] if position[0] else value == 0
    if column in spec.limits:
        return 0 <= value < spec.limits[column]
    if column in spec.categories:
        return value in spec.categories[column]
    return value == 0 or spec.role is not Role.BATCH


def merged(schema, graphs, sizes):
    """Return the inputs of the batch of `graphs`, each of which has the `sizes` at its position."""
    total = {axis: sum(own[axis] for own in sizes) for axis in sizes[0]}
    inputs = {}
    for name, spec in schema.inputs.items():
        inputs[name] = np.zeros([_length(size, total) for size in spec.shape], spec.dtype)
        for number, graph in enumerate(graphs):
            before = {axis: sum(own[axis] for own in sizes[:number]) for axis in total}
            corner = [before.get(str(size).split(" + ")[0], 0) for size in spec.shape]
            for position in np.ndindex(graph[name].shape):
                value = graph[name][position]
                if spec.role not in (Role.VALUES, Role.COUNTS):
                    value += before.get(spec.indexes[position[0] if spec.indexes[1:] else 0], 0)
                inputs[name][tuple(np.add(corner, position, dtype=int, casting="unsafe"))] = value
    return inputs


def nested(graph):
    """Return flat arrays as nested mappings."""
    record = {}
    for name, value in graph.items():
        *parents, key = name.split(".")
        (record.setdefault(parents[0], {}) if parents else record)[key] = value
    return record
