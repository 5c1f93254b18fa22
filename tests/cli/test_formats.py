"""Safetensors, IDX, gzip and tables through the command, against the formats' definitions."""

import gzip
import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from test_arrays import assert_same, npy_bytes

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def idx_bytes(code, array):
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(IDX_TYPES[code]).tobytes()


def safetensors_bytes(header, data):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="U8", shape=(4,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def read_all(surd, files):
    for name, contents in files.items():
        Path(f"{name}.bin").write_bytes(contents)
    return surd.arrays("return " + ", ".join(files), *(f"{name}={name}.bin" for name in files))


def test_idx_of_every_type_small_and_large(surd):
    rng = np.random.default_rng(0)
    arrays = [(code, rng.integers(-99, 99, (3, 2, 5))) for code in IDX_TYPES]
    arrays += [(code, rng.integers(0, 99, (1100, 1000))) for code in (0x08, 0x0B)]
    got = read_all(surd, {f"a{i}": idx_bytes(*pair) for i, pair in enumerate(arrays)})
    for i, (code, array) in enumerate(arrays):
        assert_same(got[f"a{i}"], array.astype(IDX_TYPES[code]))


def test_gzip_around_any_format_and_through_a_pipe(surd):
    array = np.uint8([1, 2, 3, 4])
    npz = io.BytesIO()
    np.savez(npz, x=array)
    plain = [
        npy_bytes(array),
        npz.getvalue(),
        idx_bytes(0x08, array),
        safetensors_bytes({"x": entry()}, array.tobytes()),
        b"x\n1\n2\n3\n4\n",
    ]
    files = {
        f"a{i}": gzip.compress(raw[:5]) + gzip.compress(raw[5:]) for i, raw in enumerate(plain)
    }
    assert [got.tolist() for got in read_all(surd, files).values()] == [[1, 2, 3, 4]] * 5
    assert surd("eval", "x", "x=-", input=files["a2"]) == "[1 2 3 4]\n"


def test_large_arrays_at_any_alignment_and_order(surd):
    array = np.arange(300_000, dtype="f4").reshape(500, 600)
    header = json.dumps({"x": entry("F32", array.shape, (0, array.nbytes))}).encode()
    files = {f"s{i}": safetensors_bytes(header.ljust(96 + i), array.tobytes()) for i in range(2)}
    files |= {"c": npy_bytes(array), "f": npy_bytes(np.asfortranarray(array))}
    files["swapped"] = npy_bytes(array.astype(">f4"))
    for got in read_all(surd, files).values():
        assert_same(got, array)


def test_a_mapped_member_is_still_checked(surd):
    np.savez("in.npz", x=np.zeros(2_000_000, "u1"))
    contents = bytearray(Path("in.npz").read_bytes())
    contents[1_000_000] = 1
    Path("in.npz").write_bytes(contents)
    assert "checksum" in surd.error("eval", "x", "x=in.npz")


def test_a_header_whose_length_looks_like_gzip(surd):
    header = json.dumps({"x": entry("BF16", (2,)), "odd": entry("F8_E4M3", (1,), (4, 5))})
    contents = safetensors_bytes(header.encode().ljust(0x8B1F), b"\xc0\x3f\x00\xc0\x00")
    Path("in").write_bytes(contents)
    assert_same(surd.arrays("float32(x)", "x=in:x")["result"], np.float32([1.5, -2]))
    assert "'odd': the dtype 'F8_E4M3' is not supported" in surd.error("eval", "x", "x=in:odd")


def test_our_safetensors_are_aligned(surd):
    program = "a = uint8([1, 2, 3]); b = float16([4]); c = 5.0; return a, b, c"
    surd("eval", program, "-o", "out.safetensors")
    contents = Path("out.safetensors").read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    assert start % 64 == 0
    assert json.loads(contents[8:start]) == {
        "a": entry("U8", [3], [10, 13]),
        "b": entry("F16", [1], [8, 10]),
        "c": entry("F64", [], [0, 8]),
    }
    assert contents[start:] == struct.pack("<de3B", 5, 4, 1, 2, 3)


BAD_HEADERS = [
    (b'{"x": ', "header is damaged at byte"),
    (b'{"x": 1, "x": 2}', "duplicate"),
    ({"x": 1}, "array 'x': it has no dtype"),
    ({"x": entry(shape=(-4,))}, "shape is not a list"),
    ({"x": entry(shape=(2**40, 2**40))}, "too large"),
    ({"x": entry(shape=(1,) * 8 + (4,))}, "more than 8 axes"),
    ({"x": entry(offsets=(0,))}, "data_offsets"),
    ({"x": entry(offsets=(4, 0))}, "ends before it begins"),
    ({"x": entry("F32")}, "takes 16 bytes, but its offsets span 4"),
    ({"x": entry(), "y": entry(shape=(2,), offsets=(2, 4))}, "'x' and 'y' overlap"),
    ({"x": entry(shape=(3,), offsets=(1, 4))}, "a gap before"),
    ({"x": entry(shape=(3,), offsets=(0, 3))}, "more data than"),
    ({"x": entry(shape=(5,), offsets=(0, 5))}, "truncated"),
    ({"x": entry(), "__metadata__": {"epoch": 1}}, "'epoch' is not a string"),
]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        *((safetensors_bytes(header, bytes(4)), cause) for header, cause in BAD_HEADERS),
        (b"\xff\xff\xff\xff\0\0\0\0{}", "header claims"),
        (b"\0\0\x0a\x01" + bytes(9), "IDX has no type 0x0A"),
        (b"\0\0\x08\x09" + bytes(99), "more than 8 axes"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "too large"),
        (b"\0\0\x08\x02\0\0\0\1", "truncated inside the IDX header"),
        (idx_bytes(0x08, np.zeros(9))[:-1], "takes 9 bytes, but there are 8"),
        (gzip.compress(b"1\n2\n")[:-3], "gzip data ends early"),
        (gzip.compress(b"1\n2\n")[:-8] + bytes(8), "gzip data is damaged"),
        (gzip.compress(gzip.compress(b"1\n")), "twice"),
        ("x,y\n1,2\n".encode("utf-16-le"), "byte-order mark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(surd, contents, cause):
    Path("bad").write_bytes(contents)
    assert cause in surd.error("eval", "x", "x=bad")


def test_what_numpy_saves_as_text_comes_back_exactly(surd):
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(2000, 3)), rng.integers(0, 10, 2000)
    np.savetxt("t.csv", np.c_[labels, x], delimiter=",", header="label,a,b,c")
    got = surd.arrays("return x, y", "x=t.csv:a:c", "y=t.csv:label")
    assert_same(got["x"], x)
    assert_same(got["y"], labels)


def test_a_table_drops_only_rows_with_a_gap_in_the_inputs(surd):
    Path("t.csv").write_text("a,b,c\n1,10,\n,20,2\n3,,3\n4,40,4\n")
    np.save("w.npy", [1, 100])
    done = surd.run("eval", "(a + b) * w", "a=t.csv:a", "w=w.npy", "b=./t.csv:b")
    assert done.stdout == b"[  11 4400]\n"
    assert done.stderr.count(b"leaving out 2 rows") == 1
    assert "input b: t.csv" in surd.error("eval", "a + b", "a=t.csv:a", "b=t.csv:d")


def test_rows_are_not_dropped_from_one_of_several_files(surd):
    Path("a.csv").write_text("a\n1\nNA\n3\n")
    Path("b.csv").write_text("b\n1\n2\nNA\n")
    np.save("b.npy", [1, 2])
    program = "w = param(()); sum(w * float32(a + b))"
    for command, b in [("eval", "b=b.csv"), ("train", "b=b.csv"), ("train", "b=b.npy")]:
        assert "no longer lines up with 'b'" in surd.error(command, program, "a=a.csv", b)
