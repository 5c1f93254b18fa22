"""Writes GraphDefs in protobuf's wire format, so that tests can make what TensorFlow would not."""

import struct

import numpy as np

DTYPES = {
    **{"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int16": 5, "int8": 6, "string": 7},
    **{"int64": 9, "bool": 10, "bfloat16": 14, "uint16": 17, "float16": 19, "uint32": 22},
    "uint64": 23,
}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def shape(dims):
    if dims is None:
        return field(3, 1)
    return b"".join(field(2, field(1, -1 if n is None else n)) for n in dims)


def dtype(name):
    return field(6, DTYPES[name])


def attribute(value):
    """Bytes are an AttrValue already."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, float):
        return varint(4 << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, list):
        return field(1, field(3, b"".join(map(varint, value))))
    return field({str: 2, int: 3, bool: 5}[type(value)], value)


def node(name, op, *inputs, **attributes):
    entries = [field(1, key) + field(2, attribute(value)) for key, value in attributes.items()]
    parts = [field(1, name), field(2, op), *(field(3, x) for x in inputs)]
    return field(1, b"".join(parts + [field(5, entry) for entry in entries]))


def placeholder(name, dims, kind="float32"):
    return node(name, "Placeholder", dtype=dtype(kind), shape=field(7, shape(dims)))


def const_of(name, kind, dims, elements):
    """`elements` are fields of a TensorProto."""
    return node(
        name, "Const", value=field(8, field(1, DTYPES[kind]) + field(2, shape(dims)) + elements)
    )


def const(name, array, kind="float32"):
    array = np.asarray(array, kind)
    return const_of(name, kind, array.shape, field(4, array.tobytes()))
