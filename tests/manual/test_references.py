"""What the manual points at or names exists."""

import re

import pytest
from pages import PAGES, ROOT, blocks_of, name_of, prose_of

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def words_in(*patterns):
    texts = (path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    return {word for text in texts for word in re.findall(r"--[a-z][\w-]*|\w+", text)}


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def quoted_in(page):
    """Its inline code, and its commands."""
    commands = [block.code for block in blocks_of(page) if block.language in ("sh", "console")]
    return (
        re.findall(r"`([^`]+)`", prose_of(page))
        + "".join(commands).replace("\\\n", "").splitlines()
    )


@every_page
def test_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if link.startswith("https://"):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    listed = set(
        re.findall(
            r"\]\((docs/[\w-]+\.md)\)", prose_of(ROOT / "README.md").split("## The manual")[1]
        )
    )
    assert listed == {name_of(page) for page in ROOT.glob("docs/*.md")}


@every_page
def test_paths(page):
    paths = re.findall(
        r"`((?:src|tests|tools|bench|cli|cmake|include|python)/[\w./*-]*)`", prose_of(page)
    )
    assert [path for path in paths if not any(ROOT.glob(path))] == []


@every_page
def test_goals(page):
    goals = re.findall(r"(?m)^([\w -]+):", (ROOT / "Makefile").read_text())
    named = {
        goal
        for text in quoted_in(page)
        for goal in re.findall(r"^(?:\$ |sudo )?make ([a-z][\w-]*)", text)
    }
    assert named <= set(" ".join(goals).split())


@every_page
def test_options(page):
    named = {
        option
        for text in quoted_in(page)
        for arguments in re.findall(r"\bsurd (?:eval|train|fit|show|merge|info)\b([^|#]*)", text)
        for option in re.findall(r" (--[a-z][\w-]*)", arguments)
    }
    assert named <= words_in("cli/help.txt")


def test_names():
    known = words_in(
        "include/surd/*.h",
        "cli/*.c",
        "src/**/*.[ch]",
        "CMakeLists.txt",
        "cmake/*",
        "tests/**/*.[ch]",
        "tests/**/*.py",
        "tests/**/CMakeLists.txt",
    )
    for page in PAGES:
        named = re.findall(r"\b(?:surd|SURD|sd)_\w*[^\W_]\b", " ".join(quoted_in(page)))
        assert set(named) <= known, name_of(page)
