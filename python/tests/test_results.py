"""A result streams, can be read twice, and never ends quietly when it has failed."""

import itertools
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas
import polars
import pyarrow as pa
import pytest

import kseek
from support import ROOT, command

READERS = {
    "duckdb": lambda result: duckdb.connect().from_arrow(result).fetchall(),
    "pandas": pandas.DataFrame.from_arrow,
    "polars": polars.DataFrame,
    "pyarrow": pa.table,
}


def test_the_opening_example(broker, orders):
    kafka = kseek.connect(broker.address)
    assert kafka.get("orders", "order_10086").value["id"] == 2**53 + 2086
    written = orders
    orders = kafka.read("orders", since="1d", where={"/status": "paid"})
    totals = duckdb.sql("select value.city, sum(value.amount) from orders group by all")
    table = polars.DataFrame(kafka.table("orders"))

    paid = [it["value"] for it in written.rows[500:] if it["value"] and it["value"]["status"] == "paid"]
    cities = {it["city"] for it in paid}
    assert dict(totals.fetchall()) == {city: sum(it["amount"] for it in paid if it["city"] == city) for city in cities}
    latest = {it["key"]: it["value"]["id"] for it in written.rows[2000:] if it["value"]}
    assert dict(table.select("key", polars.col("value").struct["id"]).rows()) == latest
    assert kafka.table("orders", deleted=True).count() == 1000


def test_raw_records_and_batches_are_what_librdkafka_reads(kafka, broker, orders):
    messages = broker.messages("orders", partitions=4)
    expected = sorted((it.partition(), it.offset(), it.key(), it.value()) for it in messages)
    result = kafka.read("orders", raw=True)
    assert sorted((it.partition, it.offset, it.key, it.value) for it in result) == expected
    assert sorted(polars.DataFrame(result).select("partition", "offset", "key", "value").rows()) == expected
    assert result.count() == len(expected) == sum(it.end - it.start for it in result.ranges)


@pytest.mark.parametrize("method", ["read", "table"])
def test_every_read_has_the_ends_of_the_call(kafka, broker, method):
    topic = broker.topic_of('{"n": 1}', '{"n": 2}')
    result = getattr(kafka, method)(topic)
    broker.write(topic, [{"key": "k0", "value": '{"n": "late"}'}])
    for same in [result, result, pickle.loads(pickle.dumps(result))]:
        assert pa.table(same)["value"].to_pylist() == [it.value for it in same] == [{"n": 1}, {"n": 2}]


def test_only_the_first_stream_costs_a_pass(kafka, broker):
    topic = broker.topic_of('{"n": 1}')
    result = kafka.read(topic)
    schema = pa.RecordBatchReader.from_stream(result).schema
    # Any pass would fail from here on.
    broker.delete(topic)
    assert pa.RecordBatchReader.from_stream(result).schema == schema
    assert result.describe()["records"] == 1


def test_a_saved_description_skips_the_pass(kafka, broker, tmp_path):
    topic = broker.topic_of('{"n": 1}')
    file = tmp_path / "description.json"
    file.write_bytes(command("describe", topic, "-b", broker.address, "--json"))
    assert kafka.read(topic).describe() == json.loads(file.read_bytes())
    for description in [file, kafka.read(topic).describe()]:
        assert pa.table(kafka.read(topic, description=description))["value"].to_pylist() == [{"n": 1}]
    broker.write(topic, [{"key": "k", "value": '{"n": "one"}'}])
    with pytest.raises(OSError, match="offset 1"):
        pa.table(kafka.read(topic, description=file))


def test_fields_and_columns_can_be_chosen(demo):
    flat = pa.table(demo.read("orders", key="order_10086", reverse=True, limit=1, fields=["key", "/total"]))
    assert flat.to_pylist() == [{"key": "order_10086", "total": 70.72}]
    some = pa.table(demo.read("orders", limit=1, columns=["offset", "value.total", "value.status"]))
    assert (some.column_names, some["value"].type.names) == (["offset", "value"], ["total", "status"])
    with pytest.raises(kseek.ArgumentError, match="there are: .*status"):
        pa.table(demo.read("orders", columns="value.state"))


@pytest.mark.parametrize("reader", READERS)
def test_an_error_in_the_middle_reaches_the_reader(kafka, broker, reader):
    # There are several batches before the record that the filter cannot judge.
    topic = broker.topic_of(*[json.dumps({"n": 1, "text": "x" * 100_000})] * 100, '{"n": 1, oops')
    result = kafka.read(topic, where={"n": 1}, raw=True)
    assert pa.RecordBatchReader.from_stream(result).read_next_batch().num_rows < 100
    with pytest.raises(Exception, match="kseek.UncertainError: .*offset 100"):
        READERS[reader](result)


def test_a_stream_that_has_failed_never_ends(demo):
    stream = pa.RecordBatchReader.from_stream(demo.read("orders", raw=True, max_bytes=1))
    for _ in range(2):
        with pytest.raises(OSError, match="LimitError"):
            stream.read_all()


def test_an_iterator_that_has_failed_never_ends(demo):
    records = iter(demo.read("orders", max_bytes=1))
    for _ in range(2):
        with pytest.raises(kseek.LimitError):
            list(records)


def test_an_interrupted_iterator_skips_no_record(demo, monkeypatch):
    result, calls, construct = demo.read("orders"), itertools.count(), kseek.Record.__init__

    def interrupt_at_times(*arguments):
        if next(calls) % 100 == 50:
            raise KeyboardInterrupt
        construct(*arguments)

    expected, records, taken = list(result), iter(result), []
    monkeypatch.setattr(kseek.Record, "__init__", interrupt_at_times)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            taken.extend(records)
    assert [*taken, *records] == expected


def test_records_before_an_error_come_first(kafka, broker):
    result, values = kafka.read(broker.topic_of('{"n": 1}', '{"n": 1, oops'), where={"n": 1}), []
    with pytest.raises(kseek.UncertainError):
        values.extend(it.value for it in result)
    assert values == [{"n": 1}]
    for question in [result.count, result.describe, result.__arrow_c_stream__]:
        with pytest.raises(kseek.UncertainError):
            question()


def test_a_lenient_stream_warns_of_what_it_lacks():
    one_partition = kseek.connect(log_dir=ROOT / "testdata/demo/orders-0")
    with pytest.warns(kseek.Note, match="lack some of the topic's partitions"):
        result = one_partition.read("orders", raw=True, lenient=True)
    with pytest.warns(kseek.Note, match="lack some of the topic's partitions"):
        assert pa.table(result).num_rows == result.ranges[0].end


def test_notes_from_another_thread_wait_for_the_next_use():
    with pytest.warns(kseek.Note):
        result = kseek.connect(log_dir=ROOT / "testdata/demo/orders-0").read("orders", raw=True, lenient=True)
    stream = pa.RecordBatchReader.from_stream(result)
    # A note here would be an error.
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(stream.read_all).result().num_rows == result.ranges[0].end
    with pytest.warns(kseek.Note, match="lack some of the topic's partitions"):
        result.__arrow_c_stream__()


def test_a_large_result_comes_in_small_batches(kafka, broker):
    topic = broker.topic_of(*[b"x" * 500_000] * 200, compression_type="lz4")
    stream = pa.RecordBatchReader.from_stream(kafka.read(topic, raw=True))
    sizes = [batch.nbytes for batch in stream]
    assert sum(sizes) > 100_000_000
    assert max(sizes) < 5_000_000


def test_the_constructor_of_pandas_names_the_right_call(demo):
    with pytest.raises(TypeError, match="pandas.DataFrame.from_arrow"):
        pandas.DataFrame(demo.read("orders"))


def test_topics_may_be_a_list():
    kafka = kseek.connect(log_dir=ROOT / "testdata/schemas/logs")
    names = kafka.topics()[:2]
    assert kafka.read(names, raw=True).count() == sum(kafka.read(name, raw=True).count() for name in names) > 0
    assert {record.topic for record in kafka.read(iter(names), raw=True)} == set(names)
    with pytest.raises(kseek.ArgumentError, match="name at least one"):
        kafka.table([])
