"""The library's objects, lists and texts, as training, fitting and files use them."""

import codecs
import ctypes
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_char_p, c_void_p
from itertools import count, takewhile
from typing import Any

from surd import _native
from surd._arrays import Array, as_result, device_put
from surd._errors import (
    ArgumentError,
    DTypeError,
    FileError,
    FormatError,
    MissingFileError,
    located,
)
from surd._function import Options
from surd._library import checked, declare, encode

FilePath = str | os.PathLike[str]
Patterns = str | Iterable[str]

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_tensor_retain = declare("tensor_retain", c_void_p, c_void_p)


class Handle:
    """Owns a pointer, and stands for it in calls. NULL raises the library's error."""

    def __init__(self, pointer: int | None, free: Callable[[Any], None]) -> None:
        self.address = checked(pointer)
        self._as_parameter_, self._free = c_void_p(self.address), free

    def __del__(self) -> None:
        if hasattr(self, "_free"):
            self._free(self)


class Sized(ctypes.Structure):
    """An option struct, whose first field is its size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


def listed(name_at: Callable[[Any, int], bytes | None], owner: Any) -> list[str]:
    """All the names that a function gives by index."""
    found = takewhile(lambda name: name is not None, (name_at(owner, i) for i in count()))
    return [name.decode(errors="replace") for name in found if name is not None]


def texts(items: Iterable[str]) -> "ctypes.Array[c_char_p]":
    """An array of strings, with NULL after the last."""
    encoded = [encode(item) for item in items]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def text_pairs(pairs: Mapping[str, str] | None) -> "ctypes.Array[c_char_p]":
    items = [text for pair in (pairs or {}).items() for text in pair]
    if not all(isinstance(item, str) for item in items):
        raise located(DTypeError, f"expected a dict of strings, not {pairs!r}")
    return texts(items)


def encode_patterns(patterns: Patterns | None) -> bytes | None:
    joined = patterns if isinstance(patterns, str) else ",".join(patterns or ())
    return encode(joined) if joined else None


def encode_path(path: FilePath) -> bytes:
    encode(os.fsdecode(path))  # which refuses a null character
    return os.fsencode(path)


def whole(name: str, number: Any, least: int = 0, most: int = (1 << 63) - 1) -> int:
    """Checks an integer, since ctypes would wrap it."""
    if not hasattr(number, "__index__") or not least <= number <= most:
        raise located(ArgumentError, f"{name} takes a whole number from {least}, not {number!r}")
    return int(number)


def compile_options(caller: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of jit's options that say where and how a program runs."""
    others = {"static_argnums", "static_argnames", "training", "group"}
    if unknown := options.keys() - (Options.__optional_keys__ - others):
        raise TypeError(f"{caller} has no option {unknown.pop()!r}")
    return {name: value for name, value in options.items() if value is not None}


def warn(message: str) -> None:
    """A UserWarning, at the user's line."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    own = takewhile(lambda frame: frame.f_globals.get("__package__") == "surd", frames)
    warnings.warn(message, stacklevel=len(list(own)) + 1)


def borrowed(tensor: int) -> Array:
    return _native.adopt(_tensor_retain(tensor))


def host_copy(tensor: Array) -> Any:
    """The elements in memory of their own: an ndarray, unless NumPy lacks the dtype."""
    if tensor.device != "cpu":
        return as_result(device_put(tensor, "cpu"))
    return as_result(_native.from_capsule(tensor.__dlpack__(copy=True)))


def read_program(program: FilePath) -> tuple[str, str | None]:
    """The text of a program, and the name of its file if it is in one."""
    if isinstance(program, str) and ("\n" in program or not program.endswith(".surd")):
        return program, None
    name = os.fsdecode(program)
    try:
        with open(program, "rb") as file:  # noqa: PTH123
            content = file.read()
        return content.decode("utf-16" if content[:2] in _UTF16_MARKS else "utf-8-sig"), name
    except UnicodeDecodeError:
        raise located(FormatError, f"{name}: it is neither UTF-8 nor UTF-16") from None
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise located(kind, f"{name}: cannot open: {error.strerror}") from None
