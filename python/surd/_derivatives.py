"""Derivatives of functions, with JAX's signatures.

Each differentiates by aliases of its arguments. These are new values in the graph, so a derivative
counts no other use of the same array: by a closure, another argument or an outer derivative.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from ctypes import c_int, c_size_t, c_void_p
from typing import Any, Unpack

from surd import _random
from surd._apply import apply, asarray
from surd._arrays import Array, bindable, is_array
from surd._dtypes import NAMES, code_of, is_float
from surd._errors import ArgumentError, DTypeError, ShapeError, located
from surd._function import FLOATS, Function, Options
from surd._library import declare, pointers
from surd._programs import compile_trace
from surd._tracing import Trace, Traced, thread
from surd._tree import flatten, tree_leaves, tree_map, unflatten

_P, _N = c_void_p, c_size_t
_alias = declare("alias", _P, _P)
_grads = declare("grads", c_int, _P, _P, _N, _P, _P, slow=True)
_jvps = declare("jvps", c_int, _N, _P, _N, _P, _P, _P, slow=True)
_jacobians = declare("jacobians", c_int, _P, _N, _P, _P, slow=True)
_placeholder = declare("gradient_placeholder", _P, _P)
_custom_gradient = declare("custom_gradient", _P, _P, _P, _N, _P, _P)

ArgNums = int | Sequence[int]


def _addresses(values: Sequence[Traced | None]) -> Any:
    return pointers([None if value is None else value._value for value in values])


def _variables(trace: Trace, title: str, tree: Any) -> Any:
    def variable(leaf: Any) -> Traced:
        value = trace.lift(leaf)
        if not is_float(value._code):
            raise located(
                DTypeError,
                f"{title}: only floats have derivatives, but an argument is {NAMES[value._code]}; "
                "pass a float, or choose other arguments with argnums",
            )
        return trace.made(_alias(value._value))

    return tree_map(variable, tree)


def _split_aux(title: str, returned: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return returned, None
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise located(DTypeError, f"{title}: with has_aux the function must return a pair")
    return returned[0], returned[1]


def _pull_back(trace: Trace, out: Traced, seed: Traced | None, wrt: list[Traced]) -> list[Traced]:
    found = pointers([None] * len(wrt))
    trace.locate()
    trace.check(_grads(out._value, _addresses([seed])[0], len(wrt), _addresses(wrt), found))
    return [trace.made(value) for value in found]


class Transform(Function[..., Any]):
    """A function made from another, such as its derivative."""

    # As in JAX without jit, the other arguments may be anything, and integers stay plain.
    _numbers = FLOATS
    _takes_any_object = True

    def __init__(self, function: Any, options: Options) -> None:
        super().__init__(function, options)
        # Only jit may freeze what a function closes over.
        self._traces_each_call = not isinstance(function, Function) or function._traces_each_call


class _ByArguments(Transform):
    def __init__(self, function: Any, argnums: ArgNums, has_aux: bool, options: Options) -> None:
        if isinstance(function, Function):  # what it needs plain must reach it so
            inner: Options = {
                "static_argnums": function._positions,
                "static_argnames": function._names,
            }
            options = inner | options
        super().__init__(function, options)
        self._argnums = argnums if isinstance(argnums, int) else tuple(argnums)
        self._has_aux = has_aux

    def _evaluate(self, trace: Trace, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
        """The function's result, its aux, and the tree of what to differentiate by."""
        is_one = isinstance(self._argnums, int)
        numbers = (self._argnums,) if isinstance(self._argnums, int) else self._argnums
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise located(
                ArgumentError,
                f"{self._title}: argnums is {self._argnums}, but the call has {len(args)} "
                "positional arguments",
            )
        args = list(args)
        for number in {number % len(args) for number in numbers}:
            args[number] = _variables(trace, self._title, args[number])
        # The function may change the lists and dicts that it is given.
        wrt = tree_map(trace.lift, tuple(args[number] for number in numbers))
        out, aux = _split_aux(self._title, self._function(*args, **kwargs), self._has_aux)
        return out, aux, wrt[0] if is_one else wrt


class _ValueAndGrad(_ByArguments):
    _title = "value_and_grad"

    def _body(self, trace: Trace, args: Any, kwargs: Any) -> Any:
        out, aux, wrt = self._evaluate(trace, args, kwargs)
        is_tree = out is None or isinstance(out, dict | list | tuple)
        if is_tree or trace.lift(out).ndim:
            raise located(
                DTypeError,
                f"{self._title}: the function must return a scalar, not {out!r}; use "
                + ("has_aux=True to return more" if is_tree else "surd.sum, or jacobian"),
            )
        out = trace.lift(out)
        leaves, skeleton = flatten(wrt)
        grads = unflatten(skeleton, _pull_back(trace, out, None, leaves))
        return ((out, aux) if self._has_aux else out), grads


class _Grad(_ValueAndGrad):
    _title = "grad"

    def _body(self, trace: Trace, args: Any, kwargs: Any) -> Any:
        value, grads = super()._body(trace, args, kwargs)
        return (grads, value[1]) if self._has_aux else grads


class _Jacobian(_ByArguments):
    _title = "jacobian"
    _order = 1

    def _body(self, trace: Trace, args: Any, kwargs: Any) -> Any:
        out, aux, wrt = self._evaluate(trace, args, kwargs)
        leaves, skeleton = flatten(wrt)

        def blocks(leaf: Any) -> Any:
            found = pointers([None] * len(leaves))
            trace.check(_jacobians(trace.pointer(leaf), len(leaves), _addresses(leaves), found))
            return unflatten(skeleton, [trace.made(value) for value in found])

        trace.locate()
        for _ in range(self._order):
            out = tree_map(blocks, out)
        return (out, aux) if self._has_aux else out


class _Hessian(_Jacobian):
    _title = "hessian"
    _order = 2


def grad(
    function: Callable[..., Any],
    argnums: ArgNums = 0,
    has_aux: bool = False,
    **options: Unpack[Options],
) -> Function[..., Any]:
    """The gradient of a function that returns a scalar.

    Unless it is within jit, or `function` is from jit, each call traces the function again, and so
    sees what that closes over as it is then. It compiles again only if the trace differs.

    Args:
        argnums: The position of the argument to differentiate by, or a sequence of positions,
            which gives a tuple. A gradient has the structure, shapes and dtypes of its argument.
        has_aux: The function returns (scalar, anything), and the result is (gradient, anything).
        options: Those of jit.
    """
    return _Grad(function, argnums, has_aux, options)


def value_and_grad(
    function: Callable[..., Any],
    argnums: ArgNums = 0,
    has_aux: bool = False,
    **options: Unpack[Options],
) -> Function[..., Any]:
    """Like grad, but gives (value, gradient), or with has_aux ((value, aux), gradient)."""
    return _ValueAndGrad(function, argnums, has_aux, options)


def jacobian(
    function: Callable[..., Any],
    argnums: ArgNums = 0,
    has_aux: bool = False,
    **options: Unpack[Options],
) -> Function[..., Any]:
    """The derivative of each element of the result by each of the argument. See grad.

    The result's structure and axes come first. Forward or reverse mode is chosen by the sizes.
    """
    return _Jacobian(function, argnums, has_aux, options)


def hessian(
    function: Callable[..., Any],
    argnums: ArgNums = 0,
    has_aux: bool = False,
    **options: Unpack[Options],
) -> Function[..., Any]:
    """The Jacobian of the Jacobian."""
    return _Hessian(function, argnums, has_aux, options)


def _direction(trace: Trace, title: str, like: Traced, given: Any) -> Traced:
    direction = trace.lift(given)
    if direction._extents != like._extents and not isinstance(given, int | float):
        raise located(ShapeError, f"{title}: {direction!r} is given as the direction of {like!r}")
    return direction


class _Jvp(Transform):
    _title = "jvp"

    def _body(self, trace: Trace, args: Any, kwargs: Any) -> Any:
        primals, tangents, has_aux = args
        variables = _variables(trace, "jvp", primals)
        wrt = tree_leaves(variables)
        directions = tree_leaves(
            tree_map(functools.partial(_direction, trace, "jvp"), variables, tangents)
        )
        out, aux = _split_aux("jvp", self._function(*variables), has_aux)
        leaves, skeleton = flatten(tree_map(trace.lift, out))
        outs = _addresses([leaf for leaf in leaves if is_float(leaf._code)])
        trace.locate()
        trace.check(_jvps(len(outs), outs, len(wrt), _addresses(wrt), _addresses(directions), outs))
        found = map(trace.made, outs)
        changes = [next(found) if is_float(x._code) else apply("zeros_like", x) for x in leaves]
        pair = unflatten(skeleton, leaves), unflatten(skeleton, changes)
        return (*pair, aux) if has_aux else pair


def jvp(
    function: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
) -> Any:
    """Forward mode: (function(*primals), how that changes as the primals move along the tangents).

    With has_aux the function returns a pair, whose second item comes third. To trace only once,
    pass a function from jit, or call this within one.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise located(DTypeError, "jvp: the primals and tangents are tuples, one item an argument")
    if not isinstance(function, Function):
        return _Jvp(function, {})(primals, tangents, has_aux)
    if not isinstance(function._forward_mode, _Jvp):
        function._forward_mode = _Jvp(function, {})
    return function._forward_mode(primals, tangents, has_aux)


def _vjp_in(trace: Trace, function: Any, primals: Any, has_aux: bool) -> tuple[Any, Any, Any]:
    variables = _variables(trace, "vjp", primals)
    wrt, skeleton = flatten(variables)
    out, aux = _split_aux("vjp", function(*variables), has_aux)
    out = tree_map(trace.lift, out)

    def pull_back(cotangents: Any) -> Any:
        seeds = tree_map(functools.partial(_direction, trace, "vjp"), out, cotangents)
        terms = [
            _pull_back(trace, trace.lift(leaf), seed, wrt)
            for leaf, seed in zip(tree_leaves(out), tree_leaves(seeds), strict=True)
            if is_float(leaf._code)
        ] or [[apply("zeros_like", x) for x in wrt]]
        totals = [sum(column[1:], start=column[0]) for column in zip(*terms, strict=True)]
        return unflatten(skeleton, totals)

    return out, pull_back, aux


def _kept(primal: Any) -> Any:
    """With the elements that it has now."""
    return bindable(primal).copy() if is_array(primal) else primal


def _as_input(trace: Trace, primal: Any) -> Traced:
    if not isinstance(primal, float) and not is_array(primal):
        return trace.lift(primal)
    array = bindable(primal)
    if isinstance(array, Array) and array.device != "cpu":
        trace.options.setdefault("device", array.device)
    return trace.supplied(
        code_of(array.dtype), array.shape, lambda: array, weak=type(primal) is float
    )


def _cotangent(like: Any, given: Any) -> Any:
    if isinstance(given, int | float):
        return apply("full", like.shape, given, like.dtype)
    if (given := asarray(given, like.dtype)).shape != like.shape:
        raise located(
            ShapeError, f"vjp: shape {given.shape} is given as the direction of shape {like.shape}"
        )
    return given


def _vjp_at_once(function: Any, primals: Any, has_aux: bool) -> tuple[Any, Any, Any]:
    """Both sweeps come from one trace, since by the second the function may see other values."""
    primals = tree_map(_kept, primals)
    trace, waiting = Trace(is_fleeting=True), threading.local()
    trace.suppliers[_random.STATE] = _random.next_key().copy
    with trace:
        inputs = tree_map(functools.partial(_as_input, trace), primals)
        traced, sweep, traced_aux = _vjp_in(trace, function, inputs, has_aux)
        trace.options.setdefault("device", "cpu")
        forward, supply = compile_trace(trace, (), (traced, traced_aux))
    out, aux = forward.run(supply)
    leaves, skeleton = flatten(out)

    def seed(index: int) -> Traced:
        like = leaves[index]
        return trace.supplied(code_of(like.dtype), like.shape, lambda: waiting.seeds[index])

    with trace:
        backward, supply = compile_trace(trace, (), sweep(tree_map(seed, skeleton)))

    def pull_back(cotangents: Any) -> Any:
        if outer := thread.trace:
            return _vjp_in(outer, function, primals, has_aux)[1](cotangents)
        waiting.seeds = tree_leaves(tree_map(_cotangent, unflatten(skeleton, leaves), cotangents))
        return backward.run(supply)

    return out, pull_back, aux


def vjp(function: Callable[..., Any], *primals: Any, has_aux: bool = False) -> Any:
    """Reverse mode: (function(*primals), pull_back), and with has_aux the function's second result.

    pull_back takes the gradient of the result, and gives a tuple with that of each primal. Outside
    jit it computes the function again, from the values that it had the first time.
    """
    if trace := thread.trace:
        out, pull_back, aux = _vjp_in(trace, function, primals, has_aux)
    else:
        out, pull_back, aux = _vjp_at_once(function, primals, has_aux)
    return (out, pull_back, aux) if has_aux else (out, pull_back)


class _Custom(Transform):
    _title = "custom_gradient"

    def __init__(self, function: Any, backward: Any) -> None:
        super().__init__(function, {})
        self._backward = backward

    def _body(self, trace: Trace, args: Any, kwargs: Any) -> Any:
        def own(leaf: Any) -> Any:
            is_variable = isinstance(leaf, Traced) and is_float(leaf._code)
            return trace.made(_alias(leaf._value)) if is_variable else leaf

        args = tree_map(own, args)
        y = trace.lift(self._function(*args, **kwargs))
        dy = trace.made(_placeholder(y._value))
        given = self._backward(*args, y, dy, **kwargs)
        is_several = len(args) != 1 or (isinstance(given, tuple) and not isinstance(args[0], tuple))
        given = given if is_several else (given,)
        if not isinstance(given, tuple | list) or len(given) != len(args):
            raise located(
                ArgumentError,
                f"custom_gradient: backward must return {len(args)} gradients, one for each "
                "argument; None stands for zeros",
            )
        inputs, grads = [], []

        def note(x: Any, dx: Any = None) -> None:
            if isinstance(x, Traced) and is_float(x._code):
                inputs.append(x)
                grads.append(None if dx is None else trace.lift(dx))

        for arg, gradient in zip(args, given, strict=True):
            tree_map(note, arg, *([] if gradient is None else [gradient]))
        rule = len(inputs), _addresses(inputs), _addresses(grads)
        return trace.made(_custom_gradient(y._value, dy._value, *rule))


def custom_gradient(
    function: Callable[..., Any], backward: Callable[..., Any]
) -> Function[..., Any]:
    """`function`, which returns one float array, with a gradient of your own.

    backward(*arguments, y, dy) gets the result and its gradient. It returns a gradient for each
    positional argument, or None for zeros, and can itself be differentiated.
    """
    return _Custom(function, backward)
