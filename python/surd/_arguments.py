"""A call's arrays as inputs with names, which text programs and messages can use."""

import inspect
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from surd._arrays import Array, as_tensor, is_array
from surd._errors import BadNameError, DTypeError, located
from surd._function import Function
from surd._tracing import Trace, Traced, leak, thread
from surd._tree import flatten, rebuilt, unflatten


def leaf_names(tree: Any, prefix: str) -> Iterator[str]:
    """Each leaf's keys and indices, joined as in "layers.0.w", in the order of `flatten`."""
    if isinstance(tree, dict | list | tuple):
        is_dict = isinstance(tree, dict)
        for key, item in zip(
            tree if is_dict else getattr(tree, "_fields", range(len(tree))),
            tree.values() if isinstance(tree, dict) else tree,
            strict=True,
        ):
            yield from leaf_names(item, f"{prefix}.{key}" if prefix else str(key))
    elif tree is not None:
        yield prefix


def named_leaves(tree: Any, lone_name: str) -> tuple[dict[str, Any], Any]:
    """The leaves by name, and the tree's skeleton."""
    leaves, skeleton = flatten(tree)
    names = [name or lone_name for name in leaf_names(tree, "")]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise located(BadNameError, f"two arrays would both be called {repeated!r}")
    return dict(zip(names, leaves, strict=True)), skeleton


def is_listing(tree: Any) -> bool:
    """Whether it spells an array: numbers in lists or plain tuples, to any depth."""
    if type(tree) not in (list, tuple) or not tree:
        return False
    return all(isinstance(x, int | float | np.number | np.bool_) or is_listing(x) for x in tree)


def with_arrays(tree: Any) -> Any:
    """The tree with an array in place of each listing."""
    if is_listing(tree):
        return np.array(tree)
    if isinstance(tree, dict):
        return rebuilt(tree, map(with_arrays, tree.values()))
    return rebuilt(tree, map(with_arrays, tree)) if isinstance(tree, list | tuple) else tree


def positional_parameters(function: Any) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # a text, or a builtin
        return []
    return [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]


class Arguments:
    """Arrays and numbers become inputs. Anything else stays as it is, and is part of the key."""

    def __init__(
        self, names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self._leaves, self._skeleton = flatten((tuple(args), dict(kwargs)))
        titles = [*names, *(f"argument{i}" for i in range(len(names), len(args)))]
        pairs = [*zip(titles, args, strict=False), *kwargs.items()]
        self._names = [name for title, tree in pairs for name in leaf_names(tree, title)]
        self.tensors: dict[str, Array] = {}
        for name, leaf in zip(self._names, self._leaves, strict=True):
            if isinstance(leaf, Traced):
                raise leak(leaf)
            if isinstance(leaf, int | float) or (is_array(leaf) and not isinstance(leaf, str)):
                self.tensors[name] = as_tensor(leaf)
            elif not isinstance(leaf, Hashable):
                raise located(DTypeError, f"{name!r} is a {type(leaf).__name__}, not an array")

    def with_rows(self) -> dict[str, Array]:
        return {name: tensor for name, tensor in self.tensors.items() if tensor.shape}

    def _type(self, name: str, leaf: Any, rows: int | None) -> tuple[int, tuple[int, ...], bool]:
        code, shape, *_ = self.tensors[name]._describe()
        shape = (rows, *shape[1:]) if shape and rows is not None else shape
        return code, shape, type(leaf) in (int, float)

    def key(self, rows: int | None = None) -> Hashable:
        """What a trace depends on. `rows` replaces each array's length."""
        return repr(self._skeleton), *(
            (name, self._type(name, leaf, rows) if name in self.tensors else leaf)
            for name, leaf in zip(self._names, self._leaves, strict=True)
        )

    def declare(self, trace: Trace, rows: int | None = None) -> tuple[Any, dict[str, Any]]:
        """The positional and the keyword arguments, with inputs in place of the arrays."""
        leaves = list(self._leaves)
        for index, name in enumerate(self._names):
            if name in self.tensors:
                code, shape, is_weak = self._type(name, leaves[index], rows)
                leaves[index] = trace.input(name, code, shape, weak=is_weak)
        args, kwargs = unflatten(self._skeleton, leaves)
        return args, kwargs


class NamedFunction:
    """Like jit, but for `build(trace, what, args, kwargs)`, whose inputs have their own names."""

    def __init__(self, build: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self._build, self._call = build, threading.local()
        settings: Any = {**options, "static_argnums": 0}
        self._function = Function(self._trace, settings)

    def _trace(self, key: tuple[Hashable, Hashable]) -> Any:
        trace, call = thread.trace, self._call
        assert trace
        for name in call.arguments.tensors:
            trace.suppliers[name] = lambda name=name: call.arguments.tensors[name]  # type: ignore[misc]
        return self._build(trace, key[0], *call.arguments.declare(trace))

    def __call__(self, what: Hashable, arguments: Arguments) -> Any:
        if thread.trace:
            raise located(DTypeError, "predict runs at once, so it cannot be part of a trace")
        self._call.arguments = arguments
        try:
            return self._function((what, arguments.key()))
        finally:
            del self._call.arguments
