"""The columns of a table in memory, which names match as they do those of a file."""

from collections.abc import Mapping, Sequence
from ctypes import byref, c_bool, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np

from surd._errors import BadNameError, located
from surd._handles import Handle, texts
from surd._library import check, declare, encode

_P = c_void_p
_find = declare("internal_find_heading", c_int, _P, c_char_p, _P)
_is_column = declare("internal_formula_is_column", c_int, _P, _P, _P, c_char_p, c_int, _P)
_NO_CLUE, _IN_TABLE, _PICKED = range(3)  # sd_column_clue


def headings_of(data: Any) -> Sequence[Any] | None:
    """Of a dict, a data frame or a structured array."""
    names = data.dtype.names if isinstance(data, np.ndarray) else getattr(data, "columns", None)
    return list(data) if isinstance(data, Mapping) else None if names is None else list(names)


def find_heading(headings: Sequence[Any], key: Any) -> Any:
    """The one that a name or a number stands for, or None."""
    if key in headings:
        return key
    if isinstance(key, int):
        return headings[key] if -len(headings) <= key < len(headings) else None
    index = c_int64()
    check(_find(texts(map(str, headings)), encode(str(key)), byref(index)))
    return headings[index.value] if index.value >= 0 else None


def column(data: Any, key: Any) -> Any:
    heading = find_heading(headings_of(data) or (), key)
    if heading is None:
        raise located(BadNameError, f"the data has no column {key!r}")
    return data[heading]


def is_column(
    formula: Handle, starts: Handle, headings: Sequence[Any], name: str, *, is_picked: bool
) -> bool:
    """Whether a name of the formula is data, and no parameter."""
    answer = c_bool()
    clue = _PICKED if is_picked else _NO_CLUE
    check(_is_column(formula, starts, texts(map(str, headings)), encode(name), clue, byref(answer)))
    return answer.value
