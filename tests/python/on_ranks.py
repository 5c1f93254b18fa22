"""all_reduce and broadcast_from_rank within surd.world(). usage: on_ranks.py RANKS, on each rank"""

import sys

import numpy as np
import surd

group = surd.world()
assert group.size == int(sys.argv[1])
x = np.full(3, group.rank + 1.0)
total = group.size * (group.size + 1) / 2
both = surd.jit(
    lambda x: (surd.all_reduce(x), surd.broadcast_from_rank(x, group.size - 1)), group=group
)
for _ in range(3):
    assert [part[0] for part in both(x)] == [total, group.size]
slope = surd.grad(lambda w: surd.all_reduce(w * x[0]), group=group)
assert slope(1.0) == group.size * x[0]
