"""Spark with two executor processes. A start is slow, so all the tests share one session."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyspark
import pytest
from pyspark.sql import SparkSession, functions
from pyspark.sql.datasource import EqualTo, GreaterThan, In, LessThanOrEqual, Not, StringStartsWith
from pyspark.sql.pandas.types import from_arrow_schema

import kseek
import kseek.spark
from kseek._arguments import flatten
from kseek.spark._options import parse
from kseek.spark._types import convert_array
from support import PATIENCE, ROOT, examples, read_without_spark, wait_until

QUICK_JAVA = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
SCHEMA = "id long, status string, city string, amount long, weight double, lines array<struct<sku string, count long>>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def spark(folder):
    (folder / "log4j2.properties").write_text(
        "rootLogger.level=info\nrootLogger.appenderRef.file.ref=file\n"
        f"appender.file.type=File\nappender.file.name=file\nappender.file.fileName={folder}/spark.log\n"
    )
    jars = os.environ["KSEEK_TEST_SPARK_JARS"].replace(",", ":")
    java = f"{QUICK_JAVA} -Dlog4j2.configurationFile={folder}/log4j2.properties"
    # Executors keep their files under SPARK_HOME.
    home = folder / "home"
    home.mkdir()
    for name in ["bin", "jars", "python"]:
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    (home / "RELEASE").touch()
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": jars,
        "spark.executor.extraClassPath": jars,
        "spark.driver.extraJavaOptions": java,
        "spark.executor.extraJavaOptions": java,
        "spark.network.timeout": f"{2 * PATIENCE}s",
        "spark.python.authenticate.socketTimeout": f"{PATIENCE}s",
        "spark.eventLog.enabled": True,
        "spark.eventLog.dir": str(folder),
        "spark.eventLog.compress": False,
        "spark.sql.adaptive.enabled": False,
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.python.filterPushdown.enabled": True,
    }
    with pytest.MonkeyPatch.context() as patch:
        environment = {"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
        for name, value in (environment | {"PYSPARK_PYTHON": sys.executable}).items():
            patch.setenv(name, str(value))
        session = SparkSession.builder.config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture
def reader(spark, broker):
    return lambda **options: spark.read.format("kseek").options(brokers=broker.address, **options)


def test_a_job_survives_a_killed_executor_and_agrees_with_sparks_own_source(spark, reader, broker, orders, folder):
    def columns(frame, value):
        fields = [value[it.split()[0]] for it in SCHEMA.split(", ")[:6]]
        return frame.select("partition", "offset", "timestamp", frame.key.cast("string"), value.isNull(), *fields)

    own = (
        spark.read.format("kafka")
        .option("kafka.bootstrap.servers", broker.address)
        .option("subscribe", "orders")
        .load()
    )
    expected = columns(own, functions.from_json(own.value.cast("string"), SCHEMA)).collect()
    wait_until("both executors have come", lambda: spark.sparkContext.defaultParallelism == 2)

    def pause_once(rows):
        """The first task to get here says in which executor it is, and stops in the middle of its rows."""
        for number, row in enumerate(rows):
            if number == 10:
                try:
                    os.symlink(str(os.getpid()), folder / "paused")
                except FileExistsError:
                    pass
                else:
                    while not (folder / "killed").exists():
                        time.sleep(0.05)
                    os._exit(1)
            yield tuple(row), pyspark.TaskContext.get().attemptNumber()

    frame = reader(tasks=6).load("orders")
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(columns(frame, frame.value).rdd.mapPartitions(pause_once).glom().collect)
        try:
            wait_until("a task pauses", lambda: job.done() or (folder / "paused").is_symlink())
            assert not job.done(), job.result()
            os.kill(executor_of(int(os.readlink(folder / "paused"))), signal.SIGKILL)
        finally:
            (folder / "killed").touch()
        tasks = job.result(2 * PATIENCE)

    assert all(480 <= len(task) <= 520 for task in tasks)
    assert any(attempt > 0 for task in tasks for _, attempt in task)
    assert "Lost executor" in (folder / "spark.log").read_text()
    assert sorted(row for task in tasks for row, _ in task) == sorted(map(tuple, expected))
    assert len(expected) == 3000


def executor_of(process):
    """The executor among a Python worker's ancestors."""
    while True:
        parent, command = subprocess.check_output(["ps", "-ww", "-o", "ppid=,args=", "-p", str(process)]).split(None, 1)
        if b"CoarseGrainedExecutorBackend" in command:
            return process
        process = int(parent)


def test_types_reach_spark(reader, payments, registry):
    frame = reader(**payments.options).load("payments")
    assert frame.schema["value"].dataType.simpleString() == (
        "struct<amount:decimal(38,2),at:timestamp,day:date,tags:map<string,bigint>,quantity:bigint,note:string,"
        "reference:string>"
    )
    rows = frame.selectExpr("value.*", "unix_micros(value.at) % 1000 as number").orderBy("number").collect()
    assert [(it.amount, it.day, it.tags, it.quantity) for it in rows] == [
        (it["amount"], it["day"], it["tags"], it["quantity"]) for it in payments.values
    ]
    assert [rows[0].reference, rows[199].reference] == [None, str(UUID(int=199))]


def test_the_ends_are_fixed_by_load_and_every_query_has_all_its_rows(reader, broker):
    topic = broker.topic_of(*[json.dumps({"n": number}) for number in range(10)])
    frame = reader().load(topic)
    broker.write(topic, [{"key": "k", "value": '{"n": "late"}'}])
    assert frame.where("value.n = 3").union(frame).count() == 11


def test_a_given_schema_fixes_the_ends_at_the_first_action(reader, broker):
    topics = [broker.topic_of('{"n": 1}') for _ in range(2)]
    frame = reader().schema("value struct<n double, absent array<long>>, value_error string").load(topics)
    for _ in range(2):
        broker.write(topics[0], [{"key": "k", "value": '{"n": 2}'}])
        assert sorted(frame.select("value.*", "value_error").collect()) == [(it, None, None) for it in [1.0, 1.0, 2.0]]


def test_sql_takes_a_view_and_refuses_a_table(spark, broker):
    source = f"using kseek options (brokers '{broker.address}', path '{broker.topic_of('a')}')"
    spark.sql(f"create temporary view some_view {source}")
    assert spark.sql("select value from some_view").collect() == [("a",)]
    with pytest.raises(Exception, match="use CREATE TEMPORARY VIEW"):
        spark.sql(f"create table some_table {source}")
        spark.sql("select * from some_table").collect()


def test_pushed_filters_and_columns_give_sparks_answer(reader, orders):
    schema = "partition int, timestamp timestamp, value struct<amount long, status string>"
    frame = reader(push_filters=True, tasks=4).schema(schema).load("orders")
    since = orders.rows[1000]["timestamp"]
    test = f"value.status = 'paid' and value.amount > 500 and partition = 3 and timestamp >= timestamp_millis({since})"
    values = [it["value"] for it in orders.rows[1000:] if it["value"] and it["partition"] == 3]
    expected = [it["amount"] for it in values if it["status"] == "paid" and it["amount"] > 500]
    rows = frame.where(test).select("value.amount").rdd
    assert [it.amount for it in rows.collect()] == expected
    assert rows.getNumPartitions() == 1


def test_a_task_that_has_lost_records_says_what_to_do(reader, broker):
    topic = broker.topic_of(*"abc")
    frame = reader().load(topic)
    broker.delete_records_before(topic, 1)
    with pytest.raises(Exception, match="LogChangedError: .*retention.*`load` splits the read, so call it again"):
        frame.count()
    assert reader().load(topic).count() == 2


def test_the_examples_run(spark, broker, orders):
    blocks = examples(broker, is_spark=True)
    assert blocks
    for block in blocks:
        exec(block, {"spark": spark, "kseek": kseek, "kafka": kseek.connect(broker.address)})


def test_no_secret_is_in_a_plan_an_error_or_a_log(spark, broker, payments, registry, folder, capfd):
    secret = "hunter2"[::-1]
    login = {"schema_registry": registry.url, "schema_registry_token": secret}
    kseek.spark.register(spark, kseek.connect(broker.address, config={"sasl.password": secret}, **login))
    frame = spark.read.format("kseek").load("payments")
    assert frame.count() == 200
    assert f"Bearer {secret}" in registry.logins
    frame.explain(extended=True)
    with pytest.raises(Exception, match="UnknownNameError") as unknown:
        spark.read.format("kseek").load("other")
    with pytest.raises(Exception, match="cannot hold logins") as refused:
        spark.read.format("kseek").option("kafka.sasl.jaas.config", secret).load("payments")

    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    logs = [path.read_text() for pattern in ["spark.log", "**/events_*", "**/stderr"] for path in folder.glob(pattern)]
    assert any("kseek" in log for log in logs)
    assert not any(secret in text for text in [*logs, *capfd.readouterr(), str(unknown.value), str(refused.value)])


@pytest.mark.parametrize(
    ("test", "keeps"),
    [
        (EqualTo(("value", "city"), "Ōsaka"), lambda key, value: value and value["city"] == "Ōsaka"),
        (EqualTo(("value", "id"), 2**53 + 1), lambda key, value: value and value["id"] == 2**53 + 1),
        (In(("value", "city"), ("Porto", 'a"b')), lambda key, value: value and value["city"] == "Porto"),
        (GreaterThan(("value", "amount"), 900), lambda key, value: value and value["amount"] > 900),
        (StringStartsWith(("key",), "order_1008"), lambda key, value: key.startswith("order_1008")),
        (GreaterThan(("timestamp",), datetime(2200, 1, 1, tzinfo=UTC)), lambda key, value: False),
        (Not(EqualTo(("value", "city"), "Porto")), lambda key, value: True),
        (GreaterThan(("value", "weight"), 0.5), lambda key, value: True),
        (EqualTo(("topic",), "other"), lambda key, value: False),
    ],
)
def test_kseek_applies_the_filters_that_it_can(broker, orders, test, keeps):
    rows = read_without_spark({"brokers": broker.address, "topic": "orders"}, [test])
    assert sorted(rows["key"].to_pylist()) == sorted(it["key"] for it in orders.rows if keeps(it["key"], it["value"]))


def test_no_filter_is_pushed_where_kseek_would_judge_otherwise(broker, readings):
    def count(test, topic, **options):
        return read_without_spark({"brokers": broker.address, "topic": topic, **options}, [test]).num_rows

    is_one = EqualTo(("value", "n"), 1)
    assert count(is_one, broker.topic_of('{"n": 1}', '{"n": 2}', '{"n": 1, oops')) == 3
    assert count(is_one, broker.topic_of('{"n": 2}', '{"n": 1}'), limit=1, raw="false") == 1
    assert count(EqualTo(("value", "n"), '"1"'), broker.topic_of('{"n": 1}', '{"n": "1"}')) == 2
    assert count(EqualTo(("value", "N_2"), 2), broker.topic_of('{"n": 1, "N": 2}')) == 1
    # Protobuf's JSON has long integers as strings.
    assert count(GreaterThan(("value", "count"), 5), "readings", **readings.options) == 100
    assert count(LessThanOrEqual(("value", "count"), 2**53 + 1), "readings", **readings.options) == 100


@pytest.mark.parametrize(("topic", "rows"), [("avro-types", 2), ("protobuf", 4)])
def test_every_type_has_one_in_spark(registry, topic, rows):
    options = {"log_dir": ROOT / "testdata/schemas/logs", "schema_registry": registry.url, "topic": topic}
    assert read_without_spark(options).num_rows == rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema_registry": "http://me:pw@127.0.0.1"}, "cannot hold logins"),
        ({"config": '{"sasl.password": "pw"}'}, "cannot hold logins"),
        ({"path": "orders"}, "name the topics once"),
        ({"tasks": "0"}, "tasks: expected 1 or more"),
        ({"startingOffsets": "earliest"}, "startingoffsets: there is no such argument"),
        ({"where": "{oops"}, "where: "),
        ({"header": '["source=app"'}, "header: it is not valid JSON"),
        ({"where": "status=paid,customer=farah"}, "where: give several as JSON"),
        ({"regex": "[123]"}, "regex: a JSON list must have"),
        ({"contains": []}, "contains: a JSON list must have"),
        *[({name: ["paid"]}, "Python's notation") for name in ["regex", "contains", "header", "columns", "word"]],
        ({"contains": iter(["paid"])}, "Python's notation"),
        ({"key_prefix": b"k1"}, "Python's notation"),
        ({"where": {"status": "paid"}}, "Python's notation"),
        ({"start": {0: 1}}, "Python's notation"),
        ({"log_dir": [ROOT]}, "Python's notation"),
        ({"since": timedelta(minutes=20)}, "since: this could be a timedelta or a time of day"),
        ({"until": timedelta(hours=10, microseconds=1)}, "until: this could be a timedelta"),
        ({"kafka.bootstrap.servers": "b"}, "use the option brokers"),
        ({"subscribe": "orders"}, "use load"),
        *[({"config": it}, "cannot hold logins") for it in ['[["sasl.password", "p"]]', "sasl.password: p"]],
        ({"since": 1772373907000.0}, "since"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(kseek.ArgumentError, match=message):
        read_without_spark({"log_dir": ROOT / "testdata/demo", "topic": "orders"} | options)


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("since", datetime(2026, 3, 1, 14, 5, 7, 123456, UTC), None),
        ("since", datetime(2026, 3, 1, 14, 5), None),
        ("since", date(2026, 3, 1), None),
        ("until", 1772373907.5, None),
        ("until", 1772373907000, None),
        ("lateness", timedelta(days=1, minutes=20, milliseconds=5), None),
        ("lateness", timedelta(minutes=20), None),
        ("timeout", 30, None),
        ("timeout", 0.5, None),
        ("log_dir", ROOT, None),
        ("partitions", [0, 2], None),
        ("start", {0: 1000}, '{"0": 1000}'),
        ("end", {0: 1000}, '{"0": 1000}'),
        ("header", ["a=1", "b=2,c=3"], '["a=1", "b=2,c=3"]'),
        ("where", {"a": "1.10"}, '{"a": 1.10}'),
        ("regex", ["[123]", "b"], '["[123]", "b"]'),
        ("regex", "[0-9]", None),
        ("contains", '{"a":1}', None),
        ("filter", "[.value.a] | any", None),
        ("filter", 'contains({"a":1})', None),
        ("columns", ["key", "value.a"], '["key", "value.a"]'),
        ("columns", ["key", "value.a"], "key, value.a"),
    ],
)
def test_an_option_means_what_the_argument_does(name, value, text):
    parsed = parse({"path": "orders", name: text or str(value)})
    assert flatten(parsed.connect | parsed.read, {name}) == flatten({name: value}, {name})


def test_an_option_may_be_days_ago_or_a_time_today():
    for length in [timedelta(days=1), timedelta(days=2, minutes=20)]:
        assert parse({"path": "orders", "since": str(length)}).read == {"since": length}
    assert flatten(parse({"path": "orders", "since": "today 10:20:00"}).read, {"since"})


def test_a_given_schema_holds_wherever_it_is_exact(broker):
    values = ['{"n": 1, "none": null, "list": [], "object": {}, "s": "x"}', f'{{"n": {2**53 + 1}}}', None, "oops"]
    source = {"brokers": broker.address, "topic": broker.topic_of(*values)}

    def read(fields, *columns, filters=(), **options):
        schema = from_arrow_schema(pa.schema([("value", pa.struct(fields)), *((it, pa.string()) for it in columns)]))
        return read_without_spark(source | options, filters, schema).to_pylist()

    inner = pa.struct({"a": pa.int64()})
    fields = {"n": pa.float64(), "none": inner, "list": pa.list_(inner), "object": inner, "absent": pa.date32()}
    first = {"n": 1.0, "none": None, "list": [], "object": {"a": None}, "absent": None}
    assert read(fields, "value_error", end=1) == [{"value": first, "value_error": None}]
    assert read(fields, key="other") == read(fields, start=4) == []
    assert read(fields, start=2, end=3) == [{"value": None}]
    assert read({"absent": pa.int64()}, start=1, end=3) == [{"value": {"absent": None}}, {"value": None}]
    assert read({"n": pa.decimal128(5, 2)}, end=1) == [{"value": {"n": 1}}]
    assert read({"n": pa.int64()}, "value_error")[3] == {"value": None, "value_error": "it is plain text"}
    assert read_without_spark(source | {"columns": "offset,value.n"}).column_names == ["offset", "value", "value_error"]
    for wanted, options, message in [
        ({"n": pa.int64()}, {}, "add `value_error string`"),
        ({"n": pa.float64()}, {"end": 2}, "value.n does not fit double"),
        ({"n": pa.int32()}, {"end": 2}, "value.n does not fit int"),
        ({"n": pa.decimal128(5, 2)}, {"end": 2}, "value.n does not fit decimal"),
        ({"n": pa.decimal128(38, 27)}, {"start": 1, "end": 2}, "value.n does not fit decimal"),
        ([pa.field("s", pa.string(), nullable=False)], {"end": 2}, "value.s has a null"),
        ({"n": pa.string()}, {"end": 2}, "value.n is bigint, and not string"),
        ({"s": pa.int64()}, {"end": 2, "filters": [EqualTo(("value", "s"), 1)]}, "value.s is string, and not bigint"),
        ({"N": pa.int64()}, {"end": 2}, "there is no value.N"),
        ({"s": pa.string()}, {"end": 2, "columns": "value.n"}, "there is no value.s"),
    ]:
        with pytest.raises(kseek.ArgumentError, match=message):
            read(wanted, **options)
    # A field that a given description lacks is not taken for absent.
    description = json.dumps(kseek.connect(broker.address).read(source["topic"], start=1, end=2).describe())
    with pytest.raises(OSError, match="has the new field"):
        read({"s": pa.string()}, end=1, description=description)


@pytest.mark.parametrize(("number", "scale"), [(4, 38), (6154953889255, 27), (Decimal(4 * 10**20), 18)])
def test_a_decimal_that_overflows_is_an_error(number, scale):
    with pytest.raises(kseek.ArgumentError, match="n does not fit decimal"):
        convert_array(pa.array([number]), pa.decimal128(38, scale), "n")
    assert convert_array(pa.array([number, None]), pa.decimal128(38, 2), "n").to_pylist() == [number, None]


def test_no_option_silently_replaces_a_registered_connection(demo, closed_port, monkeypatch):
    monkeypatch.setenv("KSEEK_BROKERS", f"127.0.0.1:{closed_port}")
    monkeypatch.setattr(kseek.spark.KseekDataSource, "connection", demo)
    assert read_without_spark({"topic": "orders"}).num_rows == 368
    with pytest.raises(kseek.ArgumentError, match="timeout: options cannot change the registered"):
        read_without_spark({"topic": "orders", "timeout": "1s"})
    with pytest.raises(kseek.UnknownNameError):
        read_without_spark({"topic": "orders", "timeout": "1s", "log_dir": ROOT / "testdata/schemas/logs"})
