"""The manual's examples, and what the package declares of the C headers."""

import doctest
import re
from pathlib import Path

from surd._library import COptions

ROOT = Path(__file__).parents[2]


def test_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = str(ROOT / "docs/python.md")
    results = doctest.testfile(page, False, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert results.attempted > 10
    assert results.failed == 0


def test_the_options_are_the_headers():
    header = (ROOT / "include/surd/program.h").read_text()
    body = re.search(r"struct surd_options \{(.*?)\}", header, re.S)[1]
    declared = re.findall(r"^ +(\w+) \*?(\w+);", body, re.M)
    ours = [(kind.__name__ == "c_int", name) for name, kind in COptions._fields_]
    assert ours == [(kind == "int", name) for kind, name in declared][: len(ours)]
