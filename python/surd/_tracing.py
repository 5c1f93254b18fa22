"""Tracing: running a Python function on stand-ins for its arrays, to build a graph.

A thread has one current trace. Transforms that are called during it add to the same graph.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p
from typing import Any, NoReturn, Self

import numpy as np

from surd._arrays import Array, bindable, host_bits, is_array
from surd._dtypes import CODES, NAMES, shown_dtype
from surd._errors import (
    ArgumentError,
    DTypeError,
    Error,
    LeakedValueError,
    TracedValueError,
    located,
    traced_places,
    user_place,
)
from surd._library import checked, declare, encode, extents, last_error
from surd._operand import Operand

_graph_new = declare("graph_new", c_void_p)
_recover = declare("graph_recover", c_int, c_void_p)
_set_place = declare("graph_set_place", c_int, c_void_p, c_char_p)
_input = declare("input_sized", c_void_p, c_void_p, c_char_p, c_int, c_int, c_void_p)
_constant = declare("constant", c_void_p, c_void_p, c_int, c_int, c_void_p, c_char_p)
_float = declare("float", c_void_p, c_void_p, c_double)
_int = declare("int", c_void_p, c_void_p, c_int64)
_weak = declare("weak", c_void_p, c_void_p)
_size = declare("size", c_void_p, c_void_p, c_int)
_value_dtype = declare("value_dtype", c_int, c_void_p)
_value_rank = declare("value_rank", c_int, c_void_p)
_value_dim = declare("value_dim", c_int64, c_void_p, c_int)
_value_shape = declare("value_shape", c_char_p, c_void_p)

_MOST_SETTINGS = 16  # so short an array may hold axes, pads or scales, which must be constants


class _Thread(threading.local):
    trace: "Trace | None" = None


thread = _Thread()


class Traced(Operand):
    """Stands for an array while a function is traced. It has a shape and a dtype, but no elements.

    It has Python's operators and indexing. Any operator of surd's is a method too.
    """

    __slots__ = ("_place", "_trace", "_value")

    def __init__(self, trace: "Trace", value: int) -> None:
        self._trace = trace  # which keeps the graph, so even a leaked value points at something
        self._value = value
        self._place = trace.place

    @property
    def _code(self) -> int:
        return int(_value_dtype(self._value))

    @property
    def _extents(self) -> tuple[int, ...]:
        """The shape, with -1 for what is symbolic."""
        return tuple(_value_dim(self._value, axis) for axis in range(self.ndim))

    @property
    def ndim(self) -> int:
        return int(_value_rank(self._value))

    @property
    def shape(self) -> tuple[Any, ...]:
        """Plain integers. An extent that is not known until the run is a traced integer."""
        return tuple(
            extent if extent >= 0 else self._trace.made(_size(self._trace.pointer(self), axis))
            for axis, extent in enumerate(self._extents)
        )

    @property
    def dtype(self) -> Any:
        """NumPy's dtype; for bfloat16 without ml_dtypes, its name."""
        return shown_dtype(self._code)

    def __repr__(self) -> str:
        extents = self._extents
        shape = _value_shape(self._value).decode() if -1 in extents else extents
        return f"Traced({NAMES[self._code]} {shape}, from {self._place})"

    def _refusal(self, what: str, advice: str) -> Error:
        if thread.trace is not self._trace:
            return leak(self)
        return located(
            TracedValueError,
            f"{what} needs the elements of {self!r}, but a function is traced before there are "
            f"any. {advice} An argument that static_argnums or static_argnames lists stays plain.",
        )

    def __bool__(self) -> bool:
        raise self._refusal(
            "`if`, `while`, `and`, `or` or `not`",
            "Choose with surd.where(condition, a, b), and join conditions with &, | and ~.",
        )

    def __int__(self) -> int:
        raise self._refusal("int()", "Cast with .astype(int).")

    def __float__(self) -> float:
        raise self._refusal(
            "float(), or the math module,", "Use surd's operators, or .astype(float)."
        )

    def __index__(self) -> int:
        raise self._refusal(
            "A Python integer", "To index a NumPy array, write surd.asarray(array)[i]."
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise self._refusal(
            "A NumPy array",
            "Use surd's operators; surd.asarray takes a list of traced values, or an array that "
            "one is to index.",
        )

    def item(self) -> NoReturn:
        raise self._refusal("item()", "Return the value instead.")

    def tolist(self) -> NoReturn:
        raise self._refusal("tolist()", "Return the value instead.")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise self._refusal("pickle", "Return the value instead.")


class Trace:
    """A surd_graph that is being built. Within `with`, it is the thread's current trace.

    A fleeting one serves a single call. Arrays that it meets become inputs rather than constants,
    so that the next call can use the same program on other elements.
    """

    _free = declare("graph_free", None, c_void_p)
    graph = 0

    def __init__(self, *, has_places: bool = True, is_fleeting: bool = False) -> None:
        self.graph = checked(_graph_new())
        self.is_fleeting = is_fleeting
        self.place = ""
        self.places: list[str] = []
        self.output_count = 0
        self.options: dict[str, Any] = {}  # what the functions in it were compiled with
        # What gives the array for each input or state that is no argument, at each call.
        self.suppliers: dict[str, Callable[[], Any]] = {}
        self._has_places = has_places
        self._constants: dict[tuple[int, tuple[int, ...], bytes], Traced] = {}
        self._input_types: list[tuple[int, tuple[int, ...]]] = []
        self._outer: Trace | None = None

    def __del__(self) -> None:
        self._free(self.graph)

    def __enter__(self) -> Self:
        self._outer, thread.trace = thread.trace, self
        self.locate()
        return self

    def __exit__(self, *exception: object) -> None:
        thread.trace, self._outer = self._outer, None
        self._constants.clear()

    def locate(self) -> None:
        """Marks the nodes that follow with the user's line."""
        if (place := user_place()) != self.place:
            self.place = place
            self.places.append(place)
            if self._has_places:
                traced_places.add(place)
                _set_place(self.graph, encode(place))  # a failure stays with the graph

    def failure(self) -> Error:
        """The exception for a call on the graph that failed. The graph goes on if it can."""
        error = last_error()
        if _recover(self.graph):
            error.add_note("Nothing more can be traced in this call.")
        return error

    def check(self, status: int) -> None:
        if status:
            raise self.failure()

    def made(self, value: int | None) -> Traced:
        """The result of a C function that gives a surd_value."""
        if not value:
            raise self.failure()
        return Traced(self, value)

    def input(self, name: str, code: int, shape: Sequence[int], *, weak: bool = False) -> Traced:
        value = _input(self.graph, encode(name), code, len(shape), extents(shape))
        self._input_types.append((code, tuple(shape)))
        return self.made(_weak(value) if weak else value)

    def input_types(self) -> Hashable:
        return tuple(self._input_types)

    def supplied(
        self, code: int, shape: Sequence[int], supply: Callable[[], Any], *, weak: bool = False
    ) -> Traced:
        """An input that gets its array from `supply`."""
        name = f"array {len(self._input_types)}"
        self.suppliers[name] = supply
        return self.input(name, code, shape, weak=weak)

    def pointer(self, value: Any) -> int:
        """The surd_value for what `lift` takes."""
        return self.lift(value)._value

    def lift(self, value: Any) -> Traced:
        """A traced value as it is, a Python number as a weak literal, an array as a constant."""
        if isinstance(value, Traced):
            if value._trace is not self or thread.trace is not self:
                raise leak(value)
            return value
        if is_array(value) or isinstance(value, bool | complex):
            return self._constant(bindable(value))
        if isinstance(value, float):
            return self.made(_float(self.graph, value))
        if isinstance(value, int):
            if check_integer(value) < 1 << 63:
                return self.made(_int(self.graph, value))
            return self.made(_weak(self.pointer(np.uint64(value))))
        raise located(DTypeError, f"expected an array or a number, not {type(value).__name__}")

    def _constant(self, array: Any) -> Traced:
        is_ours = isinstance(array, Array)
        code = array._describe()[0] if is_ours else CODES[array.dtype]
        # By the contents, since the array may be changed between two uses.
        key = (code, array.shape, (host_bits(array) if is_ours else array).tobytes())
        if key in self._constants:
            return self._constants[key]
        if self.is_fleeting and not is_ours and array.size > _MOST_SETTINGS:
            copy = np.frombuffer(key[2], array.dtype).reshape(array.shape)
            made = self.supplied(code, array.shape, lambda: copy)
        else:
            made = self.made(_constant(self.graph, code, array.ndim, extents(array.shape), key[2]))
        return self._constants.setdefault(key, made)

    def adopt_options(self, options: dict[str, Any]) -> None:
        """All the functions in a trace become one program, so they must agree."""
        for name, value in options.items():
            if self.options.setdefault(name, value) != value:
                raise located(
                    ArgumentError,
                    f"a function with {name}={value!r} is called within one that has "
                    f"{name}={self.options[name]!r}, but they become one program",
                )


def check_integer(number: int) -> int:
    if not -(1 << 63) <= number < 1 << 64:
        raise OverflowError(f"{user_place()}: an integer does not fit in 64 bits")
    return number


def leak(value: Traced) -> Error:
    return located(
        LeakedValueError,
        f"{value!r} is used outside the call, or the thread, that traced it. Return it from the "
        "function rather than storing it.",
    )
