"""Runs whole processes, checks that they agree, and times them in turns."""

import os
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

# A tool has no more turns once it has used this much for each run that was asked for.
SECONDS_PER_RUN = 0.4
# Nor is a measurement of memory or CPU time repeated once it has taken this long.
SAMPLING_SECONDS = 3
ENVIRONMENT = {
    **os.environ,
    # In other locales grep is slower, which would flatter kseek.
    "LC_ALL": "C",
    # So would the user's own index. With these, only a command that names a folder has one.
    "KSEEK_INDEX_DIR": "",
    "XDG_CACHE_HOME": os.devnull,
}


class BenchError(Exception):
    """A tool failed or gave a wrong answer, so there is nothing to measure."""


@dataclass(frozen=True)
class Command:
    name: str
    argv: list[str]
    # Turns the lines of output into a form in which all tools should agree.
    parse: Callable[[Iterable[bytes]], object]
    # A grep or an awk, with its arguments, through which the output is piped.
    pipe: list[str] | None = None
    exit_code: int = 0
    # Too much output to read without slowing the tool, so timed runs discard it.
    bulk: bool = False
    # Called before each run, off the clock.
    prepare: Callable[[], object] | None = None

    def with_flags(self, *flags: str) -> "Command":
        return replace(self, argv=[*self.argv, *flags])


@dataclass(frozen=True)
class Run:
    seconds: float
    answer: object
    stderr: str


@dataclass(frozen=True)
class Baseline:
    """An earlier build of kseek, which runs every timed job in the same turns as the current one."""

    binary: Path
    current_binary: Path
    # For each job, its arguments, the current build's time and this one's.
    times: list[tuple[list[str], float, float]] = field(default_factory=list)

    def copy_of(self, command: Command) -> Command | None:
        """The same job for this build, unless the command is another tool's."""
        if command.argv[0] != str(self.current_binary):
            return None
        return replace(command, name=f"{command.name}, baseline", argv=[str(self.binary), *command.argv[1:]])


@dataclass(frozen=True)
class Stopwatch:
    runs: int
    baseline: Baseline | None = None

    def race(self, *commands: Command, beside: Command | None = None) -> dict[str, float]:
        """Returns each command's median time, by name, provided that all but `beside` give one answer."""
        first = [run(command) for command in commands]
        for command, result in zip(commands, first, strict=True):
            check(command, result, first[0].answer)
        return self.time([*zip(commands, first, strict=True), *([(beside, run(beside))] if beside else [])])

    def time(self, warmed: Iterable[tuple[Command, Run]]) -> dict[str, float]:
        """Times commands that have each run once, holding each to its first answer."""
        jobs = list(warmed)
        if self.baseline is None:
            return self.take_turns(jobs)
        pairs = [(command, copy) for command, _ in jobs if (copy := self.baseline.copy_of(command))]
        times = self.take_turns([*jobs, *((copy, run(copy, copy.bulk)) for _, copy in pairs)])
        for command, copy in pairs:
            self.baseline.times.append((command.argv[1:], times[command.name], times.pop(copy.name)))
        return times

    def take_turns(self, warmed: list[tuple[Command, Run]]) -> dict[str, float]:
        allowance = self.runs * SECONDS_PER_RUN
        # A warm-up makes no difference to a slow tool, so its first run counts.
        turns = [
            (command, first, [first.seconds] if first.seconds > allowance and not command.bulk else [])
            for command, first in warmed
        ]
        for _ in range(self.runs):
            for command, first, times in turns:
                if sum(times) < allowance:
                    result = run(command, discard=command.bulk)
                    if not command.bulk:
                        check(command, result, first.answer)
                    times.append(result.seconds)
            # No tool should always run in the wake of the same other one.
            turns.reverse()
        return {command.name: statistics.median(times) for command, _, times in turns}


def check(command: Command, result: Run, expected: object) -> None:
    if result.answer != expected:
        raise BenchError(f"{shlex.join(command.argv)} answered {result.answer}, not {expected}")


def run(command: Command, discard: bool = False) -> Run:
    if command.prepare:
        command.prepare()
    with tempfile.TemporaryFile() as errors:
        output = subprocess.DEVNULL if discard and not command.pipe else subprocess.PIPE
        start = time.perf_counter()
        with subprocess.Popen(
            command.argv, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=ENVIRONMENT
        ) as tool:
            try:
                answer = command.parse(read(tool, command.pipe, discard))
            except BaseException:
                tool.kill()
                raise
        seconds = time.perf_counter() - start
        errors.seek(0)
        stderr = errors.read().decode(errors="replace")
    if tool.returncode != command.exit_code:
        raise BenchError(f"{shlex.join(command.argv)} ended with {tool.returncode}:\n{stderr}")
    return Run(seconds, answer, stderr)


def read(tool: "subprocess.Popen[bytes]", pipe: list[str] | None, discard: bool) -> Iterable[bytes]:
    if pipe is None:
        return tool.stdout or []
    output = subprocess.DEVNULL if discard else subprocess.PIPE
    piped = subprocess.run(pipe, stdin=tool.stdout, stdout=output, stderr=subprocess.PIPE, env=ENVIRONMENT)
    # Only for grep does 1 mean that nothing matched.
    if piped.returncode not in (0, int(pipe[0] == "grep")):
        raise BenchError(f"{pipe[0]} failed: {piped.stderr.decode()}")
    return (piped.stdout or b"").splitlines(keepends=True)


def peak_megabytes(command: Command, runs: int = 3) -> float:
    """The highest of some runs, by GNU time: a child of Python's would count Python's memory."""
    reports = sample([shutil.which("gtime") or "time", "-f", "%M"], command, runs)
    return max(kibibytes for (kibibytes,) in reports) * 1024 / 1e6


def cpu_seconds(command: Command, runs: int = 5) -> float:
    """The median of some runs, in all threads and in the kernel."""
    samples = []
    for _ in repeats(runs):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run(command, command.bulk)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        samples.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return statistics.median(samples)


def busiest_thread(command: Command, runs: int = 5) -> tuple[float, float]:
    """The CPU time of the busiest thread and of all threads, in the run in which its share was the median."""
    samples = []
    for total, *threads in sample([sys.executable, str(Path(__file__).with_name("thread_times.py"))], command, runs):
        if abs(sum(threads) / total - 1) > 0.02:
            raise BenchError(f"the threads of {shlex.join(command.argv)} add up to {sum(threads)} s, not {total} s")
        samples.append((max(threads) / total, max(threads), total))
    return statistics.median_high(samples)[1:]


def sample(meter: list[str], command: Command, runs: int) -> Iterator[list[float]]:
    """Runs the command under a program that ends stderr with a line of numbers, and yields those."""
    metered = replace(command, argv=[*meter, *command.argv])
    for _ in repeats(runs):
        yield list(map(float, run(metered, command.bulk).stderr.splitlines()[-1].split()))


def repeats(most: int) -> Iterator[None]:
    deadline = time.monotonic() + SAMPLING_SECONDS
    for _ in range(most):
        yield
        if time.monotonic() > deadline:
            break


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
