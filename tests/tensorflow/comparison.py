"""Runs GraphDefs through surd, and compares the results with TensorFlow's.

SURD_COMMAND is the command, after its emulator if it needs one, quoted as for a shell.
"""

import io
import lzma
import os
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

BUILT = Path(__file__).resolve().parents[2] / "build" / "surd"
RECORDINGS = Path(__file__).with_name("recordings.npz.xz")
# Relative to a result's largest element, or to 1. TensorFlow rounds 16 bits after every step.
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-13}


class Sample(NamedTuple):
    graph: bytes
    runs: list  # of (inputs, outputs), each arrays by name


def run(*arguments, program="surd"):
    *emulator, surd = shlex.split(os.getenv("SURD_COMMAND", shlex.quote(str(BUILT))))
    command = [*emulator, Path(surd).parent / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def attempt(folder, graph, inputs, *options):
    (folder / "graph.pb").write_bytes(graph)
    np.savez(folder / "in.npz", **inputs)
    feeds = [f"{name}={folder}/in.npz:{name}" for name in inputs]
    return run("eval", folder / "graph.pb", *feeds, "-o", folder / "out.npz", *options)


def evaluate(folder, graph, inputs, *options):
    done = attempt(folder, graph, inputs, *options)
    assert done.returncode == 0, done.stderr
    with np.load(folder / "out.npz") as outputs:
        return dict(outputs)


def comparable(array):
    """The dtype's name and the numbers. A bfloat16 array comes as pairs of bytes."""
    if array.dtype.kind != "V":
        return array.dtype.name, array
    return "bfloat16", (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def compare(outputs, expected):
    for name, array in expected.items():
        (got_dtype, got), (dtype, want) = comparable(outputs[name]), comparable(array)
        assert (got_dtype, got.shape) == (dtype, want.shape), name
        if dtype in TOLERANCES:
            scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
            np.testing.assert_allclose(got, want, 0, TOLERANCES[dtype] * scale, err_msg=name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)


def check_command(folder, sample):
    """The command declares each input with the shape of its file."""
    for inputs, expected in sample.runs:
        compare(evaluate(folder, sample.graph, inputs, "--outputs", ",".join(expected)), expected)


def check_library(folder, sample):
    """One program, whose unknown dimensions are symbols, serves all the runs."""
    (folder / "graph.pb").write_bytes(sample.graph)
    files = [folder / f"run{i}.npz" for i in range(len(sample.runs))]
    for file, (inputs, _) in zip(files, sample.runs, strict=True):
        np.savez(file, **inputs)
    names = sample.runs[0][1]
    done = run(folder / "graph.pb", *names, "--", *files, program="tests/tensorflow/run_graph")
    assert done.returncode == 0, done.stderr
    for file, (_, expected) in zip(files, sample.runs, strict=True):
        with np.load(file) as outputs:
            compare(outputs, expected)


def save_recordings(samples):
    arrays = {}
    for name, sample in samples.items():
        arrays[f"{name} graph"] = np.frombuffer(sample.graph, np.uint8)
        for i, (inputs, outputs) in enumerate(sample.runs):
            arrays |= {f"{name} {i} in {key}": x for key, x in inputs.items()}
            arrays |= {f"{name} {i} out {key}": x for key, x in outputs.items()}
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    RECORDINGS.write_bytes(lzma.compress(archive.getvalue(), preset=9))


def load_recordings():
    samples = {}
    with np.load(io.BytesIO(lzma.decompress(RECORDINGS.read_bytes()))) as arrays:
        for key, array in arrays.items():
            name, index, *place = key.split()
            if index == "graph":
                samples[name] = Sample(array.tobytes(), [])
                continue
            runs = samples[name].runs
            if int(index) == len(runs):
                runs.append(({}, {}))
            runs[-1][place[0] == "out"][place[1]] = array
    return samples
