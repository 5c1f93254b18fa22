"""Applies an operator by name: to the current trace, or else at once."""

import ctypes
import functools
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from surd._arrays import Array, as_result, bindable, is_array
from surd._dtypes import NAMES, code_of
from surd._errors import DTypeError, located
from surd._function import FLOATS, NO_NUMBERS, Function
from surd._library import declare, encode
from surd._operand import TABLE, Operand
from surd._tracing import Trace, Traced, check_integer, thread
from surd._tree import tree_leaves, tree_map

_apply = declare("apply", c_int, c_void_p, c_char_p, c_size_t, c_void_p, c_size_t, c_void_p)
_apply_results = declare("apply_results", c_size_t, c_char_p, c_size_t, c_void_p)

# For any other parameter, a list stands for an array.
_TAKE_SEQUENCES = {
    *("shape", "axis", "axes", "sections", "pad_width", "kernel_size"),
    *("stride", "padding", "output_padding", "dilation"),
}
# These take part in promotion. For any other parameter, a NumPy scalar is just a number.
_TAKE_SCALARS = {
    *(
        "a",
        "b",
        "x",
        "y",
        "dy",
        "dz",
        "value",
        "values",
        "min",
        "max",
        "low",
        "high",
        "mean",
        "std",
    ),
    *("prediction", "target", "*operands", "indices", "key", "n"),
}
_TAKE_NO_ARRAY = {*_TAKE_SEQUENCES, "index", "parts", "dtype"}
_ARRAYS = {np.ndarray, Traced, Array}
_NONE, _VALUE, _BOOL, _INT, _UINT, _FLOAT, _TEXT, _LIST, _SLICE, _ELLIPSIS = range(10)


class _List(ctypes.Structure):
    _fields_ = (("items", c_void_p), ("count", c_size_t))


class _Payload(ctypes.Union):
    _fields_ = (
        ("value", c_void_p),
        ("integer", c_int64),
        ("unsigned", c_uint64),
        ("real", c_double),
        ("text", c_char_p),
        ("list", _List),
    )


class _Arg(ctypes.Structure):
    """surd_arg."""

    _anonymous_ = ("payload",)
    _fields_ = (("kind", c_int), ("keyword", c_char_p), ("payload", _Payload))


def _fill(trace: Trace, arg: _Arg, value: Any, kept: list[Any]) -> None:
    if value is None or value is ...:
        arg.kind = _NONE if value is None else _ELLIPSIS
    elif isinstance(value, str):
        arg.kind, arg.text = _TEXT, encode(value)
    elif is_array(value) or isinstance(value, complex):
        arg.kind, arg.value = _VALUE, trace.pointer(value)
    elif isinstance(value, float):
        arg.kind, arg.real = _FLOAT, value
    elif isinstance(value, int):
        is_large = check_integer(value) >= 1 << 63
        arg.kind = _BOOL if isinstance(value, bool) else _UINT if is_large else _INT
        arg.unsigned = value
    elif isinstance(value, slice | list | tuple):
        items = (value.start, value.stop, value.step) if isinstance(value, slice) else value
        arg.kind = _SLICE if isinstance(value, slice) else _LIST
        arg.list = _List(ctypes.addressof(_c_args(trace, items, kept)), len(items))
    else:
        raise located(DTypeError, f"no operator takes a {type(value).__name__}")


def _c_args(trace: Trace, values: Any, kept: list[Any]) -> "ctypes.Array[_Arg]":
    args = (_Arg * len(values))()
    kept.append(args)
    for arg, value in zip(args, values, strict=True):
        _fill(trace, arg, value, kept)
    return args


def _build(name: str, trace: Trace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    trace.locate()
    if name == "getitem" and len(args) == 2:
        args = (args[0], tuple(_as_data(trace, item) for item in args[1]))
    kept: list[Any] = []
    c_args = _c_args(trace, (*args, *kwargs.values()), kept)
    for index, keyword in enumerate(kwargs, start=len(args)):
        c_args[index].keyword = encode(keyword)
    declared, c_name = TABLE[name].results, name.encode()
    count = declared or _apply_results(c_name, len(c_args), c_args)
    results = (c_void_p * max(count, 1))()
    trace.check(_apply(trace.graph, c_name, len(c_args), c_args, count, results))
    values = tuple(trace.made(result) for result in results)
    return values[0] if declared == 1 else values


def _as_data(trace: Trace, item: Any) -> Any:
    """An integer input that the library can follow would get a plan for each of its values."""
    is_scalar = isinstance(item, Traced) and item.ndim == 0
    return _build("stop_gradient", trace, (item,), {}) if is_scalar else item


class _Eager(Function[..., Any]):
    """An operator outside any trace."""

    _numbers = NO_NUMBERS
    _takes_any_object = True
    _has_places = False  # its programs serve every line that calls it

    def _body(self, trace: Trace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._function(trace, args, kwargs)


class _EagerArithmetic(_Eager):
    """One that takes only tensors, so `x * rate` is one program for every rate."""

    _numbers = FLOATS


@functools.cache
def _eager(name: str) -> _Eager:
    only_tensors = {p for p, _ in TABLE[name].parameters} <= {"a", "b", "x", "y", "condition"}
    kind = _EagerArithmetic if only_tensors else _Eager
    return kind(functools.partial(_build, name), {})


def _plain(value: Any) -> Any:
    """With Python's numbers in place of NumPy's."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, slice):
        return slice(_plain(value.start), _plain(value.stop), _plain(value.step))
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def _index_item(item: Any) -> Any:
    if isinstance(item, list | tuple | range):
        return asarray(item) if len(item) else np.zeros(0, np.int64)
    return _plain(item) if isinstance(item, slice | np.integer) else item


def _prepared(parameter: str, value: Any) -> Any:
    """An argument in the form that the library takes for that parameter."""
    if type(value) in _ARRAYS and parameter not in _TAKE_NO_ARRAY:
        return value
    if parameter == "index":
        return tuple(map(_index_item, value if isinstance(value, tuple) else (value,)))
    if parameter in _TAKE_SEQUENCES:
        return _plain(value)
    if parameter == "parts":
        return [_prepared("x", part) for part in value]
    if parameter == "dtype" and value is not None:
        return NAMES[code_of(value)]
    if parameter in ("key", "n") and type(value) is int and not thread.trace:
        return np.uint64(check_integer(value) % (1 << 64))  # one program for all of them
    if isinstance(value, list | tuple | range):
        return asarray(value)
    return (
        value.item() if isinstance(value, np.generic) and parameter not in _TAKE_SCALARS else value
    )


def apply(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """The operator of that name, on traced values, arrays or numbers."""
    parameters = TABLE[name].parameters or (("", ""),)
    args = tuple(
        _prepared(parameters[min(index, len(parameters) - 1)][0], value)
        for index, value in enumerate(args)
    )
    kwargs = {keyword: _prepared(keyword, value) for keyword, value in kwargs.items()}
    if trace := thread.trace:
        return _build(name, trace, args, kwargs)
    return _eager(name)(*args, **kwargs)


def asarray(value: Any, /, dtype: Any = None) -> Any:
    """An array from any array, a number, or nested lists of them, which may hold traced values.

    During a trace the result is a traced value, which other traced values can index.
    """
    if isinstance(value, list | tuple) and any(isinstance(x, Operand) for x in tree_leaves(value)):
        parts = value if dtype is None else tree_map(lambda x: asarray(x, dtype), value)
        value = apply("stack", parts)
    elif not is_array(value):
        plain = "float64" if dtype is not None and NAMES[code_of(dtype)] == "bfloat16" else dtype
        value = np.asarray(value, plain)
    if trace := thread.trace:
        trace.locate()
        value = trace.lift(value)
    else:
        value = bindable(value)
        if isinstance(value, Array) and as_result(value) is not value:
            value = np.asarray(value)
    is_done = dtype is None or code_of(dtype) == code_of(value.dtype)
    return value if is_done else apply("astype", value, dtype)
