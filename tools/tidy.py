"""Runs clang-tidy on the sources of some build folders.

A kernel is compiled for every instruction set and dtype, but is checked only often enough to see
each instruction set and each kind of dtype once.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = shutil.which("clang-tidy-14") or "clang-tidy"
TRAIT = re.compile(r"-DSD_(ISA_\w+|TYPE_(?:F\d+|I|U))")


@dataclass
class Unit:
    source: str
    flags: list[str]
    traits: set[str]


def read_units(folder: Path) -> list[Unit]:
    units = []
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        flags = words[: words.index("-o")]
        if compiler.endswith("aarch64-linux-gnu-gcc"):
            flags.append("--target=aarch64-linux-gnu")
        if not Path(entry["file"]).is_relative_to(folder.resolve()):
            units.append(Unit(entry["file"], flags, {"source", *TRAIT.findall(entry["command"])}))
    return units


def choose(units: list[Unit]) -> list[Unit]:
    chosen = []
    for source in dict.fromkeys(unit.source for unit in units):
        variants = [unit for unit in units if unit.source == source]
        unseen = set().union(*(unit.traits for unit in variants))
        while unseen:
            gains = [len(unit.traits & unseen) for unit in variants]
            chosen.append(variants[gains.index(max(gains))])
            unseen -= chosen[-1].traits
    return chosen


def check(unit: Unit) -> bool:
    command = [TIDY, "--quiet", unit.source, "--", *unit.flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        variant = " ".join(sorted(unit.traits - {"source"}))
        print(f"{unit.source} {variant}\n{run.stdout or run.stderr}", flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help="a regular expression for the sources' paths")
    options = parser.parse_args()
    units = choose([unit for folder in options.folders for unit in read_units(folder)])
    units = [unit for unit in units if re.search(options.only, unit.source)]
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(check, units)).count(False)
    print(f"clang-tidy: {len(units)} runs, {failures} with findings")
    return 1 if failures or not units else 0


if __name__ == "__main__":
    sys.exit(main())
