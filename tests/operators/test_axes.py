import json

import numpy as np
import pytest
from harness import check_gradients, check_values, error, run

X = np.random.default_rng(0).standard_normal((2, 1, 3, 4, 1))


def test_values():
    cases = {
        "x.flatten()": X.flatten(),
        "x.flatten(1)": X.reshape(2, 12),
        "flatten(x, 1, -2)": X.reshape(2, 12, 1),
        "flatten(x[:0], 1)": X[:0].reshape(0, 12),
        "flatten(x[1, 0, 2, 3, 0])": X[1, 0, 2, 3],
        "x.squeeze()": X.squeeze(),
        "squeeze(x, -1)": X.squeeze(-1),
        "squeeze(x[:1], (0, 4))": X[:1].squeeze((0, 4)),
        "expand_dims(x, -1)": X[..., None],
        "x.unsqueeze(0)": X[None],
        "swapaxes(x, 0, -2).flatten(2)": X.swapaxes(0, -2).reshape(4, 1, 6),
        "swapaxes(x, 2, 2)": X,
    }
    check_values(cases, x=X)


def test_gradients():
    check_gradients({"cumsum(expand_dims(x.squeeze().swapaxes(0, 2), 1).flatten(1), 1)": "x"}, x=X)


def test_a_symbolic_axis_stays():
    done = run("show", "squeeze(x).flatten(0, 1)", "x=float32[n,1,3,4]", "--json")
    assert "(3*n, 4)" in json.loads(done.stdout)["graph"].replace(" * ", "*")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("flatten(x, 3, 2)", "axis 3 comes after axis 2"),
        ("squeeze(x, 2)", "axis 2 of the shape (2, 1, 3, 4, 1) does not have extent 1"),
        ("expand_dims(x, 6)", "cannot add an axis 6"),
        ("expand_dims(x[None, None, None], 0)", "cannot add an axis 0"),
        ("swapaxes(x, 0, 5)", "has no axis 5"),
    ],
)
def test_errors(program, message):
    assert message in error(program, x=X)
