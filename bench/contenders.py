"""The contenders on a CPU, behind one interface. Each imports its library only when it is used."""

import itertools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import libsurd
import models
import numpy as np
from workloads import Array, Arrays

PEERS = ["PyTorch", "torch.compile", "JAX"]
SURD, WITHOUT_JIT, WITH_ONEDNN = "surd", "surd, no JIT", "surd, oneDNN"
EVERYONE = [*PEERS, SURD, WITHOUT_JIT, WITH_ONEDNN]

Inputs = dict[str, Any]
CHECKED_STEPS = 5


class UnfairError(Exception):
    pass


@dataclass
class Entry:
    """A program that has run once."""

    call: Callable[[], object]  # returns when the results are there
    results: Callable[[], list[Array]]
    is_scalar: bool = False  # its generated code uses no vector unit
    abstains: bool = False  # it would only repeat another contender


def _train(step: Callable[..., Any], batches: list[Inputs]) -> Entry:
    """Each call is a step on the next batch. The results are the losses of the first few."""
    feed = itertools.cycle([tuple(batch.values()) for batch in batches])

    def call() -> float:
        return float(step(*next(feed)))

    first = call()
    return Entry(call, lambda: [np.array([first, *(call() for _ in range(CHECKED_STEPS - 1))])])


class Contender(ABC):
    version = ""

    @abstractmethod
    def copy(self, arrays: Arrays) -> Inputs:
        """The inputs, in memory of the contender's own."""

    @abstractmethod
    def start(self, program: str, inputs: Inputs) -> Entry:
        """Does all that it takes to get the first result."""

    @abstractmethod
    def train(self, model: models.Model, batches: list[Inputs]) -> Entry:
        """Does all that it takes to make the first step."""


class Torch(Contender):
    def __init__(self) -> None:
        import torch

        self.version = f"PyTorch {torch.__version__}"

    def copy(self, arrays: Arrays) -> Inputs:
        import torch

        return {name: torch.tensor(array) for name, array in arrays.items()}

    def function(self, program: str, inputs: Inputs) -> Callable[..., list[Any]]:
        import torch_peer

        return torch_peer.eager(program, list(inputs))

    def start(self, program: str, inputs: Inputs) -> Entry:
        function, tensors = self.function(program, inputs), list(inputs.values())
        function(*tensors)
        return Entry(lambda: function(*tensors), lambda: [x.numpy() for x in function(*tensors)])

    def train(self, model: models.Model, batches: list[Inputs]) -> Entry:
        import torch_models

        return _train(torch_models.trainer(model, isinstance(self, Inductor)), batches)


class Inductor(Torch):
    def __init__(self) -> None:
        super().__init__()
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if not pick_vec_isa():
            raise UnfairError(
                "torch.compile can only make scalar code here, so it would be no fair peer; "
                "use PyTorch from PyPI, with g++ and Python's headers"
            )

    def function(self, program: str, inputs: Inputs) -> Callable[..., list[Any]]:
        import torch_peer

        return torch_peer.compiled(super().function(program, inputs), list(inputs.values()))

    def start(self, program: str, inputs: Inputs) -> Entry:
        from torch._inductor import metrics

        metrics.reset()
        entry = super().start(program, inputs)
        has_loops = metrics.generated_kernel_count > 0
        entry.is_scalar = has_loops and metrics.generated_cpp_vec_kernel_count == 0
        return entry


class Jax(Contender):
    def __init__(self) -> None:
        import jax

        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # it would cost a hand-over
        self.version = f"JAX {jax.__version__}"

    def copy(self, arrays: Arrays) -> Inputs:
        import jax

        jax.config.update("jax_enable_x64", any(a.dtype == np.float64 for a in arrays.values()))
        return {name: jax.numpy.array(array).block_until_ready() for name, array in arrays.items()}

    def start(self, program: str, inputs: Inputs) -> Entry:
        import jax_peer

        function, arrays = jax_peer.jitted(program, list(inputs)), list(inputs.values())

        def call() -> None:
            function(*arrays)[-1].block_until_ready()

        call()
        return Entry(call, lambda: [np.asarray(x) for x in function(*arrays)])

    def train(self, model: models.Model, batches: list[Inputs]) -> Entry:
        import jax_models

        return _train(jax_models.trainer(model), batches)


class Surd(Contender):
    def __init__(self, library: Path, **flags: int) -> None:
        self.device, self.flags = libsurd.Device(library, "cpu"), flags

    def copy(self, arrays: Arrays) -> Inputs:
        return {name: libsurd.Tensor(self.device, array) for name, array in arrays.items()}

    def start(self, program: str, inputs: Inputs) -> Entry:
        run = libsurd.Run(self.device, program, inputs, **self.flags)
        entry = Entry(run.bare_call(), run.results)
        weakref.finalize(entry, run.close)
        self.device.check(entry.call())
        entry.abstains = "onednn" in self.flags and "onednn" not in run.engines()
        return entry

    def train(self, model: models.Model, batches: list[Inputs]) -> Entry:
        trainer = libsurd.Trainer(self.device, model, batches[0], **self.flags)
        entry = _train(trainer.step, batches)
        entry.abstains = "onednn" in self.flags and "onednn" not in trainer.engines()
        return entry


def make(name: str, library: Path) -> Contender:
    if name in PEERS:
        return [Torch, Inductor, Jax][PEERS.index(name)]()
    return Surd(library, **{SURD: {}, WITHOUT_JIT: {"no_jit": 1}, WITH_ONEDNN: {"onednn": 1}}[name])
