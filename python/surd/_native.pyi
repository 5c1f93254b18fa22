from collections.abc import Callable
from typing import Any, Self

from surd._arrays import Array

def configure(
    error: Callable[[int, bytes], BaseException],
    ndarray: type,
    codes: dict[Any, int],
    array_type: type[Tensor],
    unflatten: Callable[[Any, Any], Any],
    thread: object,
    /,
) -> None: ...
def adopt(address: int | None, /) -> Array:
    """Takes over a reference to a surd_tensor. For 0 it raises the library's last error."""

def can_bind(array: Any, /) -> bool:
    """Whether a program can read it where it lies."""

def wrap(array: object, /) -> Array:
    """A tensor over an aligned ndarray's memory. The tensor keeps the ndarray alive."""

def from_capsule(capsule: object, /) -> Array: ...
def drop_spares() -> None:
    """Frees the memory that is kept for later results."""

class Tensor:
    def _address(self) -> int:
        """The surd_tensor, borrowed."""

    def _capsule(self, flags: int, /) -> Any:
        """A capsule of DLPack 1, with these flags besides the tensor's own."""

    def _legacy_capsule(self) -> Any: ...
    def _describe(self) -> tuple[int, tuple[int, ...], str, int, tuple[int, ...]]:
        """The surd_dtype, shape, device, address of the data, and strides in elements."""

class Program:
    def __new__(
        cls,
        program: int,
        device: int,
        inputs: tuple[str, ...],
        outputs: tuple[tuple[str, int, tuple[tuple[int, ...] | None, Any]], ...],
        skeleton: Any,
        supply: Callable[[], list[Any]],
        empty: Callable[..., Any],
        /,
    ) -> Self:
        """Takes over a surd_program.

        An output is (name, surd_dtype, (shape, NumPy dtype)). Its shape is None if it is symbolic,
        and its NumPy dtype is None to get an Array. `supply` gives the arrays for the inputs that
        follow a call's arguments.
        """

    def run(self, supply: Callable[[], list[Any]], /) -> Any:
        """Runs one that has no arguments, with `supply` in place of its own."""
    def last_used(self) -> int: ...

class Dispatcher:
    """A subclass provides _convert, _compile and _inline: see Function."""

    def __init__(
        self,
        programs: dict[Any, Program],
        static_positions: frozenset[int],
        static_names: frozenset[str],
        traced_numbers: int,
        ignored: int,
        /,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
