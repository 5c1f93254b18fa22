"""Runs a workload's program in PyTorch. The text language is a subset of Python."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import torch

Tensor = Any
Function = Callable[..., list[Tensor]]


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axis=None, keepdims=False: reduce(x, dim=axis, keepdim=keepdims)


def _matmul(a: Tensor, b: Tensor, trans_a: bool = False, trans_b: bool = False) -> Tensor:
    return (a.mT if trans_a else a) @ (b.mT if trans_b else b)


FUNCTIONS = {
    **{name: getattr(torch, name) for name in ("sqrt", "rsqrt", "square", "pow", "relu")},
    "gelu": torch.nn.functional.gelu,
    "sum": _reduction(torch.sum),
    "mean": _reduction(torch.mean),
    "softmax": lambda x: torch.softmax(x, -1),
    "log_softmax": lambda x: torch.log_softmax(x, -1),
    "matmul": _matmul,
}
# Which arguments name what is differentiated by.
GRADIENTS = {"grad": slice(1, 2), "pow_grad": slice(0, 2)}


def eager(program: str, inputs: Sequence[str]) -> Function:
    """Takes the inputs in that order, and gives what the program returns."""
    tree = ast.parse(f"def program({', '.join(inputs)}): pass")
    definition = tree.body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = ast.parse(program).body
    gradients = [
        call.args[GRADIENTS[call.func.id]]
        for call in ast.walk(tree)
        if isinstance(call, ast.Call)
        and isinstance(call.func, ast.Name)
        and call.func.id in GRADIENTS
    ]
    named = (node for arguments in gradients for item in arguments for node in ast.walk(item))
    tracked = {node.id for node in named if isinstance(node, ast.Name)}
    to_come = 0

    def grad(out: Tensor, wrt: Tensor, seed: Tensor = None) -> Tensor:
        nonlocal to_come
        to_come -= 1
        seed = torch.ones_like(out) if seed is None else seed
        found = torch.autograd.grad(out, wrt, seed, create_graph=to_come > 0)
        return found if isinstance(wrt, list) else found[0]

    scope = FUNCTIONS | {"grad": grad, "pow_grad": lambda x, y, dz: grad(x**y, [x, y], dz)}
    exec(compile(tree, "<workload>", "exec"), scope)

    def function(*tensors: Tensor) -> list[Tensor]:
        nonlocal to_come
        to_come = len(gradients)
        pairs = zip(inputs, tensors, strict=True)
        leaves = [x.detach().requires_grad_() if name in tracked else x for name, x in pairs]
        results = scope["program"](*leaves)
        return [x.detach() for x in (results if isinstance(results, tuple) else [results])]

    return function


def compiled(function: Function, tensors: list[Tensor]) -> Function:
    """torch.compile at its best: Inductor on forward and backward as one graph, without guards."""
    from torch import _inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    result: Function = _inductor.compile(make_fx(function)(*tensors), tensors)
    return result
