"""The key behind draws that are given none: dropout, and any with key=None."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import random

STATE = "surd.random"  # the name that the library reads it under
_seeded: "random.Random | None" = None


def seed(number: int | None) -> None:
    """Makes the draws that have no key, and dropout, repeatable from here on.

    At first, and after seed(None), they differ from process to process.
    """
    import random

    global _seeded  # noqa: PLW0603
    _seeded = None if number is None else random.Random(str(int(number)))


def next_key() -> NDArray[Any]:
    bits = _seeded.getrandbits(64) if _seeded else int.from_bytes(os.urandom(8))
    return np.array(bits, np.uint64)
