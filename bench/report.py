"""Puts the results of a race into the manual, as tables and a chart."""

import argparse
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import chart
import finetune
import models
import parallel
import workloads
from contenders import PEERS, SURD
from results import ColdStart, Figures, Results, Row, Scaling, ratio

BEGIN, END = "<!-- make bench-publish writes from here -->", "<!-- to here -->"
PYTHON_BEGIN = "<!-- make bench-publish writes the Python package's figures from here -->"
CHART = "performance.svg"
MIB = 1 << 20


def number(value: float) -> str:
    """Three digits, or more before the point."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def cells(row: Row, names: list[str], text: Callable[[Figures], str]) -> list[str]:
    return [text(row[name]) if name in row else "-" for name in names]


def times(row: Row, names: list[str]) -> list[str]:
    """Each contender's microseconds, and the ratio."""
    own = cells(row, names, lambda f: number(f.seconds * 1e6) + " (scalar)" * f.is_scalar)
    return [*own, f"{ratio(row):.2f}"]


def table(headings: list[str], rows: dict[str, list[str]]) -> str:
    lines = [["Workload", *headings], ["---", *["--:"] * len(headings)]]
    lines += [[re.sub(r"([|<*_\\\[`])", r"\\\1", name), *row] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _rows_headline(results: Results) -> str:
    worst = min(results.rows, key=lambda name: ratio(results.rows[name]))
    text = f"The ratio's geometric mean is {results.mean_ratio():.2f}"
    if 0 < sum(name.startswith("core-") for name in results.rows) < len(results.rows):
        text += f", and {results.mean_ratio('core-'):.2f} on the founding operators (`core-`)"
    text += f". The least is {ratio(results.rows[worst]):.2f}, on `{worst}`."
    if scalar := [n for n, row in results.rows.items() if any(f.is_scalar for f in row.values())]:
        text += f" torch.compile chose scalar code for `{'`, `'.join(scalar)}`."
    return text


def speedups(row: dict[str, Scaling]) -> str:
    return " and ".join(f"{scaling.speedup:.2f} for {who}" for who, scaling in row.items())


def headline(results: Results) -> str:
    sentences = [_rows_headline(results)] if results.rows else []
    if ratios := [f"{ratio(row):.2f} on `{name}`" for name, row in results.training.items()]:
        sentences.append(f"For a whole step of training the ratio is {', '.join(ratios)}.")
    if ratios := [f"{ratio(row):.2f} on `{name}`" for name, row in results.imported.items()]:
        sentences.append(f"For an imported model it is {', '.join(ratios)}.")
    for name, row in results.parallel.items():
        sentences.append(f"On `{name}` the speedup from a second rank is {speedups(row)}.")
    if results.failures:
        sentences.append(f"These failed, and do not count: `{'`, `'.join(results.failures)}`.")
    return " ".join(sentences)


def cold_table(results: Results) -> str:
    def row(starts: dict[str, ColdStart]) -> list[str]:
        peer, own = starts[PEERS[0]], starts[SURD]
        times = [number(start.first_step_seconds * 1e3) for start in (peer, own)]
        sizes = [f"{start.peak_bytes / MIB:.1f}" for start in (peer, own)]
        return [*times, *sizes, f"{own.peak_bytes / peer.peak_bytes:.0%}"]

    facts = ["ms to the first step", "peak MiB"]
    headings = [f"{name}, {fact}" for fact in facts for name in (PEERS[0], SURD)]
    rows = {name: row(starts) for name, starts in results.cold_starts.items()}
    return table([*headings, "surd's share"], rows)


def imported_table(results: Results) -> str:
    rows = {
        f"{name}: {contender}": [
            *(number(time * 1e3) for time in (f.seconds, f.ready_seconds, f.first_seconds)),
            f"{f.peak_bytes / MIB:.1f}",
            f"{ratio(row):.2f}" if contender == SURD else "",
        ]
        for name, row in results.imported.items()
        for contender, f in row.items()
    }
    return table(["ms", "ms to load", "ms to the first result", "Peak MiB", "Ratio"], rows)


def parallel_table(results: Results) -> str:
    rows = {
        f"{name}: {who}": [number(s.one_rank * 1e3), number(s.two_ranks * 1e3), f"{s.speedup:.2f}"]
        for name, row in results.parallel.items()
        for who, s in row.items()
    }
    return table(["ms on 1 rank", "ms on 2 ranks", "Speedup"], rows)


def markdown(results: Results) -> str:
    names, startups = list(results.startups), results.startups.values()

    def each(text: Callable[[Figures], str]) -> dict[str, list[str]]:
        rows = results.rows | results.training
        return {name: cells(row, names, text) for name, row in rows.items()}

    def timed(rows: dict[str, Row]) -> str:
        return table([*names, "Ratio"], {name: times(row, names) for name, row in rows.items()})

    first = {"(starting up, once)": [number(s.start_seconds * 1e3) for s in startups]}
    idle = {"(the idle process)": [f"{s.idle_bytes / MIB:.1f}" for s in startups]}
    parts = [headline(results)]
    if results.rows:
        parts.append(f"![Each peer's time over surd's]({CHART})")
    versions = "; ".join(results.versions)
    parts.append(f"{results.machine}.\n{versions}. The best of {results.rounds} rounds.")
    if results.rows:
        parts += ["## Microseconds for one run", timed(results.rows)]
    if results.training:
        parts += ["## Microseconds for a step of training", timed(results.training)]
        parts += ["## Training from files, in a fresh process", cold_table(results)]
    if results.imported:
        parts += ["## An imported model", imported_table(results)]
    if results.parallel:
        parts += ["## A step on ranks of one thread", parallel_table(results)]
    if names:
        parts += [
            "## Milliseconds to the first result",
            table(names, first | each(lambda f: number(f.first_seconds * 1e3))),
            "## Peak memory in MiB, beyond the inputs",
            table(names, idle | each(lambda f: f"{f.peak_bytes / MIB:.1f}")),
        ]
    return "\n\n".join(parts) + "\n"


def write(results: Results, folder: Path) -> None:
    (folder / "performance.md").write_text(markdown(results))
    if results.rows:
        (folder / CHART).write_text(chart.draw(results))


def publish(results: Results, page: Path) -> None:
    """Replaces the marked part of the page, and the chart beside it."""
    standard = [*workloads.read(workloads.STANDARD), *models.STANDARD, *finetune.STANDARD]
    done = [*results.rows, *results.training, *results.imported, *results.parallel]
    if results.failures or done != [*standard, *parallel.STANDARD]:
        sys.exit("only a whole run of the standard workloads, without failures, is published")
    replace_part(page, BEGIN, END, markdown(results))
    page.with_name(CHART).write_text(chart.draw(results))


def replace_part(page: Path, begin: str, end: str, text: str) -> None:
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"{page} lacks the marks {begin} and {end}")
    page.write_text(f"{before}{begin}\n\n{text}\n{end}{after}")


def python_table(rows: dict[str, dict[str, float]]) -> str:
    """Of the seconds that python_race.py measures."""
    texts = {
        name: [
            *(number(row[who] * 1e6) if who in row else "-" for who in ("JAX", "surd", "C")),
            f"{row['JAX'] / row['surd']:.2f}",
        ]
        for name, row in rows.items()
    }
    return table(["JAX, µs", "surd, µs", "surd from C, µs", "Ratio"], texts) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="as in build/bench/results.json")
    parser.add_argument("page", type=Path, help="as in docs/performance.md")
    parser.add_argument("--python", action="store_true", help="the results are python_race.py's")
    options = parser.parse_args()
    if options.python:
        part = python_table(json.loads(options.results.read_text()))
        replace_part(options.page, PYTHON_BEGIN, END, part)
    else:
        publish(Results.load(options.results), options.page)
