"""Prints the library's public API, one item a line, from the pages that `cargo doc` has written."""

import html
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

# Callers rely on these. Other automatic and blanket impls come and go with compilers.
AUTO_TRAITS = re.compile(r"impl(<.*?>)? !?(Send|Sync|Unpin) for")
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.S)


def main() -> None:
    metadata = subprocess.check_output(["cargo", "metadata", "--format-version=1", "--no-deps"])
    docs = Path(json.loads(metadata)["target_directory"]) / "doc" / "kseek"
    pages = re.findall(r'<li><a href="([\w/]+\.\w+\.html)"', (docs / "all.html").read_text())
    lines = set()
    for page in map(Path, pages):
        path = "::".join(["kseek", *page.parts[:-1], page.name.split(".")[1]])
        lines |= {f"{path}: {item}" for item in items((docs / page).read_text())}
    print("\n".join(sorted(lines)))


def items(page: str) -> Iterator[str]:
    declaration = re.findall(r'<pre class="rust item-decl">(.*?)</pre>', page, re.S)[0]
    yield text(declaration).split(" {")[0]

    own, _, rest = page.partition('id="synthetic-implementations"')
    is_in_trait = False
    for level, header in HEADER.findall(own.partition('id="aliased-type"')[0]):
        item = text(header)
        if level == "3":
            is_in_trait = " for " in item
            if is_in_trait or not item.startswith("impl"):
                yield item
        elif not is_in_trait or item.startswith("type "):
            yield item

    automatic = HEADER.findall(rest.partition('id="blanket-implementations"')[0])
    yield from filter(AUTO_TRAITS.match, (text(header) for _, header in automatic))


def text(markup: str) -> str:
    words = html.unescape(re.sub(r"<[^>]*>", "", markup)).replace("ⓘ", "").split()
    return " ".join(words).replace("( ", "(").replace(", )", ")")


if __name__ == "__main__":
    main()
