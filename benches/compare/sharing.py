"""The rows about a service that makes many look-ups on one client, which is examples/service.rs."""

import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from broker import ROOT
from measure import ENVIRONMENT, BenchError, run
from report import Row, at_most, duration
from rows import Bench, words

# As the example sets it.
BUDGET_MEGABYTES = 64 * 1.048576
# Beyond its budget, a client keeps up to 32 MiB of idle buffers.
IDLE_MEGABYTES = 32 * 1.048576
WARM_LOOK_UPS = 20_000


@dataclass(frozen=True)
class Served:
    seconds: list[float]
    peak_megabytes: float
    peak_threads: int


def rows(bench: Bench) -> Iterator[Row]:
    features = ["--no-default-features", "--features", "cluster,fast-crc,index,lz4"]
    subprocess.run(["cargo", "build", "--quiet", "--release", *features, "--example", "service"], cwd=ROOT, check=True)
    offsets = words(bench.tools, "table", "lz4", "--format", r"%k %o\n")
    latest = list(zip(offsets[::2], offsets[1::2], strict=True))

    job, recent = "200 look-ups on one client, 50 at a time", dict(latest[-200_000::1000])
    crowd, lone = (serve(bench, recent, at_once) for at_once in [50, 1])
    verdict = at_most(crowd.peak_megabytes, round(BUDGET_MEGABYTES + IDLE_MEGABYTES), " MB")
    yield Row(
        f"{job}: peak memory", f"{crowd.peak_megabytes:.0f} MB", f"one at a time: {lone.peak_megabytes:.0f} MB", verdict
    )
    verdict = at_most(crowd.peak_threads, lone.peak_threads, " threads")
    yield Row(f"{job}: threads", str(crowd.peak_threads), f"one at a time: {lone.peak_threads}", verdict)

    with tempfile.TemporaryDirectory(dir=bench.tools.built) as folder:
        run(replace(bench.tools, index_dir=Path(folder)).index("lz4"))
        keys = dict(random.Random(0).sample(latest, min(WARM_LOOK_UPS, len(latest))))
        seconds = serve(bench, keys, 1, folder).seconds[-len(keys) // 4 :]
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=100)[98]
    against = f"99th percentile: {duration(slow)}"
    yield Row("An indexed look-up on a warm client", median, against)


def serve(bench: Bench, expected: dict[str, str], at_once: int, *index: str) -> Served:
    """Memory and threads are read from /proc, so this needs Linux."""
    argv = [str(ROOT / "target/release/examples/service"), bench.tools.broker.address, "lz4", str(at_once), *index]
    with tempfile.TemporaryFile("w+") as keys, tempfile.TemporaryFile("w+") as output:
        keys.write("\n".join(expected))
        keys.seek(0)
        kilobytes, threads = 0, set()
        with subprocess.Popen(argv, stdin=keys, stdout=output, env=ENVIRONMENT) as service:
            while service.poll() is None:
                status = Path(f"/proc/{service.pid}/status").read_text(encoding="ascii").partition("VmHWM:")[2]
                kilobytes = max(kilobytes, int(status.split()[0]) if status else 0)
                threads |= {task.name for task in Path(f"/proc/{service.pid}/task").iterdir()}
                time.sleep(0.05)
        output.seek(0)
        lines = [line.split() for line in output]
    if service.returncode or {key: offset for key, offset, _ in lines} != expected:
        raise BenchError("the service failed, or gave other offsets than `table`")
    return Served([int(microseconds) / 1e6 for *_, microseconds in lines], kilobytes * 1024 / 1e6, len(threads))
