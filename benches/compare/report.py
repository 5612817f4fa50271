"""Rows of results, and the Markdown table of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    result: str = ""
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Row:
    job: str
    # A number is a time in seconds.
    kseek: float | str
    against: str = ""
    verdict: Verdict = Verdict()


def faster(job: str, times: dict[str, float], ours: str, other: str, least: float | None) -> Row:
    ratio = times[other] / times[ours]
    result = f"{figure(ratio)}× the speed"
    verdict = Verdict(result) if least is None else Verdict(result, f"≥ {least:g}×", ratio >= least)
    return Row(job, times[ours], f"{other}: {duration(times[other])}", verdict)


def slower(job: str, times: dict[str, float], ours: str, other: str, most: float | None) -> Row:
    ratio = times[ours] / times[other]
    result = f"{figure(ratio)}× the time"
    verdict = Verdict(result) if most is None else Verdict(result, f"≤ {most:g}×", ratio <= most)
    return Row(job, times[ours], f"{other}: {duration(times[other])}", verdict)


def against_baseline(times: list[tuple[list[str], float, float]]) -> list[Row]:
    """A row for each job, which may take 5% longer than with the earlier build."""
    return [
        slower(f"`{' '.join(arguments)}`", {"kseek": ours, "the baseline": earlier}, "kseek", "the baseline", 1.05)
        for arguments, ours, earlier in times
    ]


def at_most(value: float, most: float, unit: str = "×") -> Verdict:
    return Verdict(f"{figure(value)}{unit}", f"≤ {most:g}{unit}", value <= most)


def not_measured(job: str, why: str) -> Row:
    return Row(job, "not measured", why)


def table(rows: list[Row], setting: str) -> str:
    verdicts = [row.verdict.met for row in rows if row.verdict.met is not None]
    lines = [
        "| Job | kseek | Against | Result | Target | |",
        "|---|--:|---|--:|--:|---|",
        *map(line, rows),
        "",
        f"Targets met: {sum(verdicts)} of {len(verdicts)}. Times are medians of whole processes. {setting}",
    ]
    return "\n".join(lines) + "\n"


def line(row: Row) -> str:
    kseek = row.kseek if isinstance(row.kseek, str) else duration(row.kseek)
    met = {True: "met", False: "**missed**", None: ""}[row.verdict.met]
    cells = [row.job, kseek, row.against, row.verdict.result, row.verdict.target, met]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{figure(seconds)} s"
    return f"{figure(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{figure(seconds * 1e6)} µs"


def figure(number: float) -> str:
    """Three significant digits, without an exponent."""
    if isinstance(number, int) or number >= 100:
        return f"{number:,.0f}"
    return f"{number:.1f}" if number >= 10 else f"{number:.2f}"
