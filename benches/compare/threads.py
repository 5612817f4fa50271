"""The rows about many threads: how evenly they share the work, and the memory that they take.

No number of cores makes a job shorter than its busiest thread's CPU time. So that thread's share shows,
even on a small machine, how much a large one can gain.
"""

import sys
from collections.abc import Iterator

from measure import Command, busiest_thread
from report import Row, at_most, duration, not_measured
from rows import NO_TLS, Bench, peak
from tools import ABSENT

THREADS = ("--threads", "16")
MEMORY_MEGABYTES = 64


def shares(bench: Bench) -> Iterator[Row]:
    tools = bench.tools
    if sys.platform != "linux":
        yield not_measured("The busiest thread", "needs Linux")
        return
    yield share("an absent key, `lz4`", tools.get("lz4", ABSENT), 15)
    yield share("an absent key, `none`", tools.get("none", ABSENT), 15)
    if tls := tools.over_tls():
        yield share("an absent key over TLS, `lz4`", tls.get("lz4", ABSENT), 15)
    else:
        yield not_measured("The busiest thread over TLS", NO_TLS)
    yield share("`stats`, `lz4`", tools.stats("lz4"), 15)
    yield share("`--count-by key --top 10`, `lz4`", tools.count_by("lz4", "key"), 15)
    yield share("`read --format`, `lz4`", tools.read("lz4"), 25)
    yield share("`read --json`, `lz4`", tools.read_json("lz4"), 25)
    yield share("`table --format`, `lz4`", tools.table("lz4"), 25)


def share(job: str, command: Command, most_percent: float) -> Row:
    busiest, total = busiest_thread(command.with_flags(*THREADS))
    verdict = at_most(100 * busiest / total, most_percent, "%")
    return Row(
        f"CPU time of the busiest thread, `--threads 16`: {job}", busiest, f"all threads: {duration(total)}", verdict
    )


def memory(bench: Bench) -> Iterator[Row]:
    tools, flags = bench.tools, (*THREADS, "--memory", f"{MEMORY_MEGABYTES}MB")
    jobs = {
        "read --format": tools.read("lz4"),
        "--count-by key --top 10": tools.count_by("lz4", "key"),
        "table --format": tools.table("lz4"),
    }
    for job, command in jobs.items():
        yield peak(f"`{job} {' '.join(flags)}`, `lz4`", command.with_flags(*flags), MEMORY_MEGABYTES)
