"""The command that the tests run. pyproject.toml lets any of them import this.

SURD_COMMAND is the command, after its emulator if it needs one, quoted as for a shell.
SURD_TEST_DEVICE is where the programs run; "cpu" by default.
"""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = shlex.split(os.getenv("SURD_COMMAND", shlex.quote(str(ROOT / "build/surd"))))
DEVICE = os.getenv("SURD_TEST_DEVICE", "cpu")
SKIPPED = 77  # for CTest


def run(*arguments):
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)


def skip_a_missing_instruction_set():
    done = run("eval", "x + 1", "x=1")
    if done.returncode == 1 and "SURD_ISA" in done.stderr and os.environ["SURD_ISA"] != "portable":
        pytest.exit(done.stderr, SKIPPED)
