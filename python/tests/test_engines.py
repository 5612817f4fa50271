"""DuckDB, Polars and pandas get the right types and totals, from Python and from the command."""

from datetime import date
from decimal import Decimal
from uuid import UUID

import duckdb
import pandas
import polars
import pyarrow as pa
import pytest

import kseek
from support import ROOT, command


class Python:
    def __init__(self, address, topic, options, folder):
        registry = {name: value for name, value in options.items() if name == "schema_registry"}
        rest = {name: value for name, value in options.items() if name not in registry}
        self.result = kseek.connect(address, **registry).read(topic, **rest)

    def duckdb(self):
        return duckdb.connect().from_arrow(self.result)

    def polars(self):
        return polars.DataFrame(self.result)

    def pandas(self):
        return pa.table(self.result).to_pandas(types_mapper=pandas.ArrowDtype)


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


class Parquet:
    def __init__(self, address, topic, options, folder):
        self.path = str(folder / "topic.parquet")
        command("read", topic, "-b", address, "--parquet", self.path, *flags(options))

    def duckdb(self):
        return duckdb.connect().read_parquet(self.path)

    def polars(self):
        return polars.read_parquet(self.path)

    def pandas(self):
        return pandas.read_parquet(self.path, dtype_backend="pyarrow")


class Arrow:
    def __init__(self, address, topic, options, folder):
        self.stream = command("read", topic, "-b", address, "--arrow", *flags(options))

    def duckdb(self):
        return duckdb.connect().from_arrow(pa.ipc.open_stream(self.stream))

    def polars(self):
        return polars.read_ipc_stream(self.stream)

    def pandas(self):
        return pa.ipc.open_stream(self.stream).read_pandas(types_mapper=pandas.ArrowDtype)


@pytest.fixture(params=[Python, Parquet, Arrow])
def export(request, broker, tmp_path):
    return lambda topic, **options: request.param(broker.address, topic, options, tmp_path)


def duckdb_types(relation):
    fields = relation.select("unnest(value)")
    return dict(zip(fields.columns, map(str, fields.types), strict=True))


def pandas_values(frame):
    return pandas.DataFrame([it for it in frame["value"].tolist() if isinstance(it, dict)], dtype=object)


def total(values, name):
    return sum(it[name] for it in values)


def test_json(export, orders):
    source, values = export("orders"), orders.values
    totals = (total(values, "amount"), total(values, "weight"), max(it["id"] for it in values), 1, 10)

    assert duckdb_types(source.duckdb()) == {
        "id": "BIGINT",
        "status": "VARCHAR",
        "city": "VARCHAR",
        "amount": "BIGINT",
        "weight": "DOUBLE",
        "lines": "STRUCT(sku VARCHAR, count BIGINT)[]",
        "coupon": "VARCHAR",
    }
    sums = "sum(value.amount), sum(value.weight), max(value.id), count(value.coupon), count_if(value is null)"
    assert source.duckdb().aggregate(sums).fetchall() == [totals]

    frame = source.polars()
    fields = frame["value"].struct.unnest()
    assert frame.schema["timestamp"] == polars.Datetime("ms", "UTC")
    assert (fields["id"].dtype, fields["weight"].dtype) == (polars.Int64, polars.Float64)
    found = (fields["amount"].sum(), fields["weight"].sum(), fields["id"].max(), fields["coupon"].count())
    assert (*found, frame["value"].null_count()) == totals

    frame = source.pandas()
    fields = pandas_values(frame)
    found = (fields["amount"].sum(), fields["weight"].sum(), fields["id"].max(), fields["coupon"].count())
    assert (*found, frame["value"].isna().sum()) == totals
    assert frame["timestamp"].max().value == orders.rows[-1]["timestamp"] * 10**6


def test_avro_with_a_schema_change(export, payments):
    source, values = export("payments", **payments.options), payments.values
    totals = (total(values, "amount"), total(values, "quantity"), 100, 100)

    assert duckdb_types(source.duckdb()) == {
        "amount": "DECIMAL(38,2)",
        "at": "TIMESTAMP WITH TIME ZONE",
        "day": "DATE",
        "tags": "MAP(VARCHAR, BIGINT)",
        "quantity": "BIGINT",
        "note": "VARCHAR",
        # Spark could not read a Parquet file that marked its UUIDs.
        "reference": "BLOB" if isinstance(source, Parquet) else "UUID",
    }
    sums = "sum(value.amount), sum(value.quantity), count(value.note), count(value.reference)"
    assert source.duckdb().aggregate(sums).fetchall() == [totals]
    last = (
        source.duckdb()
        .filter("key = 'p199'")
        .select("value.reference::uuid, value.tags['t199'], epoch_us(value.at) % 1000")
    )
    assert last.fetchall() == [(UUID(int=199), 199, 199)]

    fields = source.polars()["value"].struct.unnest()
    assert (fields["amount"].dtype, fields["day"].dtype) == (polars.Decimal(38, 2), polars.Date)
    assert (
        fields["amount"].sum(),
        fields["quantity"].sum(),
        fields["note"].count(),
        fields["reference"].count(),
    ) == totals
    assert fields["at"].max() == values[-1]["at"]

    fields = pandas_values(source.pandas())
    assert (
        fields["amount"].sum(),
        fields["quantity"].sum(),
        fields["note"].count(),
        fields["reference"].count(),
    ) == totals
    assert (type(fields["amount"][0]), fields["day"][0], fields["at"].max()) == (
        Decimal,
        date(2026, 3, 1),
        values[-1]["at"],
    )


def test_protobuf(export, readings):
    source, values = export("readings", **readings.options), readings.values
    totals = (total(values, "serial"), total(values, "count"), total(values, "level"))

    assert duckdb_types(source.duckdb()) == {
        "serial": "DECIMAL(38,0)",
        "count": "BIGINT",
        "level": "DOUBLE",
        "at": "TIMESTAMP WITH TIME ZONE",
        "samples": "BIGINT[]",
        "token": "BLOB",
    }
    assert source.duckdb().aggregate("sum(value.serial), sum(value.count), sum(value.level)").fetchall() == [totals]

    fields = source.polars()["value"].struct.unnest()
    assert (fields["serial"].sum(), fields["count"].sum(), fields["level"].sum()) == totals
    assert fields.rows(named=True) == values

    fields = pandas_values(source.pandas())
    assert (fields["serial"].sum(), fields["count"].sum(), fields["level"].sum()) == totals
    assert (fields["at"].max(), fields["token"][0]) == (values[-1]["at"], b"\0\xff")


@pytest.mark.parametrize(("topic", "rows"), [("avro", 4), ("avro-types", 2), ("json", 2), ("protobuf", 4)])
def test_every_engine_reads_what_confluents_serializers_wrote(registry, topic, rows):
    result = kseek.connect(log_dir=ROOT / "testdata/schemas/logs", schema_registry=registry.url).read(topic)
    pa.table(result).validate(full=True)
    assert duckdb.connect().from_arrow(result).aggregate("count(columns(*)::varchar)").fetchall()[0][0] == rows
    assert len(polars.DataFrame(result)) == len(pandas.DataFrame.from_arrow(result)) == rows
