"""Reads cases.json, and judges a case's result.

A case has inputs, a program, and either the outputs it must give, within a relative tolerance, or
strings that its error must contain. An array is {dtype, shape, data or fill}. Special floats are
the strings "nan", "inf", "-inf", "-0" and "+0"; a plain 0 stands for either zero.
"""

import json
import math
from pathlib import Path

import numpy as np

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def written_elements(spec):
    return spec["data"] if "data" in spec else [spec["fill"]] * math.prod(spec["shape"])


def to_array(spec):
    if "fill" in spec:
        one = {"dtype": spec["dtype"], "shape": [], "data": [spec["fill"]]}
        return np.full(spec["shape"], to_array(one))
    items = [float(item) if isinstance(item, str) else item for item in spec["data"]]
    return np.array(items, spec["dtype"]).reshape(spec["shape"])


def matches(got, written, dtype, rtol):
    if written == "nan":
        return math.isnan(got)
    if isinstance(written, str):
        want = float(written)
        return got == want and math.copysign(1, got) == math.copysign(1, want)
    want = dtype.type(written).item()
    if dtype.kind != "f" or rtol == 0 or want == 0:
        return got == want
    return abs(got - want) <= rtol * abs(want) + float(np.finfo(dtype).smallest_subnormal)


def check_error(case, message):
    assert "error" in case, message
    assert [text for text in case["error"] if text not in message] == [], message


def check_outputs(case, outputs):
    assert "error" not in case, "it should have failed"
    for name, spec in case["expect"].items():
        got = outputs[name]
        described = (name, got.dtype.name, list(got.shape))
        assert described == (name, spec["dtype"], spec["shape"]), described
        pairs = zip(got.ravel().tolist(), written_elements(spec), strict=True)
        for i, (element, written) in enumerate(pairs):
            ok = matches(element, written, got.dtype, case["rtol"])
            assert ok, f"{name}[{i}] is {element}, expected {written}. {case['why']}"
