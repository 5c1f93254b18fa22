"""The models that are trained beside PyTorch: surd's programs, and seeded weights and data.

Each takes the inputs `x` and `y`. torch_models.py and jax_models.py have the same models.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Shapes = dict[str, tuple[int, ...]]

CLASSES = 10
RATE, WEIGHT_DECAY = 1e-3, 0.01  # the defaults of Adam and AdamW, in surd as in PyTorch


def _linear(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}_weight": (inputs, outputs), f"{name}_bias": (outputs,)}


def _convolution(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}_weight": (outputs, inputs, 3, 3), f"{name}_bias": (outputs,)}


def _norm(name: str, width: int) -> Shapes:
    return {f"{name}_weight": (width,), f"{name}_bias": (width,)}


@dataclass(frozen=True)
class Model(ABC):
    batch: int = 128
    dtype: str = "float32"
    optimizer: str = "adam"

    @abstractmethod
    def shapes(self) -> Shapes:
        """Of the parameters, in surd's layout."""

    @abstractmethod
    def forward(self) -> str:
        """Statements that leave `logits`."""

    @abstractmethod
    def data(self, rows: int) -> Arrays:
        """The same every time."""

    def program(self) -> str:
        shapes = self.shapes().items()
        lines = [f"{name} = param({shape}, dtype={self.dtype})" for name, shape in shapes]
        return "\n".join([*lines, self.forward(), "loss = cross_entropy(logits, y)"])

    def weights(self) -> Arrays:
        # RandomState, because NumPy promises that its numbers never change.
        random, weights = np.random.RandomState(1), {}
        for name, shape in self.shapes().items():
            fan_in = {1: 100, 2: shape[0]}.get(len(shape), math.prod(shape[1:]))
            is_gain = len(shape) == 1 and name.endswith("weight")
            values = is_gain + random.uniform(-1, 1, shape) / math.sqrt(fan_in)
            weights[name] = values.astype(self.dtype)
        return weights

    def batches(self, count: int) -> list[Arrays]:
        split = {name: np.split(x, count) for name, x in self.data(count * self.batch).items()}
        return [{name: parts[i] for name, parts in split.items()} for i in range(count)]


def _images(rows: int, shape: tuple[int, ...], dtype: str) -> Arrays:
    """Noise over a pattern for each class, so that there is something to learn."""
    random = np.random.RandomState(2)
    labels, patterns = random.randint(CLASSES, size=rows), random.rand(CLASSES, *shape)
    images = 0.1 * patterns[labels] + 0.9 * random.rand(rows, *shape)
    return {"x": images.astype(dtype), "y": labels.astype(np.int64)}


@dataclass(frozen=True)
class Mlp(Model):
    pixels: int = 784
    hidden: int = 256

    def shapes(self) -> Shapes:
        return _linear("hidden", self.pixels, self.hidden) | _linear("head", self.hidden, CLASSES)

    def forward(self) -> str:
        return """
h = relu(linear(x, hidden_weight, hidden_bias))
logits = linear(h, head_weight, head_bias)"""

    def data(self, rows: int) -> Arrays:
        return _images(rows, (self.pixels,), self.dtype)


@dataclass(frozen=True)
class Cnn(Model):
    side: int = 28
    channels: int = 32
    hidden: int = 128

    @property
    def features(self) -> int:
        return 2 * self.channels * (self.side // 4) ** 2

    def shapes(self) -> Shapes:
        return (
            _convolution("conv1", 1, self.channels)
            | _convolution("conv2", self.channels, 2 * self.channels)
            | _linear("hidden", self.features, self.hidden)
            | _linear("head", self.hidden, CLASSES)
        )

    def forward(self) -> str:
        return f"""
h = max_pool2d(relu(conv2d(x, conv1_weight, conv1_bias, padding=1)), 2)
h = max_pool2d(relu(conv2d(h, conv2_weight, conv2_bias, padding=1)), 2)
h = relu(linear(h.reshape(-1, {self.features}), hidden_weight, hidden_bias))
logits = linear(h, head_weight, head_bias)"""

    def data(self, rows: int) -> Arrays:
        return _images(rows, (1, self.side, self.side), self.dtype)


@dataclass(frozen=True)
class Gpt(Model):
    batch: int = 16
    optimizer: str = "adamw"
    layers: int = 4
    width: int = 128
    heads: int = 4
    context: int = 128
    vocabulary: int = 65

    def shapes(self) -> Shapes:
        width = self.width
        shapes: Shapes = {
            "tokens_weight": (self.vocabulary, width),
            "positions_weight": (self.context, width),
        }
        for block in (f"blocks_{i}" for i in range(self.layers)):
            shapes |= _norm(f"{block}_norm1", width) | _linear(f"{block}_qkv", width, 3 * width)
            shapes |= _linear(f"{block}_mix", width, width) | _norm(f"{block}_norm2", width)
            shapes |= _linear(f"{block}_up", width, 4 * width)
            shapes |= _linear(f"{block}_down", 4 * width, width)
        return shapes | _norm("norm", width) | _linear("head", width, self.vocabulary)

    def forward(self) -> str:
        block = """
a = linear(layer_norm(h, @norm1_weight, @norm1_bias), @qkv_weight, @qkv_bias)
q, k, v = split(a, 3, axis=-1)
a = attention(heads(q), heads(k), heads(v), causal=True)
h = h + linear(transpose(a, (0, 2, 1, 3)).reshape(h.shape), @mix_weight, @mix_bias)
a = gelu(linear(layer_norm(h, @norm2_weight, @norm2_bias), @up_weight, @up_bias))
h = h + linear(a, @down_weight, @down_bias)"""
        blocks = "".join(block.replace("@", f"blocks_{i}_") for i in range(self.layers))
        split = (-1, self.context, self.heads, self.width // self.heads)
        return f"""
def heads(t):
    return transpose(t.reshape({split}), (0, 2, 1, 3))
h = tokens_weight[x] + positions_weight{blocks}
logits = linear(layer_norm(h, norm_weight, norm_bias), head_weight, head_bias)"""

    def data(self, rows: int) -> Arrays:
        """Each token is a little more than the one before."""
        steps = np.random.RandomState(2).randint(
            self.vocabulary // 2, size=(rows, self.context + 1)
        )
        text = np.cumsum(steps, axis=1, dtype=np.int64) % self.vocabulary
        return {"x": text[:, :-1].copy(), "y": text[:, 1:].copy()}


STANDARD: dict[str, Model] = {"train-mlp": Mlp(), "train-gpt": Gpt(), "train-cnn": Cnn()}
TINY: dict[str, Model] = {
    "train-mlp": Mlp(batch=8, pixels=20, hidden=16),
    "train-gpt": Gpt(batch=3, layers=2, width=16, heads=2, context=8, vocabulary=11),
    "train-cnn": Cnn(batch=4, side=8, channels=4, hidden=16),
}
