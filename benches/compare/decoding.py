"""The rows about what is inside a value: filters on its fields, and Avro."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace

from broker import AVRO, ROOT
from measure import Command
from report import Row, faster, not_measured, slower
from rows import Bench
from tools import digest, digest_json

PEERS = ROOT / "benches/peers"
# One record in a hundred passes the first test.
FILTER = '{0}.total_cents > 99000 and {0}.status != "paid"'


def rows(bench: Bench) -> Iterator[Row]:
    yield from where(bench)
    yield from expression(bench)
    yield from avro(bench)


def where(bench: Bench) -> Iterator[Row]:
    scan = bench.tools.scan("lz4")
    # A value that few records hold can be looked for in the bytes; a common one makes kseek parse.
    for test in ["/customer=424242", "/status=paid"]:
        ours = Command("kseek", bench.tools.kseek("read", "lz4", "--where", test, "--count"), digest)
        yield slower(f"`--where {test} --count`, `lz4`", bench.stopwatch.race(ours, beside=scan), "kseek", scan.name, 2)


def expression(bench: Bench) -> Iterator[Row]:
    tools, job = bench.tools, "`--filter` on two fields, `--count`, `lz4`"
    ours = Command("kseek", tools.kseek("read", "lz4", "--filter", FILTER.format(".value"), "--count"), digest)
    jq = ["jq", "-n", f"reduce (inputs | select({FILTER.format('')})) as $_ (0; . + 1)"]
    peers = [Command("kcat | jq", tools.kcat("lz4", r"%s\n"), digest, pipe=jq)] if bench.peers else []
    scan = tools.scan("lz4")
    times = bench.stopwatch.race(ours, *peers, beside=scan)
    yield slower(job, times, "kseek", scan.name, 6)
    for peer in peers:
        yield faster(job, times, "kseek", peer.name, 10)


def avro(bench: Bench) -> Iterator[Row]:
    tools, job, schema = bench.tools, "`read --json` of Avro", str(PEERS / "order.avsc")
    if not tools.broker.partitions(AVRO):
        yield not_measured(job, f"needs the topic `{AVRO}`, which `--load` creates")
        return
    ours = Command("kseek", tools.kseek("read", AVRO, "--json", "--avro-schema", schema), digest_json, bulk=True)
    if not bench.peers:
        yield Row(job, bench.stopwatch.race(ours)["kseek"])
        return
    argv = [peer_python(), str(PEERS / "avro_reader.py"), tools.broker.address, AVRO, schema]
    peer = replace(ours, name="confluent-kafka, fastavro", argv=argv)
    yield faster(job, bench.stopwatch.race(ours, peer), "kseek", peer.name, 5)


def peer_python() -> str:
    script = ". scripts/lib/common.sh && python_tools avro-peer confluent-kafka fastavro orjson"
    return subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip() + "/python"
