"""Runs cases.json through `surd eval`."""

import numpy as np
import pytest
from built import DEVICE, run, skip_a_missing_instruction_set
from cases import CASES, check_error, check_outputs, to_array


@pytest.fixture(scope="module", autouse=True)
def _instruction_set():
    skip_a_missing_instruction_set()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    for name, spec in case["inputs"].items():
        np.save(tmp_path / f"{name}.npy", to_array(spec))
    files = [f"{name}={tmp_path / name}.npy" for name in case["inputs"]]
    options = ["-o", str(tmp_path / "out.npz"), "--device", DEVICE]
    done = run("eval", case["program"], *files, *options)

    assert done.returncode == int("error" in case), done.stderr
    if done.returncode:
        check_error(case, done.stderr)
    else:
        with np.load(tmp_path / "out.npz") as outputs:
            check_outputs(case, outputs)
