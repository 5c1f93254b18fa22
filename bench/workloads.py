"""Reads files of workloads, at the size that they give or at another."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

STANDARD = Path(__file__).with_name("workloads.toml")
TINY_EXTENT = 12
LOSS_TOLERANCE = 1e-4


class WrongResultError(Exception):
    pass


@dataclass(frozen=True)
class Workload:
    program: str
    inputs: dict[str, list[int]]
    dtype: str = "float32"
    positive: list[str] = field(default_factory=list)
    scale: dict[str, float] = field(default_factory=dict)
    rtol: float | None = None
    streams: bool = False

    def bounds(self, name: str) -> tuple[float, float]:
        """An input is uniform between these."""
        scale = self.scale.get(name, 1)
        return (0.5, 2) if name in self.positive else (-scale, scale)

    def arrays(self) -> Arrays:
        """The same inputs every time."""
        random = np.random.default_rng(0)
        return {
            name: np.asarray(random.uniform(*self.bounds(name), shape), self.dtype)
            for name, shape in self.inputs.items()
        }

    @property
    def tolerance(self) -> float:
        """Of the error in the 2-norm, in which a ReLU that flips on a rounding hardly counts."""
        return self.rtol or {"float64": 1e-11, "float16": 4e-3}.get(self.dtype, 2e-5)

    def check(self, results: list[Array], reference: list[Array], leeway: float = 1) -> None:
        """Raises WrongResultError unless the results are near the float64 reference."""
        for index, (got, want) in enumerate(zip(results, reference, strict=True)):
            if got.dtype != self.dtype or got.shape != want.shape:
                raise WrongResultError(f"result {index} is {got.dtype}{got.shape}")
            error, norm = np.linalg.norm(np.ravel(got - want)), np.linalg.norm(np.ravel(want))
            if not error <= leeway * self.tolerance * norm:
                raise WrongResultError(f"result {index} is off by {error:.1e} in {norm:.1e}")


def check_losses(got: Array, want: Array) -> None:
    """Raises WrongResultError unless each step's loss is near the float64 reference."""
    if not np.allclose(got, want, rtol=LOSS_TOLERANCE, atol=0):
        raise WrongResultError(f"the losses are {got}, but should be {want}")


def read(path: Path) -> dict[str, Workload]:
    return {name: Workload(**fields) for name, fields in tomllib.loads(path.read_text()).items()}


def resized(size: str) -> dict[str, Workload]:
    """The standard workloads. The size is "gpu", or "tiny" for a rehearsal."""
    on_gpu = tomllib.loads(STANDARD.with_name("gpu_sizes.toml").read_text())
    result = {}
    for name, workload in read(STANDARD).items():
        extents = on_gpu[name]["extents"]
        inputs = {
            key: [extents.get(str(n), n) if size == "gpu" else min(n, TINY_EXTENT) for n in shape]
            for key, shape in workload.inputs.items()
        }
        result[name] = replace(workload, inputs=inputs, streams=on_gpu[name].get("streams", False))
    return result
