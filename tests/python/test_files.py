from pathlib import Path

import numpy as np
import pytest
import surd
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

ARRAYS = {"a": np.arange(6, dtype=np.int16).reshape(2, 3).T, "é": np.array(True), "c": np.ones(0)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_arrays_come_back_and_numpy_reads_them():
    surd.save(Path("x.npz"), ARRAYS)
    surd.save("x.safetensors", ARRAYS | {"half": np.ones(2, bfloat16)}, metadata={"k": "v"})
    surd.save("x.npy", ARRAYS["a"])
    for loaded in (np.load("x.npz"), surd.load("x.npz"), surd.load("x.safetensors")):
        for name, array in ARRAYS.items():
            assert_array_equal(loaded[name], array, strict=True)
    assert surd.load("x.safetensors", "half").dtype == bfloat16
    assert surd.load_metadata("x.safetensors") == {"k": "v"}
    assert_array_equal(surd.load("x.npy"), np.load("x.npy"), strict=True)


def test_a_large_array_outlives_its_file():
    large = np.arange(1 << 18)
    np.save("x.npy", large)
    assert_array_equal(surd.load("x.npy", mmap=True), large)
    loaded = surd.load("x.npy")
    np.save("x.npy", [0])
    assert_array_equal(loaded, large)


def test_a_table():
    Path("t.csv").write_text("x,Speed (m/s),z\n1,2.5,7\n2,3.5,\n3,4.5,9\n")
    assert_array_equal(surd.load("t.csv", ["x", "speed"])["speed"], [2.5, 3.5, 4.5])
    with pytest.warns(UserWarning, match="missing cell: 1"):
        assert_array_equal(surd.load("t.csv")["z"], [7, 9], strict=True)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: surd.load("absent.npy"), OSError),
        (lambda: surd.save("x.npy", ARRAYS), ValueError),
        (lambda: surd.save("x.txt", ARRAYS["a"]), ValueError),
        (lambda: surd.save("x.npz", ARRAYS, metadata={"k": "v"}), ValueError),
        (lambda: surd.save("x.safetensors", ARRAYS, metadata={"k": 1}), TypeError),
        (lambda: surd.save("x\0.npy", ARRAYS["a"]), ValueError),
    ],
)
def test_mistakes_write_nothing(call, error):
    with pytest.raises(error):
        call()
    assert not list(Path().iterdir())
