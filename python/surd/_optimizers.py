"""Optimizers and schedules. The library checks their settings, and has their defaults."""

import functools
import math
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from surd._errors import ArgumentError, located
from surd._handles import Patterns, Sized, encode_patterns, whole
from surd._library import check, declare, encode
from surd._tracing import Trace

_defaults = declare("optimizer_defaults", c_int, c_void_p, c_char_p)
_set = declare("optimizer_set", c_int, c_void_p, c_char_p, c_double)
_step = declare("step", c_void_p, c_void_p)
_schedule_factor = declare("schedule_factor", c_void_p, c_void_p, c_void_p)

_ENDING = ("linear", "cosine")
_REALS = "lr weight_decay momentum dampening beta1 beta2 eps lr_decay initial_accumulator_value"


class COptimizer(Sized):
    """surd_optimizer."""

    _fields_ = (
        *(("size", c_size_t), ("kind", c_int)),
        *((name, c_double) for name in (*_REALS.split(), "alpha")),
        *(("nesterov", c_int), ("centered", c_int)),
        *(("clip_value", c_double), ("clip_norm", c_double)),
        *(("no_decay", c_char_p), ("accumulate", c_int64)),
    )


class CSchedule(Sized):
    """surd_schedule."""

    _fields_ = (
        *(("size", c_size_t), ("name", c_char_p), ("warmup", c_int64), ("steps", c_int64)),
        *(("final", c_double), ("gamma", c_double), ("period", c_int64)),
    )


class Optimizer:
    """One of sgd, adam, adamw, adagrad and rmsprop, with PyTorch's settings and defaults.

    As in `Optimizer("adamw", lr=3e-4, betas=(0.9, 0.95))`. Each also takes `clip_value`,
    `clip_norm`, `accumulate`, which makes one update from that many batches, and `no_decay`,
    the patterns of parameters without weight decay.
    """

    def __init__(
        self,
        name: str = "adam",
        *,
        betas: tuple[float, float] | None = None,
        no_decay: Patterns | None = None,
        **settings: float,
    ) -> None:
        if betas is not None:
            settings["beta1"], settings["beta2"] = betas
        self._struct = COptimizer()
        check(_defaults(byref(self._struct), encode(name)))
        for setting, number in settings.items():
            check(_set(byref(self._struct), encode(setting), float(number)))
        self._struct.no_decay = patterns = encode_patterns(no_decay)
        self._name = name
        self._given: dict[str, Any] = settings | (
            {"no_decay": patterns.decode()} if patterns else {}
        )

    @property
    def name(self) -> str:
        return self._name

    @property
    def lr(self) -> float:
        return float(self._struct.lr)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Optimizer, **self._given), (self._name,)

    def __repr__(self) -> str:
        settings = ({"lr": self.lr} | self._given).items()
        return f"surd.Optimizer({self.name!r}, {', '.join(f'{k}={v!r}' for k, v in settings)})"


@dataclass(frozen=True)
class Schedule:
    """A factor for the learning rate, which rises for `warmup` steps and then decays.

    Args:
        name: "constant" or "warmup"; "linear" or "cosine", from 1 to `final`; or "step" or
            "exponential", by `gamma` every `period` steps.
        steps: Where "linear" and "cosine" end. By default, with the first call of `Trainer.train`.
    """

    name: str = "constant"
    _: KW_ONLY
    warmup: int = 0
    steps: int | None = None
    final: float = 0
    gamma: float | None = None
    period: int | None = None

    def __post_init__(self) -> None:
        if self.gamma == 0:
            raise located(ArgumentError, "a schedule's gamma must be above 0")
        trace, struct = Trace(), self._ending_at(0)._struct()
        trace.made(_schedule_factor(_step(trace.graph), byref(struct)))

    @property
    def _is_open(self) -> bool:
        return self.name in _ENDING and self.steps is None

    def _is_spent(self, step: int) -> bool:
        return self.name in _ENDING and self.final == 0 and step >= (self.steps or math.inf)

    def _ending_at(self, steps: int) -> Self:
        return replace(self, steps=max(steps, self.warmup + 1)) if self._is_open else self

    def _struct(self) -> CSchedule:
        counts = {n: whole(n, getattr(self, n) or 0) for n in ("warmup", "steps", "period")}
        return CSchedule(name=encode(self.name), final=self.final, gamma=self.gamma or 0, **counts)
