"""A trace becomes a program. Traces that compute the same can share one."""

import ctypes
from collections.abc import Callable, Hashable, Sequence
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from surd import _native, _random
from surd._arrays import bindable
from surd._dtypes import numpy_dtype
from surd._errors import BadNameError, located
from surd._library import COptions, check, checked, declare, find_device
from surd._tracing import Trace, Traced
from surd._tree import flatten, unflatten

CACHE_SIZE = 64

_output = declare("output", c_int, c_char_p, c_void_p)
_compile = declare("compile", c_void_p, c_void_p, c_void_p, slow=True)
_graph_input = declare("graph_input", c_char_p, c_void_p, c_size_t)
_needs = declare("program_needs", c_bool, c_void_p, c_char_p)
_fingerprint = declare("program_fingerprint", c_int, c_void_p, c_void_p)
_program_free = declare("program_free", None, c_void_p)

Supply = Callable[[], list[Any]]  # gives the arrays for the inputs that are no arguments
Launch = tuple[_native.Program, Supply]

shared: dict[Any, _native.Program] = {}  # by what they compute


def c_options(options: dict[str, Any]) -> COptions:
    """surd_options, from those of `Options` that the library has."""
    made = COptions(ctypes.sizeof(COptions), find_device(options.get("device", "cpu")))
    for name, value in options.items():
        if name == "group":
            made.group = value._address
        elif name != "device":
            setattr(made, name, max(-1, min(value, 1 << 30)))  # ctypes would wrap it
    return made


def remember(programs: dict[Any, _native.Program], key: Any, program: _native.Program) -> None:
    """Adds it to a cache, in place of the one that was used longest ago if that is full."""
    entries = list(programs.copy().items())  # another thread may be changing it
    entries.sort(key=lambda entry: -entry[1].last_used())
    for old, _ in entries[CACHE_SIZE - 1 :]:
        programs.pop(old, None)
    programs[key] = program


def _output_port(name: str, value: Traced, on_host: bool) -> Any:
    shape = value._extents
    dtype = numpy_dtype(value._code) if on_host else None
    return name, value._code, (None if -1 in shape else shape, dtype)


def _add_outputs(trace: Trace, results: Any) -> tuple[tuple[Any, ...], Any]:
    """Their ports, and the tree with each one's index in its place."""
    leaves, indices = flatten(results)
    values = [trace.lift(leaf) for leaf in leaves if not isinstance(leaf, str)]
    numbers = iter(range(len(values)))
    skeleton = unflatten(indices, [x if isinstance(x, str) else next(numbers) for x in leaves])
    on_host = trace.options.get("device", "cpu") == "cpu"
    ports = []
    for value in values or [trace.lift(0)]:  # a program must have one
        ports.append(_output_port(f"result {trace.output_count}", value, on_host))
        trace.check(_output(ports[-1][0].encode(), value._value))
        trace.output_count += 1
    return tuple(ports), skeleton


def _other_inputs(trace: Trace, program: int, first: int) -> tuple[list[str], Supply]:
    suppliers = {_random.STATE: _random.next_key} | trace.suppliers
    names, index = [], first
    while name := _graph_input(trace.graph, index):
        names += [name.decode()] if _needs(program, name) else []
        index += 1
    if missing := [name for name in names if name not in suppliers]:
        raise located(BadNameError, f"nothing gives {missing[0]!r} its elements in this function")
    needed = [suppliers[name] for name in names]
    return names, lambda: [bindable(supply()) for supply in needed]


def _structure(tree: Any) -> Any:
    if isinstance(tree, dict):
        return type(tree), tuple((type(key), key, _structure(x)) for key, x in tree.items())
    return (type(tree), *map(_structure, tree)) if isinstance(tree, list | tuple) else tree


def _identity(trace: Trace, program: int) -> Hashable:
    """What it computes and how, and the lines that its errors would name."""
    number = c_uint64()
    check(_fingerprint(program, ctypes.byref(number)))
    return number.value, frozenset(trace.options.items()), tuple(trace.places)


def compile_trace(trace: Trace, arguments: Sequence[str], results: Any) -> Launch:
    """The program that takes the inputs named in `arguments`, and gives the tree `results`.

    If the trace is a fleeting one, that may be an earlier trace's, and needs this one's supply.
    """
    ports, skeleton = _add_outputs(trace, results)
    options = c_options(trace.options)
    compiled = checked(_compile(trace.graph, ctypes.byref(options)))
    try:
        others, supply = _other_inputs(trace, compiled, len(arguments))
        inputs, key = (*arguments, *others), None
        if trace.is_fleeting:
            key = _identity(trace, compiled), inputs, trace.input_types(), _structure(skeleton)
    except BaseException:
        _program_free(compiled)
        raise
    if earlier := shared.get(key):
        _program_free(compiled)
        return earlier, supply
    own = list if key else supply  # a shared program must not keep this call's arrays
    program = _native.Program(compiled, options.device, inputs, ports, skeleton, own, np.empty)
    if key:
        remember(shared, key, program)
    return program, supply
