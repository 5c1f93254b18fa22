import numpy as np
from harness import check_gradients, check_values


def test_values():
    x = np.random.default_rng(0).uniform(0.5, 1.5, (3, 7, 6))
    small, empty = np.int8([[100, -100], [3, 2]]), np.zeros((2, 0), "f4")
    cases = {
        "prod(x)": x.prod(),
        "prod(x, 1)": x.prod(1),
        "prod(x.T, (0, -1), True)": x.T.prod((0, -1), keepdims=True),
        "prod(small, 1)": small.prod(1),
        "prod(small > 0, 0)": (small > 0).prod(0),
        "prod(empty, 1)": empty.prod(1),
        "prod(empty, 0)": empty.prod(0),
        "grad(sum(prod(zeros_in, 1)), zeros_in)": np.array([[0, 6, 0], [0, 0, 0], [6, 3, 2.0]]),
    }
    zeros_in = np.array([[2, 0, 3], [0, 5, 0], [1, 2, 3.0]])
    check_values(cases, x=x, small=small, empty=empty, zeros_in=zeros_in)


def test_gradients_with_and_without_zeros():
    x = np.array([[0.7, 0, 1.3], [0, 0.5, 0], [1.1, -0.4, 0.9], [0, 0, 0]])
    check_gradients({"prod(x, 1)": "x", "prod(x[2:3])": "x", "prod(x[:3], 0, True)": "x"}, x=x)
