"""Past a limit of docs/limits.md a reader refuses, and within them it takes linear time."""

import gzip
import io
import json
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import wire
from onnx_writer import field, graph, header, model, node, port

MIB = 1 << 20
X = "x=[1.0, 2.0]"


def doubling(body):
    calls = "".join(f"def f{i + 1}(v): return f{i}(f{i}(v))\n" for i in range(60))
    return f"def f0(v): return {body}\n{calls}f60(x)"


def forever(statement):
    return f"r = range(10000)\nfor i in r:\n for j in r:\n  {statement}\nx"


LONG = "a" * MIB
PROGRAMS = {
    "brackets": (lambda: "(" * MIB + "x", "nested more than 200 deep"),
    "lists": (lambda: forever("x = [x]"), "nested more than 32 deep"),
    "range": (lambda: "for i in range(10**12): x += 1\nx", "exceed 16000000 items"),
    "loops": (lambda: forever("x = x * x + 1"), "more than 7000000 nodes"),
    "idle loops": (lambda: forever("pass"), "more than 100000000 steps"),
    "functions": (lambda: doubling("v"), "more than 100000000 steps"),
    "parameters": (lambda: doubling("v * param(2)"), "more than 100000000 steps"),
    "views": (lambda: "a = ones(4000) * x[0]\nhessian(sin(a), a)", "more than 7000000 nodes"),
    "long names": (lambda: forever(f"{LONG} = -x"), "more than 100000000 steps"),
    "long strings": (lambda: f"{LONG} = 1; " + forever(f"y = value('{LONG}')"), "100000000 steps"),
    "tokens": (lambda: "x" + "+x" * (8 * MIB), "more than 16000000 names, numbers and operators"),
    "arguments": (lambda: f"def f({','.join(f'a{i}' for i in range(2000))})", "at most 1000 param"),
    "shape": (lambda: "zeros((2**40, 2**40))", "is too large"),
    "max pool": (lambda: "max_pool1d(x[None], 2 * 10**9, padding=10**9)", "must fit in the image"),
    "average": (lambda: "avg_pool2d(x[None, None], 40000, padding='same')", "must fit in the im"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_refused(capped, name):
    make, message = PROGRAMS[name]
    Path("p.surd").write_text(make())
    assert message in capped.refusal("p.surd", X)


def npy_header(*shape):
    file = io.BytesIO()
    described = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, described)
    return file.getvalue()


def bomb(start, unit, mebibytes):
    return gzip.compress(start) + gzip.compress(unit * (MIB // len(unit))) * mebibytes


def zip_bomb():
    file = io.BytesIO()
    archive = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("x.npy", "w") as member:
        member.write(npy_header(160 * MIB // 4))
        for _ in range(160):
            member.write(bytes(MIB))
    return file.getvalue()


def safetensors(text, data=b""):
    return struct.pack("<Q", len(text)) + text.encode() + data


VAST = json.dumps({"x": {"dtype": "F32", "shape": [2**40] * 2, "data_offsets": [0, 0]}})
# With the address space that each gets. A smaller one shows the same in less time.
FILES = {
    "gzip": (lambda: bomb(npy_header(2**32), b"\0", 16384), 2048, "unpacks to more than 1024 MiB"),
    "zip": (zip_bomb, 256, "unpacks to more than 128 MiB"),
    "rows": (lambda: bomb(b"", b"1\n", 64), 256, "each column takes more than 128 MiB"),
    "cells": (lambda: bomb(b"", b"1,", 64), 2048, "a line has more than 4000000 cells"),
    "no rows": (lambda: bomb(b"", b"\n", 130), 2048, "no whole row of numbers in its first 128"),
    "npy shape": (lambda: npy_header(2**40, 2**40), 2048, "is too large"),
    "npy data": (lambda: npy_header(2**40), 2048, "truncated: float32 of shape (1099511627776,)"),
    "npy axes": (lambda: npy_header(*[1] * 9), 2048, "more than 8 axes"),
    "npy header": (lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff", 2048, "the limit is 1048576"),
    "idx": (lambda: b"\0\0\x08\3" + b"\xff" * 12, 2048, "is too large"),
    "json length": (lambda: b"\xff\xff\xff\x7f\0\0\0\0{", 2048, "the limit is 100000000"),
    "json depth": (lambda: safetensors('{"x":' + "[" * MIB), 2048, "maximum parsing depth"),
    "json shape": (lambda: safetensors(VAST), 2048, "is too large"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_refused(capped, name):
    make, space, message = FILES[name]
    Path("data").write_bytes(make())
    capped.space = space * MIB
    assert message in capped.refusal("sum(x)", "x=data")


def test_an_endless_pipe_is_refused(capped):
    capped.space = 256 * MIB
    with subprocess.Popen(["yes", "1"], stdout=subprocess.PIPE) as ones:
        message = capped.refusal("sum(x)", "x=-", stdin=ones.stdout)
    assert "the stream holds more than 128 MiB" in message


def onnx(nodes, weights=()):
    return model(nodes, "y", [port("x", "float32", 2)], weights)


def nested_branches():
    inner = node("Neg", "x", "y")
    for _ in range(2000):
        inner = node("If", "c", "y", then_branch=graph([inner], "y"), else_branch=graph([], "x"))
    return onnx([inner], {"c": True})


def costly_repeats():
    nodes = [node("Range", "one many one", "row"), node("Unsqueeze", "row axes", "column")]
    nodes += [node("Mod", "row column", "table"), node("ReduceMax", "table", "times")]
    weights = {"one": np.array(1), "many": 10**6, "axes": [1]}
    return onnx([*nodes, node("Tile", "x times", "y")], weights)


def many_indices():
    window = {"kernel_shape": [1024], "pads": [512, 512]}
    nodes = [node("MaxPool", "image", f"a{i} b{i}", **window) for i in range(2000)]
    nodes += [node("Sum", " ".join(f"b{i}" for i in range(2000)), "y")]
    return onnx(nodes, {"image": np.float32([[[1, 2]]])})


def variables(count, elements):
    """Each is one number over and over."""
    return b"".join(
        wire.const_of(f"v{i}", "float32", [elements], wire.field(5, np.float32(3).tobytes()))
        + wire.node(f"v{i}/read", "Identity", f"v{i}")
        for i in range(count)
    )


PLACEHOLDER = wire.placeholder("x", [2])
MODELS = {
    "If nodes nest more than 32 deep": nested_branches,
    "takes more than 100 times its size": lambda: onnx([]) + field(7, field(1, b"")) * 300000,
    "the weight 'y': damaged": lambda: onnx([], [header("y", "float32", [2**40] * 2)]),
    "cannot allocate 4000": lambda: onnx([node("ConstantOfShape", "s", "y")], {"s": [10**6] * 2}),
    "take more than 4000000000 operations": costly_repeats,
    "more than 7000000 nodes": many_indices,
    "larger than protobuf's 2 GB": lambda: PLACEHOLDER + variables(1, 2**40),
    "results take more than 256 MiB": lambda: (
        PLACEHOLDER + b"".join(wire.node(f"u{i}", "Unpack", "x", num=65536) for i in range(9999))
    ),
}


@pytest.mark.parametrize("message", MODELS)
def test_a_model_is_refused(capped, message):
    Path("m.pb").write_bytes(MODELS[message]())
    assert message in capped.refusal("m.pb", X)


def test_variables_take_memory_only_if_they_are_used(capped):
    Path("m.pb").write_bytes(variables(50, 500_000_000) + wire.const("y", 4))
    assert capped.results("m.pb", "--outputs", "y") == {"y": 4}


# Each of these would take minutes if a reader went through all the earlier items for each.

MANY = 70000  # which is also more than a zip file holds without zip64


def test_many_columns(capped):
    headings = [f"c{i}" for i in range(4 * MANY)]
    Path("data").write_text(",".join(headings) + "\n" + ",".join(h[1:] for h in headings))
    picked = capped.results("sum(x)", f"x=data:{','.join(headings[-15000:])}")
    assert picked == {"result": sum(range(4 * MANY - 15000, 4 * MANY))}


def test_many_arrays_and_keys(capped):
    entries = {
        f"w{i}": {"dtype": "I32", "shape": [], "data_offsets": [4 * i, 4 * i + 4]}
        for i in range(MANY)
    }
    entries["__metadata__"] = dict.fromkeys(entries, "text")
    numbers = np.arange(MANY, dtype="i4")
    Path("w.safetensors").write_bytes(safetensors(json.dumps(entries), numbers.tobytes()))
    np.savez("w.npz", **dict(zip(entries, numbers, strict=False)))
    for path in ["w.safetensors", "w.npz"]:
        assert capped.results("w69999 - w5", "--weights", path) == {"result": 69994}


def test_many_names_and_parameters(capped):
    lines = "".join(f"a{i + 1} = a{i} + param(2) + 1\n" for i in range(MANY))
    Path("p.surd").write_text(f"a0 = x\n{lines}")
    assert capped.results("p.surd", X) == {f"a{MANY}": [MANY + 1, MANY + 2]}


def test_many_nodes_and_weights(capped):
    names = ["x", *(f"t{i}" for i in range(1, MANY)), "y"]
    ones = np.float32([1, 1])
    nodes = [node("Add", f"{names[i]} w{i}", names[i + 1]) for i in range(MANY)]
    Path("m.onnx").write_bytes(onnx(nodes, {f"w{i}": ones for i in range(MANY)}))
    parts = (
        wire.const(f"w{i}", ones) + wire.node(names[i + 1], "Add", names[i], f"w{i}")
        for i in range(MANY)
    )
    Path("m.pb").write_bytes(PLACEHOLDER + b"".join(parts))
    for path in ["m.onnx", "m.pb"]:
        assert capped.results(path, X) == {"y": [MANY + 1, MANY + 2]}
