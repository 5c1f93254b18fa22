"""Times `surd fit` beside scipy.optimize.least_squares with its defaults, on synthetic data.

surd's time is that of its whole process, which reads an .npz file. SciPy's is that of the call
alone. Both start from the same values, and must end within a hundredth of a standard error.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Array = NDArray[np.float64]
NAMES = "abcde"
MIB = 1 << 20


@dataclass(frozen=True)
class Model:
    formula: str
    truth: tuple[float, ...]
    start: tuple[float, ...]

    def __call__(self, x: Array, values: Iterable[float]) -> Array:
        scope = vars(np) | {"x": x} | dict(zip(NAMES, values, strict=True))
        result: Array = eval(self.formula, scope)
        return result


MODELS = {
    "power law and decay": Model(
        "a * x**b + c * exp(-d * x) + e", (2, 0.7, 5, 1.3, 1), (1.5, 1, 4, 1, 0.5)
    ),
    "peak on a slope": Model(
        "a * exp(-((x - b) / c)**2) + d * x + e", (4, 5, 0.8, 0.3, 1), (3, 4.6, 1, 0, 0)
    ),
    "rational": Model(
        "(a + b * x + c * x**2) / (1 + d * x + e * x**2)", (1, 4, 0.2, 0.1, 0.5), (1, 1, 1, 1, 1)
    ),
}


@dataclass
class Row:
    rows: int
    surd_seconds: float
    surd_peak_bytes: int
    scipy_seconds: float


# A child's peak memory starts at its parent's, so a small process comes between.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2]
print(time.perf_counter() - start, usage.ru_maxrss * 1024)
"""


def time_surd(command: list[str]) -> tuple[float, int, dict[str, Any]]:
    """The seconds, the peak memory and the report."""
    output = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command], text=True)
    report, figures = output.splitlines()
    if "error" in json.loads(report):
        sys.exit(f"surd fit failed: {report}")
    seconds, peak = figures.split()
    return float(seconds), int(peak), json.loads(report)


def race(model: Model, rows: int, rounds: int, build: Path) -> Row:
    random = np.random.default_rng(1)
    x = random.uniform(0.1, 10, rows)
    y = model(x, model.truth) + random.normal(0, 0.1, rows)
    starts = [f"{name}={value}" for name, value in zip(NAMES, model.start, strict=True)]
    row = Row(rows, np.inf, 0, np.inf)
    with tempfile.TemporaryDirectory(dir=build) as folder:
        data = f"{folder}/data.npz"
        np.savez(data, x=x, y=y)
        command = [str(build / "surd"), "fit", f"y = {model.formula}", data, *starts, "--json"]
        for _ in range(rounds):
            seconds, row.surd_peak_bytes, report = time_surd(command)
            row.surd_seconds = min(row.surd_seconds, seconds)
            start = time.perf_counter()
            peer = least_squares(lambda values: model(x, values) - y, model.start)
            row.scipy_seconds = min(row.scipy_seconds, time.perf_counter() - start)
    for name, value in zip(NAMES, peer.x, strict=True):
        own = report["parameters"][name]
        if not abs(own["value"] - value) <= 0.01 * own["stderr"]:
            sys.exit(f"{name} is {own['value']}, but SciPy finds {value}, in {model.formula}")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="holds surd")
    parser.add_argument("--only", default="", help="a part of a model's name")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cases = [(name, options.rows) for name in MODELS if options.only in name]
    if not cases or options.rounds < 1 or options.rows < 100:
        parser.error("no model has such a name, or there are too few rounds or rows")
    if not options.only:  # to show how time and memory grow
        cases += [(cases[0][0], options.rows // 4), (cases[0][0], options.rows * 4)]
    print("| Model | Rows | surd, ms | surd, MiB | SciPy, ms | Ratio |\n|---|--:|--:|--:|--:|--:|")
    results = []
    for name, rows in cases:
        row = race(MODELS[name], rows, options.rounds, options.build)
        results.append({"model": name} | asdict(row))
        print(
            f"| {name} | {rows:,} | {row.surd_seconds * 1e3:,.0f} | {row.surd_peak_bytes / MIB:.0f}"
            f" | {row.scipy_seconds * 1e3:,.0f} | {row.scipy_seconds / row.surd_seconds:.1f} |",
            flush=True,
        )
    (options.build / "bench").mkdir(exist_ok=True)
    (options.build / "bench" / "fit.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
