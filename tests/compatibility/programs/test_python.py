"""The four jobs from Python. Never edit this file."""

import shutil
from pathlib import Path

import numpy as np
import surd
from numpy.testing import assert_allclose, assert_array_equal

DATA = Path(__file__).parents[1] / "data"
ARRAYS = surd.load(DATA / "tuning.npz")
X, TARGET = ARRAYS["x"], ARRAYS["target"]


def test_a_gradient():
    def total(p, x):
        return surd.sum(surd.sqrt(x**p))

    x, p = np.arange(1.0, 7).reshape(2, 3), np.array([2, 3, 0.5])
    terms, half_log = x ** (p / 2), np.log(x) / 2
    value, dp = surd.jit(surd.value_and_grad(total))(p, x)
    assert_allclose([value, *dp], [terms.sum(), *(terms * half_log).sum(0)])
    assert_allclose(surd.hessian(total)(p, x), np.diag((terms * half_log**2).sum(0)))
    assert_allclose(surd.vjp(lambda p: total(p, x), p)[1](2.0)[0], 2 * dp)


def test_training(tmp_path):
    """command.safetensors is this run after 5 steps, as the command first saved it."""

    def network(x):
        w = surd.param("w", (4, 8), init="he", dtype=np.float64)
        v = surd.param("v", (8, 3), dtype=np.float64)
        return surd.dropout(surd.tanh(x @ w), 0.1) @ v + surd.param("b", 3, dtype=np.float64)

    def predictions(name, steps):
        optimizer = surd.Optimizer("adam", lr=0.05, accumulate=2)
        trainer = surd.Trainer(
            lambda x, target: surd.mse_loss(network(x), target), optimizer=optimizer, seed=1
        )
        trainer.train((X, TARGET), steps=steps, batch=5, checkpoint=tmp_path / name, resume=True)
        assert trainer.steps == steps
        return trainer.predict(network, X)

    whole = predictions("whole.safetensors", 60)
    assert np.mean((whole - TARGET) ** 2) < TARGET.var() / 4
    predictions("stopped.safetensors", 5)
    assert_array_equal(predictions("stopped.safetensors", 60), whole)
    shutil.copyfile(DATA / "command.safetensors", tmp_path / "old.safetensors")
    assert_allclose(predictions("old.safetensors", 60), whole, rtol=0, atol=1e-9)


def test_a_fit():
    t, energy = (surd.load(DATA / "lamp.csv", column) for column in ("temperature", "energy"))
    for fit in (
        surd.fit(lambda t, a, b: a * t**b, t, energy, p0=[1, 5]),
        surd.fit("energy = a * temperature**b", DATA / "lamp.csv"),
    ):
        certified = [3.8604055871, 5.1726610913e-2, 4.3173084083e-3]
        assert_allclose([fit["b"], fit.errors["b"], fit.rss], certified, rtol=1e-7)


def test_a_fine_tune(tmp_path):
    model = surd.Model(DATA / "model.onnx")
    assert_allclose(model(X), ARRAYS["y"], atol=1e-5)
    tuned = model.tune(lora="*.w", lora_rank=2, train="out.b")
    trainer = surd.Trainer(lambda x, target: surd.mse_loss(tuned(x), target), lr=0.02)
    trainer.train((X, TARGET), steps=200)
    tuned.save(tmp_path / "tuned.onnx", trainer.weights)
    y = surd.Model(tmp_path / "tuned.onnx")(x=X)
    assert_allclose(y, trainer.predict(tuned, X), atol=1e-5)
    assert np.mean((y - TARGET) ** 2) < np.mean((ARRAYS["y"] - TARGET) ** 2) / 50
