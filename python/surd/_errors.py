"""An exception for each of the library's statuses. Each is also the builtin that fits it."""

import errno
import os
import re
import sys
from types import FrameType
from typing import Any

import numpy as np

__all__ = [
    "ArgumentError",
    "BadIndexError",
    "BadNameError",
    "DTypeError",
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "InternalError",
    "LeakedValueError",
    "LimitError",
    "MissingFileError",
    "NoSolutionError",
    "NotFiniteError",
    "OutOfMemoryError",
    "ParseError",
    "PeerError",
    "ShapeError",
    "TracedValueError",
    "UnavailableError",
]


class Error(Exception):
    """Any failure in surd. The message starts with the file and line that caused it."""


class ArgumentError(Error, ValueError):
    """An argument or an option that is out of range, or does not fit the others."""


class ShapeError(Error, ValueError):
    """Shapes or axes that do not fit."""


class DTypeError(Error, TypeError):
    """A dtype, or a kind of argument, that the operation does not take."""


class BadNameError(Error, LookupError):
    """An unknown, repeated or unbound name."""


class ParseError(Error, ValueError):
    """Text that is not a program, a formula or a shape."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""


class DeviceError(Error, RuntimeError):
    """A device that is missing, or has failed."""


class FileError(Error, OSError):
    """The system refused to read or write."""


class MissingFileError(FileError, FileNotFoundError):
    """A file, or its folder, does not exist."""


class FormatError(Error, ValueError):
    """A damaged or unsupported file."""


class LimitError(Error, ValueError):
    """Something larger than surd allows."""


class InternalError(Error, RuntimeError):
    """A bug in surd."""


class BadIndexError(Error, IndexError):
    """An array holds an index that is out of range."""


class NotFiniteError(Error, FloatingPointError):
    """A computation that needs finite numbers met NaN or infinity."""

    solution: Any = None  # a solver's start


class NoSolutionError(Error, RuntimeError):
    """A solver did not converge. `solution` has the best point that it found."""

    solution: Any = None


class UnavailableError(Error, ImportError, RuntimeError):
    """An optional part was not built, or is not installed."""


class PeerError(Error, ConnectionError):
    """Another rank failed or disagrees, or cannot be reached."""


class TracedValueError(Error, TypeError):
    """Python needed the elements of a traced value, which has none yet."""


class LeakedValueError(Error, RuntimeError):
    """A traced value was used outside the call that traced it."""


_IN_ORDER_OF_STATUS = (
    *(ArgumentError, ShapeError, DTypeError, BadNameError, ParseError, OutOfMemoryError),
    *(DeviceError, FileError, FormatError, LimitError, InternalError, BadIndexError),
    *(NotFiniteError, NoSolutionError, UnavailableError, PeerError),
)
_BY_STATUS: dict[int, type[Error]] = dict(enumerate(_IN_ORDER_OF_STATUS, start=1))
_NOT_THE_USERS = tuple(file.rpartition(os.sep)[0] + os.sep for file in (__file__, np.__file__))
_LONGEST_PLACE = 200
traced_places: set[str] = set()  # all that a graph has been told of


def user_place() -> str:
    """The innermost line of the stack that is neither in surd nor in NumPy: "model.py:12"."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    file = frame.f_code.co_filename.encode(errors="backslashreplace")[-_LONGEST_PLACE:]
    return f"{file.decode(errors='ignore')}:{frame.f_lineno}"


def located(kind: type[Error], message: str) -> Error:
    """An exception whose message starts with the user's line."""
    return kind(f"{user_place()}: {message}")


def from_status(status: int, text: bytes) -> Error:
    """The exception for a failure in the library."""
    kind, message = _BY_STATUS.get(status, Error), text.decode(errors="replace")
    if kind is FileError and f": {os.strerror(errno.ENOENT)}" in message:
        kind = MissingFileError
    # An error in a run already has the line that built the node.
    place = re.match(r"(.*?:\d+): ", message)
    return kind(message) if place and place[1] in traced_places else located(kind, message)
