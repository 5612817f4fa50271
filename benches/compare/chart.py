"""Draws times as bars: a panel for each job, each on its own linear scale."""

from dataclasses import dataclass
from xml.sax.saxutils import escape

from report import duration

# How many jobs have peers, and so how many panels a whole run draws.
PANELS = 5

WIDTH = 760
MARGIN = 20
BAR_LEFT = 215
BAR_WIDTH = 410
LINE = 22
STYLE = """<style>
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.paper { fill: #fff } .title { font-weight: 600; font-size: 14px } .note { fill: #59636e }
.name { text-anchor: end } .ours { fill: #0969da; font-weight: 600 } .peer { fill: #afb8c1 }
</style>"""


@dataclass(frozen=True)
class Panel:
    title: str
    # Seconds by tool, kseek first.
    times: dict[str, float]


def draw(panels: list[Panel], setting: str) -> str:
    shapes = []
    y = MARGIN + LINE // 2
    for panel in panels:
        shapes.append(text(MARGIN, y, "title", panel.title))
        y += LINE
        ours, *peers = panel.times.values()
        scale = BAR_WIDTH / max(ours, *peers)
        shapes += bar(y, "kseek", ours * scale, duration(ours), "ours")
        for name, seconds in sorted(list(panel.times.items())[1:], key=lambda peer: peer[1]):
            y += LINE
            ratio = seconds / ours
            label = f"{duration(seconds)} ({ratio:,.{0 if ratio >= 10 else 1}f}×)"
            shapes += bar(y, name, seconds * scale, label, "peer")
        y += LINE * 7 // 4
    shapes.append(text(MARGIN, y, "note", f"Time of the whole process, on the topic lz4. {setting}"))
    height = y + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}">',
            "<title>The time that kseek and other tools take for each job; shorter is better</title>",
            STYLE,
            '<rect class="paper" width="100%" height="100%" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def bar(y: int, name: str, width: float, label: str, kind: str) -> list[str]:
    width = max(width, 1)
    ink = kind if kind == "ours" else ""
    return [
        text(BAR_LEFT - 10, y, f"name {ink}", name),
        f'<rect class="{kind}" x="{BAR_LEFT}" y="{y - 12}" width="{width:.1f}" height="15"/>',
        text(round(BAR_LEFT + width + 8), y, ink, label),
    ]


def text(x: int, y: int, classes: str, words: str) -> str:
    return f'<text class="{classes.strip()}" x="{x}" y="{y}">{escape(words)}</text>'
