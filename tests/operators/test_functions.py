"""Types, gradients and edges of the elementwise functions. tests/accuracy has the error bounds."""

import math

import numpy as np
from harness import check_gradients, check_values, error, evaluate

X = np.linspace(-0.9, 0.8, 12).reshape(3, 4)
Y = np.array([0.7, -1.3, 2.1, 0.2])
ODD = np.array([-np.inf, -2.5, -1, -0.5, -0.0, 0, 0.5, 1, 1.5, np.inf, np.nan])
ANYWHERE = "tan arcsin arccos arctan sinh cosh arcsinh arctanh exp2 cbrt"
ABOVE_ONE = "arccosh log2 log10"
BINARY = "arctan2 hypot logaddexp copysign"
STEPS = "floor ceil trunc round sign"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_values_are_numpys():
    for dtype in (np.float16, np.float32, np.float64):
        x, y, odd = X.astype(dtype), Y.astype(dtype), ODD.astype(dtype)
        cases = {f"{name}(x.T)": getattr(np, name)(x.T) for name in ANYWHERE.split()}
        cases |= {f"{name}(x + 2)": getattr(np, name)(x + 2) for name in ABOVE_ONE.split()}
        cases |= {f"{name}(x, y)": getattr(np, name)(x, y) for name in BINARY.split()}
        for name in [*STEPS.split(), "isnan", "isinf", "isfinite"]:
            cases[f"{name}(odd)"] = getattr(np, name)(odd)
        with np.errstate(invalid="ignore"):
            cases["logaddexp(odd, odd[:, None])"] = np.logaddexp(odd, odd[:, None])
        cases["erfc(x)"] = np.vectorize(math.erfc)(x).astype(dtype)
        cases["atan2(x[:0], 1)"] = x[:0]
        check_values(cases, x=x, y=y, odd=odd)


def test_integers_stay_whole_or_become_floats():
    n = np.array([-128, -3, 0, 127], np.int8)
    cases = {f"{name}(n)": n for name in ("floor", "ceil", "trunc", "round")}
    cases |= {
        "sign(n)": np.sign(n),
        "sign(uint8(n))": np.uint8([1, 1, 0, 1]),
        "isfinite(n) & ~isnan(n) & ~isinf(n)": np.ones(4, bool),
        "arctan(int32(n))": np.arctan(n.astype(np.int32)),
        "clip(n, -2, 5)": np.clip(n, -2, 5),
        "clip(n, max=0.5)": np.clip(n, None, 0.5),
    }
    check_values(cases, n=n)


def test_results_that_are_whole_are_exact():
    k = np.arange(-1074.0, 1024)
    cases = {
        "exp2(k)": 2**k,
        "log2(exp2(k))": k,
        "exp2(float32(k[925:1202]))": np.float32(2 ** k[925:1202]),
        "log2(exp2(float32(k[925:1202])))": k[925:1202],
        "log10(tens)": np.arange(23),
        "log10(float32(tens[:11]))": np.arange(11),
        "cbrt(k * k * k)": k,
        "cbrt(float32(k * k * k)[830:1330])": k[830:1330],
        "hypot(3 * k, 4 * k)": 5 * abs(k),
    }
    results = evaluate(list(cases), k=k, tens=np.array([float(10**i) for i in range(23)]))
    for (text, want), got in zip(cases.items(), results, strict=True):
        np.testing.assert_array_equal(got, want, err_msg=text)


def test_activations():
    x = 4 * X
    cases = {
        "silu(x)": x * sigmoid(x),
        "log_sigmoid(x)": np.log(sigmoid(x)),
        "leaky_relu(x)": np.where(x > 0, x, 0.01 * x),
        "leaky_relu(float32(x), 0.2)": np.float32(np.where(x > 0, x, 0.2 * x)),
        "elu(x, alpha=2)": np.where(x > 0, x, 2 * np.expm1(x)),
        'gelu(x, "tanh")': x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
        "log_sigmoid(far)": [-np.inf, -1e300, 0, 0],
    }
    far = np.array([-np.inf, -1e300, 1e300, np.inf])
    for call in ("silu(far)", 'gelu(far, "tanh")'):
        cases |= {call: np.maximum(far, 0), f"grad({call}, far)": [0.0, 0, 1, 1]}
    check_values(cases, x=x, far=far)


def test_gradients():
    unary = [*ANYWHERE.split(), "erfc", "silu", "log_sigmoid"]
    cases = {f"{name}(x)": "x" for name in unary}
    cases |= {f"{name}(x + 2)": "x" for name in ABOVE_ONE.split()}
    cases |= {f"{name}(x, y)": "x y" for name in [*BINARY.split(), "leaky_relu", "elu"]}
    cases |= {'gelu(x, "tanh")': "x", "clip(x, y - 1, y)": "x y", "tril(x, 1)": "x"}
    check_gradients(cases, x=X, y=Y)


def test_gradients_at_edges():
    x, huge = np.array([-1.0, 0, 0.5, 1, 2]), np.float32(1e30)
    cases = {
        "grad(clip(x, 0, 1), x)": [0.0, 0, 1, 0, 0],
        "grad(clip(0.5, x, None), x)": [0.0, 0, 0.5, 1, 1],
        "grad(clip(0.5, 1, x), x)": [1.0, 1, 1, 0.5, 0],
        "grad(x * stop_gradient(x), x)": x,
        "grad(floor(x) + ceil(x) + round(x) + trunc(x) + sign(x), x)": 0 * x,
        "grad(hypot(x, 0), x)": np.sign(x),
        "grad(arctan2(0, x), x)": 0 * x,
        "grad(grad(logaddexp(x, stop_gradient(x)), x), x)": np.full(5, 0.25),
        "grad(logaddexp(x - inf, -inf), x)": np.full(5, 0.5),
        "grad(arctan(huge), huge, 1e30)": 1 / huge,
        "grad(arcsinh(huge), huge)": 1 / huge,
        "grad(arccosh(huge), huge)": 1 / huge,
        "grad(arctan2(huge, 1e30), huge)": 0.5 / huge,
        "grad(hypot(huge, 1e30), huge)": np.float32(0.5**0.5),
    }
    check_values(cases, x=x, huge=huge)


def test_ranges_and_triangles():
    x = np.arange(24.0).reshape(2, 3, 4)
    x[0, 0, 3] = np.nan
    cases = {
        "arange(4)": np.arange(4),
        "arange(-3)": np.arange(0),
        "arange(10, -1, -3, dtype=uint8)": np.uint8([10, 7, 4, 1]),
        "arange(1, 2, 0.3)": np.arange(1, 2, 0.3),
        "arange(2**60, 2**60 + 3)": np.arange(2**60, 2**60 + 3),
        "arange(70000)[::-9999]": np.arange(70000)[::-9999],
        "arange(1, n, 2)": np.arange(1, 6, 2),
        "arange(0.0, n)": np.arange(6.0),
        "tril(x)": np.tril(x),
        "triu(x.T, -1)": np.triu(x.T, -1),
        "tril(x > 5, n - 5)": np.tril(x > 5, 1),
        "triu(ones((2, 2), int8), -2**63)": np.ones((2, 2), np.int8),
    }
    check_values(cases, x=x, n=6)


def test_mistakes_are_named():
    cases = {
        "arange(0, 5, 0)": "the step must be a constant other than 0",
        "arange(0, inf)": "cannot count from 0 to inf",
        "arange(x[0])": "the length must follow from the shapes",
        "arange(x)": "expected a number, not float64 (4,)",
        "tril(x)": "the shape (4,) has fewer than two axes",
        "clip(x, zeros(3))": "clip: the shapes (4,) and (3,) do not broadcast",
        'gelu(x, "erf")': 'must be "none" or "tanh"',
    }
    for program, message in cases.items():
        assert message in error(program, x=Y)
