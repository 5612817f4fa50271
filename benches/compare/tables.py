"""The rows about `describe` and `--parquet`."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from broker import OUTPUT, TENFOLD
from measure import Command
from report import Row, slower
from rows import Bench, peak

# The default of `--memory`.
MEMORY_MEGABYTES = 256


def rows(bench: Bench) -> Iterator[Row]:
    scan = bench.tools.scan("lz4")
    describe = Command("kseek", bench.tools.kseek("describe", "lz4", "--json"), described_records)
    yield slower("`describe`, `lz4`", bench.stopwatch.race(describe, beside=scan), "kseek", scan.name, 3)

    with tempfile.TemporaryDirectory(dir=OUTPUT) as folder:
        export, job = parquet(bench, "lz4", Path(folder)), "`read --parquet`, both passes, `lz4`"
        yield slower(job, bench.stopwatch.race(export, beside=scan), "kseek", scan.name, 10)
        yield peak(job, export, MEMORY_MEGABYTES)


def large(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=OUTPUT) as folder:
        export = parquet(bench, TENFOLD, Path(folder))
        yield peak("`read --parquet` of ten times the records", export, MEMORY_MEGABYTES)


def parquet(bench: Bench, topic: str, folder: Path) -> Command:
    """It prints nothing, so its answer is the size of its file, which is the same in every run."""
    file = folder / "export.parquet"
    argv = bench.tools.kseek("read", topic, "--parquet", str(file))
    return Command(
        "kseek", argv, lambda lines: (list(lines), file.stat().st_size), prepare=lambda: file.unlink(missing_ok=True)
    )


def described_records(lines: Iterable[bytes]) -> int:
    return sum(json.loads(line)["records"] for line in lines)
