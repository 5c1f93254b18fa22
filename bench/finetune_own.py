"""MiniLM with a new head, in surd, through libsurd-io.so."""

import ctypes
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import finetune_peers as task
import libsurd
import numpy as np
from workloads import Array, Arrays

LOSS = f"""head = param(({task.WIDTH}, {task.CLASSES}))
loss = cross_entropy(mean(last_hidden_state, axis=1) @ head, y)"""

# The result, then the parameters.
SIGNATURES: dict[str, list[Any]] = {
    "model_open": [c_void_p, c_char_p],
    "model_tune": [c_void_p, c_void_p, c_void_p],
    "import_model": [c_void_p, c_void_p, c_void_p],
    "import_outputs": [c_int, c_void_p],
    "optimizer_set": [c_int, c_void_p, c_char_p, c_double],
    "prepare": [c_int, c_void_p],
    "input": [c_void_p, c_void_p, c_char_p, c_int, c_char_p],
    **libsurd.SIGNATURES,
}


class TuneOptions(ctypes.Structure):
    """The first fields of surd_tune_options."""

    _fields_ = (("size", c_size_t), ("train", c_char_p))


class Imported:
    """Its shapes stay symbolic. What it makes lasts as long as the process."""

    def __init__(self, build: Path, path: str, train: bytes | None) -> None:
        self.device = libsurd.Device(build / "libsurd.so", "cpu")
        self.c = c = ctypes.CDLL(str((build / "libsurd-io.so").resolve()))
        for function, (result, *parameters) in SIGNATURES.items():
            found = getattr(c, f"surd_{function}")
            found.restype, found.argtypes = result, parameters
        options = TuneOptions(ctypes.sizeof(TuneOptions), train)
        model = c.surd_model_tune(c.surd_model_open(path.encode()), byref(options))
        self.graph = c.surd_graph_new()
        self.net = c.surd_import_model(self.graph, model)
        self.device.check(not self.net)

    def bind(self, function: str, handle: int, arrays: Arrays) -> None:
        for name, array in arrays.items():
            tensor = libsurd.Tensor(self.device, array)
            self.device.check(getattr(self.c, function)(handle, name.encode(), tensor.handle))


def own_step(build: Path, path: str, first: Arrays) -> task.Call:
    """Returns once the step is planned for the shapes of `first`."""
    own = Imported(build, path, None)
    c, check = own.c, own.device.check
    c.surd_input(own.graph, b"y", libsurd.Tensor(own.device, first["y"]).type[0], b"(batch_size,)")
    scope, store = c.surd_scope_new(own.graph), c.surd_store_new(None, 0)
    check(c.surd_scope_parse(scope, LOSS.encode(), None))
    own.bind("surd_store_set", store, {"head": task.head()})
    optimizer = (c_size_t * 64)()  # ample room for a surd_optimizer, whose size comes first
    optimizer[0] = ctypes.sizeof(optimizer)
    check(c.surd_optimizer_defaults(optimizer, b"adamw"))
    check(c.surd_optimizer_set(optimizer, b"lr", task.RATE))
    check(c.surd_optimizer_set(optimizer, b"weight_decay", task.WEIGHT_DECAY))
    size = ctypes.sizeof(libsurd.TrainerOptions)
    options = libsurd.TrainerOptions(size, ctypes.addressof(optimizer))
    trainer = c.surd_trainer_new(c.surd_scope_value(scope, b"loss"), store, byref(options))
    check(not trainer)
    own.bind("surd_trainer_bind", trainer, first)
    check(c.surd_prepare(c.surd_trainer_run(trainer)))

    def step(batch: Arrays) -> float:
        own.bind("surd_trainer_bind", trainer, batch)
        check(c.surd_trainer_step(trainer))
        return float(c.surd_trainer_metric(trainer, b"loss"))

    return step


def own_inference(build: Path, path: str, first: Arrays) -> task.Call:
    own = Imported(build, path, b"none")
    c, check = own.c, own.device.check
    check(c.surd_import_outputs(own.net))
    run = c.surd_run_new(c.surd_compile(own.graph, None))
    check(not run)
    own.bind("surd_bind", run, {name: first[name] for name in task.TOKENS})
    check(c.surd_prepare(run))

    def infer(batch: Arrays) -> Array:
        own.bind("surd_bind", run, {name: batch[name] for name in task.TOKENS})
        check(c.surd_execute(run, None))
        result = np.empty((*batch["input_ids"].shape, task.WIDTH), np.float32)
        tensor = c.surd_result(run, b"last_hidden_state")
        check(c.surd_tensor_read(tensor, result.ctypes.data, result.nbytes))
        return result

    return infer
