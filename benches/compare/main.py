"""Measures kseek beside other tools on real Kafka, against the project's targets."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import chart
import comparing
import decoding
import engines
import extremes
import indexed
import report
import rows as scanning
import saving
import sharing
import static
import tables
import threads
import word_index
from broker import (
    AVRO,
    BUSY,
    FOLLOWED,
    FULL_RECORDS,
    HOT,
    MANY,
    MANY_TENTH,
    OUTPUT,
    PROTOBUF,
    ROOT,
    TENFOLD,
    TENTH,
    TINY,
    TOPICS,
    TRACED,
    Broker,
    build_java,
    load,
    own_broker,
)
from measure import Baseline, BenchError, Stopwatch, say
from report import Row
from rows import Bench, warm_up
from tools import Tools, build_go, build_kseek


@dataclass(frozen=True)
class Group:
    rows: Callable[[Bench], Iterator[Row]]
    # What it reads besides `lz4` and the topics that `--topics` names.
    topics: list[str] = field(default_factory=list)


GROUPS = {
    "recent": Group(scanning.recent),
    "absent": Group(scanning.absent),
    "tls": Group(scanning.over_tls),
    "bytes": Group(scanning.bytes_read),
    "grep": Group(scanning.grep),
    "tail": Group(scanning.tail),
    "read": Group(scanning.read),
    "count": Group(scanning.count),
    "stats": Group(scanning.stats),
    "count-by": Group(scanning.count_by),
    "table": Group(scanning.table),
    "threads": Group(threads.shares, ["none"]),
    "threads-memory": Group(threads.memory),
    "round-trips": Group(scanning.round_trips, ["wide"]),
    "link": Group(scanning.link, ["wide"]),
    "memory": Group(scanning.memory),
    "scale": Group(scanning.scale, [TENTH]),
    "log-dir": Group(scanning.log_dir),
    "decoder": Group(scanning.decoder),
    "where": Group(decoding.where),
    "filter": Group(decoding.expression),
    "csv": Group(decoding.csv),
    "avro": Group(decoding.avro, [AVRO]),
    "protobuf": Group(decoding.protobuf, [PROTOBUF]),
    "diff": Group(comparing.rows, [TENTH]),
    "save": Group(saving.rows),
    "tables": Group(tables.rows),
    "large-table": Group(tables.large, [TENFOLD]),
    "many-keys": Group(extremes.many_keys),
    "extremes": Group(extremes.rows, [MANY, MANY_TENTH, BUSY, TINY]),
    "index": Group(indexed.rows, [TENTH, HOT, *TRACED]),
    "large-index": Group(indexed.large, [TENFOLD]),
    "words": Group(word_index.rows, [TENTH, FOLLOWED]),
    "static": Group(static.rows, [AVRO, PROTOBUF]),
    "service": Group(sharing.rows),
    "python": Group(engines.python),
    "spark": Group(engines.spark),
}


def main() -> None:
    flags = parse_flags()
    # As an exception, it leaves through the clean-up that stops the broker.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    kseek = flags.kseek or build_kseek()
    java = build_java(OUTPUT)
    build_go(OUTPUT)

    with ExitStack() as stack:
        if flags.broker:
            broker = Broker(flags.broker, flags.log_dir)
        else:
            broker = stack.enter_context(own_broker(flags.port, flags.records))
        if flags.load or not flags.broker:
            special = [topic for name in flags.rows for topic in GROUPS[name].topics]
            load(broker, java, flags.records, ["lz4", *flags.topics, *special])
        tools = Tools(broker, OUTPUT, java, kseek, flags.static, flags.yardstick)
        baseline = Baseline(flags.baseline, kseek) if flags.baseline else None
        bench = Bench(tools, Stopwatch(flags.runs, baseline), flags.topics, peers=not flags.no_peers, wheel=flags.wheel)
        if not flags.broker:
            warm_up(bench)
        rows = [row for name in flags.rows for row in measure(name, bench)]
        rows.extend(report.against_baseline(baseline.times) if baseline else [])
        records = broker.records("lz4")

    setting = f"{records:,} records a topic; broker and tools share {os.cpu_count()} cores."
    table = report.table(rows, setting)
    print(table, end="")
    (OUTPUT / "results.md").write_text(table, encoding="utf-8")
    say(f"Wrote {OUTPUT / 'results.md'}")
    if bench.panels:
        # A trial must not replace the published chart.
        whole = records == FULL_RECORDS and len(bench.panels) == chart.PANELS
        path = flags.chart or (ROOT / "docs" if whole else OUTPUT) / "performance.svg"
        path.write_text(chart.draw(bench.panels, setting), encoding="utf-8")
        say(f"Wrote {path}")


def measure(name: str, bench: Bench) -> Iterator[Row]:
    group, start = GROUPS[name], time.monotonic()
    if missing := [topic for topic in group.topics if not bench.tools.broker.partitions(topic)]:
        yield report.not_measured(f"`--rows {name}`", f"needs the topic `{missing[0]}`, which `--load` creates")
        return
    for row in group.rows(bench):
        say(report.line(row))
        yield row
    say(f"Measured {name} in {time.monotonic() - start:.0f} s")


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)

    def some_of(flag: str, known: list[str], default: list[str], text: str) -> None:
        def names(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(known):
                raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}")
            return [name for name in known if name in text.split(",")]

        parser.add_argument(flag, type=names, default=default, metavar="A,B", help=text)

    def path(flag: str, metavar: str, text: str) -> None:
        parser.add_argument(flag, type=lambda text: Path(text).absolute(), metavar=metavar, help=text)

    add = parser.add_argument
    some_of("--rows", list(GROUPS), list(GROUPS), f"some of: {', '.join(GROUPS)}")
    some_of("--skip", list(GROUPS), [], "rows to leave out")
    some_of("--topics", list(TOPICS), list(TOPICS), f"some of: {', '.join(TOPICS)}")
    add("--runs", type=int, default=15, metavar="N", help="runs of each tool, fewer for slow ones (15)")
    add("--no-peers", action="store_true", help="leave out kcat, franz-go and the Java tools")
    add("--records", type=int, default=FULL_RECORDS, metavar="N", help=f"a topic's size ({FULL_RECORDS})")
    path("--kseek", "FILE", "measure this binary, and build none")
    path("--wheel", "FILE", "measure this wheel of the Python package, and build none")
    path("--static", "FILE", "the static musl build, to compare with the other")
    path("--yardstick", "FILE", "a program that does the least each job needs; see Tools.yardstick")
    path("--baseline", "FILE", "an earlier kseek, to compare every timed job with")
    path("--chart", "FILE", "where to draw (docs/performance.svg after a whole run, else target/bench)")
    add("--port", type=int, default=19520, help="the broker takes this port and the next two (19520)")
    add("--broker", metavar="HOST:PORT", help="use this loaded broker, and start none")
    path("--log-dir", "DIR", "that broker's log directory")
    add("--load", action="store_true", help="create on that broker the topics that it lacks")

    flags = parser.parse_args()
    if bool(flags.broker) != bool(flags.log_dir):
        parser.error("--broker and --log-dir go together")
    if flags.runs < 1 or flags.records < 100_000:
        parser.error("--runs is at least 1, and --records at least 100000")
    flags.rows = [name for name in flags.rows if name not in flags.skip]
    return flags


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
