"""The transforms, against derivatives that are worked out by hand."""

import collections

import numpy as np
import pytest
import surd
from numpy.testing import assert_allclose, assert_array_equal
from surd import grad, hessian, jacobian, jit, jvp, value_and_grad, vjp

X = np.array([1.0, 2, 3])
Layer = collections.namedtuple("Layer", "w b")


def forward(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


def backward(f):
    return lambda x: vjp(f, x)[1](1.0)[0]


MODES = [grad, forward, backward, jacobian]


def test_the_slope_of_a_root():
    assert grad(lambda x: surd.sum(surd.sqrt(x)))(np.array([4.0]))[0] == 0.25


def test_trees_argnums_and_aux():
    def loss(layers, x, *, scale):
        y = layers["a"].w * x + layers["a"].b
        return scale * y.sum(), {"y": y, "note": "text"}

    layers = {"a": Layer(X.astype("f4"), 1.0), "unused": [np.ones((2, 2)), None]}
    (value, aux), (by_layers, by_x) = value_and_grad(loss, (0, -1), True)(layers, X + 1, scale=2)
    assert (value, aux["y"].tolist(), aux["note"]) == (46, [3, 7, 13], "text")
    assert (by_layers["a"].w.tolist(), by_layers["a"].b) == ([4, 6, 8], 6)
    assert by_layers["a"].w.dtype == np.float32
    assert_array_equal(by_layers["unused"][0], np.zeros((2, 2)))
    assert_array_equal(by_x, 2 * X)
    gradient, aux = grad(loss, argnums=1, has_aux=True)(layers, X, scale=1)
    assert (gradient.tolist(), aux["y"].tolist()) == ([1, 2, 3], [2, 5, 10])


def test_a_derivative_takes_any_other_argument():
    def power(x, n, scale, settings=None):
        for _ in range(n):
            x = x * x
        return x * scale * (settings.scale if settings else 1)

    slope = grad(power)
    assert [slope(1.0, 2, 1.0), slope(2.0, 2, 0.5), slope(1.0, 3, 1.0)] == [4, 16, 8]
    settings = type("Settings", (), {})()
    for settings.scale in (2, 3):
        assert slope(1.0, 1, 1.0, settings) == 2 * settings.scale


@pytest.mark.parametrize("mode", MODES)
def test_only_jit_freezes_what_a_function_closes_over(mode):
    rate, few, many = 2.0, np.ones(4, np.float32), np.ones(100)

    def f(x):
        return x * rate + (x * few * np.arange(4)).sum() + (x * many).sum()

    live, frozen = mode(f), [jit(mode(f)), mode(jit(f))]
    assert [g(1.0) for g in (live, *frozen)] == [108] * 3
    rate = 3.0
    assert live(1.0) == 109
    few[1:] = -1  # which a weak hash would not notice
    assert live(1.0) == 97
    many[0] = 4
    assert (live(1.0), frozen[0](1.0)) == (100, 108)


def test_a_derivative_compiles_once_for_all_arrays_of_a_shape():
    surd.clear_caches()
    for batch in np.arange(300.0).reshape(3, 100):
        assert grad(lambda w, batch=batch: (w * batch).sum())(1.0) == batch.sum()
    assert len(surd._programs.shared) == 1
    kinds = [{"a": 1.0}, {"b": 1.0}, [1.0], (1.0,)]
    assert [grad(lambda tree: surd.tree_leaves(tree)[0])(tree) for tree in kinds] == kinds
    unread = [grad(lambda x, y: x * x)(3.0, np.zeros(n)) for n in (1, 2)]
    assert unread == [6, 6]


def test_a_derivative_of_a_compiled_function_traces_once():
    traces = []
    slope = grad(grad(jit(lambda x: traces.append(1) or x**3)))
    assert [slope(1.0), slope(2.0), len(traces)] == [6, 12, 1]


def test_a_pull_back_keeps_what_its_function_closed_over():
    pull_backs = []
    for scale in (np.full(20, 2.0), np.full(20, 3.0), 4.0):
        pull_backs.append(vjp(lambda x: x * scale, np.ones(20))[1])  # noqa: B023
    assert [pull_back(1.0)[0][0] for pull_back in pull_backs] == [2, 3, 4]
    assert_array_equal(jit(vjp(surd.square, X)[1])(X)[0], 2 * X**2)
    with pytest.raises(surd.ShapeError, match="direction"):
        pull_backs[0](X)


def test_a_derivative_keeps_a_compiled_functions_static_arguments():
    f = jit(lambda x, rate: x * rate if rate > 0 else x, static_argnames="rate")
    assert (grad(f)(1.0, 0.5), grad(grad(f))(1.0, 0.5), grad(f)(1.0, rate=-1.0)) == (0.5, 0, 1)


@pytest.mark.parametrize("outer", MODES)
@pytest.mark.parametrize("inner", MODES)
def test_nested_derivatives_do_not_confuse_their_variables(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(x))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(2.0))(3.0) == 6
    assert outer(lambda x: inner(lambda y: x * y * y)(x))(3.0) == 12
    assert outer(jit(inner(outer(inner(lambda x: x**5)))))(2.0) == 240


def test_the_same_value_twice():
    both = grad(lambda a, b: a * b**2, (0, 1))
    assert jit(lambda x: both(x, x))(3.0) == both(3.0, 3.0) == (9, 18)
    by_each = grad(lambda pair: (pair[0] * pair[1] ** 2).sum())
    assert_array_equal(jit(lambda: by_each([X, X]))(), [X**2, 2 * X**2])
    assert grad(lambda a: a * a, (0, 0))(3.0) == (6, 6)


def test_a_function_that_changes_its_arguments():
    def loss(weights):
        weights["w"] = weights["w"] * 3
        return weights.pop("w") ** 2

    weights = {"w": 1.0}
    assert grad(loss)(weights) == {"w": 18}
    assert weights == {"w": 1.0}


def test_jvp():
    def f(d, s):
        return {"y": d["a"] * d["b"] * s, "i": d["a"].argmax()}, s + 1

    primals, tangents = ({"a": X, "b": 2.0}, 3.0), [{"b": 1.0, "a": X * 0 + 1}, 0.0]
    out, change, aux = jvp(f, primals, tangents, has_aux=True)
    assert (out["y"].tolist(), out["i"], aux) == ([6, 12, 18], 2, 4)
    assert (change["y"].tolist(), change["i"]) == ([9, 12, 15], 0)
    traces = []
    square = jit(lambda x: traces.append(1) or x * x)
    assert [jvp(square, (x,), (1.0,)) for x in (2.0, 3.0)] == [(4, 4), (9, 6)]
    assert len(traces) == 1


def test_vjp():
    def f(a, b):
        return [a * b, a.sum(), a > 1]

    def both(a):
        out, pull_back = vjp(f, a, 2.0)
        return out, pull_back([X, 10.0, a])

    for out, (by_a, by_b) in (both(X), jit(both)(X)):
        assert (out[1], by_a.tolist(), by_b) == (6, [12, 14, 16], 14)


def test_vjp_keeps_the_primals_as_they_were():
    x = X.copy()
    pull_back = vjp(surd.square, x)[1]
    x[:] = 0
    assert_array_equal(pull_back(np.ones(3))[0], 2 * X)


def test_jacobians_and_hessians_of_trees():
    blocks, aux = jacobian(lambda a, b: ({"y": a * b[0]}, b[0]), (0, 1), True)(X, [2.0])
    assert_array_equal(blocks["y"][0], 2 * np.eye(3))
    assert (blocks["y"][1][0].tolist(), aux) == ([1, 2, 3], 2)
    h = hessian(lambda p: (p["a"] ** 3).sum() * p["b"] ** 2)({"a": X, "b": 2.0})
    assert_allclose(h["a"]["a"], np.diag(24 * X))
    assert_allclose([h["a"]["b"], h["b"]["a"]], [12 * X**2] * 2)
    assert h["b"]["b"] == 72
    assert jacobian(lambda m: m @ X)(np.ones((2, 3))).shape == (2, 2, 3)


def test_custom_gradients():
    binarise = surd.custom_gradient(surd.sign, lambda x, y, dy: surd.where(abs(x) <= 2, dy, 0))
    assert_array_equal(binarise(X - 2), [-1, 0, 1])
    assert_array_equal(grad(lambda x: (binarise(x) * 5 + x).sum())(X), [6, 6, 1])
    product = surd.custom_gradient(lambda a, b: a * b, lambda a, b, y, dy: (dy * y, None))
    assert grad(lambda x: product(x, x))(3.0) == 9
    assert grad(grad(lambda x: product(x, 2)))(3.0) == 6
    with pytest.raises(surd.ArgumentError, match="must return 2 gradients"):
        surd.custom_gradient(surd.mul, lambda a, b, y, dy: dy)(X, X)


def test_ieee_gradients_are_an_option():
    def f(x):
        return surd.where(x > 0, surd.sqrt(x), 0)

    assert grad(f)(0.0) == 0
    assert np.isnan(grad(f, ieee_gradients=True)(0.0))


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: grad(surd.sqrt)(X), TypeError, r"must return a scalar, not Traced\(float64 \(3,"),
        (lambda: grad(lambda x: (x, x))(1.0), TypeError, "has_aux=True"),
        (lambda: grad(lambda x: None)(1.0), TypeError, "not None"),
        (lambda: grad(lambda x: x > 0)(1.0), TypeError, "the output is bool"),
        (lambda: grad(surd.sqrt)(4), TypeError, "an argument is int64"),
        (lambda: grad(surd.sqrt, 1)(4.0), ValueError, "argnums is 1"),
        (lambda: grad(surd.sqrt, has_aux=True)(4.0), TypeError, "a pair"),
        (lambda: grad(3), TypeError, "takes a function"),
        (lambda: jvp(surd.sqrt, X, X), TypeError, "tuples"),
        (lambda: jvp(surd.sqrt, (X,), (X, X)), ValueError, "a tuple of 1 where"),
        (lambda: jvp(surd.sqrt, (X,), (X[:2],)), ValueError, "direction"),
    ],
)
def test_misuse(call, kind, text):
    with pytest.raises(kind, match=text) as caught:
        call()
    assert isinstance(caught.value, surd.Error)
    assert str(caught.value).startswith(__file__)


def test_vmap():
    rows, w = np.arange(12.0).reshape(4, 3), {"a": X, "b": 2.0}

    def loss(w, row, scale):
        return ((w["a"] * row).sum() + w["b"]) ** 2 * scale

    each = surd.vmap(grad(loss), (None, 0))(w, rows, scale=np.arange(4))
    slopes = 2 * (rows @ X + 2) * np.arange(4)
    assert_array_equal(each["a"], slopes[:, None] * rows)
    assert_array_equal(each["b"], slopes)
    table = surd.vmap(surd.vmap(surd.sub, (None, 0)), (0, None), out_axes=1)
    assert_array_equal(jit(table)(X, rows[:, 0]), X - rows[:, :1])
    pairs = surd.vmap(lambda d: (d["x"] * d["y"], d["x"].sum()), [{"x": -1, "y": None}], (1, 0))
    scaled, sums = pairs({"x": rows, "y": 2})
    assert (scaled.tolist(), sums.tolist()) == ((2 * rows).tolist(), rows.sum(0).tolist())
    assert_array_equal(grad(lambda x: surd.vmap(surd.square)(x).sum())(X), 2 * X)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ((0, 0), r"one fixed length above 0, but have \[2, 3\]"),
        ((None, 0), r"but have \[\]"),
        ((1, 0), "has no axis 1"),
        (((0,), 0), "do not fit"),
        (((0, None), None), "needs an axis"),
    ],
)
def test_vmap_refuses(axes, message):
    with pytest.raises(ValueError, match=message):
        surd.vmap(lambda a, b: a, *axes)(X, X[:2])
