"""Writes small ONNX files, so that the quick tests need no package for it."""

import struct
from pathlib import Path

import numpy as np

DTYPES = {"float32": 1, "int64": 7, "bool": 9, "float16": 10, "float64": 11}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *values):
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def entries(number, pairs):
    return field(number, *(field(1, key) + field(2, value) for key, value in pairs.items()))


def tensor(name, array, data_file=None):
    head = field(1, *array.shape) + field(2, DTYPES[array.dtype.name]) + field(8, name)
    if not data_file:
        return head + field(9, array.tobytes())
    with Path(data_file).open("ab") as file:
        place = {"location": Path(data_file).name, "offset": str(file.tell())}
        file.write(array.tobytes())
    return head + entries(13, place) + field(14, 1)


def attribute(name, value):
    number, kind = {float: (2, 1), int: (3, 2), bytes: (5, 4), list: (8, 7)}[type(value)]
    values = value if isinstance(value, list) else [value]
    return field(1, name) + field(number, *values) + field(20, kind)


def node(op, inputs, output, name="", module=None, **attributes):
    scopes = {"pkg.torch.onnx.name_scopes": f"['', '{module}', 'call']"} if module else {}
    ports = field(1, *inputs.split()) + field(2, output) + field(3, name) + field(4, op)
    return ports + field(5, *map(attribute, attributes, attributes.values())) + entries(9, scopes)


def port(name, array):
    """The first axis is dynamic."""
    dims = [field(2, "n"), *(field(1, extent) for extent in array.shape[1:])]
    kind = field(1, DTYPES[array.dtype.name]) + field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, kind))


def save(path, nodes, weights, inputs, data_file=None):
    """Its output is y. The inputs are saved too, and it gives the arguments for all of them."""
    graph = field(1, *nodes) + field(5, *(tensor(*item, data_file) for item in weights.items()))
    graph += field(11, *map(port, inputs, inputs.values())) + field(12, field(1, "y"))
    Path(path).write_bytes(field(1, 10) + field(7, graph) + field(8, field(2, 20)))
    np.savez("inputs.npz", **inputs)
    return [path, *(f"{name}=inputs.npz:{name}" for name in inputs)]
