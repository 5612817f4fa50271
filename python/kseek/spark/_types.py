"""Converts kseek's columns to Spark's types."""

from collections.abc import Iterable
from uuid import UUID

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type
from pyspark.sql.types import (
    ArrayType,
    DataType,
    DecimalType,
    IntegralType,
    MapType,
    NumericType,
    StringType,
    StructType,
)

from .._errors import ArgumentError

# kseek has these columns only where some record needs them.
ADDED_COLUMNS = {"key_bytes", "key_error", "value_bytes", "value_error"}


def spark_schema(columns: pa.Schema) -> StructType:
    return from_arrow_schema(pa.schema(map(plain_field, columns)))


def plain_field(field: pa.Field) -> pa.Field:
    """Spark has no type for JSON or for a UUID, so both become strings."""
    kind = field.type
    if isinstance(kind, pa.BaseExtensionType):
        kind = pa.string()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(plain_field, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(kind.key_field, plain_field(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(plain_field(kind.value_field))
    return pa.field(field.name, kind)


def chosen_columns(columns: pa.Schema, wanted: StructType, is_complete: bool) -> list[str]:
    """The `columns` argument that gives `wanted`, which may leave out columns and fields.

    If `columns` `is_complete`, no record has a field that it lacks, so such a field is null.
    """
    known = spark_schema(columns)
    check(wanted, known, "", is_complete)
    names = []
    for field in (it for it in wanted if it.name in known.names):
        kind = known[field.name].dataType
        if field.name == "value" and isinstance(field.dataType, StructType) and isinstance(kind, StructType):
            # Any one field is enough to tell whether the value is null.
            present = [it for it in field.dataType.names if it in kind.names] or kind.names[:1]
            names += [f"value.{name}" for name in present]
        else:
            names.append(field.name)
    return names or known.names[:1]


def check(wanted: DataType, known: DataType, path: str, is_complete: bool) -> None:
    """Refuses the types that cannot fit. Where that depends on the values, `convert` decides."""
    if isinstance(wanted, StructType) and isinstance(known, StructType) and wanted.names:
        for field in wanted:
            name = f"{path}.{field.name}".removeprefix(".")
            # Spark ignores the case of names, so nulls for such a field would hide its values.
            has_other_case = field.name.lower() in map(str.lower, known.names)
            if field.name in known.names:
                check(field.dataType, known[field.name].dataType, name, is_complete)
            elif has_other_case or not (is_complete and (path or name in ADDED_COLUMNS)):
                raise ArgumentError(f"schema: there is no {name} (there are: {', '.join(known.names)})")
    elif isinstance(wanted, ArrayType) and isinstance(known, ArrayType):
        check(wanted.elementType, known.elementType, path, is_complete)
    elif isinstance(wanted, MapType) and isinstance(known, MapType) and wanted.keyType == known.keyType:
        check(wanted.valueType, known.valueType, path, is_complete)
    elif not (
        wanted == known
        # What is always null has strings for its type.
        or (isinstance(known, StringType) and path != "topic")
        or (isinstance(known, IntegralType) and isinstance(wanted, NumericType))
        or (isinstance(known, DecimalType) and isinstance(wanted, DecimalType))
    ):
        raise ArgumentError(f"schema: {path} is {known.simpleString()}, and not {wanted.simpleString()}")


def convert(batch: pa.RecordBatch, target: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(convert_fields(batch.to_struct_array(), target, ""), schema=target)


def convert_fields(array: pa.StructArray, fields: Iterable[pa.Field], prefix: str) -> list[pa.Array]:
    def values(field: pa.Field) -> pa.Array:
        is_known = array.type.get_field_index(field.name) >= 0
        return array.field(field.name) if is_known else pa.nulls(len(array), field.type)

    # Where a struct is null, so are its fields.
    return [convert_field(values(it), it, prefix + it.name, array.null_count) for it in fields]


def convert_field(array: pa.Array, target: pa.Field, path: str, hidden_nulls: int = 0) -> pa.Array:
    if not target.nullable and array.null_count > hidden_nulls:
        raise ArgumentError(f"schema: {path} has a null, which its type does not allow")
    return convert_array(array, target.type, path)


def convert_array(array: pa.Array, target: pa.DataType, path: str) -> pa.Array:
    """Copies nothing where the types agree. A value that does not fit exactly is an error."""
    if isinstance(array.type, pa.UuidType):
        array = pa.array([it and str(UUID(bytes=it)) for it in array.storage.to_pylist()], pa.string())
    elif isinstance(array, pa.ExtensionArray):
        array = array.storage
        # Objects that are always empty are JSON text.
        if pa.types.is_struct(target) and set(array.unique().to_pylist()) <= {"{}", None}:
            array = pa.array([it and {} for it in array.to_pylist()], pa.struct([]))
    if array.type == target:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), target)
    if array.type == pa.string() and target != pa.binary():
        raise ArgumentError(f"schema: {path} is string, and not {from_arrow_type(target).simpleString()}")
    nulls = array.is_null() if array.null_count else None
    if pa.types.is_struct(target):
        return pa.StructArray.from_arrays(convert_fields(array, target, f"{path}."), fields=list(target), mask=nulls)
    if pa.types.is_map(target):
        items = convert_field(array.items, target.item_field, path)
        return pa.MapArray.from_arrays(array.offsets, array.keys, items, target, mask=nulls)
    if pa.types.is_list(target):
        values = convert_field(array.values, target.value_field, path)
        return pa.ListArray.from_arrays(array.offsets, values, target, mask=nulls)
    try:
        if pa.types.is_decimal(target):
            # With 128 bits, pyarrow lets a change of scale overflow with no error.
            scale = array.type.scale if pa.types.is_decimal(array.type) else 0
            array = array.cast(pa.decimal256(76, scale)).cast(pa.decimal256(76, target.scale))
        return array.cast(target)
    except pa.ArrowInvalid as error:
        raise ArgumentError(f"schema: {path} does not fit {from_arrow_type(target).simpleString()}: {error}") from None
