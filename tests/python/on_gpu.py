"""Arrays and calls on a GPU. CTest runs this through the emulator."""

import gc
import pickle

import numpy as np
import pytest
import surd
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
step = surd.jit(lambda x, y, scale: {"y": (x + y) * scale})


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_results_stay_on_the_device_of_the_arguments():
    assert surd.devices()[:2] == ["cpu", "cuda:0"]
    x = surd.device_put(X, "cuda")
    results = [step(x, X[:, ::-1], float(scale))["y"] for scale in range(4)]
    assert type(step(X, X, 1.0)["y"]) is np.ndarray
    surd.clear_caches()
    gc.collect()
    for scale, y in enumerate(results):
        assert (type(y), y.device, y.shape, y.dtype) == (surd.Array, "cuda:0", X.shape, X.dtype)
        assert_array_equal(np.asarray(y), (X + X[:, ::-1]) * scale, strict=True)


def test_the_option_device_moves_the_arguments():
    value, gradient = surd.value_and_grad(lambda x: (x * x).sum(), device="cuda")(X)
    assert (float(value), f"{value:.1f}", value.item(), bool(value)) == (55, "55.0", 55, True)
    assert gradient.tolist() == (2 * X).tolist()
    assert repr(value) == "Array(55., dtype=float32, device='cuda:0')"
    assert_array_equal(surd.jit(surd.neg, device="cpu")(gradient), -2 * X, strict=True)
    assert (X - gradient).device == pickle.loads(pickle.dumps(gradient)).device == "cuda:0"
    assert_array_equal(surd.jit(lambda x: x + gradient)(X), 3 * X)


def test_dlpack_shares_device_memory():
    foreign = Foreign(step(surd.device_put(X, "cuda"), X, 1.0)["y"])
    assert foreign.__dlpack_device__() == (2, 0)
    shared = surd.from_dlpack(foreign)
    assert shared._describe() == foreign.array._describe()
    assert step(foreign, X, 2.0)["y"].tolist() == (6 * X).tolist()
    assert foreign.streams == [1, 1]
    del foreign
    step(shared, X, 0.0)  # must not reuse memory that was shared
    assert_array_equal(np.from_dlpack(shared, device="cpu"), 2 * X)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(shared, copy=False)


def test_draws_open_shapes_and_bad_indices():
    f = surd.jit(lambda x, n, i: (x[:n], surd.uniform(2), x[i]), device="cuda")
    first, second = f(X, 1, 0), f(X, 2, 1)
    assert (first[0].tolist(), second[0].tolist()) == (X[:1].tolist(), X.tolist())
    assert first[1].tolist() != second[1].tolist()
    with pytest.raises(IndexError, match=r"on_gpu\.py:\d+: getitem"):
        f(X, 1, 2)


def test_training_and_fitting_agree_with_the_cpu(tmp_path):
    x, y = np.float64(X), np.array([1.0, 2.0])
    results = []
    for device in ("cpu", "cuda"):
        trainer = surd.Trainer(lambda w, x, y: surd.mse_loss(x @ w, y), np.ones(3), device=device)
        trainer.train((x, y), checkpoint=tmp_path / device)
        trainer.load(tmp_path / "cpu")
        trainer.step(x, y)
        fit = surd.fit("y = a * x", x[:, 1], y, device=device)
        results.append([*trainer.params, *np.asarray(trainer.predict(surd.multiply, 2)), fit["a"]])
    assert results[1] == pytest.approx(results[0])
