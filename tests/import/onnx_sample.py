"""A model with the shape arithmetic that exporters write. usage: onnx_sample.py OUT.onnx

With x of shape (batch, length, 2):
    y = cumsum((x @ dense.w).reshape(batch * length, 2), 0) + the position within each sequence
    tail = x[:, length // 2:] tiled twice along the batch
    folded = x.reshape(target), and total = x.sum(axes), for the inputs `target` and `axes`
    zoomed = x with each position twice, and lacking needs an operator that surd lacks
"""

import sys
from pathlib import Path

import numpy as np
from onnx_writer import graph, model, node, port

NODES = [
    node("MatMul", "x dense.w", "product", name="/dense/MatMul"),
    node("Shape", "x", "shape"),
    node("Gather", "shape zero", "batch"),
    node("Constant", "", "one", value=np.array(1)),
    node("Gather", "shape one", "length"),
    node("Range", "zero length one", "positions"),
    node("Unsqueeze", "positions ones", "column"),
    # expand(batch, -1, 2)
    node("Unsqueeze", "batch zeros", "batches"),
    node("Concat", "batches minus_ones twos", "asked", axis=0),
    node("Shape", "asked", "three"),
    node("ConstantOfShape", "three", "units", value=np.array([1])),
    node("Mul", "units minus_ones", "open"),
    node("Equal", "asked open", "is_open"),
    node("Where", "is_open units asked", "spread"),
    node("Expand", "column spread", "offsets"),
    node("CastLike", "offsets x", "real_offsets"),
    node("Slice", "shape zeros twos", "leading"),
    node("ReduceProd", "leading", "rows"),
    node("Concat", "rows minus_ones", "flat", axis=0),
    node("Reshape", "product flat", "flat_product", allowzero=1),
    node("Reshape", "real_offsets flat", "flat_offsets"),
    node("CumSum", "flat_product zero", "running"),
    node("Add", "running flat_offsets", "y"),
    node("Div", "length twos", "half"),
    node("Slice", "x half most ones", "later"),
    node("Tile", "later repeats", "tiled"),
    node("Slice", "shape twos most", "width"),
    node("Equal", "width twos", "is_pair"),
    node(
        "If",
        "is_pair",
        "tail",
        then_branch=graph([node("Identity", "tiled", "kept")], "kept"),
        else_branch=graph([node("Flatten", "tiled", "kept")], "kept"),
    ),
    node("Reshape", "x target", "folded"),
    node("ReduceSum", "x axes", "total", keepdims=0),
    node("Resize", "x _ scales", "zoomed"),
    node("Det", "x", "lacking"),
]
WEIGHTS = {
    "dense.w": np.float32([[1, 2], [0, -1]]),
    "zero": np.array(0),
    "zeros": [0],
    "ones": [1],
    "twos": [2],
    "minus_ones": [-1],
    "most": [2**63 - 1],
    "repeats": [2, 1, 1],
    "scales": np.float32([1, 2, 1]),
}
INPUTS = [
    port("x", "float32", "batch", "past + length", 2),
    port("target", "int64", 2),
    port("axes", "int64", 1),
]
SAMPLE = model(NODES, "y tail", INPUTS, WEIGHTS)

if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(SAMPLE)
