"""Look-ups, and what a record holds."""

import gzip
import pickle
import struct
import threading
from datetime import UTC, datetime

import pytest

import kseek
from support import ROOT, command


def test_the_latest_record_comes_decoded(kafka, orders):
    row = [it for it in orders.rows if it["key"] == "order_10086"][-1]
    record = kafka.get("orders", "order_10086")
    assert (record.topic, record.partition, record.key) == ("orders", row["partition"], "order_10086")
    assert (record.value, record.headers, record.timestamp_ms) == (row["value"], row["headers"], row["timestamp"])
    assert record.timestamp == datetime.fromtimestamp(row["timestamp"] / 1000, UTC)
    assert pickle.loads(pickle.dumps(record)) == record
    assert kafka.get("orders", "order_10086", partitions=record.partition) == record
    assert kafka.get("orders", "order_10086", raw=True).value == record.raw_value


def test_absent_deleted_and_null_differ(kafka, broker):
    topic = broker.topic_of(None, "null", "")
    assert kafka.get(topic, "other") is None
    deleted, null = kafka.get(topic, "k0"), kafka.get(topic, "k1", value_format="json")
    assert (deleted.value, deleted.is_tombstone) == (None, True)
    assert (null.value, null.is_tombstone) == (None, False)
    assert kafka.get(topic, "k2").value == ""


def test_many_keys_come_in_the_order_asked(kafka, orders):
    records = kafka.get_many("orders", ["order_10002", "other", "order_10001"], limit=2)
    assert [it.value["id"] - 2**53 for it in records] == [2002, 1002, 2001, 1001]
    assert kafka.get_many("orders", []) == []
    with pytest.raises(kseek.ArgumentError, match="list of keys"):
        kafka.get_many("orders", "order_10001")


def test_only_json_with_fields_is_parsed_without_a_format(kafka, broker):
    values = [b"42", b"[INFO] hello", b"\xff\xfe\x80", b" [1, 2]", gzip.compress(b'{"a": 1}'), b'{"a":']
    topic = broker.topic_of(*values)
    assert [it.value for it in kafka.read(topic)] == ["42", "[INFO] hello", values[2], [1, 2], {"a": 1}, '{"a":']
    assert kafka.get(topic, "k3", value_format="string").value == " [1, 2]"


def test_typed_keys_and_values(kafka, broker):
    topic = broker.write(broker.create(), [{"key": struct.pack(">q", 2**53 + 1), "value": struct.pack(">d", -0.5)}])
    record = kafka.get(topic, 2**53 + 1, key_format="int64", value_format="double")
    assert (record.key, record.value) == (2**53 + 1, -0.5)
    assert kafka.get(topic, record.raw_key).offset == 0


def test_bytes_are_the_stored_key_or_are_refused(kafka, broker, registry):
    topic = broker.write(broker.create(), [{"key": b"cafe", "value": "v"}])
    with_registry = kseek.connect(broker.address, schema_registry=registry.url)
    assert with_registry.get(topic, b"cafe", key_format="string").offset == 0
    assert kafka.get(topic, b"cafe".hex(), key_format="hex").raw_key == b"cafe"
    for source, options in [(kafka, {"key_format": "hex"}), (kafka, {"charset": "latin1"}), (with_registry, {})]:
        with pytest.raises(kseek.ArgumentError, match="as it is stored"):
            source.get(topic, b"cafe", **options)
        for name in ["key", "key_prefix"]:
            with pytest.raises(kseek.ArgumentError, match="as it is stored"):
                source.read(topic, **{name: b"cafe"}, **options)


def test_a_miss_among_binary_keys_is_uncertain(kafka, broker):
    topic = broker.write(broker.create(), [{"key": struct.pack(">q", it), "value": "v"} for it in range(50)])
    with pytest.raises(kseek.UncertainError, match="not text"):
        kafka.get(topic, "42")
    with pytest.warns(kseek.Note, match="not text") as notes:
        assert kafka.get(topic, "42", lenient=True) is None
    assert notes[0].filename == __file__


def test_a_key_with_a_schema_is_a_mapping(registry):
    files = kseek.connect(log_dir=ROOT / "testdata/schemas/logs", schema_registry=registry.url)
    record = files.get("avro", {"id": 1, "region": "eu"})
    assert record.key == {"region": "eu", "id": 1}
    assert record.value["ship_to"] == {"city": "Lisbon", "country": "PT"}


def test_a_mapping_or_a_list_is_compared_by_meaning(kafka, broker, tmp_path):
    keys = ['{"id": 3, "a": 1}', '{"a":1.0,"id":3}', '{"id": 4}', "1.50", "1.5", '"abc"']
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in keys])
    command("index", topic, "-b", broker.address, "--index-dir", tmp_path)
    key = {"id": 3, "a": 1}
    for options in [{}, {"key_format": "string"}, {"charset": "latin1"}, {"index_dir": tmp_path}]:
        assert kafka.get(topic, key, **options).offset == 1
        assert [it.offset for it in kafka.get_many(topic, [{"id": 4}, "1.50", {"id": 5}], **options)] == [2, 3]
        assert [it.offset for it in kafka.read(topic, key=key, **options)] == [0, 1]
        assert kafka.table(topic, key={"id": 4}, **options).count() == 1
    with pytest.raises(kseek.ArgumentError, match="partitioner"):
        kafka.get(topic, key, partitioner="murmur2")


def test_a_value_that_does_not_decode_keeps_its_bytes(kafka, broker):
    record = kafka.get(broker.topic_of("{oops"), "k0", value_format="json")
    assert record.raw_value == b"{oops"
    with pytest.raises(kseek.DecodeError, match="offset 0: the value does not decode"):
        _ = record.value


def test_a_look_up_can_wait(kafka, broker):
    topic = broker.create()
    assert kafka.get(topic, "late", wait=0.05) is None
    writer = threading.Timer(0.3, broker.write, [topic, [{"key": "late", "value": "here"}]])
    writer.start()
    assert kafka.get(topic, "late", wait="3m").value == "here"
    writer.join()
