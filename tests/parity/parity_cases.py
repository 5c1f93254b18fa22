"""Runs of 50 steps in float64, whose losses PyTorch has left in losses.json."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
import models

RECORDED = Path(__file__).with_name("losses.json")
STEPS, TOLERANCE = 50, 1e-9

MLP, GPT, CNN = (replace(model, dtype="float64") for model in models.TINY.values())


@dataclass(frozen=True)
class Case:
    model: models.Model
    optimizer: str
    settings: dict = field(default_factory=dict)  # under PyTorch's names, but for the betas
    loop: dict = field(default_factory=dict)  # what a PyTorch user would write in the loop

    def data(self):
        """Seven batches and a short one, which come in order, epoch after epoch."""
        return self.model.data(8 * self.model.batch - 1)

    def flags(self):
        flags = ["--optimizer", self.optimizer, "--batch", str(self.model.batch)]
        for name, value in (self.settings | self.loop).items():
            flags += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
        return flags


CASES = {
    "mlp": Case(MLP, "adam"),
    "cnn": Case(CNN, "adam", {"lr": 0.01}),
    "gpt": Case(GPT, "adamw", {"lr": 0.003}),
    "sgd": Case(MLP, "sgd", {"lr": 0.3, "weight_decay": 0.01}),
    "momentum": Case(MLP, "sgd", {"lr": 0.1, "momentum": 0.9, "dampening": 0.2}),
    "nesterov": Case(MLP, "sgd", {"lr": 0.1, "momentum": 0.8, "nesterov": True}),
    "adam": Case(
        MLP, "adam", {"lr": 0.02, "beta1": 0.8, "beta2": 0.95, "eps": 1e-4, "weight_decay": 0.1}
    ),
    "adamw": Case(MLP, "adamw", {"lr": 0.02, "weight_decay": 0.5}, {"no_decay": "*_bias"}),
    "adagrad": Case(MLP, "adagrad"),
    "adagrad-decaying": Case(
        MLP, "adagrad", {"lr": 0.2, "lr_decay": 0.05, "initial_accumulator_value": 0.1}
    ),
    "rmsprop": Case(MLP, "rmsprop"),
    "rmsprop-centered": Case(
        MLP, "rmsprop", {"lr": 0.003, "alpha": 0.9, "momentum": 0.5, "centered": True}
    ),
    "clipped": Case(MLP, "sgd", {"lr": 0.5}, {"clip_value": 0.05, "clip_norm": 0.35}),
    "accumulated": Case(MLP, "adam", {"lr": 0.02}, {"accumulate": 3, "clip_norm": 0.3}),
    "frozen": Case(MLP, "adamw", {"lr": 0.05}, {"freeze": "hidden_*"}),
    "cosine": Case(MLP, "adam", {"lr": 0.03}, {"warmup": 5, "schedule": "cosine"}),
    "stepped": Case(
        MLP, "sgd", {"lr": 0.5}, {"schedule": "step", "schedule_period": 12, "schedule_gamma": 0.5}
    ),
}
