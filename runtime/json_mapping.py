"""Lets a record be read like its JSON form."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any


class JsonMapping(Mapping[str, Any]):
    """A read-only mapping of what `to_json` returns."""

    __slots__ = ()

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    def __getitem__(self, key: str) -> Any:
        return self.to_json()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_json())

    def __len__(self) -> int:
        return len(self.to_json())
