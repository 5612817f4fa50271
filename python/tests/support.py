"""Servers and helpers that the tests share."""

import itertools
import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

import kseek.spark

ROOT = Path(__file__).resolve().parents[2]
# Long enough for a machine that is heavily loaded.
PATIENCE = 180


def wait_until(what, condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return result


def command(*arguments):
    """Runs the `kseek` command, and returns its stdout."""
    return subprocess.check_output([os.environ["KSEEK_TEST_BINARY"], *map(str, arguments)])


def examples(broker, is_spark):
    """The code in docs/python.md, for this broker."""
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8").replace("localhost:9092", broker.address)
    blocks = [block.removeprefix("python") for block in page.split("```")[1::2] if block.startswith("python")]
    return [block for block in blocks if ("spark" in block) == is_spark]


def read_without_spark(options, filters=(), schema=None):
    """Makes the calls that Spark would, and returns the rows that kseek gives it."""
    source = kseek.spark.KseekDataSource(
        {name: str(value) for name, value in options.items()} | {"push_filters": "true"}
    )
    reader = source.reader(schema or source.schema())
    assert reader.pushFilters(list(filters)) == list(filters)
    batches = [batch for partition in reader.partitions() for batch in reader.read(partition)]
    table = pa.Table.from_batches(batches, reader.target)
    table.validate(full=True)
    return table


class Broker:
    """Writes and reads with librdkafka."""

    def __init__(self, address):
        self.address = address
        self.settings = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.settings)
        self.numbers = itertools.count()

    def create(self, name=None, partitions=1, **config):
        name = name or f"topic-{next(self.numbers)}"
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result(PATIENCE)
        wait_until("the topic has leaders", lambda: self.is_served(name, partitions))
        return name

    def is_served(self, name, partitions):
        consumer = self.consumer()
        try:
            return all(consumer.get_watermark_offsets(TopicPartition(name, it), 5) for it in range(partitions))
        except Exception:
            return False
        finally:
            consumer.close()

    def delete(self, name):
        self.admin.delete_topics([name])[name].result(PATIENCE)
        wait_until("the topic is gone", lambda: name not in self.admin.list_topics(timeout=PATIENCE).topics)

    def write(self, topic, records):
        """Each record is a mapping of `Producer.produce`'s arguments."""
        settings = {"enable.idempotence": True, "batch.num.messages": 50}
        producer, errors = Producer(self.settings | settings), []
        for record in records:
            producer.produce(topic, **record, on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(PATIENCE) == 0
        assert not any(errors)
        return topic

    def topic_of(self, *values, **config):
        """A new topic whose records have the keys `k0`, `k1` and so on."""
        records = [{"key": f"k{number}", "value": value} for number, value in enumerate(values)]
        return self.write(self.create(**config), records)

    def delete_records_before(self, topic, offset):
        for future in self.admin.delete_records([TopicPartition(topic, 0, offset)]).values():
            future.result(PATIENCE)

    def consumer(self, group="reader"):
        return Consumer(self.settings | {"group.id": group, "enable.partition.eof": True, "fetch.wait.max.ms": 10})

    def messages(self, topic, partitions=1):
        consumer, messages, ended = self.consumer(), [], set()
        consumer.assign([TopicPartition(topic, it, -2) for it in range(partitions)])
        while len(ended) < partitions:
            message = consumer.poll(PATIENCE)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                ended.add(message.partition())
            else:
                messages.append(message)
        consumer.close()
        return messages


class Registry(ThreadingHTTPServer):
    """Serves the replies of testdata/schemas, and the schemas that a test adds."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.replies = json.loads((ROOT / "testdata/schemas/registry.json").read_bytes())
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.logins = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, schema):
        """Returns what a record of this schema starts with."""
        schema_id = 1000 + len(self.replies)
        self.replies[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema)}
        return b"\0" + schema_id.to_bytes(4)

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.add(self.headers["Authorization"])
        reply = self.server.replies.get(self.path.partition("?")[0])
        body = json.dumps(reply or {"error_code": 40403, "message": "Schema not found"}).encode()
        self.send_response(200 if reply else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
