"""jit: a Python function, with a compiled program for each kind of call."""

import enum
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Iterable
from ctypes import c_void_p
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import numpy as np

from surd import _native
from surd._arrays import bindable, is_array
from surd._dtypes import CODES
from surd._errors import ArgumentError, DTypeError, located
from surd._library import declare
from surd._parallel import Group
from surd._programs import Launch, compile_trace, remember, shared
from surd._tracing import Trace, Traced, leak, thread
from surd._tree import flatten, tree_map, unflatten

P = ParamSpec("P")
R = TypeVar("R")

# Which Python numbers a program takes as inputs. Each value of the others has its own program.
NO_NUMBERS, FLOATS, ALL_NUMBERS = 0, 1, 3
# These never change, so they are static without being listed.
_ALWAYS_STATIC = (
    *(str, bytes, range, type, enum.Enum, np.dtype, np.ufunc, types.EllipsisType),
    *(types.FunctionType, types.BuiltinFunctionType, _native.Dispatcher),
)

_training = declare("training", c_void_p, c_void_p)

_functions: "weakref.WeakSet[Function[..., Any]]" = weakref.WeakSet()


class Options(TypedDict, total=False):
    """What jit and the derivatives take by keyword. See jit."""

    static_argnums: int | Iterable[int]
    static_argnames: str | Iterable[str]
    device: str | None
    threads: int
    training: bool
    group: Group | None
    ieee_gradients: bool
    tf32: bool
    onednn: bool
    no_fusion: bool
    no_jit: bool
    no_replay: bool


def _static_parameters(function: Any, options: Options) -> tuple[frozenset[int], frozenset[str]]:
    """Positions and names. A parameter is static however a call passes it."""
    numbers, texts = options.get("static_argnums", ()), options.get("static_argnames", ())
    positions = set([numbers] if isinstance(numbers, int) else numbers or ())
    names = set([texts] if isinstance(texts, str) else texts or ())
    try:
        parameters = inspect.signature(function).parameters if positions or names else {}
    except ValueError:  # a builtin
        return frozenset(positions), frozenset(names)
    kinds = {p.kind for p in parameters.values()}
    ordered = [name for name, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    unknown: set[Any] = set()
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        unknown |= names - parameters.keys()
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        unknown |= positions - set(range(-len(ordered), len(ordered)))
        positions = {position % max(len(ordered), 1) for position in positions}
    if unknown:
        raise located(
            ArgumentError, f"the function has no parameter {unknown.pop()!r} to be static"
        )
    pairs = [(i, name) for i, name in enumerate(ordered) if i in positions or name in names]
    return frozenset(positions | {i for i, _ in pairs}), frozenset(names | {n for _, n in pairs})


class Function(_native.Dispatcher, Generic[P, R]):
    """What jit and the derivatives return. It keeps the programs for its latest kinds of call."""

    _title = "jit"
    _numbers = ALL_NUMBERS
    _takes_any_object = False  # True: one that is no array has the call traced afresh
    _has_places = True
    _traces_each_call = False  # True: it sees what the function closes over as it is then

    def __init__(self, function: Callable[P, R], options: Options, *, ignored: int = 0) -> None:
        if not callable(function):
            raise located(DTypeError, f"{self._title} takes a function, not {function!r}")
        if unknown := options.keys() - Options.__optional_keys__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"{self._title} has no option {unknown.pop()!r}; it has {known}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._options, self._ignored = function, options, ignored
        self._positions, self._names = _static_parameters(function, options)
        self._programs: dict[Any, _native.Program] = {}
        self._by_instance: dict[int, Function[P, R]] = {}
        self._forward_mode: Function[..., Any] | None = None  # jvp's
        super().__init__(self._programs, self._positions, self._names, self._numbers, ignored)
        _functions.add(self)

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __repr__(self) -> str:
        name = getattr(self._function, "__qualname__", None)
        is_plain = name and not isinstance(self._function, Function)
        return f"surd.{self._title}({name if is_plain else repr(self._function)})"

    def __get__(self, instance: Any, owner: Any = None) -> Callable[..., R]:
        """As a method. Each instance has programs of its own, in which its arrays are constants."""
        if instance is None:
            return self
        is_tree = isinstance(instance, dict | list | tuple)
        if is_tree or 0 in self._positions or not hasattr(instance, "__weakref__"):
            return types.MethodType(self, instance)
        if id(instance) not in self._by_instance:
            own = type(self).__new__(type(self))
            own.__dict__.update(self.__dict__)
            Function.__init__(own, self._function, self._options, ignored=1)
            self._by_instance[id(instance)] = own
            weakref.finalize(instance, self._by_instance.pop, id(instance), None)
        return types.MethodType(self._by_instance[id(instance)], instance)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_programs": None, "_by_instance": None, "_forward_mode": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Function.__init__(self, self._function, self._options, ignored=self._ignored)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A decorator has taken the plain function's name, so that cannot be pickled.
        found: Any = inspect.getmodule(self._function)
        name = getattr(self, "__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (_blank, (type(self),), self.__getstate__())

    def clear_cache(self) -> None:
        """Forgets the programs, so that the next call traces the function again."""
        for function in (self, *self._by_instance.values()):
            function._programs.clear()
            function._forward_mode = None

    def _settings(self) -> dict[str, Any]:
        given = self._options.items()
        return {k: v for k, v in given if v is not None and not k.startswith("static_")}

    def _body(self, trace: Trace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What the call does to the graph."""
        return self._function(*args, **kwargs)

    # The extension calls the next three.

    def _convert(self, leaf: Any, is_static: bool) -> Any:
        """An array to bind, None for a part of the key, or NotImplemented for neither."""
        if isinstance(leaf, np.number) and leaf.dtype in CODES and not is_static:
            return np.asarray(leaf)  # common enough to come first
        if isinstance(leaf, Traced):
            raise leak(leaf)
        if is_static or isinstance(leaf, _ALWAYS_STATIC):
            try:
                hash(leaf)
            except TypeError:
                problem = f"a static argument must be hashable, and {type(leaf).__name__} is not"
                raise located(DTypeError, problem) from None
            return None
        if is_array(leaf) or isinstance(leaf, complex):
            return bindable(leaf)
        if self._takes_any_object:
            return NotImplemented
        raise located(
            DTypeError,
            f"{self!r} takes arrays, numbers, and dicts, lists and tuples of them, but was given "
            f"a {type(leaf).__name__}; list that argument in static_argnums or static_argnames",
        )

    def _compile(
        self, key: Any, args: tuple[Any, ...], kwargs: dict[str, Any], inputs: list[Any]
    ) -> _native.Program | Launch:
        """Each input is (its place among the leaves, surd_dtype, shape, device, is a number)."""
        leaves, skeleton = flatten((args[self._ignored :], kwargs))
        names = [f"argument {position}" for position, *_ in inputs]
        with Trace(has_places=self._has_places, is_fleeting=self._traces_each_call) as trace:
            trace.adopt_options(self._settings())
            for name, (position, code, shape, _, is_number) in zip(names, inputs, strict=True):
                leaves[position] = trace.input(name, code, shape, weak=is_number)
            traced_args, traced_kwargs = unflatten(skeleton, leaves)
            results = self._body(trace, args[: self._ignored] + traced_args, traced_kwargs)
            gpus = (device for *_, device, _ in inputs if device != "cpu")
            trace.options.setdefault("device", next(gpus, "cpu"))
            program, supply = compile_trace(trace, names, results)
        if trace.is_fleeting:
            return program, supply
        if key is not None:
            remember(self._programs, key, program)
        return program

    def _inline(self, trace: Trace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call during another function's trace."""

        def lifted(tree: Any, is_static: bool) -> Any:
            if is_static:
                return tree
            return tree_map(lambda leaf: trace.lift(leaf) if _is_data(leaf) else leaf, tree)

        trace.locate()
        trace.adopt_options(self._settings())
        static = self._positions | set(range(self._ignored))
        return self._body(
            trace,
            tuple(lifted(a, bool(static & {i, i - len(args)})) for i, a in enumerate(args)),
            {name: lifted(a, name in self._names) for name, a in kwargs.items()},
        )


def _is_data(leaf: Any) -> bool:
    return is_array(leaf) and not isinstance(leaf, str | bytes)


def _blank(kind: type[Function[..., Any]]) -> Function[..., Any]:
    return kind.__new__(kind)


@overload
def jit(function: Callable[P, R], /, **options: Unpack[Options]) -> Function[P, R]: ...
@overload
def jit(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Function[P, R]]: ...
def jit(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Compiles a function of arrays, numbers, and dicts, lists and tuples of them.

    It is traced once for each structure, shape and dtype of its arguments. What it closes over
    becomes a constant then. Use it as `jit(f)`, `@jit` or `@jit(threads=1)`.

    Args:
        static_argnums, static_argnames: Arguments that stay plain Python values. Each new value
            has the function traced again.
        device: "cpu", "cuda" or "cuda:N". By default, the first GPU that holds an argument, or else
            the CPU. Arguments that are elsewhere are copied.
        threads: How many the CPU uses; all by default.
        training: Turns on dropout, and batch norm's use of the batch's statistics.
        group: The processes for collective operators, from surd.world(); by default this one.
        ieee_gradients, tf32, onednn, no_fusion, no_jit, no_replay: As in C's surd_options.
    """
    return functools.partial(jit, **options) if function is None else Function(function, options)


def clear_caches() -> None:
    """Forgets every compiled program, and frees the memory that is kept for later results."""
    for function in list(_functions):
        function.clear_cache()
    shared.clear()
    _native.drop_spares()


def training() -> Any:
    """A traced bool: whether the function is compiled for training. Choose by it with `where`."""
    return trace.made(_training(trace.graph)) if (trace := thread.trace) else np.False_
