"""A trainer's tensors and its place in the data, to and from files.

A trainer learns what its model declares only from the first data. What is loaded before then is
kept, and checked at that point.
"""

import functools
import json
import os
from collections.abc import Mapping
from ctypes import addressof, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from surd import _files, _random
from surd._apply import asarray
from surd._arrays import Array, as_tensor
from surd._batches import Batches
from surd._dtypes import NAMES, is_float
from surd._errors import (
    ArgumentError,
    BadNameError,
    DTypeError,
    FileError,
    FormatError,
    ShapeError,
    located,
)
from surd._handles import FilePath, Sized, encode_path, host_copy, text_pairs, warn
from surd._library import check
from surd._loaded import Kept, check_arrays, recorded_model, to_keep
from surd._model import Model
from surd._parallel import world
from surd._state import RESERVED, STATE, Store, find, graph_state, notes_on, role
from surd._tracing import Trace

_P = c_void_p
_save = _files.declare("save_checkpoint", c_int, c_char_p, _P, _P)
_load = _files.declare("load_checkpoint", c_int, c_char_p, _P, _P)
_SUMS_KEY = "surd_python_epoch"


class _Options(Sized):
    """surd_checkpoint_options."""

    _fields_ = (
        *(("size", c_size_t), ("batches", _P), ("metadata", _P)),
        *(("replace", c_int64), ("model", _P)),
    )


class Tally:
    """Sums of the loss and the metrics, each batch counting by its rows."""

    def __init__(self, rows: int = 0, sums: Mapping[str, float] | None = None) -> None:
        self.rows, self.sums = int(rows), {k: float(v) for k, v in dict(sums or {}).items()}

    def add(self, rows: int, values: Mapping[str, float]) -> None:
        self.rows += rows
        for name, value in values.items():
            self.sums[name] = self.sums.get(name, 0) + rows * value

    def means(self) -> dict[str, float]:
        return {name: total / self.rows for name, total in self.sums.items()}


def fitted(name: str, given: Any, code: int, shape: tuple[int, ...]) -> Array:
    """An array as that weight. Floats are converted."""
    tensor = as_tensor(given)
    own = tensor._describe()[0]
    if tensor.shape != shape or not (own == code or (is_float(code) and is_float(own))):
        raise located(
            DTypeError if tensor.shape == shape else ShapeError,
            f"{name!r} is given as {NAMES[own]} {tensor.shape}, but is {NAMES[code]} {shape}",
        )
    return tensor if own == code else as_tensor(asarray(tensor, NAMES[code]))


class Progress:
    """All that a run resumes from."""

    def __init__(self, store: Store, starts: Mapping[str, Any]) -> None:
        self.store, self._given_names = store, list(starts)
        for name, start in starts.items():
            store[name] = start
            if not is_float(store[name]._describe()[0]):
                problem = f"only floats train, but the parameter {name!r} is {store[name].dtype}"
                raise located(DTypeError, problem)
        self.position: Batches | None = None
        self.tally = Tally()  # of the epoch under way
        self.is_complete = False  # the store has all that the model declares
        self.waiting: dict[str, Array] = {}  # weights for names that are not declared yet
        self.has_loaded = False
        self.kept: Kept = {}
        self._models: list[Model] = []  # those of the loss, once it is complete
        self._record: Mapping[str, str] = {}  # the metadata of what was loaded before then
        self._is_refused = False  # then the next weights take the place of those waiting
        self._unchecked: FilePath | None = None  # the checkpoint that filled the store
        self._saved_names: set[str] = set()
        self._own_files: set[str] = set()

    def set_weights(
        self, weights: Mapping[str, Any], record: Mapping[str, str], *, warns: bool = True
    ) -> None:
        """`record` is the metadata of their file. A failure changes nothing."""
        known, others = {}, {}
        for name, given in weights.items():
            if name.startswith(RESERVED):
                continue
            if (own := self.store.get(name)) is not None:
                known[name] = fitted(name, given, own._describe()[0], own.shape)
            else:
                others[name] = as_tensor(host_copy(as_tensor(given)))
        check_arrays(self._models, [*known, *others], record)
        kept = to_keep(self._models, others)
        for model in self._models:
            for name in kept.get(model._key, ()):
                like = as_tensor(model.weights[name])
                known[name] = fitted(name, others[name], like._describe()[0], like.shape)
        is_settled = self.is_complete or self._unchecked is not None
        if not known and (is_settled or not others):
            raise located(BadNameError, "none of these arrays has the name of a weight")
        for name, tensor in known.items():
            self.store[name] = tensor
        self._keep(kept)
        self.has_loaded, self._record = True, record
        if not is_settled:
            self.waiting = others if self._is_refused else self.waiting | others
        self._is_refused = False
        if warns:
            self._warn_of([name for name in self.weight_names() if name not in known], "unchanged")

    def _keep(self, kept: Kept) -> bool:
        """Gives whether any of them is new."""
        before = self.kept
        self.kept = before | {key: names | before.get(key, set()) for key, names in kept.items()}
        return self.kept != before

    def meet_models(self, trace: Trace, *, is_loss: bool) -> bool:
        """Checks the weights against them. If it gives True, trace once more."""
        models = list(notes_on(trace).models.values())
        if self.is_complete:
            trained = recorded_model(self._models)
            adapted = [model for model in models if model._has_lora and not is_loss]
            check_arrays(adapted, self.weight_names(), trained._record if trained else {})
            return False
        if not self.has_loaded or not models:
            return False
        loaded = {name: self.store[name] for name in self.weight_names()} | self.waiting
        self._is_refused = True
        check_arrays(models, list(loaded), self._record)
        self._is_refused = False
        declared = set(graph_state(trace))
        undeclared = {name: tensor for name, tensor in loaded.items() if name not in declared}
        return self._keep(to_keep(models, undeclared, self._saved_names, is_loss=is_loss))

    def weight_names(self) -> list[str]:
        return [name for name in self.store.names() if not name.startswith(RESERVED)]

    @staticmethod
    def _warn_of(lacking: list[str], outcome: str) -> None:
        if lacking:
            more = f" and {len(lacking) - 3} more" if lacking[3:] else ""
            message = f"the weights lack {str(lacking[:3])[1:-1]}{more}, so those stay {outcome}"
            warn(message)

    def take_waiting(self, trace: Trace) -> None:
        """Stores the weights that were loaded early, now that the graph declares them."""
        if not self.waiting:
            return
        names = [n for n in graph_state(trace) if not n.startswith(RESERVED)]
        fresh = [name for name in names if self.store.get(name) is None]
        values = {name: find(trace, name) for name in fresh if name in self.waiting}
        if not values and len(fresh) == len(names):
            problem = (
                f"the loaded weights have nothing that the model declares, such as {names[:3]}"
            )
            raise located(BadNameError, problem)
        taken = {n: fitted(n, self.waiting[n], v._code, v.shape) for n, v in values.items()}
        for name, tensor in taken.items():
            self.store[name] = tensor
        imported = notes_on(trace).owners
        self._warn_of([n for n in fresh if n not in taken and n not in imported], "untrained")
        self.waiting = {}

    def check_declared(self, trace: Trace) -> None:
        """Called once the graph has its optimizer, and the store has been filled up for it."""
        if self._unchecked is not None:
            for name in sorted(self._saved_names ^ set(graph_state(trace))):
                which = "has" if name in self._saved_names else "lacks"
                raise located(
                    BadNameError,
                    f"{self._unchecked} is of another model or optimizer, as it {which} {name!r}; "
                    "to take only its weights, use load_weights on a new Trainer",
                )
        self._unchecked, self.is_complete = None, True
        self._models = list(notes_on(trace).models.values())

    def supply(self, trace: Trace) -> None:
        """Has a prediction read the weights that are current at each call."""
        untrained = functools.cache(lambda: self._initial_values(trace))

        def current(name: str, code: int, shape: tuple[int, ...], is_state: bool) -> Any:
            if (own := self.store.get(name)) is not None:
                return host_copy(own) if is_state else own  # an update must not reach the store
            if name in self.waiting:
                return host_copy(fitted(name, self.waiting[name], code, shape))
            if name not in notes_on(trace).owners and (self.is_complete or self.has_loaded):
                raise located(BadNameError, f"{name!r} has been neither trained nor loaded")
            return host_copy(untrained()[name])

        for name in graph_state(trace):
            value = find(trace, name)
            if name != _random.STATE:
                about = (name, value._code, value.shape, role(trace, name) == STATE)
                trace.suppliers[name] = functools.partial(current, *about)

    def _initial_values(self, trace: Trace) -> Store:
        store = Store(seed=self.store.seed)
        store.init(trace)
        return store

    def move_to(self, batches: Batches, checkpoint: FilePath | None) -> None:
        """Goes on in these batches: from a checkpoint, which they must fit, or else from here."""
        if checkpoint is not None:
            self.load(checkpoint, batches)
            return
        old = self.position
        is_same = old is not None and old.order == batches.order
        if old is not None and old.is_saved and old.index and not is_same:
            pairs = zip(old.order._fields, old.order, batches.order, strict=True)
            changes = (f"{name} was {was}, not {now}" for name, was, now in pairs if was != now)
            warn(f"the epoch starts again, since the checkpoint's {'; '.join(changes)}")
        batches.seek(old.epoch if old else 0, old.index if old and is_same else 0)
        self.position, self.tally = batches, self.tally if is_same else Tally()

    def load(self, path: FilePath, batches: Batches | None = None) -> None:
        archive = _files.Archive(path)
        metadata = archive.metadata()
        position = batches or Batches.saved(metadata)
        try:
            tally = Tally(*json.loads(metadata.get(_SUMS_KEY, "[]")))
        except (TypeError, ValueError):
            raise located(FormatError, f"{path}: its notes of the epoch are damaged") from None
        if self.is_complete:
            check_arrays(self._models, archive.names, metadata)
            check(_load(encode_path(path), self.store, position))
        else:
            self._load_early(path, archive, position)
        self.position, self.tally, self.waiting, self.has_loaded = position, tally, {}, True
        self._record = metadata
        self._own_files.add(os.path.realpath(path))

    def _load_early(self, path: FilePath, archive: _files.Archive, batches: Batches | None) -> None:
        """Into a new store, so that a file which is refused changes nothing."""
        store = Store(self.store.device, self.store.seed)
        own = {name: self.store[name] for name in self._given_names}
        for name in dict.fromkeys([*own, *archive.names]):
            store[name] = own[name] if name in own else archive.read(name)
        check(_load(encode_path(path), store, batches))
        self.store, self._unchecked, self._saved_names = store, path, set(archive.names)

    def check_writable(self, path: FilePath, replace: bool) -> None:
        _files.library()
        real = Path(os.path.realpath(path))
        if real.is_file() and not replace and str(real) not in self._own_files:
            problem = f"{path} exists; load it or resume from it, or overwrite it with replace=True"
            raise located(FileError, problem)
        if real.is_dir() or not os.access(real.parent, os.W_OK | os.X_OK):
            raise located(FileError, f"{path} cannot be written")

    def save(self, path: FilePath, replace: bool, metadata: Mapping[str, str] | None) -> None:
        if not self.is_complete and self._unchecked is None:
            raise located(ArgumentError, "there is nothing to save until the trainer has had data")
        sums = (
            {_SUMS_KEY: json.dumps([self.tally.rows, self.tally.sums])} if self.tally.rows else {}
        )
        pairs, real = text_pairs({**(metadata or {}), **sums}), os.path.realpath(path)
        trained = recorded_model(self._models)
        options = _Options(
            model=trained._handle.address if trained else None,
            batches=self.position and self.position.address,
            metadata=addressof(pairs),
            replace=bool(replace) or real in self._own_files,
        )
        if world().rank == 0:
            self.check_writable(path, replace)
            check(_save(encode_path(path), self.store, byref(options)))
        self._own_files.add(real)
