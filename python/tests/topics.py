"""Writes the topics that several tests read. Each function returns what it wrote."""

import io
import json
import random
import time
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

START = datetime(2026, 1, 1, tzinfo=UTC)
HOUR_MS = 3_600_000


def write_orders(broker):
    """JSON in four partitions, of which the first has most records. The first 500 are two days old."""
    generator, now_ms = random.Random(1), int(time.time() * 1000)
    rows = []
    for number in range(3000):
        key = 10_000 + number % 1000
        value = {
            "id": 2**53 + number,
            "status": generator.choice(["created", "paid", "shipped"]),
            "city": generator.choice(["Porto", "Ōsaka", "Tartu"]),
            "amount": generator.randrange(1000),
            # Quarters add up exactly. The integers among them must widen.
            "weight": number if number % 2 else number + 0.25,
            "lines": [{"sku": f"A{it}", "count": it} for it in range(number % 3)],
        }
        if number == 2999:
            value["coupon"] = "LAST"
        row = {
            "key": f"order_{key}",
            "value": None if number >= 2000 and key % 100 == 7 else value,
            "partition": max(0, key % 8 - 4),
            "timestamp": now_ms - (48 if number < 500 else 1) * HOUR_MS + number,
            "headers": [("source", b"web" if number % 5 else b"shop")],
        }
        rows.append(row)
    records = [row | {"value": row["value"] and json.dumps(row["value"])} for row in rows]
    broker.write(broker.create("orders", partitions=4), records)
    return SimpleNamespace(rows=rows, values=[row["value"] for row in rows if row["value"]])


def write_payments(broker, registry):
    """Avro. The second schema widens `quantity`, drops `note` and adds `reference`."""
    shared = [
        {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "tags", "type": {"type": "map", "values": "long"}},
    ]
    first = [{"name": "quantity", "type": "int"}, {"name": "note", "type": ["null", "string"]}]
    second = [
        {"name": "quantity", "type": "long"},
        {"name": "reference", "type": {"type": "string", "logicalType": "uuid"}},
    ]
    values, records = [], []
    for fields in (first, second):
        schema = {"type": "record", "name": "Payment", "fields": shared + fields}
        prefix = registry.add(schema)
        for number in range(len(values), len(values) + 100):
            value = {
                # A double could not hold these.
                "amount": Decimal(10**17 + number) / 100,
                "at": START + timedelta(microseconds=number),
                "day": date(2026, 3, 1),
                "tags": {f"t{number}": number},
            }
            if fields is first:
                value |= {"quantity": number, "note": "first"}
            else:
                value |= {"quantity": 2**40 + number, "reference": uuid.UUID(int=number)}
            body = io.BytesIO()
            fastavro.schemaless_writer(body, schema, value)
            values.append(value)
            records.append({"key": f"p{number}", "value": prefix + body.getvalue()})
    broker.write(broker.create("payments", partitions=2), records)
    return SimpleNamespace(values=values, options={"schema_registry": registry.url})


READING = """
name: "reading.proto" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
message_type {
  name: "Reading"
  field { name: "serial" number: 1 type: TYPE_UINT64 }
  field { name: "count" number: 2 type: TYPE_INT64 }
  field { name: "level" number: 3 type: TYPE_DOUBLE }
  field { name: "at" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "samples" number: 5 type: TYPE_SINT32 label: LABEL_REPEATED }
  field { name: "token" number: 6 type: TYPE_BYTES }
}
"""


def write_readings(broker, folder):
    """Protobuf with no schema id, and its descriptor set."""
    files, pool = descriptor_pb2.FileDescriptorSet(), descriptor_pool.DescriptorPool()
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    text_format.Parse(READING, files.file.add())
    for file in files.file:
        pool.Add(file)
    (folder / "reading.pb").write_bytes(files.SerializeToString())
    reading = message_factory.GetMessageClass(pool.FindMessageTypeByName("Reading"))
    values = [
        {
            "serial": 2**63 + number,
            "count": 2**53 + number,
            "level": number / 4,
            "at": START + timedelta(seconds=number),
            "samples": [-number, 1],
            "token": b"\0\xff",
        }
        for number in range(100)
    ]
    records = [{"key": "meter", "value": reading(**value).SerializeToString()} for value in values]
    broker.write(broker.create("readings"), records)
    return SimpleNamespace(values=values, options={"proto": folder / "reading.pb", "message": "Reading"})
