"""Has each client write the same records in each codec, one topic apiece.

Usage: write.py KAFKA_SCRIPT GO_WRITER NEW_BROKER OLD_BROKER
"""

import base64
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import confluent_kafka
import kafka

APACHE = Path(__file__).parents[3] / "tests/java/Apache.java"
LEGACY_CODECS = ["none", "gzip", "snappy", "lz4"]
CODECS = [*LEGACY_CODECS, "zstd"]
APPEND_TIME = {"message.timestamp.type": "LogAppendTime"}
T = 1_767_225_600_000

Request = dict[str, object]


class Record(NamedTuple):
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]] = []


def batches(codec: str) -> list[list[Record]]:
    # Several blocks of each framing, where that costs little room.
    lines = 10 if codec == "none" else 3000
    long = b"".join(b"line %d of a value that compresses well, as logs do\n" % (n // 500) for n in range(lines))
    return [
        [
            Record(T + 500, b"order", b"created " * 40, [("a", b"1"), ("b", b""), ("a", b"2"), ("null", None)]),
            Record(T, None, b"no key, and an earlier time"),
            Record(T + 2**32, b"", b""),
            Record(T + 600, b"\xff\xfe\x00", b"\xff\xfe\x00", [("\u00e9", b"\xff\xfe\x00")]),
            Record(T + 600, b"order", None),
        ],
        [Record(T + 700, b"long", long), Record(T + 800, b"after", b"the long one")],
        [Record(T + 900, b"order", b"paid " * 40)],
    ]


def main(script: str, go_writer: str, new: str, old: str) -> None:
    others = ["librdkafka", "kafka-python", "franz-go", "sarama"]
    java(script, new, [create(f"{client}.{codec}") for client in others for codec in CODECS])
    for codec in CODECS:
        with_librdkafka(new, f"librdkafka.{codec}", codec)
        with_kafka_python(new, f"kafka-python.{codec}", codec, None)
        for client in ["franz-go", "sarama"]:
            records = json.dumps([as_json(batch) for batch in batches(codec)])
            subprocess.run([go_writer, client, new, f"{client}.{codec}", codec], input=records, text=True, check=True)
    java(script, new, current_formats())

    java(script, old, legacy_formats())
    for codec in LEGACY_CODECS:
        with_kafka_python(old, f"kafka-python-v1.{codec}", codec, (0, 10, 2))


def current_formats() -> list[Request]:
    requests: list[Request] = []
    for producer, codec in enumerate(CODECS):
        requests += [{"op": "producer", "settings": {"compression.type": codec}}, create(f"java.{codec}")]
        requests += [send(producer, f"java.{codec}", batch) for batch in batches(codec)]
    requests += [create("java-append-time.gzip", APPEND_TIME), send(1, "java-append-time.gzip", batches("gzip")[0])]

    producer, topic = len(CODECS), "java-transactions.none"
    requests += [{"op": "producer", "settings": {"transactional.id": topic}}, create(topic)]
    for batch, ending in zip(batches("none"), ["commit", "commit", "abort"], strict=False):
        requests += [send(producer, topic, batch), {"op": ending, "producer": producer}]
    return requests


def legacy_formats() -> list[Request]:
    """The old broker rewrites what the Java producer sends in the topic's format."""
    v0, v1 = ({"message.format.version": version} for version in ["0.9.0", "0.10.2"])
    requests: list[Request] = []
    for producer, codec in enumerate(LEGACY_CODECS):
        requests.append({"op": "producer", "settings": {"compression.type": codec, "enable.idempotence": "false"}})
        requests.append(create(f"kafka-python-v1.{codec}", v1))
        topics = {f"java-v0.{codec}": v0, f"java-v1.{codec}": v1}
        if codec == "gzip":
            topics["java-v1-append-time.gzip"] = v1 | APPEND_TIME
        for topic, settings in topics.items():
            requests.append(create(topic, settings))
            requests += [send(producer, topic, [r._replace(headers=[]) for r in batch]) for batch in batches(codec)]
    return requests


def with_librdkafka(broker: str, topic: str, codec: str) -> None:
    producer = confluent_kafka.Producer({"bootstrap.servers": broker, "compression.type": codec, "linger.ms": 500})
    producer.list_topics(topic)
    for batch in batches(codec):
        for r in batch:
            producer.produce(topic, r.value, r.key, partition=0, timestamp=r.timestamp, headers=list(r.headers))
        producer.flush()


def with_kafka_python(broker: str, topic: str, codec: str, api_version: tuple[int, ...] | None) -> None:
    producer = kafka.KafkaProducer(
        bootstrap_servers=broker,
        api_version=api_version,
        compression_type=None if codec == "none" else codec,
        batch_size=1 << 18,
        linger_ms=500,
    )
    for batch in batches(codec):
        for r in batch:
            # It refuses a null header value, and the old formats have no headers.
            headers = [] if api_version else [header for header in r.headers if header[1] is not None]
            producer.send(topic, r.value, r.key, headers, timestamp_ms=r.timestamp)
        producer.flush()
    producer.close()


def java(script: str, broker: str, requests: list[Request]) -> None:
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    replies = subprocess.check_output([script, "run", APACHE, broker], input=lines, text=True)
    for reply in map(json.loads, replies.splitlines()):
        if "error" in reply:
            sys.exit(reply["error"])


def create(topic: str, settings: dict[str, str] | None = None) -> Request:
    return {"op": "create", "topic": topic, "partitions": 1, "settings": settings or {}}


def send(producer: int, topic: str, batch: list[Record]) -> Request:
    return {"op": "send", "producer": producer, "topic": topic, "records": as_json(batch)}


def as_json(batch: list[Record]) -> list[object]:
    def text(data: bytes | None) -> str | None:
        return None if data is None else base64.b64encode(data).decode()

    return [
        {
            "timestamp": r.timestamp,
            "key": text(r.key),
            "value": text(r.value),
            "headers": [{"key": key, "value": text(value)} for key, value in r.headers],
        }
        for r in batch
    ]


if __name__ == "__main__":
    main(*sys.argv[1:])
