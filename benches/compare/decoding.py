"""The rows about what is inside a value: its fields, Avro and Protobuf."""

from collections.abc import Iterator

from broker import AVRO, PROTOBUF
from measure import Command
from report import Row, faster, slower
from rows import Bench
from tools import digest


def where(bench: Bench) -> Iterator[Row]:
    scan = bench.tools.scan("lz4")
    # A value that few records hold can be looked for in the bytes; a common one makes kseek parse.
    for test in ["/customer=424242", "/status=paid"]:
        ours = Command("kseek", bench.tools.kseek("read", "lz4", "--where", test, "--count"), digest)
        yield slower(f"`--where {test} --count`, `lz4`", bench.stopwatch.race(ours, beside=scan), "kseek", scan.name, 2)


def expression(bench: Bench) -> Iterator[Row]:
    tools, job = bench.tools, "`--filter` on two fields, `--count`, `lz4`"
    peers = [tools.kcat_jq("lz4")] if bench.peers else []
    scan = tools.scan("lz4")
    times = bench.stopwatch.race(tools.filter("lz4"), *peers, beside=scan)
    yield slower(job, times, "kseek", scan.name, 2.5)
    for peer in peers:
        yield faster(job, times, "kseek", peer.name, 10)


def csv(bench: Bench) -> Iterator[Row]:
    scan = bench.tools.scan("lz4")
    times = bench.stopwatch.race(bench.tools.read_csv("lz4"), beside=scan)
    yield slower("Five fields as CSV, `lz4`", times, "kseek", scan.name, 3.5)


def avro(bench: Bench) -> Iterator[Row]:
    yield decoded(bench, "`read --json` of Avro", AVRO, "confluent-kafka, fastavro", 5)


def protobuf(bench: Bench) -> Iterator[Row]:
    job = f"`read --json` of Protobuf, {bench.tools.broker.records(PROTOBUF):,} records"
    yield decoded(bench, job, PROTOBUF, "confluent-kafka, protobuf", None)


def decoded(bench: Bench, job: str, topic: str, peer: str, least: float | None) -> Row:
    ours = bench.tools.read_decoded(topic)
    if not bench.peers:
        return Row(job, bench.stopwatch.race(ours)["kseek"])
    return faster(job, bench.stopwatch.race(ours, bench.tools.python_decoded(topic, peer)), "kseek", peer, least)
