"""Arrays in files, through libsurd-io, which a build may lack."""

import ctypes
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from surd import _native
from surd._arrays import Array, as_result, as_tensor
from surd._errors import ArgumentError, BadNameError, UnavailableError, located
from surd._handles import FilePath, Handle, encode_path, host_copy, listed, text_pairs, texts, warn
from surd._library import check, encode, pointers

FOLDER = Path(_native.__file__).parent


@functools.cache
def absence() -> str | None:
    """Why this build reads and writes no files, and what to install; None if it does."""
    note = FOLDER / "io_absence.txt"
    return note.read_text() if note.exists() else None


@functools.cache
def library() -> ctypes.CDLL:
    if why := absence():
        raise located(UnavailableError, why)
    apart = FOLDER / "libsurd-io.so"  # in a wheel it is a part of the one library
    return ctypes.CDLL(str(apart) if apart.exists() else _native.__file__)


def declare(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """The C function surd_`name`, which is looked for when it is first called."""

    @functools.cache
    def found() -> Any:
        function = library()[f"surd_{name}"]
        function.restype, function.argtypes = result, parameters
        return function

    def call(*arguments: Any) -> Any:
        return found()(*arguments)

    return call


_P, _N = c_void_p, c_size_t
_open = declare("archive_open", _P, c_char_p)
_free = declare("archive_free", None, _P)
_name = declare("archive_name", c_char_p, _P, _N)
_has = declare("archive_has", c_bool, _P, c_char_p)
_read = declare("archive_read", _P, _P, c_char_p)
_read_together = declare("archive_read_together", c_int, _P, _N, _P, _P)
_dropped_rows = declare("archive_dropped_rows", c_int64, _P)
_metadata = declare("archive_metadata", c_char_p, _P, c_char_p)
_metadata_key = declare("archive_metadata_key", c_char_p, _P, _N)
_save_npy = declare("save_npy", c_int, c_char_p, _P)
_save_npz = declare("save_npz", c_int, c_char_p, _N, _P, _P)
_save_safetensors = declare("save_safetensors", c_int, c_char_p, _N, _P, _P, _P)


class Archive(Handle):
    """An open file of arrays."""

    def __init__(self, path: FilePath) -> None:
        super().__init__(_open(encode_path(path)), _free)
        self.names = listed(_name, self)

    def has(self, name: object) -> bool:
        return bool(_has(self, encode(str(name))))

    def read(self, name: str | None) -> Array:
        return _native.adopt(_read(self, None if name is None else encode(name)) or 0)

    def read_together(self, names: Sequence[str]) -> dict[str, Array]:
        found = pointers([None] * len(names))
        check(_read_together(self, len(names), texts(names), found) if names else 0)
        return {name: _native.adopt(tensor) for name, tensor in zip(names, found, strict=True)}

    def dropped_rows(self) -> int:
        return int(_dropped_rows(self))

    def metadata(self) -> dict[str, str]:
        return {key: _metadata(self, encode(key)).decode() for key in listed(_metadata_key, self)}


def load(path: FilePath, name: str | Sequence[str] | None = None, *, mmap: bool = False) -> Any:
    """Reads .npy, .npz, safetensors, IDX or a table such as CSV, plain or inside gzip.

    The result is a dict by name, or an array if the file has no names or `name` is one string.
    A table's rows that lack a cell are dropped, with a warning.

    Args:
        name: Picks arrays, or columns as in "x", "-1" or "pixel0:pixel783".
        mmap: Large arrays are mapped, not copied. The file must then not be rewritten in place.
    """
    return _arrays_in(Archive(path), path, name, as_result if mmap else host_copy)


def _arrays_in(
    archive: Archive,
    path: FilePath,
    name: str | Sequence[str] | None,
    convert: Callable[[Array], Any],
) -> Any:
    if isinstance(name, str) or (name is None and not archive.names):
        result = convert(archive.read(name))
    else:
        tensors = archive.read_together(archive.names if name is None else list(name))
        result = {key: convert(tensors.pop(key)) for key in list(tensors)}
    if dropped := archive.dropped_rows():
        warn(f"{path}: rows dropped for a missing cell: {dropped}")
    return result


def load_named(weights: FilePath | Mapping[str, Any]) -> tuple[Mapping[str, Any], dict[str, str]]:
    """Weights by name, and the metadata of their file."""
    if isinstance(weights, Mapping):
        return weights, {}
    archive = Archive(weights)
    named = _arrays_in(archive, weights, None, as_result)
    if not isinstance(named, Mapping):
        raise located(BadNameError, f"{weights} holds one array, which has no name")
    return named, archive.metadata()


def load_metadata(path: FilePath) -> dict[str, str]:
    """The text that a safetensors file, such as a checkpoint, keeps beside its arrays."""
    return Archive(path).metadata()


def save(path: FilePath, arrays: Any, *, metadata: Mapping[str, str] | None = None) -> None:
    """Writes an array to .npy, or a dict of arrays to .npz or .safetensors.

    A file that exists is replaced, but only once the new one is whole and on disk. Only safetensors
    keeps `metadata`.
    """
    kind = Path(os.fsdecode(path)).suffix.lower()
    is_named = isinstance(arrays, Mapping) and all(isinstance(name, str) for name in arrays)
    if metadata and kind != ".safetensors":
        raise located(ArgumentError, "only a .safetensors file keeps metadata")
    if kind == ".npy" and not isinstance(arrays, Mapping):
        tensor = as_tensor(arrays)
        return check(_save_npy(encode_path(path), tensor._address()))
    if not is_named or kind not in (".npz", ".safetensors"):
        raise located(
            ArgumentError,
            f"{path}: save writes an array to .npy, and a dict by name to .npz or .safetensors",
        )
    tensors = [as_tensor(array) for array in arrays.values()]
    addresses = pointers([tensor._address() for tensor in tensors])
    listing = (encode_path(path), len(tensors), texts(arrays), addresses)
    if kind == ".npz":
        return check(_save_npz(*listing))
    return check(_save_safetensors(*listing, text_pairs(metadata)))
