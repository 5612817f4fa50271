"""Turns keyword arguments into text, as the command's flags have it. The library parses that."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from . import _kseek
from ._errors import ArgumentError
from ._keys import meanings
from ._options import ConnectOptions

TIMES = ("since", "until")
# The caller deals with these. A key's text depends on the format of the topic's keys.
NOT_TEXT = ("description", "key")
DURATIONS = {"lateness", "timeout", "wait"}
# The items of these make one value together.
LISTS = {"partitions", "schema_id", "key_schema_id", "start", "end"}
MAPPINGS = {"config", "map_broker", "header", "header_format", "where", "key_where"}
# Each item of these counts by itself, as with a flag that is repeated.
FILTERS = {"contains", "word", "regex", "filter"}
FILES = {"log_dir", "avro_schema", "proto", "proto_path", "key_avro_schema", "key_proto"}
SINGLE_FILES = {"index_dir", "schema_registry_ca", "schema_registry_cert", "schema_registry_key"}
REPEATED = FILTERS | FILES | (MAPPINGS - {"config"}) | {"brokers", "fields", "columns"}
# With no item, these would stand for everything or for the default.
NEVER_EMPTY = LISTS | {"brokers", "log_dir", "fields", "columns"}


class Argument(NamedTuple):
    name: str
    # The item's key, if the value is from a mapping.
    key: str | None
    value: bytes

    def __repr__(self) -> str:
        # The value may be a secret, and a traceback may show local variables.
        return f"Argument({self.name})"


def flatten(options: Mapping[str, object], known: Collection[str]) -> list[Argument]:
    """Leaves out the arguments that are `None`. A time such as `1d` becomes a fixed timestamp."""
    for name in options.keys() - known:
        if name == "brokers" or name in ConnectOptions.__annotations__:
            raise ArgumentError(f"{name}: it is an argument of connect, and not of this call")
        guess = "".join(f"; did you mean {it}?" for it in get_close_matches(name, known, 1))
        raise ArgumentError(f"{name}: there is no such argument here{guess}")
    if options.get("key", "") is None:
        raise ArgumentError("key: it cannot be None; to read every key, leave it out")
    given = {name: value for name, value in options.items() if value is not None}
    arguments = [item for name in given if name not in (*TIMES, *NOT_TEXT) for item in items(name, given[name])]
    for name in TIMES:
        if name in given:
            time = Argument(name, None, time_text(given[name]))
            time_ms = _kseek.resolve_time(time, text(given.get("utc")).lower() == b"true")
            arguments.append(Argument(f"{name}_ms", None, text(time_ms)))
    return [*arguments, *key_switches([*meanings(given.get("key")), given.get("key_prefix")])]


def key_switches(keys: Collection[object]) -> list[Argument]:
    """Asks for a search that compares bytes as they are stored, and mappings and lists by meaning."""
    needed = {
        "stored_keys": any(isinstance(key, bytes | bytearray | memoryview) for key in keys),
        "json_keys": any(map(is_collection, keys)),
    }
    return [Argument(name, None, b"true") for name in needed if needed[name]]


def items(name: str, value: object) -> Iterator[Argument]:
    if name in DURATIONS and isinstance(value, timedelta | int | float):
        yield Argument(name, None, seconds_text(value))
    elif name in MAPPINGS and isinstance(value, Mapping):
        for key, item in value.items():
            if is_collection(item) or (item is None and name == "config"):
                raise ArgumentError(f"{name}: expected a single value for {key}")
            if item is None and name == "header":
                yield Argument("has_header", None, text(key))
            else:
                yield Argument(name, str(key), text(item))
    elif not is_collection(value):
        yield Argument(name, None, text(Path(os.fsdecode(text(value))).absolute() if is_path(name, value) else value))
    elif isinstance(value, Mapping) and name in ("start", "end"):
        yield from items(name, [f"{partition}={offset}" for partition, offset in value.items()])
    elif isinstance(value, Iterable) and not isinstance(value, Mapping) and name in LISTS | REPEATED:
        values = list(value)
        if not values and name in NEVER_EMPTY:
            raise ArgumentError(f"{name}: it is empty")
        if name in LISTS:
            yield Argument(name, None, b",".join(map(text, values)))
        else:
            yield from (argument for item in values for argument in items(name, item))
    else:
        raise ArgumentError(f"{name}: it cannot be a {type(value).__name__}")


def is_path(name: str, value: object) -> bool:
    """Whether the value is a path, which must keep its meaning in another working directory."""
    if name != "config":
        return name in FILES or name in SINGLE_FILES
    config = os.fsdecode(text(value))
    return bool(os.path.dirname(config)) or (os.path.exists(config) and config not in _kseek.profile_names())


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | memoryview)


def text(value: object) -> bytes:
    match value:
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case None | bool():
            return json.dumps(value).encode()
        case date():
            return value.isoformat().encode()
        case os.PathLike():
            return os.fsencode(value)
        case _:
            return str(value).encode(errors="surrogateescape")


def time_text(time: object) -> bytes:
    match time:
        case timedelta():
            return seconds_text(time)
        case float():
            return text(datetime.fromtimestamp(time, UTC))
        case _:
            return text(time)


def seconds_text(length: timedelta | float) -> bytes:
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    return f"{seconds:.6f}s".encode()
