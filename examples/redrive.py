"""Produces what `kseek read --json` prints, byte for byte and with its headers.

    pip install confluent-kafka
    kseek read orders.dlq --json --key-format base64 --value-format base64 |
      python3 redrive.py BROKERS TOPIC [KEY=VALUE...]

Each KEY=VALUE is a librdkafka property. Keys go to the partitions that Java's producer would choose,
and records get the time of now.
"""

import base64
import json
import sys
from typing import Any

from confluent_kafka import Producer


def stored(fields: dict[str, Any], name: str) -> bytes | None:
    """The bytes behind a key or a value. Null stays null."""
    text, encoding = fields[name], fields.get(f"{name}_encoding")
    if encoding not in (None, "base64"):
        sys.exit(f"a {name} was decoded as {encoding}; give kseek --{name}-format base64")
    if text is None:
        return None
    return base64.b64decode(text) if encoding else str(text).encode()


def header(fields: dict[str, Any]) -> tuple[str, bytes | None]:
    if "key_encoding" in fields:
        sys.exit("a header's name is not UTF-8, which this producer cannot write")
    return fields["key"], stored(fields, "value")


def main(brokers: str, topic: str, *properties: str) -> None:
    settings = {"bootstrap.servers": brokers, "partitioner": "murmur2_random", "enable.idempotence": "true"}
    producer = Producer(settings | dict(property.split("=", 1) for property in properties))
    failures: list[object] = []

    def note_failure(error: object, _: object) -> None:
        if error:
            failures.append(error)

    count = 0
    try:
        for line in sys.stdin.buffer:
            record = json.loads(line)
            key, value = stored(record, "key"), stored(record, "value")
            headers = [header(fields) for fields in record["headers"]]
            producer.produce(topic, key=key, value=value, headers=headers, on_delivery=note_failure)
            count += 1
            # The producer's queue has a limit.
            if count % 1000 == 0:
                producer.flush()
    finally:
        producer.flush()
        print(f"produced {count - len(failures)} records", file=sys.stderr)
    if failures:
        sys.exit(f"{len(failures)} were not produced: {failures[0]}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
