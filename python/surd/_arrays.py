"""Arrays whose elements exist: NumPy's, other libraries' through DLPack, and surd.Array."""

from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surd import _native
from surd._dtypes import BFLOAT16, CODES, NAMES, code_of, numpy_dtype, shown_dtype
from surd._errors import DTypeError, ShapeError, UnavailableError, located
from surd._library import check, declare, extents, find_device
from surd._operand import Operand

MAX_RANK = 8
_DL_CPU, _DL_CUDA, _DL_CUDA_MANAGED = 1, 2, 13
_DL_READ_ONLY, _DL_IS_COPIED = 1, 2
_DL_VERSION = (1, 0)
_LEGACY_STREAM = 1

_tensor_new = declare("tensor_new", c_void_p, c_void_p, c_int, c_int, c_void_p, slow=True)
_tensor_copy = declare("tensor_copy", c_int, c_void_p, c_void_p, c_void_p, slow=True)
_device_at = declare("device_at", c_void_p, c_size_t, slow=True)
_device_name = declare("device_name", c_char_p, c_void_p)


class Array(_native.Tensor, Operand):
    """An array that NumPy cannot hold: one on a GPU, or of bfloat16 without ml_dtypes.

    It has the operators of a traced value, which run at once. np.asarray brings it to the host,
    and torch.from_dlpack and jax.numpy.from_dlpack share its memory.
    """

    __slots__ = ()
    __hash__ = None
    __eq__, __ne__ = Operand.__eq__, Operand.__ne__

    @property
    def shape(self) -> tuple[int, ...]:
        return self._describe()[1]

    @property
    def dtype(self) -> Any:
        """NumPy's dtype; for bfloat16 without ml_dtypes, its name."""
        return shown_dtype(self._describe()[0])

    @property
    def device(self) -> str:
        """As in "cpu" or "cuda:0"."""
        return self._describe()[2]

    def _readable(self) -> NDArray[Any]:
        return np.asarray(self.astype("float32") if isinstance(self.dtype, str) else self)

    def __repr__(self) -> str:
        elements = np.array2string(self._readable(), separator=", ", prefix="Array(")
        return f"Array({elements}, dtype={self.dtype}, device={self.device!r})"

    def __format__(self, specification: str) -> str:
        return format(self._readable(), specification) if specification else repr(self)

    def __bool__(self) -> bool:
        return bool(self._readable())

    def __int__(self) -> int:
        return int(self._readable())

    def __float__(self) -> float:
        return float(self._readable())

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._readable().item()

    def tolist(self) -> Any:
        """The elements, as nested lists of Python numbers."""
        return self._readable().tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        own = numpy_dtype(self._describe()[0])
        if own is None:
            raise located(UnavailableError, "NumPy needs the package ml_dtypes to hold bfloat16")
        if self.device == "cpu":
            shared = host_bits(self).view(own)
            shared.flags.writeable = False  # the memory may be read-only, or JAX's
            return np.array(shared, dtype, copy=copy)
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot come to NumPy without a copy")
        return np.asarray(host_bits(self).view(own), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return device_put, (np.asarray(self), self.device)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, number = self.device.partition(":")
        return (_DL_CPU if kind == "cpu" else _DL_CUDA), int(number or 0)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # A call returns when its work is done, so no stream has to wait.
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if moves and (copy is False or tuple(dl_device or ()) != (_DL_CPU, 0)):
            raise BufferError(f"the array is on {self.device}; move it with surd.device_put")
        given = _copy(self, "cpu" if moves else self.device) if moves or copy else self
        if max_version is None or max_version[0] < _DL_VERSION[0]:
            return given._legacy_capsule()
        if given is not self:
            return given._capsule(_DL_IS_COPIED)
        return self._capsule(_DL_READ_ONLY if self.device == "cpu" else 0)  # as in __array__


class _HostMemory:
    """Lends an Array's memory to NumPy, which keeps this object as the ndarray's base."""

    def __init__(self, array: Array) -> None:
        code, shape, _, address, strides = array._describe()
        size = 2 if code == BFLOAT16 else np.dtype(NAMES[code]).itemsize
        self.array = array
        self.__array_interface__ = {
            "version": 3,
            "typestr": np.dtype(f"u{size}").str,
            "shape": shape,
            "strides": tuple(stride * size for stride in strides),
            "data": (address or size, False),  # NumPy refuses NULL, even with no elements
        }


def host_bits(array: Array) -> NDArray[Any]:
    """The elements as unsigned integers: a view on the CPU, and else a copy."""
    return np.asarray(_HostMemory(array if array.device == "cpu" else _copy(array, "cpu")))


def _copy(array: Array, device: str) -> Array:
    code, shape, *_ = array._describe()
    made = _tensor_new(find_device(device), code, len(shape), extents(shape))
    copy = _native.adopt(made or 0)
    check(_tensor_copy(copy._address(), array._address(), None))
    return copy


def from_dlpack(array: Any) -> Array:
    """An Array that shares the memory of another library's, such as PyTorch's or JAX's."""
    if isinstance(array, np.ndarray):
        return as_tensor(array)
    if not hasattr(array, "__dlpack__"):
        raise located(DTypeError, f"from_dlpack: a {type(array).__name__} has no __dlpack__")
    if getattr(array, "requires_grad", False):
        array = array.detach()
    if hasattr(array, "resolve_neg"):  # PyTorch would leave out a negation that it has put off
        array = array.resolve_neg()
    on_gpu = array.__dlpack_device__()[0] in (_DL_CUDA, _DL_CUDA_MANAGED)
    # surd's work comes after what is on that stream.
    order = {"stream": _LEGACY_STREAM} if on_gpu else {}
    try:
        capsule = array.__dlpack__(max_version=_DL_VERSION, **order)
    except TypeError:  # a library from before DLPack 1
        capsule = array.__dlpack__(**order)
    return _native.from_capsule(capsule)


def is_array(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "__array__") or hasattr(kind, "__dlpack__")


def bindable(value: Any) -> NDArray[Any] | Array:
    """`value` as something that a program can read. It is copied only if it has to be."""
    if isinstance(value, Array):
        return value
    if not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__dlpack__"):
        return from_dlpack(value)
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise located(DTypeError, "surd would ignore a masked array's mask; use its .filled()")
    array = np.asarray(value)
    if array.ndim > MAX_RANK:
        raise located(ShapeError, f"the shape {array.shape} has more than {MAX_RANK} axes")
    dtype = array.dtype if array.dtype in CODES else numpy_dtype(code_of(array.dtype))
    if _native.can_bind(array):
        return array
    return np.array(array.view(np.uint8) if dtype == np.bool_ else array, dtype, order="C")


def as_tensor(value: Any) -> Array:
    """An Array over the memory of any array. `._address()` gives its surd_tensor."""
    array = bindable(value)
    return array if isinstance(array, Array) else _native.wrap(array)


def as_result(array: Array) -> Any:
    """What users get for a tensor: an ndarray over its memory, wherever NumPy can hold it."""
    stays = array.device != "cpu" or isinstance(array.dtype, str)
    return array if stays else host_bits(array).view(array.dtype)


def device_put(array: Any, device: str) -> Array:
    """The array on a device, "cpu", "cuda" or "cuda:N". It is copied unless it is there already."""
    tensor = as_tensor(array)
    return tensor if find_device(tensor.device) == find_device(device) else _copy(tensor, device)


def devices() -> list[str]:
    """The names of the devices that can be used here."""
    names: list[str] = []
    while device := _device_at(len(names)):
        names.append(_device_name(device).decode())
    return names
