"""Describes the public Python names and the command line, as plain data that can be compared."""

import dataclasses
import inspect
import re
from importlib import import_module
from typing import get_args, get_type_hints


def resolve(path):
    """The object at a dotted path such as `gnnserve.graphs.Graph`."""
    module, name = path.rsplit(".", 1)
    return getattr(import_module(module), name)


def arguments(function):
    """A function's arguments in order, each as `name` or `name=default`.

    `*` comes before those that can only be given by keyword, as it does in a signature.
    """
    described = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in "".join(described):
            described.append("*")
        bare = parameter.replace(annotation=parameter.empty)
        default = parameter.default
        if dataclasses.is_dataclass(default) and default == type(default)():
            described.append(f"{parameter.name}={type(default).__name__}()")  # It may gain fields.
        else:
            described.append(str(bare))
    return described


def own_classes(cls):
    """The class and its bases, less those of other libraries."""
    return [base for base in cls.__mro__ if base.__module__.startswith("gnnserve.")]


def attributes(cls):
    """The public names that an instance has: fields, properties, methods, and `self.name = ...`."""
    names = set()
    for base in own_classes(cls):
        names |= set(vars(base)) | set(inspect.get_annotations(base))
        for targets in re.findall(r"^ +(self\..*?) = ", inspect.getsource(base), re.MULTILINE):
            names |= set(re.findall(r"self\.(\w+)(?=,|:|$)", targets))
    return sorted(name for name in names if not name.startswith("_"))


def describe(value):
    """What a program can rely on: a callable's arguments, and a class's members."""
    if inspect.isfunction(value):
        return {"arguments": arguments(value)}
    if not inspect.isclass(value):
        return {}
    methods = {
        name: arguments(getattr(value, name))
        for base in own_classes(value)
        for name in vars(base)
        if (not name.startswith("_") or name in ("__call__", "__iter__", "__len__"))
        and inspect.isroutine(getattr(value, name))
    }
    is_error = issubclass(value, Exception)
    has_signature = not is_error or inspect.isfunction(value.__init__)
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {
        "arguments": arguments(value) if has_signature else [],
        "bases": [base.__name__ for base in value.__mro__[1:-1] if base not in own_classes(value)],
        "fields": [field.name for field in fields if not field.name.startswith("_")],
        "attributes": [name for name in attributes(value) if name not in methods],
        "methods": methods,
    }


def commands():
    """For each subcommand, its positional arguments in order, and its flags with their choices."""
    from typer.main import get_command

    from gnnserve.cli import app

    described = {}
    for name, command in get_command(app).commands.items():
        positional, flags = [], {}
        hints = get_type_hints(inspect.unwrap(command.callback))
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                positional.append({"required": parameter.required, "many": parameter.nargs == -1})
                continue
            for flag in (*parameter.opts, *parameter.secondary_opts):
                flags[flag] = {
                    "required": parameter.required,
                    "takes_value": not parameter.is_flag,
                    "choices": _choices(hints[parameter.name]),
                }
        described[name] = {"positional": positional, "flags": flags}
    return described


def _choices(hint):
    """The strings in a type such as `Literal["a", "b"] | None`."""
    if isinstance(hint, str):
        return [hint]
    return [choice for part in get_args(hint) for choice in _choices(part)]
