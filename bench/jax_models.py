"""The models of models.py in JAX: one jitted function for a whole step, which donates its state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import models

Array = Any
Weights = dict[str, Array]

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def linear(w: Weights, name: str, x: Array) -> Array:
    return x @ w[f"{name}_weight"] + w[f"{name}_bias"]


def layer_norm(w: Weights, name: str, x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-5)
    return centred * scale * w[f"{name}_weight"] + w[f"{name}_bias"]


def convolve_and_pool(w: Weights, name: str, x: Array) -> Array:
    """A maximum over reshaped axes is faster than reduce_window."""
    layout = "NHWC", "OIHW", "NHWC"
    x = jax.lax.conv_general_dilated(x, w[f"{name}_weight"], (1, 1), "SAME", None, None, layout)
    x = jax.nn.relu(x + w[f"{name}_bias"])
    count, height, width, channels = x.shape
    return x.reshape(count, height // 2, 2, width // 2, 2, channels).max((2, 4))


def mlp(_: models.Mlp, w: Weights, x: Array) -> Array:
    return linear(w, "head", jax.nn.relu(linear(w, "hidden", x)))


def cnn(_: models.Cnn, w: Weights, x: Array) -> Array:
    x = convolve_and_pool(w, "conv2", convolve_and_pool(w, "conv1", x.transpose(0, 2, 3, 1)))
    x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
    return linear(w, "head", jax.nn.relu(linear(w, "hidden", x)))


def gpt(model: models.Gpt, w: Weights, tokens: Array) -> Array:
    x = (w["tokens_weight"][tokens] + w["positions_weight"]).reshape(-1, model.width)
    for block in (f"blocks_{i}" for i in range(model.layers)):
        parts = jnp.split(linear(w, f"{block}_qkv", layer_norm(w, f"{block}_norm1", x)), 3, -1)
        q, k, v = (part.reshape(*tokens.shape, model.heads, -1) for part in parts)
        attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x += linear(w, f"{block}_mix", attended.reshape(x.shape))
        up = linear(w, f"{block}_up", layer_norm(w, f"{block}_norm2", x))
        x += linear(w, f"{block}_down", jax.nn.gelu(up, approximate=False))
    return linear(w, "head", layer_norm(w, "norm", x))


def loss_of(model: models.Model, w: Weights, x: Array, y: Array) -> Array:
    networks: dict[type, Any] = {models.Mlp: mlp, models.Cnn: cnn, models.Gpt: gpt}
    log_chances = jax.nn.log_softmax(networks[type(model)](model, w, x))
    return -jnp.take_along_axis(log_chances, y.reshape(-1, 1), -1).mean()


def update(model: models.Model, state: Any, x: Array, y: Array) -> Any:  # noqa: ANN401
    w, mean, square, count = state
    loss, grads = jax.value_and_grad(partial(loss_of, model))(w, x, y)
    count += 1
    mean = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, mean, grads)
    square = jax.tree.map(lambda s, g: BETA2 * s + (1 - BETA2) * g * g, square, grads)
    kept = 1 - models.RATE * models.WEIGHT_DECAY if model.optimizer == "adamw" else 1
    rate, unbias = models.RATE / (1 - BETA1**count), jax.lax.rsqrt(1 - BETA2**count)
    w = jax.tree.map(
        lambda p, m, s: kept * p - rate * m / (jnp.sqrt(s) * unbias + EPSILON), w, mean, square
    )
    return (w, mean, square, count), loss


def trainer(model: models.Model) -> Callable[[Array, Array], Array]:
    """A whole step, which gives the loss."""
    w = jax.tree.map(jnp.array, model.weights())
    mean, square = (jax.tree.map(jnp.zeros_like, w) for _ in range(2))
    state = w, mean, square, jnp.zeros((), model.dtype)
    jitted = jax.jit(partial(update, model), donate_argnums=0)

    def step(x: Array, y: Array) -> Array:
        nonlocal state
        state, loss = jitted(state, x, y)
        return loss.block_until_ready()

    return step
