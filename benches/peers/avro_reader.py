"""Prints a topic's Avro values as JSON lines, with confluent-kafka and fastavro: BROKER TOPIC SCHEMA."""

import io
import sys

import fastavro
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition


def main(broker: str, topic: str, schema_file: str) -> None:
    schema = fastavro.schema.load_schema(schema_file)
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
            record = {
                "partition": message.partition(),
                "offset": message.offset(),
                "timestamp": message.timestamp()[1],
                "key": message.key().decode(),
                "value": fastavro.schemaless_reader(io.BytesIO(message.value()), schema),
            }
            sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
