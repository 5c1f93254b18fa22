"""Adds up the lines that the tests have run in a build with SURD_COVERAGE, and fails below 90%.

It prints each folder, then the files with the most lines that never ran.
Given files, it shows those line by line instead.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MEASURED = ["src", "cli", "python/native"]
BINARIES = ["libsurd.so", "libsurd-io.so", "libsurd-mpi.so", "surd", "python/surd/_native.abi3.so"]
LEAST_PERCENT = 90

Lines = dict[str, tuple[int, int]]  # for each file, how many ran and how many there are


def merge_counts(build: Path) -> list[str]:
    """Gives the arguments that name the counts and the binaries to llvm-cov."""
    merged = build / "counts.profdata"
    counts = sorted((build / "counts").glob("*.profraw"))
    # A test that kills a process may leave one file unreadable. Its lines then count as not run.
    subprocess.run(
        ["llvm-profdata", "merge", "-sparse", "-failure-mode=all", "-o", merged, *counts],
        check=True,
    )
    first, *others = (build / name for name in BINARIES)
    return [f"-instr-profile={merged}", str(first), *(f"-object={other}" for other in others)]


def lines_of(arguments: list[str]) -> Lines:
    folders = [str(ROOT / folder) for folder in MEASURED]
    report = subprocess.check_output(["llvm-cov", "export", "-summary-only", *arguments, *folders])
    return {
        str(Path(file["filename"]).resolve().relative_to(ROOT)): (
            file["summary"]["lines"]["covered"],
            file["summary"]["lines"]["count"],
        )
        for file in json.loads(report)["data"][0]["files"]
        if file["summary"]["lines"]["count"]
    }


def folder_of(file: str) -> str:
    return "/".join(Path(file).parent.parts[:2])


def print_row(name: str, counts: list[tuple[int, int]]) -> float:
    ran, total = (sum(column) for column in zip(*counts, strict=True))
    print(f"{100 * ran / total:5.1f}%  {ran:5} of {total:5}  {name}")
    return 100 * ran / total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("files", nargs="*", metavar="FILE")
    options = parser.parse_args()
    arguments = merge_counts(options.build)
    if options.files:
        return subprocess.call(
            ["llvm-cov", "show", "-show-instantiations=false", *arguments, *options.files]
        )

    lines = lines_of(arguments)
    for folder in sorted(set(map(folder_of, lines))):
        print_row(folder, [counts for file, counts in lines.items() if folder_of(file) == folder])
    print("\nThe most lines that never ran:")
    for file in sorted(lines, key=lambda file: lines[file][0] - lines[file][1])[:20]:
        print_row(file, [lines[file]])
    print()
    if print_row("in all", list(lines.values())) >= LEAST_PERCENT:
        return 0
    print(f"That is less than {LEAST_PERCENT}%.", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
