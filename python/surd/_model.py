"""Models from ONNX and TensorFlow files."""

import ctypes
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple, NoReturn

import numpy as np

from surd import _files, _native
from surd._apply import asarray
from surd._arrays import Array, as_result, as_tensor, device_put, is_array
from surd._dtypes import NAMES, is_float
from surd._errors import ArgumentError, BadNameError, DTypeError, Error, ShapeError, located
from surd._function import Function
from surd._handles import (
    FilePath,
    Handle,
    Patterns,
    Sized,
    compile_options,
    encode_path,
    encode_patterns,
    listed,
    texts,
    warn,
    whole,
)
from surd._library import check, checked, declare, encode, last_error
from surd._parallel import world
from surd._state import (
    INPUT,
    RESERVED,
    Store,
    declare_like,
    find,
    freeze_one,
    graph_inputs,
    notes_on,
    role,
)
from surd._tracing import Trace, Traced, thread

_P, _N = c_void_p, c_size_t
_open = _files.declare("model_open", _P, c_char_p)
_free = _files.declare("model_free", None, _P)
_input = _files.declare("model_input", c_char_p, _P, _N)
_output = _files.declare("model_output", c_char_p, _P, _N)
_weight = _files.declare("model_weight", c_char_p, _P, _N)
_read_weight = _files.declare("model_read_weight", _P, _P, c_char_p)
_tune = _files.declare("model_tune", _P, _P, _P)
_trains = _files.declare("model_trains", c_bool, _P, c_char_p)
_warnings = _files.declare("model_warnings", _P, _P)
_check = _files.declare("internal_model_check", c_int, _P, _P, _P)
_record = _files.declare("internal_model_record", POINTER(c_char_p), _P)
_save = _files.declare("save_model", c_int, c_char_p, _P, _P, _P)
_import = _files.declare("import_model", _P, _P, _P)
_import_value = _files.declare("import_value", _P, _P, c_char_p)
_import_set = _files.declare("import_set", c_int, _P, c_char_p, _P)
_string_free = declare("string_free", None, _P)
_astype_checked = declare("astype_checked", _P, _P, c_int)
_value_shape = declare("value_shape", c_char_p, _P)
_FACTORS = (".lora_a", ".lora_b")
_RECORD_KEYS = [  # sd_record_keys
    f"surd.model.{key}" for key in ("lora", "lora_rank", "lora_alpha", "tie", "untie", "checksum")
]


class _TuneOptions(Sized):
    _fields_ = (
        *(("size", _N), ("train", c_char_p), ("freeze", c_char_p), ("lora", c_char_p)),
        *(("lora_rank", c_int64), ("lora_alpha", c_double), ("untie", c_char_p), ("tie", c_char_p)),
        ("weights", _P),
    )


class _SaveOptions(Sized):
    _fields_ = (("size", _N), ("replace", c_int), ("external_data", c_int))


class Input(NamedTuple):
    """What a model takes. A dynamic axis is a name in the shape."""

    dtype: Any
    shape: tuple[int | str, ...]


class _Weights(Mapping[str, Any]):
    """Each is read from the file when it is asked for."""

    def __init__(self, handle: Handle) -> None:
        self._handle, self._names = handle, dict.fromkeys(listed(_weight, handle))

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return as_result(_native.adopt(_read_weight(self._handle, encode(name)) or 0))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<weights {list(self._names)}>"


def _converted(name: str, value: Traced, dtype: Any, shape: Sequence[int | str]) -> Any:
    fits = value.ndim == len(shape) and all(
        isinstance(wanted, str) or extent in (wanted, -1)
        for wanted, extent in zip(shape, value._extents, strict=True)
    )
    if fits and "float" in str(dtype):
        return asarray(value, dtype)
    if fits and not is_float(value._code):
        checked_value = _astype_checked(value._value, NAMES.index(str(dtype)))
        return asarray(value._trace.made(checked_value), dtype)
    given = f"{NAMES[value._code]} {value._extents}"
    problem = f"{name!r} is {given}, but the model takes {dtype} {tuple(shape)}"
    raise located(DTypeError if fits else ShapeError, problem)


def _refuse_without(name: str) -> NoReturn:
    raise located(BadNameError, f"the model needs its input {name!r}")


class Model:
    """An ONNX model or a frozen TensorFlow graph, as a function.

    >>> model = surd.Model("resnet.onnx")
    >>> logits = model(images)

    It can be called inside jit, grad and a Trainer's loss, where its weights train. While it is in
    use, its file must not be rewritten in place.

    Args:
        options: `device`, `threads` and the others of jit's, for calls outside a trace.

    Attributes:
        outputs: Their names.
        weights: The file's arrays by name.
    """

    def __init__(self, path: FilePath, **options: Any) -> None:
        self._path, self._options = path, compile_options("Model", options)
        self._base = Handle(_open(encode_path(path)), _free)
        self._real_path = os.path.realpath(path)
        self._choose(_TuneOptions())

    def _choose(self, options: _TuneOptions) -> None:
        self._handle = Handle(_tune(self._base, byref(options)), _free)
        self._has_lora = options.lora is not None
        recorded = zip(_RECORD_KEYS, _record(self._handle)[: len(_RECORD_KEYS)], strict=True)
        self._record = {key: text.decode() for key, text in recorded if text}
        self._key = (self._real_path, *(getattr(options, field[0]) for field in options._fields_))
        self._input_names = listed(_input, self._handle)
        self.outputs = listed(_output, self._handle)
        self.weights: Mapping[str, Any] = _Weights(self._handle)
        self._trains_anything = self._has_lora or bool(self.trainable)
        self._held: dict[tuple[str, str], Array] = {}  # by name and device, outside a trainer
        settings: Any = self._options | {"static_argnums": 2}
        self._function = Function(self._build, settings)

    def __repr__(self) -> str:
        inputs = (f"{n}: {i.dtype} {i.shape}" if i else n for n, i in self.inputs.items())
        return (
            f"<surd.Model {os.fsdecode(self._path)!r} ({', '.join(inputs)}) -> "
            f"{', '.join(self.outputs)}; {len(self.weights)} weights, {len(self.trainable)} train>"
        )

    @functools.cached_property
    def inputs(self) -> dict[str, Input | None]:
        """By name, in the file's order; None where the file does not tell the shape."""
        trace = Trace()
        checked(_import(trace.graph, self._handle))
        described: dict[str, Input | None] = dict.fromkeys(self._input_names)
        for name in graph_inputs(trace):
            value = find(trace, name)
            words = _value_shape(value._value).decode().strip("(,)").split(", ")
            shape = tuple(int(word) if word.isdigit() else word for word in words if word)
            described[name] = Input(value.dtype, shape)
        return described

    @property
    def trainable(self) -> list[str]:
        """The weights that train in a Trainer. LoRA's factors are not among them."""
        return [name for name in self.weights if _trains(self._handle, encode(name))]

    def _problem_with(self, names: Iterable[str], record: Mapping[str, str]) -> Error | None:
        """Why trained arrays would give wrong results here. `record` is their file's metadata."""
        fields = (encode(record[key]) if key in record else None for key in _RECORD_KEYS)
        status = _check(self._handle, texts(names), (c_char_p * len(_RECORD_KEYS))(*fields))
        return last_error() if status else None

    @property
    def warnings(self) -> list[str]:
        """What would probably not train as meant, such as weights that the exporter merged."""
        text = Handle(_warnings(self._handle), _string_free)
        return ctypes.string_at(text.address).decode(errors="replace").splitlines()

    def tune(
        self,
        *,
        train: Patterns | None = None,
        freeze: Patterns | None = None,
        lora: Patterns | None = None,
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        untie: Patterns | None = None,
        tie: Patterns | None = None,
    ) -> "Model":
        """The file's model again, with another choice of what trains.

        Patterns such as "*query*,*value*" match a weight's name, or that of a node that uses it.

        Args:
            train: Only these, or "none". By default all but constants, and with `lora` none.
            freeze: Exceptions to that.
            lora: Matrices that gain the parameters NAME.lora_a and NAME.lora_b.
            lora_rank, lora_alpha: By default 8, and the rank.
            untie, tie: Parts weights that the exporter merged, and joins those that it copied.
                Each also takes "auto".
        """
        patterns = {"train": train, "freeze": freeze, "lora": lora, "untie": untie, "tie": tie}
        options = _TuneOptions(**{name: encode_patterns(p) for name, p in patterns.items()})
        if train is not None and options.train is None:
            options.train = b"none"
        if options.lora is None and (lora_rank, lora_alpha) != (None, None):
            raise located(ArgumentError, "lora_rank and lora_alpha need lora")
        if lora_alpha is not None and not lora_alpha > 0:
            raise located(ArgumentError, f"lora_alpha takes a number above 0, not {lora_alpha!r}")
        options.lora_rank = 0 if lora_rank is None else whole("lora_rank", lora_rank, 1)
        options.lora_alpha = lora_alpha or 0
        tuned = object.__new__(Model)
        vars(tuned).update(vars(self))
        tuned._choose(options)
        return tuned

    def __call__(
        self,
        /,
        *inputs: Any,
        outputs: str | Sequence[str] | None = None,
        weights: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> Any:
        """Runs the model on its inputs: in the file's order, by name, or in one dict.

        The result is an array if there is one output, and else a dict by name.

        Args:
            outputs: The name of any tensor in the model, or a list of them for a dict.
            weights: Arrays in place of some of the file's, or for LoRA's factors.
        """
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named = {**inputs[0], **named}
            inputs = ()
        given = dict(zip(self._input_names, inputs, strict=False))
        if len(given) < len(inputs) or given.keys() & named.keys():
            raise located(ArgumentError, f"the model takes each of {self._input_names} once")
        if outputs is None:
            outputs = self.outputs[0] if len(self.outputs) == 1 else self.outputs
        fed, replaced = (
            {name: value if is_array(value) else asarray(value) for name, value in arrays.items()}
            for arrays in (given | named, weights or {})
        )
        chosen = outputs if isinstance(outputs, str) else tuple(outputs)
        return (self._build if thread.trace else self._function)(fed, replaced, chosen)

    def _build(self, fed: dict[str, Any], weights: dict[str, Any], outputs: Any) -> Any:
        trace = thread.trace
        assert trace
        trace.locate()
        given = {name: self._fit(name, trace.lift(v)) for name, v in (fed | weights).items()}
        given |= self._kept_apart(trace, given)
        self._declare_kept(trace, given)
        before = set(graph_inputs(trace))
        net = _import(trace.graph, self._handle)
        trace.check(not net)
        for name, value in given.items():
            trace.check(_import_set(net, encode(name), trace.pointer(value)))
        for name in self._input_names:
            if name not in given and name not in before:  # which matters only if it is needed
                trace.suppliers[name] = functools.partial(_refuse_without, name)
        names = [outputs] if isinstance(outputs, str) else outputs
        results = {name: trace.made(_import_value(net, encode(name))) for name in names}
        self._claim(trace, [name for name in graph_inputs(trace) if name not in before])
        return results[outputs] if isinstance(outputs, str) else results

    def _fit(self, name: str, value: Traced) -> Any:
        if name in self.weights:
            weight = self.weights[name]
            return _converted(name, value, weight.dtype, weight.shape)
        wanted = self.inputs.get(name)
        return _converted(name, value, *wanted) if wanted else value

    def _kept_apart(self, trace: Trace, given: Mapping[str, Any]) -> dict[str, Any]:
        """Constants for the weights whose names the graph has for something else."""
        notes, constants = notes_on(trace), {}
        for name in graph_inputs(trace):
            if name not in self.weights or name in given or notes.owners.get(name) is self:
                continue
            if notes.has_store and _trains(self._handle, encode(name)):
                raise located(
                    BadNameError,
                    f"the model's weight {name!r} would train under a name that is taken; give it "
                    "in `weights`, or freeze it with tune",
                )
            constants[name] = self.weights[name]
        return constants

    def _declare_kept(self, trace: Trace, given: Mapping[str, Any]) -> None:
        """Weights that do not train here, but that a trainer has loaded."""
        notes = notes_on(trace)
        notes.models[self._key] = self
        for name in sorted(notes.kept.get(self._key, set()) - given.keys() - notes.owners.keys()):
            declare_like(trace, name, as_tensor(self.weights[name]))
            freeze_one(trace, name)
            notes.owners[name] = self

    def _claim(self, trace: Trace, names: list[str]) -> None:
        """Notes the state that the import has declared, and supplies it if no trainer does."""
        notes, options = notes_on(trace), trace.options
        state = [name for name in names if role(trace, name) != INPUT and self._has(name)]
        notes.owners |= dict.fromkeys(state, self)
        if notes.has_store:
            notes.warnings += self.warnings if state else []
            return
        for name in state:
            value = find(trace, name)
            zeros = None if name in self.weights else np.zeros(value.shape, value.dtype)
            trace.suppliers[name] = functools.partial(self._supply, name, zeros, options)

    def _supply(self, name: str, factor: Any, options: Mapping[str, Any]) -> Array:
        key = name, options["device"]  # which is settled only when the trace ends
        if key not in self._held:
            self._held[key] = device_put(self.weights.get(name, factor), key[1])
        return self._held[key]

    def _has(self, name: str) -> bool:
        is_factor = self._has_lora and name.endswith(_FACTORS)
        return name in self.weights or (is_factor and name.rpartition(".")[0] in self.weights)

    def save(
        self,
        path: FilePath,
        weights: FilePath | Mapping[str, Any],
        *,
        replace: bool = False,
        external_data: bool = False,
    ) -> None:
        """Writes a copy of an ONNX model with other weights, and LoRA merged.

        Args:
            weights: A trainer's, or the path of a checkpoint, whose LoRA and ties are checked. It
                warns of those that are not the model's, such as a new head's.
            replace: Lets it overwrite a file, other than the model's own.
            external_data: Large weights go to a file beside it, as they do anyway past 2 GB.
        """
        encoded = encode_path(path)
        if os.path.realpath(path) == self._real_path:
            raise located(ArgumentError, f"{path} is the file that this model reads")
        named, record = _files.load_named(weights)
        if problem := self._problem_with(named, record):
            raise problem
        store, others = Store(), []
        for name, array in named.items():
            if self._has(name):
                store[name] = array
            elif not name.startswith(RESERVED):
                others.append(name)
        if not store.names():
            raise located(BadNameError, "none of these arrays is one of the model's weights")
        if others:
            warn(f"{path} will lack {others}, which are not the model's")
        options = _SaveOptions(replace=bool(replace), external_data=bool(external_data))
        if world().rank == 0:  # under mpirun, for all
            check(_save(encoded, self._handle, store, byref(options)))
