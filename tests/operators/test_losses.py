import numpy as np
import pytest
from harness import check_gradients, check_values, error

RANDOM = np.random.default_rng(6)


def surprise(logits):
    shifted = logits - logits.max(-1, keepdims=True)
    return np.log(np.exp(shifted).sum(-1, keepdims=True)) - shifted


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cross_entropy(dtype):
    x, y = (RANDOM.standard_normal((4, 9, 11)) * 3).astype(dtype), RANDOM.integers(0, 11, (4, 9))
    p = np.exp(-surprise(x[::-1]))
    rows, even = np.take_along_axis(surprise(x), y[..., None], -1)[..., 0], surprise(x).mean(-1)
    cases = {
        "cross_entropy(x, y)": rows.mean(),
        "cross_entropy(x, uint8(y), reduction='none')": rows,
        "cross_entropy(x, uint64(y), reduction='sum')": rows.sum(),
        "cross_entropy(x[0, 0], y[0, 0])": rows[0, 0],
        "cross_entropy(x, int8(where(y > 5, -100, y)))": rows[y <= 5].mean(),
        "cross_entropy(x, y, None, 3, 0.2)": (0.8 * rows + 0.2 * even)[y != 3].mean(),
        "cross_entropy(x, y * 0 - 100)": dtype(np.nan),
        "cross_entropy(x[:0], y[:0], reduction='sum')": dtype(0),
        "cross_entropy(x, p, label_smoothing=0.1)": (
            0.9 * (p * surprise(x)).sum(-1) + 0.1 * even
        ).mean(),
        # A class that is ruled out, and a row that is ignored, must not poison the rest.
        "cross_entropy(edge, labels)": dtype(np.log(2)),
        "grad(cross_entropy(edge, labels), edge)": np.array([[-0.5, 0.5, 0], [0, 0, 0]], dtype),
    }
    edge = np.array([[1e30, 1e30, -np.inf], [np.nan, 1, 2]], dtype)
    check_values(cases, x=x, y=y, p=p, edge=edge, labels=np.array([0, -100]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_class_weights(dtype):
    x, y = (RANDOM.standard_normal((20, 5)) * 3).astype(dtype), np.arange(20) % 5
    w, p = np.array([0.5, 2, 0, 1, 3], dtype), np.exp(-surprise(x[::-1]))
    rows, even = w[y] * surprise(x)[np.arange(20), y], (w * surprise(x)).mean(-1)
    cases = {
        "cross_entropy(x, y, w)": rows.sum() / w[y].sum(),
        "cross_entropy(x, uint8(y), w)": rows.sum() / w[y].sum(),
        "cross_entropy(x, y, [0.5, 2, 0, 1, 3], reduction='none')": rows,
        "cross_entropy(x, y, w, 3, 0.2)": (0.8 * rows + 0.2 * even)[y != 3].sum()
        / w[y[y != 3]].sum(),
        "cross_entropy(x, p, w)": (w * p * surprise(x)).sum(-1).mean(),
    }
    check_values(cases, x=x, y=y, w=w, p=p)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementwise_losses(dtype):
    x, t = (RANDOM.standard_normal((5, 7)) * 2).astype(dtype), RANDOM.random((5, 7)).astype(dtype)
    p, miss = t[::-1], np.abs(x - t)
    cases = {
        "mse_loss(x, t)": (miss**2).mean(),
        "mse_loss(x, int64(t > 0.5), 'sum')": ((x - (t > 0.5)) ** 2).sum(),
        "mse_loss(x, 0)": (x**2).mean(),
        "huber_loss(x, t, 1.5, 'none')": np.where(miss < 1.5, miss**2 / 2, 1.5 * (miss - 0.75)),
        "binary_cross_entropy(p, t)": -(t * np.log(p) + (1 - t) * np.log1p(-p)).mean(),
        "binary_cross_entropy(ends, ends[::-1], 'none')": np.array([100, 100], dtype),
        "binary_cross_entropy(ends, ends)": dtype(0),
        "grad(binary_cross_entropy(ends, stop_gradient(ends)), ends)": np.zeros(2, dtype),
        "binary_cross_entropy_with_logits(x, t)": (np.logaddexp(0, x) - x * t).mean(),
        "binary_cross_entropy_with_logits(far, 1, 'none')": np.array([1000, 0, 0], dtype),
    }
    check_values(
        cases,
        x=x,
        t=t,
        p=p,
        ends=np.array([0, 1], dtype),
        far=np.array([-1000, 1000, np.inf], dtype),
    )


def test_gradients():
    x, p, t = (
        RANDOM.standard_normal((6, 5)),
        RANDOM.uniform(0.2, 0.8, (6, 5)),
        RANDOM.random((6, 5)),
    )
    cases = {
        "cross_entropy(x, y)": "x",
        "cross_entropy(x, y, None, 2, 0.3, 'none')": "x",
        "cross_entropy(x, y, p[0], 2, 0.3)": "x p",
        "cross_entropy(x, t, p[0])": "x t p",
        "cross_entropy(x, t, label_smoothing=0.1)": "x t",
        "binary_cross_entropy(p, t, 'none')": "p t",
        "binary_cross_entropy_with_logits(x, t, 'none')": "x t",
        "mse_loss(x, t)": "x t",
        "huber_loss(x, t, 0.7, 'none')": "x t",
    }
    check_gradients(cases, x=x, p=p, t=t, y=np.array([0, 2, 4, 1, 2, 3]))


@pytest.mark.parametrize(
    ("program", "messages"),
    [
        ("cross_entropy(x, y + 1)", ["cross_entropy", "label 3 is out of range"]),
        ("cross_entropy(x, y + 1, x[0])", ["cross_entropy", "label 3 is out of range"]),
        ("cross_entropy(x, y, y)", ["'weight' has shape (2,), but must have shape (3,)"]),
        ("cross_entropy(x, y - 2)", ["label -1 is out of range"]),
        ("cross_entropy(x, y[:, None])", ["'labels' has shape (2, 1), but must have shape (2,)"]),
        ("cross_entropy(x, y * 1.0)", ["float64 (2,), but must be integers, or probabilities"]),
        (
            "mse_loss(x[:, :1], y)",
            ["mse_loss: 'target' has shape (2,), but must have shape (2, 1)"],
        ),
        ("mse_loss(x, x, 'max')", ['must be "mean", "sum" or "none", not "max"']),
        ("huber_loss(x, x, 0)", ["'delta' is 0"]),
    ],
)
def test_errors(program, messages):
    said = error(program, x=np.zeros((2, 3)), y=np.array([1, 2]))
    assert all(message in said for message in messages), said
