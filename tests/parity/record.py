"""Trains the cases in PyTorch, and checks losses.json against that or, with --write, remakes it."""

import itertools
import json
import sys
from fnmatch import fnmatch

import numpy as np
import torch
from parity_cases import CASES, RECORDED, STEPS, TOLERANCE
from torch.optim import lr_scheduler
from torch_models import loss_of, network

OPTIMIZERS = {
    name.lower(): getattr(torch.optim, name)
    for name in ["SGD", "Adam", "AdamW", "Adagrad", "RMSprop"]
}


def make_optimizer(case, net):
    settings = dict(case.settings)
    if "beta1" in settings:
        settings["betas"] = settings.pop("beta1"), settings.pop("beta2")
    groups = []
    for name, parameter in net.named_parameters():
        spared, frozen = (
            fnmatch(name.replace(".", "_"), case.loop.get(key, ""))
            for key in ("no_decay", "freeze")
        )
        parameter.requires_grad_(not frozen)
        groups.append({"params": [parameter]} | ({"weight_decay": 0} if spared else {}))
    return OPTIMIZERS[case.optimizer](groups, **settings)


def make_schedule(loop, optimizer):
    if loop.get("schedule") == "step":
        return lr_scheduler.StepLR(optimizer, loop["schedule_period"], loop["schedule_gamma"])
    if loop.get("schedule") == "cosine":
        warmup = loop["warmup"]
        rise = lr_scheduler.LinearLR(optimizer, 1 / warmup, total_iters=warmup - 1)
        fall = lr_scheduler.CosineAnnealingLR(optimizer, STEPS - warmup)
        return lr_scheduler.SequentialLR(optimizer, [rise, fall], [warmup])
    return lr_scheduler.ConstantLR(optimizer, 1)


def train(case):
    """Accumulated batches are taken as one large batch, which is what accumulation stands for."""
    net, rows = network(case.model), case.model.batch * case.loop.get("accumulate", 1)
    optimizer = make_optimizer(case, net)
    schedule = make_schedule(case.loop, optimizer)
    batches = zip(*(torch.tensor(array).split(rows) for array in case.data().values()), strict=True)
    for x, y in itertools.islice(itertools.cycle(batches), STEPS):
        optimizer.zero_grad()
        loss = loss_of(net, x, y)
        loss.backward()
        if "clip_value" in case.loop:
            torch.nn.utils.clip_grad_value_(net.parameters(), case.loop["clip_value"])
        if "clip_norm" in case.loop:
            torch.nn.utils.clip_grad_norm_(net.parameters(), case.loop["clip_norm"])
        optimizer.step()
        schedule.step()
        yield round(loss.item(), 12)


if __name__ == "__main__":
    torch.set_num_threads(1)
    losses = {name: list(train(case)) for name, case in CASES.items()}
    if sys.argv[1:] == ["--write"]:
        lines = [f"{json.dumps(name)}: {json.dumps(row)}" for name, row in losses.items()]
        RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    recorded = json.loads(RECORDED.read_text())
    for name, row in losses.items():
        np.testing.assert_allclose(recorded[name], row, rtol=0, atol=TOLERANCE / 10, err_msg=name)
    print(f"{RECORDED.name} has the losses of PyTorch {torch.__version__} in {len(losses)} runs")
