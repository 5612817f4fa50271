"""Writes the topics of testdata/encodings, calling the Java serializers through JPype.

Arguments: main|apicurio3 CLASS_PATH BROKER APICURIO_URL DATA_DIRECTORY. One JVM cannot hold both
versions of Apicurio's serializers, so the second run adds to what the first one leaves.
"""

import base64
import json
import math
import os
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import confluent_kafka.schema_registry as confluent
import jpype
import msgpack
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from jpype import JClass

START = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) * 1000
MINUTE = 60_000
BY_TOPIC = {"subject.name.strategy": confluent.topic_subject_name_strategy}
PARCELS: list[dict[str, Any]] = [
    {"id": 1, "city": "Lisbon", "note": None},
    {"id": 2, "city": "Ōsaka", "note": "fragile"},
    {"id": 3, "city": "Porto", "note": "again " * 12},
]


class Writer:
    def __init__(self, broker: str, data: Path) -> None:
        self.data = data
        self.files = data / "files"
        self.settings = java_map({"bootstrap.servers": broker, "linger.ms": "0"})
        raw = kafka("common.serialization.ByteArraySerializer")()
        self.producer = kafka("clients.producer.KafkaProducer")(self.settings, raw, raw)
        self.admin = kafka("clients.admin.Admin").create(self.settings)
        self.registry: Any = confluent.SchemaRegistryClient.new_client({"url": "mock://"})
        self.expected: dict[str, list[dict[str, Any]]] = {}

    def create(self, topic: str, partitions: int = 1) -> None:
        if topic not in self.expected:
            new = kafka("clients.admin.NewTopic")(topic, partitions, jpype.JShort(1))
            self.admin.createTopics([new]).all().get()
            self.expected[topic] = []

    def send(self, topic: str, keys: Any, values: Any, sent: Any = None, /, **inputs: Any) -> None:
        """Sends serialized bytes and the headers `sent`, and notes the inputs that they came from."""
        self.create(topic)
        time = JClass("java.lang.Long").valueOf(START + 1000 * len(self.expected[topic]))
        parts = [None if part is None else jpype.JByte[:](bytes(part)) for part in (keys, values)]
        record = kafka("clients.producer.ProducerRecord")(topic, None, time, *parts, sent)
        place = self.producer.send(record).get()
        self.expected[topic].append({"partition": place.partition(), "offset": place.offset()} | inputs)

    def framed(self, topic: str, key: Any, value: Any, keys: Any, values: Any) -> tuple[Any, Any]:
        return (
            keys(key, SerializationContext(topic, MessageField.KEY)),
            values(value, SerializationContext(topic, MessageField.VALUE)),
        )

    def text(self, name: str) -> str:
        return (self.files / name).read_text(encoding="utf-8")

    def avro_schema(self, name: str) -> Any:
        return avro("Schema$Parser")().parse(self.text(f"avro/{name}.avsc"))

    def compiled(self, name: str, *flags: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{folder}/set", *flags, name]
            subprocess.run(protoc, cwd=self.files / "proto", check=True)
            return Path(folder, "set").read_bytes()

    def message_class(self, file: str, name: str) -> Any:
        """Each class gets a pool of its own, since two versions of a message share a name."""
        files = FileDescriptorSet.FromString(self.compiled(file, "--include_imports")).file
        classes = message_factory.GetMessages(files)
        return next(found for found in classes.values() if found.DESCRIPTOR.name == name)

    def serializer(self, kind: str, name: str, message: str = "") -> Any:
        """Confluent's serializer for a schema file, as a function of a dictionary."""
        if kind == "avro":
            return AvroSerializer(self.registry, self.text(f"avro/{name}.avsc"), conf=BY_TOPIC)
        if kind == "json":
            return JSONSerializer(self.text(f"json/{name}.json"), self.registry, conf=BY_TOPIC)
        build = self.message_class(f"{name}.proto", message)
        serialize = ProtobufSerializer(build, self.registry, BY_TOPIC)
        return lambda fields, context: serialize(fields and build(**fields), context)

    def save(self, name: str, contents: Any) -> None:
        text = json.dumps(contents, indent=1, ensure_ascii=False, allow_nan=False)
        (self.data / name).write_text(text + "\n", encoding="utf-8")


def main() -> None:
    part, class_path, broker, apicurio, data = sys.argv[1:]
    flags = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    jpype.startJVM(*flags, classpath=[class_path, f"{data}/files"], convertStrings=True)
    JClass("java.util.logging.Logger").getLogger("").setLevel(JClass("java.util.logging.Level").WARNING)
    writer = Writer(broker, Path(data))
    if part == "main":
        write_union(writer)
        for kind in ("avro", "protobuf", "json"):
            write_cdc(writer, kind)
        write_variable_scale(writer)
        write_windows(writer)
        write_scalars(writer)
        write_msgpack(writer)
        write_dead_letters(writer)
        write_containers(writer)
        write_single_objects(writer)
        write_glue(writer)
        write_descriptors(writer)
        for kind in ("avro", "protobuf", "json"):
            write_apicurio(writer, apicurio, "apicurio", kind)
        write_apicurio_references(writer, apicurio)
        writer.save("registry.json", confluent_replies(writer))
    else:
        writer.expected = json.loads((writer.data / "expected.json").read_bytes())
        write_apicurio(writer, apicurio, "apicurio3", "protobuf")
        writer.save("apicurio.json", apicurio_replies(apicurio))
    writer.save("expected.json", writer.expected)
    # The JVM would wait for threads that Apicurio's clients never end.
    os._exit(0)


def kafka(name: str) -> Any:
    return JClass(f"org.apache.kafka.{name}")


def avro(name: str) -> Any:
    return JClass(f"org.apache.avro.{name}")


def java_map(entries: dict[str, Any]) -> Any:
    result = JClass("java.util.LinkedHashMap")()
    for name, value in entries.items():
        result.put(name, value)
    return result


def avro_record(schema: Any, fields: dict[str, Any]) -> Any:
    record = avro("generic.GenericData$Record")(schema)
    for name, value in fields.items():
        record.put(name, value)
    return record


def write_union(writer: Writer) -> None:
    values = writer.serializer("avro", "event")
    context = SerializationContext("union", MessageField.VALUE)
    fields = {"id": 7, "by": "ana"}
    for branch in ("shop.Created", "shop.Deleted", None):
        value = values({"change": branch and (branch, fields)}, context)
        writer.send("union", b"7", value, key="7", value={"change": branch and fields}, branch=branch)


def write_cdc(writer: Writer, kind: str) -> None:
    topic = f"cdc-{kind}"
    writer.create(topic, 3)
    folder = "cdc/" if kind == "protobuf" else ""
    values = writer.serializer(kind, f"{folder}row", "Row")
    changes: list[tuple[str, dict[str, Any], str | None]] = [
        ("key-v1", {"id": 42}, "new"),
        ("key-v1", {"id": 43}, "new"),
        ("key-v1", {"id": 0}, "new"),
        ("key-v1", {"id": -7}, "new"),
        ("composite-v1", {"region": "eu", "id": 42}, "new"),
        ("composite-v1", {"region": "us", "id": 42}, "new"),
        ("key-v2", {"id": 42}, "paid"),
        ("key-v2", {"id": 43}, None),
        ("key-v2", {"id": 0}, "paid"),
        ("key-v2", {"tenant": "acme", "id": 42}, "new"),
        ("key-v2", {"id": 2**53 + 1}, "new"),
        ("composite-v2", {"id": 42, "region": "eu"}, "paid"),
        ("composite-v2", {"id": 42, "tenant": None, "region": "us"}, "paid"),
    ]
    keys = {name: writer.serializer(kind, folder + name, "Key") for name in {c[0] for c in changes}}
    for step, (name, key, status) in enumerate(changes, 1):
        value = status and {"step": step, "status": status}
        parts = writer.framed(topic, key, value, keys[name], values)
        writer.send(topic, *parts, key=key, value=value, key_schema=name)
    places = {(json.dumps(row["key"], sort_keys=True), row["partition"]) for row in writer.expected[topic]}
    if len(places) == len(dict(places)):
        sys.exit(f"no key is in two partitions of {topic}")


def write_variable_scale(writer: Writer) -> None:
    variable = JClass("io.debezium.data.VariableScaleDecimal")
    struct = kafka("connect.data.SchemaBuilder").struct
    key = struct().name("db.prices.Key").field("id", variable.schema())
    value = struct().name("db.prices.Value").field("id", variable.schema())
    value.field("amount", variable.optionalSchema())
    # Confluent's converter is not in Maven Central, and Apicurio's derives from it.
    converter = JClass("io.apicurio.registry.utils.converter.avro.AvroData")(10)
    for name, schema in [("key", key), ("value", value)]:
        text = converter.fromConnectSchema(schema.build()).toString(True)
        (writer.files / f"avro/variable-{name}.avsc").write_text(text + "\n", encoding="utf-8")

    def split(number: str | None) -> Any:
        if number is None:
            return None
        parts = variable.fromLogical(variable.schema(), JClass("java.math.BigDecimal")(number))
        return {"scale": int(parts.get("scale")), "value": bytes(parts.getBytes("value"))}

    rows = [
        ("12.5", "12.5"),
        ("12.500", "12.500"),
        ("-3.25", "-1000.01"),
        ("0", None),
        ("125", "123456789012345678901234567890.123456789"),
        ("1E+3", "0.00"),
    ]
    for kind, prefix in [("avro", "variable-"), ("protobuf", "variable/")]:
        topic = f"variable-{kind}"
        keys = writer.serializer(kind, f"{prefix}key", "Key")
        values = writer.serializer(kind, f"{prefix}value", "Value")
        for number, amount in rows:
            row = {"id": split(number), "amount": split(amount)}
            parts = writer.framed(topic, {"id": split(number)}, row, keys, values)
            writer.send(topic, *parts, key={"id": number}, value={"id": number, "amount": amount})


def write_windows(writer: Writer) -> None:
    strings = kafka("common.serialization.StringSerializer")()
    windows = [("user1", 0, 5), ("user10", 0, 2), ("user1", 5, 5), ("user", 5, 9), ("user1", 10, 12)]
    for kind in ("Time", "Session"):
        topic = f"{kind.lower()}-windows"
        keys = kafka(f"streams.kstream.{kind}WindowedSerializer")(strings)
        for count, (key, first, last) in enumerate(windows, 1):
            times = {"start": START + first * MINUTE, "end": START + last * MINUTE}
            if kind == "Time":
                times["end"] = times["start"] + 5 * MINUTE
            window = kafka(f"streams.kstream.internals.{kind}Window")(*times.values())
            windowed = keys.serialize(topic, kafka("streams.kstream.Windowed")(key, window))
            writer.send(topic, windowed, b"%d" % count, key=key, window=times, value=str(count))


def write_scalars(writer: Writer) -> None:
    ids = [str(uuid.UUID(int=number)) for number in (0x0123456789ABCDEF0123456789ABCDEF, 0)]
    topics: list[tuple[str, str, list[Any]]] = [
        ("int32", "Integer", [42, 0, -1, 2**31 - 1, -(2**31)]),
        ("int64", "Long", [42, 0, -1, 2**53 + 1, 2**63 - 1, -(2**63)]),
        ("double", "Double", [12.5, 0.1, -0.0, 1e300, math.nan, -math.inf]),
        ("uuid", "UUID", ids),
    ]
    for topic, name, values in topics:
        serializer = kafka(f"common.serialization.{name}Serializer")()
        box = JClass("java.util.UUID").fromString if name == "UUID" else JClass(f"java.lang.{name}")
        for value in values:
            data = serializer.serialize(topic, box(value))
            writer.send(topic, data, data, key=described(value), value=described(value))


def described(value: Any) -> Any:
    """JSON for a value, with a tagged object wherever JSON has no form for it."""
    if isinstance(value, bytes):
        return {"$hex": value.hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, msgpack.Timestamp):
        return {"$timestamp": [value.seconds, value.nanoseconds]}
    if isinstance(value, msgpack.ExtType):
        return {"$ext": [value.code, value.data.hex()]}
    if isinstance(value, list):
        return [described(item) for item in value]
    if isinstance(value, dict):
        pairs = [[described(name), described(item)] for name, item in value.items()]
        return dict(pairs) if all(isinstance(name, str) for name in value) else {"$map": pairs}
    return value


def write_msgpack(writer: Writer) -> None:
    seconds = START // 1000
    # One of each size: 32, 64 and 96 bits.
    times = [msgpack.Timestamp(seconds), msgpack.Timestamp(seconds, 123_456_789), msgpack.Timestamp(-1, 5)]
    records: list[tuple[Any, Any]] = [
        ({"id": 42}, {"total": 12.5, "to": {"city": "Ōsaka", "tags": ["a", None, True]}}),
        ({"region": "eu", "id": 42}, {"token": b"\x00\xff"}),
        ({"id": 42, "region": "eu"}, {1: "one", -2: "minus two", False: "no", None: "nil", b"\xff": "bin"}),
        ("order_1", {"times": times}),
        (42, {"big": 2**64 - 1, "small": -(2**63)}),
        (2**64 - 1, [msgpack.ExtType(5, b"\x01\x02"), {}, []]),
    ]
    for key, value in records:
        parts = msgpack.packb(key), msgpack.packb(value)
        writer.send("msgpack", *parts, key=described(key), value=described(value))


def write_dead_letters(writer: Writer) -> None:
    topic = "dead-letters"
    writer.create(topic)
    spring = "org.springframework.kafka"
    raw = kafka("common.serialization.ByteArraySerializer")()
    factory = JClass(f"{spring}.core.DefaultKafkaProducerFactory")(writer.settings, raw, raw)
    template = JClass(f"{spring}.core.KafkaTemplate")(factory)
    target = kafka("common.TopicPartition")(topic, 0)
    route = JClass("java.util.function.BiFunction") @ (lambda record, error: target)
    recoverer = JClass(f"{spring}.listener.DeadLetterPublishingRecoverer")(template, route)
    nothing = JClass("java.util.Optional").empty()
    for number, (partition, offset) in enumerate([(0, 0), (3, 10086), (11, 2**32 + 5)]):
        key, value, time = f"order_{number}", "not JSON", START + number
        parts = [jpype.JByte[:](part.encode()) for part in (key, value)]
        created = kafka("common.record.TimestampType").CREATE_TIME
        headers = kafka("common.header.internals.RecordHeaders")()
        failed = kafka("clients.consumer.ConsumerRecord")(
            "orders", partition, offset, time, created, -1, -1, *parts, headers, nothing
        )
        error = JClass("java.lang.IllegalStateException")("cannot parse")
        error.setStackTrace(JClass("java.lang.StackTraceElement")[0])
        recoverer.accept(failed, error)
        origin = {"topic": "orders", "partition": partition, "offset": offset, "timestamp": time}
        named = {f"kafka_dlt-original-{name}": item for name, item in origin.items()}
        writer.expected[topic].append({"partition": 0, "offset": number, "key": key, "value": value, "headers": named})


def write_containers(writer: Writer) -> None:
    schema = writer.avro_schema("parcel")
    for codec in ("null", "deflate", "snappy", "zstandard"):
        for blocks in ([PARCELS[:1]], [PARCELS[:2], PARCELS[2:]]):
            output = JClass("java.io.ByteArrayOutputStream")()
            file = avro("file.DataFileWriter")(avro("generic.GenericDatumWriter")(schema))
            file.setCodec(avro("file.CodecFactory").fromString(codec))
            file.create(schema, output, bytes(range(16)))
            for block in blocks:
                for parcel in block:
                    file.append(avro_record(schema, parcel))
                file.sync()
            file.close()
            parcels = [parcel for block in blocks for parcel in block]
            key = f"{codec}-{len(parcels)}"
            writer.send("container", key.encode(), output.toByteArray(), key=key, value=parcels)


def write_single_objects(writer: Writer) -> None:
    other = {"city": "Oslo", "id": 4, "fragile": True}
    for name, parcel in [("parcel", PARCELS[0]), ("parcel", PARCELS[1]), ("parcel-v2", other)]:
        schema = writer.avro_schema(name)
        encoder = avro("message.BinaryMessageEncoder")(avro("generic.GenericData").get(), schema)
        output = JClass("java.io.ByteArrayOutputStream")()
        encoder.encode(avro_record(schema, parcel), output)
        writer.send("single-object", name.encode(), output.toByteArray(), key=name, value=parcel)


def write_glue(writer: Writer) -> None:
    """Runs the two steps of Glue's serializer that follow its call to AWS."""
    glue = "com.amazonaws.services.schemaregistry"
    version = "b7b4a7f0-9c96-4e4a-a687-fb5de9ef0c11"
    for compression in ("NONE", "ZLIB"):
        settings = java_map({"region": "eu-west-1", "compression": compression})
        settings = JClass(f"{glue}.common.configs.GlueSchemaRegistryConfiguration")(settings)
        encoder = JClass(f"{glue}.serializers.SerializationDataEncoder")(settings)
        for parcel in PARCELS[1:]:
            record = avro_record(writer.avro_schema("parcel"), parcel)
            body = JClass(f"{glue}.serializers.avro.AvroSerializer")().serialize(record)
            value = encoder.write(body, JClass("java.util.UUID").fromString(version))
            key = compression.lower()
            writer.send("glue", key.encode(), value, key=key, value=parcel, schema_version=version)


def write_descriptors(writer: Writer) -> None:
    file = "depot/shipment.proto"
    (writer.files / "shipment.desc").write_bytes(writer.compiled(file, "--include_imports"))
    (writer.files / "shipment-alone.desc").write_bytes(writer.compiled(file))
    build = writer.message_class(file, "Shipment")
    shipments: list[dict[str, Any]] = [
        {"id": 1, "to": {"city": "Ōsaka"}, "sent_at": "2026-01-01T00:00:00Z"},
        {"id": 2},
    ]
    for shipment in shipments:
        key, value = str(shipment["id"]), json_format.ParseDict(shipment, build()).SerializeToString()
        writer.send("descriptors", key.encode(), value, key=key, value=shipment)


def apicurio_serializer(url: str, kind: str, is_key: bool, settings: dict[str, str]) -> Any:
    names = {"avro": "avro.Avro", "protobuf": "protobuf.Protobuf", "json": "jsonschema.JsonSchema"}
    serializer = JClass(f"io.apicurio.registry.serde.{names[kind]}KafkaSerializer")()
    settings = {"url": f"{url}/apis/registry/v2", "auto-register": "true"} | settings
    if kind == "json":
        settings["artifact.schema.location"] = "json/key-v1.json" if is_key else "json/parcel.json"
    named = {f"apicurio.registry.{name}": value for name, value in settings.items()}
    serializer.configure(java_map(named), is_key)
    return serializer


def write_apicurio(writer: Writer, url: str, stem: str, kind: str) -> None:
    def build(fields: dict[str, Any], is_key: bool) -> Any:
        if kind == "avro":
            return avro_record(writer.avro_schema("parcel-key" if is_key else "parcel"), fields)
        if kind == "json":
            return java_map(fields)
        return java_message(writer, "depot/parcel.proto", "ParcelKey" if is_key else "Parcel", fields)

    for mode in ("prefix", "header"):
        topic = f"{stem}-{mode}" if kind == "avro" else f"{stem}-{kind}-{mode}"
        settings = {"headers.enabled": str(mode == "header").lower()}
        if stem == "apicurio3":
            # This server would store the 3.x client's whole request as the schema.
            settings |= {
                "auto-register": "false",
                "artifact.group-id": "default",
                "artifact.artifact-id": "apicurio-protobuf-prefix-value",
                "artifact.version": "1",
            }
        keys, values = (apicurio_serializer(url, kind, is_key, settings) for is_key in (True, False))
        for number, parcel in [(1, PARCELS[0]), (2, PARCELS[1]), (1, None)]:
            headers = kafka("common.header.internals.RecordHeaders")()
            key = {"id": number}
            if parcel and kind != "avro":
                # These serializers leave a null out.
                parcel = {name: item for name, item in parcel.items() if item is not None}
            parts = (
                keys.serialize(topic, headers, build(key, True)),
                values.serialize(topic, headers, parcel and build(parcel, False)),
            )
            writer.send(topic, *parts, headers, key=key, value=parcel)


def write_apicurio_references(writer: Writer, url: str) -> None:
    settings = {"headers.enabled": "false", "dereference-schema": "false"}
    shipment = {"id": 1, "to": {"city": "Ōsaka"}}
    schema = writer.avro_schema("shipment")
    place = avro_record(schema.getField("to").schema(), {"city": "Ōsaka"})
    messages = {
        "avro": avro_record(schema, shipment | {"to": place}),
        "protobuf": java_message(writer, "depot/shipment.proto", "Shipment", shipment),
    }
    for kind, message in messages.items():
        topic = f"apicurio-{kind}-references"
        value = apicurio_serializer(url, kind, False, settings).serialize(topic, message)
        writer.send(topic, b"1", value, key="1", value=shipment)


def java_message(writer: Writer, source: str, name: str, fields: dict[str, Any]) -> Any:
    protobuf = "com.google.protobuf"
    compiled = jpype.JByte[:](writer.compiled(source, "--include_imports"))
    files = JClass(f"{protobuf}.DescriptorProtos$FileDescriptorSet").parseFrom(compiled)
    descriptor = JClass(f"{protobuf}.Descriptors$FileDescriptor")
    built: dict[str, Any] = {}
    for file in files.getFileList():
        imports = descriptor[:]([built[path] for path in file.getDependencyList()])
        built[file.getName()] = descriptor.buildFrom(file, imports)
    builder = JClass(f"{protobuf}.DynamicMessage").newBuilder(built[source].findMessageTypeByName(name))
    JClass(f"{protobuf}.util.JsonFormat").parser().merge(json.dumps(fields), builder)
    return builder.build()


def confluent_replies(writer: Writer) -> dict[str, Any]:
    """Maps each path of Confluent's API to the reply that its documentation describes."""
    replies: dict[str, Any] = {}
    for subject in writer.registry.get_subjects():
        path = f"/subjects/{quote(subject, safe='')}/versions"
        replies[path] = sorted(writer.registry.get_versions(subject))
        for version in replies[path]:
            entry = writer.registry.get_version(subject, version)
            reply: dict[str, Any] = {"schema": entry.schema.schema_str}
            if entry.schema.schema_type != "AVRO":
                reply["schemaType"] = entry.schema.schema_type
            if entry.schema.schema_type == "PROTOBUF":
                # The serializer registers a compiled file; the registry serves text.
                name = FileDescriptorProto.FromString(base64.b64decode(reply["schema"])).name
                reply["schema"] = writer.text(f"proto/{name}")
            replies[f"/schemas/ids/{entry.schema_id}"] = reply
            named = reply | {"subject": subject, "version": version, "id": entry.schema_id}
            replies[f"{path}/{version}"] = replies[f"{path}/latest"] = named
    return dict(sorted(replies.items()))


def apicurio_replies(url: str) -> dict[str, Any]:
    replies: dict[str, Any] = {}

    def get(path: str) -> int:
        try:
            reply = urllib.request.urlopen(url + path)
        except urllib.error.HTTPError as error:
            reply = error
        headers = {name.lower(): value for name, value in reply.headers.items()}
        kept = {name: headers[name] for name in headers if name.startswith(("content-type", "x-registry"))}
        replies[path] = {"status": reply.status, "headers": kept, "body": reply.read().decode()}
        return int(reply.status)

    for kind in ("globalIds", "contentIds"):
        number = 1
        while get(f"/apis/registry/v2/ids/{kind}/{number}") == 200:
            path = f"/apis/registry/v2/ids/{kind}/{number}/references"
            get(path)
            for found in json.loads(replies[path]["body"]):
                group, artifact = found.get("groupId") or "default", quote(found["artifactId"], safe="")
                version = f"/apis/registry/v2/groups/{group}/artifacts/{artifact}/versions/{found['version']}"
                get(version)
                get(f"{version}/references")
            number += 1
    get("/apis/registry/v3/ids/globalIds/1")
    return replies


if __name__ == "__main__":
    main()
