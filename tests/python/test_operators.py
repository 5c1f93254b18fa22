"""Operators from Python: at once, and on traced values. tests/operators checks their arithmetic."""

import ast
import inspect
import keyword
import operator
import re
from pathlib import Path

import numpy as np
import pytest
import surd
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(1.0, 25).reshape(2, 3, 4)
DOCS = Path(__file__).parents[2] / "docs"


def same(got, want):
    assert type(got) is np.ndarray
    assert (got.dtype, got.shape) == (np.asarray(want).dtype, np.shape(want))
    assert_allclose(got.astype(float), want, rtol=1e-6)


def test_each_documented_operator_has_its_signature_docstring_and_stub():
    rows = re.findall(
        r"^\| `(\w+)(\(.*?\))` \| (.*) \|$", (DOCS / "operators.md").read_text(), re.M
    )
    stub = ast.parse(Path(surd.__file__).with_name("_operators.pyi").read_text())
    stubbed = {node.name: node for node in stub.body if isinstance(node, ast.FunctionDef)}
    assert len(rows) > 100
    for name, signature, summary in rows:
        if keyword.iskeyword(name):
            continue
        want = inspect.signature(eval(f"lambda {signature[1:-1]}: 0"))
        assert inspect.signature(getattr(surd, name)) == want
        assert getattr(surd, name).__doc__ == ast.get_docstring(stubbed[name]) == summary
        arguments = stubbed[name].args
        assert len(arguments.args) + bool(arguments.vararg) == len(want.parameters)


def test_the_other_names_are_those_of_the_text_language():
    rows = re.findall(r"^\| (`(?:absolute|acos)`.*?) \|", (DOCS / "language.md").read_text(), re.M)
    names = re.findall(r"\w+", " ".join(rows))
    assert len(names) > 20
    assert [name for name in names if not hasattr(surd, name)] == []


EXPRESSIONS = [
    *("m.sqrt(x)", "m.sum(x, axis=(0, -1), keepdims=True)", "m.mean(x, np.int64(1))"),
    *("m.concatenate([x, x[:1] * 2, X])", "m.stack((x[0, 0], [1, 2, 3, 4]), axis=1)"),
    *("m.where(x > 5, x, 0)", "m.einsum('ijk,k->ij', x, X[0, 0])", "m.clip(x, 2, np.float32(7))"),
    *("m.split(x, [1, 3], axis=2)[1]", "m.pad(x[0], ((1, 0), (0, 2)), mode='edge')"),
    *("m.take(x, [2, 0], axis=1)", "m.transpose(x, np.array([2, 0, 1]))", "m.power(x, 2)"),
    *(
        "m.zeros_like(x)",
        "m.tril(x, np.int8(1))",
        "m.argmax(x, axis=1)",
        "m.maximum([1, 9, 9, 1], x)",
    ),
]
METHODS = [
    *("(x > 20).any(2)", "np.all(x - 1, axis=0)", "x[:0].all()", "np.any(x[:0])"),
    *("x.sum()", "x.mean(axis=1)", "x.max(0)", "x.std()", "x.reshape(4, -1)", "x.reshape((6, 4))"),
    *("x.astype(np.int16)", "x.astype(int)", "x.astype('f4')", "x.T", "x.mT", "x.transpose()"),
    *("x.transpose(1, 0, 2)", "x.flatten()", "x.ravel()", "x.copy()", "x.dot(X[0].T)", "+x", "-x"),
    *("abs(5 - x)", "~(x > 3)", "(x > 3) & (X < 9) | (x == 1)", "x.clip(2, 5)", "x.cumsum(1)"),
    *("x * len(x) + x.ndim + x.size + x.shape[1]", "sum(x)", "divmod(x, 5)[1]", "divmod(50, x)[0]"),
    *("x[0]", "x[-1, 1:, ::-2]", "x[..., None, 1]", "x[:, [2, 0]]", "x[[0, 1], :, [1, 3]]"),
    *("x[np.int64(1), np.int32(1) :]", "x[np.array([[1], [0]])]", "x[()]", "x[[]]", "x[:, (0, 1)]"),
    *("x[x.argmax() % 2]", "[*reversed(x)][0]", "X @ x.mT", "np.float32(2) * x.astype('f2')"),
    *("np.dot(2, x)", "x * np.size(x, 1) * np.ndim(x) * np.shape(x)[0]", "x.astype('f4') * 0.5"),
]


@pytest.mark.parametrize("text", EXPRESSIONS + METHODS)
def test_expressions_agree_with_numpy(text):
    def function(x, m):
        return eval(text, {"np": np, "m": m, "x": x, "X": X})

    want = function(X, np)
    if text in EXPRESSIONS:
        same(function(X, surd), want)
    same(surd.jit(lambda x: function(x, surd))(X), want)
    same(surd.jit(lambda x: function(x, np))(X), want)
    same(np.asarray(function(surd.device_put(X, "cpu"), surd)), want)


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"],
)
@pytest.mark.parametrize("other", [3, 2.5, True, np.float32(2), np.arange(1, 5), [1, 2, 3, 4]])
def test_python_operators_on_either_side(name, other):
    apply, x = getattr(operator, name), np.array([1, 2, 3, 4], np.float32)
    got = surd.jit(lambda x: (apply(x, other), apply(other, x)))(x)
    same(got[0], apply(x, other))
    same(got[1], apply(other, x))


def test_python_numbers_are_weak_and_numpy_scalars_are_not():
    x, scale = np.ones(2, np.float32), surd.jit(lambda x, a: x * (a + 1))
    for multiply in (scale, surd.mul):
        assert multiply(x, 0.5).dtype == multiply(x, 2).dtype == multiply(x, True).dtype == x.dtype
        assert multiply(x, np.float64(0.5)).dtype == np.float64
    assert scale(np.ones(2, np.uint8), 2).dtype == np.uint8
    assert surd.jit(lambda n: n)(2**64 - 1) == 2**64 - 1
    assert surd.jit(lambda: 2**63)() == 2**63
    for too_large in (lambda: scale(x, 2**64), lambda: surd.add(x, -(2**63) - 1)):
        with pytest.raises(OverflowError, match="64 bits"):
            too_large()


def test_operators_with_several_results_or_no_operands():
    values, indices = surd.top_k(np.array([1.0, 5, 3]), np.int64(2))
    assert (values.tolist(), indices.tolist()) == ([5, 3], [1, 2])
    same(surd.zeros((2, 3), np.float32), np.zeros((2, 3), np.float32))
    same(surd.arange(0.5, 3), np.arange(0.5, 3))
    same(surd.full(2, 7), np.full(2, 7))
    same(surd.sqrt(4.0), 2.0)
    assert np.signbit(surd.full((), -0.0))
    assert not np.signbit(surd.full((), 0.0))


def test_asarray():
    table = np.array([10, 20, 30])
    same(surd.jit(lambda i: surd.asarray(table)[i])(np.array([2, 0])), [30, 10])
    same(surd.jit(lambda x: surd.array([[x[0], 1], [2, x[1]]]))(X[0, 0]), [[1.0, 1], [2, 2]])
    same(surd.asarray([1, 2], "float32"), np.array([1, 2], np.float32))
    assert surd.asarray(table) is table


def test_an_integer_argument_may_decide_a_shape():
    head = surd.jit(lambda x, n: (x[:n] * 2, x[:n].shape[0], x[n]))
    first, second = head(np.arange(5), 2), head(np.arange(5), 3)
    assert [part.tolist() for part in first + second] == [[0, 2], 2, 2, [0, 2, 4], 3, 3]


def test_draws_follow_their_key_or_else_the_seed():
    keyed = surd.jit(lambda key: surd.normal(4, key=surd.fold_in(key, 1)))
    assert_array_equal(keyed(7), surd.normal(4, key=surd.fold_in(7, 1)))
    assert not np.array_equal(keyed(7), keyed(8))
    fresh = surd.jit(lambda: (surd.uniform(4), surd.uniform(4)))
    surd.seed(1)
    first = [*fresh(), *fresh(), surd.uniform(4)]
    assert len(np.unique(first)) == 20
    surd.seed(1)
    assert_array_equal([*fresh(), *fresh(), surd.uniform(4)], first)
    surd.seed(None)
    assert not np.array_equal(fresh()[0], first[0])


def test_dropout_follows_the_option_training():
    x = np.ones(1000)
    assert_array_equal(surd.dropout(x), x)
    assert_array_equal(surd.jit(surd.dropout)(x), x)
    train = surd.jit(surd.dropout, training=True)
    assert set(train(x)) == {0, 2}
    assert not np.array_equal(train(x), train(x))
    total, gradient = surd.value_and_grad(lambda x: train(x).sum())(x)
    assert set(gradient) == {0, 2}
    assert total == gradient.sum()
    y, pull_back = surd.vjp(train, x)
    assert_array_equal(pull_back(x)[0], y)
    assert [surd.jit(surd.training, training=flag)() for flag in (False, True)] == [False, True]
    with pytest.raises(surd.ArgumentError, match="training=True is called within"):
        surd.jit(train, training=False)(x)


def test_asarray_converts_each_item_of_a_list_by_itself():
    joined = surd.jit(lambda x, i: surd.asarray([[x, 0.1], [i, 300]], "float64"))
    assert_array_equal(joined(np.float32(2), np.uint8(3)), [[2, 0.1], [3, 300]])
