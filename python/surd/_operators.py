"""A function for each operator in the library's table. The build writes this module's stub."""

import inspect
import keyword
from collections.abc import Callable
from typing import Any

from surd._apply import apply
from surd._operand import TABLE
from surd._table import OTHER_NAMES, Operator

_WORDS = {"": inspect.Parameter.empty, "None": None, "True": True, "False": False}


def _default(source: str) -> Any:
    if source in _WORDS:
        return _WORDS[source]
    if source.startswith('"'):
        return source[1:-1]
    return int(source) if source.lstrip("-").isdigit() else float(source)


def _parameter(name: str, default: str) -> inspect.Parameter:
    if name.startswith("*"):
        return inspect.Parameter(name[1:], inspect.Parameter.VAR_POSITIONAL)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, kind, default=_default(default))


def _function(operator: Operator) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return apply(operator.name, *args, **kwargs)

    function.__name__ = function.__qualname__ = operator.name
    function.__module__, function.__doc__ = "surd", operator.summary
    signature = inspect.Signature([_parameter(*parameter) for parameter in operator.parameters])
    vars(function)["__signature__"] = signature
    return function


def _functions() -> dict[str, Callable[..., Any]]:
    found = {name: _function(operator) for name, operator in TABLE.items()}
    found |= {other: found[name] for other, name in OTHER_NAMES.items()}
    return {name: function for name, function in found.items() if not keyword.iskeyword(name)}


_FUNCTIONS = _functions()
__all__ = sorted(_FUNCTIONS)  # noqa: PLE0605


def __getattr__(name: str) -> Callable[..., Any]:
    # As globals, names such as `sum` and `pow` would hide the builtins from this module.
    if name not in _FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _FUNCTIONS[name]
