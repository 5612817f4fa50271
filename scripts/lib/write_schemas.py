"""Writes the topics of testdata/schemas with Confluent's serializers: BROKER DATA_DIRECTORY."""

import base64
import importlib
import json
import struct
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

import confluent_kafka.schema_registry as confluent
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.type import money_pb2

START = datetime(2026, 1, 1, tzinfo=UTC)
BY_TOPIC = {"subject.name.strategy": confluent.topic_subject_name_strategy}
BY_RECORD = {"subject.name.strategy": confluent.topic_record_subject_name_strategy}
IN_HEADER = {"schema.id.serializer": confluent.header_schema_id_serializer}


class Writer:
    def __init__(self, broker: str, files: Path) -> None:
        self.files = files
        self.producer = Producer({"bootstrap.servers": broker})
        self.registry: Any = SchemaRegistryClient.new_client({"url": "mock://"})
        self.sent = 0

    def send(self, topic: str, key: Any, value: Any, keys: Any = None, values: Any = None) -> None:
        """Sends one record, through the serializers `keys` and `values` where they are given."""
        headers: Any = []
        if keys:
            key = keys(key, SerializationContext(topic, MessageField.KEY, headers))
        if values:
            value = values(value, SerializationContext(topic, MessageField.VALUE, headers))
        self.sent += 1
        errors: list[object] = []
        self.producer.produce(
            topic,
            key=key,
            value=value,
            headers=headers,
            timestamp=int(START.timestamp() + self.sent) * 1000,
            on_delivery=lambda error, _: errors.append(error),
        )
        self.producer.flush(60)
        if errors != [None]:
            sys.exit(f"could not write to {topic}: {errors}")

    def avro(self, name: str, *references: SchemaReference) -> Schema:
        text = (self.files / "avro" / f"{name}.avsc").read_text(encoding="utf-8")
        return Schema(text, "AVRO", list(references))

    def refer_to(self, name: str, schema: Schema) -> SchemaReference:
        self.registry.register_schema(name, schema)
        return SchemaReference(name, name, self.registry.lookup_schema(name, schema).version)


def main() -> None:
    broker, data = sys.argv[1], Path(sys.argv[2])
    writer = Writer(broker, data / "files")
    write_avro_orders(writer)
    write_avro_types(writer)
    write_protobuf(writer)
    write_json(writer)
    replies = json.dumps(registry_replies(writer), indent=1, ensure_ascii=False, sort_keys=True)
    (data / "registry.json").write_text(replies + "\n", encoding="utf-8")


def write_avro_orders(writer: Writer) -> None:
    country = writer.refer_to("shop.common.Country", writer.avro("country"))
    address = writer.refer_to("shop.common.Address", writer.avro("address", country))
    orders = [
        (1, "failed", None, "Lisbon", "PT"),
        (2, "failed", "card declined", "Ōsaka", "JP"),
        (1, "paid", "second try", "Lisbon", "PT"),
    ]
    for topic, settings in [("avro", BY_TOPIC), ("avro-guid", BY_TOPIC | IN_HEADER)]:
        keys = AvroSerializer(writer.registry, writer.avro("order-key"), conf=settings)
        values = AvroSerializer(writer.registry, writer.avro("order", address), conf=settings)
        for number, status, note, city, code in orders:
            ship_to = {"city": city, "country": code}
            order = {"id": number, "status": status, "note": note, "ship_to": ship_to}
            writer.send(topic, {"region": "eu", "id": number}, order, keys, values)
        writer.send(topic, {"region": "eu", "id": 3}, None, keys, values)


def write_avro_types(writer: Writer) -> None:
    usual = {
        "boolean": True,
        "int": 7,
        "long": 2**53 + 1,
        "float": 0.1,
        "double": -2.5,
        "string": "naïve 注文",
        "bytes": b"\x00\xff",
        "fixed": b"ab",
        "array": [b"cd", b"ef"],
        "map": {"z": 1, "a": "one", "m": None},
        "chain": {"next": {"next": None}},
        "date": date(2026, 3, 1),
        "time_millis": time(14, 5, 7, 250_000),
        "time_micros": time(14, 5, 7, 1),
        "timestamp_millis": START + timedelta(milliseconds=1),
        "timestamp_micros": START + timedelta(microseconds=1),
        "local_timestamp": datetime(2026, 3, 1, 14, 5),
        "decimal": Decimal("12.50"),
        "fixed_decimal": Decimal("-0.0042"),
        "same_decimal": Decimal("3.0000"),
        "uuid": uuid.UUID(int=0x0123456789ABCDEF0123456789ABCDEF),
        "duration": struct.pack("<III", 1, 2, 3),
        "unknown_logical": 44,
    }
    extreme = usual | {
        "int": -(2**31),
        "long": -(2**63),
        "float": float("nan"),
        "double": float("-inf"),
        "array": [],
        "map": {},
        "chain": None,
        "date": date(9999, 12, 31),
        "timestamp_millis": 2**63 - 1,
        "timestamp_micros": -1,
        "decimal": Decimal("-" + "9" * 48 + ".99"),
    }
    values = AvroSerializer(writer.registry, writer.avro("every-type"), conf=BY_TOPIC)
    writer.send("avro-types", "usual", usual, values=values)
    writer.send("avro-types", "extreme", extreme, values=values)

    keys = AvroSerializer(writer.registry, '"string"', conf=BY_TOPIC)
    values = AvroSerializer(writer.registry, '"bytes"', conf=BY_TOPIC)
    writer.send("avro-primitives", "order_1", b"\x01\x02\x03", keys, values)


def write_protobuf(writer: Writer) -> None:
    events = compile_events(writer.files / "proto")
    order = events.Order(
        order_id=2**53 + 1,
        status="FAILED",
        ship_to={"city": "Ōsaka", "country": "JP"},
        placed_at=START,
        wait=timedelta(seconds=1.5),
        coupon={"value": "WINTER"},
        extra={"gift": True},
        total={"currency_code": "EUR", "units": 12, "nanos": 500_000_000},
        shelves={10: "top", 9: "low"},
        token=b"\x00\xff",
        weight=0.1,
        serial=0,
        cash=False,
    )
    order.details.add().Pack(events.Refund.Line(sku="SKU-1"))
    order.details.add().Pack(order.wait)
    order.details.add(type_url="type.googleapis.com/other.Thing", value=b"\x08\x01")
    messages = [
        order,
        events.Order(),
        events.Refund(order_id=7, labels={"by": "web"}),
        events.Refund.Line.Tax(cents=-5),
    ]
    for topic, settings in [("protobuf", BY_RECORD), ("protobuf-guid", BY_RECORD | IN_HEADER)]:
        for message in messages:
            values = ProtobufSerializer(type(message), writer.registry, settings)
            writer.send(topic, message.DESCRIPTOR.name, message, values=values)
    writer.send("protobuf-bare", "Order", order.SerializeToString())


def compile_events(folder: Path) -> Any:
    """Runs protoc. Confluent's package has its meta.proto only in compiled form."""
    with tempfile.TemporaryDirectory() as output:
        compiled = FileDescriptorSet()
        for module in (meta_pb2, money_pb2):
            for file in (module.DESCRIPTOR, *module.DESCRIPTOR.dependencies):
                file.CopyToProto(compiled.file.add())
        Path(output, "imports").write_bytes(compiled.SerializeToString())
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--descriptor_set_in={output}/imports"]
        sources = map(str, folder.rglob("*.proto"))
        subprocess.run([*protoc, f"-I{folder}", f"--python_out={output}", *sources], check=True)
        sys.path += [output, str(Path(confluent.__file__).parent)]
        return importlib.import_module("shop.events_pb2")


def write_json(writer: Writer) -> None:
    schema = {"title": "Payment", "type": "object", "properties": {"status": {"type": "string"}}}
    values = JSONSerializer(json.dumps(schema), writer.registry, conf=BY_TOPIC)
    writer.send("json", "1", {"status": "failed", "amount": 12.5, "tags": ["é"]}, values=values)
    writer.send("json", "2", {"status": "paid"}, values=values)


def registry_replies(writer: Writer) -> dict[str, Any]:
    """Maps each path of Confluent's API to the reply that its documentation describes."""
    replies = {}
    for subject in writer.registry.get_subjects():
        for version in writer.registry.get_versions(subject):
            entry = writer.registry.get_version(subject, version)
            reply: dict[str, Any] = {"schema": entry.schema.schema_str}
            if entry.schema.schema_type != "AVRO":
                reply["schemaType"] = entry.schema.schema_type
            if entry.schema.schema_type == "PROTOBUF":
                # The serializer registers a compiled file; the registry serves text.
                name = FileDescriptorProto.FromString(base64.b64decode(reply["schema"])).name
                reply["schema"] = (writer.files / "proto" / name).read_text(encoding="utf-8")
            if entry.schema.references:
                reply["references"] = [item.to_dict() for item in entry.schema.references]
            replies[f"/schemas/ids/{entry.schema_id}"] = reply
            if "-guid" in subject:
                replies[f"/schemas/guids/{entry.guid}"] = reply
            path = f"/subjects/{quote(subject, safe='')}/versions/{version}"
            replies[path] = reply | {"subject": subject, "version": version, "id": entry.schema_id}
    return replies


if __name__ == "__main__":
    main()
