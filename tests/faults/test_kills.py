"""Training is killed at 100 random moments, many of them while it saves."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
from built import COMMAND

KILLS = 10 if os.environ.get("SURD_TEST_QUICK") else 100
# It has every kind of state: parameters, moments, running statistics and random numbers.
MODEL = """
w1 = param((4, 64)); w2 = param((64, 3))
centre = state((64,)); spread = state((64,), init="ones")
loss = cross_entropy(dropout(relu(batch_norm(x @ w1, centre, spread)), 0.2) @ w2, y)
"""
FILES = ["m.safetensors", "log.csv", "plot.svg"]
TRAIN = ["train", MODEL, "x=../data.npz:x", "y=../data.npz:y", "--resume", "--threads=1"]
TRAIN += ["-o", FILES[0], "--log", FILES[1], "--plot", FILES[2], "--log-every=3"]
TRAIN += ["--batch=4", "--holdout=0.2", "--accumulate=2", "--lr=1e-4"]


def surd(folder, *arguments):
    done = subprocess.run([*COMMAND, *arguments], cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def saved_step(folder):
    return int(surd(folder, "eval", "s", f"s={FILES[0]}:surd.step"))


def kill_training(folder, delay):
    """Counts the delay from the run's first save, or for a negative one from its start."""
    checkpoint = folder / FILES[0]
    before = checkpoint.read_bytes()
    command = [*COMMAND, *TRAIN, "--epochs=999999", "--save-every=1"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        while delay > 0 and process.poll() is None and checkpoint.read_bytes() == before:
            time.sleep(0.001)
        time.sleep(abs(delay))
        process.kill()
    assert process.returncode == -signal.SIGKILL


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_checkpoint_always_opens_and_resumes_exactly(tmp_path):
    numbers, moments = np.random.default_rng(0), random.Random(0)
    x, y = numbers.random((96, 4), np.float32), numbers.integers(3, size=96)
    np.savez(tmp_path / "data.npz", x=x, y=y)
    killed, unbroken = tmp_path / "killed", tmp_path / "unbroken"
    killed.mkdir()
    unbroken.mkdir()

    surd(killed, *TRAIN, "--steps=1")
    steps, interrupted_saves = [1], 0
    for _ in range(KILLS):
        kill_training(killed, moments.uniform(-0.01, 0.03))
        steps.append(saved_step(killed))
        left = set(contents(killed)) - set(FILES)
        assert len(left) <= 2  # one for each file that is replaced
        interrupted_saves += bool(left)
    assert steps == sorted(steps)
    assert len(set(steps)) > KILLS // 2
    print(f"{interrupted_saves} kills left a temporary file")

    for folder in [killed, unbroken]:
        surd(folder, *TRAIN, f"--steps={steps[-1] + 5}")
    assert sorted(contents(killed)) == sorted(FILES)
    assert contents(killed) == contents(unbroken)
