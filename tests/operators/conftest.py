import os

import pytest
from harness import run

SKIPPED = 77


@pytest.fixture(scope="session", autouse=True)
def _instruction_set():
    done = run("eval", "x + 1", "x=1")
    if done.returncode == 1 and "SURD_ISA" in done.stderr and os.environ["SURD_ISA"] != "portable":
        pytest.exit(done.stderr, SKIPPED)
