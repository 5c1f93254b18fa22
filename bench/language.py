"""A workload's program as a Python function. The text language is a subset of Python."""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Value = Any

# These have the same name and meaning in every peer.
ELEMENTWISE = [
    *("sqrt", "rsqrt", "reciprocal", "square", "exp", "expm1", "log", "log1p"),
    *("sin", "cos", "tanh", "sigmoid", "erf", "abs", "relu", "where"),
]
# These have PyTorch's meaning, with one number for all the axes.
WINDOWED = ["conv1d", "conv2d", "conv3d", "conv_transpose2d", "max_pool2d", "avg_pool2d"]


def _matmul(a: Value, b: Value, trans_a: bool = False, trans_b: bool = False) -> Value:
    return (a.mT if trans_a else a) @ (b.mT if trans_b else b)


SHARED: dict[str, Callable[..., Value]] = {
    "matmul": _matmul,
    "pow": operator.pow,
    "sqrt_grad": lambda y, dy: 0.5 * dy / y,
    "rsqrt_grad": lambda y, dy: -0.5 * y * y * y * dy,
}


def as_function(program: str, inputs: Sequence[str]) -> ast.Module:
    """A definition that takes the inputs in that order. The program must end with `return`."""
    tree = ast.parse(f"def program({', '.join(inputs)}): pass")
    definition = tree.body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = ast.parse(program).body
    return tree


def define(
    tree: ast.Module, functions: Mapping[str, Callable[..., Value]], grad: Callable[..., Value]
) -> Callable[..., tuple[Value, ...]]:
    """That function, with a peer's operators. It always returns a tuple."""
    scope: dict[str, Any] = {**functions, "pi": math.pi, "inf": math.inf, "grad": grad}
    scope["pow_grad"] = lambda x, y, dz: grad(x**y, [x, y], dz)
    exec(compile(tree, "<workload>", "exec"), scope)

    def function(*values: Value) -> tuple[Value, ...]:
        results = scope["program"](*values)
        return results if isinstance(results, tuple) else (results,)

    return function
