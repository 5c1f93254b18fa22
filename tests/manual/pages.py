"""The manual's pages, and the blocks of code in them.

Words after a block's language say how it is tested. A rendered page does not show them.

    sh                  Runs, and must succeed.
    console             Each `$` command runs, and must print what follows it. `...` is any text.
    python, pycon       Runs; pycon as a doctest.
    python surd ARG...  A program of the text language, for `surd eval` with these arguments.
    c                   Compiles. A fragment may use the names in fragments.h, and `...`.
    text                A synopsis or a message, which is not run.

    varies              The numbers that it prints may differ, as times do.
    from=PATH           It is an excerpt from that file.
    needs=A,B           It runs only where these are at hand; see NEEDS in test_blocks.py.

A page's blocks run in order, in one folder that starts with the files of stand_ins.py.
"""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]
FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.M)


@dataclass
class Block:
    page: Path
    line: int
    language: str
    words: list[str]
    code: str

    def __str__(self):
        return f"{name_of(self.page)}:{self.line}"

    def setting(self, key):
        return next((w.partition("=")[2] for w in self.words if w.startswith(f"{key}=")), "")


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        language, *words = found[1].split() or [""]
        yield Block(page, text.count("\n", 0, found.start()) + 2, language, words, found[2])


def prose_of(page):
    return FENCED.sub("", page.read_text())
