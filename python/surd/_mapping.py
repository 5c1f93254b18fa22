"""vmap: a function of one item, applied to each along an axis."""

import operator
from collections.abc import Callable
from typing import Any

from surd._apply import apply
from surd._derivatives import Transform
from surd._errors import ArgumentError, ShapeError, located
from surd._function import Function
from surd._tracing import Trace, Traced
from surd._tree import flatten, tree_leaves, tree_map, unflatten


def _spread(axes: Any, tree: Any) -> list[int | None]:
    """An axis for each leaf. A number or None in `axes` stands for all of that part of the tree."""
    if not isinstance(axes, dict | list | tuple):
        return [axes if axes is None else operator.index(axes)] * len(tree_leaves(tree))
    if isinstance(axes, dict) and isinstance(tree, dict) and axes.keys() == tree.keys():
        return [axis for key in tree for axis in _spread(axes[key], tree[key])]
    if isinstance(axes, dict) or not isinstance(tree, list | tuple) or len(axes) != len(tree):
        raise located(
            ArgumentError, f"vmap: the axes {axes!r} do not fit the structure of {tree!r}"
        )
    return [axis for pair in zip(axes, tree, strict=True) for axis in _spread(*pair)]


def _length(mapped: list[tuple[Traced, int]]) -> int:
    for value, axis in mapped:
        if not -value.ndim <= axis < value.ndim:
            raise located(ShapeError, f"vmap: {value!r} has no axis {axis}")
    lengths = sorted({value._extents[axis] for value, axis in mapped})
    if len(lengths) != 1 or lengths[0] < 1:
        raise located(
            ShapeError, f"vmap: the mapped axes need one fixed length above 0, but have {lengths}"
        )
    return lengths[0]


def _item(leaf: Any, axis: int | None, index: int) -> Any:
    return leaf if axis is None else leaf[(*[slice(None)] * (axis % leaf.ndim), index)]


class _Mapped(Transform):
    _title = "vmap"

    def __init__(self, function: Any, in_axes: Any, out_axes: Any) -> None:
        super().__init__(function, {})
        self._in_axes, self._out_axes = in_axes, out_axes

    def _body(self, trace: Trace, args: Any, kwargs: Any) -> Any:
        leaves, skeleton = flatten((args, kwargs))
        axes = _spread(self._in_axes, args) + _spread(0, kwargs)
        pairs = [(x if a is None else trace.lift(x), a) for x, a in zip(leaves, axes, strict=True)]
        results = []
        for index in range(_length([(x, axis) for x, axis in pairs if axis is not None])):
            own_args, own_kwargs = unflatten(skeleton, [_item(*pair, index) for pair in pairs])
            results.append(self._function(*own_args, **own_kwargs))
        out_axes = iter(_spread(self._out_axes, results[0]))

        def join(*parts: Any) -> Any:
            if (axis := next(out_axes)) is None:
                raise located(ArgumentError, "vmap: each result needs an axis in out_axes")
            return apply("stack", parts, axis)

        return tree_map(join, *results)


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Function[..., Any]:
    """`function` of each item along an axis of its arguments, with the results stacked.

    It is traced once for each item, so it suits hundreds of them. For more, broadcast.

    Args:
        in_axes: The axis, or None for an argument that all items share: one for all the arguments,
            or a tuple with one for each, which may be a tree. Keyword arguments use axis 0.
        out_axes: Where the new axis goes in each result.
    """
    return _Mapped(function, in_axes, out_axes)
