"""libsurd through ctypes, for the calls that are not hot. Pointers are plain integers."""

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from surd import _native
from surd._errors import ArgumentError, DTypeError, Error, from_status, located

# The extension links the library, so this finds the very copy that it uses.
_QUICK = ctypes.PyDLL(_native.__file__)
_SLOW = ctypes.CDLL(_native.__file__)


def declare(name: str, result: Any, *parameters: Any, slow: bool = False) -> Any:
    """The C function surd_`name`. A slow one releases the GIL."""
    function = (_SLOW if slow else _QUICK)[f"surd_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


_last_status = declare("last_status", c_int)
_last_error = declare("last_error", c_char_p)
_device_find = declare("device_find", c_int, c_char_p, c_void_p, slow=True)
version = declare("version", c_char_p)


def last_error() -> Error:
    """The exception for this thread's latest failure."""
    return from_status(_last_status(), _last_error())


def check(status: int) -> None:
    if status:
        raise last_error()


def checked(pointer: int | None) -> int:
    if not pointer:
        raise last_error()
    return pointer


def encode(text: str) -> bytes:
    if "\0" in text:
        raise located(ArgumentError, f"{text!r} holds a null character")
    return text.encode(errors="backslashreplace")


def pointers(items: Sequence[int | None]) -> "ctypes.Array[c_void_p]":
    return (c_void_p * len(items))(*items)


def extents(shape: Sequence[int]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(shape))(*shape)


def find_device(name: str) -> int:
    """The surd_device called "cpu", "cuda" or "cuda:N"."""
    if not isinstance(name, str):
        raise located(DTypeError, f'a device is a name such as "cpu" or "cuda:0", not {name!r}')
    device = c_void_p()
    check(_device_find(encode(name), ctypes.byref(device)))
    return checked(device.value)


class COptions(ctypes.Structure):
    """surd_options. The library gives any later field its default."""

    _fields_ = (
        ("size", c_size_t),
        ("device", c_void_p),
        ("threads", c_int),
        ("plan_cache", c_int),
        ("ieee_gradients", c_int),
        ("no_fusion", c_int),
        ("tf32", c_int),
        ("no_replay", c_int),
        ("no_jit", c_int),
        ("onednn", c_int),
        ("training", c_int),
        ("group", c_void_p),
    )
