"""Runs cases.json through `surd eval`.

SURD_COMMAND is the command, after its emulator if it needs one, quoted as for a shell.
SURD_TEST_DEVICE is where the programs run; "cpu" by default.
"""

import os
import shlex
import subprocess

import numpy as np
import pytest
from cases import CASES, check_error, check_outputs, to_array

SKIPPED = 77


def surd(*arguments):
    command = [*shlex.split(os.environ["SURD_COMMAND"]), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture(scope="module", autouse=True)
def _instruction_set():
    run = surd("eval", "x + 1", "x=1")
    if run.returncode == 1 and "SURD_ISA" in run.stderr and os.environ["SURD_ISA"] != "portable":
        pytest.exit(run.stderr, SKIPPED)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    for name, spec in case["inputs"].items():
        np.save(tmp_path / f"{name}.npy", to_array(spec))
    files = [f"{name}={tmp_path / name}.npy" for name in case["inputs"]]
    options = ["-o", str(tmp_path / "out.npz"), "--device", os.getenv("SURD_TEST_DEVICE", "cpu")]
    run = surd("eval", case["program"], *files, *options)

    assert run.returncode == int("error" in case), run.stderr
    if run.returncode:
        check_error(case, run.stderr)
    else:
        with np.load(tmp_path / "out.npz") as outputs:
            check_outputs(case, outputs)
