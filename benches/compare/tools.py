"""How each tool is asked to do each job, at the fastest settings found for it."""

import json
import re
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from broker import AVRO, PROTOBUF, ROOT, Broker
from measure import BenchError, Command

PEERS = ROOT / "benches/peers"
ABSENT = "never_written"
LINE = r"%p %o %T %k %s\n"
# One record in a hundred passes the first test.
FILTER = '{0}.total_cents > 99000 and {0}.status != "paid"'
# For each topic that has a schema, kseek's flag for it and its file.
SCHEMAS = {AVRO: ("--avro-schema", PEERS / "order.avsc"), PROTOBUF: ("--proto", PEERS / "order.proto")}
KCAT_SETTINGS = [
    # By default each request at a partition's end is held for half a second.
    "fetch.wait.max.ms=1",
    # A full queue stops all fetching for a second.
    "queued.min.messages=10000000",
    "queued.max.messages.kbytes=2097151",
]
TOP = 10
# Keeps the greatest few as it goes, which is faster than piping every group through sort.
AWK_TOP = r"""
END {
    for (group in records) {
        for (at = kept + 1; at > 1; at--) {
            other = top[at - 1]
            if (records[other] > records[group] || records[other] == records[group] && other < group) break
            top[at] = other
        }
        top[at] = group
        if (kept < TOP) kept++
    }
    for (at = 1; at <= kept; at++) printf "%s\t%.0f\t%.0f\n", top[at], records[top[at]], bytes[top[at]]
}""".replace("TOP", str(TOP))
# For each job, what kcat prints and what awk makes of it. A key is in one partition, and has no space.
AWK = {
    "count": (r"\n", 'END { printf "%.0f\\n", NR }'),
    "keys": (r"%k %K %S\n", "{ records[$1]++; bytes[$1] += $2 + $3 }" + AWK_TOP),
    "statuses": (
        r'%K"%S%s\n',
        'BEGIN { FS = "\\"" } { records[$9]++; bytes[$9] += $1 + $2 }' + AWK_TOP,
    ),
    "stats": (
        r"%k %K %S\n",
        '!seen[$1]++ { keys++ } { key += $2; value += $3 } END { printf "%.0f %.0f %.0f %.0f", NR, key, value, keys }',
    ),
    "table": (r"%k %s\n", "{ latest[$1] = $0 } END { for (key in latest) print latest[key] }"),
}


class Hit(NamedTuple):
    time: int
    partition: int
    offset: int


class Digest(NamedTuple):
    """Stands for a set of lines, since tools interleave partitions differently."""

    lines: int
    checksum: int


@dataclass(frozen=True)
class Built:
    """What a run of `kseek index` did. The size depends on how the work fell into files."""

    offsets: int
    offsets_read: int
    size: int = field(compare=False)


@dataclass(frozen=True, eq=False)
class Totals:
    """Records, key bytes and value bytes, which are exact, and distinct keys, which kseek estimates."""

    exact: tuple[int, ...]
    keys: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Totals) and self.exact == other.exact and abs(self.keys / other.keys - 1) <= 0.02


@dataclass(frozen=True)
class Tools:
    broker: Broker
    built: Path
    java: list[str]
    kseek_binary: Path
    static_binary: Path | None
    yardstick_binary: Path | None
    # Takes the place of the flags that send kseek and kcat straight to the broker.
    source: tuple[str, ...] = ()
    index_dir: Path | None = None

    def from_files(self) -> "Tools":
        return replace(self, source=("--log-dir", str(self.broker.log_dir)))

    def over_tls(self) -> "Tools | None":
        if not (tls := self.broker.tls):
            return None
        settings = ("-X", "security.protocol=SSL", "-X", f"ssl.ca.location={tls.certificate}")
        return replace(self, source=("-b", tls.address, *settings))

    def get(self, topic: str, key: str, name: str = "kseek") -> Command:
        argv = self.kseek("get", topic, key, "--format", r"%p %o %T\n")
        return Command(name, argv, latest, exit_code=int(key == ABSENT))

    def get_stats(self, topic: str, key: str) -> Command:
        argv = self.kseek("get", topic, key, "--json", "--stats")
        return Command("kseek", argv, list, exit_code=int(key == ABSENT))

    def get_many(self, topic: str, keys: Path, name: str = "kseek") -> Command:
        argv = self.kseek("get", topic, "--keys-from", str(keys), "--format", r"%k %p %o\n")
        return Command(name, argv, digest, bulk=True)

    def with_header(self, topics: str, header: str, name: str = "kseek") -> Command:
        return Command(name, self.kseek("read", topics, "--header", header, "--format", r"%t %p %o\n"), digest)

    def index(self, topic: str, field: str = "key", name: str = "kseek") -> Command:
        return Command(name, self.kseek("index", topic, "--on", field, "--json"), built_json)

    def scan(self, topic: str) -> Command:
        """What a job's cost is counted in: the yardstick's search for an absent key, or else kseek's."""
        return self.yardstick(topic, ABSENT) if self.yardstick_binary else self.get(topic, ABSENT, "kseek's scan")

    def grep(self, topic: str) -> Command:
        return Command("kseek grep", self.kseek("grep", topic, ABSENT), latest, exit_code=1)

    def tail(self, topic: str, *flags: str) -> Command:
        return Command("kseek", self.kseek("tail", topic, "-n", "10", *flags, "--format", LINE), digest)

    def read(self, topic: str) -> Command:
        return Command("kseek --format", self.kseek("read", topic, "--format", LINE), digest, bulk=True)

    def read_json(self, topic: str) -> Command:
        return Command("kseek --json", self.kseek("read", topic, "--json"), digest_json, bulk=True)

    def read_csv(self, topic: str) -> Command:
        argv = self.kseek("read", topic, "--fields", "key,/status,/customer,/total_cents,/city", "--csv")
        return Command("kseek", argv, digest, bulk=True)

    def read_decoded(self, topic: str) -> Command:
        flag, schema = SCHEMAS[topic]
        return Command("kseek", self.kseek("read", topic, "--json", flag, str(schema)), digest, bulk=True)

    def filter(self, topic: str) -> Command:
        return Command("kseek", self.kseek("read", topic, "--filter", FILTER.format(".value"), "--count"), digest)

    def count(self, topic: str) -> Command:
        return Command("kseek", self.kseek("read", topic, "--count"), digest)

    def count_by(self, topic: str, field: str) -> Command:
        return Command("kseek", self.kseek("read", topic, "--count-by", field, "--top", str(TOP)), digest)

    def stats(self, topic: str) -> Command:
        return Command("kseek", self.kseek("stats", topic, "--json"), totals_json)

    def table(self, topic: str, *flags: str, name: str = "kseek") -> Command:
        return Command(name, self.kseek("table", topic, "--format", r"%k %s\n", *flags), digest, bulk=True)

    def kseek(self, *arguments: str) -> list[str]:
        index = ["--index-dir", str(self.index_dir)] if self.index_dir else []
        return [str(self.kseek_binary), *arguments, *index, *self.source_flags()]

    def source_flags(self) -> tuple[str, ...]:
        return self.source or ("-b", self.broker.address)

    def yardstick(self, topic: str, key: str) -> Command:
        """Runs `get|scan BROKER TOPIC KEY`, which prints `Some((TIME, PARTITION, OFFSET))` or `None`."""
        mode = "scan" if key == ABSENT else "get"
        argv = [str(self.yardstick_binary), mode, self.broker.address, topic, key]
        return Command("yardstick", argv, latest_of(rb"Some\(\((?P<T>\d+), (?P<p>\d+), (?P<o>\d+)"))

    def franz(self, topic: str, key: str) -> Command:
        return Command("franz-go", [str(self.built / "franz"), self.broker.address, topic, key], latest)

    def franz_map(self, topic: str, job: str) -> Command:
        argv = [str(self.built / "franz"), self.broker.address, topic, f"--{job}"]
        return Command("franz-go map", argv, totals if job == "stats" else digest, bulk=job == "table")

    def backward(self, topic: str, key: str, step: int) -> Command:
        argv = [*self.java, "Backward", self.broker.address, topic, key, str(step)]
        return Command(f"Java, back {step:,} at a time", argv, latest)

    def console(self, topic: str, key: str) -> Command:
        argv = [*self.java, "org.apache.kafka.tools.consumer.ConsoleConsumer", "--from-beginning"]
        argv += ["--bootstrap-server", self.broker.address, "--topic", topic]
        argv += ["--max-messages", str(self.broker.records(topic)), "--timeout-ms", "60000"]
        argv += ["--command-property", "enable.auto.commit=false"]
        for setting in ["timestamp=true", "partition=true", "offset=true", "key=true", "value=false"]:
            argv += ["--formatter-property", f"print.{setting}"]
        parse = latest_of(rb"CreateTime:(?P<T>\d+)\tPartition:(?P<p>\d+)\tOffset:(?P<o>\d+)")
        return Command("console consumer | grep", argv, parse, pipe=["grep", "-Fw", key])

    def python_decoded(self, topic: str, name: str) -> Command:
        script = (
            ". scripts/lib/common.sh && python_tools schema-peer confluent-kafka fastavro grpcio-tools orjson protobuf"
        )
        python = subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip() + "/python"
        argv = [python, str(PEERS / "schema_reader.py"), self.broker.address, topic, str(SCHEMAS[topic][1])]
        # It prints too slowly for the reading of its output to hold it up, so it is not `bulk`.
        return Command(name, argv, digest)

    def kcat_get(self, topic: str, key: str) -> Command:
        return Command("kcat | grep", self.kcat(topic, r"%p %o %T %k\n"), latest, pipe=["grep", "-Fw", key])

    def kcat_grep(self, topic: str) -> Command:
        return Command("kcat | grep", self.kcat(topic, r"%k %s\n"), latest, pipe=["grep", "-F", ABSENT])

    def kcat_tail(self, topic: str) -> Command:
        return Command("kcat", self.kcat(topic, LINE, offset="-10"), digest)

    def kcat_read(self, topic: str) -> Command:
        return Command("kcat", self.kcat(topic, LINE), digest, bulk=True)

    def kcat_follow(self, topic: str, records: int) -> list[str]:
        argv = ["kcat", "-C", "-q", "-b", self.broker.address, "-t", topic, "-o", "end", "-c", str(records)]
        return argv + [word for setting in KCAT_SETTINGS for word in ("-X", setting)]

    def kcat_write(self, topic: str, lines: Path) -> list[str]:
        return ["kcat", "-P", "-b", self.broker.address, "-t", topic, "-p", "0", "-z", "lz4", "-l", str(lines)]

    def kcat_awk(self, topic: str, job: str) -> Command:
        line, program = AWK[job]
        parse, pipe = totals if job == "stats" else digest, ["awk", program]
        return Command("kcat | awk", self.kcat(topic, line), parse, pipe=pipe, bulk=job == "table")

    def kcat_jq(self, topic: str) -> Command:
        program = f"reduce (inputs | select({FILTER.format('')})) as $_ (0; . + 1)"
        return Command("kcat | jq", self.kcat(topic, r"%s\n"), digest, pipe=["jq", "-n", program])

    def kcat(self, topic: str, line: str, offset: str = "beginning") -> list[str]:
        argv = ["kcat", "-C", "-e", "-q", *self.source_flags(), "-t", topic, "-o", offset, "-f", line]
        return argv + [word for setting in KCAT_SETTINGS for word in ("-X", setting)]

    @contextmanager
    def over_link(self, round_trip: str) -> Iterator[tuple["Tools", Callable[[], int]]]:
        """Yields tools that send kseek over a slow link, and a way to take its count of round trips."""
        argv = [str(self.built / "slowlink"), self.broker.address, round_trip]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as link:
            ask, hear = link.stdin, link.stdout
            assert ask and hear

            def take_round_trips() -> int:
                print(file=ask, flush=True)
                return int(hear.readline())

            source = ("-b", hear.readline().strip(), "--via-bootstrap")
            yield replace(self, source=source), take_round_trips


def latest_of(pattern: bytes) -> Callable[[Iterable[bytes]], Hit | None]:
    def parse(lines: Iterable[bytes]) -> Hit | None:
        hits = []
        for line in lines:
            if found := re.match(pattern, line):
                hits.append(Hit(int(found["T"]), int(found["p"]), int(found["o"])))
            elif not line.startswith(b"None"):
                raise BenchError(f"unexpected output: {line!r}")
        return max(hits, default=None)

    return parse


latest = latest_of(rb"(?P<p>\d+) (?P<o>\d+) (?P<T>\d+)")


def digest(lines: Iterable[bytes]) -> Digest:
    checksums = list(map(zlib.crc32, lines))
    return Digest(len(checksums), sum(checksums))


def digest_json(lines: Iterable[bytes]) -> Digest:
    line = "{partition} {offset} {timestamp} {key} {value}\n"
    records = map(json.JSONDecoder().decode, map(bytes.decode, lines))
    return digest(line.format_map(record).encode() for record in records)


def totals(lines: Iterable[bytes]) -> Totals:
    *exact, keys = map(int, b"".join(lines).split())
    return Totals(tuple(exact), keys)


def totals_json(lines: Iterable[bytes]) -> Totals:
    stats = json.loads(b"".join(lines))
    return Totals((stats["records"], stats["key_bytes"], stats["value_bytes"]), stats["distinct_keys"])


def built_json(lines: Iterable[bytes]) -> Built:
    topics = list(map(json.loads, lines))
    return Built(*(sum(topic[name] for topic in topics) for name in ["offsets", "offsets_read", "bytes"]))


def build_kseek() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def build_go(output: Path) -> None:
    subprocess.run(["go", "build", "-o", f"{output}/", "./..."], cwd=PEERS, check=True)


def decoder_seconds() -> dict[str, float]:
    """Runs the criterion benchmarks of uncompressed batches, and returns each decoder's time."""
    command = ["cargo", "bench", "--locked", "--bench=decode", "--no-default-features", "--features=codecs,fast-crc"]
    command += ["--", "--output-format=bencher", "^none/"]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    found = re.findall(r"test none/(\S+) \.\.\.\s+bench: +([\d,]+) ns", output)
    times = {name: int(nanoseconds.replace(",", "")) / 1e9 for name, nanoseconds in found}
    if not {"kseek", "kafka-protocol"} <= times.keys():
        raise BenchError(f"unexpected output from cargo bench:\n{output}")
    return times
