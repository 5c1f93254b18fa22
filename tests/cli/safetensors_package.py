"""Files to and from Python's safetensors. `make safetensors-check` installs it, and runs this."""

from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_arrays import DTYPES, assert_same


def varied_arrays():
    rng = np.random.default_rng(0)
    shapes = [(), (5,), (0, 3), (2, 1, 3), (700, 400)]
    pairs = [(dtype, shape) for shape in shapes for dtype in DTYPES]
    return {
        f"a{i}": np.array(rng.integers(0, 99, shape), dtype)
        for i, (dtype, shape) in enumerate(pairs)
    }


def test_we_read_its_files(surd):
    arrays = varied_arrays()
    save_file(arrays, "in.safetensors", metadata={"format": "pt"})
    got = surd.arrays("return " + ", ".join(arrays), "--weights", "in.safetensors")
    for name, want in arrays.items():
        assert_same(got[name], want)


def test_it_reads_our_files(surd):
    arrays = varied_arrays()
    np.savez("in.npz", **arrays)
    program = "half = bfloat16(a0); return half, " + ", ".join(arrays)
    surd("eval", program, "--weights", "in.npz", "-o", "out.safetensors")
    with safe_open("out.safetensors", "numpy") as file:
        assert sorted(file.keys()) == sorted(["half", *arrays])
        assert file.get_slice("half").get_dtype() == "BF16"
        for name, want in arrays.items():
            assert_same(file.get_tensor(name), want)


def test_it_reads_a_checkpoint():
    path = Path(__file__).parents[1] / "io" / "version-1.safetensors"
    arrays = load_file(path)
    assert (arrays["w"].shape, arrays["surd.step"]) == ((2,), 4)
    with safe_open(path, "numpy") as file:
        assert file.metadata()["surd.checkpoint"] == "1"
