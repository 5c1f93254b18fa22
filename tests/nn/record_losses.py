"""Writes pytorch_losses.txt, which optimizers.c compares with. It needs PyTorch.

usage: record_losses.py > pytorch_losses.txt
"""

import torch
from torch.optim import lr_scheduler

STEPS = 50
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "adagrad": torch.optim.Adagrad,
    "rmsprop": torch.optim.RMSprop,
}
SCHEDULES = {
    "'cosine', 50, final=0.1": lambda o: lr_scheduler.CosineAnnealingLR(o, 50, eta_min=0.01),
    "'linear', 30, final=0.2": lambda o: lr_scheduler.LinearLR(o, 1.0, 0.2, 30),
    "'step', period=7, gamma=0.5": lambda o: lr_scheduler.StepLR(o, 7, 0.5),
    "'exponential', gamma=0.9": lambda o: lr_scheduler.ExponentialLR(o, 0.9),
    "'warmup', warmup=10": lambda o: lr_scheduler.LinearLR(o, 0.1, 1.0, 9),
}
CASES = [
    *((name, {}) for name in OPTIMIZERS),
    ("sgd", {"lr": 0.1, "momentum": 0.9}),
    ("sgd", {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.05}),
    ("sgd", {"lr": 0.05, "momentum": 0.9, "nesterov": True, "weight_decay": 0.01}),
    ("adam", {"lr": 0.02, "betas": (0.0, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
    ("adamw", {"lr": 0.02, "weight_decay": 0}),
    ("adamw", {"lr": 0.02, "betas": (0.8, 0.95), "weight_decay": 0.5, "no_decay": "b"}),
    ("adagrad", {"lr": 0.1, "lr_decay": 0.05, "initial_accumulator_value": 0.2, "weight_decay": 1}),
    ("rmsprop", {"alpha": 0.9, "momentum": 0.5, "weight_decay": 0.1}),
    ("rmsprop", {"centered": True, "eps": 1e-4}),
    ("sgd", {"lr": 0.1, "clip_norm": 0.5}),
    ("sgd", {"lr": 0.1, "clip_value": 0.1}),
    ("adam", {"lr": 0.02, "accumulate": 3, "clip_norm": 0.4, "clip_value": 0.2}),
    *(("sgd", {"lr": 0.1, "schedule": schedule}) for schedule in SCHEDULES),
]


def count_up(first, count):
    return torch.arange(first, first + count, dtype=torch.float64)


def train(name, schedule=None, no_decay=None, accumulate=1, clip_norm=0, clip_value=0, **settings):
    w, b, v = count_up(0, 12).sin().reshape(3, 4), 0 * count_up(0, 4), count_up(0, 4).cos()
    params = [p.requires_grad_() for p in (w, b, v)]
    groups = [{"params": [w, v]}, {"params": [b], **({"weight_decay": 0} if no_decay else {})}]
    optimizer = OPTIMIZERS[name](groups, **settings)
    scheduler = SCHEDULES[schedule](optimizer) if schedule else None
    for step in range(STEPS):
        first = step % 5 * 8
        x, y = (count_up(3 * first, 24) ** 2).sin().reshape(8, 3), (count_up(first, 8) ** 2).sin()
        loss = ((torch.tanh(x @ w + b) @ v - y) ** 2).mean()
        (loss / accumulate).backward()
        yield loss.item()
        if (step + 1) % accumulate:
            continue
        if clip_value:
            torch.nn.utils.clip_grad_value_(params, clip_value)
        if clip_norm:
            torch.nn.utils.clip_grad_norm_(params, clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        if scheduler:
            scheduler.step()


def call(name, schedule=None, **settings):
    texts = {key: repr(value) for key, value in settings.items()}
    if schedule:
        texts["lr"] += f" * schedule({schedule})"
    return f"{name}({', '.join(['loss', *(f'{key}={text}' for key, text in texts.items())])})"


print(f"# PyTorch {torch.__version__}: a call, and then every tenth of {STEPS} losses.")
for name, settings in CASES:
    print(call(name, **settings))
    print(*list(train(name, **settings))[9::10])
