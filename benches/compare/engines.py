"""The rows about the Python package, and about Spark."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from broker import OUTPUT, ROOT
from measure import BenchError, Command, run, say
from report import Row, faster
from rows import Bench, peak
from tools import PEERS

KAFKARS = "kafkars==0.0.8"
SPARK_RUNS = 3
# The default of `memory`.
MEMORY_MEGABYTES = 256


def python(bench: Bench) -> Iterator[Row]:
    for form, peer, least in [("raw", "kafkars", 6), ("typed", "kafkars, pyarrow", 5)]:
        script = [*interpreter(bench.wheel), str(PEERS / "arrow_reader.py")]
        ours, theirs = (
            Command(name, [*script, tool, form, bench.tools.broker.address, "lz4"], list)
            for name, tool in [("kseek", "kseek"), (peer, "kafkars")]
        )
        job = f"Arrow batches in Python, {form}, `lz4`"
        if bench.peers:
            yield faster(job, bench.stopwatch.race(ours, theirs), "kseek", peer, least)
        else:
            yield Row(job, bench.stopwatch.race(ours)["kseek"])
        yield peak(job, ours, MEMORY_MEGABYTES)


def spark(bench: Bench) -> Iterator[Row]:
    """Unlike the others, these times are of the query alone, from `load` on, in a session that is warm."""
    arguments = [
        bench.tools.broker.address,
        "lz4",
        shell("spark_kafka_jars"),
        str(min(bench.stopwatch.runs, SPARK_RUNS)),
    ]
    argv = [*interpreter(bench.wheel), str(PEERS / "spark_query.py"), *arguments]
    results: list[tuple[str, float, object]] = []
    run(Command("Spark", argv, lambda lines: results.extend(map(json.loads, lines))))
    if any(answer != results[0][2] for _, _, answer in results):
        raise BenchError(f"the sources in Spark disagree: {results}")
    times = {source: statistics.median(it[1] for it in results if it[0] == source) for source, _, _ in results}
    peer = "its Kafka source, `from_json`"
    times[peer] = times["kafka"]
    yield faster("A selective query in Spark, with a saved description, `lz4`", times, "described", peer, 5)
    yield faster("A selective query in Spark, with the first pass, `lz4`", times, "first pass", peer, None)


@cache
def interpreter(wheel: Path | None) -> list[str]:
    """The command that runs Python with kseek and its peers. With no wheel, it builds one."""
    tools, packages = shell("python_test_tools"), OUTPUT / "python"
    say(f"Installing {wheel or 'the Python package'}")
    install = [f"{tools}/pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--upgrade"]
    subprocess.run([*install, "--target", packages, wheel or ROOT / "python", KAFKARS], check=True)
    return ["env", f"PYTHONPATH={packages}", f"{tools}/python"]


def shell(function: str) -> str:
    return subprocess.check_output(
        ["bash", "-c", f". scripts/lib/common.sh && {function}"], cwd=ROOT, text=True
    ).strip()
