"""Two ranks train as one process would. usage: train_on_ranks.py CHECKPOINT, on each rank"""

import sys

import numpy as np
import pytest
import surd
from numpy.testing import assert_allclose

X = np.random.default_rng(0).normal(size=(11, 3))
Y = X @ [1, 2, 3]
path, world = sys.argv[1], surd.world()
assert world.size == 2


def loss(w, x, y):
    return surd.sum((x @ w - y) ** 2) / len(x)


def new_trainer():
    return surd.Trainer(loss, np.zeros(3), optimizer="sgd", lr=0.1)


# The last batch has one row, so rank 1 gets none.
options = {"batch": 5, "shuffle": False, "checkpoint": path}
new_trainer().train((X, Y), replace=True, **options)
trainer = new_trainer()
history = trainer.train((X, Y), epochs=2, resume=True, validate=(X, Y), **options)
trainer.step(X[:7], Y[:7])

w = np.zeros(3)
for rows in [*[slice(0, 5), slice(5, 10), slice(10, 11)] * 2, slice(7)]:
    before = w
    w = w - 0.2 * (X[rows] @ w - Y[rows]) @ X[rows] / len(X[rows])
assert_allclose(trainer.params, w)
assert_allclose(surd.load(path, "params"), before)
assert_allclose([row["val_loss"] for row in history], [np.mean((X @ before - Y) ** 2)])
assert_allclose(trainer.predict(lambda w, x: x @ w, X), X @ w)

with pytest.raises(surd.PeerError if world.rank else surd.FileError):
    new_trainer().train((X, Y), **options)
with pytest.raises(surd.PeerError, match="ranks differ"):
    new_trainer().train((X, Y), batch=4 + world.rank)
