import numpy as np
from harness import check_gradients, check_values, error

RANDOM = np.random.default_rng(7)


def test_any_all_and_xor():
    x = np.array([[0, np.nan, 2], [0, -0.0, 0], [1e-300, 1, -1]])
    cases = {
        f"{name}({operand}, {axis}, {keep})": getattr(np, name)(
            eval(operand, {"x": x}), axis, keepdims=keep
        )
        for name in ("any", "all")
        for operand in ("x", "x > 0", "x[:0]")
        for axis, keep in ((None, False), (0, False), (-1, True))
    }
    cases["logical_xor(x, x.T)"] = np.logical_xor(x, x.T)
    cases["xor(x > 0, x[0] > 0)"] = (x > 0) ^ (x[0] > 0)
    check_values(cases, x=x)
    assert "xor takes bools" in error("xor(x, x)", x=x)


def test_dot():
    a, b = RANDOM.standard_normal((2, 3, 4)), RANDOM.standard_normal((5, 4, 6))
    lefts, rights = (
        ("a", "a[0]", "a[0, 0]", "a[0, 0, 0]"),
        ("b", "b[0]", "b[0, :, 0]", "b[0, 0, 0]"),
    )
    arrays = {"a": a, "b": b}
    pairs = [f"dot({left}, {right})" for left in lefts for right in rights]
    check_values({pair: eval(f"np.{pair}", {"np": np}, arrays) for pair in pairs}, **arrays)
    check_gradients({"dot(a, b)": "a b"}, **arrays)
