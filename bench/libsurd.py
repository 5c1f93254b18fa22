"""Runs a program in the text language on NumPy arrays, through libsurd.so and nothing else."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import models
import numpy as np
from workloads import Array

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
    "run_kernels": [c_size_t, c_void_p],
    "run_engine": [c_char_p, c_void_p, c_size_t],
    "bind": [c_int, c_void_p, c_char_p, c_void_p],
    "execute": [c_int, c_void_p, c_void_p],
    "result": [c_void_p, c_void_p, c_char_p],
    "scope_new": [c_void_p, c_void_p],
    "scope_free": [None, c_void_p],
    "scope_parse": [c_int, c_void_p, c_char_p, c_void_p],
    "scope_value": [c_void_p, c_void_p, c_char_p],
    "store_new": [c_void_p, c_void_p, c_uint64],
    "store_free": [None, c_void_p],
    "store_set": [c_int, c_void_p, c_char_p, c_void_p],
    "optimizer_defaults": [c_int, c_void_p, c_char_p],
    "trainer_new": [c_void_p, c_void_p, c_void_p, c_void_p],
    "trainer_free": [None, c_void_p],
    "trainer_bind": [c_int, c_void_p, c_char_p, c_void_p],
    "trainer_step": [c_int, c_void_p],
    "trainer_metric": [c_double, c_void_p, c_char_p],
    "trainer_run": [c_void_p, c_void_p],
}


class SurdError(Exception):
    pass


class Options(ctypes.Structure):
    """surd_options. A test holds the fields to the header."""

    FLAGS = "threads plan_cache ieee_gradients no_fusion tf32 no_replay no_jit onednn training"
    _fields_ = (("size", c_size_t), ("device", c_void_p), *((n, c_int) for n in FLAGS.split()))


class TrainerOptions(ctypes.Structure):
    """surd_trainer_options. Each field is as wide as a pointer."""

    FIELDS = "size optimizer schedule metrics metric_count weight compile"
    _fields_ = tuple((name, c_void_p) for name in FIELDS.split())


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

    def engines(self, run: int) -> list[str]:
        kernels = range(self.c.surd_run_kernels(run))
        return [self.c.surd_run_engine(run, kernel).decode() for kernel in kernels]

    def synchronize(self) -> None:
        self.check(self.c.surd_stream_synchronize(self.stream))


class Tensor:
    """A copy of an array on a device."""

    def __init__(self, device: Device, array: Array) -> None:
        c, dtype = device.c, c_int()
        device.check(c.surd_dtype_from_name(array.dtype.name.encode(), byref(dtype)))
        self.type = dtype, array.ndim, (c_int64 * array.ndim)(*array.shape)
        self.handle = c.surd_tensor_new(device.handle, *self.type)
        weakref.finalize(self, c.surd_tensor_free, self.handle)
        dense = array if array.flags.c_contiguous else array.copy()
        device.check(c.surd_tensor_write(self.handle, dense.ctypes.data, dense.nbytes))


class Run:
    """A program that is bound to its inputs. Close it to free it."""

    def __init__(self, device: Device, text: str, inputs: dict[str, Tensor], **flags: int) -> None:
        self.device, c = device, device.c
        graph = c.surd_graph_new()
        for name, tensor in inputs.items():
            c.surd_input_sized(graph, name.encode(), *tensor.type)
        c.surd_parse(graph, text.encode(), None)
        options = Options(ctypes.sizeof(Options), device.handle, **flags)
        program = c.surd_compile(graph, byref(options))
        c.surd_graph_free(graph)
        device.check(not program)
        self.outputs: list[bytes] = []
        while output := c.surd_program_output(program, len(self.outputs)):
            self.outputs.append(output)
        self.handle = c.surd_run_new(program)
        c.surd_program_free(program)
        for name, tensor in inputs.items():
            device.check(c.surd_bind(self.handle, name.encode(), tensor.handle))

    def queue(self) -> None:
        self.device.check(self.device.c.surd_execute(self.handle, self.device.stream))

    def bare_call(self) -> Callable[[], int]:
        """surd_execute without a stream, and with as little Python around it as can be."""
        return partial(self.device.c["surd_execute"], c_void_p(self.handle), None)

    def engines(self) -> list[str]:
        return self.device.engines(self.handle)

    def results(self) -> list[Array]:
        c, results = self.device.c, []
        for name in self.outputs:
            tensor = c.surd_result(self.handle, name)
            self.device.check(not tensor)
            shape = c.surd_tensor_shape(tensor)[: c.surd_tensor_rank(tensor)]
            array = np.empty(shape, c.surd_dtype_name(c.surd_tensor_dtype(tensor)).decode())
            self.device.check(c.surd_tensor_read(tensor, array.ctypes.data, array.nbytes))
            results.append(array)
        return results

    def close(self) -> None:
        self.device.c.surd_run_free(self.handle)


class Trainer:
    """A model with its weights, and its optimizer at the default settings."""

    def __init__(
        self, device: Device, model: models.Model, batch: dict[str, Tensor], **flags: int
    ) -> None:
        self.device, c = device, device.c
        graph, store = c.surd_graph_new(), c.surd_store_new(device.handle, 0)
        for name, tensor in batch.items():
            c.surd_input_sized(graph, name.encode(), *tensor.type)
        scope = c.surd_scope_new(graph)
        c.surd_scope_parse(scope, model.program().encode(), None)
        for name, array in model.weights().items():
            weight = Tensor(device, array)
            device.check(c.surd_store_set(store, name.encode(), weight.handle))
        optimizer = (c_size_t * 64)()  # ample room for a surd_optimizer, whose size comes first
        optimizer[0] = ctypes.sizeof(optimizer)
        device.check(c.surd_optimizer_defaults(optimizer, model.optimizer.encode()))
        compiling = Options(ctypes.sizeof(Options), device.handle, **flags)
        options = TrainerOptions(ctypes.sizeof(TrainerOptions), ctypes.addressof(optimizer))
        options.compile = ctypes.addressof(compiling)
        self.handle = c.surd_trainer_new(c.surd_scope_value(scope, b"loss"), store, byref(options))
        weakref.finalize(self, c.surd_trainer_free, self.handle)
        c.surd_scope_free(scope)
        c.surd_graph_free(graph)
        c.surd_store_free(store)
        device.check(not self.handle)

    def step(self, x: Tensor, y: Tensor) -> float:
        """Gives the loss."""
        c, handle = self.device.c, self.handle
        c.surd_trainer_bind(handle, b"x", x.handle)
        c.surd_trainer_bind(handle, b"y", y.handle)
        self.device.check(c.surd_trainer_step(handle))
        loss: float = c.surd_trainer_metric(handle, b"loss")
        return loss

    def engines(self) -> list[str]:
        return self.device.engines(self.device.c.surd_trainer_run(self.handle))
