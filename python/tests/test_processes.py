"""Threads, forks and pickles, and tasks for other processes."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from uuid import uuid4

import pyarrow as pa
import pytest
from confluent_kafka import Producer

import kseek
from support import PATIENCE, ROOT, wait_until

COMPACTED = {"cleanup_policy": "compact", "segment_ms": 1, "min_cleanable_dirty_ratio": 0}


def places(result):
    return [(it.partition, it.offset) for it in result]


def test_threads_share_a_connection_and_a_result(kafka, orders):
    result = kafka.read("orders")
    with ThreadPoolExecutor(8) as pool:
        tables = [pool.submit(pa.table, result) for _ in range(4)]
        records = list(pool.map(lambda key: kafka.get("orders", f"order_{key}"), range(10_010, 10_060)))
    assert [it.value["id"] - 2**53 for it in records] == list(range(2010, 2060))
    assert all(table.result().equals(pa.table(result)) for table in tables)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_connects_again_and_leaves_its_parent_alone(kafka, orders):
    result = kafka.read("orders", fetch_size=1000, memory=1000)
    records = iter(result)
    next(records)

    def child():
        assert result.count() == 3000
        assert kafka.get("orders", "order_10086").key == "order_10086"
        with pytest.raises(kseek.Error, match="forked"):
            list(records)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0
    assert len(list(records)) == 2999


def test_tasks_are_of_like_size_and_have_each_record_once(kafka, orders):
    result = kafka.read("orders")
    tasks = result.split(6)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        tables = list(pool.map(pa.table, tasks))
    assert all(480 <= table.num_rows <= 520 for table in tables)
    assert sum(task.ranges[0].partition == 0 for task in tasks) == 4
    order = [("partition", "ascending"), ("offset", "ascending")]
    assert pa.concat_tables(tables).sort_by(order).equals(pa.table(result).sort_by(order))


def test_only_the_offsets_since_a_time_are_shared_out(kafka, orders):
    counts = [task.count() for task in kafka.read("orders", since="1d", raw=True).split(5)]
    assert sum(counts) == 2500
    assert all(480 <= count <= 520 for count in counts)


def test_a_table_or_a_limit_stays_whole(kafka, broker, orders):
    for result in [kafka.table("orders"), kafka.read("orders", reverse=True, limit=7), kafka.read(broker.create())]:
        [task] = result.split(4)
        assert places(task) == places(result)


def test_the_task_of_a_table_ignores_later_records(kafka, broker):
    topic = broker.topic_of(*"ab")
    [task] = kafka.table(topic).split(1, compacted=True)
    broker.write(topic, [{"key": "k0", "value": "late"}])
    assert [it.value for it in task] == pa.table(task)["value"].to_pylist() == ["a", "b"]


def test_tasks_of_several_topics_have_no_aborted_record(kafka, broker):
    topics = [broker.create(f"ledger-{it}") for it in "ab"]
    producer = Producer(broker.settings | {"transactional.id": "ledger"})
    producer.init_transactions(PATIENCE)
    for number in range(6):
        producer.begin_transaction()
        for topic in topics * 3:
            producer.produce(topic, str(number))
        producer.flush(PATIENCE)
        (producer.commit_transaction if number % 2 else producer.abort_transaction)(PATIENCE)
    wait_until("the last commit shows", lambda: len(broker.messages(topics[0]) + broker.messages(topics[1])) == 18)
    values = [(it.topic, it.value) for task in kafka.read("ledger-*").split(7) for it in task]
    assert sorted(values) == [(topic, number) for topic in topics for number in "111333555"]


def test_a_partial_log_directory_is_not_split():
    with pytest.warns(kseek.Note):
        result = kseek.connect(log_dir=ROOT / "testdata/demo/orders-0").read("orders", raw=True)
    with pytest.raises(kseek.UncertainError):
        result.split(2)


def assert_fails(task, message):
    for read in [list, kseek.Result.count, pa.table]:
        with pytest.raises((kseek.LogChangedError, OSError), match=message):
            read(pickle.loads(pickle.dumps(task)))


@pytest.mark.filterwarnings("ignore::kseek.Note")
def test_a_task_fails_once_retention_has_taken_its_records(kafka, broker):
    topic = broker.topic_of(*"abcdef")
    first, second = kafka.read(topic).split(2)
    broker.write(topic, [{"key": "k", "value": "late"}])
    broker.delete_records_before(topic, 1)
    assert_fails(first, "retention")
    assert [it.value for it in second] == ["d", "e", "f"]


def test_a_task_or_a_result_fails_on_a_topic_that_was_made_again(kafka, broker):
    topic = broker.topic_of(*"ab")
    result = kafka.read(topic)
    [task] = result.split(1)
    broker.delete(topic)
    broker.write(broker.create(topic), [{"key": "k", "value": it} for it in "xy"])
    assert_fails(task, "made again")
    assert_fails(result, "made again")
    with pytest.raises(kseek.LogChangedError):
        list(result)


def replace_by_compaction(broker, topic, number, value="new"):
    broker.write(topic, [{"key": f"k{number}", "value": value}])

    def is_gone():
        # A segment is cleaned only once a later one has been started. Each key here is new, so that the
        # cleaner has nothing more to remove afterwards.
        broker.write(topic, [{"key": str(uuid4()), "value": value}])
        return number not in [it.offset() for it in broker.messages(topic)]

    wait_until("the cleaner has run", is_gone)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_counts_pickles_forks_and_tasks_end_where_the_first_pass_did(kafka, broker):
    topic = broker.topic_of(*['{"n": 1}'] * 20, **COMPACTED)
    replace_by_compaction(broker, topic, 5, '{"n": 2}')
    result = kafka.read(topic, where={"n": 1})
    table = pa.table(result)
    broker.write(topic, [{"key": f"late{it}", "value": '{"n": 1, "new": 1}'} for it in range(5)])

    def check(same):
        assert same.count() == len(list(same)) == 19
        assert pa.table(same).equals(table)
        assert pa.concat_tables(map(pa.table, same.split(3))).equals(table)

    check(result)
    check(pickle.loads(pickle.dumps(result)))
    process = multiprocessing.get_context("fork").Process(target=check, args=[result], daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0

    # Once a record is gone, its key can be only among the newer ones, which have another field.
    replace_by_compaction(broker, topic, 6, '{"n": 2}')
    with pytest.raises(Exception, match="UncertainError: .*records were removed.*other types"):
        pa.table(result)
    parts = pa.concat_tables(map(pa.table, result.split(3)))
    assert parts["offset"].to_pylist() == [it.offset for it in result]
    assert parts["value"].to_pylist()[-5:] == [{"n": 1, "new": 1}] * 5


def test_a_task_fails_only_if_compaction_has_taken_its_records(kafka, broker):
    topic = broker.topic_of(*map(str, range(400)), **COMPACTED)
    uncounted = kafka.read(topic, raw=True).split(2)
    # With a task for each record, the one that is removed shares its batch with other tasks' records.
    neighbours = kafka.read(topic, raw=True, start=299, end=302).split(3)
    replace_by_compaction(broker, topic, 300)
    assert len(list(uncounted[0])) == uncounted[0].ranges[0].end
    assert_fails(uncounted[1], "split the read again with the option `compacted`")
    assert places(neighbours[0]) + places(neighbours[2]) == [(0, 299), (0, 301)]
    assert_fails(neighbours[1], "compacted")

    # The first pass meets the gap, and raw columns have no such pass.
    result, raw = kafka.read(topic, end=400), kafka.read(topic, end=400, raw=True)
    for tasks in [result.split(2), raw.split(2, compacted=True)]:
        assert [place for task in tasks for place in places(task)] == places(result)
    replace_by_compaction(broker, topic, 1)
    assert_fails(tasks[0], "compaction has removed records since the task was made; split the read again")
    assert pa.table(tasks[1]).num_rows in range(195, 205)
    # A gap among the oldest records is looked for.
    assert sum(task.count() for task in raw.split(2)) == 398
