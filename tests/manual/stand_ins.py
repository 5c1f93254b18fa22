"""Tiny files in place of the data and the models that the manual's reader would have."""

import sys

import numpy as np
from pages import ROOT

sys.path += [str(ROOT / "tests/import"), str(ROOT / "tests/tensorflow")]
import onnx_writer as onnx
import wire as tensorflow

RANDOM = np.random.default_rng(0)
ROWS = 20


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32) / 10


def arrays():
    ids = RANDOM.integers(0, 9, (ROWS, 4))
    return {
        "images": RANDOM.integers(0, 256, (ROWS, 28, 28), np.uint8),
        "labels": RANDOM.integers(0, 2, ROWS),
        "prices": floats(ROWS),
        "ids": ids,
        "mask": np.ones_like(ids),
        "x": floats(4096, 256),
        "w": floats(256, 256),
    }


def bert():
    nodes = [
        onnx.node("Gather", "words input_ids", "embedded"),
        onnx.node("MatMul", "embedded query.weight", "queries"),
        onnx.node("MatMul", "queries value.weight", "values"),
        onnx.node("Unsqueeze", "attention_mask last", "column"),
        onnx.node("Cast", "column", "kept", to=1),
        onnx.node("Mul", "values kept", "last_hidden_state"),
    ]
    inputs = [onnx.port(name, "int64", "n", "length") for name in ["input_ids", "attention_mask"]]
    weights = {"words": floats(9, 16), "last": np.array([-1])}
    weights |= {"query.weight": floats(16, 16), "value.weight": floats(16, 384)}
    return onnx.model(nodes, "last_hidden_state", inputs, weights)


def resnet():
    nodes = [
        onnx.node("Flatten", "x", "flat"),
        onnx.node("Relu", "flat", "/layer4/Relu_output_0"),
        onnx.node("Gemm", "/layer4/Relu_output_0 fc.weight", "logits", transB=1),
    ]
    inputs = [onnx.port("x", "float32", "n", 28, 28)]
    return onnx.model(nodes, "logits", inputs, {"fc.weight": floats(10, 784)})


def frozen_graph():
    return b"".join(
        [
            tensorflow.placeholder("x", [None, 28, 28]),
            tensorflow.const("shape", [-1, 784], "int32"),
            tensorflow.const("axis", 1, "int32"),
            tensorflow.const("kernel", floats(784, 10)),
            tensorflow.node("flat", "Reshape", "x", "shape"),
            tensorflow.node("product", "MatMul", "flat", "kernel"),
            tensorflow.node("sequential/dense/Relu", "Relu", "product"),
            tensorflow.node("split", "Split", "axis", "sequential/dense/Relu", num_split=2),
            tensorflow.node("Identity", "Identity", "split"),
        ]
    )


def write_stand_ins(folder):
    for name, array in arrays().items():
        np.save(folder / name, array)
    (folder / "bert.onnx").write_bytes(bert())
    (folder / "resnet.onnx").write_bytes(resnet())
    (folder / "model.pb").write_bytes(frozen_graph())
    (folder / "book.txt").write_text("the quick brown fox. " * 130)
