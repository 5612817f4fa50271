"""The rows about `save`."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from broker import OUTPUT
from measure import Command
from report import Row, slower
from rows import Bench, peak

# The default of `--memory`.
MEMORY_MEGABYTES = 256


def rows(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=OUTPUT) as folder:
        copy = Path(folder) / "copy"
        argv = bench.tools.kseek("save", "lz4", str(copy), "--json")
        save = Command("kseek", argv, new_records, prepare=lambda: shutil.rmtree(copy, ignore_errors=True))
        job, scan = "`save` of the whole topic, `lz4`", bench.tools.scan("lz4")
        yield slower(job, bench.stopwatch.race(save, beside=scan), "kseek", scan.name, 1.5)
        yield peak(job, save, MEMORY_MEGABYTES)


def new_records(lines: Iterable[bytes]) -> int:
    return sum(json.loads(line)["new_records"] for line in lines)
