import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "tools/check_includes.py"
HEADERS = ["include/surd/core.h", "src/internal.h", "tests/helper.h"] + [
    f"src/{folder}/a.h" for folder in ["base", "graph", "ops", "cpu", "runtime", "text", "io"]
]


def check(root, sources):
    for name, text in (dict.fromkeys(HEADERS, "") | sources).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, TOOL, root], capture_output=True, text=True, check=False)


def test_allows_a_row_and_what_it_leads_to(tmp_path):
    sources = {
        "src/runtime/b.c": '#include "a.h"\n#include "cpu/a.h"\n#include "base/a.h"',
        "src/io/b.c": '#include "text/a.h"\n#include "internal.h"\n#include <stdio.h>',
        "examples/b.c": "#include <surd/core.h>",
        "src/system/b.c": "#define _GNU_SOURCE\n#include <unistd.h>",
        "tests/b.c": '#include "runtime/a.h"',
    }
    run = check(tmp_path, sources)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "line", "target"),
    [
        ("src/base/b.c", '#include "graph/a.h"', "src/graph/a.h"),
        ("src/base/b.h", '#  include "../graph/a.h"', "src/graph/a.h"),
        ("src/cpu/kernels/b.c", "#include <ops/a.h>", "src/ops/a.h"),
        ("src/text/b.c", '#include "graph/a.h"', "src/graph/a.h"),
        ("cli/b.c", '#include "runtime/a.h"', "src/runtime/a.h"),
        ("examples/b.c", '#include "internal.h"', "src/internal.h"),
        ("include/surd/b.h", '#include "base/a.h"', "src/base/a.h"),
        ("src/ops/b.c", '#include "../../tests/helper.h"', "tests/helper.h"),
    ],
)
def test_refuses_another_layer(tmp_path, source, line, target):
    run = check(tmp_path, {source: f"\n{line}\n"})
    assert run.returncode == 1
    assert run.stderr.startswith(f"{source}:2: ")
    assert run.stderr.endswith(f"may not include {target}\n")


@pytest.mark.parametrize(
    ("source", "line", "name"),
    [
        ("src/io/b.c", "#include <sys/mman.h>", "sys/mman.h"),
        ("src/cpu/b.h", '#include "pthread.h"', "pthread.h"),
        ("cli/b.c", "#define _POSIX_C_SOURCE 200809L", "_POSIX_C_SOURCE"),
    ],
)
def test_keeps_the_system_in_its_layer(tmp_path, source, line, name):
    run = check(tmp_path, {source: line})
    assert (run.returncode, run.stderr) == (1, f"{source}:1: only src/system may use {name}\n")


def test_refuses_a_cycle_of_front_ends(tmp_path):
    sources = {"src/io/b.c": '#include "text/a.h"', "src/text/b.c": '#include "io/a.h"'}
    run = check(tmp_path, sources)
    assert run.returncode == 1
    assert "cycle: src/io, src/text" in run.stderr


def test_refuses_a_folder_without_a_row(tmp_path):
    run = check(tmp_path, {"src/misc/b.c": ""})
    assert run.returncode == 1
    assert "src/misc/b.c" in run.stderr
