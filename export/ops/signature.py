"""The records that the table of ops is made of."""

from collections.abc import Callable
from dataclasses import dataclass

from onnx_ir import DataType, Value

# Takes a `Builder` and then the op's inputs in order, and returns its output or outputs.
Body = Callable[..., Value | tuple[Value, ...]]


@dataclass(frozen=True)
class Parameter:
    """One input or output of an op. Axes of the same name have the same size."""

    name: str
    dtype: DataType
    axes: tuple[str | int, ...]

    @property
    def is_per_edge(self) -> bool:
        """Whether this is a float matrix with one row for each edge."""
        return self.dtype == DataType.FLOAT and self.axes[:1] == ("edges",)


def floats(name: str, *axes: str | int) -> Parameter:
    return Parameter(name, DataType.FLOAT, axes)


def integers(name: str, *axes: str | int) -> Parameter:
    return Parameter(name, DataType.INT64, axes)


@dataclass(frozen=True)
class Op:
    """An op: what it computes (in Markdown), its inputs and outputs, and its standard-op body."""

    summary: str
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    body: Body

    @property
    def inputs(self) -> str:
        """The types of the inputs, as a letter each: f for float32, i for int64."""
        return _type_letters(self.arguments)

    @property
    def outputs(self) -> str:
        """The types of the outputs, in the same letters."""
        return _type_letters(self.results)

    def position(self, name: str) -> int:
        """Return where the input called `name` stands among a node's inputs."""
        return [argument.name for argument in self.arguments].index(name)


def _type_letters(parameters: tuple[Parameter, ...]) -> str:
    return "".join("f" if parameter.dtype == DataType.FLOAT else "i" for parameter in parameters)
