"""Writes the files that the scenarios read. usage: samples.py FOLDER"""

import gzip
import io
import sys
from pathlib import Path

import numpy as np

sys.path += [str(Path(__file__).parents[1] / name) for name in ["import", "tensorflow"]]

import onnx_sample
from onnx_writer import external, model, node, port, tensor
from wire import const, placeholder
from wire import node as op

TABLE = 'x,"y (m)"\n1,2\n3,\n4,5.5\n6,7\n8,9.5\n'
ROWS = np.arange(48, dtype=np.float32).reshape(12, 4) / 16


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def tunable():
    """It has a weight to untie, one to tie, and one in a file of its own."""
    table = ROWS[:3]
    nodes = [
        node("Gather", "t i", "p"),
        node("Mul", "x g", "q"),
        node("Mul", "q g", "r"),
        node("Add", "r p", "s"),
        node("MatMul", "s h", "u"),
        node("MatMul", "u wide", "y"),
    ]
    weights = {"t": table, "h": table.T, "g": np.ones(4, np.float32), "i": [0]}
    listed = [tensor(*pair) for pair in weights.items()]
    listed.append(external("wide", (3, 400), location="tunable.data"))
    return model(nodes, "y", [port("x", "float32", "n", 4)], listed)


def graphdef():
    graph = placeholder("x", [None, None, 2]) + const("w", [[0.5], [0.25]]) + const("b", [1])
    graph += const("rows", [-1, 2], "int32") + op("flat", "Reshape", "x", "rows")
    graph += op("dense", "MatMul", "flat", "w") + op("sum", "BiasAdd", "dense", "b")
    graph += op("shape", "Shape", "sum") + op("ones", "Fill", "shape", "one") + const("one", 1)
    return graph + op("y", "AddN", "sum", "ones")


FILES = {
    "table.csv": TABLE.encode(),
    "table.utf16": TABLE.encode("utf-16"),
    "table.gz": gzip.compress(TABLE.encode()),
    "columns.npy": saved(np.save, np.asfortranarray(ROWS).astype(">f4")),
    "large.npy": saved(np.save, np.arange(1 << 18, dtype=np.int32)),
    "stored.npz": saved(np.savez, x=ROWS, y=np.arange(12) % 3),
    "deflated.npz": saved(np.savez_compressed, x=ROWS, y=ROWS),
    "tuned.npz": saved(np.savez, g=ROWS[1]),
    "labels.idx": b"\0\0\x08\1\0\0\0\3abc",
    "shapes.onnx": onnx_sample.SAMPLE,
    "tunable.onnx": tunable(),
    "tunable.data": np.linspace(-1, 1, 1200, dtype=np.float32).tobytes(),
    "graph.pb": graphdef(),
}

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, content in FILES.items():
    (folder / name).write_bytes(content)
