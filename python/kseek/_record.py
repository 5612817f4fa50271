"""One record."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from ._errors import DecodeError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# How to read a key or a value, and its decoded bytes. `None` stands for the stored bytes.
Content = tuple[str, bytes] | None


@dataclass
class Record:
    """A Kafka record. Its key and its value become Python objects when they are first used."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int | None
    """Milliseconds since the epoch, unless the record has no timestamp."""
    raw_key: bytes | None
    """The key as it is stored."""
    raw_value: bytes | None
    """The value as it is stored."""
    _headers: list[tuple[bytes, bytes | None]] = field(repr=False)
    _key: Content = field(repr=False)
    _value: Content = field(repr=False)

    @cached_property
    def key(self) -> Any:
        """The key, decoded like the `value`. A number that a float would change is a `Decimal`."""
        return self._decoded("key", self._key, self.raw_key)

    @cached_property
    def value(self) -> Any:
        """The value, decoded. It is `None` for a tombstone.

        JSON, and whatever has a schema or a numeric format, is as `json.loads` would give it. Other
        text is a `str`, and anything else is `bytes`. Raises `DecodeError` if it does not decode.
        """
        return self._decoded("value", self._value, self.raw_value)

    @property
    def is_tombstone(self) -> bool:
        """Whether the record deletes its key. A value that is JSON's `null` does not."""
        return self.raw_value is None

    @property
    def timestamp(self) -> datetime | None:
        """The timestamp in UTC. Raises `OverflowError` if it is past the year 9999."""
        if self.timestamp_ms is None:
            return None
        return EPOCH + timedelta(milliseconds=self.timestamp_ms)

    @property
    def headers(self) -> list[tuple[str, bytes | None]]:
        """Each header's name and stored value, in order and with any repeats."""
        return [(name.decode(errors="surrogateescape"), value) for name, value in self._headers]

    def _decoded(self, side: str, content: Content, stored: bytes | None) -> Any:
        match content:
            case None:
                return stored
            case "json", text:
                try:
                    return json.loads(text, parse_float=exact_number if side == "key" else None)
                except (ValueError, ArithmeticError, RecursionError) as error:
                    reason = str(error)
            case "float", text:
                return float(text)
            case "error", text:
                reason = text.decode()
            case _, text:
                try:
                    return text.decode()
                except UnicodeDecodeError:
                    return text
        place = f"topic {self.topic}, partition {self.partition}, offset {self.offset}"
        raise DecodeError(f"{place}: the {side} does not decode ({reason}); see raw_{side}")


def exact_number(text: str) -> float | Decimal:
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else Decimal(text)
