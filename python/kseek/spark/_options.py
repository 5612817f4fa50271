"""Turns Spark's options, which are all text, into the arguments of `connect`, `read` and `table`."""

import ast
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from .._arguments import DURATIONS, FILES, FILTERS, LISTS, MAPPINGS, REPEATED, TIMES
from .._errors import ArgumentError
from .._keys import AnyOf, Number, canonical
from .._options import ConnectOptions
from .._record import exact_number

SECRETS = {"schema_registry_user", "schema_registry_token"}
# These may have a login before an `@`.
ADDRESSES = {"schema_registry", "socks5"}
# `load` sets `path` for one name, and `paths` for a list.
TOPICS = ("topic", "topics", "path", "paths")
# These take a list with commas, as well as one in JSON.
COMMA_LISTS = FILES | {"fields", "columns"}
# What to use for the options of Spark's own Kafka source.
KAFKA_OPTIONS = {"kafka.bootstrap.servers": "the option brokers", "subscribe": 'load("a,b")'}
# What `str` makes of a `timedelta`.
TIMEDELTA = re.compile(r"(?:(-?\d+) days?, )?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
AS_TEXT = 'text that only looks like this goes in a JSON list, as in ["text"]'


@dataclass
class Options:
    topics: str
    connect: dict[str, Any]
    read: dict[str, Any]
    is_table: bool
    tasks: int | None
    is_compacted: bool
    pushes_filters: bool


def parse(options: Mapping[str, str]) -> Options:
    """No error repeats a value."""
    rest = {name.lower(): text for name, text in options.items()}
    # A catalog passes a table's properties along with its options.
    if any(name == "location" or name.startswith("option.") for name in rest):
        raise ArgumentError("CREATE TABLE is not supported; use CREATE TEMPORARY VIEW with the same options")
    for name, text in rest.items():
        if name in KAFKA_OPTIONS:
            raise ArgumentError(f"{name}: it is an option of Spark's own Kafka source; use {KAFKA_OPTIONS[name]}")
        is_property = "." in name or (name == "config" and not may_name_config(text))
        if is_property or name in SECRETS or (name in ADDRESSES and "@" in text):
            raise ArgumentError(
                f"{name}: Spark shows its options in plans and logs, so they cannot hold logins or client "
                "properties; use a profile or a config file, or give a connection to kseek.spark.register"
            )
    given = [value(name, rest.pop(name)) for name in TOPICS if name in rest]
    if len(given) != 1:
        raise ArgumentError('name the topics once, as in load("orders") or load("a,b")')
    topics = ",".join(map(str, given[0])) if isinstance(given[0], list) else str(given[0])
    tasks = rest.pop("tasks", None)
    if tasks is not None and not tasks.isdecimal():
        raise ArgumentError("tasks: expected 1 or more")
    is_table, is_compacted, pushes_filters = (pop_switch(rest, it) for it in ("table", "compacted", "push_filters"))

    arguments = {name: value(name, text) for name, text in rest.items() if name != "key"}
    if "key" in rest:
        arguments["key"] = key(rest["key"], rest.get("key_format"))
    connect = {name: arguments.pop(name) for name in rest if name in {"brokers", *ConnectOptions.__annotations__}}
    count = None if tasks is None else int(tasks)
    return Options(topics, connect, arguments, is_table, count, is_compacted, pushes_filters)


def may_name_config(text: str) -> bool:
    """Whether this is the name of a file or a profile, and not properties in some notation."""
    return os.path.isfile(text) or not re.search(r"[{[(=\n]|:\s", text)


def pop_switch(options: dict[str, str], name: str) -> bool:
    text = options.pop(name, "false").lower()
    if text not in ("true", "false"):
        raise ArgumentError(f"{name}: expected true or false")
    return text == "true"


def value(name: str, text: str) -> object:
    """The argument that Spark would turn into this text. A mapping or a list has to be JSON."""
    if name in TIMES or name in DURATIONS:
        return time(name, text)
    hint = f"; {AS_TEXT}" if name in REPEATED else ""
    try:
        # As floats, numbers could lose digits.
        parsed = json.loads(text, parse_float=None if name == "description" else str)
    except (ValueError, RecursionError) as error:
        # A call such as `contains({"a": 1})` is valid in jq.
        if is_repr(text) and not (name == "filter" and re.match(r"\w+\(", text)):
            raise ArgumentError(
                f"{name}: this is Python's notation; give bytes as text, and a mapping or a list as JSON, "
                f"from json.dumps{hint}"
            ) from None
        if name in {*MAPPINGS, "description"} and text.startswith(("{", "[")):
            raise ArgumentError(f"{name}: it is not valid JSON: {error}{hint}") from None
        parsed = None
    if isinstance(parsed, dict) and name in {*MAPPINGS, "start", "end", "description"}:
        return parsed
    if isinstance(parsed, list) and name in {*REPEATED, *LISTS, *TOPICS}:
        # `[123]` and `[]` may as well be meant as a pattern or as text.
        if name in FILTERS and {type(it) for it in json.loads(text)} != {str}:
            raise ArgumentError(f"{name}: a JSON list must have one or more strings, and nothing else{hint}")
        return parsed
    if name in MAPPINGS and re.search("=.*,.*=", text):
        raise ArgumentError(f'{name}: give several as JSON, as in ["a=1", "b=2"]{hint}')
    return [item.strip() for item in text.split(",")] if name in COMMA_LISTS else text


def time(name: str, text: str) -> timedelta | float | str:
    """A time or a duration. Whole epoch times stay text, since they may be in milliseconds."""
    if found := TIMEDELTA.fullmatch(text):
        if name in TIMES and not found[1]:
            raise ArgumentError(
                f'{name}: this could be a timedelta or a time of day; write "1h20m" for that long ago, '
                'or "today 01:20:00", or give a datetime'
            )
        days, hours, minutes, seconds = map(float, found.groups("0"))
        return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return float(text) if re.fullmatch(r"\d{1,11}\.\d+" if name in TIMES else r"\d+(\.\d+)?", text) else text


def key(text: str, key_format: str | None) -> object:
    """The keys that Spark would turn into this text. A mapping or a list has to be JSON."""
    try:
        parsed = json.loads(text, parse_float=exact_number)
    except (ValueError, ArithmeticError, RecursionError):
        if is_repr(text):
            raise ArgumentError(
                "key: this is Python's notation; give a mapping or a list as JSON, and bytes in "
                "hexadecimal with key_format=hex, which also finds a key that is this very text"
            ) from None
        return text
    # Any other format either takes the text as JSON by itself, or has no mappings.
    if key_format is not None and key_format.lower() != "json":
        return text
    is_number = isinstance(parsed, Number) and canonical(text.encode())
    return AnyOf([text, parsed]) if is_number or isinstance(parsed, dict | list) else text


def is_repr(text: str) -> bool:
    """Whether this is what `str` makes of bytes or of a collection, whatever is in it."""
    if text.startswith(("Row(", "<Row(")) or re.fullmatch("<.* at 0x[0-9a-fA-F]+>", text):
        return True
    if not re.match(r"""[{[(]|b['"]|\w+\(""", text):
        return False
    try:
        # Some objects, such as an enum's members, are shown in angle brackets.
        node = ast.parse(re.sub("<[^<>]*>", "0", text), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    # A call may be `bytearray(b'x')` or `OrderedDict({'a': 1})`, but `Order(id=1)` is a common text key.
    return any(map(is_collection, node.args)) if isinstance(node, ast.Call) else is_collection(node)


def is_collection(node: ast.AST | None) -> bool:
    """Whether this is bytes, or a collection of values. Text such as `[INFO]` is not."""
    match node:
        case ast.Dict(keys, values):
            return all(map(is_value, [*keys, *values]))
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return all(map(is_value, items))
        case _:
            return isinstance(node, ast.Constant) and isinstance(node.value, bytes)


def is_value(node: ast.AST | None) -> bool:
    match node:
        case ast.Constant() | ast.Call() | ast.Name("nan" | "inf"):
            return True
        case ast.UnaryOp(_, operand):
            return is_value(operand)
        case _:
            return is_collection(node)
