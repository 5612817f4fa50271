"""The rows about sizes at which a cost could run away: keys, partitions and tiny records."""

import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from broker import BUSY, MANY, MANY_TENTH, TINY
from measure import ENVIRONMENT, BenchError, Command, cpu_seconds, run
from report import Row, at_most, slower
from rows import SAME, Bench, peak, words
from tools import Tools, digest

# Long enough for a follower to find the ends of 2,000 partitions.
SETTLE_SECONDS = 4
FOLLOW_SECONDS = 120
BURST_RECORDS = 1_000_000


def many_keys(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=bench.tools.built) as folder:
        yield from keys_from(bench, Path(folder))


def rows(bench: Bench) -> Iterator[Row]:
    yield from many_partitions(bench)
    with tempfile.TemporaryDirectory(dir=bench.tools.built) as folder:
        yield from following(bench, Path(folder) / "burst")
    yield from tiny_records(bench)


def keys_from(bench: Bench, folder: Path) -> Iterator[Row]:
    keys = words(bench.tools, "table", "lz4", "--format", r"%k\n")
    count = min(1_000_000, len(keys))

    def look_up(count: int, name: str) -> Command:
        file = folder / str(count)
        file.write_text("\n".join(random.Random(0).sample(keys, count)), encoding="utf-8")
        return bench.tools.get_many("lz4", file, name)

    job, commands = (
        f"`get` of {count:,} keys, `lz4`",
        [look_up(count, "kseek"), look_up(count // 4, "a quarter of them")],
    )
    times = bench.stopwatch.time((command, run(command)) for command in commands)
    yield Row(job, times["kseek"], "", at_most(times["kseek"], 3, " s"))
    yield slower(job, times, "kseek", commands[1].name, 4)
    yield peak(job, commands[0], 300)


def many_partitions(bench: Bench) -> Iterator[Row]:
    small = "200, with a tenth of the records"
    times = {name: cpu_seconds(bench.tools.read(topic)) for name, topic in [("kseek", MANY), (small, MANY_TENTH)]}
    yield slower("CPU time of `read` of 2,000 partitions", times, "kseek", small, 10)


def following(bench: Bench, burst: Path) -> Iterator[Row]:
    tools, job = bench.tools, f"`tail -f` of 2,000 partitions, as one gains {BURST_RECORDS:,} records"
    burst.write_bytes(b"".join(b"%0200d\n" % number for number in range(BURST_RECORDS)))
    followers = {"kseek": tools.kseek("tail", BUSY, "-n", "0", "-f", "--format", r"%s\n")}
    if bench.peers:
        followers["kcat"] = tools.kcat_follow(BUSY, BURST_RECORDS)
    times = {name: statistics.median(follow(tools, argv, burst) for _ in range(3)) for name, argv in followers.items()}
    yield slower(job, times, "kseek", "kcat", SAME) if bench.peers else Row(job, times["kseek"])


def follow(tools: Tools, argv: list[str], burst: Path) -> float:
    """The time from the start of a burst until its last record has been printed."""
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=ENVIRONMENT) as follower:
        try:
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            with subprocess.Popen(tools.kcat_write(BUSY, burst)):
                same = ["cmp", "-n", str(burst.stat().st_size), "-", str(burst)]
                subprocess.run(same, stdin=follower.stdout, check=True, timeout=FOLLOW_SECONDS)
                return time.perf_counter() - start
        except subprocess.TimeoutExpired:
            raise BenchError(f"{argv[0]} did not keep up") from None
        finally:
            follower.kill()


def tiny_records(bench: Bench) -> Iterator[Row]:
    count = bench.tools.broker.records(TINY)
    argv = bench.tools.kseek("tail", TINY, "-n", str(count), "--memory", "64MB", "--format", "%s")
    job = "`tail --memory 64MB` of one-byte records, until it refuses"
    yield peak(job, Command("kseek", argv, digest, exit_code=2), None)
