import os

import numpy as np
import pytest
from harness import DEVICE, check_gradients, check_values, error, evaluate
from sliding import Geometry, avg_pool, convolve, max_pool, plain, random_geometry

COUNT = int(os.getenv("SURD_TEST_COUNT", "40" if DEVICE == "cpu" else "3"))
LARGE = [
    ((1, 2), plain((131, 150), 2, stride=2)),
    ((2, 1), plain((130, 151), 3, stride=2, padding=1, ceil_mode=True)),
    ((1, 1), plain((30001,), 2, stride=5, padding=1)),
    ((5, 31), plain((13, 13), 3, padding=1)),
]
PAIRS = [
    ((2, 3), plain((6, 38), 2, stride=2)),
    ((3, 2), plain((7, 7), 2, stride=2)),
    ((2, 2), plain((3, 14), (1, 2), stride=(1, 2))),
    ((1, 1), plain((4, 5), 2, stride=2, ceil_mode=True)),
]
WIDE = [
    ((2, 3), plain((100,), 47, stride=20, padding=9)),
    ((1, 2), plain((20, 21), 16, stride=3, padding=2)),
    ((2, 1), plain((1,), 300, dilation=3, padding=449)),
]


def random_cases(random):
    return [(random.integers(1, 4, 2), random_geometry(random, pools=True)) for _ in range(COUNT)]


def call(name, g, i):
    return f"{name}{g.rank}d(x{i}, {g.kernel}, {g}, ceil_mode={g.ceil_mode}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_max_pool_with_ties_nan_and_infinities(dtype):
    random = np.random.default_rng(np.dtype(dtype).itemsize)
    cases, arrays = {}, {}
    for i, (planes, g) in enumerate(
        random_cases(random) + WIDE + (PAIRS + LARGE) * (DEVICE == "cpu")
    ):
        x = random.integers(-3, 40 if i % 2 else 1, (*planes, *g.size)).astype(dtype)
        if i % 3 == 0:
            x[x < 0] = -np.inf
            x[random.random(x.shape) < 0.03] = np.nan
        dy = random.integers(1, 99, (*planes, *g.windows())).astype(dtype)
        other = random.random(x.shape).astype(dtype)
        arrays |= {f"x{i}": x, f"dy{i}": dy, f"other{i}": other}
        y = call("max_pool", g, i) + ")"
        dx = f"grad({y}, x{i}, dy{i})"
        for text, want in zip(
            [y, dx, f"grad({dx}, dy{i}, other{i})"], max_pool(g, x, dy, other), strict=True
        ):
            cases[text] = want.astype(dtype)
    check_values(cases, ["--threads", "3"], **arrays)


def test_masks_and_sums_of_the_gradient():
    """The compiler moves some of these to the maxima, and must leave the rest."""
    random = np.random.default_rng(10)
    x, other = random.integers(-3, 3, (2, 2, 3, 7, 6)).astype(float)
    x[0, 0, 2, 2] = np.nan
    g, dy = plain((7, 6), 3, stride=2, padding=1), random.integers(1, 9, (2, 3, 4, 3)).astype(float)
    dx = max_pool(g, x, dy, x)[1]
    cases = {
        "where(x <= 1, 0, dx)": np.where(x <= 1, 0, dx),
        "where(x <= 1, 5, dx)": np.where(x <= 1, 5, dx),
        "where(x <= other, 0, dx)": np.where(x <= other, 0, dx),
        "where(other <= 1, 0, dx)": np.where(other <= 1, 0, dx),
        "grad(max_pool2d(relu(x), 3, 2, 1), x, dy)": np.where(x <= 0, 0, dx),
        "sum(dx, (0, 2, 3))": dx.sum((0, 2, 3)),
        "sum(dx, (0, 3))": dx.sum((0, 3)),
        "max(dx, (2, 3))": dx.max((2, 3)),
        "sum(grad(max_pool2d(x, (1, 2), 1, (0, 1), (1, 7)), x))": 0.0,
    }
    check_values(cases, (), "dx = grad(max_pool2d(x, 3, 2, 1), x, dy)", x=x, dy=dy, other=other)


def test_avg_pool():
    random = np.random.default_rng(6)
    cases, arrays = {}, {}
    special = [((2, 3), plain((7, 7), 7)), ((3, 2), plain((8, 6), 2, stride=2))]
    for i, (planes, g) in enumerate(random_cases(random) + special):
        x = arrays[f"x{i}"] = random.standard_normal((*planes, *g.size))
        dy = arrays[f"dy{i}"] = random.standard_normal((*planes, *g.windows()))
        counts_padding = bool(i % 2) or max(g.dilation) > min(g.size)
        y = call("avg_pool", g, i) + f", count_include_pad={counts_padding})"
        cases[y], cases[f"grad({y}, x{i}, dy{i})"] = avg_pool(g, x, dy, counts_padding)
    check_values(cases, **arrays)


def test_defaults_dtypes_and_layouts():
    x = np.array([[[1, 5, 2, 2, 7], [4, 0, 9, 3, 6]]])
    same = Geometry((2, 5), (2, 2), (2, 2), (1, 1), ((0, 0), (0, 1)))
    mean, _ = avg_pool(same, x[None], np.ones((1, 1, 1, 3)), False)
    cases = {
        "max_pool2d(x, 2)": [[[5.0, 9]]],
        "max_pool2d(float16(x), 2, ceil_mode=True)": np.float16([[[5, 9, 7]]]),
        'max_pool1d(-x, 2, 1, "same")': [[[-1.0, -2, -2, -2, -7], [0, 0, -3, -3, -6]]],
        "max_pool1d(x[:, ::-1, ::-2], 2)": [[[9.0], [7]]],
        "max_pool1d(x[:0], 2)": np.zeros((0, 2, 2)),
        "grad(max_pool1d(real[:0], 2), real)": np.zeros(x.shape),
        "avg_pool2d(x, 2)": [[[2.5, 4]]],
        "avg_pool2d(float32(x), 2, divisor_override=1)": np.float32([[[10, 16]]]),
        "avg_pool1d(x, 5, 5, 2)": [[[8 / 5], [13 / 5]]],
        'avg_pool2d(x, 2, padding="same", count_include_pad=False)': mean[0],
    }
    check_values(cases, x=x, real=x.astype(float))


def test_gradients_to_second_order():
    x = np.random.default_rng(7).permutation(2 * 3 * 5 * 6).reshape(2, 3, 5, 6) / 50
    check_gradients(
        {"max_pool2d(x, 3, 2, 1)": "x", "avg_pool2d(x, 3, 2, 1, True, False)": "x"}, x=x
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU runs chains")
def test_a_sliced_network_gives_the_same_bits_on_any_threads():
    random = np.random.default_rng(8)
    g, pool = plain((20, 20), 3, padding=1), plain((20, 20), 2, stride=2)
    x, w = random.standard_normal((37, 2, 20, 20)), random.standard_normal((12, 2, 3, 3))
    dy = random.standard_normal((37, 12, 10, 10))
    h = convolve(g, x, w, np.zeros((37, 12, 20, 20)))[0]
    y, dh, _ = max_pool(pool, np.maximum(h, 0), dy, h)
    _, dx, dw = convolve(g, x, w, dh * (h > 0))
    cases = {"y": y, "grad(y, x, dy)": dx, "grad(y, w, dy)": dw}
    prelude, arrays = "y = max_pool2d(relu(conv2d(x, w, padding=1)), 2)", {"x": x, "w": w, "dy": dy}
    check_values(cases, (), prelude, **arrays)
    runs = [evaluate(list(cases), ["--threads", n], prelude, **arrays) for n in "123"]
    assert len({b"".join(result.tobytes() for result in run) for run in runs}) == 1


@pytest.mark.skipif(DEVICE != "cpu", reason="no device is reached")
@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("max_pool2d(x, 6)", "max_pool2d: x has the shape (2, 4, 5, 5) and the kernel (6, 6)"),
        ("avg_pool2d(x, 6)", "avg_pool2d: x has the shape (2, 4, 5, 5) and the kernel (6, 6)"),
        ("max_pool2d(x, 0)", "'kernel_size' must be at least 1, not 0"),
        ("max_pool2d(x, 2**20)", "the kernel size 1048576 is too large"),
        ("max_pool2d(x, 2, padding=2)", "the padding 2 would fill a whole window"),
        ("max_pool2d(x[:, :, :0], 2, padding=1)", "the windows would hold only padding"),
        ("avg_pool1d(x, 2)", "and 1 spatial axis"),
    ],
)
def test_errors_name_their_cause(program, message):
    assert message in error(program, x=np.ones((2, 4, 5, 5)))
