"""Writes a Python object as the key that the library looks up."""

import json
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from uuid import UUID

from . import _kseek
from ._errors import ArgumentError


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


def is_bare(key: object) -> bool:
    """Whether the key is text that does not say which of JSON's types it has."""
    return isinstance(key, str | UUID) and not str(key).lstrip().startswith(('"', "{", "["))


def spellings(key: object, notation: str) -> list[bytes]:
    """The texts that the key may stand for, the likeliest first.

    The notation of the topic's keys is `text`, `json` (which may have plain text among it),
    `decoded` (always JSON), or `mixed` (text, or what a registry decodes).
    """
    text = key_text(key)
    if isinstance(key, str | UUID) and notation in ("json", "decoded"):
        quoted = _kseek.canonical_key(json.dumps(str(key)).encode())
        return [quoted, text] if notation == "json" or canonical(text) else [quoted]
    if isinstance(key, int | float | Decimal) and notation != "text":
        number = _kseek.canonical_key(json_text(key).encode())
        return [number, text] if notation == "mixed" and number != text else [number]
    return [text]


def canonical(text: bytes) -> bytes | None:
    try:
        return _kseek.canonical_key(text)
    except ArgumentError:
        return None
