"""The library's batch loader."""

from collections.abc import Mapping
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import NamedTuple

import numpy as np

from surd import _ranks
from surd._arrays import Array, as_tensor
from surd._errors import FormatError, ShapeError, located
from surd._handles import Handle, Sized, texts, whole
from surd._library import check, declare, find_device, pointers

_P = c_void_p
_new = declare("batches_new", _P, c_size_t, _P, _P, _P, slow=True)
_free = declare("batches_free", None, _P)
_next = declare("batches_next", c_int, _P, _P, slow=True)
_seek = declare("batches_seek", c_int, _P, c_int64, c_int64)
_epoch = declare("batches_epoch", c_int64, _P)
_index = declare("batches_index", c_int64, _P)
_per_epoch = declare("batches_per_epoch", c_int64, _P)
_loaded_rows = declare("batches_loaded_rows", c_int64, _P)


class _Options(Sized):
    """surd_batch_options."""

    _fields_ = (
        *(("size", c_size_t), ("device", _P), ("batch_size", c_int64), ("seed", c_uint64)),
        *(("shuffle", c_int), ("drop_last", c_int), ("group", _P)),
    )


class Order(NamedTuple):
    """What a position means nothing without, by its names in a checkpoint."""

    rows: int
    batch_size: int
    seed: int
    shuffle: bool
    drop_last: bool


class Batches(Handle):
    """Goes through arrays along their first axis. With none, an epoch is one empty batch."""

    is_saved = False  # it only holds a checkpoint's position

    def __init__(
        self,
        tensors: Mapping[str, Array],
        batch: int | None,
        device: str = "cpu",
        *,
        seed: int = 0,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.has_data = bool(tensors)
        tensors = tensors or {"row": as_tensor(np.zeros(1, np.uint8))}
        lengths = {name: tensor.shape[0] for name, tensor in tensors.items()}
        rows = min(lengths.values())
        if rows == 0 or rows != max(lengths.values()):
            raise located(ShapeError, f"batches need arrays of one length above 0, not {lengths}")
        size = rows if batch is None else whole("batch", batch, 1)
        self.order = Order(
            rows, min(size, rows), seed if shuffle else 0, bool(shuffle), bool(drop_last)
        )
        options = _Options(device=find_device(device), batch_size=size, seed=seed)
        options.shuffle, options.drop_last, options.group = *self.order[3:], _ranks.group()
        addresses = pointers([tensor._address() for tensor in tensors.values()])
        super().__init__(_new(len(tensors), texts(tensors), addresses, byref(options)), _free)
        self.per_epoch = int(_per_epoch(self))

    @staticmethod
    def saved(metadata: Mapping[str, str]) -> "Batches | None":
        """A loader of nothing, in the order that a checkpoint has, to keep its position."""
        if "surd.data.rows" not in metadata:
            return None
        try:
            rows, size, seed, *flags = (int(metadata[f"surd.data.{k}"]) for k in Order._fields)
            nothing = {"row": as_tensor(np.broadcast_to(np.uint8(0), (rows, 0)))}
        except (KeyError, ValueError):
            raise located(FormatError, "the checkpoint's position is damaged") from None
        position = Batches(nothing, size, seed=seed, shuffle=flags[0] != 0, drop_last=flags[1] != 0)
        position.is_saved = True
        return position

    @property
    def epoch(self) -> int:
        return int(_epoch(self))

    @property
    def index(self) -> int:
        return int(_index(self))

    def seek(self, epoch: int, index: int) -> None:
        check(_seek(self, epoch, index))

    def load_next(self) -> int:
        """Gives the number of rows."""
        check(_next(self, None))
        return int(_loaded_rows(self))
