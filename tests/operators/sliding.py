"""Convolution and pooling in plain NumPy, a tap at a time, and random geometries for them."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass
class Geometry:
    size: tuple
    kernel: tuple
    stride: tuple
    dilation: tuple
    padding: tuple  # (before, after) for each axis
    ceil_mode: bool = False

    def __str__(self):
        return f"stride={self.stride}, padding={self.padding}, dilation={self.dilation}"

    @property
    def rank(self):
        return len(self.size)

    def axes(self):
        return zip(self.size, self.kernel, self.stride, self.dilation, self.padding, strict=True)

    def slack(self):
        """By axis, how far the first window could move within the padded image."""
        return [n + sum(p) - d * (k - 1) - 1 for n, k, _, d, p in self.axes()]

    def windows(self):
        counts = []
        for slack, (n, _, s, _, (before, _)) in zip(self.slack(), self.axes(), strict=True):
            count = slack // s + 1
            if self.ceil_mode and slack % s and count * s < n + before:
                count += 1
            counts.append(count)
        return tuple(counts)

    def pad(self, x, fill=0, beyond=0):
        """x in its padding, and then in enough of `beyond` for any last window."""
        x = np.pad(x, [(0, 0), (0, 0), *self.padding], constant_values=fill)
        return np.pad(x, [(0, 0), (0, 0), *[(0, s) for s in self.stride]], constant_values=beyond)

    def crop(self, padded):
        return padded[(..., *[slice(p[0], p[0] + n) for n, _, _, _, p in self.axes()])]

    def taps(self):
        """Each tap, and the elements of the padded image that the windows meet through it."""
        for tap in itertools.product(*map(range, self.kernel)):
            parts = zip(tap, self.dilation, self.stride, self.windows(), strict=True)
            yield tap, (..., *[slice(k * d, k * d + s * count, s) for k, d, s, count in parts])


def plain(size, kernel, stride=1, padding=0, dilation=1, ceil_mode=False):
    def each(value):
        return value if isinstance(value, tuple) else (value,) * len(size)

    pairs = tuple((p, p) for p in each(padding))
    return Geometry(size, each(kernel), each(stride), each(dilation), pairs, ceil_mode)


def random_geometry(random, pools=False):
    rank = random.choice([1, 2, 2, 2, 3])

    def each(*choices):
        return tuple(int(n) for n in random.choice(choices, rank))

    while True:
        size = each(*range(1, [90, 24, 9][rank - 1]))
        kernel, dilation = each(1, 2, 3, 3, 4, 5), each(1, 1, 1, 2, 3, 7)
        before, after = each(0, 0, 1, 1, 2, 5), each(0, 0, 1, 1, 2, 5)
        padding = tuple(zip(before, after if random.random() < 0.5 else before, strict=True))
        ceil_mode = pools and bool(random.integers(2))
        g = Geometry(size, kernel, each(1, 1, 2, 2, 3, 6), dilation, padding, ceil_mode)
        fills_a_window = any(max(p) > d * (k - 1) for _, k, _, d, p in g.axes())
        if min(g.slack()) >= 0 and not (pools and fills_a_window):
            return g


def convolve(g, x, w, dy):
    """y, and the gradients of x and w, in float64."""
    groups = x.shape[1] // w.shape[1]
    padded = g.pad(x.astype(float))
    d_padded, dw = np.zeros_like(padded), np.zeros(w.shape)
    seed = dy.astype(float).reshape(len(x), groups, len(w) // groups, -1)
    y = np.zeros_like(seed)
    for tap, met in g.taps():
        seen = padded[met].reshape(len(x), groups, w.shape[1], -1)
        weights = w[(..., *tap)].astype(float).reshape(groups, -1, w.shape[1])
        y += weights @ seen
        d_padded[met] += (weights.swapaxes(1, 2) @ seed).reshape(padded[met].shape)
        dw[(..., *tap)] = (seed @ seen.swapaxes(2, 3)).sum(0).reshape(w.shape[:2])
    return y.reshape(dy.shape), g.crop(d_padded), dw


def max_pool(g, x, dy, other):
    """y, the gradient of x, and the elements of `other` that lie where the maxima do."""
    padded, inside = g.pad(x), g.pad(np.ones(x.shape, bool))
    y, chosen = np.full(dy.shape, -np.inf, x.dtype), np.full(dy.shape, -1)
    for number, (_, met) in enumerate(g.taps()):
        wins = inside[met] & ((padded[met] > y) | np.isnan(padded[met]) | (chosen < 0))
        y[wins], chosen[wins] = padded[met][wins], number
    d_padded, picked, other = np.zeros(padded.shape), np.zeros_like(y), g.pad(other)
    for number, (_, met) in enumerate(g.taps()):
        d_padded[met] += np.where(chosen == number, dy, 0)
        picked += np.where(chosen == number, other[met], 0)
    return y, g.crop(d_padded), picked


def avg_pool(g, x, dy, counts_padding):
    """y and the gradient of x, in float64."""
    padded, counted = g.pad(x.astype(float)), g.pad(np.ones(x.shape), fill=counts_padding)
    count = sum(counted[met] for _, met in g.taps())
    d_padded = np.zeros_like(padded)
    with np.errstate(divide="ignore", invalid="ignore"):
        for _, met in g.taps():
            d_padded[met] += dy / count
        return sum(padded[met] for _, met in g.taps()) / count, g.crop(d_padded)
