"""What traced values and arrays on a device share: operators, methods and NumPy's protocols."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surd._errors import DTypeError, located
from surd._library import declare
from surd._table import OTHER_NAMES, operators

TABLE = {op.name: op for op in operators(declare("op_at", None))}


def _apply(name: str, /, *args: Any, **kwargs: Any) -> Any:
    from surd._apply import apply  # which needs this module's subclasses

    return apply(name, *args, **kwargs)


def _is_operand(other: Any) -> bool:
    is_plain = isinstance(other, Operand | int | float | complex | list | tuple)
    return is_plain or hasattr(other, "__array__") or hasattr(other, "__dlpack__")


def _unary(name: str) -> Callable[[Any], Any]:
    return lambda self: _apply(name, self)


def _binary(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _apply(name, self, other) if _is_operand(other) else NotImplemented


def _reflected(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _apply(name, other, self) if _is_operand(other) else NotImplemented


def _refuse_numpy(name: str, advice: str) -> Exception:
    return located(DTypeError, f"np.{name} cannot take a value of surd's: {advice}")


def _operator_for(name: str) -> str:
    found = OTHER_NAMES.get(name, name)
    if found not in TABLE:
        raise _refuse_numpy(name, "surd has no such operator; build it from those that it has")
    return found


class Operand:
    """Any operator whose first parameter is a tensor is a method too, as in `x.sum(axis=0)`."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    @property
    def shape(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @property
    def dtype(self) -> Any:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:  # noqa: N802
        """The axes in reverse order."""
        return _apply("transpose", self)

    @property
    def mT(self) -> Any:  # noqa: N802
        """The last two axes swapped."""
        return _apply("swapaxes", self, -1, -2)

    def reshape(self, *shape: Any) -> Any:
        """The same elements in row-major order. One dimension may be -1."""
        return _apply("reshape", self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        """The axes in the given order, or reversed."""
        return _apply("transpose", self, axes[0] if len(axes) == 1 else axes or None)

    def ravel(self) -> Any:
        """All the elements as a vector."""
        return self.reshape(-1)

    def copy(self) -> Any:
        """The same elements."""
        return _apply("getitem", self, ...)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _METHODS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return functools.partial(_apply, _METHODS[name], self)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_METHODS})

    def __len__(self) -> int:
        if not self.shape:
            raise located(DTypeError, "a scalar has no length, and cannot be iterated")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return _apply("getitem", self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        raise located(
            DTypeError,
            "surd's values never change; make a new one with surd.where, surd.scatter_add or "
            "surd.concat",
        )

    def __pos__(self) -> Any:
        return self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _binary("floor_div"), _reflected("floor_div")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")

    def __array_ufunc__(self, ufunc: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        if "out" in kwargs:
            raise _refuse_numpy(name, "it would write to an array; for `a += b` write `a = a + b`")
        if method != "__call__":
            raise _refuse_numpy(f"{name}.{method}", "use surd's operators")
        return _apply(_operator_for(name), *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if getattr(np, name, None) is not function:
            module = function.__module__.removeprefix("numpy.")
            raise _refuse_numpy(f"{module}.{name}", "use surd's operators")
        if name in _NUMPY_SPECIALS:
            return _NUMPY_SPECIALS[name](*args, **kwargs)
        return _apply(_operator_for(name), *args, **kwargs)


def _size(a: Operand, axis: int | None = None) -> Any:
    return a.size if axis is None else a.shape[axis]


_METHODS = {
    name: found
    for name, found in [*((name, name) for name in TABLE), *OTHER_NAMES.items()]
    if TABLE[found].parameters and TABLE[found].parameters[0][0] in ("x", "a")
}
_NUMPY_SPECIALS: dict[str, Callable[..., Any]] = {
    "shape": operator.attrgetter("shape"),
    "ndim": operator.attrgetter("ndim"),
    "size": _size,
    "ravel": Operand.ravel,
    "copy": Operand.copy,
}
