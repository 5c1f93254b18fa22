"""Parameters and other state: declaring them in a trace, and the store of their tensors."""

import weakref
from collections.abc import Hashable, Mapping, Sequence
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surd._apply import apply, asarray
from surd._arrays import Array, as_tensor
from surd._dtypes import NAMES, code_of
from surd._errors import ArgumentError, BadNameError, located
from surd._handles import Handle, borrowed, listed, whole
from surd._library import check, declare, encode, extents, find_device
from surd._tracing import Trace, Traced, thread

RESERVED = "surd."
NONE, INPUT, STATE, PARAM, FROZEN = range(5)  # surd_role

_P = c_void_p
_store_new = declare("store_new", _P, _P, c_uint64)
_store_free = declare("store_free", None, _P)
_store_name = declare("store_name", c_char_p, _P, c_size_t)
_store_get = declare("store_get", _P, _P, c_char_p)
_store_set = declare("store_set", c_int, _P, c_char_p, _P, slow=True)
_store_init = declare("store_init", c_int, _P, _P, slow=True)
_graph_input = declare("graph_input", c_char_p, _P, c_size_t)
_graph_role = declare("graph_role", c_int, _P, c_char_p)
_graph_find = declare("graph_find", _P, _P, c_char_p)
_param_sized = declare("param_sized", _P, _P, c_char_p, c_int, c_int, _P, c_char_p, c_double)
_param_from = declare("param_from", _P, c_char_p, _P)
_state_from = declare("state_from", _P, c_char_p, _P)
_update = declare("update", c_int, _P, _P)
_freeze = declare("freeze", c_int, _P, c_char_p)


class Store(Handle):
    """A surd_store."""

    def __init__(self, device: str = "cpu", seed: int = 0) -> None:
        self.device, self.seed = device, whole("seed", seed, most=(1 << 64) - 1)
        super().__init__(_store_new(find_device(device), self.seed), _store_free)

    def names(self) -> list[str]:
        return listed(_store_name, self)

    def get(self, name: str) -> Array | None:
        """The store's own tensor."""
        tensor = _store_get(self, encode(name))
        return borrowed(tensor) if tensor else None

    def __getitem__(self, name: str) -> Array:
        tensor = self.get(name)
        if tensor is None:
            raise located(BadNameError, f"there is no {name!r}")
        return tensor

    def __setitem__(self, name: str, array: Any) -> None:
        tensor = as_tensor(array)
        check(_store_set(self, encode(name), tensor._address()))

    def init(self, trace: Trace) -> None:
        check(_store_init(self, trace.graph))


def role(trace: Trace, name: str) -> int:
    return int(_graph_role(trace.graph, encode(name)))


def find(trace: Trace, name: str) -> Traced:
    return trace.made(_graph_find(trace.graph, encode(name)))


def graph_inputs(trace: Trace) -> list[str]:
    """Its inputs, state and parameters."""
    return listed(_graph_input, trace.graph)


def graph_state(trace: Trace) -> list[str]:
    return [name for name in graph_inputs(trace) if role(trace, name) != INPUT]


def declare_param(
    trace: Trace, name: str, code: int, shape: Sequence[int], init: str | None, scale: float = 1
) -> Traced:
    how = None if init is None else encode(init)
    return trace.made(
        _param_sized(trace.graph, encode(name), code, len(shape), extents(shape), how, scale)
    )


def declare_like(trace: Trace, name: str, tensor: Array) -> Traced:
    """A parameter whose elements a store has."""
    return declare_param(trace, name, tensor._describe()[0], tensor.shape, "zeros")


def freeze(trace: Trace, patterns: bytes) -> None:
    trace.check(_freeze(trace.graph, patterns))


def freeze_one(trace: Trace, name: str) -> None:
    if role(trace, name) == PARAM:  # a pattern cannot hold a comma
        freeze(trace, encode("".join("?" if c == "," else f"\\{c}" for c in name)))


@dataclass
class Notes:
    """What is known of a trace beyond its graph."""

    has_store: bool = False  # it is a trainer's
    declared: set[str] = field(default_factory=set)  # by param and state
    owners: dict[str, object] = field(default_factory=dict)  # of imported models' weights
    models: dict[Hashable, Any] = field(default_factory=dict)  # those imported, by their keys
    kept: Mapping[Hashable, set[str]] = field(default_factory=dict)  # see _loaded.py
    warnings: list[str] = field(default_factory=list)


_notes: "weakref.WeakKeyDictionary[Trace, Notes]" = weakref.WeakKeyDictionary()


def notes_on(trace: Trace) -> Notes:
    return _notes.setdefault(trace, Notes())


def _trainers_trace(caller: str) -> Trace:
    trace = thread.trace
    if trace is None or not notes_on(trace).has_store:
        raise located(
            ArgumentError,
            f"surd.{caller} works only in a Trainer's loss, or a function given to its predict, "
            "since the trainer keeps the tensors. Elsewhere, pass the array as an argument.",
        )
    trace.locate()
    return trace


def _extents(shape: int | Sequence[int]) -> tuple[int, ...]:
    listing: Any = shape if isinstance(shape, Sequence) else (shape,)
    return tuple(whole("a shape", extent) for extent in listing)


def _declared_before(trace: Trace, name: str, shape: Any, dtype: Any) -> Traced | None:
    if name not in notes_on(trace).declared:
        notes_on(trace).declared.add(name)
        return None
    old = find(trace, name)
    fits = shape is None or _extents(shape) == old.shape
    if fits and (dtype is None or code_of(dtype) == old._code):
        return old
    problem = f"{name!r} is {NAMES[old._code]} {old.shape} already; give this one another name"
    raise located(BadNameError, problem)


def _initial(trace: Trace, init: Any, shape: Any, scale: float, dtype: Any) -> int:
    is_plain = isinstance(init, int | float | list | tuple)
    value = trace.lift(asarray(init, "float32" if dtype is None and is_plain else dtype))
    value = value if scale == 1 else value * scale
    return trace.pointer(value if shape is None else apply("broadcast_to", value, _extents(shape)))


def param(
    name: str,
    shape: int | Sequence[int] | None = None,
    init: Any = None,
    *,
    scale: float = 1,
    dtype: Any = None,
    trainable: bool = True,
) -> Any:
    """Declares a parameter inside a Trainer's loss. The same name again gives the same parameter.

    Args:
        name: What checkpoints and `Trainer.params` call it.
        init: "zeros", "ones", "normal", "uniform", "he", "he_uniform", "xavier" or "xavier_normal";
            by default zeros for a vector, and else xavier. Or a number or an array, which makes
            `shape` optional.
        scale: Multiplies the initial values.
        dtype: By default that of an array `init`, and else float32.
    """
    trace = _trainers_trace("param")
    if (old := _declared_before(trace, name, shape, dtype)) is not None:
        return old
    if init is not None and not isinstance(init, str):
        value = trace.made(_param_from(encode(name), _initial(trace, init, shape, scale, dtype)))
    elif shape is None:
        raise located(ArgumentError, f"the parameter {name!r} needs a shape, or an array as init")
    else:
        code = code_of("float32" if dtype is None else dtype)
        value = declare_param(trace, name, code, _extents(shape), init, scale)
    if not trainable:
        freeze_one(trace, name)
    return value


def state(
    name: str,
    shape: int | Sequence[int] | None = None,
    init: Any = "zeros",
    *,
    scale: float = 1,
    dtype: Any = None,
) -> Any:
    """Declares state that optimizers leave alone, such as batch norm's running mean.

    `init` is "zeros", "ones", a number or an array. The rest is as for `param`.
    """
    trace = _trainers_trace("state")
    if (old := _declared_before(trace, name, shape, dtype)) is not None:
        return old
    if isinstance(init, str):
        if init not in ("zeros", "ones"):
            raise located(ArgumentError, f"state starts as zeros, ones or an array, not {init!r}")
        init = np.float32(init == "ones")
    return trace.made(_state_from(encode(name), _initial(trace, init, shape, scale, dtype)))


def update(state: Any, value: Any) -> None:
    """Has each step of training leave `value` in `state`. The whole step reads the old value."""
    trace = _trainers_trace("update")
    trace.check(_update(trace.pointer(state), trace.pointer(value)))
