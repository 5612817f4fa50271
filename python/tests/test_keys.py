"""Every call that takes a key means the same by it, and a record's key finds that record."""

import contextlib
import io
import json
import pickle
import struct
import threading
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from http import HTTPStatus
from uuid import UUID

import fastavro
import pytest
from pyspark.sql import Row
from pyspark.sql.utils import to_str

import kseek
from kseek._keys import json_text
from support import command, read_without_spark

STRINGS = ["abc", "a b", "", "42", "1.0", "true", "x", '"x"', '"\\"x\\""', '{"a":1}', '{"a": 2}', "[1]", "[INFO]", "é"]
SCALARS = [42, 1.0, 2.5, 1e22, -0.0, 2**53 + 1, True]
JSON_KEYS = [
    *map(json.dumps, [*STRINGS, *SCALARS, {"a": 1}, {"id": 0}, [1]]),
    *['{"b": 1.50, "a": "\\u00e9"}', " [1, 2]", '{"n": 0.1234567890123456789012}', "[1e999]", "1.50", "[NaN]"],
]
# These cannot be looked up by meaning, or not in every format.
ODD_KEYS = ["null", "plain", "", "[" * 70 + " ]" * 70, '[ "\\ud800"]', "[ 1e99999999999]", b"\xff", "NaN", "{'a': 1}"]
DOUBLES = [struct.pack(">d", it) for it in [1.0, 0.0, -0.0, 1e22, 0.1, float("inf"), float("nan")]]
MSGPACK_KEYS = [
    *(bytes([0xA0 + len(it.encode())]) + it.encode() for it in STRINGS),
    *[b"\x2a", b"\xcb" + DOUBLES[0], b"\xc3", b"\x81\xa1a\x01", b"\x91\x01", b"\xc4\x01\xff"],
]


def avro_keys(registry):
    record = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}
    return encode(
        registry,
        ("string", [*STRINGS, '{"a":2}', '{ "a":2 }']),
        ("double", [1.0, 2.5, 1e22, 100.0]),
        ("long", [42, 10**18, 2**53 + 1]),
        ("boolean", [True]),
        (price(2), [Decimal("12.50")]),
        (record, [{"id": 0}]),
    )


def price(scale):
    return {"type": "fixed", "name": "Price", "size": 4, "logicalType": "decimal", "precision": 9, "scale": scale}


def encode(registry, *groups):
    """Each group is an Avro schema and its values."""
    keys = []
    for schema, values in groups:
        prefix = registry.add(schema)
        for value in values:
            fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
            keys.append(prefix + body.getvalue())
    return keys


def offsets(records):
    return sorted(it.offset for it in records)


def offsets_of_tasks(result):
    return offsets(record for task in result.split(2) for record in pickle.loads(pickle.dumps(task)))


def check(broker, registry, keys, key_format, has_registry, may_raise=False):
    """Looks each record up in every way. Returns the offsets that each record's key matches."""
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in keys])
    source = {"brokers": broker.address} | ({"schema_registry": registry.url} if has_registry else {})
    options = {"key_format": key_format} if key_format else {}
    kafka = kseek.connect(**source)
    records, table = list(kafka.read(topic, **options)), offsets(kafka.table(topic, **options, lenient=True))
    assert len(records) == len(keys)
    is_match = is_identical if key_format in ("json", "msgpack", "registry") else is_same

    def in_spark(text):
        rows = read_without_spark({**source, **options, "topic": topic, "key": text, "raw": True})
        return sorted(rows["offset"].to_pylist())

    def attempt(call):
        try:
            return call()
        except (kseek.Error, OSError):
            if not may_raise:
                raise
            return None

    def check_one(record):
        key = record.key
        calls = [
            lambda: offsets(kafka.get_many(topic, [key], limit=99, **options)),
            lambda: offsets(kafka.get_many(topic, [key], limit=99, wait="3m", **options)),
            lambda: offsets(kafka.read(topic, key=key, **options)),
            lambda: offsets_of_tasks(kafka.read(topic, key=key, raw=True, **options)),
        ]
        answers = [it for it in map(attempt, calls) if it is not None]
        assert all(record.offset in it and it == answers[0] for it in answers), (record, answers)
        if answers and (rows := attempt(lambda: offsets(kafka.table(topic, key=key, **options)))) is not None:
            assert rows == [it for it in table if it in answers[0]], record

        for wait in [None, "3m"]:
            for found in attempt(lambda wait=wait: [kafka.get(topic, key, wait=wait, **options)]) or []:
                assert found == record or (found.offset > record.offset and is_match(found.key, key)), record

        # An option is text, so it cannot tell a number from a string, and may match both.
        is_composite = isinstance(key, dict | list)
        text = json_text(key).encode(errors="backslashreplace").decode() if is_composite else to_str(key)
        found = [attempt(lambda: in_spark(text))] if key is not None else []
        if is_composite:
            with contextlib.suppress(kseek.ArgumentError):
                found.append(in_spark(to_str(key)))
        for rows in (it for it in found if it is not None):
            assert record.offset in rows, record
            assert all(is_same(records[it].key, key) or it in answers[0] for it in rows if answers), record
        return answers and answers[0]

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda record: attempt(lambda: check_one(record)), records))


def is_identical(first, second):
    return type(first) is type(second) and first == second


def is_same(first, second):
    """Whether two keys are equal, if text that is JSON is taken for the object or number that it spells."""

    def meaning(key):
        try:
            return json.loads(key) if isinstance(key, str) and not key.startswith('"') else key
        except ValueError:
            return key

    first, second = meaning(first), meaning(second)
    return first == second and isinstance(first, bool) == isinstance(second, bool)


@pytest.mark.parametrize(
    ("key_format", "has_registry"), [(None, False), (None, True), ("string", True), ("json", False), ("hex", False)]
)
def test_the_key_of_a_record_finds_it_in_text(broker, registry, key_format, has_registry):
    check(broker, registry, JSON_KEYS, key_format, has_registry)


@pytest.mark.parametrize("key_format", [None, "registry"])
def test_the_key_of_a_record_finds_it_in_avro(broker, registry, key_format):
    matches = check(broker, registry, avro_keys(registry), key_format, has_registry=True)
    assert matches[STRINGS.index("x")] == [STRINGS.index("x")]


def test_an_index_tells_a_string_from_the_same_in_quotes(broker, registry, tmp_path):
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in avro_keys(registry)[::-1]])
    command("index", topic, "-b", broker.address, "--index-dir", tmp_path, "--schema-registry", registry.url)
    kafka = kseek.connect(broker.address, schema_registry=registry.url)
    assert kafka.get(topic, '"x"', index_dir=tmp_path).key == '"x"'
    assert [it.key for it in kafka.read(topic, key='"x"', index_dir=tmp_path)] == ['"x"', "x"]


def test_the_key_of_a_record_finds_it_in_msgpack(broker, registry):
    check(broker, registry, MSGPACK_KEYS, "msgpack", has_registry=False)


def test_the_key_of_a_record_finds_it_in_doubles(broker, registry):
    check(broker, registry, DOUBLES[:-1], "double", has_registry=False)


@pytest.mark.filterwarnings("ignore::kseek.Note")
@pytest.mark.parametrize("key_format", [None, "string", "json", "hex", "int32", "double", "uuid"])
@pytest.mark.parametrize("has_registry", [False, True])
def test_an_odd_key_finds_its_record_or_raises(broker, registry, key_format, has_registry):
    keys = [*ODD_KEYS, '"plain"', "1234", DOUBLES[-1], "01234567-89ab-cdef-0123-456789abcdef", "0123456789abcdef"]
    assert any(check(broker, registry, keys, key_format, has_registry, may_raise=True))


def test_a_str_is_first_a_string_and_then_json(kafka, broker, tmp_path):
    keys = ['"42"', "42", "7", '"abc"', '{"id": 1}']
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in keys])
    command("index", topic, "-b", broker.address, "--index-dir", tmp_path, "--key-format", "json")
    for options in [{"key_format": "json"}, {"key_format": "json", "index_dir": tmp_path}]:
        for key, expected in [("42", [0, 1]), (42, [1]), ("7", [2]), ('"abc"', [3]), ('{"id":1}', [4]), ("8", [])]:
            assert offsets(kafka.read(topic, key=key, **options)) == expected
            assert offsets(kafka.get_many(topic, [key], wait=0.01, **options)) == expected
            assert offsets(filter(None, [kafka.get(topic, key, wait=0.01, **options)])) == expected[:1]


def test_sparks_key_is_json_and_not_pythons_notation(broker):
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in ['{"a": 1}', "1.1", "1.10"]])
    options = {"brokers": broker.address, "topic": topic}
    for key, offset in [('{"a":1.0}', 0), (1.1, 1), ("1.10", 2)]:
        assert read_without_spark(options | {"key": key})["offset"].to_pylist() == [offset]
    for key in [
        *[{"a": 1}, {1: -2}, [Decimal(1)], [None], (1, "a"), (1,), Row(id=1), [float("-inf")], [HTTPStatus.OK]],
        *[{"id": UUID(int=1)}, {"d": date(2026, 1, 2)}, [datetime(2026, 1, 2, tzinfo=UTC)]],
        *[OrderedDict(a=1), defaultdict(int, a=1), b"1.1", b"<'>", bytearray(b"x"), memoryview(b"x")],
    ]:
        with pytest.raises(kseek.ArgumentError, match="Python's notation"):
            read_without_spark(options | {"key": key})


def test_sparks_key_may_be_text_in_brackets(broker):
    keys = ["[INFO]", "[a.b]", "{user}", "{user}:1", "(1)", "(a, b)", "(555) 123", "Order(id=1)", "f(1)", "NaN"]
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in keys])
    for offset, key in enumerate(keys):
        rows = read_without_spark({"brokers": broker.address, "topic": topic, "key": key})
        assert rows["offset"].to_pylist() == [offset]


def test_sparks_key_is_a_decoded_number_in_any_notation(broker, registry):
    keys = [*encode(registry, ("double", [1e-7, 1.5, 100.0])), "1.50"]
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in keys])
    options = {"brokers": broker.address, "schema_registry": registry.url, "topic": topic, "raw": True}
    for key, expected in [("1e-7", [0]), ("1e-07", [0]), ("1.50", [1, 3]), ("1.5", [1]), ("1E2", [2]), ("2.0", [])]:
        assert read_without_spark(options | {"key": key})["offset"].to_pylist() == expected, key


def test_a_number_as_it_is_shown_is_found_under_every_schema(broker, registry, tmp_path):
    prices = [(price(1), [Decimal("12.5")]), (price(2), [Decimal("12.50")])]
    keys = [*encode(registry, ("long", [1]), ("double", [1.0]), *prices), "2.0", *encode(registry, ("double", [2.0]))]
    topic = broker.write(broker.create(), [{"key": key, "value": "v"} for key in keys])
    flags = ["-b", broker.address, "--schema-registry", registry.url, "--index-dir", tmp_path]
    kafka = kseek.connect(broker.address, schema_registry=registry.url)
    for _ in ["a scan", "an index"]:
        for key, expected in [("1.0", b"01"), ("12.50", b"23"), ("2.0", b"45")]:
            assert command("read", topic, "--key", key, *flags, "--format", "%o") == expected
        assert command("get", topic, "1.0", "--limit", 9, *flags, "--format", "%o") == b"10"
        assert offsets(kafka.read(topic, key="12.50", index_dir=tmp_path)) == [2, 3]
        assert offsets(kafka.get_many(topic, ["12.50"], limit=9, index_dir=tmp_path)) == [2, 3]
        command("index", topic, *flags)


def test_any_spelling_of_each_key_ends_a_wait(kafka, broker):
    topic = broker.write(broker.create(), [{"key": "1", "value": "v"}])
    writer = threading.Timer(0.3, broker.write, [topic, [{"key": key, "value": "v"} for key in ['"[2]"', "3"]]])
    writer.start()
    # The test would never end if a spelling that is not written were waited for.
    records = kafka.get_many(topic, ["1", "[2]", "3"], key_format="json", wait="100d")
    assert [it.key for it in records] == [1, "[2]", 3]
    writer.join()


def test_the_command_finds_a_key_with_a_schema_as_it_prints_it(broker, registry, tmp_path):
    topic = broker.write(
        broker.create(), [{"key": key, "value": "v"} for key in avro_keys(registry)[len(STRINGS) + 2 :]]
    )
    flags = ["-b", broker.address, "--schema-registry", registry.url, "--index-dir", tmp_path]
    keys = command("read", topic, *flags, "--format", "%k\\n").decode().split()
    assert keys[:4] == ["1.0", "2.5", "1e+22", "100.0"]
    for _ in ["a scan", "an index"]:
        assert command("get", topic, *keys, *flags, "--format", "%k\\n").decode().split() == keys
        assert command("read", topic, "--key", "1.0", *flags, "--count") == b"1\n"
        command("index", topic, *flags)
