"""How a GraphDef is put together: order, names, constants, and all that can be wrong with it."""

import numpy as np
import pytest
from comparison import attempt, comparable, evaluate
from wire import const, const_of, dtype, field, node, placeholder, varint

X = placeholder("x", [None, 2])
ROWS = np.float32([[1, 4], [9, 16], [25, 36]])


def test_nodes_in_any_order_with_control_inputs_and_numbered_results(tmp_path):
    graph = b"".join(
        [
            node("y", "Sub", "halves:1", "halves:0", "^checked"),
            node("checked", "NoOp", "^assertion", "^x"),
            node("assertion", "Assert", "x"),
            node("halves", "Split", "axis", "x:0", num_split=2),
            node("columns", "Unpack", "x", num=2, axis=1),
            const("axis", 1, "int32"),
            X,
        ]
    )
    outputs = evaluate(tmp_path, graph, {"x": ROWS})
    got = {name: array.tolist() for name, array in outputs.items()}
    assert got == {"y": [[3], [7], [11]], "columns": [1, 9, 25], "columns:1": [4, 16, 36]}
    chosen = evaluate(tmp_path, graph, {"x": ROWS}, "--outputs", "halves:1,y:0")
    assert [array[0, 0] for array in chosen.values()] == [4, 3]


def test_constants_in_every_encoding(tmp_path):
    def varints(number, values):
        return field(number, b"".join(map(varint, values)))

    listed = {
        "float32": (field(5, np.float32([1.5, -2]).tobytes()), [1.5, -2]),
        "float64": (field(6, np.float64([0.1, -2]).tobytes()), [0.1, -2]),
        "float16": (varints(13, [0x3E00, 0xC000]), [1.5, -2]),
        "bfloat16": (varints(13, [0x3FC0, 0xC000]), [1.5, -2]),
        "bool": (varints(11, [0, 1]), [False, True]),
        "int8": (varints(7, [-128, 3]), [-128, 3]),
        "uint8": (varints(7, [255, 3]), [255, 3]),
        "int16": (varints(7, [-300, 3]), [-300, 3]),
        "uint16": (varints(7, [65535, 3]), [65535, 3]),
        "int32": (field(7, -70000) + field(7, 3), [-70000, 3]),  # not packed
        "int64": (varints(10, [-(2**63), 3]), [-(2**63), 3]),
        "uint32": (varints(16, [2**32 - 1, 3]), [2**32 - 1, 3]),
        "uint64": (varints(17, [2**64 - 1, 3]), [2**64 - 1, 3]),
    }
    graph, expected = b"", {}
    for kind, (elements, (a, b)) in listed.items():
        for form, dims, fields, values in [
            ("whole", [2], elements, [a, b]),
            ("short", [2, 2], elements, [[a, b], [b, b]]),
            ("none", [2], b"", [0, 0]),
            ("scalar", [], b"", 0),
            ("empty", [0, 2], b"", []),
        ]:
            graph += const_of(f"{kind}_{form}", kind, dims, fields)
            expected[f"{kind}_{form}"] = (kind, values)
    # Each stands for more elements than would fit in memory.
    graph += const_of("vast", "float32", [2**20, 2**20], field(5, np.float32(7).tobytes()))
    graph += const_of("long", "float32", [20000], listed["float32"][0])
    graph += const("at", [-1, -1], "int32") + node("corner", "GatherNd", "vast", "at")
    expected |= {"corner": ("float32", 7), "long": ("float32", [1.5] + [-2] * 19999)}
    outputs = evaluate(tmp_path, graph, {}, "--outputs", ",".join(expected))
    for name, want in expected.items():
        kind, got = comparable(outputs[name])
        assert (kind, got.tolist()) == want, name


@pytest.mark.parametrize("kind", ["float16", "float32", "float64"])
def test_the_gradients_of_roots_are_surds_own(tmp_path, kind):
    """y * y would overflow here."""
    big = float(np.finfo(kind).max) ** 0.55
    y, dy = np.array([big, 2], kind), np.array([big**-1.25, 3], kind)
    graph = placeholder("y", None, kind) + placeholder("dy", None, kind)
    graph += node("a", "SqrtGrad", "y", "dy") + node("b", "RsqrtGrad", "y", "dy")
    outputs = evaluate(tmp_path, graph, {"y": y, "dy": dy})
    y, dy = y.astype(np.float64), dy.astype(np.float64)
    for name, want in {"a": dy / (y + y), "b": dy * y * y * -0.5 * y}.items():
        np.testing.assert_allclose(outputs[name], want.astype(kind), 4 * np.finfo(kind).eps)


def test_an_input_with_a_default_may_be_given(tmp_path):
    graph = X + const("one", 1) + node("keep", "PlaceholderWithDefault", "one")
    graph += node("y", "Mul", "x", "keep")
    assert evaluate(tmp_path, graph, {"x": ROWS})["y"][0, 1] == 4
    assert evaluate(tmp_path, graph, {"x": ROWS, "keep": np.float32(0.5)})["y"][0, 1] == 2


def test_a_shape_without_axes_is_unknown_only_in_old_files(tmp_path):
    graph = placeholder("x", []) + node("y", "Sqrt", "x")
    assert evaluate(tmp_path, graph + field(4, field(1, 21)), {"x": ROWS})["y"][2, 1] == 6
    done = attempt(tmp_path, graph + field(4, field(1, 22)), {"x": ROWS})
    assert "the model takes float32 ()" in done.stderr


def test_random_numbers_have_their_shape_and_distribution(tmp_path):
    graph = const("shape", [100, 50], "int32")
    graph += node("u", "RandomUniform", "shape", dtype=dtype("float64"))
    graph += node("z", "RandomStandardNormal", "shape", dtype=dtype("float32"))
    u, z = evaluate(tmp_path, graph, {}).values()
    assert (u.dtype, u.shape, z.dtype, z.shape) == ("float64", (100, 50), "float32", (100, 50))
    np.testing.assert_allclose([u.min(), u.max(), z.mean(), z.std()], [0, 1, 0, 1], atol=0.05)


def test_missing_operators_come_in_one_message_and_only_if_needed(tmp_path):
    graph = X + node("a", "Lgamma", "x") + node("b", "Svd", "a") + node("c", "Lgamma", "b:2")
    graph += node("y", "Sqrt", "x")
    done = attempt(tmp_path, graph, {"x": ROWS})
    assert "2 TensorFlow operators that surd lacks: Lgamma, Svd\n" in done.stderr
    assert evaluate(tmp_path, graph, {"x": ROWS}, "--outputs", "y")["y"][2, 1] == 6


WINDOW = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 1, 1]}
IMAGE = const("image", np.ones((1, 2, 2, 1)))
FAULTS = {
    "The graph is not frozen": node("v", "VarHandleOp") + node("y", "ReadVariableOp", "v"),
    "StatefulPartitionedCall. The graph is not": node("y", "StatefulPartitionedCall", "x"),
    "lacks: Merge, NextIteration": node("m", "Merge", "x", "n")
    + node("n", "NextIteration", "m")
    + node("y", "Neg", "m"),
    "has a cycle: node 'b' (Neg) uses 'a'": node("a", "Neg", "b") + node("b", "Neg", "a"),
    "has a cycle: node 'b' (NoOp) uses 'a'": node("a", "Neg", "x", "^b") + node("b", "NoOp", "^a"),
    "node 'y' (Neg) uses 'z', which nothing gives": node("y", "Neg", "z"),
    "node 'y' (Neg) uses 'gone', which nothing": node("y", "Neg", "x", "^gone"),
    "node 'y' (Neg) uses 'x:1', which nothing": node("y", "Neg", "x:1"),
    "node 'y' (Neg): its input 1 comes after a control": node("y", "Neg", "^x", "x"),
    "two nodes are called 'x'": node("x", "NoOp"),
    "node number 2 has no name": node("", "Neg", "x"),
    "node 'y' (Mul): its input 1 is missing": node("y", "Mul", "x"),
    "node 'y' (Neg): it has 2 inputs": node("y", "Neg", "x", "x"),
    "node 'y' (Mul): 'x' is float32, but 'c' is float64": const("c", 2, "float64")
    + node("y", "Mul", "x", "c"),
    "node 'y' (MatMul): matmul: ": node("y", "MatMul", "x", "x"),
    "'transpose_a' is of the wrong kind": node("y", "MatMul", "x", "x", transpose_a="yes"),
    "node 'y' (Unpack): it must have 1 to 65536 results": node("y", "Unpack", "x", num=-1),
    "node 'y' (Unpack): reshape: cannot": node("y", "Unpack", "x", num=2),
    "node 'y' (Slice): reshape: cannot": const("at", [2, 2], "int32")
    + node("y", "Slice", "x", "at", "at"),
    "'padding' is missing": IMAGE + node("y", "MaxPool", "image", **WINDOW),
    "its strides must be 4 positive": IMAGE + node("y", "Conv2D", "image", "image", strides=[1]),
    "Truncate is not supported": node("y", "Cast", "x", DstT=dtype("bfloat16"), Truncate=True),
    "the bad_indices_policy 'IGNORE' is not": const("at", [-1], "int32")
    + node("y", "GatherNd", "x", "at", bad_indices_policy="IGNORE"),
    "node 'c' (Const): it has no value": node("c", "Const"),
    "it has 3 bytes, but float32 (2,) takes 8": const_of("c", "float32", [2], field(4, b"abc")),
    "it lists 2 elements, but has the shape ()": const_of("c", "int32", [], field(7, b"\1\2")),
    "node 'c' (Const): its value: ": const_of("c", "int32", [-3], b""),
    "node 'c' (Const): it holds strings": const_of("c", "string", [], b"") + node("y", "Neg", "c"),
    "truncated or damaged": node("y", "Neg", "x")[:-2],
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(tmp_path, message):
    done = attempt(tmp_path, X + FAULTS[message], {"x": ROWS})
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (field(1, 1) + field(2, field(1, field(4, "serve")) + field(2, X)), "it is a SavedModel"),
        (b'node {\n  name: "x"\n}\n', "as_text=False"),
    ],
)
def test_other_files_of_tensorflow_get_a_hint(tmp_path, contents, message):
    assert message in attempt(tmp_path, contents, {}).stderr
