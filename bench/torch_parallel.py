"""One rank of DistributedDataParallel over gloo, with one thread. A single rank is not wrapped.

usage: torch_parallel.py MODEL DTYPE FOLDER MEETING_FILE RANK RANKS

Each line of standard input is a number of steps. It answers with their median time and its losses.
"""

import itertools
import json
import statistics
import sys
import time
from dataclasses import replace

import models
import numpy as np
import torch
import torch_models
from torch.nn.parallel import DistributedDataParallel


def serve(model: models.Model, folder: str, meeting: str, rank: int, ranks: int) -> None:
    torch.set_num_threads(1)
    net = torch_models.network(model)
    if ranks > 1:
        torch.distributed.init_process_group(
            "gloo", init_method=f"file://{meeting}", rank=rank, world_size=ranks
        )
        net = DistributedDataParallel(net, gradient_as_bucket_view=True)
    step = torch_models.trainer_of(net, model)
    x, y = (torch.from_numpy(np.load(f"{folder}/{name}.npy")).split(model.batch) for name in "xy")
    batches = itertools.cycle(zip(x, y, strict=True))
    for line in sys.stdin:
        times, losses = [], []
        for batch in itertools.islice(batches, int(line)):
            began = time.perf_counter()
            losses.append(float(step(*(whole.chunk(ranks)[rank] for whole in batch))))
            times.append(time.perf_counter() - began)
        print(json.dumps([statistics.median(times), losses]), flush=True)


if __name__ == "__main__":
    name, dtype, folder, meeting, rank, ranks = sys.argv[1:]
    serve(replace(models.STANDARD[name], dtype=dtype), folder, meeting, int(rank), int(ranks))
