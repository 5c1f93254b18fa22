"""Gives the command an ONNX file and arrays, in the current folder."""

import subprocess
from pathlib import Path

import numpy as np
from built import COMMAND


def run(verb, content, arguments, arrays, path="m.onnx"):
    Path(path).write_bytes(content)
    np.savez("in.npz", **arrays)
    inputs = [f"{name}=in.npz:{name}" for name in arrays]
    command = [*COMMAND, verb, path, *inputs, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def outputs(content, *arguments, path="m.onnx", **arrays):
    done = run("eval", content, [*arguments, "-o", "out.npz"], arrays, path)
    assert (done.returncode, done.stderr) == (0, "")
    with np.load("out.npz") as archive:
        return dict(archive)


def error(content, *arguments, path="m.onnx", **arrays):
    done = run("eval", content, arguments, arrays, path)
    assert done.returncode == 1, done.stderr
    assert "Sanitizer" not in done.stderr
    return done.stderr
