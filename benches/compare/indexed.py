"""The rows about indexes on keys and fields: what they save, and what they cost."""

import random
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from broker import HOT, TENFOLD, TENTH, TRACED
from measure import BenchError, Command, run
from report import Row, at_most, faster, slower
from rows import ROUND_TRIP, SAME, Bench, count_trips, peak, statistic, words
from tools import ABSENT, Built, Tools

KEYS = {ABSENT: "an absent key", "age_50": "`age_50`", "stray_1": "`stray_1`"}
# What counts as "no slower", for two commands that do the same work.
NO_SLOWER = 1.05
UNAIDED = "with no index"
SMALL = "a tenth of them"


def rows(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=bench.tools.built) as folder:
        scratch = Path(folder)
        indexed = replace(bench.tools, index_dir=scratch / "index")
        for topic in ["lz4", TENTH, HOT]:
            run(indexed.index(topic))
        yield from look_ups(bench, indexed)
        yield from versions(bench, indexed)
        yield from many_keys(bench, indexed, scratch / "keys")
        yield from header(bench, indexed)
        yield from building(bench, scratch / "new")
        yield from updating(bench, scratch)
    yield from no_index(bench)


def look_ups(bench: Bench, indexed: Tools) -> Iterator[Row]:
    for key, what in KEYS.items():
        job, ours = f"Indexed `get` of {what}", indexed.get("lz4", key)
        peers = [bench.tools.franz("lz4", key)] if bench.peers else []
        times = bench.stopwatch.race(ours, bench.tools.get("lz4", key, UNAIDED), *peers)
        for peer in peers:
            yield faster(f"{job}, `lz4`", times, "kseek", peer.name, 250)
        yield faster(f"{job}, `lz4`", times, "kseek", UNAIDED, None)

        kibibytes = statistic(indexed.get_stats("lz4", key), "bytes_read") / 1024
        yield Row(f"{job}: bytes read", f"{kibibytes:.1f} KiB", "", at_most(kibibytes, 256, " KiB"))

        times = bench.stopwatch.time((command, run(command)) for command in [ours, indexed.get(TENTH, key, SMALL)])
        yield slower(f"{job}: ten times the records", times, "kseek", SMALL, SAME)

        with indexed.over_link(ROUND_TRIP) as (far, take_round_trips):
            trips, seconds = count_trips(far.get("lz4", key), ours, take_round_trips)
        yield Row(f"{job}: 20 ms link", seconds, "", at_most(trips, 5, " round trips"))


def versions(bench: Bench, indexed: Tools) -> Iterator[Row]:
    (count,) = words(bench.tools, "read", HOT, "--key", "hot", "--count")
    hot, other = indexed.get(HOT, "hot"), indexed.get(HOT, "age_50", "a key with one")
    times = bench.stopwatch.time([(hot, run(bench.tools.get(HOT, "hot"))), (other, run(other))])
    yield slower(f"Indexed `get` of a key with {int(count):,} versions", times, "kseek", other.name, SAME)


def many_keys(bench: Bench, indexed: Tools, file: Path) -> Iterator[Row]:
    keys, scan = words(bench.tools, "table", "lz4", "--format", r"%k\n"), bench.tools.scan("lz4")
    for count in [1_000, min(1_000_000, len(keys))]:
        file.write_text("\n".join(random.Random(0).sample(keys, count)), encoding="utf-8")
        job, unaided = f"Indexed `get` of {count:,} random keys, `lz4`", bench.tools.get_many("lz4", file, UNAIDED)
        times = bench.stopwatch.race(indexed.get_many("lz4", file), unaided, beside=scan)
        if count == 1_000:
            yield faster(job, times, "kseek", scan.name, 5)
        yield slower(job, times, "kseek", UNAIDED, NO_SLOWER)


def header(bench: Bench, indexed: Tools) -> Iterator[Row]:
    topics = ",".join(TRACED)
    yield size("a header", indexed.index(topics, "header:trace-id"))
    (test,) = words(bench.tools, "get", TRACED[0], "age_50", "--format", "%h")
    times = bench.stopwatch.race(indexed.with_header(topics, test), bench.tools.with_header(topics, test, UNAIDED))
    yield faster("Indexed `read` of one header value across three topics", times, "kseek", UNAIDED, 50)


def building(bench: Bench, folder: Path) -> Iterator[Row]:
    job, scan = "`index` by key, `lz4`", bench.tools.scan("lz4")
    build = afresh(bench.tools, folder, "lz4")
    yield slower(job, bench.stopwatch.race(build, beside=scan), "kseek", scan.name, 2.5)
    yield peak(job, build, 128)
    yield size("the key", build)
    yield size("`/customer`", afresh(bench.tools, folder, "lz4", "/customer"))


def large(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=bench.tools.built) as folder:
        build = afresh(bench.tools, Path(folder) / "index", TENFOLD)
        yield peak(f"`index` by key of {built(build).offsets:,} records", build, 128)


def updating(bench: Bench, scratch: Path) -> Iterator[Row]:
    """The old index is of a copy of the broker's files, so that the topic need not grow with each run."""
    tools, log_dir, old, new = bench.tools, scratch / "log", scratch / "old", scratch / "updated"
    tools.broker.copy_as_it_was("lz4", 0.99, log_dir)
    before = built(replace(tools, source=("--log-dir", str(log_dir)), index_dir=old).index("lz4"))
    shutil.rmtree(log_dir)

    def restore() -> None:
        shutil.rmtree(new, ignore_errors=True)
        shutil.copytree(old, new)

    update = replace(replace(tools, index_dir=new).index("lz4"), prepare=restore)
    after = built(update)
    if after.offsets_read != after.offsets - before.offsets:
        raise BenchError(f"the update did not start from the old index: {before}, then {after}")
    build = replace(afresh(tools, new, "lz4"), name="a build")
    job = f"`index` after {after.offsets_read / before.offsets:.1%} more records, `lz4`"
    yield slower(job, bench.stopwatch.race(update, beside=build), "kseek", build.name, 0.1)


def no_index(bench: Bench) -> Iterator[Row]:
    """The shortest look-up is where the search for an index would show."""
    tools, key = bench.tools, "age_0.01"
    flagged = tools.get("lz4", key, "`--no-index`").with_flags("--no-index")
    times = bench.stopwatch.race(tools.get("lz4", key), flagged)
    yield slower("`get` with no index present, `lz4`", times, "kseek", flagged.name, NO_SLOWER)


def size(what: str, build: Command) -> Row:
    result = built(build)
    verdict = at_most(result.size / result.offsets, 10, " bytes a record")
    return Row(f"Size of an index on {what}", f"{result.size / 1e6:.1f} MB", f"{result.offsets:,} records", verdict)


def afresh(tools: Tools, folder: Path, topic: str, field: str = "key") -> Command:
    """A build that starts from nothing each time."""
    build = replace(tools, index_dir=folder).index(topic, field)
    return replace(build, prepare=lambda: shutil.rmtree(folder, ignore_errors=True))


def built(build: Command) -> Built:
    answer = run(build).answer
    assert isinstance(answer, Built)
    return answer
