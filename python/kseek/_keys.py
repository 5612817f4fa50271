"""Writes a Python object as the key that the library looks up."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from uuid import UUID

from . import _kseek
from ._errors import ArgumentError

Number = int | float | Decimal


@dataclass
class AnyOf:
    """A key whose type is not known, as in Spark's options. It stands for each of these."""

    keys: list[object]


def meanings(key: object) -> list[object]:
    return key.keys if isinstance(key, AnyOf) else [key]


def json_text(key: object) -> str:
    """Unlike `json.dumps`, this writes a `Decimal` as a number."""
    match key:
        case Mapping():
            names = (name if isinstance(name, str) else json_text(name).strip('"') for name in key)
            pairs = zip(map(json_text, names), map(json_text, key.values()), strict=True)
            return "{" + ",".join(map(":".join, pairs)) + "}"
        case list() | tuple():
            return "[" + ",".join(map(json_text, key)) + "]"
        case Decimal():
            return str(key)
        case _:
            return json.dumps(key, ensure_ascii=False, default=str)


def key_text(key: object) -> bytes:
    match key:
        case None:
            raise ArgumentError("a key cannot be None")
        case bytes() | bytearray() | memoryview():
            return bytes(key)
        case Mapping() | list() | tuple():
            text = json_text(key).encode(errors="surrogatepass")
            # This raises for a key that could be compared only by its bytes.
            _kseek.canonical_key(text)
            return text
        case date():
            return key.isoformat().encode()
        case bool():
            return json_text(key).encode()
        case _:
            return str(key).encode(errors="surrogateescape")


def spellings(key: object, notation: str) -> list[bytes]:
    """The texts that the key may stand for, the likeliest first.

    The notation of the topic's keys is `text`, `json` (which may have plain text among it),
    `decoded` (always JSON), or `mixed` (text, or what a registry decodes).
    """
    keys = meanings(key)
    if isinstance(key, AnyOf) and notation == "text":
        # Text has no numbers, so `1.10` does not stand for `1.1`.
        keys = [it for it in keys if not isinstance(it, Number)]
    return list(dict.fromkeys(text for it in keys for text in spellings_of_one(it, notation)))


def spellings_of_one(key: object, notation: str) -> list[bytes]:
    text = key_text(key)
    if notation == "text":
        return [text]
    if isinstance(key, Number):
        number = _kseek.canonical_key(json_text(key).encode())
        return [number, text] if notation == "mixed" else [number]
    if not isinstance(key, str | UUID):
        return [text]
    if notation == "mixed":
        # Here a string has no quotes, whether it is plain text or decoded.
        quoted = canonical(text)
        return [text, key_text(json.loads(quoted))] if quoted and quoted.startswith(b'"') else [text]
    quoted = _kseek.canonical_key(json.dumps(str(key)).encode())
    return [quoted, text] if notation == "json" or canonical(text) else [quoted]


def canonical(text: bytes) -> bytes | None:
    try:
        return _kseek.canonical_key(text)
    except ArgumentError:
        return None
