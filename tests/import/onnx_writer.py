"""Writes ONNX files, sound or not, without the onnx package. A message is its bytes."""

import struct

import numpy as np

DTYPES = "? float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64"
CODES = {name: code for code, name in enumerate(DTYPES.split())}


def varint(number):
    number, out = int(number) % 2**64, b""
    while number >= 0x80:
        out, number = out + bytes([number & 0x7F | 0x80]), number >> 7
    return out + bytes([number])


def one_field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, str | bytes):
        content = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(content)) + content
    return varint(number << 3) + varint(value)


def field(number, *values):
    return b"".join(one_field(number, value) for value in values)


def header(name, dtype, shape):
    return field(1, *shape) + field(2, CODES[str(dtype)]) + field(8, name)


def tensor(name, array):
    array = np.asarray(array)
    return header(name, array.dtype, array.shape) + field(9, array.tobytes())


def external(name, shape, **entries):
    pairs = (field(1, key) + field(2, str(value)) for key, value in entries.items())
    return header(name, "float32", shape) + field(13, *pairs) + field(14, 1)


def attribute(name, value):
    """A list holds integers, and bytes are a graph."""
    if isinstance(value, np.ndarray):
        return field(1, name) + field(5, tensor("", value)) + field(20, 4)
    number, kind = {float: (2, 1), int: (3, 2), str: (4, 3), bytes: (6, 5), list: (8, 7)}[
        type(value)
    ]
    values = value if isinstance(value, list) else [value]
    return field(1, name) + field(number, *values) + field(20, kind)


def node(op, inputs, outputs, name="", domain="", **attributes):
    """Names are separated by blanks, and "_" is one that is left out."""
    operands = ("" if operand == "_" else operand for operand in inputs.split())
    listed = (attribute(*pair) for pair in attributes.items())
    return (
        field(1, *operands)
        + field(2, *outputs.split())
        + field(3, name)
        + field(4, op)
        + field(5, *listed)
        + field(7, domain)
    )


def port(name, dtype, *shape):
    dims = (field(2 if isinstance(dim, str) else 1, dim) for dim in shape)
    return field(1, name) + field(2, field(1, field(1, CODES[dtype]) + field(2, field(1, *dims))))


def graph(nodes, outputs, inputs=(), weights=()):
    """`weights` are messages, or a dict of arrays."""
    if isinstance(weights, dict):
        weights = [tensor(*pair) for pair in weights.items()]
    results = (field(1, name) for name in outputs.split())
    return field(1, *nodes) + field(5, *weights) + field(11, *inputs) + field(12, *results)


def model(*parts, opset=18, **named_parts):
    return field(1, 8) + field(7, graph(*parts, **named_parts)) + field(8, field(2, opset))
