"""Arrays in and out, against NumPy."""

import io
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def assert_same(got, want):
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype.newbyteorder("="), want.shape)
    assert got.tobytes() == want.astype(got.dtype).tobytes()


def varied_arrays():
    rng = np.random.default_rng(0)
    shapes = [(), (5,), (0, 3), (3, 70), (2, 1, 3, 4), (2,) * 8]
    for dtype in DTYPES:
        for order in "<>":
            for shape in shapes:
                array = rng.integers(0, 99, shape).astype(order + dtype)
                yield array
                yield array.T


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_dtype_order_and_layout(surd, save):
    arrays = {f"a{i}": array for i, array in enumerate(varied_arrays())}
    save("in.npz", **arrays)
    got = surd.arrays("return " + ", ".join(arrays), "--weights", "in.npz")
    assert list(got) == list(arrays)
    for name, want in arrays.items():
        assert_same(got[name], want)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions_are_told_by_content(surd, version):
    array = np.arange(6, dtype=">f4").reshape(2, 3).T
    Path("data.bin").write_bytes(npy_bytes(array, version))
    assert_same(surd.arrays("x", "x=data.bin")["result"], array)


def test_an_npy_output_is_what_numpy_writes(surd):
    surd("eval", "x", "x=float32([[1, 2], [3, 4]])", "-o", "out.npy")
    assert Path("out.npy").read_bytes() == npy_bytes(np.float32([[1, 2], [3, 4]]))
    assert "one array" in surd.error("eval", "x, -x", "x=1", "-o", "out.npy")


@pytest.mark.parametrize("descr", [b"<V2", b"|V2"])
def test_bfloat16(surd, descr):
    bits = np.array([0x3FC0, 0xC000], "<u2")
    Path("x.npy").write_bytes(npy_bytes(bits).replace(b"<u2", descr))
    got = surd.arrays("wide = float32(x); twice = x * 2; return wide, twice", "x=x.npy")
    assert_same(got["wide"], np.float32([1.5, -2]))
    assert got["twice"].view("<u2").tolist() == [0x4040, 0xC080]
    assert b"'<V2'" in Path("out.npz").read_bytes()


def test_any_nonzero_byte_is_true(surd):
    np.save("x.npy", np.uint8([0, 1, 2, 255]).view(bool))
    assert surd("eval", "sum(x), ~x", "x=x.npy") == (
        "result_0 = 3\nresult_1 = [ True False False False]\n"
    )


def test_a_key_picks_an_array(surd):
    np.savez("a:b.npz", first=1, **{"odd:key": 2})
    np.savez("one.npz", only=4)
    assert surd("eval", "x + y + z", "x=a:b.npz:first", "y=a:b.npz:odd:key", "z=one.npz") == "7\n"
    assert "'first', 'odd:key'" in surd.error("eval", "x", "x=a:b.npz")
    assert "no array 'frist'" in surd.error("eval", "x", "x=a:b.npz:frist")


def test_zip64_and_files_that_zip_tools_add(surd, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("__MACOSX/._x.npy", "junk")
        archive.writestr("notes.txt", "junk")
        archive.writestr("x.npy", npy_bytes(np.arange(3)))
    assert b"PK\x06\x06" in Path("in.npz").read_bytes()
    assert surd("eval", "x", "x=in.npz") == "[0 1 2]\n"


def test_pipes(surd):
    array = np.arange(50000.0)
    piped = surd.run("eval", "x + 1", "x=-", "-o", "/dev/stdout", input=npy_bytes(array))
    assert_same(surd.arrays("x", "x=/dev/stdin:result", input=piped.stdout)["result"], array + 1)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (npy_bytes(np.array([{}])), "Python objects"),
        (npy_bytes(np.zeros(2, "i4,f8")), "structured"),
        (npy_bytes(np.zeros(2, complex)), "complex"),
        (npy_bytes(np.array(["a"])), "strings"),
        (npy_bytes(np.zeros(2, "M8[s]")), "dates"),
        (npy_bytes(np.zeros(2, "V3")), "raw bytes"),
        (npy_bytes(np.zeros((1,) * 9)), "more than 8 axes"),
        (npy_bytes(np.zeros(9))[:-1], "truncated"),
        (b"\x93NUMPY\x04\x00" + bytes(99), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header claims"),
        (b"PK\x05\x06" + bytes(18), "holds no .npy array"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"some words\n", "not an .npy, .npz"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(surd, contents, cause):
    Path("bad.npy").write_bytes(contents)
    message = surd.error("eval", "x", "x=bad.npy")
    assert "input x: bad.npy: " in message
    assert cause in message


def test_an_archive_that_lies_about_its_size(surd):
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_bytes(np.zeros(4)))
    contents = bytearray(Path("in.npz").read_bytes())
    struct.pack_into("<I", contents, contents.rindex(b"PK\x01\x02") + 24, 4_000_000_000)
    Path("in.npz").write_bytes(contents)
    assert "more than the file can hold" in surd.error("eval", "x", "x=in.npz")


@pytest.mark.parametrize(
    ("literal", "want"),
    [
        ("4.0", np.float64(4)),
        ("3", np.int64(3)),
        ("-0.0", np.float64(-0.0)),
        ("-1e-3", np.float64(-0.001)),
        ("-inf", np.float64("-inf")),
        ("nan", np.float64("nan")),
        ("True", np.True_),
        ("-9223372036854775808", np.int64(-(2**63))),
        ("18446744073709551615", np.uint64(2**64 - 1)),
        ("[[1, -2], [3, 4.5]]", [[1, -2], [3, 4.5]]),
        ("[]", []),
        ("[1, inf, nan]", [1, np.inf, np.nan]),
        ("(pi, 1)", [np.pi, 1]),
        ("pi/2", np.pi / 2),
        ("ones((2, 1), float16)", np.ones((2, 1), "f2")),
    ],
)
def test_literals(surd, literal, want):
    Path("3").touch()
    assert_same(surd.arrays("x", f"x={literal}")["result"], want)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("missing.npy", "missing.npy: cannot open: No such file"),
        ("data (1).npz:x", "cannot open: No such file"),
        (".", "Is a directory"),
        ("abc", "nor is it a number"),
        ("lr=0.1", "cannot open"),
        ("[ones(2), ones(2)]", "expected one value"),
        ("1,5", "write 1.5 with a point"),
        ("[1, 2", "never closed"),
        ("[1 2]", "expected ',' or ']'"),
        ("[[1], [2, 3]]", "rows differ"),
        ("99999999999999999999", "does not fit"),
        ("float32[2,3]", "only for show"),
    ],
)
def test_bad_inputs_are_refused(surd, source, cause):
    assert cause in surd.error("eval", "x", f"x={source}")


def test_a_failure_leaves_the_old_output(surd):
    surd("eval", "1", "-o", "out.npz")
    old = Path("out.npz").read_bytes()
    assert "unknown name" in surd.error("eval", "y", "-o", "out.npz")
    surd.command = ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", *surd.command]
    assert "File too large" in surd.error("eval", "ones(100000)", "-o", "out.npz")
    assert [path.name for path in Path().iterdir()] == ["out.npz"]
    assert Path("out.npz").read_bytes() == old


def test_an_output_may_replace_its_input(surd):
    np.savez("out.npz", x=[1, 2])
    assert_same(surd.arrays("x = 2 * x", "x=out.npz:x")["x"], np.int64([2, 4]))


def test_a_named_pipe_is_written_to_and_not_replaced(surd):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        surd("eval", "y = 5", "-o", "pipe")
        assert np.load(io.BytesIO(reader.read()))["y"] == 5
    assert Path("pipe").is_fifo()


def test_eval_replaces_a_file_that_it_reads_only_if_nothing_is_lost(surd):
    np.save("a.npy", np.arange(3))
    np.savez("b.npz", x=np.arange(3), y=np.ones(3))
    Path("p.surd").write_text("x + 1")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments in (
        ["x = x + 1", "x=b.npz:x", "-o", "./b.npz"],
        ["x + y", "--weights", "b.npz", "-o", "b.npz"],
        ["p.surd", "x=1", "--trace", "p.surd"],
        ["x = 1", "--then", "p.surd", "--trace", "p.surd"],
    ):
        assert "which this run reads" in surd.error("eval", *arguments)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    surd("eval", "x + 1", "x=a.npy", "-o", "a.npy")
    surd("eval", "x, y = y, x; return x, y", "--weights", "b.npz", "-o", "b.npz")
    assert np.load("a.npy").tolist() == [1, 2, 3]
    with np.load("b.npz") as swapped:
        assert swapped["y"].tolist() == [0, 1, 2]
