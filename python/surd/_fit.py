"""fit: least squares of a Python function or a formula, on arrays or a table."""

import math
import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surd import _files
from surd._arguments import Arguments, NamedFunction, positional_parameters
from surd._arrays import as_result
from surd._columns import column, find_heading, headings_of, is_column
from surd._errors import ArgumentError, BadNameError, DTypeError, ShapeError, located
from surd._function import jit
from surd._handles import FilePath, Handle, Sized, listed, read_program, text_pairs
from surd._library import check, declare, encode
from surd._solve import (
    Bounds,
    Problem,
    Solution,
    _least_squares,
    as_float64,
    limits,
    squares_options,
)
from surd._state import INPUT, role
from surd._tracing import Trace, Traced

_P = c_void_p
_new = declare("formula_new", _P, c_char_p, _P)
_free = declare("formula_free", None, _P)
_name = declare("formula_name", c_char_p, _P, c_size_t)
_fit = declare("formula_fit", c_int, _P, _P, _P, _P, _P, slow=True)
_predict = declare("formula_predict", _P, _P, _P)
_read = _files.declare("formula_read", c_int, _P, _P, _P, _P, _P)
_SIGMA = "sigma (the argument)"  # no formula or function has such a name


class _FormulaOptions(Sized):
    _fields_ = (("size", c_size_t), ("origin", c_char_p), ("sigma", c_char_p), ("fix", c_char_p))


class Fit(Solution):
    """A Solution whose `values` and `errors` are dicts by name.

    It unpacks as curve_fit's result does: `values, covariance = surd.fit(...)`.

    Attributes:
        dropped_rows: How many rows of a table lacked a cell that the fit uses.
    """

    def __init__(
        self, found: Any, values: Mapping[str, Any], model: "_Function | _Formula"
    ) -> None:
        super().__init__(found, values, {name: index for index, name in enumerate(values)})
        self._model: _Function | _Formula | None = model
        self.dropped_rows = model.dropped_rows

    def predict(self, /, *x: Any, **columns: Any) -> Any:
        """The fitted curve: at new `x`, or a table like the data. A formula takes names too."""
        if self._model is None:
            raise located(ArgumentError, "this fit was pickled, but its function could not be")
        return self._model.predict(self.values, *x, **columns)

    def __getstate__(self) -> dict[str, Any]:
        """The numbers can come back from another process even if a lambda cannot."""
        try:
            pickle.dumps(self._model)
        except (pickle.PicklingError, AttributeError, TypeError):
            return vars(self) | {"_model": None}
        return vars(self)

    def __iter__(self) -> Iterator[NDArray[np.float64]]:
        return iter((self._values.copy(), self.covariance))

    def __repr__(self) -> str:
        dropped = f"\nrows dropped for a missing cell: {self.dropped_rows}"
        return super().__repr__() + (dropped if self.dropped_rows else "")


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _as_x(x: Any) -> Any:
    if isinstance(x, Mapping):
        return {name: as_float64(name, column) for name, column in x.items()}
    return as_float64("x", x)


def _by_name(starts: Any, names: Sequence[str]) -> dict[str, Any]:
    if isinstance(starts, Mapping | None):
        return dict(starts or {})
    listing = list(starts) if np.iterable(starts) else [starts]
    if len(listing) != len(names):
        raise located(ArgumentError, f"p0 has {len(listing)} starts, for the parameters {names}")
    return dict(zip(names, listing, strict=True))


def _bounds_by_name(bounds: Any, names: Sequence[str]) -> Bounds:
    """From that, or from SciPy's lower and upper ends."""
    if isinstance(bounds, Mapping | None):
        return bounds or {}
    try:
        ends = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        lower, upper = (np.broadcast_to(np.array(end, object), len(names)) for end in ends)
    except (TypeError, ValueError):
        problem = f"bounds are a dict, or (lower, upper) with a number for each of {names}"
        raise located(ArgumentError, problem) from None
    return dict(zip(names, zip(lower, upper, strict=True), strict=True))


def _start_within(lower: float, upper: float) -> float:
    """As for a formula: 1, or else somewhere well inside the bounds."""
    if lower < 1 < upper:
        return 1
    if math.isinf(upper):
        return 2 * lower
    return upper - max(1, abs(upper)) if math.isinf(lower) else lower / 2 + upper / 2


class _Function:
    """`function(x, a, b, ...)`, against y."""

    dropped_rows = 0

    def __init__(self, function: Callable[..., Any], p0: Any) -> None:
        self._function, self._compiled = function, jit(function)
        own = positional_parameters(function)
        self._x_name = own[0].name if own else "x"
        self._x_key: Any = None  # its column, if the data is a table
        self.names = [parameter.name for parameter in own[1:]]
        if not isinstance(p0, Mapping | None):  # which then says how many there are
            count = len(list(p0)) if np.iterable(p0) else 1
            required = sum(parameter.default is parameter.empty for parameter in own[1:])
            self.names += [f"p{index}" for index in range(len(self.names), count)]
            del self.names[max(count, required) :]
        if not self.names:
            problem = "cannot tell the parameters; write f(x, a, b), or give their starts as p0"
            raise located(ArgumentError, problem)
        self._defaults = {p.name: p.default for p in own if isinstance(p.default, int | float)}
        self._starts = _by_name(p0, self.names)

    def _data(self, data: Any, y: Any, sigma: Any, columns: Mapping[str, str]) -> list[Any]:
        is_table = _is_path(data) or headings_of(data) is not None
        if not is_table or not isinstance(y, str | None):
            if _is_path(data) or isinstance(y, str | None) or isinstance(sigma, str) or columns:
                raise located(ArgumentError, "fit a function to x and y, or to a table's columns")
            return [data, y, sigma]
        keys = [columns.get(self._x_name, self._x_name), y or columns.get("y", "y")]
        self._x_key = keys[0]
        keys += [sigma] if isinstance(sigma, str) else []
        if _is_path(data):
            archive = _files.Archive(data)
            keys = [
                str(key if archive.has(key) else find_heading(archive.names, key) or key)
                for key in keys
            ]
            data = {key: as_result(v) for key, v in archive.read_together(keys).items()}
            self.dropped_rows = archive.dropped_rows()
        return [*(column(data, key) for key in keys), sigma][:3]

    def pose(
        self, problem: Problem, data: Any, y: Any, sigma: Any, columns: Any, bounds: Any, fix: Any
    ) -> tuple[Callable[..., int], Bounds, Any]:
        x, y, sigma = self._data(data, y, sigma, columns)
        bounds = dict(_bounds_by_name(bounds, self.names))
        for name in {*self._starts, *fix} - set(self.names):
            raise located(BadNameError, f"{name!r} is not one of the parameters {self.names}")
        starts = {}
        for name in self.names:
            lower, upper = limits(bounds.get(name, (None, None)))
            default = self._defaults.get(name, math.nan)
            default = default if lower <= default <= upper else _start_within(lower, upper)
            starts[name] = as_float64(name, self._starts.get(name, default))
        for name in fix:
            if starts[name].size != 1:
                raise located(ShapeError, f"fix takes scalars; hold '{name}[0]' by equal bounds")
            bounds.pop(name, None)
            bounds[name] = (starts[name].item(),) * 2
        arguments = Arguments(["x (the data)", "y (the data)"], (_as_x(x), as_float64("y", y)), {})
        for name, tensor in arguments.tensors.items():
            problem.store[name] = tensor
        with problem.trace as trace:
            x, y = arguments.declare(trace)[0]
            parameters = [problem.parameter(name, start) for name, start in starts.items()]
            curve = trace.lift(self._function(x, *parameters))
            _check_against_y(curve.shape, y.shape)
            target = trace.pointer(y - curve)
        return lambda *rest: _least_squares(target, *rest), bounds, sigma

    def predict(self, values: Mapping[str, Any], x: Any) -> Any:
        is_table = self._x_key is not None and headings_of(x) is not None
        return self._compiled(_as_x(column(x, self._x_key) if is_table else x), *values.values())


def _check_against_y(shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    """(n, 1) and (n,) would broadcast to (n, n)."""
    pairs = zip(reversed(shape), reversed(wanted), strict=False)
    if len(shape) > len(wanted) or any(extent not in (1, own) for extent, own in pairs):
        raise located(ShapeError, f"the function gives the shape {shape}, but y has {wanted}")


def _right_side(trace: Trace, text: str, *inputs: Any) -> Traced:
    return trace.made(_predict(Handle(_new(encode(text), None), _free), trace.graph))


_predictor = NamedFunction(_right_side, {})


class _Formula:
    """An equation in the text language."""

    dropped_rows = 0

    def __init__(self, formula: FilePath, p0: Any) -> None:
        self._text, self._origin = read_program(formula)
        self._starts = p0
        self.names: list[str] = []
        self._keys: dict[str, Any] = {}  # the column for each name that is data

    def _declare(self, problem: Problem, handle: Handle, data: Any, columns: Any) -> None:
        if _is_path(data):
            archive, graph = _files.Archive(data), problem.trace.graph
            keys = text_pairs({name: str(key) for name, key in columns.items()})
            check(_read(handle, archive, keys, graph, problem.store))
            self.dropped_rows = archive.dropped_rows()
            return
        names, headings = listed(_name, handle), headings_of(data)
        if headings is None:
            raise located(
                DTypeError, "a formula takes a dict of arrays, a table's path, or x and y"
            )
        for name in columns.keys() - set(names):
            raise located(BadNameError, f"a column is given for {name!r}, which the formula lacks")
        starts = problem.store  # until the data joins them
        found = [n for n in names if is_column(handle, starts, headings, n, is_picked=n in columns)]
        for name in found:
            problem.data(name, as_float64(name, column(data, columns.get(name, name))))

    def pose(
        self, problem: Problem, data: Any, y: Any, sigma: Any, columns: Any, bounds: Any, fix: Any
    ) -> tuple[Callable[..., int], Bounds, Any]:
        options = _FormulaOptions(
            origin=encode(self._origin) if self._origin else None,
            sigma=encode(sigma) if isinstance(sigma, str) else None,
            fix=encode(",".join(fix)),
        )
        handle = Handle(_new(encode(self._text), byref(options)), _free)
        names = listed(_name, handle)
        if y is not None and (_is_path(data) or headings_of(data) is not None):
            raise located(ArgumentError, "the formula names its columns; give starts as p0=...")
        for name, start in self._starts.items() if isinstance(self._starts, Mapping) else ():
            problem.store[name] = as_float64(name, start)
        self._declare(problem, handle, data if y is None else {"x": data, "y": y}, columns)
        self.names = [name for name in names if role(problem.trace, name) != INPUT]
        self._keys = {name: columns.get(name, name) for name in names if name not in self.names}
        for name, start in _by_name(self._starts, self.names).items():
            problem.store[name] = as_float64(name, start)
        return (
            lambda *rest: _fit(handle, problem.trace.graph, *rest),
            _bounds_by_name(bounds, self.names),
            None if isinstance(sigma, str) else sigma,
        )

    def predict(self, values: Mapping[str, Any], x: Any = None, /, **columns: Any) -> Any:
        headings = headings_of(x)
        if headings is not None:
            found = {name: find_heading(headings, key) for name, key in self._keys.items()}
            columns |= {name: x[key] for name, key in found.items() if key is not None}
        given = _as_x(columns if x is None or headings is not None else columns | {"x": x})
        return _predictor(self._text, Arguments((), (), {**values, **given}))


def fit(
    model: Callable[..., Any] | FilePath,
    data: Any,
    y: Any = None,
    p0: Any = None,
    *,
    sigma: Any = None,
    absolute_sigma: bool = False,
    bounds: Any = None,
    fix: str | Sequence[str] = (),
    loss: str = "squared",
    loss_scale: float | None = None,
    columns: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    single_search: bool = False,
    **options: Any,
) -> Fit:
    """Finds the parameters that bring a model closest to data, with exact derivatives in float64.

    >>> surd.fit(lambda x, a, b: a * x**b, x, y, p0=[1, 5])
    >>> surd.fit("energy = a * temperature**b", "lamp.csv", p0={"b": 5})

    Args:
        model: A function `f(x, a, b, ...)`, as for SciPy's curve_fit; or a formula, as for
            `surd fit`, whose names that are not data are the parameters.
        data, y: The arrays x and y. Or `data` is a dict of arrays, a data frame or a table's path;
            a function then takes the column that its first argument names, and `y` names another.
        p0: Starts, in order or by name; an array makes a parameter of its shape. By default 1, or
            else inside the bounds.
        sigma: Each row's uncertainty: an array, or a column's name, or for a formula an expression.
        absolute_sigma: Standard errors rest on sigma, not on the scatter of the residuals.
        bounds: As in {"b": (0, None), "p[2]": (0, 1)}, or SciPy's (lower, upper).
        fix: Parameters that stay at their starts.
        loss, loss_scale: "huber", "soft_l1" or "cauchy" count residuals beyond the scale for less.
        columns: The headings, or numbers, of the columns that some names stand for.
        tolerance: The share of the residuals that a further step may still remove; 1e-10.
        max_iterations: For each search; 2000.
        single_search: Makes only the first search, which keeps closest to the start.
        options: `device`, `threads` and the others of jit's that say how to compile.

    Raises:
        NoSolutionError: It did not converge, or the data do not determine a parameter. The
            exception's `solution` is a Fit at the best point.
        NotFiniteError: The model or the data is NaN or infinite at the start.
    """
    if not callable(model) and not _is_path(model):
        raise located(DTypeError, f"fit takes a function or a formula first, not {model!r}")
    problem = Problem("fit", options)
    posed = _Function(model, p0) if callable(model) else _Formula(model, p0)
    fixed = fix.replace(",", " ").split() if isinstance(fix, str) else list(fix)
    solver, bounds, sigma = posed.pose(problem, data, y, sigma, columns or {}, bounds, fixed)
    settings = squares_options(
        bounds, absolute_sigma, loss, loss_scale, tolerance, max_iterations, single_search
    )
    if sigma is not None:
        settings.sigma = problem.data(_SIGMA, as_float64("sigma", sigma))._value
    result = problem.solve(
        solver, settings, lambda found: Fit(found, problem.values(posed.names), posed)
    )
    for name in set(posed.names) - {name.partition("[")[0] for name in result.names}:
        raise located(ArgumentError, f"the model does not depend on its parameter {name!r}")
    return result
