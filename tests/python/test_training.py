import os
import pickle
import shlex
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import surd
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 4)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] > 0).astype(np.int64)
PROGRAM = """
w = param((4, 8), init="he")
mean_, var_ = state((8,)), state((8,), init="ones")
v = param((8, 2))
logits = dropout(relu(batch_norm(x @ w, mean_, var_)), 0.25) @ v
loss = cross_entropy(logits, y)
accuracy = mean(argmax(logits, -1) == y)
return loss, accuracy
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    built = Path(surd.__file__).with_name("surd-command")
    words = shlex.split(os.environ.get("SURD_COMMAND", shlex.quote(str(built))))
    subprocess.run([*words, *arguments], check=True, capture_output=True)


def network(x):
    hidden = x @ surd.param("w", (4, 8), "he")
    hidden = surd.batch_norm(hidden, surd.state("mean_", 8), surd.state("var_", 8, "ones"))
    return surd.dropout(surd.relu(hidden), 0.25) @ surd.param("v", (8, 2))


def loss(x, y):
    logits = network(x)
    return surd.cross_entropy(logits, y), {"accuracy": surd.argmax(logits, -1) == y}


def line(params, x, y):
    return surd.sum((x @ params["layers"][0] + params["b"] - y) ** 2) / len(x)


def line_start():
    return {"layers": [np.zeros(4)], "b": 0.5}


def assert_same(a, b):
    assert a.keys() == b.keys()
    for name in a:
        assert_array_equal(a[name], b[name], name, strict=True)


def test_steps_of_sgd_follow_the_gradient_at_any_batch_size():
    start = line_start()
    trainer = surd.Trainer(line, start, optimizer="sgd", lr=0.1)
    w, b = np.zeros(4), 0.5
    for rows, lr in [(50, 0.1), (7, 0.1), (50, 0.02), (3, 0.02)]:
        trainer.lr = lr
        error = X[:rows] @ w + b - Y[:rows]
        assert trainer.step(X[:rows], y=Y[:rows]) == {"loss": pytest.approx(np.mean(error**2))}
        w, b = w - lr * 2 * error @ X[:rows] / rows, b - lr * 2 * error.mean()
    assert_allclose(trainer.params["layers"][0], w)
    assert_allclose(trainer.weights["b"], b)
    assert list(trainer.weights) == ["layers.0", "b"]
    assert not start["layers"][0].any()
    assert repr(trainer) == "<surd.Trainer of line by sgd: 5 weights, 4 steps>"


def test_params_are_copies_and_can_be_assigned():
    trainer = surd.Trainer(line, line_start())
    before = trainer.params
    first = trainer.step(X, Y)
    assert before["b"] == 0.5 != trainer.params["b"]
    trainer.params = before
    assert trainer.evaluate(X, Y) == pytest.approx(first)
    with pytest.raises(surd.ShapeError, match=r"layers\.0"):
        trainer.params = {"b": 9.0, "layers": [np.zeros(5)]}
    assert trainer.params["b"] == 0.5


def test_a_function_a_text_and_the_command_train_alike():
    np.savez("data.npz", x=X, y=Y)
    Path("net.surd").write_text(PROGRAM)
    options = "--batch 16 --epochs 3 --seed 5 --lr 0.02 --accumulate 3 --schedule cosine --warmup 1"
    command("train", "net.surd", "x=data.npz:x", "y=data.npz:y", *options.split(), "-o", "cli")
    expected = surd.load("cli")
    for index, model in enumerate([loss, PROGRAM, "net.surd"]):
        trainer = surd.Trainer(
            model,
            optimizer=surd.Optimizer("adam", lr=0.02, accumulate=3),
            schedule=surd.Schedule("cosine", warmup=1),
            seed=5,
        )
        history = trainer.train({"x": X, "y": Y}, epochs=3, batch=16, checkpoint=f"own{index}")
        assert_same(surd.load(f"own{index}"), expected)
        assert [(row["epoch"], row["step"]) for row in history] == [(1, 2), (2, 4), (3, 6)]
        assert list(history[0]) == ["epoch", "step", "loss", "accuracy"]


def test_python_and_the_command_resume_each_other():
    np.savez("data.npz", x=X, y=Y)
    train = ["train", PROGRAM, "x=data.npz:x", "y=data.npz:y", "--batch", "16", "--resume"]
    command(*train, "-o", "whole", "--epochs", "3")
    command(*train, "-o", "mixed", "--steps", "2")
    surd.Trainer(loss).train((X, Y), steps=7, batch=16, checkpoint="mixed", resume=True)
    assert surd.load("mixed", "surd.step") == 7
    command(*train, "-o", "mixed", "--epochs", "3")
    assert_same(surd.load("mixed"), surd.load("whole"))


def test_a_loaded_run_goes_on_exactly():
    whole = surd.Trainer(loss, seed=3)
    history = whole.train((X, Y), epochs=3, batch=16, checkpoint="whole")
    first = surd.Trainer(loss, seed=3)
    first.train((X, Y), steps=6, batch=16)
    first.save("part", metadata={"note": "é"})
    assert surd.load_metadata("part")["note"] == "é"
    fresh, used = surd.Trainer(loss, seed=3), surd.Trainer(loss, seed=3)
    used.step(X, Y)
    for index, trainer in enumerate([fresh, used]):
        trainer.load("part")
        assert (trainer.steps, trainer.epochs) == (6, 1)
        assert_array_equal(trainer.predict(network, X), first.predict(network, X))
        rest = trainer.train((X, Y), batch=16) + trainer.train((X, Y), batch=16)
        assert rest == history[1:]
        trainer.save(f"again{index}")
        assert Path(f"again{index}").read_bytes() == Path("whole").read_bytes()


def test_ctrl_c_saves_a_checkpoint_that_resumes_exactly():
    def interrupt(row):
        if row["epoch"] == 1:
            threading.Timer(0.002, os.kill, (os.getpid(), signal.SIGINT)).start()

    stopped, options = surd.Trainer(loss), {"batch": 2, "checkpoint": "run"}
    with pytest.raises(KeyboardInterrupt):
        stopped.train((X, Y), epochs=10**6, callback=interrupt, **options)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert surd.load("run", "surd.step") == stopped.steps
    resumed, whole = surd.Trainer(loss), surd.Trainer(loss)
    resumed.train((X, Y), epochs=stopped.epochs + 2, resume=True, **options)
    whole.train((X, Y), epochs=stopped.epochs + 2, batch=2)
    assert_same(resumed.weights, whole.weights)


def test_a_checkpoint_is_not_overwritten_or_misread():
    surd.Trainer(loss).train((X, Y), batch=16, checkpoint="run")
    saved = Path("run").read_bytes()
    other = surd.Trainer(loss, seed=1)
    for path in ("run", "no/such/folder"):
        with pytest.raises(OSError, match=r"replace=True|cannot be written"):
            other.train((X, Y), checkpoint=path)
    with pytest.raises(ValueError, match="batch size was 16"):
        other.train((X, Y), batch=8, checkpoint="run", resume=True)
    assert (other.steps, other.weights) == (0, {})
    with pytest.raises(surd.BadNameError, match="another model or optimizer"):
        surd.Trainer(loss, optimizer="sgd").train(
            (X, Y), epochs=2, batch=16, checkpoint="run", resume=True
        )
    with pytest.raises(surd.BadNameError, match=r"lacks 'layers\.0'"):
        surd.Trainer(line, line_start()).load("run")
    with pytest.raises(ValueError, match="nothing to save"):
        other.save("empty")
    assert Path("run").read_bytes() == saved
    other.step(X, Y)
    other.save("run", replace=True)
    other.save("run")
    assert surd.load("run", "surd.step") == 1


def test_evaluation_and_prediction_change_nothing_and_use_the_running_statistics():
    trainer, text = surd.Trainer(loss, lr=0.05), surd.Trainer(PROGRAM)
    history = trainer.train((X, Y), epochs=30, batch=25, validate=(X[:20], Y[:20]))
    assert history[-1]["val_accuracy"] >= 0.9
    w = trainer.weights
    hidden = (X @ w["w"] - w["mean_"]) / np.sqrt(w["var_"] + 1e-5)
    logits = np.maximum(hidden, 0) @ w["v"]
    assert w["mean_"].all()
    assert_allclose(trainer.predict(network, X), logits, atol=1e-5)
    text.load_weights(w)
    assert_allclose(text.predict("logits", x=X), logits, atol=1e-5)
    whole = trainer.evaluate(X, Y)
    assert whole["accuracy"] == np.mean(logits.argmax(-1) == Y)
    assert text.evaluate(x=X, y=Y, batch=16) == pytest.approx(whole, rel=1e-5)
    assert_same(trainer.weights, w)
    trainer.step(X, Y)
    assert not np.allclose(trainer.predict(network, X), logits, atol=1e-3)
    with pytest.raises(surd.BadNameError, match="'typo' has been neither trained nor loaded"):
        trainer.predict(lambda x: x @ surd.param("typo", (4, 2)), X)


def test_declarations():
    def counted(scale):
        count = surd.state("count", init=np.int64(0))
        surd.update(count, count + 1)
        kept = surd.param("k[0]*", init=[1, 2], trainable=False)
        shared = surd.param("a", 2, 3.0, scale=2) + surd.param("a")
        return scale * surd.sum(kept * shared * surd.param("b.c", (), "ones", dtype=np.float64))

    trainer = surd.Trainer(counted, optimizer="sgd", lr=1, freeze=["b.*"])
    trainer.train((0.5,))
    trainer.predict(counted, 1.0)
    expected = {"k[0]*": np.float32([1, 2]), "a": np.float32([5, 4]), "b.c": np.array(1.0)}
    assert_same(trainer.params, {"count": np.array(1), **expected})
    with pytest.raises(ValueError, match="only in a Trainer"):
        surd.jit(network)(X)
    with pytest.raises(surd.BadNameError, match="another name"):
        surd.Trainer(lambda: surd.param("a", 2).sum() + surd.param("a", 3).sum()).step()


def test_weights_are_converted_and_those_that_lack_are_named():
    trainer = surd.Trainer(loss, lr=0)
    surd.save("w.npz", {"w": np.ones((4, 8)), "other": X})
    trainer.load_weights("w.npz")
    with pytest.warns(UserWarning, match="lack 'mean_', 'var_', 'v'"):
        trainer.step(X, Y)
    assert_array_equal(trainer.weights["w"], np.ones((4, 8), np.float32), strict=True)
    with pytest.raises(surd.BadNameError, match="none of these"):
        trainer.load_weights({"other": X})


def test_a_step_that_is_not_finite_names_its_line_and_changes_nothing():
    trainer = surd.Trainer(lambda w, x: surd.sum(surd.log(w * x)), np.ones(4, np.float32))
    with pytest.raises(FloatingPointError, match=r"log.*test_training\.py:\d+"):
        trainer.train(X, batch=50)
    assert (trainer.steps, trainer.epochs) == (0, 0)
    assert_array_equal(trainer.params, np.ones(4))


def test_a_callback_stops_training_and_widening_is_warned_of():
    trainer = surd.Trainer(loss)
    with pytest.warns(UserWarning, match="widens the float32 parameter") as caught:
        history = trainer.train((np.float64(X), Y), epochs=9, callback=lambda r: r["epoch"] == 2)
    assert len(history) == trainer.epochs == 2
    assert caught[0].filename == __file__


def test_threads_take_turns():
    trainer = surd.Trainer(loss)
    threads = [
        threading.Thread(target=lambda n=n: [trainer.step(X[:n], Y[:n]) for _ in range(50)])
        for n in (10, 10, 20)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert trainer.steps == 150


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: surd.Optimizer("adan"), "adan"),
        (lambda: surd.Optimizer("adam", momentum=0.9), "momentum"),
        (lambda: surd.Schedule("step"), "period"),
        (lambda: surd.Trainer(loss, lr=-1), "lr"),
        (lambda: surd.Trainer(loss, seed=-1), "seed"),
        (lambda: surd.Trainer(line, {"b": 0}), "only floats train"),
        (lambda: surd.Trainer(loss, schedule="linear").step(X, Y), "`steps`"),
        (lambda: surd.Trainer(loss, freeze="z").step(X, Y), "no parameter matches 'z'"),
        (lambda: surd.Trainer(loss).train((X, Y[1:])), "'x': 50, 'y': 49"),
        (lambda: surd.Trainer(loss).train((X, Y), batch=0), "batch takes"),
        (lambda: surd.Trainer(lambda x: (x, x)).step(X), "must return the loss"),
        (lambda: surd.Trainer(lambda x: (x.sum(), {"step": x})).train((X,)), "called 'step'"),
        (lambda: surd.Trainer(lambda x: (x.sum(), {"val_loss": x})).step(X), "called 'val_loss'"),
        (lambda: surd.Trainer(loss).train(iter([(X, Y)])), "give your batches to step"),
        (lambda: surd.Trainer(PROGRAM).step(X, Y), "by name"),
        (lambda: surd.Trainer(PROGRAM).step(x=X), "line 6, column"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(surd.Error, match=message):
        call()


def squares(p, x, y, scale=2.0):
    return ((x @ p["w"] - y) ** 2).mean() * (1 if scale is None else scale)


def linear_trainer(**settings):
    return surd.Trainer(squares, {"w": np.ones(4)}, **settings)


@pytest.mark.parametrize("kind", [list, tuple])
def test_lists_of_numbers_are_shuffled_with_the_other_rows(kind):
    x, y = X.astype(float), kind(Y.tolist())
    for batch in (None, 16):
        expected = linear_trainer().train((x, Y), batch=batch)
        assert linear_trainer().train((x, y), batch=batch) == expected
        assert linear_trainer().train({"x": x.tolist(), "y": y}, batch=batch) == expected
    assert linear_trainer().evaluate(x, y, batch=7) == linear_trainer().evaluate(x, Y, batch=7)


def test_none_in_place_of_a_default_has_its_own_program():
    trainer = linear_trainer()
    doubled = trainer.evaluate(X, Y)["loss"]
    assert trainer.evaluate(X, Y, None)["loss"] == doubled / 2
    assert trainer.predict(squares, X, Y) == pytest.approx(doubled)
    assert trainer.predict(squares, X, Y, scale=None) == pytest.approx(doubled / 2)


def test_an_assignment_to_params_is_never_ignored():
    trainer = linear_trainer()
    trainer.params = {"w": [1.0, 2, 3, 4]}
    assert_array_equal(trainer.params["w"], [1, 2, 3, 4])
    trainer = surd.Trainer(lambda: surd.param("w", 2) @ surd.param("b", 2))
    trainer.step()
    trainer.params = {"w": [1.0, 2], "b": np.zeros(2)}
    with pytest.raises(surd.BadNameError, match="'W'"):
        trainer.params = {"W": np.zeros(2), "b": np.zeros(2)}
    assert_array_equal(trainer.params["w"], [1, 2])


def test_training_past_the_end_of_a_schedule_warns():
    trainer = linear_trainer(schedule="cosine")
    trainer.train((X, Y), batch=25)
    with pytest.warns(UserWarning, match="ended at step 2"):
        trainer.train((X, Y), batch=25)


def test_an_optimizer_can_go_to_another_process():
    optimizer = surd.Optimizer("adamw", lr=0.1, betas=(0.5, 0.6), no_decay=["b", "c"])
    assert repr(pickle.loads(pickle.dumps(optimizer))) == repr(optimizer)


def test_a_place_in_other_batches_is_not_lost_silently():
    surd.Trainer(loss, seed=3).train((X, Y), steps=2, batch=10, checkpoint="c")
    trainer = surd.Trainer(loss)
    trainer.load("c")
    with pytest.warns(UserWarning, match="starts again, since the checkpoint's seed was 3, not 0"):
        trainer.train((X, Y), batch=10)
    assert trainer.steps == 7


def test_state_takes_a_scale():
    trainer = surd.Trainer(lambda: surd.state("s", 3, "ones", scale=2) @ surd.param("w", 3))
    trainer.step()
    assert trainer.weights["s"].tolist() == [2, 2, 2]


def test_weights_may_come_through_a_pipe():
    surd.save("w.safetensors", {"w": np.ones(3, np.float32)})
    reader, writer = os.pipe()
    os.write(writer, Path("w.safetensors").read_bytes())
    os.close(writer)
    trainer = surd.Trainer(lambda params: params["w"].sum(), {"w": np.zeros(3, np.float32)})
    trainer.load_weights(f"/dev/fd/{reader}")
    os.close(reader)
    assert trainer.params["w"].tolist() == [1, 1, 1]
