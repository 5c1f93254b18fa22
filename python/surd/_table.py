"""Reads the library's table of operators. write_stub.py uses this too, so it imports no more."""

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

# NumPy's and PyTorch's spellings, as the text language has them.
OTHER_NAMES = {
    **{"absolute": "abs", "amax": "max", "amin": "min", "concatenate": "concat", "divide": "div"},
    **{"floor_divide": "floor_div", "multiply": "mul", "negative": "neg", "power": "pow"},
    **{"permute_dims": "transpose", "remainder": "mod", "subtract": "sub", "true_divide": "div"},
    **{f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **{"cat": "concat", "clamp": "clip", "rint": "round", "topk": "top_k"},
    **{"unsqueeze": "expand_dims", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"},
}


class Operator(NamedTuple):
    name: str
    parameters: tuple[tuple[str, str], ...]  # each name, and its default as Python source or ""
    summary: str
    results: int  # 0 for a tuple whose length the arguments decide


class _Info(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("signature", ctypes.c_char_p),
        ("summary", ctypes.c_char_p),
        ("results", ctypes.c_size_t),
    )


def operators(op_at: Any) -> Iterator[Operator]:
    """All of them, given the C function surd_op_at."""
    op_at.restype, op_at.argtypes = ctypes.POINTER(_Info), (ctypes.c_size_t,)
    index = 0
    while found := op_at(index):
        info = found.contents
        parts = (part.partition("=") for part in info.signature.decode().split(", "))
        parameters = tuple((name, default) for name, _, default in parts if name)
        yield Operator(info.name.decode(), parameters, info.summary.decode(), info.results)
        index += 1
