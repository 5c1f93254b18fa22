"""A surd_trainer, for one kind of batch. Any number of them can share a store."""

from collections.abc import Mapping
from ctypes import (
    Structure,
    addressof,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)

from surd import _ranks
from surd._arrays import Array, device_put
from surd._batches import Batches
from surd._errors import BadNameError, located
from surd._handles import Handle, Sized
from surd._library import check, declare, encode
from surd._optimizers import Optimizer, Schedule
from surd._programs import c_options
from surd._state import Store
from surd._tracing import Trace, Traced

_P = c_void_p
_new = declare("trainer_new", _P, _P, _P, _P, slow=True)
_free = declare("trainer_free", None, _P)
_distribute = declare("trainer_distribute", c_int, _P, _P, slow=True)
_bind = declare("trainer_bind", c_int, _P, c_char_p, _P)
_bind_batch = declare("trainer_bind_batch", c_int, _P, _P)
_step = declare("trainer_step", c_int, _P, slow=True)
_flush = declare("trainer_flush", c_int, _P, slow=True)
_evaluate = declare("trainer_evaluate", c_int, _P, slow=True)
_metric = declare("trainer_metric", c_double, _P, c_char_p)
_steps = declare("trainer_steps", c_int64, _P)
_set_lr = declare("trainer_set_lr", c_int, _P, c_double)


class _Metric(Structure):
    _fields_ = (("name", c_char_p), ("value", _P))


class _Options(Sized):
    """surd_trainer_options."""

    _fields_ = (
        *(("size", c_size_t), ("optimizer", _P), ("schedule", _P), ("metrics", _P)),
        *(("metric_count", c_size_t), ("weight", _P), ("compile", _P)),
    )


class Stepper(Handle):
    """`values` has the loss first, and then the metrics."""

    def __init__(
        self,
        trace: Trace,
        values: Mapping[str, Traced],
        store: Store,
        optimizer: Optimizer,
        schedule: Schedule,
    ) -> None:
        in_history = {"epoch", "step", *(f"val_{name}" for name in values)}
        if taken := in_history & values.keys():
            raise located(
                BadNameError, f"a metric cannot be called {min(taken)!r}; train gives that"
            )
        self._device = trace.options["device"]
        self._names = {name: encode(name) for name in values}
        pairs = [_Metric(self._names[name], value._value) for name, value in values.items()]
        metrics = (_Metric * (len(pairs) - 1))(*pairs[1:])
        factor, settings = schedule._struct(), c_options(trace.options)
        options = _Options(
            optimizer=addressof(optimizer._struct),
            schedule=addressof(factor),
            metrics=addressof(metrics),
            metric_count=len(values) - 1,
            compile=addressof(settings),
        )
        super().__init__(_new(values["loss"]._value, store, byref(options)), _free)
        if _ranks.group():
            check(_distribute(self, _ranks.group()))

    def bind(self, tensors: Mapping[str, Array]) -> None:
        for name, tensor in tensors.items():
            here = tensor if tensor.device == self._device else device_put(tensor, self._device)
            check(_bind(self, encode(name), here._address()))

    def bind_batch(self, batches: Batches) -> None:
        if batches.has_data:
            check(_bind_batch(self, batches))

    def run(self, *, trains: bool) -> dict[str, float]:
        """A step or an evaluation, and its loss and metrics."""
        check(_step(self) if trains else _evaluate(self))
        return {name: _metric(self, encoded) for name, encoded in self._names.items()}

    def flush(self) -> None:
        check(_flush(self))

    def steps(self) -> int:
        return int(_steps(self))

    def set_lr(self, lr: float) -> None:
        check(_set_lr(self, lr))
