import numpy as np
import pytest
from harness import check_gradients, check_values, error, evaluate

RANDOM = np.random.default_rng(5)


def draw(*shape, dtype=np.float64):
    return RANDOM.standard_normal(shape).astype(dtype)


def standardised(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def attention(q, k, v, added=0, scale=None):
    scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale) + added
    weights = np.exp(scores - scores.max(-1, keepdims=True).clip(-1e30))
    return (weights / weights.sum(-1, keepdims=True).clip(1) @ v).astype(q.dtype)


def rotary(x, positions, base=1e4, interleaved=False):
    half = x.shape[-1] // 2
    parts = (
        (np.s_[..., ::2], np.s_[..., 1::2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half:])
    )
    turned = (x[parts[0]] + 1j * x[parts[1]]) * np.exp(
        1j * positions[..., None] * base ** (-np.arange(half) / half)
    )
    y = np.empty_like(x)
    y[parts[0]], y[parts[1]] = turned.real, turned.imag
    return y


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_linear_and_norms(dtype):
    x, m, plane = draw(3, 6, 5, 7, dtype=dtype), draw(7, 4, dtype=dtype), draw(5, 7, dtype=dtype)
    w, b, c, d = (draw(n, dtype=dtype) for n in (7, 7, 6, 6))
    gain, shift = c[:, None, None], d[:, None, None]
    cases = {
        "linear(x, m, b[:4])": x @ m + b[:4],
        "linear(w, m)": w @ m,
        "layer_norm(x)": standardised(x, -1),
        "layer_norm(x, w, b, eps=0.1)": standardised(x, -1, 0.1) * w + b,
        "layer_norm(x, plane)": standardised(x, (2, 3)) * plane,
        "layer_norm(x[:0], bias=b)": x[:0],
        "rms_norm(x, w)": x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w,
        "group_norm(x, 2, c, d)": standardised(x.reshape(3, 2, -1), 2).reshape(x.shape) * gain
        + shift,
        "group_norm(x, 6)": standardised(x, (2, 3)),
        "batch_norm(x, weight=c, bias=d)": standardised(x, (0, 2, 3)) * gain + shift,
        "batch_norm(x, d, c * c, training=True)": standardised(x, (0, 2, 3)),
        "batch_norm(x, d, c * c, c)": (x - shift) / np.sqrt(gain * gain + 1e-5) * gain,
        "x.std(1, ddof=1)": x.std(1, ddof=1),
        "dropout(x, 0.9)": x,
    }
    check_values(cases, x=x, m=m, plane=plane, w=w, b=b, c=c, d=d)


def test_a_list_of_numbers_is_an_array():
    x = np.array([[1.0, 3.0]])
    cases = {
        "linear(x, [[1], [2]], [10])": [[17.0]],
        "batch_norm(x, [0, 1], [1, 4], eps=0)": [[1.0, 1.0]],
        "attention(x, [[1, 0], [0, 1]], [[5], [7]], mask=[True, False])": [[5.0]],
        "rotary(x, positions=[0])": x,
        "cross_entropy([[2.0, 2.0]], [1])": np.log(2),
        "binary_cross_entropy([0.5], [1])": np.log(2),
        "mse_loss([1.0, 2.0], [1, 4])": 2.0,
    }
    check_values(cases, x=x)


def test_sixteen_bit_layers_work_in_float32():
    x = (draw(4, 300) * 200).astype(np.float16)  # its squares overflow float16
    want = standardised(x.astype(np.float64), -1).astype(np.float16)
    wide = x.astype(np.float64)
    check_values(
        {
            "layer_norm(x)": want,
            "attention(x, x, x)": attention(wide, wide, wide).astype(np.float16),
        },
        x=x,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_attention_and_rotary(dtype):
    q, k, v = (
        draw(2, 3, 9, 8, dtype=dtype),
        draw(2, 1, 11, 8, dtype=dtype),
        draw(2, 1, 11, 5, dtype=dtype),
    )
    allowed, added, places = (
        draw(2, 1, 9, 11) > 0,
        draw(9, 11, dtype=dtype),
        RANDOM.integers(0, 90, (2, 1, 9)),
    )
    allowed[0, 0, 4] = False
    barred, late = np.where(allowed, 0, -np.inf), np.where(np.tri(9, 11), 0, -np.inf)
    cases = {
        "attention(q, k, v)": attention(q, k, v),
        "attention(q, k, v, added, scale=2, dropout=0.5)": attention(q, k, v, added, 2),
        "attention(q, k, v, allowed)": attention(q, k, v, barred),
        "attention(q, k, v, allowed, causal=True)": attention(q, k, v, barred + late),
        "attention(q, k[..., :0, :], v[..., :0, :])": np.zeros((2, 3, 9, 5), dtype),
        "grad(attention(q, k, v, allowed), q)[0, :, 4]": np.zeros((3, 8), dtype),
        "isfinite(grad(attention(q, k, v, allowed), k))": np.ones(k.shape, bool),
        "rotary(q)": rotary(q, np.arange(9)),
        "rotary(q, places, 50, interleaved=True)": rotary(q, places, 50.0, True),
    }
    check_values(cases, q=q, k=k, v=v, allowed=allowed, added=added, places=places)


def test_causal_attention_in_bands():
    q, k, v, dy = draw(2, 150, 4), draw(2, 170, 4), draw(2, 170, 3), draw(2, 150, 3)
    late = np.where(np.tri(150, 170), 0, -np.inf)
    cases = {
        "attention(q, k, v, causal=True)": attention(q, k, v, late),
        "attention(q, k[:, :100], v[:, :100], causal=True)": attention(
            q, k[:, :100], v[:, :100], late[:, :100]
        ),
    }
    whole = evaluate(
        [f"grad(attention(q, k, v, late), {x}, dy)" for x in "qkv"], q=q, k=k, v=v, dy=dy, late=late
    )
    for x, want in zip("qkv", whole, strict=True):
        cases[f"grad(attention(q, k, v, causal=True), {x}, dy)"] = want
    check_values(cases, q=q, k=k, v=v, dy=dy)


def test_gradients():
    arrays = {
        "x": draw(2, 4, 3, 6),
        "w": draw(6),
        "b": draw(6),
        "c": draw(4),
        "m": draw(6, 6),
        "bias": draw(3, 3),
    }
    cases = {
        "linear(x, m, b)": "x m b",
        "layer_norm(x, w, b)": "x w b",
        "rms_norm(x, w)": "x w",
        "group_norm(x, 2, c, c)": "x c",
        "batch_norm(x, c, c * c, c, training=True)": "x c",
        "batch_norm(x, c, c * c + 1)": "x c",
        "attention(x, x @ m, x * w, bias, causal=True, scale=b[0])": "x m w bias b",
        "rotary(x) * rotary(x, w[:3], interleaved=True)": "x w",
    }
    check_gradients(cases, **arrays)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("linear(x, w)", "linear: x and the weight have shapes (2, 4, 5) and (3,)"),
        ("layer_norm(x, w)", "layer_norm: 'weight' has shape (3,), but must have shape (5,)"),
        ("layer_norm(x, eps=-1)", "'eps' is -1, but must be at least 0"),
        ("group_norm(x, 3)", "of shape (2, 4, 5), do not fall into 3 groups"),
        ("batch_norm(w)", "x has shape (3,), but needs at least 2 axes"),
        ("batch_norm(x, x[0, :, 0])", "both running_mean and running_var"),
        ("m = param((4,)); return batch_norm(x, m, m)", "'m' is a parameter"),
        ("dropout(x, 1.5)", "dropout: 'p' is 1.5, but must be from 0 to 1"),
        ("attention(x, x.mT, x)", "attention: q, k and v have shapes (2, 4, 5), (2, 5, 4) and"),
        ("attention(x, x, x, w)", "the mask has shape (3,), but the scores have shape (2, 4, 4)"),
        ("attention(x, x, x, 1)", "the mask is int64"),
        ("rotary(x)", "with an even depth"),
        ("rotary(x.mT, w)", "the positions have shape (3,), which does not broadcast to (2, 5)"),
    ],
)
def test_errors(program, message):
    assert message in error(program, x=draw(2, 4, 5), w=draw(3))
