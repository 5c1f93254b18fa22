"""Reads workloads.toml, at the size that it gives or at another."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomllib

TINY_EXTENT = 12


@dataclass(frozen=True)
class Workload:
    program: str
    inputs: dict[str, list[int]]
    dtype: str = "float32"
    positive: list[str] = field(default_factory=list)
    scale: dict[str, float] = field(default_factory=dict)
    rtol: float = 2e-5
    streams: bool = False

    def bounds(self, name: str) -> tuple[float, float]:
        """An input is uniform between these."""
        scale = self.scale.get(name, 1)
        return (0.5, 2) if name in self.positive else (-scale, scale)

    @property
    def tolerance(self) -> float:
        """Of the error in the 2-norm, in which a ReLU that flips on a rounding hardly counts."""
        return 1e-11 if self.dtype == "float64" else self.rtol


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text())


def load(size: str) -> dict[str, Workload]:
    """The size is "own", "gpu", or "tiny" for a rehearsal."""
    on_gpu = _read("gpu_sizes.toml")
    result = {}
    for name, fields in _read("workloads.toml").items():
        workload = Workload(**fields, streams=on_gpu[name].get("streams", False))
        extents = on_gpu[name]["extents"]
        inputs = {
            key: [
                {"own": n, "gpu": extents.get(str(n), n), "tiny": min(n, TINY_EXTENT)}[size]
                for n in shape
            ]
            for key, shape in workload.inputs.items()
        }
        result[name] = replace(workload, inputs=inputs)
    return result
