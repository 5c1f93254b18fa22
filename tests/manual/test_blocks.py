"""Runs or compiles each block of code in the manual, as pages.py describes."""

import doctest
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from built import COMMAND
from pages import PAGES, ROOT, blocks_of, name_of
from stand_ins import write_stand_ins

BUILD = Path(COMMAND[-1]).parent
PROGRESS = re.compile(r"^epoch \S+  batch .*\n", re.M)  # only a slow machine prints these
sys.path.insert(0, str(BUILD / "python"))


def has_onednn():
    return b"no_onednn" not in subprocess.check_output([*COMMAND, "info", "--json"])


NEEDS = {
    "fashion": Path("/usr/share/datasets/fashion-mnist").exists,
    "onednn": has_onednn,
    "x86": lambda: platform.machine() == "x86_64",
    # A build or an installation of its own is for tests/install and tests/wheel.
    **dict.fromkeys(["build", "installation", "gpu", "cluster", "download"], lambda: False),
}


def shell(script):
    """The exit code, and all that was printed."""
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return done.returncode, done.stdout


def run_sh(block, _):
    code, printed = shell(block.code)
    assert code == 0, f"{block}\n{printed}"


def commands_of(block):
    """Each command of a console, with what it is shown to print."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", block.code, re.M)


def run_console(block, _):
    assignments = ""
    for command, shown in commands_of(block):
        if re.fullmatch(r"\w+=\S+\n", command):
            assignments += command
            continue
        code, printed = shell(assignments + command)
        assert code == int(shown.startswith("surd: ")), f"{block}\n{printed}"
        texts = [shown, PROGRESS.sub("", printed)]
        if "varies" in block.words:
            texts = [re.sub(r"\d+(\.\d+)?[kM]?", "0", text) for text in texts]
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(*texts, flags), f"{block}\n{printed}"


def run_python(block, names):
    if block.words[:1] != ["surd"]:
        exec(compile("\n" * (block.line - 1) + block.code, block.page, "exec"), names)
        return
    arguments = [word for word in block.words[1:] if not word.startswith("from=")]
    code, printed = shell(shlex.join(["surd", "eval", block.code, *arguments]))
    assert code == 0, f"{block}\n{printed}"


def run_pycon(block, names):
    parser, runner = doctest.DocTestParser(), doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    test = parser.get_doctest(block.code, names, str(block), str(block.page), block.line - 1)
    results = runner.run(test, clear_globs=False)
    names |= test.globs
    assert results.attempted, block
    assert not results.failed, block


def compile_c(block, _):
    code = f'#line {block.line} "{block.page}"\n' + re.sub(r"(?m)(^| )\.\.\.$", "{}", block.code)
    if "int main(" not in code:
        code = f'#include "fragments.h"\nvoid fragment(void) {{\n{code}}}\n'
    Path("example.c").write_text(code)
    flags = ["-Wall", "-Werror", "-Wno-unused", f"-I{ROOT}/include", f"-I{Path(__file__).parent}"]
    status, printed = shell(f"${{CC:-cc}} -fsyntax-only {shlex.join(flags)} example.c")
    assert status == 0, printed


RUNNERS = {
    "sh": run_sh,
    "console": run_console,
    "python": run_python,
    "pycon": run_pycon,
    "c": compile_c,
}


def check_syntax(block):
    if block.language == "python":
        compile(block.code, block.page, "exec")
    elif block.language in ("sh", "console"):
        commands = "".join(command for command, _ in commands_of(block))
        subprocess.run(["bash", "-n", "-c", commands or block.code], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks_of(page))], ids=name_of)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    write_stand_ins(tmp_path)
    Path("build").symlink_to(BUILD)
    Path("examples").symlink_to(ROOT / "examples")
    names = {name: np.load(f"{name}.npy") for name in ["ids", "mask", "labels"]}
    names["__name__"] = "__main__"
    for block in blocks_of(page):
        if source := block.setting("from"):
            assert block.code in (ROOT / source).read_text(), block
        if not all(NEEDS[need]() for need in block.setting("needs").split(",") if need):
            check_syntax(block)
        elif block.language != "text":
            assert block.language in RUNNERS, f"{block} has no language that can be tested"
            RUNNERS[block.language](block, names)
