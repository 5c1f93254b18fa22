"""Runs a workload's program in PyTorch."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import language
import torch

Tensor = Any
Function = Callable[..., list[Tensor]]


def _reduction(reduce: Callable[..., Tensor], **more: int) -> Callable[..., Tensor]:
    def call(x: Tensor, axis: object = None, keepdims: bool = False) -> Tensor:
        axes = tuple(range(x.ndim)) if axis is None else axis
        return reduce(x, dim=axes, keepdim=keepdims, **more)

    return call


def _extreme(
    of_tensors: Callable[..., Tensor], clamp: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    """PyTorch has another function for when one side is a number."""

    def call(a: Tensor, b: Tensor) -> Tensor:
        if not torch.is_tensor(a):
            a, b = b, a
        return of_tensors(a, b) if torch.is_tensor(b) else clamp(a, b)

    return call


FUNCTIONS = {
    **{name: getattr(torch, name) for name in language.ELEMENTWISE},
    **language.SHARED,
    **{name: getattr(torch.nn.functional, name) for name in ("gelu", "softplus")},
    **{name: getattr(torch.nn.functional, name) for name in language.WINDOWED},
    **{name: _reduction(getattr(torch, name)) for name in ("sum", "mean", "logsumexp")},
    "max": _reduction(torch.amax),
    "min": _reduction(torch.amin),
    "var": _reduction(torch.var, correction=0),
    "maximum": _extreme(torch.maximum, torch.clamp_min),
    "minimum": _extreme(torch.minimum, torch.clamp_max),
    "softmax": lambda x, axis=-1: torch.softmax(x, axis),
    "log_softmax": lambda x, axis=-1: torch.log_softmax(x, axis),
    "reshape": torch.reshape,
    "broadcast_to": torch.broadcast_to,
    "transpose": lambda x, axes=None: x.permute(axes or tuple(reversed(range(x.ndim)))),
    "astype": lambda x, dtype: x.to(getattr(torch, dtype)),
}
# Which arguments name what is differentiated by.
GRADIENTS = {"grad": slice(1, 2), "pow_grad": slice(0, 2)}


def eager(program: str, inputs: Sequence[str]) -> Function:
    """Takes the inputs in that order, and gives what the program returns."""
    tree = language.as_function(program, inputs)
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
        found = torch.autograd.grad(
            out, wrt, seed, create_graph=to_come > 0, materialize_grads=True
        )
        return found if isinstance(wrt, list) else found[0]

    defined = language.define(tree, FUNCTIONS, grad)

    def function(*tensors: Tensor) -> list[Tensor]:
        nonlocal to_come
        to_come = len(gradients)
        pairs = zip(inputs, tensors, strict=True)
        leaves = [x.detach().requires_grad_() if name in tracked else x for name, x in pairs]
        return [x.detach() for x in defined(*leaves)]

    return function


def compiled(function: Function, tensors: list[Tensor]) -> Function:
    """torch.compile at its best: Inductor on forward and backward as one graph, without guards."""
    from torch import _inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    result: Function = _inductor.compile(make_fx(function)(*tensors), tensors)
    return result
