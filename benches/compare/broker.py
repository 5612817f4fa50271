"""The broker, its topics, and facts about them that are read from its files."""

import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from measure import BenchError, say

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = ROOT / "target/bench"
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
# It has the batches of `lz4` ten times over, and so no shape of its own.
TENFOLD = "lz4-tenfold"
HOT = "lz4-hot"
AVRO, PROTOBUF = "avro", "protobuf"
TRACED = ["traced-a", "traced-b", "traced-c"]
MANY, MANY_TENTH, BUSY, TINY = "many", "many-tenth", "busy", "tiny"
FOLLOWED = "followed"
# Each of these serves a row or two, and is loaded only for a run that has those rows.
SPECIAL_TOPICS = {
    TENTH: Shape(16, "lz4", divisor=10),
    HOT: Shape(16, "lz4", divisor=2, kind="hot"),
    **{topic: Shape(16, "lz4", divisor=3, kind="traced") for topic in TRACED},
    AVRO: Shape(16, "lz4", kind="avro"),
    PROTOBUF: Shape(16, "lz4", divisor=5, kind="protobuf"),
    MANY: Shape(2000, "lz4"),
    MANY_TENTH: Shape(200, "lz4", divisor=10),
    # Only these two grow as they are measured.
    BUSY: Shape(2000, "lz4", divisor=1000),
    FOLLOWED: Shape(16, "lz4", divisor=1000),
    TINY: Shape(16, "lz4", kind="tiny"),
}


@dataclass(frozen=True)
class Batch:
    size: int
    # The time of its first record, which in these topics is the least.
    oldest: int
    newest: int
    records: int


@dataclass(frozen=True)
class TlsListener:
    address: str
    certificate: Path


@dataclass(frozen=True)
class Broker:
    address: str
    log_dir: Path
    tls: TlsListener | None = None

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

    @cache  # noqa: B019 (a run has one broker)
    def batches(self, topic: str) -> list[Batch]:
        segments = [file for folder in self.partitions(topic) for file in folder.glob("*.log")]
        if not segments:
            raise BenchError(f"{self.log_dir} has no topic {topic}; --load creates it")
        return [batch for segment in segments for batch in read_batches(segment.read_bytes())]


def read_batches(log: bytes) -> Iterator[Batch]:
    # Of a v2 batch's header: its length, its baseTimestamp, its maxTimestamp and its count of records.
    header = struct.Struct(">8xi15xqq14xi")
    position = 0
    while position < len(log):
        length, oldest, newest, records = header.unpack_from(log, position)
        yield Batch(12 + length, oldest, newest, records)
        position += 12 + length


@contextmanager
def own_broker(port: int, records: int) -> Iterator[Broker]:
    """Runs a broker whose topics are kept from one run to the next."""
    node = f"bench-{records}"
    plain, controller, secure = (f"127.0.0.1:{port + step}" for step in range(3))
    keystore, certificate = make_certificate()
    settings = [
        f"listeners=PLAINTEXT://{plain},CONTROLLER://{controller},SSL://{secure}",
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={keystore}",
    ]
    # A run that was killed may have left the broker running.
    kafka("stop", node)
    try:
        say("Starting Kafka")
        kafka("start", node, str(port), *settings)
        yield Broker(plain, Path(kafka("dir", node)), TlsListener(secure, certificate))
    finally:
        kafka("stop", node)


def make_certificate() -> tuple[Path, Path]:
    """Returns a file with a key and its self-signed certificate, and a file with the certificate alone."""
    keystore, certificate = OUTPUT / "broker.pem", OUTPUT / "broker.crt"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    command += ["-config", os.devnull, "-keyout", str(keystore), "-out", str(certificate)]
    subprocess.run(command, check=True, capture_output=True)
    keystore.write_bytes(keystore.read_bytes() + certificate.read_bytes())
    return keystore, certificate


def load(broker: Broker, java: list[str], records: int, topics: Iterable[str]) -> None:
    """Loads those of the topics that the broker lacks, or that an interrupted run left half full."""
    for topic in topics:
        unfinished = broker.log_dir.with_name(f"loading-{topic}")
        if unfinished.exists():
            delete = ["--bootstrap-server", broker.address, "--delete", "--if-exists", "--topic", topic]
            subprocess.run([*java, "org.apache.kafka.tools.TopicCommand", *delete], check=True)
        elif broker.partitions(topic):
            continue
        say(f"Loading {topic}")
        unfinished.touch()
        if topic == TENFOLD:
            subprocess.run([OUTPUT / "repeat", broker.address, topic, "10", *broker.partitions("lz4")], check=True)
        else:
            shape = (TOPICS | SPECIAL_TOPICS)[topic]
            facts = [shape.partitions, records // shape.divisor, shape.codec, shape.batch_bytes, shape.kind]
            subprocess.run([*java, "Load", broker.address, topic, *map(str, facts)], check=True)
        # Otherwise the kernel would be writing it out during the first measurements.
        os.sync()
        unfinished.unlink()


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
