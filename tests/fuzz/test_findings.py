"""What the fuzzers found, and where the readers once departed from their formats."""

import io
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import seeds  # noqa: F401  (it puts the writers on the path)
import wire
from comparison import run
from onnx_writer import model, node, port

X = port("x", "float32", 2)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome(*arguments):
    """The outputs as lists, or else the message."""
    done = run("eval", *arguments, "-o", "out.npz")
    assert done.returncode in (0, 1), done.stderr
    assert "Sanitizer" not in done.stderr
    if done.returncode:
        return done.stderr
    with np.load("out.npz") as archive:
        return {name: array.tolist() for name, array in archive.items()}


def of_file(content):
    Path("data").write_bytes(content)
    return outcome("x", "x=data")


def of_model(content, *arguments):
    Path("m.pb").write_bytes(content)
    return outcome("m.pb", *arguments)


def npy(header, data):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("descr", ["?", "|B", ">h", "<q", "e", "=f", ">d", "float32", "uint16"])
def test_an_npy_dtype_in_numpys_other_spellings(descr):
    array = np.array([0, 3], descr)
    header = f"{{u'descr': u'{descr}', 'fortran_order': False, 'shape': (2L,)}}"
    assert of_file(npy(header, array.tobytes())) == {"result": array.tolist()}


def test_a_large_stored_member_has_its_checksum_verified():
    file = io.BytesIO()
    np.savez(file, x=np.zeros(65 << 20, "u1"))
    content = bytearray(file.getvalue())
    content[-(1 << 20)] = 1
    assert "the checksum does not match" in of_file(content)


def test_zip64_with_data_descriptors():
    class Stream(io.BytesIO):
        def seek(self, *_):
            raise OSError

    file = Stream()
    with zipfile.ZipFile(file, "w") as archive, archive.open("é.npy", "w", force_zip64=True) as x:
        np.save(x, [5, 6])
    assert of_file(file.getvalue()) == {"result": [5, 6]}


def test_a_name_that_would_not_read_back_is_not_written():
    content = model([node("Neg", "x", "y\1")], "y\1", [X])
    assert "is not UTF-8, or has control characters" in of_model(content, "x=[1, 2]")


def test_metadata_may_hold_any_character():
    entry = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
    text = json.dumps({"__metadata__": {"note": "a\0b"}, "x": entry}).encode()
    assert of_file(struct.pack("<Q", len(text)) + text + b"\7") == {"result": [7]}


def test_onnx_may_list_an_output_twice():
    assert of_model(model([node("Neg", "x", "y")], "y y", [X]), "x=[1, 2]") == {"y": [-1, -2]}


def test_a_constant_of_many_axes_matters_only_if_it_is_needed():
    graph = wire.const("c", np.ones([1] * 9)) + wire.const("d", 2) + wire.node("y", "Neg", "c")
    assert of_model(graph, "--outputs", "d") == {"d": 2}
    assert "node 'c' (Const): it has more than 8 axes" in of_model(graph)


def test_a_variable_repeats_its_last_element():
    listed = wire.field(5, np.float32([1, 2, 3]).tobytes())
    graph = wire.const_of("v", "float32", [10], listed) + wire.node("v/read", "Identity", "v")
    assert of_model(graph) == {"v/read": [1, 2] + [3] * 8}


def test_crossed_bounds_clip_to_the_lower():
    graph = wire.const("x", [0, 9]) + wire.const("low", 5) + wire.const("high", 3)
    assert of_model(graph + wire.node("y", "ClipByValue", "x", "low", "high")) == {"y": [5, 5]}


def test_an_input_with_a_default_loses_no_fraction():
    graph = wire.const("one", 1, "int32") + wire.node("n", "PlaceholderWithDefault", "one")
    assert "'n' is float64 (), but the model takes int32" in of_model(graph, "n=2.5")
