"""`connect`, and what can be asked of a connection."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Unpack

from . import _kseek
from ._arguments import Argument, flatten, is_collection, key_switches
from ._errors import ArgumentError
from ._keys import spellings
from ._options import ConnectOptions, GetManyOptions, GetOptions, Key, ReadOptions, ResultOptions, TableOptions
from ._record import Record
from ._result import Result
from ._source import Source

Topics = str | Iterable[str]


def connect(brokers: str | Iterable[str] | None = None, **options: Unpack[ConnectOptions]) -> "Connection":
    """Connects to a cluster, or opens a broker's files or a saved copy with `log_dir`.

    Whatever is not given comes from the same places as for the command: the profile that `cluster`
    names, or else `KSEEK_CONFIG` and `KSEEK_BROKERS`.
    """
    arguments = flatten({"brokers": brokers, **options}, {"brokers", *ConnectOptions.__annotations__})
    names = {argument.name for argument in arguments}
    if {"brokers", "log_dir"} <= names:
        raise ArgumentError("brokers and log_dir exclude each other")
    if "cluster" in names and any(it.name == "config" and it.key is None for it in arguments):
        raise ArgumentError("cluster and a config file exclude each other")
    source = Source(arguments)
    source.open()
    return Connection(source)


class Connection:
    """A cluster, or some log directories. `connect` makes one.

    Any number of threads can use it at once. A forked child, or a process that unpickles it,
    connects again by itself. A pickle has the arguments of `connect`, with any secret among them.

    Where a method takes `topics`, that is a name, a glob (`orders*`), or several in a list or with commas.
    """

    def __init__(self, source: Source) -> None:
        self._source = source

    def topics(self) -> list[str]:
        """The names of the topics, sorted."""
        return self._source.open().topics()

    def get(self, topic: str, key: Key, **options: Unpack[GetOptions]) -> Record | None:
        """The latest record of a key, or `None` if it certainly has none.

        A deleted key gives its tombstone. Of several topics, the newest record is taken.
        """
        arguments = flatten(options, GetOptions.__annotations__)
        search, [texts] = self._look_up(topic, [key], arguments)
        if len(texts) > 1 and options.get("wait") is not None:
            # Any spelling ends the wait. If several have records, they are then tried in turn.
            if len(records := list(search.get([texts]))) < 2:
                return next(iter(records), None)
            search, _ = self._look_up(topic, [key], [it for it in arguments if it.name != "wait"])
        for text in texts:
            if records := list(search.get([[text]])):
                return max(records, key=lambda record: record.timestamp_ms or -1)
        return None

    def get_many(self, topics: Topics, keys: Iterable[Key], **options: Unpack[GetManyOptions]) -> list[Record]:
        """The latest record of each key in each topic, in the order asked, from one read.

        An absent key has no record. `limit` asks for that many of each key, newest first.
        """
        if not is_collection(keys):
            raise ArgumentError("keys: expected a list of keys; for one key, use get")
        search, texts = self._look_up(joined(topics), list(keys), flatten(options, GetManyOptions.__annotations__))
        return list(search.get(texts)) if texts else []

    def read(self, topics: Topics, **options: Unpack[ReadOptions]) -> Result:
        """The matching records, oldest first, up to where the partitions end now."""
        return self._result(joined(topics), flatten(options, ReadOptions.__annotations__), options)

    def table(self, topics: Topics, **options: Unpack[TableOptions]) -> Result:
        """The latest record of each key that is not deleted. Filters apply to those records."""
        arguments = [*flatten(options, TableOptions.__annotations__), Argument("table", None, b"true")]
        return self._result(joined(topics), arguments, options)

    def _look_up(
        self, topics: str, keys: list[Key], arguments: list[Argument]
    ) -> tuple[_kseek.Search, list[list[bytes]]]:
        """The search, and each key's spellings in it."""
        search = self._source.search(topics, [*arguments, *key_switches(keys)])
        notation = search.key_notation()
        return search, [spellings(key, notation) for key in keys]

    def _result(self, topics: str, arguments: list[Argument], options: ResultOptions) -> Result:
        if "key" in options:
            texts = spellings(options["key"], self._source.key_notation(topics, arguments))
            arguments = [*arguments, *(Argument("key", None, it) for it in texts)]
        match description := options.get("description"):
            case None:
                text = None
            case Mapping():
                text = json.dumps(dict(description))
            case str() | os.PathLike():
                text = _kseek.load_description(description)
            case _:
                raise ArgumentError("description: expected a file, or what describe returned")
        return Result(self._source, topics, arguments, text)

    def __repr__(self) -> str:
        places = [it for it in self._source.arguments if it.name in ("brokers", "cluster", "log_dir")]
        return " ".join(["<kseek.Connection", *(f"{it.name}={os.fsdecode(it.value)!r}" for it in places)]) + ">"


def joined(topics: Topics) -> str:
    """The topics as the command takes them. A topic's name cannot have a comma."""
    text = topics if isinstance(topics, str) else ",".join(topics)
    if not text:
        raise ArgumentError("topics: name at least one")
    return text
