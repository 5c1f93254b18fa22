"""What ONNX's operator schemas say, and its node tests do not try."""

import numpy as np
import pytest
from numpy import float16, float32, int32, int64
from onnx_command import outputs
from onnx_writer import field, model, node, port

FOUR = float32([0, 1, 2, 3])
EIGHT = np.arange(8, dtype=float32).reshape(1, 1, 2, 4)


def result(op, opset, x, *constants, is_dynamic=False, **attributes):
    weights = {f"c{i}": constant for i, constant in enumerate(constants)}
    shape = [f"n{axis}" for axis in range(x.ndim)] if is_dynamic else x.shape
    nodes = [node(op, " ".join(["x", *weights]), "y", **attributes)]
    return outputs(model(nodes, "y", [port("x", str(x.dtype), *shape)], weights, opset=opset), x=x)[
        "y"
    ]


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [(-9, -9, -2, [0]), (-9, 0, -1, []), (-3, -(2**63), -1, [1, 0]), (9, -9, -2, [3, 1])],
)
def test_a_backward_slice_starts_inside(start, end, step, expected, is_dynamic):
    bounds = int64([[start], [end], [0], [step]])
    assert result("Slice", 13, FOUR, *bounds, is_dynamic=is_dynamic).tolist() == expected


@pytest.mark.parametrize(("opset", "expected"), [(9, [0, 0, 0]), (11, [0, 0, 1])])
def test_one_hot_counts_from_the_end_since_opset_11(opset, expected):
    assert result("OneHot", opset, int64([-1]), int64(3), float32([0, 1])).tolist() == [expected]


def test_resize_of_opset_10_rounds_up_where_it_shrinks():
    got = result("Resize", 10, EIGHT, float32([1, 1, 1.5, 0.6]))
    assert got[0, 0].tolist() == [[0, 2], [0, 2], [4, 6]]


def test_resize_maps_as_tensorflow_does():
    mapping = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    got = result("Resize", 11, EIGHT, float32([]), float32([1, 1, 1, 0.5]), **mapping)
    assert got[0, 0].tolist() == [[1, 3], [5, 7]]


@pytest.mark.parametrize(("kind", "odd"), [(float16, 2**11 + 1), (float32, 2**24 + 1)])
def test_a_large_whole_exponent_stays_odd(kind, odd):
    got = result("Pow", 15, kind([-1, -2, -0.5]), int64(odd))
    np.testing.assert_array_equal(got, kind([-1, -np.inf, 0]), strict=True)


def test_fractions_in_attributes_apply_to_integers():
    shrunk = result("Shrink", 9, int32([-3, -1, 3]), lambd=1.5, bias=1.5)
    np.testing.assert_array_equal(shrunk, int32([-1, 0, 1]), strict=True)
    product = result(
        "Gemm", 13, int32([[2, 3]]), int32([[1], [2]]), int32([4]), alpha=0.5, beta=1.5
    )
    np.testing.assert_array_equal(product, int32([[10]]), strict=True)


def test_batch_norm_of_a_vector_and_of_each_element():
    gain, bias, mean, variance = float32([[2], [1], [1], [4]])
    got = result("BatchNormalization", 15, FOUR, gain, bias, mean, variance, epsilon=0.0)
    assert got.tolist() == [0, 1, 2, 3]
    x, ones = EIGHT.reshape(2, 2, 2), np.ones((2, 2), float32)
    got = result("BatchNormalization", 7, x, ones, ones, x[0], 4 * ones, epsilon=0.0, spatial=0)
    assert got.tolist() == [[[1, 1], [1, 1]], [[3, 3], [3, 3]]]


def test_the_highest_of_several_opsets_counts():
    x = np.zeros((1, 2, 4), float32)
    content = model([node("Softmax", "x", "y")], "y", [port("x", "float32", *x.shape)], opset=13)
    content += field(8, field(1, "ai.onnx") + field(2, 11))
    assert (outputs(content, x=x)["y"] == 0.25).all()
