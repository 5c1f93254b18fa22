"""One contender in a process of its own, so that no other's threads or heap get in its way.

Worker is the race's end. It sends a method of Session and its arguments, and gets the result back.
"""

import ctypes
import gc
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import contenders
import models
import numpy as np
from workloads import Array, Workload, check_losses

Facts = dict[str, Any]

ENVIRONMENT = {
    # Freed buffers stay in the heap, so that a peer pays for few page faults at each call.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "MALLOC_TOP_PAD_": str(1 << 28),
    # Its pool of compiling processes could not be stopped with it.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's, which only checks results
}
# It makes each contender load its compiler, and whatever it has for products and for loops.
WARM_UP = Workload(
    "y = sum(sqrt(x @ x)); dx = grad(y, x); return y, dx", {"x": [40, 40]}, positive=["x"]
)
# A peer is checked only to show that it computes the same thing.
PEERS_LEEWAY = 100
BATCHES = 32  # that a model trains on in turn
LEAST_SAMPLES, LEAST_SAMPLE_SECONDS = 3, 50e-6


class WorkerError(Exception):
    pass


def resident_bytes(field: str, process: int | str = "self") -> int:
    """0 for a process that has ended."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) << 10 if found else 0


def settle_memory() -> int:
    """Gives free memory back, starts the peak afresh, and returns what is resident."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return resident_bytes("VmRSS")


def _seconds_per_call(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def _load(path: str) -> list[Array]:
    with np.load(path) as archive:
        return list(archive.values())


class Session:
    contender: contenders.Contender
    entry: contenders.Entry | None = None

    def open(self, name: str, library: str) -> Facts:
        start = time.perf_counter()
        self.contender = contenders.make(name, Path(library))
        self.contender.start(WARM_UP.program, self.contender.copy(WARM_UP.arrays()))
        seconds = time.perf_counter() - start
        self.leeway = PEERS_LEEWAY if name in contenders.PEERS else 1
        version = self.contender.version
        return {"version": version, "start_seconds": seconds, "idle_bytes": settle_memory()}

    def save_reference(self, fields: Facts, path: str) -> None:
        workload = Workload(**fields)
        wide = {name: array.astype(np.float64) for name, array in workload.arrays().items()}
        np.savez(path, *self.contender.start(workload.program, self.contender.copy(wide)).results())

    def save_losses(self, name: str, path: str) -> None:
        model = replace(models.STANDARD[name], dtype="float64")
        np.savez(path, *self.contender.train(model, self.batches(model)).results())

    def batches(self, model: models.Model) -> list[contenders.Inputs]:
        return [self.contender.copy(batch) for batch in model.batches(BATCHES)]

    def begin(
        self, start: Callable[[], contenders.Entry], check: Callable[[list[Array]], None]
    ) -> Facts | None:
        before = settle_memory()
        began = time.perf_counter()
        self.entry = entry = start()
        seconds = time.perf_counter() - began
        peak = max(resident_bytes("VmHWM") - before, 0)
        if entry.abstains:
            return None
        check(entry.results())
        return {"first_seconds": seconds, "peak_bytes": peak, "is_scalar": entry.is_scalar}

    def enter(self, fields: Facts, reference: str) -> Facts | None:
        """Starts on a workload, and checks its results. None if it abstains."""
        self.entry = None
        workload = Workload(**fields)
        inputs = self.contender.copy(workload.arrays())
        return self.begin(
            lambda: self.contender.start(workload.program, inputs),
            lambda results: workload.check(results, _load(reference), self.leeway),
        )

    def enter_training(self, name: str, reference: str) -> Facts | None:
        """The same for a model, whose first losses are checked."""
        self.entry = None
        model = models.STANDARD[name]
        batches = self.batches(model)
        return self.begin(
            lambda: self.contender.train(model, batches),
            lambda results: check_losses(results[0], _load(reference)[0]),
        )

    def time(self, seconds: float) -> float:
        """The median time of a call. Short ones are timed in batches, to leave out the clock."""
        assert self.entry
        call, batch = self.entry.call, 1
        call()
        while batch * _seconds_per_call(call, batch) < LEAST_SAMPLE_SECONDS:
            batch *= 2
        samples: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(samples) < LEAST_SAMPLES or time.perf_counter() < deadline:
            samples.append(_seconds_per_call(call, batch))
        return statistics.median(samples)


def serve(session: Session) -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # for whatever a library prints
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"result": getattr(session, method)(*arguments)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


class Worker:
    """The process is stopped between requests, since idle threads spin."""

    def __init__(self, name: str, scratch: Path, script: str = __file__) -> None:
        self.name = name
        # With an empty cache, the time to a first result includes compiling.
        cache = {"TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor")}
        self.process = subprocess.Popen(
            [sys.executable, "-B", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | ENVIRONMENT | cache,
            process_group=0,  # so that the system ends it if it is left behind stopped
        )

    def ask(self, method: str, *arguments: object) -> Any:  # noqa: ANN401
        assert self.process.stdin
        assert self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps([method, *arguments]), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.name} ended with status {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        reply = json.loads(line)
        if "error" in reply:
            raise WorkerError(f"{self.name}: {reply['error']}")
        return reply["result"]

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


if __name__ == "__main__":
    serve(Session())
