"""The rows about searches by word and by time, their index, and keeping it current."""

import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from broker import FOLLOWED, TENTH
from indexed import SMALL, UNAIDED, afresh, built
from measure import ENVIRONMENT, BenchError, Command, run
from report import Row, at_most, faster, slower
from rows import Bench, peak, statistic, words
from tools import Tools, digest

WINDOW_MS = 600_000
RECORDS_PER_SECOND = 50_000
WRITE_SECONDS = 20
WRITES_PER_SECOND = 10
# How far behind a follower may be, for it to count as keeping up.
CATCH_UP_SECONDS = 5
GIVE_UP_SECONDS = 120


def rows(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=bench.tools.built) as folder:
        indexed = replace(bench.tools, index_dir=Path(folder) / "index")
        for topic in ["lz4", TENTH]:
            run(indexed.index(topic, "words"))
        yield from rare_id(bench, indexed)
        yield from building(bench, Path(folder) / "new")
        yield from window(bench, indexed)
        yield from following(replace(bench.tools, index_dir=Path(folder) / "followed"))


def read(tools: Tools, topic: str, *flags: str, name: str = "kseek") -> Command:
    return Command(name, tools.kseek("read", topic, *flags, "--format", r"%p %o\n"), digest)


def bytes_read(tools: Tools, *flags: str) -> float:
    return statistic(Command("kseek", tools.kseek("read", "lz4", *flags, "--json", "--stats"), digest), "bytes_read")


def stored_bytes(bench: Bench) -> int:
    return sum(batch.size for batch in bench.tools.broker.batches("lz4"))


def rare_id(bench: Bench, indexed: Tools) -> Iterator[Row]:
    # Both topics begin with the same records, so an order from there has as many in each.
    tools, offset = bench.tools, bench.tools.broker.records(TENTH) // 100
    (key,) = words(tools, "read", TENTH, "-p", "0", "--from", str(offset), "-n", "1", "--format", "%k")
    flags = ["--word", key.removeprefix("order_")]
    job, ours, scan = "Indexed `--word` of a rare id", read(indexed, "lz4", *flags), tools.scan("lz4")

    times = bench.stopwatch.race(ours, read(tools, "lz4", *flags, name=UNAIDED), beside=scan)
    yield faster(f"{job}, `lz4`", times, "kseek", UNAIDED, 40)
    yield slower("`--word` with no index, `lz4`", times, UNAIDED, scan.name, 1.5)

    size, stored = bytes_read(indexed, *flags), stored_bytes(bench)
    verdict = at_most(100 * size / stored, 1, "%")
    yield Row(f"{job}: bytes read", f"{size / 1024:.1f} KiB", f"{stored / 1e6:.1f} MB stored", verdict)

    times = bench.stopwatch.time(
        (command, run(command)) for command in [ours, read(indexed, TENTH, *flags, name=SMALL)]
    )
    yield slower(f"{job}: ten times the records", times, "kseek", SMALL, 1.5)


def building(bench: Bench, folder: Path) -> Iterator[Row]:
    job, scan = "`index --on words`, `lz4`", bench.tools.scan("lz4")
    build = afresh(bench.tools, folder, "lz4", "words")
    size, stored = built(build).size, stored_bytes(bench)
    verdict = at_most(100 * size / stored, 25, "%")
    yield Row("Size of an index on words", f"{size / 1e6:.1f} MB", f"{stored / 1e6:.1f} MB stored", verdict)
    yield slower(job, bench.stopwatch.race(build, beside=scan), "kseek", scan.name, 10)
    yield peak(job, build, 128)


def window(bench: Bench, indexed: Tools) -> Iterator[Row]:
    batches = bench.tools.broker.batches("lz4")
    since = min(batch.oldest for batch in batches)
    flags = ["--since", str(since), "--until", str(since + WINDOW_MS)]
    job = "Indexed `read` of the first ten minutes, `lz4`"
    times = bench.stopwatch.race(read(indexed, "lz4", *flags), read(bench.tools, "lz4", *flags, name=UNAIDED))
    yield faster(job, times, "kseek", UNAIDED, None)

    size, own = bytes_read(indexed, *flags), sum(batch.size for batch in batches if batch.oldest < since + WINDOW_MS)
    yield Row(
        f"{job}: bytes read", f"{size / 1e6:.1f} MB", f"{own / 1e6:.1f} MB in the window", at_most(size / own, 1.5)
    )


def following(tools: Tools) -> Iterator[Row]:
    """The topic is indexed first, so that the follower's time is all spent on new records."""
    job = f"`index --on words --follow` under {RECORDS_PER_SECOND:,} records a second"
    sample = tools.kseek("read", "lz4", "-n", str(RECORDS_PER_SECOND * WRITE_SECONDS), "--format", r"%k %s\n")
    lines = subprocess.check_output(sample, env=ENVIRONMENT).splitlines(keepends=True)
    build = tools.index(FOLLOWED, "words")
    before = built(build).offsets

    with subprocess.Popen([*build.argv, "--follow"], stdout=subprocess.PIPE, env=ENVIRONMENT) as follower:
        try:
            assert follower.stdout
            # Its row says that it has started.
            follower.stdout.readline()
            start = time.perf_counter()
            write_steadily(tools, lines)
            written = time.perf_counter()
            wait_until_indexed(tools, before + RECORDS_PER_SECOND * WRITE_SECONDS)
            caught_up = time.perf_counter()
        finally:
            follower.terminate()
        usage = os.wait4(follower.pid, 0)[2]

    rate = f"written at {RECORDS_PER_SECOND * WRITE_SECONDS / (written - start):,.0f} a second"
    cpu, delay = usage.ru_utime + usage.ru_stime, caught_up - written
    yield Row(f"CPU time of {job}", cpu, rate, at_most(cpu / WRITE_SECONDS, 1, " cores"))
    yield Row(f"{job}: time to catch up", delay, rate, at_most(delay, CATCH_UP_SECONDS, " s"))


def write_steadily(tools: Tools, lines: list[bytes]) -> None:
    """Returns once the broker has every record."""
    argv = ["kcat", "-P", "-b", tools.broker.address, "-t", FOLLOWED, "-K", " ", "-z", "lz4"]
    endless, start = itertools.cycle(lines), time.perf_counter()
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as producer:
        assert producer.stdin
        for step in range(1, WRITE_SECONDS * WRITES_PER_SECOND + 1):
            time.sleep(max(0.0, start + step / WRITES_PER_SECOND - time.perf_counter()))
            producer.stdin.write(b"".join(itertools.islice(endless, RECORDS_PER_SECOND // WRITES_PER_SECOND)))
            producer.stdin.flush()
    if producer.returncode != 0:
        raise BenchError(f"kcat ended with {producer.returncode}")


def wait_until_indexed(tools: Tools, offsets: int) -> None:
    listing = Command(
        "kseek", tools.kseek("index", "--list", "--json"), lambda lines: json.loads(b"".join(lines))["offsets"]
    )
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while run(listing).answer != offsets:
        if time.monotonic() > deadline:
            raise BenchError("`index --follow` did not keep up")
        time.sleep(0.05)
