"""Acting as one with the other processes that mpirun or srun started, if there are any."""

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_int64, c_size_t, c_void_p

from surd._errors import PeerError, located
from surd._library import check, declare
from surd._parallel import world

_all_gather = declare("group_all_gather", c_int, c_void_p, c_void_p, c_size_t, c_void_p, slow=True)


def group() -> int | None:
    """The surd_group of them all; None for a process that is alone."""
    return world()._address if world().size > 1 else None


def gather(*numbers: int) -> list[tuple[int, ...]]:
    """Each rank's numbers. Every rank calls this."""
    if not group():
        return [numbers]
    row = c_int64 * len(numbers)
    rows = (row * world().size)()
    check(_all_gather(group(), row(*numbers), ctypes.sizeof(row), rows))
    return [tuple(own) for own in rows]


def on_first(action: Callable[[], None]) -> None:
    """Rank 0 acts for all, as in writing a file. The others wait, and fail if it does."""
    has_failed = True
    try:
        if world().rank == 0:
            action()
        has_failed = False
    finally:
        first_has_failed = gather(has_failed)[0][0]
    if first_has_failed:
        raise located(PeerError, "rank 0 could not write the file; its message says why")
