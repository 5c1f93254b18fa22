"""Trains the demo on a GPU, or the emulator, and holds its result to the CPU's.

usage: demo.py DIGITS EPOCHS
"""

import re
import subprocess
import sys


def train(digits, device, epochs):
    """The first epoch's loss, and the final accuracy."""
    run = subprocess.run([digits, device, epochs], stdout=subprocess.PIPE, text=True, check=True)
    print(run.stdout)
    assert f"images on {device}" in run.stdout
    return [float(re.search(rf"{word} ([\d.]+)", run.stdout)[1]) for word in ("loss", "accuracy")]


if __name__ == "__main__":
    digits, epochs = sys.argv[1:]
    cpu_loss, cpu_accuracy = train(digits, "cpu", epochs)
    loss, accuracy = train(digits, "cuda", epochs)
    # Sums round in another order, and training amplifies that.
    assert abs(loss - cpu_loss) < 1e-3
    assert abs(accuracy - cpu_accuracy) < 0.02
