"""Converts kseek's columns to Spark's types."""

from uuid import UUID

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from .._errors import ArgumentError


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


def chosen_columns(columns: pa.Schema, wanted: StructType) -> list[str]:
    """The `columns` argument that gives `wanted`, which may leave out columns and fields."""
    check(wanted, spark_schema(columns), "")
    names = []
    for field in wanted:
        if field.name == "value" and isinstance(field.dataType, StructType):
            names += [f"value.{name}" for name in field.dataType.names]
        else:
            names.append(field.name)
    return names


def check(wanted: DataType, known: DataType, path: str) -> None:
    if isinstance(wanted, StructType) and isinstance(known, StructType) and wanted.names:
        for field in wanted:
            name = f"{path}.{field.name}".removeprefix(".")
            if field.name not in known.names:
                raise ArgumentError(f"schema: there is no {name} (there are: {', '.join(known.names)})")
            check(field.dataType, known[field.name].dataType, name)
    elif isinstance(wanted, ArrayType) and isinstance(known, ArrayType):
        check(wanted.elementType, known.elementType, path)
    elif isinstance(wanted, MapType) and isinstance(known, MapType) and wanted.keyType == known.keyType:
        check(wanted.valueType, known.valueType, path)
    elif wanted != known:
        raise ArgumentError(f"schema: {path} is {known.simpleString()}, and not {wanted.simpleString()}")


def convert(batch: pa.RecordBatch, target: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([convert_array(batch[it.name], it.type) for it in target], schema=target)


def convert_array(array: pa.Array, target: pa.DataType) -> pa.Array:
    """Copies nothing where the types agree. A value that does not fit is an error."""
    if isinstance(array.type, pa.UuidType):
        return pa.array([it and str(UUID(bytes=it)) for it in array.storage.to_pylist()], target)
    if isinstance(array, pa.ExtensionArray):
        return array.storage
    if array.type == target:
        return array
    nulls = array.is_null() if array.null_count else None
    if pa.types.is_struct(target):
        children = [convert_array(array.field(it.name), it.type) for it in target]
        return pa.StructArray.from_arrays(children, fields=list(target), mask=nulls)
    if pa.types.is_map(target):
        items = convert_array(array.items, target.item_type)
        return pa.MapArray.from_arrays(array.offsets, array.keys, items, target, mask=nulls)
    if pa.types.is_list(target):
        values = convert_array(array.values, target.value_type)
        return pa.ListArray.from_arrays(array.offsets, values, target, mask=nulls)
    return array.cast(target)
