"""What is measured, and each measurement's target."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from broker import TENTH
from chart import Panel
from measure import BenchError, Command, Stopwatch, check, peak_megabytes, run
from report import Row, Verdict, at_most, faster, not_measured, slower
from tools import ABSENT, Hit, Tools, decoder_seconds

ROUND_TRIP = "20ms"
# What counts as "the same", for measurements that vary from run to run.
SAME = 1.2
WARM_UP_SECONDS = 15
NO_TLS = "needs the benchmark's own broker"


@dataclass
class Bench:
    tools: Tools
    stopwatch: Stopwatch
    topics: list[str]
    peers: bool
    wheel: Path | None
    panels: list[Panel] = field(default_factory=list)

    def race(
        self, title: str, ours: list[Command], peers: list[Command], beside: Command | None = None
    ) -> dict[str, float]:
        """Times the commands, and charts them if there are peers among them."""
        peers = peers if self.peers else []
        times = self.stopwatch.race(*ours, *peers, beside=beside)
        if peers:
            self.panels.append(Panel(title, {c.name: times[c.name] for c in [ours[0], *peers]}))
        return times

    def planted(self, topic: str, key: str) -> Hit:
        """Where a planted key is."""
        hit = run(self.tools.get(topic, key)).answer
        if not isinstance(hit, Hit):
            raise BenchError(f"kseek did not find {key} in {topic}")
        return hit


def warm_up(bench: Bench) -> None:
    """Gives a broker that has just started time to compile its code, and fills the page cache."""
    deadline = time.monotonic() + WARM_UP_SECONDS
    for topic in bench.topics:
        run(bench.tools.get(topic, ABSENT))
    if tls := bench.tools.over_tls():
        for _ in range(3):
            run(tls.get("lz4", ABSENT))
    while time.monotonic() < deadline:
        for topic in bench.topics:
            run(bench.tools.get(topic, "age_1"))


def recent(bench: Bench) -> Iterator[Row]:
    tools, key = bench.tools, "age_1"
    peers = [
        tools.franz("lz4", key),
        tools.kcat_get("lz4", key),
        tools.backward("lz4", key, 50_000),
        tools.backward("lz4", key, 500),
        tools.console("lz4", key),
    ]
    return look_ups(bench, key, "a key 1% from the end", peers, over_franz=100, of_yardstick=0.95)


def absent(bench: Bench) -> Iterator[Row]:
    peers = [bench.tools.franz("lz4", ABSENT)]
    return look_ups(bench, ABSENT, "an absent key", peers, over_franz=5, of_yardstick=1)


def look_ups(
    bench: Bench, key: str, what: str, peers: list[Command], over_franz: float, of_yardstick: float
) -> Iterator[Row]:
    tools = bench.tools
    for topic in bench.topics:
        job = f"`get` of {what}, `{topic}`"
        ours = [tools.get(topic, key), *([tools.yardstick(topic, key)] if tools.yardstick_binary else [])]
        times = bench.race(f"Look up {what}", ours, peers if topic == "lz4" else [])
        for peer in peers:
            if peer.name in times:
                yield faster(job, times, "kseek", peer.name, over_franz if peer is peers[0] else None)
        if tools.yardstick_binary:
            yield faster(job, times, "kseek", "yardstick", of_yardstick)
        else:
            yield Row(job, times["kseek"])


def statistic(command: Command, name: str) -> float:
    """The median of one field of `--json --stats`."""
    lines = [run(command).stderr.splitlines()[-1] for _ in range(3)]
    return statistics.median(float(json.loads(line)[name]) for line in lines)


def words(tools: Tools, *arguments: str) -> list[str]:
    """What kseek prints."""
    answer = run(Command("kseek", tools.kseek(*arguments), lambda lines: b"".join(lines).decode())).answer
    return str(answer).split()


def bytes_read(bench: Bench) -> Iterator[Row]:
    for key, most in [(ABSENT, 1.05), ("age_10", 1.25), ("age_1", 1.5), ("stray_1", 3)]:
        since = 0 if key == ABSENT else bench.planted("lz4", key).time
        newer = bench.tools.broker.bytes_since("lz4", since)
        read = statistic(bench.tools.get_stats("lz4", key), "bytes_read")
        what = "an absent key" if key == ABSENT else f"`{key}`"
        against = f"{newer / 1e6:.1f} MB newer than the key"
        yield Row(f"Bytes read for {what}, `lz4`", f"{read / 1e6:.1f} MB", against, at_most(read / newer, most))


def grep(bench: Bench) -> Iterator[Row]:
    tools, job = bench.tools, "`grep` of a literal with no match, `lz4`"
    ours = [tools.grep("lz4"), tools.get("lz4", ABSENT, "`get` of an absent key")]
    times = bench.race("Search every record for a text", ours, [tools.kcat_grep("lz4")])
    yield slower(job, times, "kseek grep", ours[1].name, 1.3)
    if bench.peers:
        yield faster(job, times, "kseek grep", "kcat | grep", 5)


def tail(bench: Bench) -> Iterator[Row]:
    tools, job = bench.tools, "`tail -n 10 --per-partition`, `lz4`"
    title = "Print the last 10 records of each partition"
    times = bench.race(title, [tools.tail("lz4", "--per-partition")], [tools.kcat_tail("lz4")])
    yield faster(job, times, "kseek", "kcat", 2) if bench.peers else Row(job, times["kseek"])


def read(bench: Bench) -> Iterator[Row]:
    tools, job = bench.tools, "`read --format` of all of `lz4`"
    ours, scan = [tools.read("lz4"), tools.read_json("lz4")], tools.scan("lz4")
    times = bench.race("Print every record", ours, [tools.kcat_read("lz4")], beside=scan)
    yield slower(job, times, "kseek --format", scan.name, 2)
    if bench.peers:
        yield faster(job, times, "kseek --format", "kcat", 4)
    yield slower("`read --json` of all of `lz4`", times, "kseek --json", scan.name, 3.5)


def over_tls(bench: Bench) -> Iterator[Row]:
    job = "`get` of an absent key over TLS, `lz4`"
    if not (tls := bench.tools.over_tls()):
        yield not_measured(job, NO_TLS)
        return
    plain, peers = bench.tools.get("lz4", ABSENT, "with no TLS"), [tls.kcat_get("lz4", ABSENT)] if bench.peers else []
    times = bench.stopwatch.race(tls.get("lz4", ABSENT), plain, *peers)
    yield slower(job, times, "kseek", plain.name, None)
    for peer in peers:
        yield faster(job, times, "kseek", peer.name, None)


def whole_topic(bench: Bench, job: str, ours: Command, peers_job: str, most_scans: float) -> Iterator[Row]:
    """Times a job beside its peers, and in scans."""
    tools = bench.tools
    peers = [tools.kcat_awk("lz4", peers_job), tools.franz_map("lz4", peers_job)] if bench.peers else []
    scan = tools.scan("lz4")
    times = bench.stopwatch.race(ours, *peers, beside=scan)
    yield slower(f"{job}, `lz4`", times, ours.name, scan.name, most_scans)
    for peer in peers:
        yield faster(f"{job}, `lz4`", times, ours.name, peer.name, None)


def peak(job: str, command: Command, most: float | None, against: str = "") -> Row:
    megabytes = peak_megabytes(command)
    verdict = Verdict() if most is None else at_most(megabytes, most, " MB")
    return Row(f"Peak memory of {job}", f"{megabytes:.0f} MB", against, verdict)


def count(bench: Bench) -> Iterator[Row]:
    yield from whole_topic(bench, "`read --count`", bench.tools.count("lz4"), "count", 1.1)
    for topic in bench.topics:
        yield peak(f"`read --count`, `{topic}`", bench.tools.count(topic), 64)


def stats(bench: Bench) -> Iterator[Row]:
    yield from whole_topic(bench, "`stats`", bench.tools.stats("lz4"), "stats", 2)
    yield peak("`stats`, `lz4`", bench.tools.stats("lz4"), None)


def count_by(bench: Bench) -> Iterator[Row]:
    keys, statuses = (bench.tools.count_by("lz4", field) for field in ["key", "/status"])
    yield from whole_topic(bench, "`--count-by key --top 10`", keys, "keys", 2.5)
    yield from whole_topic(bench, "`--count-by /status`", statuses, "statuses", 1.7)
    yield peak("`--count-by key --top 10`, `lz4`", keys, None)


def table(bench: Bench) -> Iterator[Row]:
    tools = bench.tools
    roomy, tight = tools.table("lz4", name="the default"), tools.table("lz4", "--memory", "32MB")
    yield from whole_topic(bench, "`table --format`", tools.table("lz4"), "table", 2.5)
    yield slower("`table --memory 32MB`, `lz4`", bench.stopwatch.race(tight, roomy), tight.name, roomy.name, None)
    against = f"franz-go map: {peak_megabytes(tools.franz_map('lz4', 'table'), runs=1):.0f} MB" if bench.peers else ""
    yield peak("`table --format`, `lz4`", roomy, 160, against)
    yield peak("`table --memory 32MB`, `lz4`", tight, 64)


def round_trips(bench: Bench) -> Iterator[Row]:
    jobs: dict[str, Callable[[Tools, str], Command]] = {
        "`get` of a key 0.01% from the end": lambda tools, topic: tools.get(topic, "age_0.01"),
        "`get` of a key 1% from the end": lambda tools, topic: tools.get(topic, "age_1"),
        "`tail -n 10`": lambda tools, topic: tools.tail(topic),
        "`tail -n 10 --per-partition`": lambda tools, topic: tools.tail(topic, "--per-partition"),
    }
    with bench.tools.over_link(ROUND_TRIP) as (far, take_round_trips):
        for job, command in jobs.items():
            for topic in ["lz4", "wide"]:
                trips, seconds = count_trips(command(far, topic), command(bench.tools, topic), take_round_trips)
                yield Row(f"{job}, `{topic}`, 20 ms link", seconds, "", at_most(trips, 7, " round trips"))


def count_trips(far: Command, near: Command, take_round_trips: Callable[[], int]) -> tuple[int, float]:
    """The round trips and the time of a command over the link, which must answer as it does nearby."""
    expected, samples = run(near).answer, []
    for _ in range(3):
        result = run(far)
        check(far, result, expected)
        samples.append((take_round_trips(), result.seconds))
    return statistics.median_low(samples)


def link(bench: Bench) -> Iterator[Row]:
    tools, job = bench.tools, "Full scan, `lz4`, 20 ms link"
    # The proxy takes its share of the cores, which the second row sets apart from the delay.
    with tools.over_link(ROUND_TRIP) as (far, _), tools.over_link("0s") as (near, _):
        others = [tools.get("lz4", ABSENT, "loopback"), near.get("lz4", ABSENT, "the proxy with no delay")]
        times = bench.stopwatch.race(far.get("lz4", ABSENT), *others)
        memory_row = peak("a full scan, `wide`, 20 ms link", far.get("wide", ABSENT), 64)
    yield slower(job, times, "kseek", others[0].name, 2)
    yield slower(job, times, "kseek", others[1].name, None)
    yield memory_row


def memory(bench: Bench) -> Iterator[Row]:
    for topic in bench.topics:
        yield peak(f"a full scan, `{topic}`", bench.tools.get(topic, ABSENT), 64)


def scale(bench: Bench) -> Iterator[Row]:
    tools, job, small = bench.tools, "Ten times the records", "a tenth of them"
    big, little = (peak_megabytes(tools.get(topic, ABSENT)) for topic in ["lz4", TENTH])
    yield Row(f"{job}: peak memory", f"{big:.0f} MB", f"{small}: {little:.0f} MB", at_most(big / little, SAME))

    # 1% of the large topic is 10% of the small one.
    keys = [tools.get("lz4", "age_1"), tools.get(TENTH, "age_10", small)]
    times = bench.stopwatch.time((command, run(command)) for command in keys)
    yield slower(f"{job}: a key as far from the end", times, "kseek", small, SAME)

    times = bench.stopwatch.race(tools.get("lz4", ABSENT), tools.get(TENTH, ABSENT, small))
    yield slower(f"{job}: a full scan", times, "kseek", small, 10)


def log_dir(bench: Bench) -> Iterator[Row]:
    tools = bench.tools
    for topic in bench.topics:
        times = bench.stopwatch.race(tools.from_files().get(topic, ABSENT), tools.get(topic, ABSENT, "the broker"))
        yield faster(f"Full scan through `--log-dir`, `{topic}`", times, "kseek", "the broker", 1)


def decoder(_: Bench) -> Iterator[Row]:
    yield faster("Decoder: CRC and key search, uncompressed", decoder_seconds(), "kseek", "kafka-protocol", 3)
