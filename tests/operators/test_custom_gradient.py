import numpy as np
from harness import check_values, error

X = np.array([-1.5, 0.25, 2])
W = np.array([[1.0, 2, 3], [4, 5, 6]])
RULES = """
def same(x): return x
def opaque_exp(x): return stop_gradient(exp(x))
def scaled(x, by=2): return x * by
def with_global(v): return v * x

def through(x, y, dy): return where(abs(x) <= 1.6, dy, 0)
def times_result(x, y, dy): return dy * y
def reverse(x, y, dy): return -dy
def swapped(x, by, y, dy): return dy * x, dy * by
def second_only(x, by, y, dy): return None, 7

quantise = custom_gradient(round, through)
my_exp = custom_gradient(opaque_exp, times_result)
flip = custom_gradient(same, reverse)
odd_mul = custom_gradient(scaled, swapped)
lopsided = custom_gradient(scaled, second_only)
partly = custom_gradient(with_global, reverse)

def outer(v): return 3 * flip(v)
def by_inner_rule(v, y, dy): return my_exp(v) * flip(dy)
nested = custom_gradient(outer, by_inner_rule)
seed = x * 1
"""


def test_the_rule_replaces_the_gradient():
    cases = {
        "quantise(x)": np.round(X),
        "grad(quantise(x) ** 2, x)": [-4.0, 0, 0],
        "grad(flip(x) * x, x)": 0 * X,
        "grad(flip(flip(x)), x)": np.ones(3),
        "grad(odd_mul(x, w), x)": 2 * X,
        "grad(odd_mul(by=w, x=x), w)": W,
        "grad(odd_mul(x, x), x)": 2 * X,
        "grad(odd_mul(x), x)": X,
        "grad(odd_mul(x, int32(w)), x)": 2 * X,
        "grad(lopsided(x, w), x)": 0 * X,
        "grad(lopsided(x, w), w)": 7 + 0 * W,
        "grad(odd_mul(half, x), half)": np.float16(X),
        "grad(partly(x), x)": X - 1,
    }
    check_values(cases, prelude=RULES, x=X, w=W, half=np.float16(X))


def test_the_rule_is_differentiable():
    cases = {
        "grad(grad(grad(my_exp(2 * x), x), x), x)": 8 * np.exp(2 * X),
        "grad(grad(my_exp(x), x, seed), seed)": np.exp(X),
        "grad(grad(odd_mul(x, x * x), x), x)": 1 + 6 * X**2,
        "grad(nested(x), x)": np.exp(X),
        "grad(grad(nested(x), x), x)": np.exp(X),
        "grad(grad(nested(x), x, seed), seed)": -np.exp(X),
    }
    check_values(cases, prelude=RULES, x=X)


def test_mistakes_are_named():
    cases = {
        "custom_gradient(scaled, reverse)": "reverse must take the function's 2 arguments, then",
        "custom_gradient(add, reverse)(x, x)": "reverse must take",
        "custom_gradient(x, reverse)": "expected a function",
        "custom_gradient(exp, exp)": "a function that 'def' made",
        "flip(int32(x))": "the result is int32 (3,)",
        "flip((x, x))": "to return one tensor, not a tuple",
        "def b(x, y, dy): return dy[:2]\ncustom_gradient(exp, b)(x)": "its gradient has shape (2,)",
        "def b(p, q, y, dy): return dy\ncustom_gradient(add, b)(x, x)": "returned for 2",
        "def b(x, y, dy): return f(dy)\nf = custom_gradient(exp, b)\nf(x)": "cannot call itself",
    }
    for program, message in cases.items():
        assert message in error(RULES + program, x=X)
