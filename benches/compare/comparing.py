"""The rows about `diff`, and about a match's neighbours."""

from collections.abc import Iterator

from broker import TENTH
from measure import Command, run
from report import Row, slower
from rows import Bench, peak
from tools import digest

# The default of `--memory`, which bounds a comparison.
MEMORY_MEGABYTES = 256


def rows(bench: Bench) -> Iterator[Row]:
    tools = bench.tools

    def diff(name: str, *arguments: str, exit_code: int = 0) -> Command:
        return Command(name, tools.kseek("diff", *arguments, "--count"), digest, exit_code=exit_code)

    job, scan = "`diff` of two equal topics, `lz4`", tools.scan("lz4")
    same, small = diff("kseek", "lz4", "lz4"), diff("a tenth of them", TENTH, TENTH)
    times = bench.stopwatch.race(same, small, beside=scan)
    yield slower(job, times, "kseek", scan.name, 3)
    yield slower(job, times, "kseek", small.name, 10)
    yield peak(job, same, MEMORY_MEGABYTES)

    job, apart = "`diff` of `lz4` and a tenth of it", diff("kseek", "lz4", TENTH, "--max-lag", "0s", exit_code=1)
    yield slower(job, bench.stopwatch.race(apart, beside=scan), "kseek", scan.name, None)
    yield peak(job, apart, MEMORY_MEGABYTES)

    def context(name: str, matches: int) -> Command:
        return Command(
            name,
            tools.kseek("grep", "lz4", '"customer":[0-9]*999,', "--in", "value", "-C", "5", "-n", str(matches)),
            digest,
        )

    commands = [context("kseek", 1000), context("100 matches", 100)]
    times = bench.stopwatch.time((command, run(command)) for command in commands)
    yield slower("`grep -C 5` of 1,000 scattered matches, `lz4`", times, "kseek", commands[1].name, 12)
