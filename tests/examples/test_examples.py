"""Each example learns something, from data small enough to take a moment."""

import gzip
import json
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from built import COMMAND, ROOT

*EMULATOR, SURD = COMMAND
TEXT = b"the quick brown fox. " * 7


def run(name, *arguments):
    command = [*EMULATOR, Path(SURD).with_name(name), *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture
def stripes(tmp_path):
    """Files like Fashion-MNIST's, in which an image's class is where it is bright."""
    labels = np.arange(10, dtype=np.uint8)
    images = np.zeros((10, 28, 28), np.uint8)
    for label in labels:
        images[label, 2 * label : 2 * label + 4] = 255
    for name in ["train", "t10k"]:
        for part, array in [("images-idx3", images), ("labels-idx1", labels)]:
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (tmp_path / f"{name}-{part}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )
    return tmp_path


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_fashion(model, stripes):
    assert run("fashion", model, 10, stripes).endswith("test accuracy 1.0000\n")
    files = [f"x={stripes}/train-images-idx3-ubyte.gz", f"y={stripes}/train-labels-idx1-ubyte.gz"]
    program = ROOT / f"examples/fashion/{model}.surd"
    report = json.loads(run("surd", "train", program, *files, "--epochs=8", "--json"))
    assert report["training"]["accuracy"] == 1


def test_gpt_in_c(tmp_path):
    (tmp_path / "text").write_bytes(TEXT[:129])
    printed = run("gpt", tmp_path / "text", 4)
    first, later = map(float, re.findall(r"loss (\S+)", printed))
    assert later < first
    assert set(re.search(r"--- sample\n(.{4})\n---", printed)[1].encode()) <= set(TEXT)


def test_gpt_as_a_program(tmp_path):
    np.save(tmp_path / "text.npy", np.frombuffer(TEXT[:129], np.uint8)[None])
    arguments = [ROOT / "examples/gpt/gpt.surd", f"text={tmp_path}/text.npy", "--steps=3", "--json"]
    assert json.loads(run("surd", "train", *arguments))["training"]["loss"] < 0.9 * np.log(256)


def test_the_guides_program(tmp_path):
    """Its second run has nothing left to do."""
    assert run("line", tmp_path / "line.safetensors").endswith("y = 2.000 x + 1.000\n")
    assert run("line", tmp_path / "line.safetensors") == "y = 2.000 x + 1.000\n"
