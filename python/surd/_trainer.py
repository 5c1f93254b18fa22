"""Trainer: a loss, an optimizer and their state."""

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from ctypes import c_char_p, c_size_t, c_void_p
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from surd import _files, _ranks
from surd._arguments import (
    Arguments,
    NamedFunction,
    named_leaves,
    positional_parameters,
    with_arrays,
)
from surd._arrays import is_array
from surd._batches import Batches
from surd._checkpoints import Progress, Tally
from surd._errors import ArgumentError, BadNameError, DTypeError, PeerError, located
from surd._handles import (
    FilePath,
    Patterns,
    compile_options,
    encode_patterns,
    host_copy,
    listed,
    warn,
    whole,
)
from surd._library import declare
from surd._losses import FunctionLoss, TextLoss
from surd._model import Model
from surd._optimizers import Optimizer, Schedule
from surd._state import (
    Store,
    declare_like,
    freeze,
    notes_on,
)
from surd._stepper import Stepper
from surd._tracing import Trace, thread
from surd._tree import tree_map, unflatten

P = ParamSpec("P")
R = TypeVar("R")
Metrics = dict[str, float]

CACHE_SIZE = 16  # each kind of batch has its own working memory
_warning = declare("graph_warning", c_char_p, c_void_p, c_size_t)


class _TraceAgainError(Exception):
    """A prediction has met a model whose constants were loaded."""


def _exclusive(
    method: Callable[Concatenate["Trainer", P], R],
) -> Callable[Concatenate["Trainer", P], R]:
    """The library's trainers run without the GIL, and take one thread at a time."""

    @functools.wraps(method)
    def guarded(self: "Trainer", /, *args: P.args, **kwargs: P.kwargs) -> R:
        if thread.trace:
            raise located(DTypeError, "a Trainer runs at once, so it cannot be used in a trace")
        with self._lock:
            return method(self, *args, **kwargs)

    return guarded


@contextlib.contextmanager
def _interrupts_held() -> Iterator[list[int]]:
    """Notes a first Ctrl-C in the list, so that it cannot fall between a batch and its step."""
    noted: list[int] = []
    is_ours = threading.current_thread() is threading.main_thread() and not _ranks.group()
    is_ours = is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler

    def note(number: int, frame: object) -> None:
        noted.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    if is_ours:
        signal.signal(signal.SIGINT, note)
    try:
        yield noted
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if noted:
        raise KeyboardInterrupt


class Trainer:
    """Trains the parameters of a loss, each step as one compiled program.

    >>> def loss(params, x, y):
    ...     return surd.cross_entropy(x @ params["w"], y)
    >>> trainer = surd.Trainer(loss, {"w": np.zeros((784, 10), np.float32)}, lr=0.01)
    >>> history = trainer.train((images, labels), epochs=3)

    Under mpirun or srun, each process is given the same data and trains on its part of each batch.

    Args:
        loss: A function that returns a scalar, or that and a dict of metrics. It is traced for each
            shape of batch, and may call surd.param, surd.state and a surd.Model. Or else a program
            in the text language, or its .surd file.
        params: A tree of float arrays to start from, which the function takes first. It is copied.
        optimizer, schedule: A name, or an Optimizer or a Schedule with its settings.
        lr: The learning rate, in place of the optimizer's.
        freeze: Parameters that do not train, by patterns such as "embed,block.0.*".
        seed: Decides the initial values, dropout and the order of the batches.
        options: `device`, `threads` and the others of jit's that say how to compile.
    """

    def __init__(
        self,
        loss: Callable[..., Any] | FilePath,
        params: Any = None,
        *,
        optimizer: Optimizer | str = "adam",
        lr: float | None = None,
        schedule: Schedule | str | None = None,
        freeze: Patterns | None = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        if not callable(loss) and not isinstance(loss, str | os.PathLike):
            raise located(DTypeError, f"the loss is a function or a program's text, not {loss!r}")
        self._options = {"device": "cpu"} | compile_options("Trainer", options)
        self._loss = FunctionLoss(loss, params is not None) if callable(loss) else TextLoss(loss)
        self._optimizer = Optimizer(optimizer) if isinstance(optimizer, str) else optimizer
        self._schedule = Schedule(schedule) if isinstance(schedule, str) else schedule or Schedule()
        if not isinstance(self._optimizer, Optimizer) or not isinstance(self._schedule, Schedule):
            raise located(DTypeError, "optimizer and schedule take a name, or surd's own objects")
        self._freeze = encode_patterns(freeze)
        starts, self._skeleton = named_leaves(params, "params")
        self._tree_names = list(starts)
        self._progress = Progress(Store(self._options["device"], seed), starts)
        self._steppers: dict[Hashable, Stepper] = {}  # the latest is last
        self._latest: Stepper | None = None  # which can flush even once it is dropped
        self._predictor = NamedFunction(self._trace_prediction, self._options)
        self._lock = threading.RLock()
        self._lr: float | None = None
        if lr is not None:
            self.lr = lr
        _ranks.group()  # ranks join at a point that they all reach

    def __repr__(self) -> str:
        count = sum(np.prod(self._store[n].shape, dtype=int) for n in self._progress.weight_names())
        what = f"{self._loss.title} by {self._optimizer.name}"
        return f"<surd.Trainer of {what}: {count:,} weights, {self.steps:,} steps>"

    @property
    def _store(self) -> Store:
        return self._progress.store

    @property
    def steps(self) -> int:
        """The updates so far."""
        count = self._store.get("surd.step")
        return 0 if count is None else int(count)

    @property
    def epochs(self) -> int:
        """The epochs that `train` has finished."""
        return self._progress.position.epoch if self._progress.position else 0

    @property
    def lr(self) -> float:
        """The learning rate, which the schedule multiplies. Setting it compiles nothing."""
        return self._optimizer.lr if self._lr is None else self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        lr = Optimizer(self._optimizer.name, lr=lr).lr
        with self._lock:
            for stepper in filter(None, {*self._steppers.values(), self._latest}):
                stepper.set_lr(lr)
            self._lr = lr

    @property
    def weights(self) -> dict[str, Any]:
        """Copies of all the parameters and state, by their names in a checkpoint."""
        with self._lock:
            own = {name: self._store[name] for name in self._progress.weight_names()}
            return {k: host_copy(v) for k, v in (own | self._progress.waiting).items()}

    @property
    def params(self) -> Any:
        """Copies of the parameters: a tree like the one that was given, or else `weights`.

        To change them, assign a whole tree to this.
        """
        if self._skeleton is None:
            return self.weights
        with self._lock:
            return unflatten(self._skeleton, [host_copy(self._store[n]) for n in self._tree_names])

    @params.setter
    def params(self, tree: Any) -> None:
        if self._skeleton is None:
            named = named_leaves(with_arrays(tree), "params")[0]
        else:
            named = {}
            tree_map(lambda i, x: named.update({self._tree_names[i]: x}), self._skeleton, tree)
        with self._lock:
            if self._progress.is_complete and (odd := named.keys() - self._store.names()):
                raise located(BadNameError, f"the trainer has no parameter {min(odd)!r}")
            with self._loading():
                self._progress.set_weights(named, {}, warns=False)

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        """Drops the programs that have constants where weights are now loaded."""
        kept = self._progress.kept
        yield
        if self._progress.kept != kept or not self._progress.is_complete:
            self._drop_programs()

    def _drop_programs(self) -> None:
        self._steppers.clear()
        self._predictor = NamedFunction(self._trace_prediction, self._options)

    # Tracing

    def _begin(self, trace: Trace, *, takes_tree: bool) -> tuple[Any, ...]:
        """Declares the tree of parameters, and gives the arguments that come before the data."""
        trace.adopt_options(self._options)
        notes_on(trace).has_store, notes_on(trace).kept = True, self._progress.kept
        leaves = [declare_like(trace, name, self._store[name]) for name in self._tree_names]
        has_tree = takes_tree and self._skeleton is not None
        return (unflatten(self._skeleton, leaves),) if has_tree else ()

    def _trace_loss(self, arguments: Arguments, rows: int | None) -> tuple[Trace, Any]:
        with Trace() as trace:
            args, kwargs = arguments.declare(trace, rows)
            first = self._begin(trace, takes_tree=isinstance(self._loss, FunctionLoss))
            values = self._loss.build(trace, (*first, *args), kwargs)
            trace.locate()
        if self._progress.meet_models(trace, is_loss=True):
            return self._trace_loss(arguments, rows)
        return trace, values

    def _new_stepper(self, arguments: Arguments, rows: int | None) -> Stepper:
        if not self._progress.is_complete:  # the loss decides, and not earlier predictions
            self._progress.kept = {}
            self._drop_programs()
        trace, values = self._trace_loss(arguments, rows)
        if self._freeze:
            freeze(trace, self._freeze)
        if not self._progress.is_complete:
            for warning in (*notes_on(trace).warnings, *listed(_warning, trace.graph)):
                warn(warning)
        self._progress.take_waiting(trace)
        stepper = Stepper(trace, values, self._store, self._optimizer, self._schedule._ending_at(0))
        self._progress.check_declared(trace)
        if self._lr is not None:
            stepper.set_lr(self._lr)
        return stepper

    def _stepper(self, arguments: Arguments, rows: int | None = None) -> Stepper:
        """For the arguments as they are, or for that many of their rows."""
        key = arguments.key(rows)
        stepper = self._steppers.pop(key, None) or self._new_stepper(arguments, rows)
        self._steppers[key] = self._latest = stepper
        if len(self._steppers) > CACHE_SIZE:
            del self._steppers[next(iter(self._steppers))]
        return stepper

    def _data(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        """A list of labels must be cut and shuffled along with the other rows."""
        arrays = [with_arrays(arg) for arg in args]
        return Arguments(self._loss.data_names, arrays, with_arrays(dict(kwargs)))

    def _arguments(self, data: Any) -> Arguments:
        if isinstance(data, Mapping):
            return self._data((), data)
        if not isinstance(data, tuple | list | None) and not is_array(data):
            kind = type(data).__name__
            raise located(DTypeError, f"data is arrays, not a {kind}; give your batches to step")
        listing = data if isinstance(data, tuple | list) else () if data is None else (data,)
        return self._data(listing, {})

    def _feeder(self, arguments: Arguments, batches: Batches) -> Callable[[], tuple[Stepper, int]]:
        """Gives a function that loads and binds the next batch, and tells how many rows it has."""
        numbers = {name: tensor for name, tensor in arguments.tensors.items() if not tensor.shape}
        by_rows = functools.cache(lambda rows: self._stepper(arguments, rows))

        def feed() -> tuple[Stepper, int]:
            rows = batches.load_next()
            stepper = by_rows(rows)
            stepper.bind(numbers)
            stepper.bind_batch(batches)
            return stepper, rows

        return feed

    # Training

    def _run(self, arguments: Arguments, *, trains: bool) -> Metrics:
        if _ranks.group():  # the loader picks this rank's rows
            batches = Batches(arguments.with_rows(), None, self._options["device"])
            stepper = self._feeder(arguments, batches)()[0]
        else:
            stepper = self._stepper(arguments)
            stepper.bind(arguments.tensors)
        return stepper.run(trains=trains)

    @_exclusive
    def step(self, /, *args: Any, **kwargs: Any) -> Metrics:
        """Trains on one batch, given as the loss takes it, and returns its loss and metrics.

        If the loss or a gradient is not finite, NotFiniteError says where that began, and nothing
        has changed.
        """
        if self._schedule._is_open:
            raise located(ArgumentError, "for single steps, give the Schedule its `steps`")
        return self._run(self._data(args, kwargs), trains=True)

    @_exclusive
    def flush(self) -> None:
        """With `accumulate`, updates from the batches that `step` has gathered so far."""
        if self._latest:
            self._latest.flush()

    @_exclusive
    def train(
        self,
        data: Any = None,
        *,
        epochs: int | None = None,
        steps: int | None = None,
        batch: int | None = 128,
        shuffle: bool = True,
        drop_last: bool = False,
        validate: Any = None,
        checkpoint: FilePath | None = None,
        resume: bool = False,
        replace: bool = False,
        callback: Callable[[Metrics], Any] | None = None,
    ) -> list[Metrics]:
        """Trains on batches of `data`, from where the last call or a loaded checkpoint ended.

        It returns a dict for each epoch, of "epoch", "step", and the mean loss and metrics.
        Ctrl-C finishes the step, saves the checkpoint, and raises KeyboardInterrupt.

        Args:
            data: The loss's arguments, as a tuple or a dict. Arrays are cut along their first axis.
            epochs, steps: How many more, whichever ends first. By default, one epoch.
            batch: The rows in each, or None for all.
            validate: Like `data`. It is evaluated after each epoch, for "val_loss" and so on.
            checkpoint: A file that is saved after each epoch, and at the end.
            resume: Goes on from `checkpoint`, if that exists, up to `epochs` or `steps` in all.
            replace: Lets `checkpoint` overwrite a file that is not this trainer's.
            callback: Is given each epoch's dict, and may return True to stop.
        """
        arguments, device = self._arguments(data), self._options["device"]
        order = {"seed": self._store.seed, "shuffle": shuffle, "drop_last": drop_last}
        batches = Batches(arguments.with_rows(), batch, device, **order)  # type: ignore[arg-type]
        held_out = None if validate is None else self._arguments(validate)
        if resume and checkpoint is None:
            raise located(ArgumentError, "resume needs the checkpoint's path")
        if checkpoint is not None:
            _ranks.on_first(lambda: self._progress.check_writable(checkpoint, replace or resume))
        resumes = resume and checkpoint is not None and os.path.isfile(checkpoint)  # noqa: PTH113
        with self._loading():
            self._progress.move_to(batches, checkpoint if resumes else None)
        last_epoch, last_step = self._limits(batches, epochs, steps, in_all=resume)
        if len(set(_ranks.gather(*batches.order, batches.epoch, batches.index, last_step))) > 1:
            raise located(PeerError, "the ranks differ in their data, batches or checkpoint")

        def save() -> None:
            if checkpoint is not None:
                _ranks.on_first(lambda: self._progress.save(checkpoint, replace, None))

        history: list[Metrics] = []
        feed = self._feeder(arguments, batches)
        with _interrupts_held() as interrupts:
            while batches.epoch < last_epoch and self.steps < last_step and not interrupts:
                means = self._train_epoch(batches, feed, last_step, interrupts)
                save()
                if interrupts:
                    break
                history.append({"epoch": batches.epoch + (batches.index > 0), "step": self.steps})
                history[-1] |= means
                if held_out is not None:
                    history[-1] |= {f"val_{k}": v for k, v in self._means(held_out, batch).items()}
                answer = callback(history[-1]) if callback else None
                if answer is True or answer is np.True_:
                    break
        return history

    def _limits(
        self, batches: Batches, epochs: int | None, steps: int | None, *, in_all: bool
    ) -> tuple[int, int]:
        """The epoch and the step to stop at. A schedule without an end gets that one."""
        last_epoch = last_step = 1 << 62
        if epochs is not None or steps is None:
            count = whole("epochs", 1 if epochs is None else epochs)
            last_epoch = count + (0 if in_all else batches.epoch)
        if steps is not None:
            last_step = whole("steps", steps) + (0 if in_all else self.steps)
        if self._schedule._is_open:
            per_epoch = -(-batches.per_epoch // max(self._optimizer._struct.accumulate, 1))
            self._schedule = self._schedule._ending_at(min(last_step, last_epoch * per_epoch))
            self._steppers.clear()
        has_work = batches.epoch < last_epoch and self.steps < last_step
        if has_work and self._schedule._is_spent(self.steps):
            warn(f"the schedule ended at step {self._schedule.steps}, so the learning rate is 0")
        return last_epoch, last_step

    def _train_epoch(
        self,
        batches: Batches,
        feed: Callable[[], tuple[Stepper, int]],
        last_step: int,
        interrupts: list[int],
    ) -> Metrics:
        """The rest of the epoch, unless it has to stop before."""
        tally = self._progress.tally
        while True:
            before = batches.epoch, batches.index
            try:
                stepper, rows = feed()
                values = stepper.run(trains=True)
            except Exception:
                batches.seek(*before)  # a step that fails changes nothing
                raise
            tally.add(rows, values)
            if batches.index == 0:
                stepper.flush()
                self._progress.tally = Tally()
            if batches.index == 0 or interrupts or stepper.steps() >= last_step:
                return tally.means()

    # Evaluation and prediction

    def _means(self, arguments: Arguments, batch: int | None) -> Metrics:
        if batch is None:
            return self._run(arguments, trains=False)
        batches, tally = Batches(arguments.with_rows(), batch, self._options["device"]), Tally()
        feed = self._feeder(arguments, batches)
        while batches.epoch == 0:
            stepper, rows = feed()
            tally.add(rows, stepper.run(trains=False))
        return tally.means()

    @_exclusive
    def evaluate(self, /, *args: Any, batch: int | None = None, **kwargs: Any) -> Metrics:
        """The loss and the metrics without dropout, `batch` rows at a time. Nothing changes."""
        return self._means(self._data(args, kwargs), batch)

    @_exclusive
    def predict(
        self, what: Callable[..., Any] | str | Sequence[str], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Computes with the weights as they are now, without dropout. Nothing changes.

        Args:
            what: A function that is like the loss but returns anything, or a Model. For a text
                program, the name of a variable, or a list of names for a dict of them.
        """
        is_text = isinstance(self._loss, TextLoss)
        if callable(what) == is_text or (is_text and args):
            wanted = "variables' names, and data by name" if is_text else "a function"
            raise located(DTypeError, f"this trainer's predict takes {wanted}")
        skipped = self._skeleton is not None and not isinstance(what, Model)
        names = [p.name for p in positional_parameters(what)[skipped:]]
        key = what if callable(what) or isinstance(what, str) else tuple(what)
        while True:
            with contextlib.suppress(_TraceAgainError):
                return self._predictor(key, Arguments(names, args, kwargs))

    def _trace_prediction(self, trace: Trace, what: Any, args: Any, kwargs: Any) -> Any:
        first = self._begin(trace, takes_tree=not isinstance(what, Model))
        if isinstance(self._loss, FunctionLoss):
            results = what(*first, *args, **kwargs)
        elif isinstance(what, str):
            results = self._loss.values(trace, [what])[what]
        else:
            results = self._loss.values(trace, what)
        if self._progress.meet_models(trace, is_loss=False):
            raise _TraceAgainError
        self._progress.supply(trace)
        return results

    # Files

    @_exclusive
    def save(
        self, path: FilePath, *, replace: bool = False, metadata: Mapping[str, str] | None = None
    ) -> None:
        """Writes a checkpoint, which is the safetensors file that C and `surd train` use too.

        It has the weights, the optimizer's state, the random state and the place in the data. A
        file that this trainer neither saved nor loaded is overwritten only with `replace`.
        Under mpirun, rank 0 writes it, and for the others this does nothing.
        """
        self._progress.save(path, replace, metadata)

    @_exclusive
    def load(self, path: FilePath) -> None:
        """Resumes from a checkpoint of the same model and optimizer."""
        with self._loading():
            self._progress.load(path)

    @_exclusive
    def load_weights(self, weights: FilePath | Mapping[str, Any]) -> None:
        """Takes weights by name from a dict, a checkpoint, or a safetensors or .npz file.

        Floats are converted, and other names are ignored. It warns of weights that it lacks.
        A Model's weights are taken even if they do not train. LoRA that it lacks is an error.
        """
        with self._loading():
            self._progress.set_weights(*_files.load_named(weights))
