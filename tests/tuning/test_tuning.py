"""Fine-tuning through the command, on models with the traps that exporters set."""

import resource
from pathlib import Path

import numpy as np
import onnx_writer
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_writer import external, field, graph, node, port

SGD = ["--optimizer", "sgd", "--lr", "0.5", "--no-shuffle"]
LOSS = ["--then", "mean(y * y)"]
random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return random.normal(0, 0.5, shape).astype(dtype)


def save(path, nodes, weights, inputs):
    """Its output is y. The inputs are saved too, and it gives the arguments for all of them."""
    ports = [port(name, x.dtype.name, "n", *x.shape[1:]) for name, x in inputs.items()]
    Path(path).write_bytes(onnx_writer.model(nodes, "y", ports, weights))
    np.savez("inputs.npz", **inputs)
    return [path, *(f"{name}=inputs.npz:{name}" for name in inputs)]


def fates(surd, *arguments):
    return {row["name"]: row for row in surd.json("show", *arguments)["model"]["weights"]}


def trained(surd, *arguments):
    return {name for name, row in fates(surd, *arguments).items() if row["trains"]}


def weights_in(surd, path, *names):
    return surd.arrays(path, "--outputs", ",".join(names))


def test_constants_do_not_train_unless_they_are_named(surd):
    angles = np.arange(4, dtype=np.float32)[:, None] / np.float32([1, 10, 100, 1000])
    constants = {
        "eps": (np.float32([1e-5]), "a lone number"),
        "mean": (normal(4), "a setting"),
        "mu": (normal(4), "statistics"),
        "var": (np.ones(4, np.float32), "statistics"),
        "rates": (normal(1, 4), "frequencies"),
        "table": (np.cos(angles), "sines and cosines"),
        "causal": (np.triu(np.full((4, 4), -np.inf, np.float32), 1), "a mask"),
        "lower": (np.tri(4, dtype=np.float32), "a mask"),
        "spare": (normal(2, 2), "unused"),
    }
    weights = {name: normal(4) for name in ("gain", "shift", "rms")}
    weights |= {"position": normal(4, 4), "w": normal(4, 1), "b": normal(1)}
    nodes = [
        node("Sub", "x mean", "a"),
        node("BatchNormalization", "a gain shift mu var", "c"),
        node("Mul", "c rates", "angle"),
        node("Sin", "angle", "d"),
        node("Sum", "d eps position table causal", "e"),
        node("Softmax", "e", "f"),
        node("Mul", "f lower", "g"),
        node("Mul", "g rms", "h"),
        node("MatMul", "h w", "i"),
        node("Add", "i b", "y"),
    ]
    held = weights | {name: array for name, (array, _) in constants.items()}
    model = save("m.onnx", nodes, held, {"x": normal(3, 4, 4)})
    found = {name: row.get("looks_like") for name, row in fates(surd, "m.onnx").items()}
    assert found == dict.fromkeys(weights) | {name: why for name, (_, why) in constants.items()}

    surd("train", *model, *LOSS, *SGD, "--train", "*,rates", "--save-model", "t.onnx")
    after = weights_in(surd, "t.onnx", *held)
    assert {name for name in held if (held[name] != after[name]).any()} == {*weights, "rates"}
    assert "whole name" in surd.error("show", "m.onnx", "--train", "rat*")


def test_biases_of_attention_are_told_from_its_constants(surd):
    shifted = np.zeros((4, 40, 40), np.float32)
    shifted[-1, :20, 20:] = -100
    weights = {"shifted": shifted, "slopes": np.float32(4.0 ** -np.arange(1, 5)).reshape(4, 1, 1)}
    weights |= {"fresh": np.zeros_like(shifted), "gains": normal(4, 1, 1)}
    nodes = [node("Sum", "x shifted slopes fresh gains", "y")]
    save("m.onnx", nodes, weights, {"x": normal(1, 4, 40, 40)})
    found = {name: row.get("looks_like") for name, row in fates(surd, "m.onnx").items()}
    assert found == dict.fromkeys(weights) | {"shifted": "a mask", "slopes": "ALiBi's slopes"}


def test_the_fillers_of_a_group_normalization_do_not_train(surd):
    weights = {"grouped": np.int64([0, 2, -1]), "plain": np.int64([0, 4, 3])}
    weights |= {"ones": np.ones(2, np.float32), "zeros": np.zeros(2, np.float32)}
    weights |= {"gain": np.ones(4, np.float32), "bias": np.zeros(4, np.float32)}
    nodes = [
        node("Reshape", "x grouped", "a"),
        node("InstanceNormalization", "a ones zeros", "b"),
        node("Reshape", "b plain", "c"),
        node("InstanceNormalization", "c gain bias", "y"),
    ]
    save("m.onnx", nodes, weights, {"x": normal(2, 4, 3)})
    assert trained(surd, "m.onnx") == {"gain", "bias"}
    save("m.onnx", nodes, weights | {"ones": normal(2)}, {"x": normal(2, 4, 3)})
    assert trained(surd, "m.onnx") == {"gain", "bias", "ones"}


def language_model():
    """The head is a transposed copy of the table, and three gains were merged."""
    table = normal(70, 4)
    weights = {"table": table, "gain": np.ones(4, np.float32), "val_9": table.T.copy()}
    weights |= {"val_7": normal(4, 4), "val_8": normal(4, 4)}
    scopes = field(1, "pkg.torch.onnx.name_scopes") + field(2, "['', 'block.value', 'linear']")
    nodes = [
        node("Identity", "gain", "norm.gain"),
        node("Gather", "table ids", "a"),
        node("Mul", "a norm.gain", "b"),
        node("MatMul", "b val_7", "c", "/block/query/MatMul"),
        node("Mul", "c gain", "d"),
        node("MatMul", "d val_8", "e", "node_MatMul_3") + field(9, scopes),
        node("Mul", "e gain", "f"),
        node("MatMul", "f val_9", "y", "/head/MatMul"),
    ]
    return save("m.onnx", nodes, weights, {"ids": np.arange(6)}), weights


def test_weights_are_chosen_by_name_node_and_module(surd):
    model, _ = language_model()
    assert trained(surd, "m.onnx", "--train", "*query*, block.value") == {"val_7", "val_8"}
    assert trained(surd, "m.onnx", "--freeze", "val_*,gain") == {"table"}
    assert trained(surd, "m.onnx", "--tie", "auto", "--train", "/head/*") == {"table"}
    assert trained(surd, "m.onnx", "--untie", "gain", "--freeze", "val*,norm.*,table") == {
        "gain",
        "gain.copy1",
    }
    listing = surd("show", "m.onnx", "--lora", "*query*")
    for part in ("ids  int64 (n,)", "y  float32 (n, 70)", "LoRA, in /block/query", "64 numbers"):
        assert part in listing

    head = ["--then", "w = param((70, 2)); b = param(2); mean((y @ w + b) ** 2)"]
    done = surd.run(
        "train", *model, *head, "--freeze", "val_*,b", "-o", "c", "--save-model", "t.onnx"
    )
    assert b"the saved model will lack 'w'" in done.stderr
    assert b'.w"' in Path("c").read_bytes()
    assert b'.b"' not in Path("c").read_bytes()
    assert b"val_7" not in Path("c").read_bytes()


def test_tied_and_untied_weights_train_as_the_original_network(surd):
    model, weights = language_model()
    warnings = "\n".join(surd.json("show", "m.onnx")["model"]["warnings"])
    assert "'gain' stands for 3 weights" in warnings
    assert "'val_9' is a transposed copy of the table 'table'" in warnings
    mended = ["--tie", "auto", "--untie", "auto"]
    assert surd.json("show", "m.onnx", *mended)["model"]["warnings"] == []

    surd("train", *model, "--then", "sum(y * y)", *SGD, *mended, "--save-model", "t.onnx")
    np.savez("w.npz", t=weights["table"], q=weights["val_7"], v=weights["val_8"], g=weights["gain"])
    want = surd.arrays(
        "g1, g2, g3 = g + 0, g * 1.0, g - 0; y = ((t[:6] * g1) @ q * g2) @ v * g3 @ t.T\n"
        "dt, d1, d2, d3 = grad(y * y, [t, g1, g2, g3]); return dt, d1, d2, d3",
        *(f"{name}=w.npz:{name}" for name in "tqvg"),
    )
    got = weights_in(surd, "t.onnx", "table", "val_9", "norm.gain", "gain", "gain.copy1")
    assert_array_equal(got["val_9"], got["table"].T)
    assert_allclose(got["table"], weights["table"] - want["dt"] / 2, atol=1e-5)
    for name, gradient in {"norm.gain": "d1", "gain": "d2", "gain.copy1": "d3"}.items():
        assert_allclose(got[name], 1 - want[gradient] / 2, atol=1e-5)


def test_a_gain_that_was_merged_with_statistics_trains_once_untied(surd):
    weights = {"w": normal(3, 3), "gain": np.ones(3, np.float32), "bias": np.zeros(3, np.float32)}
    nodes = [
        node("Identity", "gain", "variance"),
        node("MatMul", "x w", "a"),
        node("BatchNormalization", "a gain bias bias variance", "y"),
    ]
    x = normal(1, 3)
    model = save("m.onnx", nodes, weights, {"x": x})
    warnings = surd.json("show", "m.onnx")["model"]["warnings"]
    assert [line.split(" stands for weights and")[0] for line in warnings] == ["'gain'", "'bias'"]
    assert trained(surd, "m.onnx", "--untie", "auto") == {"w", "gain", "bias"}

    surd("train", *model, "--then", "sum(y)", *SGD, "--untie", "auto", "--save-model", "t.onnx")
    got = weights_in(surd, "t.onnx", "gain", "bias", "variance", "bias.copy1")
    assert_allclose(got["gain"], 1 - (x @ weights["w"])[0] / 2, atol=1e-4)
    assert_allclose(got["bias"], [-0.5] * 3)
    assert_array_equal([got["variance"], got["bias.copy1"]], [[1] * 3, [0] * 3])


def test_a_transposed_copy_is_tied_but_a_cloned_layer_is_not(surd):
    encoder, layer = normal(4, 3), normal(3, 3)
    weights = {"encoder": encoder, "layer": layer, "clone": layer, "decoder": encoder.T.copy()}
    nodes = [
        node("MatMul", "x encoder", "a"),
        node("MatMul", "a layer", "b"),
        node("MatMul", "b clone", "c"),
        node("MatMul", "c decoder", "y"),
    ]
    model = save("m.onnx", nodes, weights, {"x": normal(5, 4)})
    (warning,) = surd.json("show", "m.onnx")["model"]["warnings"]
    assert "'decoder' is a transposed copy of 'encoder'" in warning

    surd("train", *model, *LOSS, *SGD, "--tie", "auto", "--save-model", "t.onnx")
    got = weights_in(surd, "t.onnx", *weights)
    assert_array_equal(got["decoder"], got["encoder"].T)
    assert (got["encoder"] != encoder).any()
    assert (got["clone"] != got["layer"]).any()


@pytest.mark.parametrize("dtype", [np.float64, np.float16])
def test_lora_merges_in_every_orientation(surd, dtype):
    shapes = {"plain": (3, 4), "turned": (5, 4), "right": (3, 5), "left": (3, 4), "both": (4, 4)}
    weights = {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}
    nodes = [
        node("MatMul", "x plain", "a"),
        node("Transpose", "turned", "turned_t"),
        node("MatMul", "a turned_t", "b"),
        node("Gemm", "b right", "c", transB=1, alpha=0.5),
        node("Gemm", "left c", "d", transA=1, transB=1),
        node("MatMul", "both d", "e"),
        node("Gemm", "e both", "y", transA=1),
    ]
    model = save("m.onnx", nodes, weights, {"x": normal(6, 3, dtype=dtype) * 8})
    lora = ["--lora", "*", "--lora-rank", "2", "--lora-alpha", "3", "--lr", "0.05", "--steps", "3"]
    surd("train", *model, *LOSS, *lora, "-o", "c.safetensors", "--save-model", "t.onnx")
    tolerance = {"atol": 1e-12 if dtype == np.float64 else 2e-2}
    y = surd.arrays(*model, "--weights", "c.safetensors")["y"]
    assert_allclose(surd.arrays("t.onnx", model[1])["y"], y, **tolerance)
    assert np.abs(surd.arrays(*model)["y"] - y).max() > 0.05

    names = [f"{name}.lora_{part}" for name in shapes for part in "ab"]
    factors = surd.arrays("0", "--weights", "c.safetensors", "--outputs", ",".join(names))
    merged = weights_in(surd, "t.onnx", *shapes)
    for name in ("plain", "turned", "right", "left"):
        change = 1.5 * factors[f"{name}.lora_a"] @ factors[f"{name}.lora_b"]
        change = change.T if name in ("turned", "right") else change
        assert_allclose(merged[name], weights[name] + change, **tolerance)


def test_a_checkpoint_brings_its_settings_and_keeps_earlier_training(surd):
    model, weights = language_model()
    first = ["--tie", "auto", "--untie", "auto", "--lora", "/head/*", "--train", "norm.gain"]
    surd("train", *model, *LOSS, *SGD, *first, "--steps", "2", "-o", "1", "--save-model", "1.onnx")
    surd("merge", "m.onnx", "--weights", "1", "-o", "merged.onnx")
    assert Path("merged.onnx").read_bytes() == Path("1.onnx").read_bytes()
    y = surd.arrays(*model, "--weights", "1")["y"]
    assert_allclose(surd.arrays("1.onnx", model[1])["y"], y, atol=1e-6)

    surd("train", *model, *LOSS, *SGD, "--weights", "1", "--train", "val_7", "-o", "2")
    surd("merge", "m.onnx", "--weights", "2", "-o", "2.onnx")
    one, two = (weights_in(surd, path, "norm.gain", "val_7") for path in ("1.onnx", "2.onnx"))
    assert_array_equal(one["norm.gain"], two["norm.gain"])
    assert (one["norm.gain"] != 1).all()
    assert (two["val_7"] != weights["val_7"]).all()

    again = ["train", *model, *LOSS, *SGD, *first, "--steps", "3", "-o", "1", "--resume"]
    assert "--lora-alpha was not given" in surd.run(*again, "--lora-alpha", "2").stderr.decode()
    language_model()
    assert "the model was" in surd.error(*again)


def test_lora_is_not_applied_to_the_model_that_it_was_merged_into(surd):
    model = save("m.onnx", [node("MatMul", "x w", "y")], {"w": normal(3, 4)}, {"x": normal(6, 3)})
    surd("train", *model, *LOSS, *SGD, "--lora", "w", "-o", "c", "--save-model", "t.onnx")
    for command in (["eval", "t.onnx", model[1]], ["merge", "t.onnx", "-o", "twice.onnx"]):
        assert "other weights than those of t.onnx" in surd.error(*command, "--weights", "c")


def test_an_alpha_that_is_given_wins_and_one_that_is_unknown_is_noted(surd):
    x, w = normal(6, 3), normal(3, 4)
    model = save("m.onnx", [node("MatMul", "x w", "y")], {"w": w}, {"x": x})
    lora = ["--lora", "w", "--lora-rank", "2"]
    surd("train", *model, *LOSS, *SGD, *lora, "--lora-alpha", "0.1", "--steps", "9", "-o", "c")
    factors = surd.arrays("0", "--weights", "c", "--outputs", "w.lora_a,w.lora_b")
    np.savez("plain.npz", **factors)
    change = factors["w.lora_a"] @ factors["w.lora_b"] / 2
    for alpha, options in {0.1: ["c"], 5: ["c", "--lora-alpha=5"], 2: ["plain.npz", *lora]}.items():
        y = surd.arrays(*model, "--weights", *options)["y"]
        assert_allclose(y, x @ (w + alpha * change), atol=1e-6)
        assert (b"alpha" in surd.run("eval", *model, "--weights", *options).stderr) == (alpha == 2)


def test_a_row_that_is_masked_altogether_has_finite_gradients(surd):
    weights = {"w": normal(4, 4), "zero": np.float32(0), "never": np.float32(-np.inf)}
    nodes = [
        node("Where", "mask zero never", "bias"),
        node("MatMul", "x w", "a"),
        node("Add", "a bias", "scores"),
        node("Softmax", "scores", "p"),
        node("IsNaN", "p", "lost"),
        node("Where", "lost zero p", "y"),
    ]
    inputs = {"x": normal(3, 4), "mask": np.array([[1, 1, 0, 1], [1, 1, 1, 1], [0, 0, 0, 0]], bool)}
    after = []
    for rows in (3, 2):
        model = save("m.onnx", nodes, weights, {name: x[:rows] for name, x in inputs.items()})
        surd("train", *model, "--then", "sum(y * y)", *SGD, "--save-model", f"{rows}.onnx")
        after.append(weights_in(surd, f"{rows}.onnx", "w")["w"])
    assert_allclose(*after, atol=1e-6)
    assert (after[0] != weights["w"]).all()


def test_the_items_of_a_split_are_slices(surd):
    held = {"three": np.int64(3), "lengths": np.int64([1, 4, 2]), "one": np.int64(1)}
    held |= {"last": np.int64(-1)}
    nodes = [
        node("SplitToSequence", "x three", "equal", axis=1),
        node("SplitToSequence", "x lengths", "listed", axis=-1),
        node("SplitToSequence", "x", "single", axis=1, keepdims=0),
        node("SequenceAt", "equal last", "y"),
        node("SequenceAt", "listed one", "b"),
        node("SequenceAt", "single three", "c"),
        node("SequenceAt", "equal three", "beyond"),
    ]
    x = normal(2, 7)
    model = save("m.onnx", nodes, held, {"x": x})
    got = surd.arrays(*model, "--outputs", "y,b,c")
    for name, want in {"y": x[:, 6:], "b": x[:, 1:5], "c": x[:, 3]}.items():
        assert_array_equal(got[name], want, strict=True)
    assert "no known item 3" in surd.error("eval", *model, "--outputs", "beyond")


def test_external_data_is_copied_and_never_replaced(surd):
    Path("old").mkdir()
    normal(3, 300).tofile("old/m.data")
    value = field(1, "value") + field(5, external("", [300], location="m.data")) + field(20, 4)
    own = [external("e", [300], location="m.data", offset=2400)]
    inner = [node("MatMul", "x w", "p"), node("Constant", "", "k") + field(5, value)]
    branch = graph([*inner, node("Sum", "p k e", "s")], "s", weights=own)
    branch = graph([node("If", "always", "t", then_branch=branch, else_branch=branch)], "t")
    nodes = [
        node("Constant", "", "c") + field(5, value),
        node("Constant", "", "always", value=np.array(True)),
        node("If", "always", "a", then_branch=branch, else_branch=branch),
        node("Add", "a c", "y"),
    ]
    weights = [external("w", [2, 300], location="m.data", offset=1200)]
    model = save("old/m.onnx", nodes, weights, {"x": normal(3, 2)})
    train = ["train", *model, *LOSS, *SGD, "--force", "-o"]
    assert "which this run reads" in surd.error(*train, "old/m.data")
    assert "which this run reads" in surd.error("eval", *model, "-o", "old/m.data")
    surd(*train, "c", "--save-model", "whole.onnx")
    for _ in range(2):
        surd("merge", model[0], "--weights", "c", "-o", "t.onnx", "--external-data", "--force")
    y = surd.arrays(*model, "--weights", "c")["y"]
    for path in ("old/m.data", "t.onnx.data"):
        Path(path).unlink()
    assert Path("t.onnx.1.data").stat().st_size == 2 * 300 * 4
    for path in ("whole.onnx", "t.onnx"):
        assert_allclose(surd.arrays(path, model[1])["y"], y, atol=1e-6)


def test_mistakes_are_named_and_lose_nothing(surd):
    model, _ = language_model()
    train = ["train", *model, *LOSS, "--tie", "auto", "--untie", "auto"]
    surd(*train, "-o", "c", "--save-model", "t.onnx")
    np.savez("lora.npz", **{"val_7.lora_a": normal(4, 2), "val_7.lora_b": normal(2, 4)})
    np.savez("shape.npz", val_7=normal(2, 8))
    Path("link.onnx").symlink_to("m.onnx")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    overflow = ["train", *model, "--then", "1e9 * sum(y)", "--optimizer", "sgd", "--lr", "1e35"]
    merge = ["merge", "m.onnx", "--force", "-o", "t.onnx", "--weights"]
    for message, arguments in {
        "--lora: 'gain' matches no matrix": ["show", "m.onnx", "--lora", "gain"],
        "--tie: 'val_7' matches no": ["show", "m.onnx", "--tie", "val_7"],
        "--untie: 'table' matches no": ["show", "m.onnx", "--untie", "table"],
        "no parameter matches 'typo'": [*train, "--freeze", "gain,typo"],
        "--lora is for a model's file": ["show", "1", "--lora", "w"],
        "t.onnx exists": [*train, "--save-model", "t.onnx"],
        "exists; overwrite it": [*train, "-o", "new", "--resume", "--save-model", "t.onnx"],
        "own weights trains": [*train, "--train=none", "--save-model", "new.onnx"],
        "would overwrite m.onnx": [*train, "--force", "--save-model", "link.onnx"],
        "the LoRA that they were trained with": ["eval", *model, "--weights", "lora.npz"],
        "the model needs (4, 8)": [*merge, "lora.npz", "--lora", "val_7"],
        "the model needs (4, 4)": [*merge, "shape.npz"],
    }.items():
        assert message in surd.error(*arguments)
    assert "--save-model" in surd.error(*train, "-o", "out.onnx", code=2)
    done = surd.run(*overflow, "--force", "--save-model", "t.onnx")
    assert (done.returncode, b"t.onnx: not saved" in done.stderr) == (1, True)

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    assert "cannot write" in surd.error(*merge, "c", preexec_fn=fill_disk)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
