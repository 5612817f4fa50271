"""Turns Spark's options, which are all text, into the arguments of `connect`, `read` and `table`."""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import ArgumentError
from .._keys import AnyOf, Number, canonical
from .._options import ConnectOptions
from .._record import exact_number

SECRETS = {"schema_registry_user", "schema_registry_token"}
# These may have a login before an `@`.
ADDRESSES = {"schema_registry", "socks5"}
MAPPINGS = {"where", "key_where", "header", "header_format", "map_broker"}
LISTS = {"fields", "columns", "log_dir", "avro_schema", "proto", "proto_path", "key_avro_schema", "key_proto"}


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
    for name, text in rest.items():
        is_property = "." in name or (name == "config" and any(mark in text for mark in "{="))
        if is_property or name in SECRETS or (name in ADDRESSES and "@" in text):
            raise ArgumentError(
                f"{name}: Spark shows its options in plans and logs, so they cannot hold logins or client "
                "properties; use a profile or a config file, or give a connection to kseek.spark.register"
            )
    # `load("orders")` sets `path`.
    topics = [rest.pop(name) for name in ("topic", "path") if name in rest]
    if len(topics) != 1:
        raise ArgumentError('name the topics once, as in load("orders")')
    tasks = rest.pop("tasks", None)
    if tasks is not None and not tasks.isdecimal():
        raise ArgumentError("tasks: expected 1 or more")
    is_table, is_compacted, pushes_filters = (pop_switch(rest, it) for it in ("table", "compacted", "push_filters"))

    arguments = {name: value(name, text) for name, text in rest.items()}
    if "key" in rest:
        arguments["key"] = key(rest["key"], rest.get("key_format"))
    connect = {name: arguments.pop(name) for name in rest if name in {"brokers", *ConnectOptions.__annotations__}}
    count = None if tasks is None else int(tasks)
    return Options(topics[0], connect, arguments, is_table, count, is_compacted, pushes_filters)


def pop_switch(options: dict[str, str], name: str) -> bool:
    text = options.pop(name, "false").lower()
    if text not in ("true", "false"):
        raise ArgumentError(f"{name}: expected true or false")
    return text == "true"


def value(name: str, text: str) -> object:
    if name in LISTS:
        return [item.strip() for item in text.split(",")]
    if (name in MAPPINGS or name == "description") and text.startswith("{"):
        try:
            # As floats, numbers could lose digits.
            return json.loads(text, parse_float=None if name == "description" else str)
        except ValueError as error:
            raise ArgumentError(f"{name}: {error}") from None
    return text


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
    if text.startswith(("<memory at 0x", "Row(", "<Row(")):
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
