"""From a Python function or a text program to the values that a trainer needs."""

from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from surd._arguments import positional_parameters
from surd._errors import ArgumentError, DTypeError, ParseError, located
from surd._handles import FilePath, Handle, Sized, listed, read_program
from surd._library import declare, encode
from surd._tracing import Trace, Traced

_P = c_void_p
_scope_new = declare("scope_new", _P, _P)
_scope_free = declare("scope_free", None, _P)
_parse = declare("scope_parse", c_int, _P, c_char_p, _P, slow=True)
_returned = declare("scope_returned", c_char_p, _P, c_size_t)
_value = declare("scope_value", _P, _P, c_char_p)
_set_place = declare("graph_set_place", c_int, _P, c_char_p)


class _ParseOptions(Sized):
    _fields_ = (("size", c_size_t), ("origin", c_char_p), ("partial", c_int64))


class FunctionLoss:
    """`function(params, *data)`, or `function(*data)` if there is no tree of parameters."""

    def __init__(self, function: Callable[..., Any], has_tree: bool) -> None:
        self.function = function
        self.title = getattr(function, "__qualname__", None) or repr(function)
        self.data_names = [p.name for p in positional_parameters(function)[has_tree:]]

    def build(
        self, trace: Trace, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Traced]:
        """The loss first, and then the metrics."""
        result = self.function(*args, **kwargs)
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping):
            result = None if "loss" in result[1] else {"loss": result[0], **result[1]}
        elif not isinstance(result, tuple | list | Mapping | None):
            result = {"loss": result}
        if not isinstance(result, Mapping) or "loss" not in result:
            problem = f'{self.title} must return the loss, or `loss, {{"accuracy": ...}}`'
            raise located(DTypeError, problem)
        return {str(name): trace.lift(result[name]) for name in ("loss", *result)}


class TextLoss:
    """A program that returns the loss, and then any metrics."""

    data_names: Sequence[str] = ()

    def __init__(self, program: FilePath) -> None:
        self.text, self.origin = read_program(program)
        self.title = repr(self.origin or "a text program")

    def values(self, trace: Trace, names: Sequence[str] | None = None) -> dict[str, Traced]:
        """Any of its variables; by default what it returns."""
        scope = Handle(_scope_new(trace.graph), _scope_free)
        origin = encode(self.origin) if self.origin else None
        options = _ParseOptions(origin=origin, partial=names is not None)
        _set_place(trace.graph, None)  # so that messages give the program's own lines
        trace.check(_parse(scope, encode(self.text), byref(options)))
        chosen = listed(_returned, scope) if names is None else names
        return {name: trace.made(_value(scope, encode(name))) for name in chosen}

    def build(
        self, trace: Trace, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Traced]:
        if args:
            raise located(ArgumentError, "a text program takes its data by name, as in x=images")
        returned = list(self.values(trace).items())
        if not returned or "loss" in dict(returned[1:]):
            raise located(ParseError, "the program must return its loss first")
        return {"loss": returned[0][1], **dict(returned[1:])}
