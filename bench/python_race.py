"""Times the Python package beside JAX: compiled calls, and the import.

Both trace the same functions. surd takes and gives NumPy arrays, and JAX its own. The column for C
is the same program through surd_execute, on tensors that stay bound.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import libsurd
import numpy as np
import report
import workloads
from workloads import Array

Call = Callable[[], Any]

# Each workload's forward pass. Its last input is the gradient of the result.
FORWARD: dict[str, Callable[..., Any]] = {
    "core-pow-tiny": lambda x, y: x**y,
    "core-div-const": lambda x: 3.0 / x,
    "core-pow": lambda x, y: x**y,
    "core-div-broadcast": lambda a, b: a / b,
    "core-bmm-small": lambda a, b: a.mT @ b,
}
IMPORT = "import numpy, time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def compiled(library: ModuleType, forward: Callable[..., Any]) -> Callable[..., list[Any]]:
    def with_gradients(*arrays: Array) -> list[Array]:
        result, pull_back = library.vjp(forward, *arrays[:-1])
        return [result, *pull_back(arrays[-1])]

    function: Callable[..., list[Any]] = library.jit(with_gradients)
    return function


def best_seconds(calls: dict[str, Call], rounds: int) -> dict[str, float]:
    """The best mean of rounds of about 40 ms, which alternate."""
    counts = {name: 1 + int(0.2 / timeit.timeit(call, number=5)) for name, call in calls.items()}
    times = [
        {name: timeit.timeit(calls[name], number=count) / count for name, count in counts.items()}
        for _ in range(rounds)
    ]
    return {name: min(each[name] for each in times) for name in calls}


def race(surd: ModuleType, cpu: libsurd.Device, name: str, rounds: int) -> dict[str, float]:
    workload = workloads.read(workloads.STANDARD)[name]
    arrays = workload.arrays()
    run = libsurd.Run(cpu, workload.program, {k: libsurd.Tensor(cpu, a) for k, a in arrays.items()})
    run.queue()
    own, peer = compiled(surd, FORWARD[name]), compiled(jax, FORWARD[name])
    inputs, peers_inputs = tuple(arrays.values()), tuple(map(jax.device_put, arrays.values()))
    reference = [np.asarray(result, np.float64) for result in peer(*peers_inputs)]
    workload.check(own(*inputs), reference)
    workload.check(run.results(), reference)

    def call_peer() -> None:
        peer(*peers_inputs)[-1].block_until_ready()

    calls: dict[str, Call] = {"JAX": call_peer, "surd": lambda: own(*inputs), "C": run.bare_call()}
    seconds = best_seconds(calls, rounds)
    run.close()
    return seconds


def import_seconds(module: str, path: Path, rounds: int) -> float:
    """In a fresh process. The first writes the bytecode, as installing a package does."""
    environment = os.environ | {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", IMPORT.format(module)]
    return min(float(subprocess.check_output(command, env=environment)) for _ in range(rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="holds python/surd")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("there must be a round")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # it would cost a hand-over
    path = options.build / "python"
    sys.path.insert(0, str(path))
    surd = importlib.import_module("surd")
    cpu = libsurd.Device(options.build / "libsurd.so", "cpu")
    rows = {name: race(surd, cpu, name, options.rounds) for name in FORWARD}
    rows["import, after NumPy's"] = {
        name: import_seconds(name.lower(), path, 2 + options.rounds // 4)
        for name in ("JAX", "surd")
    }
    (options.build / "bench").mkdir(exist_ok=True)
    (options.build / "bench" / "python.json").write_text(json.dumps(rows, indent=1) + "\n")
    print(report.python_table(rows))


if __name__ == "__main__":
    main()
