"""Prints a topic's Avro or Protobuf values as JSON lines, with confluent-kafka: BROKER TOPIC SCHEMA."""

import io
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import fastavro
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_tools import protoc


def main(broker: str, topic: str, schema_file: str) -> None:
    schema = Path(schema_file)
    encoding, decode = ("protobuf", protobuf(schema)) if schema.suffix == ".proto" else ("avro", avro(schema))
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            # Required, but no group is joined.
            "group.id": "bench",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 1,
        }
    )
    unread = set(consumer.list_topics(topic).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    while unread:
        for message in consumer.consume(10_000, 0.01):
            if error := message.error():
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                unread.discard(message.partition())
                continue
            # The same line as `kseek read --json` prints.
            record = {
                "topic": topic,
                "partition": message.partition(),
                "offset": message.offset(),
                "timestamp": message.timestamp()[1],
                "timestamp_type": "create",
                "key": message.key().decode(),
                "value": decode(message.value()),
                "value_encoding": encoding,
                "headers": [],
            }
            sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    consumer.close()


def avro(schema_file: Path) -> Callable[[bytes], object]:
    schema = fastavro.schema.load_schema(str(schema_file))
    return lambda value: fastavro.schemaless_reader(io.BytesIO(value), schema)


def protobuf(schema_file: Path) -> Callable[[bytes], object]:
    with tempfile.NamedTemporaryFile() as compiled:
        protoc.main(["protoc", f"-I{schema_file.parent}", f"-o{compiled.name}", schema_file.name])
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    order = message_factory.GetMessages(files)["Order"]
    return lambda value: json_format.MessageToDict(order.FromString(value), preserving_proto_field_name=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
