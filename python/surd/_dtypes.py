"""NumPy's dtypes and the library's."""

from ctypes import c_char_p, c_int
from itertools import count, takewhile
from typing import Any

import numpy as np

from surd._errors import DTypeError, located
from surd._library import declare

_dtype_name = declare("dtype_name", c_char_p, c_int)
NAMES: list[str] = [name.decode() for name in takewhile(bool, map(_dtype_name, count()))]
BFLOAT16 = NAMES.index("bfloat16")
# The extension reads this. bfloat16 joins when it is first met, since ml_dtypes is slow to import.
CODES: dict[np.dtype[Any], int] = {
    np.dtype(name): code for code, name in enumerate(NAMES) if code != BFLOAT16
}
_DTYPES = {code: dtype for dtype, code in CODES.items()}


def numpy_dtype(code: int) -> np.dtype[Any] | None:
    """None for bfloat16, if ml_dtypes is not installed."""
    if code not in _DTYPES:
        try:
            import ml_dtypes
        except ImportError:
            return None
        _DTYPES[code] = np.dtype(ml_dtypes.bfloat16)
        CODES[_DTYPES[code]] = code
    return _DTYPES[code]


def shown_dtype(code: int) -> Any:
    """NumPy's dtype, or the name if NumPy has none."""
    dtype = numpy_dtype(code)
    return NAMES[code] if dtype is None else dtype


def code_of(dtype: Any) -> int:
    """The surd_dtype for a name, or for anything that np.dtype takes."""
    name = dtype if isinstance(dtype, str) and dtype in NAMES else np.dtype(dtype).name
    if name not in NAMES:
        raise located(DTypeError, f"surd has no dtype {name}; it has {', '.join(NAMES)}")
    return NAMES.index(name)


def is_float(code: int) -> bool:
    return "float" in NAMES[code]
