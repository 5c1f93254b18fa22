"""Times the workloads on a GPU, beside PyTorch eager and torch.compile, against the targets.

Each contender gets the same inputs, queues many runs and waits once. Rounds alternate between
contenders, and the median counts. surd's results must match float64 before its time does. The ratio
is the faster peer's time over surd's. Nobody uses TF32, and the peers use no CUDA graphs.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import libsurd
import models
import numpy as np
import torch
import torch_models
import torch_peer
import workloads

BANDWIDTH_TARGET, MEAN_TARGET, MATMUL_TARGET = 0.85, 1.2, 1 / 1.05
ROUNDS, SECONDS_PER_ROUND = 5, 0.04
CHECKED_STEPS = 5

Action = Callable[[], object]


@dataclass
class Race:
    device: libsurd.Device
    torch_device: str

    def wait(self) -> None:
        self.device.synchronize()
        if self.torch_device == "cuda":
            torch.cuda.synchronize()

    def seconds_per_call(self, call: Action, count: int) -> float:
        self.wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        self.wait()
        return (time.perf_counter() - start) / count

    def medians(self, calls: list[Action]) -> list[float]:
        for call in calls:
            self.seconds_per_call(call, 3)
        counts = [3 + int(SECONDS_PER_ROUND / self.seconds_per_call(call, 3)) for call in calls]
        rounds = [list(map(self.seconds_per_call, calls, counts)) for _ in range(ROUNDS)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    def copy_bandwidth(self, count: int) -> float:
        """In bytes read and written per second."""
        source = torch.rand(count, device=self.torch_device)
        target = torch.empty_like(source)
        return float(2 * source.nbytes / self.medians([lambda: target.copy_(source)])[0])

    def measure(self, workload: workloads.Workload) -> tuple[list[float], int]:
        """The seconds of eager, compiled and surd, and the bytes of the inputs and outputs."""
        torch.manual_seed(0)
        options = {"dtype": getattr(torch, workload.dtype), "device": self.torch_device}
        tensors = [
            torch.empty(shape, **options).uniform_(*workload.bounds(name))
            for name, shape in workload.inputs.items()
        ]
        arrays = {name: x.cpu().numpy() for name, x in zip(workload.inputs, tensors, strict=True)}
        eager = torch_peer.eager(workload.program, list(workload.inputs))
        compiled = torch_peer.compiled(eager, tensors)
        inputs = {name: libsurd.Tensor(self.device, array) for name, array in arrays.items()}
        with closing(libsurd.Run(self.device, workload.program, inputs)) as run:
            times = self.medians([lambda: eager(*tensors), lambda: compiled(*tensors), run.queue])
            # After the timing, so that it is the replayed graph whose results are checked.
            results = run.results()
        workload.check(results, [x.cpu().numpy() for x in eager(*(x.double() for x in tensors))])
        return times, sum(array.nbytes for array in [*results, *arrays.values()])

    def torch_step(self, model: models.Model, compiled: bool) -> Callable[[], float]:
        step = torch_models.trainer(model, compiled, self.torch_device)
        batch = [torch.tensor(x, device=self.torch_device) for x in model.batches(1)[0].values()]
        return lambda: float(step(*batch))

    def measure_training(self, model: models.Model) -> list[float]:
        """The seconds of eager, compiled and surd. Each step waits for its loss."""
        batch = {name: libsurd.Tensor(self.device, x) for name, x in model.batches(1)[0].items()}
        trainer = libsurd.Trainer(self.device, model, batch)
        steps = [self.torch_step(model, compiled) for compiled in (False, True)]
        steps.append(lambda: trainer.step(**batch))
        wide = self.torch_step(replace(model, dtype="float64"), compiled=False)
        losses = [[step() for _ in range(CHECKED_STEPS)] for step in (steps[-1], wide)]
        workloads.check_losses(*np.array(losses))
        return self.medians([*steps])


def row_text(name: str, times: list[float]) -> str:
    cells = "".join(f"{t * 1e6:11.1f}" for t in times)
    return f"{name:22}{cells}{min(times[:2]) / times[2]:11.2f}"


def judge(what: str, figures: dict[str, float], target: float) -> bool:
    if not figures:
        return True
    name = min(figures, key=lambda key: figures[key])
    met = figures[name] >= target
    verdict = "met   " if met else "MISSED"
    print(f"{verdict} {what}: {figures[name]:.2f} ({name}); the target is {target:.2f}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libsurd.so")
    parser.add_argument("--only", default="", help="the workloads whose name contains this")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, and peers on the CPU")
    parser.add_argument("--training", action="store_true", help="steps of the models instead")
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    race = Race(libsurd.Device(options.library, "cuda"), "cpu" if options.rehearse else "cuda")
    bandwidth = race.copy_bandwidth(1 << 10 if options.rehearse else 1 << 28)
    print(f"{race.device.description}; PyTorch {torch.__version__}")
    print(f"a copy reads and writes {bandwidth / 1e9:.0f} GB/s")
    headings = ["eager", "compiled", "surd", "ratio", "of a copy"]
    print(f"{'microseconds':22}" + "".join(f"{heading:>11}" for heading in headings), flush=True)

    if options.training:
        for name, model in (models.TINY if options.rehearse else models.STANDARD).items():
            if options.only in name:
                print(row_text(name, race.measure_training(model)), flush=True)
        return 0

    ratios, streaming, failures = {}, {}, 0
    for name, workload in workloads.resized("tiny" if options.rehearse else "gpu").items():
        if options.only not in name:
            continue
        try:
            times, moved = race.measure(workload)
        except Exception as error:  # a peer's too, which should not cost the rest of the table
            print(f"{name:22} FAILED: {type(error).__name__}: {error}", flush=True)
            failures += 1
            continue
        finally:
            torch.cuda.empty_cache()
        ratios[name] = min(times[:2]) / times[2]
        row = row_text(name, times)
        if workload.streams:
            streaming[name] = moved / times[2] / bandwidth
            row += f"{streaming[name]:11.0%}"
        print(row, flush=True)
    if not ratios:
        print("nothing was measured")
        return 1

    mean = {f"{len(ratios)} workloads": statistics.geometric_mean(ratios.values())}
    products = {name: ratio for name, ratio in ratios.items() if "bmm" in name}
    met = [
        judge("the least share of a copy's bandwidth", streaming, BANDWIDTH_TARGET),
        judge("the geometric mean of the ratios", mean, MEAN_TARGET),
        judge("the least ratio of a batched matmul", products, MATMUL_TARGET),
    ]
    if options.rehearse:
        print("This was a rehearsal, so the times mean nothing.")
    return int(failures > 0 or not (all(met) or options.rehearse))


if __name__ == "__main__":
    sys.exit(main())
