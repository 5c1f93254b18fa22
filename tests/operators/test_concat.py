import json

import numpy as np
import pytest
from harness import attempt, check_gradients, check_values, error, evaluate

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((2, 4, 6, 5))
LARGE = RANDOM.standard_normal((300, 384), np.float32)


def as_numpy(expressions, **arrays):
    return {text: eval(text, vars(np) | {"concat": np.concatenate}, arrays) for text in expressions}


def cost(program, **arrays):
    """The kernels, and the working memory in quarters of LARGE."""
    done, _ = attempt(program, arrays, ["--json"])
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    return report["kernels"], report["workspace_bytes"] // (LARGE.nbytes // 4)


@pytest.mark.parametrize("options", [[], ["--no-fusion"]])
def test_joins_follow_numpy(options):
    arrays = {"x": X, "y": Y, "w": (X * 9).astype(np.int8), "h": X.astype(np.float16)}
    texts = [
        f"{name}((x, y * 2, x), {axis})" for name in ("concat", "stack") for axis in (0, 1, -1)
    ]
    texts += [
        "concat([x, y], None)",
        "concat([x])",
        "concat([x[:0], x[:1], y[:0], y[::-2]])",
        "concat([x[:0], y[:0]])",
        "concat([x.T, exp(y).T, (x + y).reshape(5, 6, 4)], 1)",
        "concat([x, concat([y, x])]) + concat([concat([x, y]), y])",
        "concat([x, y]) - concat([x, x]) * concat([x, y])",
        "concat([x @ y.mT, sum(x, -1, keepdims=True)], -1)",
        "concat([w, h])",
        "concat([w, w]) * 2",
        "concat([w > 0, w < 0], 1)",
        "concat([[1, 2], x[0, 0], [3.5]])",
        "concat([[1, 2], [3]]) * 2",
        "1 / concat([x * 0, y * 0])",
        "stack([sum(x), max(y), x[0, 0, 0]])",
        "flip(x)",
        "flip(x * y, (0, 2))",
        "flip(x[:0], 0)",
    ]
    with np.errstate(divide="ignore"):
        check_values(as_numpy(texts, **arrays), options, **arrays)


def test_splits_follow_numpy():
    texts = [f"split(x, 3, 1)[{i}]" for i in range(3)] + ["split(x, 1)[0]", "split(x[:0], 2)[1]"]
    texts += [f"split(x, [1, -1, 2, 9], axis=-1)[{i}]" for i in range(5)]
    texts += ["concat(split(x, 6, 1), 2)", "split(x, [])[0]"]
    check_values(as_numpy(texts, x=X), x=X)


def test_pads_follow_numpy():
    arrays = {"x": X, "w": (X * 9).astype(np.int8), "big": LARGE}
    texts = ["pad(x, 1)", "pad(x, 0)", "pad(w, (0, 2), constant_values=-3)", "pad(x[:0], [[1, 2]])"]
    texts += ["pad(big, ((1, 2), (3, 4)))", "pad(x, ((0, 0), (2, 0), (0, 0)), constant_values=nan)"]
    texts += ["pad(x[:0], 1, constant_values=x[0, 0, 0])", "pad(x[0, 0], 2, constant_values=-0.0)"]
    for mode in ("edge", "reflect", "symmetric", "wrap"):
        texts += [f"pad(x, ((9, 1), (0, 0), (2, 13)), '{mode}')", f"pad(w[:1], 2, '{mode}')"]
    cases = as_numpy(texts, **arrays)
    check_values(cases, **arrays)
    assert np.signbit(evaluate([texts[7]], x=X)[0][0])


@pytest.mark.parametrize(
    "slices",
    [
        [":, :128", ":, 128:256", ":, 256:"],
        [":, :100", ":, 300:", "7:, 100:200", ":, :100"],
        ["5:-5, 10:100", "5:-5, 120:380"],
        [":, ::2", ":, 1::2", "::-1", "::-2, ::3", ":0"],
        [":-2", "1:-1", "2:", "...", "0", "-1, ::-1"],
    ],
)
def test_the_gradients_of_slices_add_up(slices):
    loss = " + ".join(f"sum(x[{index}] ** 2) * {n + 1}" for n, index in enumerate(slices))
    want = np.zeros_like(LARGE)
    for n, index in enumerate(slices):
        where = eval(f"np.s_[{index}]")
        want[where] += 2 * (n + 1) * LARGE[where]
    cases = {
        "slope(x)": want,
        "slope(x[:, ::-1][:, ::-1] + 0) + slope(x)": 2 * want,
        "slope(float16(x))": want.astype(np.float16),
    }
    check_values(cases, prelude=f"def slope(x):\n    return grad({loss}, x)", x=LARGE)


def test_parts_are_stored_straight_into_the_whole():
    assert cost("a, b = split(x, 2, 1)\nreturn concat((a * b, b - a), 1)", x=LARGE) == (1, 0)
    program = "q, k, v = split(x, 3, 1)\ng = grad(sum(q * k * v), x)\nreturn g"
    assert cost(program, x=LARGE) == (1, 0)
    loop = "t = 0\nfor i in range(300):\n    t = t + sum(x[i] * x[i])\nreturn grad(t, x)"
    assert cost(loop, x=LARGE)[1] == 0


def test_separate_gradients_share_their_pieces():
    loss = "h = exp(x * y); t = sum(h[:100] * h[200:])\n"
    together = cost(loss + "a, b = grad(t, (x, y))\nreturn a, b", x=LARGE, y=LARGE)
    assert cost(loss + "return grad(t, x), grad(t, y)", x=LARGE, y=LARGE) == together


def test_gradients():
    cases = dict.fromkeys(["concat([x, y, x], 1)", "stack([x * y, y], -1)"], "x y")
    cases["pad(x, 1, constant_values=sum(y) / 9)"] = "x y"
    cases |= dict.fromkeys(["pad(x, (2, 7), 'reflect')", "flip(x, 1) * x"], "x")
    cases["split(x, 3, 1)[0] * split(x, [2, 4], 1)[1] + x[:, 1:3]"] = "x"
    check_gradients(cases, x=X, y=Y)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("concat([x, x.T])", "concat: the shapes (4, 6, 5) and (5, 6, 4) do not match"),
        ("stack([x, x[1:]])", "stack: the shapes (4, 6, 5) and (3, 6, 5) do not match"),
        ("concat([])", "concat: there are no parts"),
        ("concat(x)", "'parts' must be a list of tensors"),
        ("concat([x, None])", "'parts' must be made of tensors, not None"),
        ("stack([x], 4)", "stack: cannot add an axis 4"),
        ("split(x, 3)", "split: axis 0 of the shape (4, 6, 5) does not fall into 3 equal parts"),
        ("split(x, 0)", "split: the number of sections must be from 1"),
        ("split(x)", "lacks the argument 'sections'"),
        ("pad(x, (1, -1))", "pad: cannot extend axis 0 of the shape (4, 6, 5) by -1"),
        ("pad(x[:0], 1, 'edge')", "pad: cannot extend axis 0 of the shape (0, 6, 5) by 1"),
        ("pad(x, (1, 2, 3))", "'pad_width' must be a width, a pair, or a pair for each axis"),
        ("pad(x, 1, constant_values=x)", "must be a scalar"),
    ],
)
def test_errors(program, message):
    assert message in error(program, x=X)
