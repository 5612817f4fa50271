"""The broker, its topics, and facts about them that are read from its files."""

import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from measure import BenchError, say

ROOT = Path(__file__).resolve().parents[2]
FULL_RECORDS = 5_000_000


@dataclass(frozen=True)
class Shape:
    partitions: int
    codec: str
    batch_bytes: int = 16 << 10
    # The topic holds the usual number of records divided by this.
    divisor: int = 1
    # See Load.java.
    kind: str = "plain"


TOPICS = {
    "none": Shape(16, "none"),
    "lz4": Shape(16, "lz4"),
    "zstd": Shape(16, "zstd"),
    "wide": Shape(256, "lz4"),
    "single": Shape(16, "none", batch_bytes=1, divisor=5),
}
TENTH = "lz4-tenth"
HOT = "lz4-hot"
AVRO = "avro"
TRACED = ["traced-a", "traced-b", "traced-c"]
MANY, MANY_TENTH, BUSY, TINY = "many", "many-tenth", "busy", "tiny"
# Each of these serves a row or two.
SPECIAL_TOPICS = {
    TENTH: Shape(16, "lz4", divisor=10),
    HOT: Shape(16, "lz4", divisor=2, kind="hot"),
    **{topic: Shape(16, "lz4", divisor=3, kind="traced") for topic in TRACED},
    AVRO: Shape(16, "lz4", kind="avro"),
    MANY: Shape(2000, "lz4"),
    MANY_TENTH: Shape(200, "lz4", divisor=10),
    # The only one that grows as it is measured.
    BUSY: Shape(2000, "lz4", divisor=1000),
    TINY: Shape(16, "lz4", kind="tiny"),
}


@dataclass(frozen=True)
class Batch:
    size: int
    newest: int
    records: int


@dataclass(frozen=True)
class Broker:
    address: str
    log_dir: Path

    def partitions(self, topic: str) -> list[Path]:
        name = re.compile(re.escape(topic) + r"-\d+")
        return [path for path in self.log_dir.iterdir() if name.fullmatch(path.name)]

    def records(self, topic: str) -> int:
        return sum(batch.records for batch in self.batches(topic))

    def bytes_since(self, topic: str, time: int) -> int:
        """The size of the batches that hold a record from that time on."""
        return sum(batch.size for batch in self.batches(topic) if batch.newest >= time)

    def copy_as_it_was(self, topic: str, share: float, log_dir: Path) -> None:
        """Makes a log directory that holds this share of each partition's batches."""
        for partition in self.partitions(topic):
            log = b"".join(segment.read_bytes() for segment in sorted(partition.glob("*.log")))
            sizes = [batch.size for batch in read_batches(log)]
            copy = log_dir / partition.name
            copy.mkdir(parents=True)
            (copy / f"{0:020}.log").write_bytes(log[: sum(sizes[: int(len(sizes) * share)])])
            shutil.copy(partition / "partition.metadata", copy)
        shutil.copy(self.log_dir / "meta.properties", log_dir)

    @cache
    def batches(self, topic: str) -> list[Batch]:
        segments = [file for folder in self.partitions(topic) for file in folder.glob("*.log")]
        if not segments:
            raise BenchError(f"{self.log_dir} has no topic {topic}; --load creates it")
        return [batch for segment in segments for batch in read_batches(segment.read_bytes())]


def read_batches(log: bytes) -> Iterator[Batch]:
    # Of a v2 batch's header: its length, its maxTimestamp and its count of records.
    header = struct.Struct(">8xi23xq14xi")
    position = 0
    while position < len(log):
        length, newest, records = header.unpack_from(log, position)
        yield Batch(12 + length, newest, records)
        position += 12 + length


@contextmanager
def own_broker(port: int, java: list[str], records: int) -> Iterator[Broker]:
    """Runs a broker whose topics are kept from one run to the next."""
    node = f"bench-{records}"
    broker = Broker(f"127.0.0.1:{port}", Path(kafka("dir", node)))
    loaded = broker.log_dir.with_name("loaded")
    # A run that was killed may have left the broker running, or a topic half full.
    kafka("stop" if loaded.exists() else "remove", node)
    try:
        say("Starting Kafka")
        kafka("start", node, str(port))
        load(broker, java, records)
        loaded.touch()
        yield broker
    finally:
        kafka("stop", node)


def load(broker: Broker, java: list[str], records: int) -> None:
    for topic, shape in (TOPICS | SPECIAL_TOPICS).items():
        if not broker.partitions(topic):
            say(f"Loading {topic}")
            facts = [shape.partitions, records // shape.divisor, shape.codec, shape.batch_bytes, shape.kind]
            subprocess.run([*java, "Load", broker.address, topic, *map(str, facts)], check=True)
            # Otherwise the kernel would be writing it out during the first measurements.
            os.sync()


def build_java(output: Path) -> list[str]:
    """Returns the command that runs a class of Kafka's or of benches/peers."""
    jars = kafka("classpath")
    sources = list((ROOT / "benches/peers").glob("*.java"))
    classes = output / "classes"
    if any(is_newer(source, classes / f"{source.stem}.class") for source in sources):
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, *sources], check=True)
    return ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", f"{jars}:{classes}"]


def is_newer(source: Path, built: Path) -> bool:
    return not built.exists() or source.stat().st_mtime > built.stat().st_mtime


def kafka(*arguments: str) -> str:
    # With the optimizing compiler, which the script's default flags leave out, and with no owner,
    # whose end would delete the topics.
    environment = {**os.environ, "KAFKA_JVM_FLAGS": "-Xmx1g", "KAFKA_OWNER": ""}
    command = [str(ROOT / "scripts/kafka"), *arguments]
    return subprocess.check_output(command, env=environment, text=True).strip()
