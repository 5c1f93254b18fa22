"""The models of models.py in PyTorch.

usage: torch_models.py MODEL FOLDER STEPS    trains on x.npy and y.npy, as `surd train` would
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import models
import numpy as np
import torch
from torch import nn
from torch.nn import functional

Tensor = Any
Step = Callable[[Tensor, Tensor], Tensor]


class Mlp(nn.Module):  # type: ignore[misc]
    def __init__(self, model: models.Mlp) -> None:
        super().__init__()
        self.hidden = nn.Linear(model.pixels, model.hidden)
        self.head = nn.Linear(model.hidden, models.CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.hidden(x).relu_())


class Cnn(nn.Module):  # type: ignore[misc]
    def __init__(self, model: models.Cnn) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, model.channels, 3, padding=1)
        self.conv2 = nn.Conv2d(model.channels, 2 * model.channels, 3, padding=1)
        self.hidden = nn.Linear(model.features, model.hidden)
        self.head = nn.Linear(model.hidden, models.CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.conv1(x).relu_(), 2)
        x = functional.max_pool2d(self.conv2(x).relu_(), 2)
        return self.head(self.hidden(x.flatten(1)).relu_())


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.qkv(self.norm1(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norm2(x))))


class Gpt(nn.Module):  # type: ignore[misc]
    def __init__(self, model: models.Gpt) -> None:
        super().__init__()
        self.tokens = nn.Embedding(model.vocabulary, model.width)
        self.positions = nn.Embedding(model.context, model.width)
        self.blocks = nn.Sequential(*(Block(model.width, model.heads) for _ in range(model.layers)))
        self.norm, self.head = nn.LayerNorm(model.width), nn.Linear(model.width, model.vocabulary)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.tokens(x) + self.positions.weight)))


def network(model: models.Model, device: str = "cpu") -> nn.Module:
    """With the model's weights."""
    kinds: dict[type, Any] = {models.Mlp: Mlp, models.Cnn: Cnn, models.Gpt: Gpt}
    net, weights = kinds[type(model)](model).to(getattr(torch, model.dtype)), model.weights()
    for path, module in net.named_modules():
        for name, parameter in module.named_parameters(path, recurse=False):
            array = weights[name.replace(".", "_")]
            parameter.data.copy_(torch.tensor(array.T if isinstance(module, nn.Linear) else array))
    return net.to(device, memory_format=torch.channels_last)


def loss_of(net: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return functional.cross_entropy(net(x).flatten(0, -2), y.flatten())


def trainer(model: models.Model, compiled: bool = False, device: str = "cpu") -> Step:
    return trainer_of(network(model, device), model, compiled)


def trainer_of(net: nn.Module, model: models.Model, compiled: bool = False) -> Step:
    """A whole step, which gives the loss. No other form of the optimizer is as fast as `fused`."""
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[model.optimizer]
    decay = models.WEIGHT_DECAY if model.optimizer == "adamw" else 0
    optimizer = kind(net.parameters(), models.RATE, weight_decay=decay, fused=True)
    forward = torch.compile(loss_of, fullgraph=True, dynamic=False) if compiled else loss_of

    def step(x: Tensor, y: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = forward(net, x, y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def train_from_files(model: models.Model, folder: Path, steps: int) -> None:
    x, y = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in "xy")
    step, order = trainer(model), np.random.default_rng(1).permutation(len(x))
    for rows in order[: steps * model.batch].reshape(steps, -1):
        loss = step(torch.from_numpy(x[rows]), torch.from_numpy(y[rows]))
    print(f"loss {loss:.4f}", flush=True)


if __name__ == "__main__":
    train_from_files(models.STANDARD[sys.argv[1]], Path(sys.argv[2]), int(sys.argv[3]))
    sys.stdin.read()  # whoever started it can still read its peak memory
