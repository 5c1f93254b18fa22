"""ONNX's own node tests, through `surd eval`. It needs the onnx package: `make onnx-check`.

node_tests.txt names the tests, and after a colon says why one cannot pass.
"""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from built import COMMAND
from onnx import numpy_helper

HERE = Path(__file__).resolve().parent
DATA = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def listed():
    for line in (HERE / "node_tests.txt").read_text().splitlines():
        name, _, reason = line.partition(": ")
        marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
        if not line.startswith("#"):
            yield pytest.param(name, marks=marks)


def array_in(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def assert_same(got, want, name):
    """With the tolerances of ONNX's own runner."""
    relative = 1e-3
    if want.dtype == ml_dtypes.bfloat16:
        got, want, relative = got.view(want.dtype).astype("f4"), want.astype("f4"), 2**-6
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=relative, atol=1e-7, err_msg=name)
    else:
        np.testing.assert_array_equal(got, want, err_msg=name)


@pytest.mark.parametrize("test", list(listed()))
def test_node(test, tmp_path):
    model = DATA / test / "model.onnx"
    graph = onnx.load(model).graph
    cases = sorted((DATA / test).glob("test_data_set_*"))
    assert cases
    for case in cases:
        command = [*COMMAND, "eval", model, "-o", tmp_path / "out.npz"]
        for i, port in enumerate(graph.input):
            np.save(tmp_path / f"{i}.npy", array_in(case / f"input_{i}.pb"))
            command.append(f"{port.name}={tmp_path}/{i}.npy")
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        assert done.returncode == 0, done.stderr
        with np.load(tmp_path / "out.npz") as outputs:
            for i, port in enumerate(graph.output):
                assert_same(outputs[port.name], array_in(case / f"output_{i}.pb"), port.name)
