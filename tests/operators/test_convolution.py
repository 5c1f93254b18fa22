import os

import numpy as np
import pytest
from harness import DEVICE, assert_close, check_gradients, check_values, error, evaluate
from sliding import Geometry, convolve, plain, random_geometry

COUNT = int(os.getenv("SURD_TEST_COUNT", "60" if DEVICE == "cpu" else "5"))


class Cases:
    """Convolutions and their two gradients, for one command."""

    def __init__(self, dtype):
        self.dtype, self.random = dtype, np.random.default_rng(2)
        self.arrays, self.lines, self.wanted = {}, [], {}

    def add(self, g, images, channels, filters, groups=1, settings=None):
        i = len(self.lines)
        shapes = {
            "x": (images, groups * channels, *g.size),
            "w": (groups * filters, channels, *g.kernel),
            "dy": (images, groups * filters, *g.windows()),
        }
        x, w, dy = (self.random.standard_normal(s).astype(self.dtype) for s in shapes.values())
        self.arrays |= {f"x{i}": x, f"w{i}": w, f"dy{i}": dy}
        self.lines.append(f"y{i} = conv{g.rank}d(x{i}, w{i}, {settings or g}, groups={groups})")
        texts = [f"y{i}", f"grad(y{i}, x{i}, dy{i})", f"grad(y{i}, w{i}, dy{i})"]
        for text, want in zip(texts, convolve(g, x, w, dy), strict=True):
            self.wanted[text] = want.astype(self.dtype), f"{text}: {self.lines[i]} on {shapes}"

    def check(self, *options):
        results = evaluate(list(self.wanted), options, "\n".join(self.lines), **self.arrays)
        for got, (want, what) in zip(results, self.wanted.values(), strict=True):
            assert_close(got, want, what)
        return [result.tobytes() for result in results]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_geometries(dtype):
    cases, random = Cases(dtype), np.random.default_rng(np.dtype(dtype).itemsize)
    for _ in range(COUNT):
        channels, filters = random.choice([1, 1, 2, 3, 7, 16, 19, 33], 2)
        groups = random.choice([1, 1, 2, 5] if channels * filters < 64 else [1, 1, 2])
        cases.add(random_geometry(random), random.integers(1, 4), channels, filters, groups)
    cases.check()


@pytest.mark.skipif(DEVICE != "cpu", reason="these sizes aim at the CPU's blocks")
def test_many_blocks_give_the_same_bits_on_any_threads():
    cases = Cases("float32")
    cases.add(plain((14, 14), 3, padding=1), 11, 35, 40)
    cases.add(plain((7, 7), 3, padding=1), 1, 70, 130)
    cases.add(plain((9, 9), 1), 3, 150, 70)
    cases.add(plain((15, 13), 1, stride=2), 5, 131, 20)
    cases.add(plain((61, 75), 7, stride=2, padding=3), 2, 3, 17)
    cases.add(plain((23, 21), 3, stride=2, padding=1), 3, 16, 80)
    cases.add(plain((70, 67), 3, padding=1), 2, 1, 1, groups=5)
    cases.add(plain((9, 9), 3, stride=2, padding=1), 50, 1, 1, groups=45)
    cases.add(plain((40, 40), 3), 2, 40, 2)
    cases.add(plain((9001,), 3, dilation=700), 1, 4, 16)
    cases.add(plain((9001,), 5, stride=2, padding=2), 2, 2, 1)
    cases.add(plain((3, 5000), (2, 3), stride=2, padding=1), 1, 8, 8)
    cases.add(plain((5, 41, 40), 3, stride=(2, 1, 1), padding=1), 1, 8, 8)
    cases.add(plain((700,), 400), 2, 2, 9)
    cases.add(plain((12, 12), 5), 9, 20, 70)
    cases.add(plain((17, 15), 3, stride=(1, 2), padding=6, dilation=6), 3, 70, 24)
    cases.add(plain((90, 90), 3, stride=2), 2, 33, 17)
    cases.add(plain((65, 64), 3, padding=1), 2, 32, 40)
    assert (
        cases.check("--threads", "1")
        == cases.check("--threads", "2")
        == cases.check("--threads", "3")
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU takes Winograd's transforms")
def test_3x3_layers_with_many_channels():
    cases, random = Cases("float32"), np.random.default_rng(9)
    for _ in range(COUNT // 5):
        size = tuple(int(n) for n in random.integers(5, 18, 2))
        padding = tuple(tuple(int(n) for n in random.choice([0, 1, 1, 2, 5], 2)) for _ in size)
        channels, filters = random.choice([16, 21, 32, 40, 67], 2)
        g = Geometry(size, (3, 3), (1, 1), (1, 1), padding)
        cases.add(g, random.integers(2, 5), channels, filters, random.choice([1, 1, 2]))
    cases.add(plain((3, 701), 3, padding=1), 2, 24, 24)
    cases.add(plain((47, 45), 3), 3, 24, 24)
    assert cases.check("--threads", "1") == cases.check("--threads", "3")


def test_weight_gradients_in_parts():
    cases = Cases("float32")
    cases.add(plain((13, 12), 2, stride=(1, 2), padding=1), 7, 9, 35)
    cases.add(plain((2100,), 3), 2, 1, 2)
    cases.check()


def test_special_shapes_and_named_paddings():
    cases = Cases("float64")
    cases.add(plain((5, 4), (5, 4)), 3, 1, 1, groups=4)
    cases.add(plain((3, 3), 3), 70, 2, 66, settings='padding="valid"')
    cases.add(plain((6, 1), (3, 1), stride=(1, 9)), 2, 2, 3)
    for word, pairs in [("same", ((1, 2), (0, 1))), ("same_lower", ((2, 1), (1, 0)))]:
        g = Geometry((5, 8), (4, 3), (1, 2), (1, 1), pairs)
        cases.add(g, 2, 2, 3, settings=f'stride=(1, 2), padding="{word}"')
    cases.check()


def test_transposed_bias_dtypes_and_layouts():
    random = np.random.default_rng(3)
    g = plain((8, 7), 3, stride=(2, 3), padding=(1, 0), dilation=(1, 2))
    x, w = random.integers(-4, 5, (2, 4, 8, 7)), random.integers(-4, 5, (6, 2, 3, 3))
    dy, b = random.integers(-4, 5, (2, 6, *g.windows())), np.arange(6.0)
    y, dx, _ = convolve(g, x, w, dy)
    same = Geometry((8, 2), (3, 3), (2, 2), (1, 1), ((0, 1), (0, 1)))
    # All but the middle row of taps meet only padding, however much there is.
    wide = convolve(plain((8, 7), 3, 1, (8, 0), (8, 3)), x, w, np.ones((2, 6, 8, 1)))
    rest = "(2, 3), (1, 0), (1, 2), 2"
    cases = {
        f"conv2d(x, w, None, {rest})": y,
        f"conv2d(x, w, b, {rest})": y + b[:, None, None],
        f"conv2d(x[1], w, b, {rest})": y[1] + b[:, None, None],
        f"conv2d(float16(x), float16(w), None, {rest})": y.astype("float16"),
        f"conv2d(float32(x), int8(w), None, {rest})": y.astype("float32"),
        f"conv2d(flipped.T, w, None, {rest})": y,
        f"conv2d(x[:0], w, b, {rest})": y[:0],
        "conv2d(x[:, :0], w[:, :0], b)": np.zeros((2, 6, 6, 5)) + b[:, None, None],
        "grad(conv2d(x[:0, :2], real), real)": np.zeros(w.shape),
        "conv_transpose2d(dy, w, b[:4], (2, 3), (1, 0), (1, 2), 2, (1, 2))": dx + b[:4, None, None],
        'conv_transpose2d(dy, w, stride=2, padding="same", groups=2)': convolve(
            same, x[..., :2], w, dy
        )[1],
        "conv2d(x, w, None, 1, (2**30, 0), (2**30, 3), 2)": wide[0],
        "grad(conv2d(x, real, None, 1, (2**30, 0), (2**30, 3), 2), real)": wide[2],
        "conv_transpose1d([[1, 2]], [[[1, 10, 100]]], stride=2)": [[1.0, 10, 102, 20, 200]],
    }
    check_values(cases, x=x, w=w, dy=dy, b=b, flipped=x.T.copy(), real=w.astype(float))


def test_an_infinity_reaches_only_the_sums_that_hold_it():
    g, random = plain((10, 11), 3), np.random.default_rng(4)
    cases, arrays = {}, {}
    for n in (1, 8, 32):
        x = arrays[f"x{n}"] = random.random((2, n, 10, 11), "float32")
        w = arrays[f"w{n}"] = random.random((n, n, 3, 3), "float32")
        x[1, 0, 2, 0] = x[1, 0, 5, 1] = np.inf
        with np.errstate(invalid="ignore"):
            y, _, dw = convolve(g, x, w, np.ones((2, n, 8, 9)))
        cases[f"conv2d(x{n}, w{n})"] = y.astype("float32")
        cases[f"grad(conv2d(x{n}, w{n}), w{n})"] = dw.astype("float32")
    check_values(cases, **arrays)


def test_gradients_to_second_order():
    random = np.random.default_rng(5)
    shapes = {"x": (2, 4, 5, 6), "w": (4, 2, 3, 2), "b": (4,)}
    check_gradients(
        {
            "conv2d(x, w, b, (2, 1), 1, (1, 2), 2)": "x w b",
            "conv_transpose2d(x, w, b, (1, 2), 1, (0, 1), 2)": "x w b",
        },
        **{name: random.standard_normal(shape) / 3 for name, shape in shapes.items()},
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="no device is reached")
@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("conv2d(x, w[:, :1])", "(2, 4, 5, 5) and w (6, 1, 3, 3), in 1 group: the second axis"),
        ("conv2d(x, w[:, :1], groups=4)", "the groups do not divide"),
        ("conv2d(x, w[0])", "w needs two axes of channels"),
        ("conv1d(x, w)", "and 1 spatial axis"),
        ("conv2d(x, w, dilation=3)", "the kernel is larger than the padded image"),
        ("conv2d(x, w[:, :, :0])", "the kernel is empty"),
        ("conv2d(x, w, x[0, 0, 0])", "the bias has the shape (5,)"),
        ("conv2d(x, w, stride=0)", "'stride' must be at least 1, not 0"),
        ("conv2d(x, w, stride=1.5)", "'stride' must be a constant integer"),
        ("conv2d(x, w, padding=(1, 2, 3))", "'padding' has 3 items"),
        ('conv2d(x, w, padding="full")', '"valid", "same" or "same_lower"'),
        ("conv2d(x, w, padding=2**40)", "is too large"),
        ("conv2d(x, w, padding=2**30, stride=2**30)", "the padded image is too large"),
        ("conv_transpose2d(x, w)", "the first axis of w must be the channels of x"),
        ("conv_transpose2d(x, w[:4], padding=4)", "the padding is larger than the result"),
        ("conv_transpose2d(x, w[:4], output_padding=1)", "must be less than the stride"),
    ],
)
def test_errors_name_their_cause(program, message):
    assert message in error(program, x=np.ones((2, 4, 5, 5)), w=np.ones((6, 4, 3, 3)))
