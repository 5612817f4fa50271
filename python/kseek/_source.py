"""Where records are read from."""

from collections.abc import Sequence

from . import _kseek
from ._arguments import Argument
from ._per_process import PerProcess


class Source:
    """The arguments of `connect`, and this process's connection. A pickle has only the arguments."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.arguments = [it for it in arguments if not it.name.startswith("schema_registry")]
        self.registry = [it for it in arguments if it.name.startswith("schema_registry")]
        self._native: PerProcess[_kseek.Source] = PerProcess()

    def open(self) -> _kseek.Source:
        return self._native.get(lambda: _kseek.Source(self.arguments))

    def search(self, topics: str, arguments: Sequence[Argument]) -> _kseek.Search:
        return _kseek.Search(self.open(), topics, [*self.registry, *arguments])

    def key_notation(self, topics: str, arguments: Sequence[Argument]) -> str:
        return self.open().key_notation(topics, [*self.registry, *arguments])
