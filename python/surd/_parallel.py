"""The processes that all_reduce and broadcast_from_rank work within."""

import functools
from ctypes import c_int, c_void_p
from dataclasses import dataclass, field

from surd._library import checked, declare

_world = declare("group_world", c_void_p, slow=True)
_rank = declare("group_rank", c_int, c_void_p)
_size = declare("group_size", c_int, c_void_p)


@dataclass(frozen=True)
class Group:
    """Processes that exchange arrays. `rank` is this one's number, from 0 to `size` - 1."""

    rank: int
    size: int
    _address: int = field(repr=False)

    def __reduce__(self) -> tuple[object, ...]:
        return world, ()


@functools.cache
def world() -> Group:
    """All the processes that mpirun or srun started, or else this one alone. All must call it.

    Give it to jit or a derivative as `group`.
    """
    address = checked(_world())
    return Group(_rank(address), _size(address), address)
