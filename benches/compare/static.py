"""The rows about the static build, whose allocator and C library are not those of the usual one."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from broker import AVRO, PROTOBUF
from indexed import afresh
from report import Row, not_measured, slower
from rows import Bench
from tools import ABSENT, digest

USUAL = "the glibc build"


def rows(bench: Bench) -> Iterator[Row]:
    tools = bench.tools
    if not tools.static_binary:
        yield not_measured("The static build", "needs `--static`")
        return
    with tempfile.TemporaryDirectory(dir=tools.built) as folder:
        jobs = {
            "an absent key, `lz4`": tools.get("lz4", ABSENT),
            # The two builds print the same bytes, so the JSON need not be parsed.
            "`read --json`, `lz4`": replace(tools.read_json("lz4"), parse=digest),
            "five fields as CSV, `lz4`": tools.read_csv("lz4"),
            "`--filter` on two fields, `lz4`": tools.filter("lz4"),
            "`--count-by key --top 10`, `lz4`": tools.count_by("lz4", "key"),
            "`table --format`, `lz4`": tools.table("lz4"),
            "`index` by key, `lz4`": afresh(tools, Path(folder) / "index", "lz4"),
            "`read --json` of Avro": tools.read_decoded(AVRO),
            "`read --json` of Protobuf": tools.read_decoded(PROTOBUF),
        }
        for job, usual in jobs.items():
            static = replace(usual, name="kseek", argv=[str(tools.static_binary), *usual.argv[1:]])
            times = bench.stopwatch.race(static, replace(usual, name=USUAL))
            yield slower(f"The static build: {job}", times, "kseek", USUAL, 1.1)
