"""jvp, jacobian, hessian and hvp."""

import json

import numpy as np
from harness import check_values, error, evaluate, run

random = np.random.default_rng(6)
x, v = random.uniform(0.5, 2, (2, 7))
p, q = np.array([1.5, 0.7, -0.3]), np.array([0.2, -1.0, 0.4])
a, b = np.array(1.5), np.array(0.7)

# A model's derivatives by its three parameters, first and second.
MODEL = "f = p[0] * x**p[1] + p[2]; g = a * x**b"
FIRST = np.stack([x ** p[1], p[0] * x ** p[1] * np.log(x), np.ones(7)], -1)
SECOND = np.zeros((7, 3, 3))
SECOND[:, 0, 1] = SECOND[:, 1, 0] = x ** p[1] * np.log(x)
SECOND[:, 1, 1] = p[0] * x ** p[1] * np.log(x) ** 2


def test_derivatives_are_those_worked_out_by_hand():
    cases = {
        "jvp(f, p, q)": FIRST @ q,
        "jvp(f, p, [0.2, -1, 0.4])": FIRST @ q,
        "jvp(g, b)": FIRST[:, 1],
        "jvp(g, (a, b), (2, 3))": FIRST[:, :2] @ [2, 3],
        "jvp((f, g), x, v)[1]": a * b * x ** (b - 1) * v,
        "jvp(x, x, v)": v,
        "jvp(g, p, q)": np.zeros(7),
        "jacobian(f, p)": FIRST,
        "jacobian(g, (a, b))[1]": FIRST[:, 1],
        "jacobian(f[:2], x)": np.diag(a * b * x ** (b - 1))[:2],
        "jacobian(f[:2], (p, x))[0]": FIRST[:2],
        "jacobian(g, p)": np.zeros((7, 3)),
        "jacobian(f[:0], p)": np.zeros((0, 3)),
        "jacobian(f, p[:0])": np.zeros((7, 0)),
        "jacobian(m.T, m)": np.eye(6).reshape(2, 3, 2, 3).transpose(1, 0, 2, 3),
        "jacobian(float32(m[0]), m)": np.eye(6)[:3].reshape(3, 2, 3),
        "hessian(f, p)": SECOND,
        "hessian(sum(f), p)": SECOND.sum(0),
        "hessian(sum(g), (a, b))[0][1]": SECOND.sum(0)[0, 1],
        "hvp(sum(f), p, q)": SECOND.sum(0) @ q,
        "hvp(g, (a, b), (2, 3))[1]": SECOND.sum(0)[1, :2] @ [2, 3],
        "grad(jvp(f, p, q), p)": SECOND.sum(0) @ q,
        "jvp(grad(f, p), p, q)": SECOND.sum(0) @ q,
        "jvp(jvp(f, p, q), p, q)": SECOND @ q @ q,
        "grad(jvp(f, p, q), q)": FIRST.sum(0),
    }
    check_values(cases, prelude=MODEL, x=x, v=v, p=p, q=q, a=a, b=b, m=np.ones((2, 3)))


FAMILIES = [
    "m * n / (m + 3) - sqrt(m) + rsqrt(n) + m**n + m % 0.3 + hypot(m, n) + arctan2(m, n)",
    "where(m > 1, erf(m), gelu(n)) + maximum(m, n) + clip(m, 0.8, 1.5) + abs(m - 1)",
    "m @ n.T + einsum('ij,kj->ik', m, m)",
    "sum(m, 0) * mean(n, 0) + var(m, 0) + max(m * n, 0) + logsumexp(m, 0)",
    "softmax(m) * log_softmax(n, 0)",
    "concat([m[:, 1:], n[::-1, :2], m], 1)",
    "pad(m, 1) + stack([n[0, 0], m[1, 1], 2, 3, 4, 5])",
    "cumsum(m, 1) * sort(n, 1) + take(m, [3, 3, 0, 1], 1)",
    "scatter_add(m, [2, 2, 0], n * m, 0)",
    "layer_norm(m, n[0], n[1]) + rms_norm(n, m[0])",
    "attention(m[None], n[None], (m * n)[None])",
    "cross_entropy(m * n, array([1, 3, 0]))",
    "max_pool2d(conv2d(m[None, None], n[None, None, :2, :2]), 2, 1)",
    "avg_pool2d((m * n)[None, None], 2, 1)",
]


def test_each_family_of_operators_agrees_with_differences():
    m, n, dm, dn = random.uniform(0.5, 2, (4, 3, 4))
    prelude = "\n".join(f"def f{i}(m, n): return {text}" for i, text in enumerate(FAMILIES))
    expressions = []
    for i in range(len(FAMILIES)):
        above, below = (f"f{i}(m + {h} * dm, n + {h} * dn)" for h in (1e-6, -1e-6))
        expressions += [f"jvp(f{i}(m, n), (m, n), (dm, dn))", f"({above} - {below}) / 2e-6"]
    results = evaluate(expressions, prelude=prelude, m=m, n=n, dm=dm, dn=dn)
    for text, got, want in zip(FAMILIES, results[::2], results[1::2], strict=True):
        assert np.any(want), text
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-7, err_msg=text, strict=True)


def test_zero_wins_and_custom_gradients_hold():
    prelude = """
def through(x, y, dy): return 3 * dy
def limited(x, y, dy): return clip(dy, -1, 1) * y
"""
    z, t = np.array([0.0, -1.0, 4.0]), np.array([0.0, 5.0, 2.0])
    cases = {
        "jvp(where(z > 0, sqrt(z), 0), z)": [0, 0, 0.25],
        "jvp(sqrt(abs(z)), z, t)": [0, -2.5, 0.5],
        "jvp(custom_gradient(sign, through)(z), z, t)": 3 * t,
        "jvp(custom_gradient(exp, limited)(z), z, t)": np.exp(z) * t,
        "jvp(z * stop_gradient(z), z, t)": z * t,
        "jvp(square(h), h, t)": (2 * z * t).astype(np.float16),
    }
    check_values(cases, prelude=prelude, z=z, t=t, h=z.astype(np.float16))


def plan(program, *shapes):
    done = run("show", program, *shapes, "--only", "plan", "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_jacobian_by_scalars_is_one_loop_that_shares_the_value():
    program = "y = a * exp(-b * x) + c; return y, jacobian(y, (a, b, c))"
    shown = plan(program, "x=float64[100000]", "a=1.0", "b=1.0", "c=1.0")
    assert shown["workspace_bytes"] < 100000
    assert shown["plan"].count("exp") == 1
    assert "sum" not in shown["plan"]


def test_a_tangent_of_a_product_is_one_product():
    shapes = "m=float32[64,32]", "t=float32[64,32]", "w=float32[32,16]"
    assert plan("jvp(m @ w, m, t)", *shapes)["kernels"] == 1


def test_mistakes_are_named():
    assert "the direction has shape (3,), but" in error("jvp(x, x, p)", x=x, p=p)
    assert "a tuple of 2 directions" in error("hvp(x, (x, p), x)", x=x, p=p)
    assert "jacobian: what it is taken with respect to is int64" in error(
        "jacobian(x, i)", x=x, i=np.arange(3)
    )
    assert "at most 8192 elements" in error("jacobian(2 * w, w)", w=np.ones(10000))
    assert "more than 8 axes" in error("hessian(w, w)", w=np.ones((1, 1, 1)))
