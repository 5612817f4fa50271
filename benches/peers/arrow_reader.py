"""Reads a topic of JSON orders as Arrow batches, and prints its totals: kseek|kafkars raw|typed BROKER TOPIC."""

import sys
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

KAFKARS_SETTINGS = {
    "group.id": "bench",
    # By default each request at a partition's end is held for half a second.
    "fetch.wait.max.ms": "1",
    # A full queue stops all fetching for a second.
    "fetch.queue.backoff.ms": "1",
    "queued.min.messages": "1000000",
    "queued.max.messages.kbytes": "262144",
}


def from_kseek(broker: str, topic: str, is_typed: bool) -> Iterator[pa.Array]:
    import kseek

    for batch in pa.RecordBatchReader.from_stream(kseek.connect(broker).read(topic, raw=not is_typed)):
        yield batch["value"].field("total_cents") if is_typed else batch["value"]


def from_kafkars(broker: str, topic: str, is_typed: bool) -> Iterator[pa.Array]:
    import kafkars

    settings = KAFKARS_SETTINGS | {"bootstrap.servers": broker}
    consumer = kafkars.ConsumerManager(settings, [kafkars.SourceTopic.from_earliest(topic)], batch_size=100_000)
    while True:
        values = consumer.poll(timeout_ms=10)["value"]
        if len(values):
            yield parse(values)["total_cents"] if is_typed else values
        elif consumer.is_live():
            return


def parse(values: pa.Array) -> pa.Table:
    """pyarrow parses lines of JSON, on all cores."""
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(values)], values), b"\n")[0]
    return pyarrow.json.read_json(pa.BufferReader(lines.as_buffer()))


def main() -> None:
    tool, form, broker, topic = sys.argv[1:]
    records = total = 0
    for column in {"kseek": from_kseek, "kafkars": from_kafkars}[tool](broker, topic, form == "typed"):
        records += len(column)
        total += pc.sum(column if form == "typed" else pc.binary_length(column)).as_py()
    print(records, total)


if __name__ == "__main__":
    main()
