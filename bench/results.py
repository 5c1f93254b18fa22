"""What a race on a CPU measures."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from contenders import SURD


@dataclass
class Figures:
    seconds: float
    first_seconds: float
    peak_bytes: int
    is_scalar: bool = False
    ready_seconds: float = 0  # to load an imported model, and for surd to compile it too


@dataclass
class Startup:
    start_seconds: float
    idle_bytes: int


@dataclass
class ColdStart:
    """Of a fresh process that trains from files."""

    first_step_seconds: float
    peak_bytes: int


@dataclass
class Scaling:
    """The seconds for a step of training."""

    one_rank: float
    two_ranks: float

    @property
    def speedup(self) -> float:
        return self.one_rank / self.two_ranks


Row = dict[str, Figures]  # by contender; one that abstains is left out


def ratio(row: Row) -> float:
    return min(row[name].seconds for name in row if not name.startswith(SURD)) / row[SURD].seconds


@dataclass
class Results:
    machine: str
    versions: list[str]
    rounds: int = 0
    startups: dict[str, Startup] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    training: dict[str, Row] = field(default_factory=dict)
    cold_starts: dict[str, dict[str, ColdStart]] = field(default_factory=dict)
    imported: dict[str, Row] = field(default_factory=dict)
    parallel: dict[str, dict[str, Scaling]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def mean_ratio(self, prefix: str = "") -> float:
        rows = [row for name, row in self.rows.items() if name.startswith(prefix)]
        return statistics.geometric_mean(map(ratio, rows))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        saved["startups"] = {name: Startup(**facts) for name, facts in saved["startups"].items()}
        for row in [
            *saved["rows"].values(),
            *saved["training"].values(),
            *saved["imported"].values(),
        ]:
            row.update({name: Figures(**facts) for name, facts in row.items()})
        for row in saved["cold_starts"].values():
            row.update({name: ColdStart(**facts) for name, facts in row.items()})
        for row in saved["parallel"].values():
            row.update({name: Scaling(**facts) for name, facts in row.items()})
        return Results(**saved)
