"""Least squares and L-BFGS on Python functions, and what they find."""

import math
from collections.abc import Callable, Mapping, Sequence
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
    pointer,
)
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from surd._apply import asarray
from surd._arguments import Arguments, is_listing, named_leaves, positional_parameters
from surd._arrays import as_tensor
from surd._errors import ArgumentError, DTypeError, NoSolutionError, NotFiniteError, located
from surd._handles import Handle, Sized, compile_options, host_copy, whole
from surd._library import COptions, declare, encode, last_error
from surd._programs import c_options
from surd._state import INPUT, Store, declare_like, freeze_one, role
from surd._tracing import Trace, thread
from surd._tree import unflatten

Bounds = Mapping[str, tuple[float | None, float | None]]
S = TypeVar("S", bound="Solution")

_P = c_void_p
_least_squares = declare("least_squares", c_int, _P, _P, _P, _P, slow=True)
_lbfgs = declare("lbfgs", c_int, _P, _P, _P, _P, slow=True)
_solution_free = declare("solution_free", None, _P)
_STOPS = ("converged", "iterations", "stalled", "undetermined", "not_finite")
_STANDINGS = ("free", "at_lower", "at_upper", "fixed", "undetermined")
_MOST_SHOWN = 24


class _CSolution(Structure):
    _fields_ = (
        *(("stop", c_int), ("message", c_char_p), ("iterations", c_int64)),
        *(("evaluations", c_int64), ("loss", c_double), ("rows", c_int64)),
        *(("degrees_of_freedom", c_int64), ("bad_row", c_int64), ("rss", c_double)),
        *(("count", c_size_t), ("names", POINTER(c_char_p)), ("values", POINTER(c_double))),
        ("standings", POINTER(c_int)),
        *((name, POINTER(c_double)) for name in ("errors", "margins", "correlations")),
    )


class _Bound(Structure):
    _fields_ = (("name", c_char_p), ("lower", c_double), ("upper", c_double))


class SquaresOptions(Sized):
    """surd_least_squares_options."""

    _fields_ = (
        *(("size", c_size_t), ("bounds", POINTER(_Bound)), ("bound_count", c_size_t)),
        *(("sigma", _P), ("absolute_sigma", c_int), ("loss", c_char_p), ("loss_scale", c_double)),
        *(("tolerance", c_double), ("max_iterations", c_int64), ("single_search", c_int)),
        ("compile", POINTER(COptions)),
    )


class _LbfgsOptions(Sized):
    _fields_ = (
        *(("size", c_size_t), ("history", c_int), ("tolerance", c_double)),
        *(("max_iterations", c_int64), ("compile", POINTER(COptions))),
    )


class Solution:
    """What a solver found.

    Attributes:
        values: The parameters, as a tree like the start.
        loss: What was minimised; for least squares, the sum of the squares or of the robust loss.
        stop: "converged". In an exception it is "iterations", "stalled", "undetermined" or
            "not_finite".
        message, iterations, evaluations: Why it stopped, its steps, and its passes over the data.
        errors, margins: Trees of the standard errors, and of how far a 95% interval reaches to
            either side; NaN for what is not free. These and the rest are for least squares.
        names, standings: For each element, its name, and "free", "fixed", "at_lower" or "at_upper".
        correlations, covariance: Matrices in the order of `names`.
        rss, residual_std, rows, degrees_of_freedom: Of the residuals, after dividing them by sigma.
    """

    def __init__(self, found: _CSolution, values: Mapping[str, Any], skeleton: Any) -> None:
        self.stop, self.message = _STOPS[found.stop], str(found.message, errors="replace")
        self.iterations: int = found.iterations
        self.evaluations: int = found.evaluations
        self.loss: float = found.loss
        self.rss: float = found.rss
        self.rows: int = found.rows
        self.degrees_of_freedom: int = found.degrees_of_freedom
        freedom = self.degrees_of_freedom
        self.residual_std = float(np.sqrt(self.rss / freedom)) if freedom > 0 else np.nan
        count = found.count
        self.names: list[str] = [name.decode(errors="replace") for name in found.names[:count]]
        self.standings = {n: _STANDINGS[found.standings[i]] for i, n in enumerate(self.names)}
        self._values, self._errors, self._margins = (
            np.array(numbers[:count]) for numbers in (found.values, found.errors, found.margins)
        )
        self.correlations = np.array(found.correlations[: count * count]).reshape(count, count)
        self.values = unflatten(skeleton, [value[()] for value in values.values()])
        self.errors = unflatten(skeleton, self._split(self._errors, values))
        self.margins = unflatten(skeleton, self._split(self._margins, values))

    def _split(self, numbers: NDArray[Any], values: Mapping[str, Any]) -> list[Any]:
        """A parameter that has no effect has no entries."""
        parts, at = [], 0
        for name, value in values.items():
            is_next = at < len(numbers) and f"{self.names[at]}[".startswith(f"{name}[")
            size = value.size if is_next else 0
            own = numbers[at : at + size] if is_next else np.nan
            parts.append(np.broadcast_to(own, value.size).reshape(value.shape)[()])
            at += size
        return parts

    @property
    def covariance(self) -> NDArray[np.float64]:
        return np.asarray(self.correlations * np.outer(self._errors, self._errors))

    def __getitem__(self, key: Any) -> Any:
        """Short for `values[key]`."""
        return self.values[key]

    def _row(self, index: int, width: int) -> str:
        name, value, margin = self.names[index], self._values[index], self._margins[index]
        start = f"{name:{width}} {value:15.7g}  "
        if math.isnan(margin):
            return start + f"{self.standings[name].replace('free', 'unknown'):>14}"
        return start + f"{self._errors[index]:14.4g}  {value - margin:.7g} to {value + margin:.7g}"

    def __repr__(self) -> str:
        outcome = f"{self.message} (iterations: {self.iterations})"
        if not self.names:
            return f"<surd.Solution with loss {self.loss:.7g}: {outcome}>"
        shown = self.names[:_MOST_SHOWN]
        width = max(map(len, ["parameter", *shown]))
        return "\n".join([
            f"{'parameter':{width}} {'value':>15}  standard error  95% interval",
            *(self._row(index, width) for index in range(len(shown))),
            *(["..."] if self.names != shown else []),
            f"{self.rows} rows, {self.degrees_of_freedom} degrees of freedom, "
            f"residual sum of squares {self.rss:.7g}",
            outcome,
        ])  # fmt: skip


class Problem:
    """A graph and a store, on their way to a solver."""

    def __init__(self, caller: str, options: Mapping[str, Any]) -> None:
        if thread.trace:
            raise located(DTypeError, f"{caller} runs at once, so it cannot be part of a trace")
        self.trace = Trace()
        self.trace.adopt_options({"device": "cpu"} | compile_options(caller, options))
        self.store = Store(self.trace.options["device"])

    def data(self, name: str, array: Any) -> Any:
        self.store[name] = tensor = as_tensor(array)
        return self.trace.input(name, tensor._describe()[0], tensor.shape)

    def parameter(self, name: str, start: Any) -> Any:
        self.store[name] = start
        return declare_like(self.trace, name, self.store[name])

    def call(self, function: Any, starts: Mapping[str, Any], skeleton: Any, args: Any) -> int:
        """The surd_value of `function(parameters, *args)`."""
        names = [f"{p.name} (an argument)" for p in positional_parameters(function)[1:]]
        arguments = Arguments(names, args if isinstance(args, tuple) else (args,), {})
        for name, tensor in arguments.tensors.items():
            self.store[name] = tensor
        with self.trace as trace:
            leaves = [self.parameter(name, start) for name, start in starts.items()]
            result = function(unflatten(skeleton, leaves), *arguments.declare(trace)[0])
            return trace.pointer(asarray(result) if isinstance(result, list) else result)

    def solve(
        self,
        solver: Callable[[Any, Any, Any], int],
        options: SquaresOptions | _LbfgsOptions,
        result: Callable[[_CSolution], S],
    ) -> S:
        """Calls solver(store, options, &solution). An exception carries the best point."""
        for name, supply in self.trace.suppliers.items():  # an imported model's weights
            if role(self.trace, name) != INPUT:
                self.store[name] = supply()
                freeze_one(self.trace, name)
        options.compile = pointer(c_options(self.trace.options))
        found = c_void_p()
        error = last_error() if solver(self.store, byref(options), byref(found)) else None
        if error and not found:
            raise error
        handle = Handle(found.value, _solution_free)
        solution = result(_CSolution.from_address(handle.address))
        if isinstance(error, NoSolutionError | NotFiniteError):
            error.solution = solution
            shown = list(zip(solution.names, solution._values, strict=True))[:_MOST_SHOWN]
            point = ", ".join(f"{name}={value:.7g}" for name, value in shown) or "elsewhere"
            error.add_note(f"It ended at {point}. The exception's `solution` has that point.")
        if error:
            raise error
        return solution

    def values(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: host_copy(self.store[name]) for name in names}


def _positive(name: str, number: float | None) -> float:
    if number is not None and not number > 0:
        raise located(ArgumentError, f"{name} takes a number above 0, not {number!r}")
    return number or 0


def _count(name: str, number: int | None) -> int:
    return 0 if number is None else whole(name, number, 1, (1 << 31) - 1)


def limits(bound: tuple[float | None, float | None]) -> tuple[float, float]:
    lower, upper = bound
    return (-math.inf if lower is None else lower), (math.inf if upper is None else upper)


def squares_options(
    bounds: Bounds,
    absolute_sigma: bool,
    loss: str,
    loss_scale: float | None,
    tolerance: float | None,
    max_iterations: int | None,
    single_search: bool,
) -> SquaresOptions:
    if loss_scale is not None and loss in ("squared", "linear"):
        raise located(ArgumentError, 'loss_scale needs the loss "huber", "soft_l1" or "cauchy"')
    return SquaresOptions(
        bounds=(_Bound * len(bounds))(*(_Bound(encode(n), *limits(b)) for n, b in bounds.items())),
        bound_count=len(bounds),
        absolute_sigma=bool(absolute_sigma),
        loss=encode("squared" if loss == "linear" else loss),
        loss_scale=_positive("loss_scale", loss_scale),
        tolerance=_positive("tolerance", tolerance),
        max_iterations=_count("max_iterations", max_iterations),
        single_search=bool(single_search),
    )


def _starts(tree: Any, keeps_float32: bool) -> tuple[dict[str, Any], Any]:
    leaves, skeleton = named_leaves(np.array(tree) if is_listing(tree) else tree, "x")
    arrays = {name: np.asarray(leaf) for name, leaf in leaves.items()}
    return {
        name: array if keeps_float32 and array.dtype == np.float32 else as_float64(name, array)
        for name, array in arrays.items()
    }, skeleton


def as_float64(name: str, values: Any) -> NDArray[np.float64]:
    array = np.asanyarray(values)
    if array.dtype.kind in "cSUmM" or hasattr(array, "mask"):
        kind = "a masked array" if hasattr(array, "mask") else array.dtype
        raise located(DTypeError, f"{name!r} must hold real numbers, but is {kind}")
    return np.asarray(array, np.float64)


def least_squares(
    residuals: Callable[..., Any],
    x0: Any,
    args: tuple[Any, ...] = (),
    *,
    bounds: Bounds | None = None,
    loss: str = "squared",
    loss_scale: float | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    single_search: bool = False,
    **options: Any,
) -> Solution:
    """Minimises the sum of the squares of `residuals(x, *args)`, in float64, from `x0`.

    `x0` is an array or a tree of them. `bounds` are by name, which is "x" or "x[0]" for one array.
    The other arguments, and failures, are as for `fit`.
    """
    problem, (starts, skeleton) = Problem("least_squares", options), _starts(x0, False)
    if not isinstance(bounds, Mapping | None):
        raise located(DTypeError, 'bounds are a dict, as in {"x": (0, None), "x[1]": (0, 1)}')
    target = problem.call(residuals, starts, skeleton, args)
    return problem.solve(
        lambda *rest: _least_squares(target, *rest),
        squares_options(
            bounds or {}, False, loss, loss_scale, tolerance, max_iterations, single_search
        ),
        lambda found: Solution(found, problem.values(list(starts)), skeleton),
    )


def lbfgs(
    loss: Callable[..., Any],
    x0: Any,
    args: tuple[Any, ...] = (),
    *,
    history: int | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    **options: Any,
) -> Solution:
    """Minimises the scalar `loss(x, *args)` from `x0`, which is an array or a tree of them.

    Args:
        history: How many steps shape the next; 10 by default.
        tolerance: The largest element that the gradient may keep; 1e-8 by default.
        max_iterations: 10000 by default.
        options: `device`, `threads` and the others of jit's that say how to compile.

    Raises:
        NoSolutionError: It did not converge. The exception's `solution` has the best point.
    """
    problem, (starts, skeleton) = Problem("lbfgs", options), _starts(x0, True)
    target = problem.call(loss, starts, skeleton, args)
    return problem.solve(
        lambda *rest: _lbfgs(target, *rest),
        _LbfgsOptions(
            history=_count("history", history),
            tolerance=_positive("tolerance", tolerance),
            max_iterations=_count("max_iterations", max_iterations),
        ),
        lambda found: Solution(found, problem.values(list(starts)), skeleton),
    )
