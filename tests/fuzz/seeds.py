"""The inputs that the fuzzers start from. Those of text and of models follow the manual's tables of
operators, so a new operator needs nothing here."""

import gzip
import io
import json
import re
import struct
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests" / "import"), str(ROOT / "tests" / "tensorflow")]

import comparison  # noqa: E402
import onnx_sample  # noqa: E402
import wire  # noqa: E402
from onnx_writer import external, field, graph, header, model, node, port, tensor  # noqa: E402

DTYPES = ["?", "i1", "u1", "<i2", ">u2", "i4", "u4", ">i8", "u8", "f2", "V2", "f4", ">f4", "f8"]
SHAPES = [(), (3,), (2, 3), (0, 2), (2, 1, 2, 1, 1, 1, 1, 2)]


def manual(page):
    return (ROOT / "docs" / page).read_text()


# Text. The inputs' names are those of targets/text.c.

ARGUMENTS = {
    **dict.fromkeys(["indices", "labels"], "i"),
    **dict.fromkeys(["q", "k", "v", "weight", "table", "values", "logits", "dy", "dz"], "w"),
    **dict.fromkeys(["axis", "axis1", "low", "index"], "0"),
    **dict.fromkeys(["axis2", "groups", "n", "pad_width"], "1"),
    **dict.fromkeys(["kernel_size", "high", "classes", "value"], "2"),
    **{"shape": "(3, 3)", "condition": "b", "dtype": "int8", "parts": "[x, w]", "sections": "3"},
    **{"subscripts": "'ij,jk->ik'", "*operands": "x, w", "key": "random_key()", "start": "k"},
}
PROGRAMS = [
    "a, (c, e) = x, (w, d); a += 1; return a[1:k, ::-1, ..., None].T, -c ** 2 // 3 % e",
    "t = (1, 2.5e3, 0x1F) * 2 + (True,)\nfor p in t[1:]:\n\tx = x @ w * p # c\r\nx.sum(axis=0)",
    "def f(a, c=1):\n  'doc'\n  pass\n  return a * \\\n c\nfor p, q in w[:, :2]: x = f(x, c=p)\nx",
    "y = (x < 0) & ~b | (u != 1); return y, x.shape, len(x), np.pi, array([[1], [2]], 'int8')",
    "w[i, [2, 0, 1]] + value('d')[k] + float32(u).mT[0, 0] * float(int(2.5)) / x.size",
    "y = sum(tanh(x @ w) ** 2); g = grad(y, [x, w]); return g, hvp(y, w, w), jvp(y, w, w)",
    "return jacobian(w @ d, d), hessian(sum(d ** d), d)",
    "def t(a, y, dy): return dy * y\nf = custom_gradient(sign, t); grad(f(w), w)",
    "p = param((3, 2), init='he'); y = sum(x @ p); adam(y, lr=0.1 * schedule(step(), 'cosine', 9))",
    "p = [param(3), param(init=[1.0])]; y = sum(d * p[0]); sgd(y, lr=0.1, momentum=0.9); return y",
    "a = state((3,)); update(a, where(training, a + w[0], a)); dropout(a)",
    "y = x * 2; z = unknown + 1; return y\0y + 1",
    "\ufeffé = conv2d(m, m, padding=((0, 1), (2, 2))); pad(é, 2, mode='reflect')",
    "top_k(m, k)[0] + max_pool2d(m, (2, 3), 1, 1, ceil_mode=True).sum()",
]


def operator_calls():
    for name, signature in re.findall(r"^\| `(\w+)\((.*?)\)` \|", manual("operators.md"), re.M):
        image = {"1d": "s", "2d": "m", "3d": "v"}.get(name[-2:])
        given = ARGUMENTS | ({"x": image, "w": image} if image else {"x": "w"})
        arguments = (p if "=" in p else given.get(p, "w") for p in signature.split(", "))
        yield f"{name}({', '.join(arguments)})"


def text_seeds():
    examples = [
        example
        for page in ["language.md", "optimizers.md", "layers.md"]
        for example in re.findall(r"```python\n(.*?)```", manual(page), re.S)
    ]
    return [program.encode() for program in [*PROGRAMS, *operator_calls(), *examples]]


# Arrays.


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def arrays():
    for i, dtype in enumerate(DTYPES):
        shape = SHAPES[i % len(SHAPES)]
        content = bytes(range(np.dtype(dtype).itemsize * int(np.prod(shape))))
        yield np.frombuffer(content, dtype).reshape(shape, order="CF"[i % 2])


def zipped(content):
    return gzip.compress(content, mtime=0)


def npy_seeds():
    files = [npy(array, (i % 3 + 1, 0)) for i, array in enumerate(arrays())]
    return [*files, zipped(files[2]), npy(np.zeros(1, "f4,i2")), npy(np.zeros(1, "U1"))]


def npz(members, method, zip64):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.compress_type = method
            with archive.open(entry, "w", force_zip64=zip64) as member:
                member.write(content)
    return file.getvalue()


def npz_seeds():
    files = npy_seeds()
    members = [{"a.npy": files[2]}, {"größe.npy": files[1], "b/c.npy": files[11], "note": b"?"}]
    methods = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]
    return [npz(m, how, wide) for m in members for how in methods for wide in [False, True]]


def safetensors(entries, **metadata):
    head, end = {"__metadata__": metadata}, 0
    for name, (dtype, shape, size) in entries.items():
        head[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end := end + size]}
    text = json.dumps(head, separators=",:").encode()
    return struct.pack("<Q", len(text)) + text + bytes(range(end))


def safetensors_seeds():
    position = dict(epoch=1, batch=1, rows=3, batch_size=2, drop_last=0, shuffle=1, seed=0)  # noqa: C408
    checkpoint = {f"surd.data.{key}": str(value) for key, value in position.items()}
    return [
        safetensors({"w": ("F32", [3], 12)}, **checkpoint, **{"surd.checkpoint": "1"}),
        safetensors({"w": ("BF16", [3], 6), "é": ("BOOL", [2, 1], 2)}, format="pt"),
        safetensors({"ab": ("I64", [], 8), "e": ("U8", [0, 7], 0), "q": ("F8_E4M3", [1], 1)}),
        safetensors({"w": ("F64", [3], 24), "deep": ("U8", [1] * 9, 1)}),
    ]


def idx_seeds():
    files = [
        struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape)
        + bytes(size * int(np.prod(shape)))
        for code, size in [(8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)]
        for shape in SHAPES
    ]
    return [*files, zipped(files[2]), zipped(files[1]) + zipped(b"")]


TABLES = [
    "x,y\n1,2.5\n-3e2,NA\n4,5\n#x,y",
    'Title\r\n\r\nTime (s);"a ""b""\nc";z\r\n1.234,5;1,5;true\r\n2;1 234;inf\r\n#time:-1',
    "# x  y [m]\n1D-3  2 # note\n3  4\n% c\n// d\n#'x',1:",
    'sep=|\na|b|\n(m)|(s)|\n1\'234|"1,234.5"|\n0.12345678901234567890123|\u22127|\n#a:b',
    '"a"\t"b"\n"1"\t1\t#DIV/0!\n"2"\t9223372036854775807\t?\n',
    "\ufeff0,1,label\n1,2,cat\n3,4,dog\nTotal,6,\n\x1a",
    "v\r1,5\r2\r3,250\r",
    "Data:  wind speed   y\n1\u00a0000 2\n3 4\nnote\n#wind_speed",
]


def csv_seeds():
    return [*(table.encode() for table in TABLES), TABLES[1].encode("utf-16"), b"\x1f\x8b"]


# Models.


def operators_in(page):
    rows = re.findall(r"^\| [\w ]+ \| ((?:[A-Z][\w.]*, ){3,}[\w.]+) \|$", manual(page), re.M)
    return [name.rstrip(".") for row in rows for name in row.split(", ")]


def onnx_seeds():
    x, eye = port("x", "float32", "n", 2, 2), np.eye(2, dtype="f4")
    weights = {"w": eye, "i": [1, 0], "v": eye[0]}
    files = [
        model([node(op, inputs, "y")], "y", [x], {k: weights[k] for k in inputs.split()[1:]})
        for op in operators_in("importing.md")
        for inputs in ["x", "x w", "x i", "x v v"]
    ]
    window = {"kernel_shape": [2], "strides": [1], "pads": [1, 1], "dilations": [1]}
    files += [
        model([node(op, inputs, "y", **window)], "y", [x], {"k": np.ones((2, 2, 2), "f4")})
        for op in ["Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"]
        for inputs in ["x k" if "Conv" in op else "x"]
    ]
    outside = external("e", [2], location="external", offset=8, length=8)
    side = graph([node("Add", "x e", "z")], "z", weights=[outside])
    layers = [node("MatMul", "x w", "a", name="/fc/MatMul"), node("Transpose", "w", "t")]
    layers += [node("Gemm", "t w2 e", "g", transB=1), node("Gather", "w2 i", "r")]
    layers += [node("Sum", "a g r", "y")]
    listed = [header("i", "int32", [2]) + field(5, 1, 0), tensor("w", eye), tensor("w2", eye)]
    choice = node("If", "c", "y", then_branch=side, else_branch=graph([], "x"))
    return [
        *files,
        onnx_sample.SAMPLE,
        model(layers, "y", [x], [*listed, outside]),
        model([choice], "y", [x, port("c", "bool")]),
    ]


def onnx_node_tests(package):
    """ONNX's own, from that folder. Their integer inputs, and their scalars, become weights."""
    for line in (ROOT / "tests" / "import" / "node_tests.txt").read_text().splitlines():
        folder = package / "backend" / "test" / "data" / "node" / line.partition(":")[0]
        if line.startswith("#") or "_expanded" in line or not folder.exists():
            continue
        inputs = [path.read_bytes() for path in sorted(folder.glob("test_data_set_0/input_*.pb"))]
        fixed = [x for x in inputs if dict(fields(x))[2] in (6, 7, 9) or len(x) < 40]
        yield (folder / "model.onnx").read_bytes() + field(7, field(5, *fixed))


def fields(message):
    """The numbers and contents of a message's fields."""
    stream = io.BytesIO(message)

    def varint():
        byte = stream.read(1)[0]
        return byte if byte < 0x80 else byte & 0x7F | varint() << 7

    while stream.tell() < len(message):
        number, kind = divmod(varint(), 8)
        yield number, varint() if kind == 0 else stream.read({1: 8, 5: 4}.get(kind) or varint())


def parts_of(graphdef):
    """For each node, its operator and a graph of just what it needs."""
    needs = {}
    for message in (content for number, content in fields(graphdef) if number == 1):
        listed = list(fields(message))
        inputs = [name.lstrip(b"^").partition(b":")[0] for number, name in listed if number == 3]
        name, op = dict(listed)[1], dict(listed)[2]
        needs[name] = {k: v for x in inputs for k, v in needs.get(x, {}).items()}
        needs[name][name] = wire.field(1, message)
        yield op, b"".join(needs[name].values()) + wire.field(4, wire.field(1, 2000))


def graphdef_seeds():
    """The smallest few parts of TensorFlow's recorded graphs that end in each operator."""
    parts = [part for s in comparison.load_recordings().values() for part in parts_of(s.graph)]
    taken, files = Counter(), []
    for op, part in sorted(parts, key=lambda pair: len(pair[1])):
        taken[op] += 1
        if taken[op] <= 4 and len(part) <= LONGEST["graphdef"]:
            files.append(part)
    x = wire.placeholder("x", [None, 2])
    repeated = wire.const_of("w", "int32", [2, 2], wire.field(7, 3))
    return [
        *files,
        *(x + wire.node("y", op, "x") for op in operators_in("tensorflow.md")),
        x + repeated + wire.node("y", "PlaceholderWithDefault", "w:0", "^x"),
    ]


SEEDS = {
    "text": text_seeds,
    "npy": npy_seeds,
    "npz": npz_seeds,
    "safetensors": safetensors_seeds,
    "idx": idx_seeds,
    "csv": csv_seeds,
    "onnx": onnx_seeds,
    "graphdef": graphdef_seeds,
}
LONGEST = dict.fromkeys(SEEDS, 1024) | {"text": 400, "onnx": 4096, "graphdef": 6144}
SOURCES = {
    **dict.fromkeys(["npy", "idx"], ("io/npy*.c",)),
    "text": ("text/*.c", "ops/*.c", "nn/*.c"),
    "npz": ("io/np*.c",),
    "safetensors": ("io/safetensors.[ch]", "io/checkpoint.c"),
    "csv": ("io/csv/*.c",),
    "onnx": ("import/onnx/*.c",),
    "graphdef": ("import/tensorflow/*.c",),
}


def dictionary(parser):
    """In libFuzzer's format: the short strings in the parser's own source, and extreme numbers."""
    words = {str(2**power + step) for power in (31, 32, 56, 63, 64) for step in (-1, 0)}
    words |= {r"\xff\xff\xff\xff", r"\xff\xff\xff\x7f"}
    for path in (path for pattern in SOURCES[parser] for path in (ROOT / "src").glob(pattern)):
        code = re.sub(r"^#include.*", "", path.read_text(), flags=re.M)
        words |= set(re.findall(r'"((?:[!#$&-[\]-~]|\\x[0-9A-F]{2}){1,40})"', code))
    return "".join(f'"{word}"\n' for word in sorted(words))
