"""Arguments follow the command's flags, and mistakes in them are named."""

import json
import os
import pickle
import time
import traceback
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

import kseek
from kseek._arguments import flatten
from support import ROOT, command

DEMO = ROOT / "testdata/demo"
NOON = datetime(2026, 3, 1, 14, 20, tzinfo=UTC)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"partitions": [0, 2], "start": 10, "end": 20}, "-p 0,2 --from 10 --to 20"),
        ({"partitions": "1-2", "limit": 3, "per_partition": True}, "-p 1-2 -n 3 --per-partition"),
        ({"start": {0: 50, 3: "earliest"}, "reverse": True, "limit": 30}, "--from 0=50,3=earliest -r -n 30"),
        ({"since": NOON, "until": "2026-03-01 14:30", "utc": True}, "--since 1772374800 --until 1772375400"),
        ({"since": NOON.astimezone(timezone(timedelta(hours=9)))}, "--since 1772374800"),
        ({"since": date(2026, 3, 1), "until": NOON.timestamp(), "utc": True}, "--until 1772374800"),
        ({"where": {"/status": "shipped", "total": 70.72}}, "--where status=shipped --where total=70.72"),
        ({"where": "status=paid", "header": {"source": None}}, "--where status=paid --header source"),
        ({"header": {"version": 4}, "key_prefix": "order_100"}, "--header version=4 --key-prefix order_100"),
        ({"key": "order_10086"}, "--key order_10086"),
        ({"contains": ["farah", "paid"], "regex": r"\d"}, "--contains farah --contains paid"),
        ({"word": "FARAH", "memory": "1MB", "threads": 0}, "--word FARAH"),
        ({"filter": ".value.total>50", "no_index": True, "strict": False}, "--filter .value.total>50"),
    ],
)
def test_arguments_choose_what_the_flags_do(demo, options, flags):
    lines = command("read", "orders", "--log-dir", DEMO, "--json", "-q", *flags.split()).splitlines()
    expected = [(it["partition"], it["offset"]) for it in map(json.loads, lines)]
    assert 0 < len(expected) < 368
    assert [(it.partition, it.offset) for it in demo.read("orders", **options)] == expected


def test_a_time_ago_is_counted_from_the_call(kafka, orders):
    assert kafka.read("orders", since=timedelta(days=1)).count() == 2500
    assert kafka.read("orders", since="3d", until="1d").count() == 500


def test_a_naive_datetime_is_local_time(demo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        naive = demo.read("orders", since=datetime(2026, 3, 1, 15, 20)).count()
        with pytest.raises(kseek.ArgumentError, match="since: .* clocks change"):
            demo.read("orders", since=datetime(2026, 10, 25, 2, 30))
    time.tzset()
    assert naive == demo.read("orders", since=NOON).count()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sinse": "1d"}, "sinse: there is no such argument here; did you mean since"),
        ({"max_rate": "1MB"}, "max_rate: it is an argument of connect"),
        ({"where": {"value.i": 5}}, "write /i for"),
        ({"since": "01/02/2026"}, "since: expected a time"),
        ({"since": "1h", "until": "2h"}, "since is later than until"),
        ({"partitions": []}, "partitions: it is empty"),
        ({"start": {}}, "start: it is empty"),
        ({"start": -1}, "start: offsets are not negative"),
        ({"start": 9, "end": 5}, "starts above its end"),
        ({"start": "payments:0:5"}, "none of the topics"),
        ({"key": None}, "key: it cannot be None"),
        ({"limit": -1}, "limit: "),
        ({"limit": [1]}, "limit: it cannot be a list"),
        ({"per_partition": True}, "needs a limit"),
        ({"raw": "perhaps"}, "raw: expected one of true, false"),
        ({"strict": True, "lenient": True}, "exclude each other"),
        ({"where": {"status": ["paid"]}}, "where: expected a single value"),
        ({"where": "total>5"}, "where: .* equality"),
        ({"filter": ".value.total >"}, "jq"),
        ({"regex": "("}, "regular expression"),
        ({"value_format": "xml"}, "value_format: expected one of string"),
        ({"avro_schema": "missing.avsc"}, "missing.avsc"),
        ({"memory": 0}, "memory: expected a size"),
        ({"description": "missing.json"}, "missing.json"),
    ],
)
def test_a_bad_argument_is_named_at_once(demo, options, message):
    with pytest.raises(kseek.ArgumentError, match=message):
        demo.read("orders", **options)


def test_errors_are_one_tree(demo):
    with pytest.raises(kseek.UnknownNameError, match="there are: orders"):
        demo.get("order", "k")
    with pytest.raises(kseek.UnknownNameError):
        demo.read("orders", partitions=9)
    with pytest.raises(kseek.LimitError):
        demo.read("orders", max_bytes=1).count()
    errors = [getattr(kseek, name) for name in kseek.__all__ if name.endswith("Error")]
    assert all(issubclass(error, kseek.Error) for error in errors)


def test_a_broker_that_is_down_is_a_retriable_error(closed_port):
    with pytest.raises(kseek.NetworkError) as raised:
        kseek.connect(f"127.0.0.1:{closed_port}", timeout=0.2)
    assert pickle.loads(pickle.dumps(raised.value)).retriable


def test_a_group_is_a_position_that_stays_where_it_was(kafka, broker):
    topic, consumer = broker.topic_of(*"abcde"), broker.consumer("billing")
    consumer.commit(offsets=[TopicPartition(topic, 0, 3)], asynchronous=False)
    unread = pickle.dumps(kafka.read(topic, start="group:billing"))
    consumer.commit(offsets=[TopicPartition(topic, 0, 5)], asynchronous=False)
    consumer.close()
    assert [it.value for it in pickle.loads(unread)] == ["d", "e"]


def test_profiles_and_indexes_are_those_of_the_command(broker, orders):
    profile = Path(os.environ["XDG_CONFIG_HOME"], "kseek/prod.properties")
    profile.parent.mkdir(exist_ok=True)
    profile.write_text(f"bootstrap.servers={broker.address}\nsasl.password=hunter2\n")
    prod = kseek.connect(cluster="prod")
    assert "orders" in prod.topics()
    assert b"hunter2" not in pickle.dumps(prod)

    # Only with the index does a miss read so little.
    with pytest.raises(kseek.LimitError):
        prod.get("orders", "other", max_bytes="100kB")
    command("index", "orders", "-c", "prod", "--on", "key", "-q")
    assert prod.get("orders", "other", max_bytes="100kB") is None
    with pytest.raises(kseek.LimitError):
        prod.get("orders", "other", max_bytes="100kB", no_index=True)


def test_paths_do_not_depend_on_a_later_working_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Path("kseek").mkdir()
    for file in ["kseek/prod.properties", "prod", "client.properties"]:
        Path(file).touch()

    def passed(name, value):
        return os.fsdecode(flatten({name: value}, [name])[0].value)

    for name in ["config", "index_dir", "schema_registry_ca", "schema_registry_cert", "schema_registry_key"]:
        for path in ["client.properties", "./prod", "folder/file"]:
            assert passed(name, path) == str(Path.cwd() / path)
    assert [passed("config", name) for name in ["prod", "unknown"]] == ["prod", "unknown"]


def test_no_secret_is_shown(broker, orders, registry):
    secret = "hunter2"[::-1]
    settings = {"bootstrap.servers": broker.address, "sasl.password": secret}
    kafka = kseek.connect(config=settings, schema_registry=registry.url, schema_registry_user=f"me:{secret}")
    result = kafka.read("orders")
    shown = [repr(kafka), repr(result), repr(vars(result)), repr(vars(kafka._source))]
    for bad in [{"config": settings | {"security.protocol": "x"}}, {"socks5": f"me:{secret}@"}, {"sasl": secret}]:
        with pytest.raises(kseek.ArgumentError) as raised:
            kseek.connect(broker.address, **bad)
        shown += traceback.format_exception(raised.value)
    assert secret not in "".join(shown)
