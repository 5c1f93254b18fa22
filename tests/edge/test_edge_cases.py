"""Runs cases.json through `surd eval`.

A case has inputs, a program, and either the outputs it must give, within a relative tolerance, or
strings that its error must contain. An array is {dtype, shape, data or fill}. Special floats are
the strings "nan", "inf", "-inf", "-0" and "+0"; a plain 0 stands for either zero.

SURD_COMMAND is the command, after its emulator if it needs one, quoted as for a shell.
"""

import json
import math
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
SKIPPED = 77


def surd(*arguments):
    command = [*shlex.split(os.environ["SURD_COMMAND"]), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture(scope="module", autouse=True)
def _instruction_set():
    run = surd("eval", "x + 1", "x=1")
    if run.returncode == 1 and "SURD_ISA" in run.stderr and os.environ["SURD_ISA"] != "portable":
        pytest.exit(run.stderr, SKIPPED)


def written_elements(spec):
    return spec["data"] if "data" in spec else [spec["fill"]] * math.prod(spec["shape"])


def to_array(spec):
    if "fill" in spec:
        one = {"dtype": spec["dtype"], "shape": [], "data": [spec["fill"]]}
        return np.full(spec["shape"], to_array(one))
    items = [float(item) if isinstance(item, str) else item for item in spec["data"]]
    return np.array(items, spec["dtype"]).reshape(spec["shape"])


def matches(got, written, dtype, rtol):
    if written == "nan":
        return math.isnan(got)
    if isinstance(written, str):
        want = float(written)
        return got == want and math.copysign(1, got) == math.copysign(1, want)
    want = dtype.type(written).item()
    if dtype.kind != "f" or rtol == 0 or want == 0:
        return got == want
    return abs(got - want) <= rtol * abs(want) + float(np.finfo(dtype).smallest_subnormal)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    for name, spec in case["inputs"].items():
        np.save(tmp_path / f"{name}.npy", to_array(spec))
    files = [f"{name}={tmp_path / name}.npy" for name in case["inputs"]]
    run = surd("eval", case["program"], *files, "-o", str(tmp_path / "out.npz"))

    if "error" in case:
        assert run.returncode == 1, run.stderr
        assert [text for text in case["error"] if text not in run.stderr] == [], run.stderr
        return
    assert run.returncode == 0, run.stderr
    with np.load(tmp_path / "out.npz") as outputs:
        for name, spec in case["expect"].items():
            got = outputs[name]
            assert (name, got.dtype.name, list(got.shape)) == (name, spec["dtype"], spec["shape"])
            pairs = zip(got.ravel().tolist(), written_elements(spec), strict=True)
            for i, (element, written) in enumerate(pairs):
                ok = matches(element, written, got.dtype, case["rtol"])
                assert ok, f"{name}[{i}] is {element}, expected {written}. {case['why']}"
