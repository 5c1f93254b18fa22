"""Trees: dicts, lists, tuples and their subclasses, around leaves. None is an empty tree."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from surd._errors import ArgumentError, located


def _outline(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {list(tree)}"
    if hasattr(tree, "_fields"):
        return f"a namedtuple with the fields {list(tree._fields)}"
    if isinstance(tree, list | tuple):
        return f"a {type(tree).__name__} of {len(tree)}"
    return "None" if tree is None else "a leaf"


def _agrees(tree: Any, other: Any) -> bool:
    if isinstance(tree, dict):
        return isinstance(other, dict) and tree.keys() == other.keys()
    if tree is None:
        return other is None
    if hasattr(tree, "_fields") and getattr(other, "_fields", tree._fields) != tree._fields:
        return False
    return isinstance(other, list | tuple) and len(other) == len(tree)


def rebuilt(container: Any, items: Iterable[Any]) -> Any:
    """A dict, list or tuple like this one, with other items."""
    if not isinstance(container, dict):
        return getattr(type(container), "_make", type(container))(items)
    made = {} if type(container) is dict else copy.copy(container)
    for key, item in zip(container, items, strict=True):
        made[key] = item
    return made


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A tree like `tree`, with function(leaf, ...) in place of each leaf.

    The further arguments are what `others` have in the same place, as in
    `tree_map(lambda w, g: w - 0.1 * g, weights, gradients)`.
    """
    if tree is not None and not isinstance(tree, dict | list | tuple):
        return function(tree, *others)
    for other in others:
        if not _agrees(tree, other):
            raise located(
                ArgumentError, f"one tree has {_outline(tree)} where another has {_outline(other)}"
            )
    if tree is None:
        return None
    keys = tree if isinstance(tree, dict) else range(len(tree))
    return rebuilt(tree, [tree_map(function, tree[k], *(x[k] for x in others)) for k in keys])


def tree_leaves(tree: Any) -> list[Any]:
    """The leaves of a tree, in its own order."""
    return flatten(tree)[0]


def flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves, and the skeleton: the same tree with each leaf's index in its place."""
    leaves: list[Any] = []

    def note(leaf: Any) -> int:
        leaves.append(leaf)
        return len(leaves) - 1

    return leaves, tree_map(note, tree)


def unflatten(skeleton: Any, leaves: Sequence[Any]) -> Any:
    """Fills a skeleton. What is not an index stands for itself."""
    return tree_map(lambda index: leaves[index] if type(index) is int else index, skeleton)
