"""Measures kseek beside other tools on real Kafka, against the project's targets."""

import argparse
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import chart
import comparing
import decoding
import extremes
import indexed
import report
import sharing
from broker import FULL_RECORDS, ROOT, TOPICS, Broker, build_java, load, own_broker
from measure import Baseline, BenchError, Stopwatch, say
from rows import GROUPS as SCANNING_GROUPS, Bench, warm_up
from tools import Tools, build_go, build_kseek

OUTPUT = ROOT / "target/bench"
GROUPS = {
    **SCANNING_GROUPS,
    "decoding": decoding.rows,
    "diff": comparing.rows,
    "extremes": extremes.rows,
    "index": indexed.rows,
    "service": sharing.rows,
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
            if flags.load:
                load(broker, java, flags.records)
        else:
            broker = stack.enter_context(own_broker(flags.port, java, flags.records))
        tools = Tools(broker, OUTPUT, java, kseek, flags.musl, flags.yardstick)
        baseline = Baseline(flags.baseline, kseek) if flags.baseline else None
        bench = Bench(tools, Stopwatch(flags.runs, baseline), flags.topics, peers=not flags.no_peers)
        if not flags.broker:
            warm_up(bench)
        rows = []
        for group in flags.rows:
            for row in GROUPS[group](bench):
                say(report.line(row))
                rows.append(row)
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


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)

    def some_of(flag: str, known: list[str]) -> None:
        def names(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(known):
                raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}")
            return [name for name in known if name in text.split(",")]

        parser.add_argument(flag, type=names, default=known, metavar="A,B", help=f"some of: {', '.join(known)}")

    def path(flag: str, metavar: str, text: str) -> None:
        parser.add_argument(flag, type=lambda text: Path(text).absolute(), metavar=metavar, help=text)

    add = parser.add_argument
    some_of("--rows", list(GROUPS))
    some_of("--topics", list(TOPICS))
    add("--runs", type=int, default=15, metavar="N", help="runs of each tool, fewer for slow ones (15)")
    add("--no-peers", action="store_true", help="leave out kcat, franz-go and the Java tools")
    add("--records", type=int, default=FULL_RECORDS, metavar="N", help=f"a topic's size ({FULL_RECORDS})")
    path("--kseek", "FILE", "measure this binary, and build none")
    path("--musl", "FILE", "a musl build, to compare with the other")
    path("--yardstick", "FILE", "a program that does the least each job needs; see Tools.yardstick")
    path("--baseline", "FILE", "an earlier kseek, to compare every timed job with")
    path("--chart", "FILE", "where to draw (docs/performance.svg after a whole run, else target/bench)")
    add("--port", type=int, default=19520, help="the broker takes this port and the next (19520)")
    add("--broker", metavar="HOST:PORT", help="use this loaded broker, and start none")
    path("--log-dir", "DIR", "that broker's log directory")
    add("--load", action="store_true", help="create on that broker the topics that it lacks")

    flags = parser.parse_args()
    if bool(flags.broker) != bool(flags.log_dir):
        parser.error("--broker and --log-dir go together")
    if flags.runs < 1 or flags.records < 100_000:
        parser.error("--runs is at least 1, and --records at least 100000")
    return flags


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
