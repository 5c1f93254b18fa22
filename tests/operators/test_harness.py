import numpy as np
import pytest
from harness import check_gradients, check_values

X = np.linspace(0.5, 2, 6).reshape(2, 3)


def test_right_values_and_gradients_pass():
    check_values({"sqrt(x)": np.sqrt(X), "x > 1": X > 1}, x=X)
    check_gradients({"x / y": "x y", "x @ y.T": "y"}, x=X, y=X + 1)


def test_a_wrong_value_or_dtype_fails():
    for wrong in (X + 1e-11, X.astype(np.float32)):
        with pytest.raises(AssertionError):
            check_values({"x": wrong}, x=X)


def test_a_gradient_that_misses_part_of_the_change_fails():
    with pytest.raises(AssertionError, match="1"):
        check_gradients({"x + int64(x * 1e12) / 1e12": "x"}, x=X)
