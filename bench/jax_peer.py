"""Runs a workload's program in JAX.

JAX differentiates functions, not values. So the program first runs on nodes that record it, and a
gradient evaluates them again as a function of what it is taken by. XLA merges the repeats.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import language
from language import Value

NAMES = [
    *language.ELEMENTWISE,
    *("maximum", "minimum", "softplus", "softmax", "log_softmax", "logsumexp"),
    *("sum", "mean", "max", "min", "var", "reshape", "transpose", "broadcast_to", "astype"),
]


def _find(name: str) -> Value:
    return next(getattr(home, name) for home in (jnp, jax.nn, jax.lax) if hasattr(home, name))


def _conv(
    x: Value, w: Value, stride: int = 1, padding: int = 0, dilation: int = 1, groups: int = 1
) -> Value:
    axes = x.ndim - 2
    ends = [(padding, padding)] * axes
    return jax.lax.conv_general_dilated(
        x, w, [stride] * axes, ends, None, [dilation] * axes, None, groups
    )


def _conv_transpose2d(x: Value, w: Value, stride: int = 1, padding: int = 0) -> Value:
    ends = [(size - 1 - padding,) * 2 for size in w.shape[2:]]
    flipped = w[:, :, ::-1, ::-1].swapaxes(0, 1)
    return jax.lax.conv_general_dilated(x, flipped, (1, 1), ends, (stride, stride))


def _pool(
    start: float, combine: Value, x: Value, size: int, stride: int = 0, padding: int = 0
) -> Value:
    ends = [(0, 0)] * 2 + [(padding, padding)] * 2
    return jax.lax.reduce_window(
        x, start, combine, (1, 1, size, size), (1, 1, *[stride or size] * 2), ends
    )


FUNCTIONS = {
    **{name: _find(name) for name in NAMES},
    **language.SHARED,
    "gelu": partial(jax.nn.gelu, approximate=False),
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), _conv),
    "conv_transpose2d": _conv_transpose2d,
    "max_pool2d": partial(_pool, -jnp.inf, jax.lax.max),
    "avg_pool2d": lambda x, size, *more: _pool(0.0, jax.lax.add, x, size, *more) / size**2,
}


class Node:
    def __init__(self, function: Callable[..., Value], *arguments: Value, **named: Value) -> None:
        self.function, self.arguments, self.named = function, arguments, named

    def evaluate(self, known: dict["Node", Value]) -> Value:
        return self.function(*(_value(item, known) for item in self.arguments), **self.named)


def _record_operators() -> None:
    def method(function: Callable[..., Value]) -> Callable[..., Node]:
        return lambda *operands: Node(function, *operands)

    def reflected(function: Callable[..., Value]) -> Callable[..., Node]:
        return lambda right, left: Node(function, left, right)

    arithmetic = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
    for name in [*arithmetic, "neg", "getitem", "lt", "le", "gt", "ge"]:
        setattr(Node, f"__{name}__", method(getattr(operator, name)))
    for name in arithmetic:
        setattr(Node, f"__r{name}__", reflected(getattr(operator, name)))


_record_operators()


def _value(item: Value, known: dict[Node, Value]) -> Value:
    if not isinstance(item, Node):
        return item
    if item not in known:
        known[item] = item.evaluate(known)
    return known[item]


class Gradients(Node):
    def __init__(self, out: Node, wrt: list[Node], seed: Node | None) -> None:
        self.out, self.wrt, self.seed = out, wrt, seed

    def evaluate(self, known: dict[Node, Value]) -> Value:
        primals = [_value(node, known) for node in self.wrt]
        inputs: dict[Node, Value] = {
            node: value for node, value in known.items() if isinstance(node, Input)
        }

        def forward(*values: Value) -> Value:
            return _value(self.out, {**inputs, **dict(zip(self.wrt, values, strict=True))})

        out, pull_back = jax.vjp(forward, *primals)
        return pull_back(jnp.ones_like(out) if self.seed is None else _value(self.seed, known))


class Input(Node):
    def __init__(self) -> None:
        pass


def _grad(out: Node, wrt: Node | list[Node], seed: Node | None = None) -> Node | list[Node]:
    nodes = [wrt] if isinstance(wrt, Node) else list(wrt)
    together = Gradients(out, nodes, seed)
    each = [Node(operator.getitem, together, index) for index in range(len(nodes))]
    return each[0] if isinstance(wrt, Node) else each


def jitted(program: str, inputs: Sequence[str]) -> Callable[..., list[Value]]:
    """Takes the inputs in that order, and gives what the program returns."""
    recorders = {name: partial(Node, function) for name, function in FUNCTIONS.items()}
    leaves: list[Node] = [Input() for _ in inputs]
    results = language.define(language.as_function(program, inputs), recorders, _grad)(*leaves)

    def function(*arrays: Value) -> list[Value]:
        known = dict(zip(leaves, arrays, strict=True))
        return [_value(node, known) for node in results]

    compiled: Callable[..., list[Value]] = jax.jit(function)
    return compiled
