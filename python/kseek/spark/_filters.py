"""Turns Spark's filters into kseek's. Each keeps at least the rows that Spark's would keep."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import (
    EqualTo,
    Filter,
    GreaterThan,
    GreaterThanOrEqual,
    In,
    LessThan,
    LessThanOrEqual,
    StringStartsWith,
)

from .._arguments import Argument, text
from .._record import EPOCH
from .._result import Range

COMPARISONS = {GreaterThan: ">", GreaterThanOrEqual: ">=", LessThan: "<", LessThanOrEqual: "<="}
# Up to here, every integer is exact as a double.
EXACT_INTEGERS = 2**53


def arguments(
    filters: Iterable[Filter], columns: pa.Schema, description: Mapping[str, Any] | None
) -> Iterator[Argument]:
    """`description` is `None` for raw columns."""
    for test in filters:
        path, value = getattr(test, "attribute", ()), getattr(test, "value", None)
        if path == ("timestamp",) and type(test) in COMPARISONS and isinstance(value, datetime) and value.tzinfo:
            # The time is rounded down, so records at exactly that time are kept.
            time_ms = (value - EPOCH) // timedelta(milliseconds=1)
            yield jq(f".timestamp {COMPARISONS[type(test)][0]}= {time_ms}")
        elif description is None:
            continue
        elif path == ("key",) and isinstance(test, EqualTo | StringStartsWith) and isinstance(value, str):
            if is_only_text(description["key"]):
                yield Argument("key_prefix", None, text(value))
        elif kind := field_type(path, columns, description["value"]):
            yield from field_arguments(test, path[1:], kind)


def jq(expression: str) -> Argument:
    return Argument("filter", None, expression.encode())


def is_only_text(side: Mapping[str, Any]) -> bool:
    return not side["other_formats"] and {it["format"] for it in side["formats"]} <= {"text", "null"}


def field_type(path: Sequence[str], columns: pa.Schema, side: Mapping[str, Any]) -> pa.DataType | None:
    """The type of a field of the value, if kseek can test it in every record under the same name."""
    if len(path) < 2 or path[0] != "value" or side["text"] or side["binary"] or side["undecodable"]:
        return None
    kind, described = columns.field("value").type, side["decoded"]
    for name in path[1:]:
        described = next((it for it in described.get("members", []) if it["name"] == name), None)
        if described is None or not (name.isascii() and name.isidentifier() and pa.types.is_struct(kind)):
            return None
        kind = kind.field(name).type
    # A column of strings may also hold times, which kseek compares as times.
    is_mixed = kind == pa.string() and not {it["type"] for it in described["types"]} <= {"string", "null"}
    return None if is_mixed else kind


def field_arguments(test: Filter, names: Sequence[str], kind: pa.DataType) -> Iterator[Argument]:
    value, field = getattr(test, "value", None), ".value" + "".join(f'["{name}"]' for name in names)
    # A given schema may have another type for the field than kseek has.
    if isinstance(test, EqualTo) and (kind, type(value)) in ((pa.string(), str), (pa.int64(), int), (pa.bool_(), bool)):
        yield Argument("where", "/" + "/".join(names), text(value))
    elif isinstance(test, In) and kind == pa.string() and set(map(type, test.value)) - {type(None)} == {str}:
        yield jq(" or ".join(f"{field} == {json.dumps(it)}" for it in test.value))
    elif type(test) in COMPARISONS and kind == pa.int64() and isinstance(value, int) and abs(value) < EXACT_INTEGERS:
        yield jq(f"{field} {COMPARISONS[type(test)]} {value}")


def may_match(filters: Iterable[Filter], ranges: Iterable[Range]) -> bool:
    """Whether a record at these offsets may pass the filters on its topic, partition and offset."""
    return any(all(may_pass(test, it) for test in filters) for it in ranges)


def may_pass(test: Filter, offsets: Range) -> bool:
    ends: dict[tuple[str, ...], tuple[Any, Any]] = {
        ("topic",): (offsets.topic, offsets.topic),
        ("partition",): (offsets.partition, offsets.partition),
        ("offset",): (offsets.start, offsets.end - 1),
    }
    if not isinstance(test, EqualTo | In | GreaterThan | GreaterThanOrEqual | LessThan | LessThanOrEqual):
        return True
    if test.attribute not in ends or test.value is None:
        return True
    # A given schema may make these floats, and Spark orders NaN above every number.
    if isinstance(test.value, float) and math.isnan(test.value):
        return True
    lowest, highest = ends[test.attribute]
    if isinstance(test, EqualTo | In):
        values = test.value if isinstance(test, In) else [test.value]
        return any(it is not None and lowest <= it <= highest for it in values)
    return bool(highest >= test.value if isinstance(test, GreaterThan | GreaterThanOrEqual) else lowest <= test.value)
