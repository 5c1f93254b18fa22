import numpy as np
import pytest
from harness import DEVICE, check_gradients, check_values, error, evaluate

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((5, 70, 3))
EDGES = np.array([1, np.nan, -0.0, np.inf, 0, -np.inf, 1, -np.nan, -0.0, 5e-324, -1])
THREADS = ["1", "3"] if DEVICE == "cpu" else ["1"]


def cumsum(x, axis, exclusive=False, reverse=False):
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(x, axis, np.float64 if x.dtype.kind == "f" else None)
    if exclusive:
        sums = np.delete(np.insert(sums, 0, 0, axis), -1, axis)
    sums = sums.astype(x.dtype) if x.dtype.kind == "f" else sums
    return np.flip(sums, axis) if reverse else sums


def argsort(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(argsort(np.flip(x, axis), axis), axis)


def check_exactly(cases, options=(), **arrays):
    results = evaluate(list(cases), options, **arrays)
    for (text, want), got in zip(cases.items(), results, strict=True):
        np.testing.assert_array_equal(got, want, text, strict=True)


def test_running_sums():
    w = (X * 40).astype(np.int8)
    cases = {
        f"cumsum(x, {axis}, {exclusive}, {reverse})": cumsum(X, axis, exclusive, reverse)
        for axis, exclusive, reverse in [(0, 0, 0), (1, 1, 0), (1, 0, 1), (2, 1, 1), (2, 0, 0)]
    }
    cases |= {
        "cumsum(x)": np.cumsum(X),
        "cumsum(x[..., 0], -1, True, True)": cumsum(X[..., 0], -1, True, True),
        "cumsum(x[:1], 0, exclusive=True)": np.zeros((1, 70, 3)),
        "cumsum(x[:0], 0)": X[:0],
        "cumsum(w, 1)": np.cumsum(w, 1),
        "cumsum(uint8(w))": np.cumsum(w.astype(np.uint8)),
        "cumsum(w > 0, 0)": np.cumsum(w > 0, 0),
        "cumsum(ones(3000, float16))": np.arange(1, 3001).astype(np.float16),
        "1 / cumsum(x[0, 0] * 0 * x[0, 0] * -1)": np.full(3, -np.inf),
    }
    check_values(cases, x=X, w=w)


@pytest.mark.parametrize("threads", THREADS)
def test_long_running_sums_round_once(threads):
    """The terms have few bits, so the float64 sums are exact in any order."""
    x = np.random.default_rng(1).integers(0, 2**20, (2, 72001)).astype(np.float32)
    cases = {
        "cumsum(x, 1)": cumsum(x, 1),
        "cumsum(x[0], 0, True, True)": cumsum(x[0], 0, True, True),
        "cumsum(int32(x[0]))": np.cumsum(x[0].astype(np.int64)),
        "cumsum(x[0, 1:].reshape(36, -1), 0, True)": cumsum(x[0, 1:].reshape(36, -1), 0, True),
        "cumsum(x[0, 1:].reshape(-1, 3), 0)": cumsum(x[0, 1:].reshape(-1, 3), 0),
    }
    check_exactly(cases, ["--threads", threads], x=x)


def test_the_first_extreme_is_found():
    ties = np.round(X)
    arrays = {"t": ties, "e": EDGES, "n": EDGES[~np.isnan(EDGES)], "u": np.uint64([1, 2**63, 0])}
    arrays |= {"f": ties.astype(np.float32), "h": ties.astype(np.float16), "b": ties > 1}
    arrays |= {"w": ties.astype(np.int8), "long": RANDOM.integers(0, 9000, 70000).astype("f4")}
    calls = [*arrays, "t, 0", "f, 1", "w, 1", "t.T, -1", "t, 1, keepdims=True", "t, keepdims=True"]
    calls += [
        "long[1:]",
        "long[:, None] * [1, -1], 0",
        "t[:0], 1",
        "t[:1], 0",
        "t[0, 0, 0]",
        "n[1:4:2]",
    ]
    texts = [f"{name}({call})" for name in ("argmax", "argmin") for call in calls]
    names = {"argmax": np.argmax, "argmin": np.argmin}
    check_values({text: eval(text, names, arrays) for text in texts}, **arrays)


def test_sorts_are_stable():
    ties = np.round(X * 3)
    with np.errstate(under="ignore"):
        arrays = {"t": ties, "e": EDGES, "f": EDGES.astype(np.float32), "b": ties[0] > 0}
    arrays |= {"w": ties[0].T.astype(np.int8), "h": ties[0].astype(np.float16)}
    arrays |= {"u": np.uint64([2**64 - 1, 0, 2**63] * 9), "s": np.int64([2**63 - 1, -(2**63)] * 11)}
    cases = {}
    for name, x in arrays.items():
        cases[f"argsort({name})"] = argsort(x)
        cases[f"argsort({name}, descending=True)"] = argsort(x, -1, True)
    cases |= {
        "argsort(t, 1)": argsort(ties, 1),
        "argsort(stack([e] * 33))": argsort(np.stack([EDGES] * 33)),
        "argsort(stack([f] * 33, 1), 0, True)": argsort(np.stack([arrays["f"]] * 33, 1), 0, True),
        "argsort(stack([u] * 16))": argsort(np.stack([arrays["u"]] * 16)),
        "top_k(stack([s] * 16), 12)[1]": argsort(np.stack([arrays["s"]] * 16), 1, True)[:, :12],
        "sort(t, 0)": np.sort(ties, 0),
        "sort(e)": np.sort(EDGES),
        "sort(w, None, True)": np.sort(arrays["w"], None)[::-1],
        "sort(t[:, :0], 1)": ties[:, :0],
        "top_k(t, 4, 1)[0]": np.sort(ties, 1)[:, :-5:-1],
        "top_k(t, 4, 1)[1]": argsort(ties, 1, True)[:, :4],
        "top_k(e, 5, largest=False)[1]": argsort(EDGES)[:5],
        "top_k(t, 0)[1]": np.zeros((5, 70, 0), np.int64),
    }
    check_exactly(cases, **arrays)


@pytest.mark.parametrize("threads", THREADS)
def test_long_sorts(threads):
    random = np.random.default_rng(2)
    length = 70001 if DEVICE == "cpu" else 1001
    x = np.exp(random.standard_normal((2, length)) * 9).astype(np.float32)
    x[1] = random.integers(-40, 40, length)
    x[:, [5, -300]] = np.nan
    cases = {
        "argsort(x)": argsort(x),
        "argsort(float64(x[0]), 0, True)": argsort(x[0], 0, True),
        "top_k(x, 1)[1]": argsort(x, 1, True)[:, :1],
        "top_k(x, 50)[1]": argsort(x, 1, True)[:, :50],
        "top_k(x, 50, largest=False)[1]": argsort(x)[:, :50],
        "top_k(x.T, 3, 0, False)[1]": argsort(x.T, 0)[:3],
        "top_k(sort(x[1]), 9)[0]": np.sort(x[1])[:-10:-1],
    }
    check_exactly(cases, ["--threads", threads], x=x)


def test_gradients():
    texts = ["cumsum(x, 1)", "cumsum(x, 0, True)", "cumsum(x, None, True, True)"]
    texts += ["cumsum(sort(x, 1), 1)", "top_k(x, 2)[0]"]
    check_gradients(dict.fromkeys(texts, "x"), x=X[:, :4])


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("argmax(x[:0], 0)", "argmax: axis 0 of the shape (0, 70, 3) is empty"),
        ("top_k(x, 4)[0]", "top_k: cannot take 4 elements from axis 2 of the shape (5, 70, 3)"),
        ("top_k(x, -1)[0]", "top_k: cannot take -1 elements"),
        ("cumsum(x, 3)", "cumsum: the shape (5, 70, 3) has no axis 3"),
    ],
)
def test_errors(program, message):
    assert message in error(program, x=X)
