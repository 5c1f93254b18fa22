"""ONNX files through the command: what ONNX's own node tests do not reach."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from onnx_command import error, outputs, run
from onnx_sample import SAMPLE
from onnx_writer import external, field, graph, header, model, node, port, tensor

X = port("x", "float32", "n", 2)
ROWS = np.float32([[1, 2], [3, 4], [5, 6]])


def test_names_are_any_text():
    names = ["in/put:0", "../größe.1", "/layer.0/Add_output_0"]
    nodes = [node("Relu", names[0], "relu"), node("Add", "relu onnx::Add_7", names[2])]
    nodes += [node("Neg", names[2], names[1])]
    content = model(nodes, names[1], [port(names[0], "float32", "?", 2)], {"onnx::Add_7": ROWS[0]})
    given = {names[0]: ROWS}
    assert outputs(content, **given)[names[1]].tolist() == [[-2, -4], [-4, -6], [-6, -8]]
    picked = outputs(content, "--outputs", f"{names[2]},onnx::Add_7", **given)
    assert list(picked) == [names[2], "onnx::Add_7"]
    then = 'relu(grad(sum(value("relu") * value("/layer.0/Add_output_0")), value("onnx::Add_7")))'
    assert outputs(content, "--then", then, **given)["result"].tolist() == [9, 12]


def test_the_command_specialises_on_inputs_and_needs_only_those_in_use():
    x = np.arange(12.0).reshape(2, 3, 2)
    got = outputs(SAMPLE, "--outputs", "total,folded", "axes=[-2]", "target=[0, -1]", x=x)
    np.testing.assert_array_equal(got["total"], x.sum(1).astype("f4"), strict=True)
    assert got["folded"].shape == (2, 6)
    assert (
        outputs(SAMPLE, "--then", "sum(tail) + k", "k=1", x=x)["result"] == 2 * x[:, 1:].sum() + 1
    )


@pytest.mark.parametrize(("kind", "misfit"), [("int32", 2**32 + 1), ("uint8", -1), ("uint64", -1)])
def test_an_integer_that_does_not_fit_its_input_is_an_error(kind, misfit):
    content = model([node("Add", "i i", "y")], "y", [port("i", kind, "n")])
    assert outputs(content, i=np.int64([0, 100]))["y"].tolist() == [0, 200]
    assert f"the integer {misfit} does not fit {kind}" in error(content, i=np.int64([0, misfit]))


def test_show_needs_no_inputs():
    done = run("show", SAMPLE, [], {})
    assert done.returncode == 0, done.stderr
    assert "float32 (batch, input0_axis1, 2)" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs its input 'x', float32 (batch, input0_axis1, 2); give x=FILE"),
        (["X=1"], "has no input 'X'; it has 'x', 'target', 'axes'"),
        (["x=[[1.0]]"], "'x' is float64 (1, 1), but the model takes float32 (batch, "),
        (["axes=[0.5]", "--outputs", "total"], "'axes' is float64 (1,), but the model takes int64"),
        (["--outputs", "nothing"], "'nothing'"),
        (["--then", 'value("lacking")'], "operator that surd lacks: Det"),
        (["--then", "other.onnx"], "a model can only come first"),
    ],
)
def test_a_wrong_command_line_is_explained(arguments, message):
    assert message in error(SAMPLE, *arguments)


def test_a_fully_masked_row_of_attention_has_finite_gradients():
    nodes = [
        node("MatMul", "x w", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "weights"),
        node("IsNaN", "weights", "is_nan"),
        node("Where", "is_nan zero weights", "guarded"),
        node("MatMul", "guarded w", "y"),
    ]
    w, mask = np.float32([[0.1, -0.2], [0.3, 0]]), np.float32([[0, 0], [-np.inf] * 2, [0, 0]])
    then = ["--then", 'dx, dw = grad(sum(y * y), [x, value("w")]); return dx, dw']

    def gradients(rows):
        weights = {"w": w, "mask": mask[rows], "zero": np.float32(0)}
        return outputs(model(nodes, "y", [X], weights), *then, x=ROWS[rows])

    masked, without = gradients([0, 1, 2]), gradients([0, 2])
    np.testing.assert_allclose(masked["dw"], without["dw"], rtol=1e-5)
    assert without["dw"].all()
    assert masked["dx"][1].tolist() == [0, 0]


@pytest.mark.parametrize("training_mode", [0, 1])
def test_batch_norm_follows_the_model_and_its_statistics_never_train(training_mode):
    nodes = [
        node("BatchNormalization", "x g b m v", "y", momentum=0.5, training_mode=training_mode)
    ]
    weights = {name: np.float32([1, 1]) for name in "gbmv"}
    content = model(nodes, "y", [X], weights)
    options = ["--then", "sum(y)", "--optimizer", "sgd", "--lr", "1", "-o", "t.safetensors"]
    done = run("train", content, options, {"x": ROWS})
    assert done.returncode == 0, done.stderr
    got = outputs(content, "--weights", "t.safetensors", "--outputs", "b,m,v")
    assert got["b"].tolist() == [-2, -2]
    assert got["m"].tolist() == ([2, 2.5] if training_mode else [1, 1])
    np.testing.assert_allclose(got["v"], 11 / 6 if training_mode else 1, rtol=1e-6)


def test_dropout_follows_the_model():
    nodes = [node("Dropout", "x ratio on", "y mask"), node("Dropout", "x ratio off", "same")]
    weights = {"ratio": np.float32(0.75), "on": True, "off": False}
    x = np.ones((5000, 2), "f4")
    got = outputs(model(nodes, "y mask same", [X], weights), x=x)
    np.testing.assert_array_equal(got["y"], 4 * got["mask"])
    assert 0.23 < got["mask"].mean() < 0.27
    np.testing.assert_array_equal(got["same"], x)


def test_scatters_with_repeated_indices():
    at, updates = np.array([2, 0, -1, 2, 2]), np.float32([3, 5, -1, 7, 2])
    words = ["none", "add", "mul", "max", "min"]
    nodes = [node("ScatterElements", "x at updates", word, reduction=word) for word in words]
    weights = {"x": np.float32([2, 4, 6]), "at": at, "updates": updates}
    got = outputs(model(nodes, " ".join(words), weights=weights))
    wanted = [[5, 4, 2], [7, 4, 17], [10, 4, -252], [5, 4, 7], [2, 4, -1]]
    assert [got[word].tolist() for word in words] == wanted


def test_earlier_opsets_have_attributes_and_a_flattening_softmax():
    nodes = [
        node("Unsqueeze", "x", "cube", axes=[0]),
        node("Softmax", "cube", "soft"),
        node("Slice", "x", "part", starts=[1], ends=[2**63 - 1], axes=[1]),
        node("Pad", "part", "padded", pads=[-1, 1, 0, 0], value=9.0),
        node("Clip", "padded", "y", max=5.0),
    ]
    got = outputs(model(nodes, "soft y", [X], opset=9), x=ROWS)
    np.testing.assert_allclose(got["soft"][0], np.exp(ROWS) / np.exp(ROWS).sum(), rtol=1e-5)
    assert got["y"].tolist() == [[5, 4], [5, 5]]


def test_weights_in_lists_and_nodes_out_of_order():
    weights = [
        header("i8", "int8", [2]) + field(5, -3, 4),
        header("f16", "float16", [1]) + field(5, 0x3E00),
        header("u32", "uint32", [2]) + field(11, 2**32 - 1, 5),
        header("f32", "float32", [2]) + field(4, 1.5, 2.5),
        header("flags", "bool", [2]) + field(9, b"\x07\x00"),
        header("unused", "string", [1]),
    ]
    nodes = [node("Neg", "twice", "y"), node("Add", "f32 f32", "twice")]
    content = model(nodes, "i8 f16 u32 flags y", [port("f32", "float32", 2)], weights)
    got = [array.tolist() for array in outputs(content).values()]
    assert got == [[-3, 4], [1.5], [2**32 - 1, 5], [True, False], [-3, -5]]


def test_a_long_chain_needs_no_deep_stack():
    nodes = [node("Identity", f"t{i}", f"t{i + 1}") for i in reversed(range(50_000))]
    assert outputs(model(nodes, "t50000", weights={"t0": [7]}))["t50000"] == 7


def with_external(location, **entries):
    weight = external("w", [2], location=location, **entries)
    return model([node("Neg", "w", "y")], "y", weights=[weight])


def test_external_data_is_read_only_from_the_models_folder():
    Path("model/sub").mkdir(parents=True)
    for path in ["model/sub/w.bin", "secret.bin", "model.bin"]:
        ROWS.tofile(path)
    Path("model/inner").symlink_to("sub/w.bin")
    Path("model/outer").symlink_to("../model.bin")
    Path("model/up").symlink_to("..")
    for location in ["sub/w.bin", "./inner"]:
        got = outputs(with_external(location, offset=8, length=8), path="model/m.onnx")
        assert got["y"].tolist() == [-3, -4]
    for content, message in [
        (with_external("../secret.bin"), "must lie inside"),
        (with_external(Path("secret.bin").resolve()), "must lie inside"),
        (with_external("outer"), "leads out"),
        (with_external("up/secret.bin"), "leads out"),
        (with_external("sub"), "not a plain file"),
        (with_external("gone.bin"), "'gone.bin': cannot open"),
        (with_external("inner", offset=20), "truncated: it has 24 bytes, but needs 28"),
        (with_external("inner", offset=-8), "has the offset '-8'"),
        (with_external("inner", length=12), "takes 8 bytes, but there are 12"),
    ]:
        assert message in error(content, path="model/m.onnx")


def test_a_download_cache_may_link_both_files():
    Path("blobs").mkdir()
    ROWS.tofile("blobs/1")
    Path("snapshot").mkdir()
    Path("snapshot/w.bin").symlink_to("../blobs/1")
    Path("snapshot/m.onnx").symlink_to("../blobs/2")
    assert outputs(with_external("w.bin"), path="snapshot/m.onnx")["y"].tolist() == [-1, -2]


def nested(depth):
    inner = node("Neg", "x", "y")
    for _ in range(depth):
        leaf = graph([node("Abs", "x", "y")], "y")
        inner = node("If", "c", "y", then_branch=graph([inner], "y"), else_branch=leaf)
    return model([inner], "y", [X], {"c": True})


def test_branches_nest_and_a_condition_may_be_data():
    np.testing.assert_array_equal(outputs(nested(3), x=ROWS)["y"], -ROWS)
    sides = {"then_branch": graph([], "x"), "else_branch": graph([node("Neg", "x", "n")], "n")}
    nodes = [node("ReduceMean", "x", "mean"), node("Less", "mean limit", "c")]
    content = model([*nodes, node("If", "c", "y", **sides)], "y", [X], {"limit": np.float32(4)})
    np.testing.assert_array_equal(outputs(content, x=ROWS)["y"], ROWS)
    np.testing.assert_array_equal(outputs(content, x=2 * ROWS)["y"], -2 * ROWS)


def of(*nodes, weights=(), opset=18):
    return model(nodes, "y", [X], weights, opset=opset)


INNER = graph([node("Loop", "x", "z")], "z")
FAULTS = {
    "the file is empty": b"",
    "truncated or damaged": SAMPLE[:-40],
    "it names no opset": SAMPLE[:-4],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "compressed with gzip": gzip.compress(SAMPLE),
    "its opset is 26": of(node("Neg", "x", "y"), opset=26),
    "has a cycle": of(node("Add", "x z", "y"), node("Neg", "y", "z")),
    "node 'n' (Neg) uses 'z', which nothing gives": of(node("Neg", "z", "y", name="n")),
    "'y' is defined twice": of(node("Neg", "x", "y"), node("Abs", "x", "y")),
    "nothing gives the output 'y'": of(),
    "'y': float32 of shape (3, 2) takes 24 bytes, but there are 48": of(
        weights=[field(1, 3, 2) + field(2, 1) + field(8, "y") + field(9, bytes(48))]
    ),
    "too large": of(weights=[header("y", "float32", [2**40, 2**40])]),
    "the weight 'y' holds strings": of(weights=[header("y", "string", [1])]),
    "nest more than 32 deep": nested(200),
    "4 ONNX operators that surd lacks: Det, LSTM, Loop, com.example.Relu\n": of(
        node("LSTM", "x", "a"),
        node("Relu", "a", "b", domain="com.example"),
        node("LSTM", "b", "y"),
        node("Det", "x", "unused"),
        node("If", "x", "also_unused", then_branch=INNER, else_branch=INNER),
    ),
    "node 'n' (Add): its input 1 is missing": of(node("Add", "x", "y", name="n")),
    "it cannot give an output 1": of(node("Neg", "x", "z y")),
    "its attribute 'axis' is of the wrong kind": of(node("Softmax", "x", "y", axis=1.0)),
    "there is no axis 2 among 2": of(node("Softmax", "x", "y", axis=2)),
    "node 'fc' (MatMul): matmul: ": of(node("MatMul", "x x", "y", name="fc")),
    "node 'pick' (Gather): take: the index 3 is out of range": of(
        node("Gather", "x at", "y", name="pick"), weights=[tensor("at", [3])]
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_model_is_a_clear_error(message):
    assert message in error(FAULTS[message], x=ROWS)
