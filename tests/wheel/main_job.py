"""What a user does with a fresh installation, in an empty folder that holds only double.onnx.

usage: main_job.py whole|bare
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import surd

COMMANDS = [[str(Path(sys.executable).with_name("surd"))], [sys.executable, "-m", "surd"]]
X = np.linspace(1, 3, 16, dtype=np.float32)


def loss(params, x, y):
    return surd.mean((params["a"] * x - y) ** 2)


def new_trainer():
    return surd.Trainer(loss, {"a": np.float32(0)}, optimizer="sgd", lr=0.05)


def on_arrays():
    assert surd.grad(lambda x: surd.sum(surd.sqrt(x)))(np.array([4.0]))[0] == 0.25
    assert surd.jit(lambda x: x * x)(X)[-1] == 9
    trainer = new_trainer()
    trainer.train((X, 2 * X), epochs=10, batch=4)
    assert abs(trainer.params["a"] - 2) < 1e-4
    y = 3 * np.float64(X) ** 1.5
    for model in (lambda x, a, b: a * x**b, "y = a * x**b"):
        assert abs(surd.fit(model, X, y).values["b"] - 1.5) < 1e-9
    return trainer


def with_files(trainer):
    trainer.save("run.safetensors")
    resumed = new_trainer()
    resumed.load("run.safetensors")
    assert (resumed.steps, resumed.params["a"]) == (40, trainer.params["a"])
    np.savez_compressed("data.npz", x=X)
    assert (surd.load("data.npz")["x"] == X).all()
    assert (surd.Model("double.onnx")(X) == 2 * X).all()
    for command in COMMANDS:
        printed = subprocess.check_output([*command, "eval", "double.onnx", "x=[1.5]"], text=True)
        assert printed == "[3.]\n"


def without_files(trainer):
    Path("data.csv").write_text("x,y\n1,2\n2,4\n")
    features = [
        lambda: trainer.save("run.safetensors"),
        lambda: trainer.load("run.safetensors"),
        lambda: trainer.train((X, 2 * X), epochs=99, checkpoint="run.safetensors"),
        lambda: surd.load("data.csv"),
        lambda: surd.save("x.npy", X),
        lambda: surd.Model("double.onnx"),
        lambda: surd.fit("y = a * x", "data.csv"),
    ]
    messages = []
    for feature in features:
        try:
            feature()
        except surd.UnavailableError as error:
            messages.append(str(error))
    assert len(messages) == len(features)
    assert trainer.steps == 40, "it trained although it could not save"
    for command in COMMANDS:
        done = subprocess.run([*command, "info"], capture_output=True, text=True, check=False)
        assert done.returncode == 1
        messages.append(done.stderr)
    assert all("libzip-dev" in message for message in messages), messages


assert Path(surd.__file__).is_relative_to(sys.prefix)
{"whole": with_files, "bare": without_files}[sys.argv[1]](on_arrays())
