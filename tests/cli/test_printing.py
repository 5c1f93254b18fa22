"""Results print as NumPy prints them."""

import numpy as np
import pytest

# NumPy 2.3 made float16 and float32 switch to scientific notation sooner.
SWITCHES_SOONER = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
SWITCH = {"f2": 1e3, "f4": 1e6, "f8": np.inf}


def check(surd, arrays):
    named = {f"a{i}": array for i, array in enumerate(arrays)}
    np.savez("in.npz", **named)
    got = surd("eval", "return " + ", ".join(named), "--weights", "in.npz")
    texts = {name: str(array) for name, array in named.items()}
    want = "".join(f"{name} ={chr(10) if chr(10) in s else ' '}{s}\n" for name, s in texts.items())
    assert got.splitlines() == want.splitlines()


def float_arrays(dtype):
    rng = np.random.default_rng(1)
    info = np.finfo(dtype)
    special = [0, -0.0, np.nan, np.inf, -np.inf, 1, 0.1, 0.999999999, 1e-5, info.tiny, info.max]
    yield from (np.array(value) for value in [*special, info.smallest_subnormal])
    yield from (np.array([a, b]) for a in special for b in special)
    yield from (np.array(2.0**power) for power in range(-24, 16))
    for _ in range(400):
        shape = rng.integers(1, 5, rng.integers(0, 3))
        scale = 10.0 ** rng.integers(-6, 3 if dtype == "f2" else 18)
        array = np.array(rng.normal(size=shape) * scale)
        yield array.round(rng.integers(0, 4)) if rng.random() < 0.4 else array


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats(surd, dtype):
    arrays = [array.astype(dtype) for array in float_arrays(dtype)]
    if not SWITCHES_SOONER:
        arrays = [a for a in arrays if not np.any(np.isfinite(a) & (abs(a) >= SWITCH[dtype]))]
    with np.errstate(over="ignore"):
        check(surd, arrays)


def test_narrow_floats_switch_when_digits_run_out(surd):
    program = "a = float16([999, 1000]); b = float32(1e6); c = float32(999999); return a, b, c"
    assert surd("eval", program) == "a = [9.99e+02 1.00e+03]\nb = 1e+06\nc = 999999.0\n"


def test_wrapping_and_summaries(surd):
    shapes = [(0,), (2, 0), (37,), (1000,), (1001,), (3, 40), (7, 200), (6, 2, 90), (7,) * 4]
    shapes += [(1, 1, 1, 1, 1, 1, 2, 30)]
    counting = [np.arange(np.prod(shape)).reshape(shape) for shape in shapes]
    forms = [lambda a: a - 5, lambda a: a % 3 == 0, lambda a: a / 8 + 9, lambda a: a * 1e30 / 7]
    check(surd, [form(array) for array in counting for form in forms])


def test_integers_and_bools(surd):
    extremes = [np.array([np.iinfo(t).min, np.iinfo(t).max], t) for t in ["i1", "i8", "u8"]]
    check(surd, [*extremes, np.array([True]), np.array(True), np.array(-3)])


def test_a_single_output_has_no_label(surd):
    assert surd("eval", "y = sqrt(x)", "x=[[4, 2]]") == "[[2.         1.41421356]]\n"
