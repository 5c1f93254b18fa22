"""Runs a program in the text language on NumPy arrays, through libsurd.so and nothing else."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = POINTER(c_int64)

# The result, then the parameters.
SIGNATURES: dict[str, list[Any]] = {
    "last_error": [c_char_p],
    "dtype_name": [c_char_p, c_int],
    "dtype_from_name": [c_int, c_char_p, c_void_p],
    "device_find": [c_int, c_char_p, c_void_p],
    "device_description": [c_char_p, c_void_p],
    "stream_new": [c_int, c_void_p, c_void_p],
    "stream_synchronize": [c_int, c_void_p],
    "tensor_new": [c_void_p, c_void_p, c_int, c_int, Shape],
    "tensor_free": [None, c_void_p],
    "tensor_dtype": [c_int, c_void_p],
    "tensor_rank": [c_int, c_void_p],
    "tensor_shape": [Shape, c_void_p],
    "tensor_write": [c_int, c_void_p, c_void_p, c_size_t],
    "tensor_read": [c_int, c_void_p, c_void_p, c_size_t],
    "graph_new": [c_void_p],
    "graph_free": [None, c_void_p],
    "input_sized": [c_void_p, c_void_p, c_char_p, c_int, c_int, Shape],
    "parse": [c_int, c_void_p, c_char_p, c_void_p],
    "compile": [c_void_p, c_void_p, c_void_p],
    "program_free": [None, c_void_p],
    "program_output": [c_char_p, c_void_p, c_size_t],
    "run_new": [c_void_p, c_void_p],
    "run_free": [None, c_void_p],
    "bind": [c_int, c_void_p, c_char_p, c_void_p],
    "execute": [c_int, c_void_p, c_void_p],
    "result": [c_void_p, c_void_p, c_char_p],
}


class SurdError(Exception):
    pass


class Options(ctypes.Structure):
    """As much of surd_options as is needed; its size says so."""

    _fields_ = (("size", c_size_t), ("device", c_void_p))


class Device:
    """The library, one of its devices, and a stream on that."""

    def __init__(self, library: Path, name: str) -> None:
        self.c = ctypes.CDLL(str(library.resolve()))
        for function, (result, *parameters) in SIGNATURES.items():
            found = getattr(self.c, f"surd_{function}")
            found.restype, found.argtypes = result, parameters
        self.handle, self.stream = c_void_p(), c_void_p()
        self.check(self.c.surd_device_find(name.encode(), byref(self.handle)))
        self.check(self.c.surd_stream_new(self.handle, byref(self.stream)))
        self.description: str = self.c.surd_device_description(self.handle).decode()

    def check(self, failed: object) -> None:
        if failed:
            raise SurdError(self.c.surd_last_error().decode())

    def synchronize(self) -> None:
        self.check(self.c.surd_stream_synchronize(self.stream))

    def describe(self, array: Array) -> tuple[c_int, int, Any]:
        """The dtype, rank and shape, as the library takes them."""
        dtype = c_int()
        self.check(self.c.surd_dtype_from_name(array.dtype.name.encode(), byref(dtype)))
        return dtype, array.ndim, (c_int64 * array.ndim)(*array.shape)


class Run:
    """A program that is bound to copies of its inputs. Close it to free them."""

    def __init__(self, device: Device, text: str, inputs: dict[str, Array]) -> None:
        self.device, c = device, device.c
        graph = c.surd_graph_new()
        for name, array in inputs.items():
            c.surd_input_sized(graph, name.encode(), *device.describe(array))
        c.surd_parse(graph, text.encode(), None)
        program = c.surd_compile(graph, byref(Options(ctypes.sizeof(Options), device.handle)))
        c.surd_graph_free(graph)
        device.check(not program)
        self.outputs: list[bytes] = []
        while output := c.surd_program_output(program, len(self.outputs)):
            self.outputs.append(output)
        self.handle = c.surd_run_new(program)
        c.surd_program_free(program)
        for name, array in inputs.items():
            dense = array if array.flags.c_contiguous else array.copy()
            tensor = c.surd_tensor_new(device.handle, *device.describe(array))
            failed = c.surd_tensor_write(tensor, dense.ctypes.data, dense.nbytes)
            failed = failed or c.surd_bind(self.handle, name.encode(), tensor)
            c.surd_tensor_free(tensor)
            device.check(failed)

    def queue(self) -> None:
        self.device.check(self.device.c.surd_execute(self.handle, self.device.stream))

    def results(self) -> dict[str, Array]:
        c, results = self.device.c, {}
        for name in self.outputs:
            tensor = c.surd_result(self.handle, name)
            self.device.check(not tensor)
            shape = c.surd_tensor_shape(tensor)[: c.surd_tensor_rank(tensor)]
            array = np.empty(shape, c.surd_dtype_name(c.surd_tensor_dtype(tensor)).decode())
            self.device.check(c.surd_tensor_read(tensor, array.ctypes.data, array.nbytes))
            results[name.decode()] = array
        return results

    def close(self) -> None:
        self.device.c.surd_run_free(self.handle)
