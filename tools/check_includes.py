"""Checks that each folder includes only what its layer allows, and no system header but in one.

usage: check_includes.py [ROOT]
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/surd"
INTERNAL = "src/internal.h"
SYSTEM = "src/system"
FRONT_ENDS = ["src/nn", "src/solve", "src/text", "src/io", "src/import", "src/dist"]

# A layer may include itself, the layers in its row, and whatever those may.
LAYERS: dict[str, list[str]] = {
    PUBLIC: [],
    INTERNAL: [PUBLIC],
    "src/base": [PUBLIC],
    SYSTEM: ["src/base"],
    "src/graph": ["src/base", INTERNAL],  # it defines the functions declared there
    "src/ops": ["src/graph"],
    "src/autodiff": ["src/ops"],
    "src/plan": ["src/graph", SYSTEM],
    "src/compile": ["src/ops", "src/plan"],
    "src/cpu": ["src/plan", SYSTEM],
    "src/cuda": ["src/plan", SYSTEM],
    "src/runtime": ["src/compile", "src/cpu", "src/cuda"],
    **{layer: [SYSTEM, INTERNAL, *FRONT_ENDS] for layer in [*FRONT_ENDS, "cli"]},
    "python": [PUBLIC],
    "examples": [PUBLIC],
    "bench": [PUBLIC],
}
SUFFIXES = {".c", ".h", ".inc", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
FEATURE_MACRO = re.compile(r"\s*#\s*define\s+(_\w+_SOURCE)\b")
# ISO C without its clocks, signals and threads; the compilers' own; our libraries'; the build's.
PORTABLE_HEADER = re.compile(
    r"(assert|ctype|errno|fenv|float|inttypes|limits|locale|math|string"
    r"|std(align|arg|atomic|bool|def|int|io|lib|noreturn)"
    r"|cpuid|\w+intrin|arm_neon"
    r"|surd/\w+|dlpack/dlpack|jansson|mpi|protobuf-c/protobuf-c|\w+\.pb-c|zip|zlib)\.h"
    r"|\w+\.inc"
)


def reachable(edges: dict[str, list[str]], start: str) -> set[str]:
    """What can be reached from `start` in one step or more."""
    found: set[str] = set()
    pending = list(edges.get(start, []))
    while pending:
        layer = pending.pop()
        if layer not in found:
            found.add(layer)
            pending += edges.get(layer, [])
    return found


def layer_of(path: Path) -> str | None:
    return next((layer for layer in LAYERS if path.is_relative_to(layer)), None)


def includes(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The project's files that a source includes, found as the compiler would, and their lines."""
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        if match := INCLUDE.match(line):
            beside = [source.parent] if match[1] == '"' else []
            for folder in [*beside, Path("include"), Path("src")]:
                target = Path(os.path.normpath(folder / match[2]))
                if (root / target).is_file():
                    yield number, target
                    break


def system_uses(root: Path, source: Path) -> Iterator[tuple[int, str]]:
    """The headers and macros by which a source reaches the operating system, and their lines."""
    own = dict(includes(root, source))
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        if match := FEATURE_MACRO.match(line):
            yield number, match[1]
        match = INCLUDE.match(line)
        if match and number not in own and not PORTABLE_HEADER.fullmatch(match[2]):
            yield number, match[2]


def problems(root: Path) -> Iterator[str]:
    tops = sorted({Path(layer).parts[0] for layer in LAYERS})
    files = [path for top in tops for path in sorted((root / top).rglob("*"))]
    used: dict[str, list[str]] = {}
    for source in (path.relative_to(root) for path in files if path.suffix in SUFFIXES):
        layer = layer_of(source)
        if layer is None:
            yield f"{source}: its folder is not in the table of layers"
            continue
        if source.parts[0] in {"src", "cli", "include"} and layer != SYSTEM:
            for number, name in system_uses(root, source):
                yield f"{source}:{number}: only {SYSTEM} may use {name}"
        for number, target in includes(root, source):
            other = layer_of(target)
            if other == layer:
                continue
            if other is not None and other in reachable(LAYERS, layer):
                used.setdefault(layer, []).append(other)
            else:
                yield f"{source}:{number}: {layer} may not include {target}"
    if cycle := [layer for layer in used if layer in reachable(used, layer)]:
        yield f"these include one another in a cycle: {', '.join(cycle)}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    found = list(problems(root))
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
