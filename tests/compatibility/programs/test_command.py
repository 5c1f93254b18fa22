"""The four jobs from the command line. Never edit this file."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

DATA = Path(__file__).parents[1] / "data"
ARRAYS = np.load(DATA / "tuning.npz")
X, TARGET = (f"{name}={DATA / 'tuning.npz'}:{name}" for name in ("x", "target"))


def surd(*arguments, status=0):
    command = [*shlex.split(os.environ["SURD_COMMAND"]), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) if "--json" in command else done.stdout


def test_a_gradient(tmp_path):
    program = "y = sqrt(x); dx = grad(y, x); return y, dx"
    assert surd("eval", program, "x=[1.0, 4.0]") == "y = [1. 2.]\ndx = [0.5  0.25]\n"
    report = surd("eval", program, "x=16.0", "-o", tmp_path / "out.npz", "--repeat", 2, "--json")
    assert {"backend", "compile_ms", "kernels", "workspace_bytes", "median_us"} <= report.keys()
    assert np.load(tmp_path / "out.npz")["dx"] == 0.125
    surd("eval", "sqtr(x)", "x=1.0", status=1)
    surd("eval", "x", "--no-such-option", status=2)


def test_training(tmp_path):
    """command.safetensors is what the run with 5 steps first saved."""

    def train(name, steps, *options):
        settings = shlex.split("--optimizer adam --lr 0.05 --batch 5 --accumulate 2 --seed 1")
        options = (*settings, *options, "--steps", steps, "-o", tmp_path / name)
        surd("train", DATA / "model.surd", X, TARGET, *options)

    def predictions(name):
        options = ("--weights", tmp_path / name, "--outputs", "prediction")
        surd("eval", DATA / "model.surd", X, *options, "-o", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    train("whole.safetensors", 60)
    train("stopped.safetensors", 5)
    train("stopped.safetensors", 60, "--resume")
    whole = predictions("whole.safetensors")
    assert np.mean((whole - ARRAYS["target"]) ** 2) < ARRAYS["target"].var() / 4
    assert predictions("stopped.safetensors").tobytes() == whole.tobytes()
    shutil.copyfile(DATA / "command.safetensors", tmp_path / "old.safetensors")
    train("old.safetensors", 60, "--resume")
    assert_allclose(predictions("old.safetensors"), whole, rtol=0, atol=1e-9)


def test_a_fit():
    report = surd("fit", "energy = a * temperature**b", DATA / "lamp.csv", "b=5", "--json")
    b = report["parameters"]["b"]
    certified = [3.8604055871, 5.1726610913e-2, 4.3173084083e-3]
    assert_allclose([b["value"], b["stderr"], report["rss"]], certified, rtol=1e-7)


def test_a_fine_tune(tmp_path):
    model, checkpoint = DATA / "model.onnx", tmp_path / "tuned.safetensors"
    options = ("--lora", "*.w", "--lora-rank", 2, "--train", "out.b", "--lr", 0.02, "--steps", 200)
    saving = ("-o", checkpoint, "--save-model", tmp_path / "tuned.onnx")
    surd("train", model, X, TARGET, "--then", "mse_loss(y, target)", *options, *saving)
    surd("merge", model, "--weights", checkpoint, "-o", tmp_path / "merged.onnx")
    assert (tmp_path / "merged.onnx").read_bytes() == (tmp_path / "tuned.onnx").read_bytes()
    surd("eval", tmp_path / "tuned.onnx", X, "-o", tmp_path / "out.npz")
    before, after = (ARRAYS["target"] - a["y"] for a in (ARRAYS, np.load(tmp_path / "out.npz")))
    assert np.mean(after**2) < np.mean(before**2) / 50
