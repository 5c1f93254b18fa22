"""From the same weights and batches, `surd train` follows PyTorch."""

import json
import subprocess

import numpy as np
import pytest
from built import COMMAND, DEVICE
from parity_cases import CASES, RECORDED, STEPS, TOLERANCE

# The emulator takes seconds for each.
NAMES = list(CASES) if DEVICE == "cpu" else ["cnn", "gpt"]


@pytest.mark.parametrize("name", NAMES)
def test_losses_follow_pytorchs(name, tmp_path):
    case = CASES[name]
    np.savez(tmp_path / "data.npz", **case.data())
    np.savez(tmp_path / "weights.npz", **case.model.weights())
    inputs = ["x=data.npz:x", "y=data.npz:y", "--weights", "weights.npz", "--no-shuffle"]
    run = ["--steps", str(STEPS), "--log", "log.jsonl", "--log-every", "1", "--device", DEVICE]
    command = [*COMMAND, "train", case.model.program(), *inputs, *case.flags(), *run]
    subprocess.run(command, cwd=tmp_path, check=True)
    rows = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    losses = [row["loss"] for row in rows if row["kind"] == "steps"]
    np.testing.assert_allclose(losses, json.loads(RECORDED.read_text())[name], 0, TOLERANCE)
