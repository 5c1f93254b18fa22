import numpy as np
import pytest
from harness import DEVICE, check_gradients, check_values, error, evaluate

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((4, 5, 6))
I = np.array([[3, -1, 0], [0, -4, 0]])  # noqa: E741
ALONG = RANDOM.integers(-5, 5, (4, 7, 6))
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def as_numpy(expressions, **arrays):
    names = {"take": np.take, "take_along_axis": np.take_along_axis, "argmax": np.argmax}
    return {text: eval(text, names, arrays) for text in expressions}


def add_at(x, indices, values, axis=0):
    total = x.astype(np.result_type(x, values))
    np.add.at(total, (slice(None),) * axis + (indices,), values)
    return total


def add_along(x, indices, values, axis):
    total, where = x.copy(), list(np.indices(x.shape, sparse=True))
    where[axis] = indices
    np.add.at(total, tuple(where), values)
    return total


def test_takes_follow_numpy():
    arrays = {"x": X, "i": I, "j": ALONG, "none": np.zeros((0, 2), np.int32)}
    cases = as_numpy(
        [
            *(f"take(x, i, {axis})" for axis in (0, 1, -1, None)),
            "take(x.T, i.T, 1)",
            "take(x[::-1, 1:, ::2], i[:, ::-1], 0)",
            "take(x, 2, 1)",
            "take(x, indices=[1, -1], axis=2)",
            "take(x, none, 1)",
            "take(x[:, :0], none, 1)",
            "take(x[:, :0], i, 0)",
            "take_along_axis(x, j, 1)",
            "take_along_axis(x, j[:1, :, :1], 1)",
            "take_along_axis(x[:1], j, 1)",
            "take_along_axis(x, j[:, :5, :1], -1)",
            "take_along_axis(x, j[0, 0], None)",
        ],
        **arrays,
    )
    cases |= {"gather(x, i)": X[I], "embedding(i % 4, x[:, 0])": X[I, 0]}
    cases |= {"one_hot(i % 4, 5)": np.eye(5, dtype=np.float32)[I % 4]}
    cases |= {"one_hot(2, x.shape[0], int8)": np.int8([0, 0, 1, 0])}
    check_values(cases, **arrays)


def test_tensors_and_lists_index_as_in_numpy():
    arrays = {"x": X, "i": I, "k": np.int8([1, -2, 3])}
    indices = ["i", ":, i", "..., i", "[0, 2]", "[]", "1:, [[1], [0]], ::2", "i, k", ":, i, k"]
    indices += ["i, :, k", "0, :, k", ":, 1, k", "i, None, k", "None, i, 2, k", "i, k, -k"]
    indices += ["argmax(k)", ":, argmax(k), k", ":, k, ..., k"]
    check_values(as_numpy([f"x[{index}]" for index in indices], **arrays), **arrays)


def test_every_dtype_is_taken_and_indexes():
    whole, i = (X * 50).astype(np.int64), I % 4
    cases = {f"x[{dtype}(i)]": X[i] for dtype in INTEGERS}
    for dtype in ["bool", "uint8", "int16", "float16", "int32", "float32", "uint64"]:
        x = whole.astype(dtype)
        cases[f"{dtype}(w)[i]"] = x[i]
        cases[f"{dtype}(w)[..., i]"] = x[..., i]
        cases[f"scatter_add({dtype}(w), i, {dtype}(w[0]))"] = add_at(x, i, x[0])
    cases["float64(bfloat16(w)[i])"] = whole[i].astype(np.float64)
    check_values(cases, x=X, w=whole, i=i)


def test_scatters_follow_numpy():
    v = RANDOM.standard_normal(ALONG.shape)
    cases = {
        "scatter_add(x, i, 1.5)": add_at(X, I, 1.5),
        "scatter_add(x, i, x[:, i] * 2, 1)": add_at(X, I, X[:, I] * 2, 1),
        "scatter_add(x.T, i, [1, 2, 3], axis=-1)": add_at(X.T, I, np.array([1, 2, 3]), 2),
        "scatter_add(x, [], 1)": X,
        "scatter_add(x, 1, x[0])": add_at(X, 1, X[0]),
        "scatter_add(zeros(5, int32), j, 1)": add_at(np.zeros(5, np.int32), ALONG, np.int32(1)),
        "scatter_add_along_axis(x, j, v, 1)": add_along(X, ALONG, v, 1),
        "scatter_add_along_axis(x, j[:1], v[0, 0], 1)": add_along(X, ALONG[:1], v[0, 0], 1),
        "scatter_add_along_axis(x, j[:, :5], 2)": add_along(X, ALONG[:, :5], 2, 2),
        # In float16 the sum would stop at 2048.
        "scatter_add(zeros(2, float16), zeros(3000, int8), 1)": np.float16([3000, 0]),
        "grad(sum(h[zeros(3000, int8)]), h)": np.float16([3000, 0]),
    }
    check_values(cases, x=X, i=I, j=ALONG, v=v, h=np.float16([1, 2]))


@pytest.mark.parametrize("threads", ["1", "3"] if DEVICE == "cpu" else ["1"])
def test_large_scatters_add_in_order(threads):
    """Each shape is shared among threads in another way."""
    scale = 1 if DEVICE == "cpu" else 20
    random, arrays, cases = np.random.default_rng(1), {}, {}
    shapes = [(1, 60, 400, 200), (1, 4000, 300, 24), (1, 90000, 9000, 1), (70, 300, 600, 1)]
    for n, (outer, extent, terms, inner) in enumerate([*shapes, (2, 9, 30000, 2)]):
        x = random.standard_normal((outer, max(extent // scale, 9), inner), np.float32)
        v = random.standard_normal((outer, max(terms // scale, 70), inner), np.float32)
        j = random.integers(-x.shape[1], x.shape[1], v.shape, np.int32)
        arrays |= {f"x{n}": x, f"v{n}": v, f"j{n}": j}
        cases[f"scatter_add(x{n}, j{n}[0, :, 0], v{n}, 1)"] = add_at(x, j[0, :, 0], v, 1)
        cases[f"scatter_add_along_axis(x{n}, j{n}, v{n}, 1)"] = add_along(x, j, v, 1)
        cases[f"x{n}[:, j{n}[0, :, 0]]"] = x[:, j[0, :, 0]]
        cases[f"take_along_axis(x{n}, j{n}, 1)"] = np.take_along_axis(x, j, 1)
    results = evaluate(list(cases), ["--threads", threads], **arrays)
    for (text, want), got in zip(cases.items(), results, strict=True):
        np.testing.assert_array_equal(got, want, text)


def test_gradients():
    cases = dict.fromkeys(["x[i]", "x[i, :, i]", "take_along_axis(x[:1], j, 1)"], "x")
    cases["scatter_add(x, i, v[0, :3], 1)"] = "x v"
    cases["scatter_add_along_axis(x, j, v, 1)"] = "x v"
    check_gradients(cases, x=X, i=I, j=ALONG, v=RANDOM.standard_normal(ALONG.shape))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("y = x[i]\nreturn x[i + 1]", "line 2: getitem: the index 4 is out of range for an axis"),
        ("take(x, i - 2, 1)", "take: the index -6 is out of range for an axis of extent 5"),
        ("x[[0, 9]]", "the index 9 "),
        ("x[0 * i, 5 + 0 * i]", "the index 5 "),
        ("x[uint64(i)]", "the index 18446744073709551615 "),
        ("take(x[:0], [0], 0)", "the index 0 is out of range for an axis of extent 0"),
        ("x[:, :0][i + 1]", "the index 4 "),
        ("grad(sum(x[i * 2**61]), x)", f"the index {-(2**61)} "),
        ("scatter_add(x, i + 1, 1)", "scatter_add: the index 4 "),
        ("embedding(i, x)", "the index -1 is out of range; it must be at least 0 and below 4"),
        ("one_hot(i % 4, 3)", "one_hot: the index 3 "),
        ("x[x]", "the indices are float64 (4, 5, 6), but must be integers"),
        ("x[i > 0]", "bools cannot be an index"),
        ("x[i, i.T]", "the indices' shapes (2, 3) and (3, 2) do not broadcast"),
        ("take_along_axis(x, i)", "take_along_axis: the shapes (4, 5, 6) and (2, 3) must be"),
        ("scatter_add(x, i, x)", "the shapes (4, 5, 6), (2, 3) and (4, 5, 6) do not fit"),
    ],
)
def test_errors(program, message):
    assert message in error(program, x=X, i=I)
