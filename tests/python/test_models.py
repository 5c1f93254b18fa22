import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import surd
from numpy.testing import assert_allclose, assert_array_equal
from test_training import command

sys.path.append(str(Path(__file__).parents[1] / "import"))
sys.path.append(str(Path(__file__).parents[1] / "tensorflow"))
import onnx_sample
import wire
from onnx_writer import model, node, port

RANDOM = np.random.default_rng(0)
X, W, V = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(20, 3), (3, 4), (4, 2)])
Y = X[:, :2].copy()


def write(path, w=W):
    nodes = [
        node("MatMul", "x w", "product", name="/query/MatMul"),
        node("Tanh", "product", "hidden"),
        node("MatMul", "hidden v", "out"),
    ]
    Path(path).write_bytes(model(nodes, "out", [port("x", "float32", "n", 3)], {"w": w, "v": V}))
    return surd.Model(path)


def reference(x, w=W):
    return np.tanh(x @ w) @ V


def assert_near(a, b):
    assert_allclose(a, b, atol=2e-5)


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("net.onnx")


def test_what_a_model_has(net):
    assert net.inputs == {"x": (np.float32, ("n", 3))}
    assert (net.outputs, net.trainable, net.warnings) == (["out"], ["w", "v"], [])
    assert_array_equal(net.weights["v"], V, strict=True)
    assert repr(net) == "<surd.Model 'net.onnx' (x: float32 ('n', 3)) -> out; 2 weights, 2 train>"
    assert net.tune(freeze="*query*").trainable == ["v"]


def test_an_integer_must_fit_the_models_input(tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(model([node("Neg", "i", "y")], "y", [port("i", "int32", "n")]))
    negated = surd.Model(path)
    assert_array_equal(negated(np.int64([2**31 - 1])), np.int32([1 - 2**31]), strict=True)
    with pytest.raises(surd.DTypeError, match="the integer 4294967297 does not fit int32"):
        negated(np.int64([0, 2**32 + 1]))


def test_calls_on_arrays(net):
    for x in (X, X[:1], np.float64(X[::-2]), X[:2].tolist()):
        assert net(x).dtype == np.float32
        assert_near(net(x), reference(np.array(x)))
    assert_near(net({"x": X}, outputs=["hidden"])["hidden"], np.tanh(X @ W))
    assert_near(net(hidden=np.tanh(X @ W)), reference(X))
    assert_near(net(x=X, weights={"w": 2 * W}), reference(X, 2 * W))
    assert_near(net.tune(train="none")(X), net.tune(lora="w")(X))


def test_inputs_that_decide_shapes_and_axes(net):
    Path("sample.onnx").write_bytes(onnx_sample.SAMPLE)
    sample, x = surd.Model("sample.onnx"), np.ones((2, 3, 2), np.float32)
    assert {name: y.shape for name, y in sample(x).items()} == {"y": (6, 2), "tail": (4, 2, 2)}
    for target in ([4, 3], [6, 2]):
        assert list(sample(x, target, outputs="folded").shape) == target
    assert surd.jit(lambda x: sample(x, axes=[1], outputs="total"))(x).shape == (2, 2)


def test_a_tensorflow_graph(net):
    nodes = [wire.placeholder("x", [-1, 3]), wire.const("w", W), wire.node("y", "MatMul", "x", "w")]
    Path("net.pb").write_bytes(b"".join(nodes))
    assert_near(surd.Model("net.pb")(X), X @ W)


def test_gradients_by_inputs_weights_and_factors(net):
    slope = (1 - np.tanh(X @ W) ** 2) * V.sum(1)
    assert_near(surd.grad(lambda x: net(x).sum())(X), slope @ W.T)
    assert_near(surd.grad(lambda w: net(X, weights=w).sum())({"w": W})["w"], X.T @ slope)
    tuned, a = net.tune(lora="w", lora_rank=2), W[:, :2]
    by_b = surd.grad(lambda b: tuned(X, weights={"w.lora_a": a, "w.lora_b": b}).sum())
    assert_near(by_b(np.zeros((2, 4), np.float32)), a.T @ X.T @ slope)


def test_models_with_the_same_names_keep_their_own_weights(net):
    other = write("other.onnx", -2 * W)
    both = surd.jit(lambda x: (net(x), other(x), net(-x)))(X)
    assert_near(both, (reference(X), reference(X, -2 * W), reference(-X)))
    teacher = other.tune(train="none")
    error = surd.Trainer(lambda x: surd.mse_loss(net(x), teacher(x))).step(X)["loss"]
    assert error == pytest.approx(np.mean((both[0] - both[1]) ** 2), rel=1e-5)
    with pytest.raises(surd.BadNameError, match="name that is taken"):
        surd.Trainer(lambda x: surd.mse_loss(net(x), other(x))).step(X)


def test_a_model_stays_fixed_inside_a_fit(net):
    fit = surd.fit(lambda x, a, b: a * net(x) + b, X, 3 * reference(X) + 1)
    assert fit.values == pytest.approx({"a": 3, "b": 1}, abs=1e-5)


def test_a_new_head(net):
    body = net.tune(train="w")

    def classify(x):
        return body(x, outputs="hidden") @ surd.param("head", (4, 2))

    trainer = surd.Trainer(lambda x, y: surd.mse_loss(classify(x), y), lr=0.05)
    history = trainer.train((X, Y), epochs=40, batch=8)
    assert history[-1]["loss"] < history[0]["loss"] / 10
    w = trainer.weights
    assert list(w) == ["w", "head"]
    assert_near(trainer.predict(classify, X), np.tanh(X @ w["w"]) @ w["head"])
    with pytest.warns(UserWarning, match=r"will lack \['head'\]"):
        body.save("tuned.onnx", w)
    assert_near(surd.Model("tuned.onnx")(X), reference(X, w["w"]))


def test_lora_trains_and_merges_as_in_the_command(net):
    np.savez("data.npz", x=X, y=Y)
    options = "--lora *query* --lora-rank 2 --batch 8 --epochs 2 -o cli --save-model cli.onnx"
    data = ["x=data.npz:x", "y=data.npz:y"]
    command("train", "net.onnx", *data, "--then", "mse_loss(out, y)", *options.split())
    tuned = net.tune(lora="*query*", lora_rank=2)
    trainer = surd.Trainer(lambda x, y: surd.mse_loss(tuned(x), y))
    trainer.train((X, Y), epochs=2, batch=8)
    tuned.save("own.onnx", trainer.weights)
    assert Path("own.onnx").read_bytes() == Path("cli.onnx").read_bytes()
    merged = surd.Model("own.onnx")(X)
    assert not np.allclose(merged, reference(X), atol=1e-4)
    assert_near(trainer.predict(tuned, X), merged)
    assert_near(tuned(X, weights=trainer.weights), merged)


def trainer_of(model, **options):
    return surd.Trainer(lambda x, y: surd.mse_loss(model(x), y), lr=0.05, **options)


def test_a_checkpoint_records_its_lora_for_the_command(net):
    tuned = net.tune(lora="w", lora_rank=2, lora_alpha=32)
    trainer = trainer_of(tuned)
    trainer.train((X, Y), epochs=3, checkpoint="c")
    command("merge", "net.onnx", "--weights", "c", "-o", "cli.onnx")
    tuned.save("own.onnx", surd.load("c"))
    assert Path("own.onnx").read_bytes() == Path("cli.onnx").read_bytes()
    assert_near(surd.Model("cli.onnx")(X), trainer.predict(tuned, X))

    weaker = net.tune(lora="w", lora_rank=2)
    for call in (lambda: weaker.save("weak.onnx", "c"), lambda: trainer.predict(weaker, X)):
        with pytest.raises(surd.ArgumentError, match="lora_alpha=32"):
            call()
    np.savez("data.npz", x=X, y=Y)
    data = ["x=data.npz:x", "y=data.npz:y", "--then", "mse_loss(out, y)"]
    resume = ["train", "net.onnx", *data, "--lora=w", "--lora-rank=2", "--resume", "-o", "c"]
    with pytest.raises(subprocess.CalledProcessError) as refused:
        command(*resume)
    assert b"lora_alpha=32" in refused.value.stderr
    command(*resume, "--lora-alpha=32", "--epochs=4")
    assert surd.load_metadata("c")["surd.model.lora_alpha"] == "32"


@pytest.mark.filterwarnings("ignore")
def test_a_checkpoint_needs_its_ties(net):
    nodes = [node("MatMul", "x w", "hidden"), node("MatMul", "hidden wt", "out")]
    ports = [port("x", "float32", "n", 3)]
    Path("tied.onnx").write_bytes(model(nodes, "out", ports, {"w": W, "wt": W.T.copy()}))
    plain = surd.Model("tied.onnx")
    tied, teacher = plain.tune(tie="auto"), plain.tune(tie="auto", train="none")
    trainer = surd.Trainer(lambda x: surd.mse_loss(tied(x), 2 * teacher(x)))
    trainer.train(X, checkpoint="c")
    fresh = trainer_of(plain)
    fresh.load_weights("c")
    with pytest.raises(surd.ArgumentError, match="tie=auto"):
        fresh.evaluate(X, X)
    fresh.load_weights({"w": -W, "wt": W.T})
    assert_near(fresh.predict(plain, X), -X @ W @ W.T)


@pytest.mark.filterwarnings("ignore:the weights lack")
@pytest.mark.parametrize("load", ["load", "load_weights"])
@pytest.mark.parametrize("first", ["predict", "step", "load"])
def test_loaded_lora_is_never_dropped_or_applied_wrongly(net, load, first):
    options = {"lora": "w", "lora_rank": 2, "lora_alpha": 32}
    trainer = trainer_of(net.tune(**options))
    trainer.train((X, Y), epochs=3, checkpoint="c")
    net.tune(**options).save("merged.onnx", trainer.weights)

    def use(model):
        fresh = trainer_of(model)
        if first == "load":
            fresh.evaluate(X, Y)
        getattr(fresh, load)("c")
        if first == "step":
            fresh.evaluate(X, Y)
        return fresh.predict(model, X)

    assert_near(use(net.tune(**options)), surd.Model("merged.onnx")(X))
    for message, unsuited in {
        "the LoRA that they were trained with": net,
        "lora_alpha=32": net.tune(lora="w", lora_rank=2),
        "other weights": surd.Model("merged.onnx").tune(**options),
    }.items():
        with pytest.raises(surd.Error, match=message):
            use(unsuited)


@pytest.mark.filterwarnings("ignore:the weights lack")
@pytest.mark.parametrize("is_late", [False, True])
def test_loaded_weights_are_kept_although_they_do_not_train(net, is_late):
    later = net.tune(train="v")
    trainer = trainer_of(later)
    if is_late:
        trainer.evaluate(X, Y)
    assert_near(trainer.predict(later, X), reference(X))
    trainer.load_weights({"w": 2 * W})
    assert_near(trainer.predict(later, X), reference(X, 2 * W))
    assert trainer.step(X, Y)["loss"] == pytest.approx(np.mean((reference(X, 2 * W) - Y) ** 2))
    trainer.train((X, Y), batch=8, checkpoint="c")
    assert_array_equal(trainer.weights["w"], 2 * W)
    assert (trainer.weights["v"] != V).all()

    resumed = trainer_of(later)
    if is_late:
        resumed.predict(later, X)
        resumed.train((X, Y), batch=8, checkpoint="c", resume=True)
    else:
        resumed.load("c")
    assert resumed.step(X, Y) == trainer.step(X, Y)
    assert_array_equal(resumed.predict(later, X), trainer.predict(later, X))


@pytest.mark.filterwarnings("ignore:the weights lack")
def test_a_teacher_does_not_take_its_students_loaded_weights(net):
    teacher, student = write("other.onnx", -W).tune(train="none"), net.tune(train="v")
    trainer = surd.Trainer(lambda x: surd.mse_loss(teacher(x), student(x)))
    trainer.load_weights({"w": 2 * W, "v": V})
    with pytest.raises(surd.BadNameError, match="evaluate the loss first"):
        trainer.predict(teacher, X)
    wanted = np.mean((reference(X, -W) - reference(X, 2 * W)) ** 2)
    assert trainer.evaluate(X)["loss"] == pytest.approx(wanted, rel=1e-5)
    assert_near(trainer.predict(teacher, X), reference(X, -W))


@pytest.mark.filterwarnings("ignore:the weights lack")
def test_gathered_gradients_outlast_a_load(net):
    trainer = trainer_of(net.tune(train="v"), optimizer=surd.Optimizer("sgd", accumulate=3))
    trainer.step(X, Y)
    trainer.load_weights({"w": 2 * W})
    trainer.flush()
    assert trainer.steps == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: net(X[:, :2]), r"takes float32 \('n', 3\)"),
        (lambda net: net(X, X), "once"),
        (lambda net: net(), "needs its input 'x'"),
        (lambda net: net(X, outputs="hiden"), "no tensor 'hiden'"),
        (lambda net: net(X, weights={"w": W[:1]}), r"takes float32 \(3, 4\)"),
        (lambda net: net(X, weights={"w.lora_a": W}), "no tensor"),
        (lambda net: net.tune(lora="key"), "key"),
        (lambda net: net.tune(lora_rank=2), "need lora"),
        (lambda net: net.save("net.onnx", {"w": W}, replace=True), "this model reads"),
        (lambda net: net.save("new.onnx", {"w.lora_a": W}), "LoRA"),
        (lambda net: net.save("new.onnx", {"w": W, "w.copy1": W}), "untie 'w'"),
        (lambda net: net.save("new.onnx", {"w": W[:1]}), "'w'"),
        (lambda net: [net.save("new.onnx", {"w": W}) for _ in range(2)], "exists"),
        (lambda net: surd.Model(__file__), "test_models.py"),
    ],
)
def test_mistakes(net, call, message):
    with pytest.raises(surd.Error, match=message):
        call(net)
