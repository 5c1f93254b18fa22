"""Times workloads, and steps of training, on surd beside PyTorch eager, torch.compile and JAX.

Each contender has all the cores, the same inputs and a process of its own. Its results must match
float64 before its time counts. Rounds alternate between contenders, and the best round's median
counts. The ratio is the fastest peer's time over surd's.
"""

import argparse
import json
import platform
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import cold_start
import finetune
import models
import parallel
import report
import workloads
from contenders import EVERYONE, WITH_ONEDNN
from results import Figures, Results, Row, Startup
from worker import Worker, WorkerError

SECONDS_PER_ROUND = 0.2

Choice = workloads.Workload | models.Model | finetune.Case | parallel.Case


def processor() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in facts:
        return platform.machine()
    # A virtual machine often hides the model's name, but not its numbers.
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"


def compiler(build: Path) -> str:
    found = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M)
    assert found
    return subprocess.check_output([found[1], "--version"], text=True).splitlines()[0]


def survey(build: Path) -> tuple[Results, list[str]]:
    """Results that have no rows yet, and the contenders that can run."""
    info = json.loads(subprocess.check_output([build / "surd", "info", "--json"]))
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    machine = f"{processor()}, {info['threads']} threads, {info['isa']}; {system}"
    results = Results(machine, [f"surd {info['version']} built by {compiler(build)}"])
    if "no_onednn" in info:
        print(f"leaving out oneDNN: {info['no_onednn']}", file=sys.stderr)
        return results, [name for name in EVERYONE if name != WITH_ONEDNN]
    results.versions.append(info["optional_libraries"][0].partition(" (")[0])
    return results, EVERYONE


def measure(workers: list[Worker], rounds: int, method: str, *arguments: object) -> Row:
    """`method` makes a worker start, and check its results."""
    entered = {worker: worker.ask(method, *arguments) for worker in workers}
    times: dict[Worker, list[float]] = {worker: [] for worker in workers if entered[worker]}
    for _ in range(rounds):
        for worker, own in times.items():
            own.append(worker.ask("time", SECONDS_PER_ROUND))
    return {worker.name: Figures(min(own), **entered[worker]) for worker, own in times.items()}


def add_row(
    results: Results,
    name: str,
    choice: Choice,
    workers: list[Worker],
    build: Path,
    scratch: Path,
) -> Row | None:
    """None for a row that has other contenders."""
    reference = str(scratch / "reference.npz")
    if isinstance(choice, parallel.Case):
        results.parallel[name] = parallel.measure(choice, build, scratch, results.rounds)
        return None
    if isinstance(choice, workloads.Workload):
        workers[0].ask("save_reference", asdict(choice), reference)
        row = results.rows[name] = measure(
            workers, results.rounds, "enter", asdict(choice), reference
        )
    elif isinstance(choice, finetune.Case):
        row = results.imported[name] = finetune.measure(name, build, scratch, results.rounds)
    else:
        workers[0].ask("save_losses", name, reference)
        row = measure(workers, results.rounds, "enter_training", name, reference)
        results.cold_starts[name] = cold_start.measure(name, build, scratch)
        results.training[name] = row
    return row


def race(chosen: dict[str, Choice], build: Path, rounds: int) -> Results:
    results, names = survey(build)
    results.rounds = rounds
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=build))).resolve()
        workers = []
        # An imported model, and a race on several ranks, have processes of their own.
        is_apart = all(isinstance(c, finetune.Case | parallel.Case) for c in chosen.values())
        for name in [] if is_apart else names:
            workers.append(stack.enter_context(closing(Worker(name, scratch))))
            facts = workers[-1].ask("open", name, str(build / "libsurd.so"))
            version = facts.pop("version")
            results.versions += [version] if version and version not in results.versions else []
            results.startups[name] = Startup(**facts)
        print(f"{'microseconds':26}" + "".join(f"{c:>14}" for c in [*names, "ratio"]), flush=True)
        for name, choice in chosen.items():
            try:
                row = add_row(results, name, choice, workers, build, scratch)
            except WorkerError as error:
                results.failures[name] = str(error)
                print(f"{name:26} FAILED: {error}", flush=True)
                continue
            cells = report.times(row, names) if row else [report.speedups(results.parallel[name])]
            print(f"{name:26}" + "".join(f"{c:>14}" for c in cells), flush=True)
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, help="by default, bench/workloads.toml and the models"
    )
    parser.add_argument("--build", type=Path, default="build", help="holds surd and libsurd.so")
    parser.add_argument("--only", default="", help="a pattern for their names")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def choose(files: list[Path], pattern: str) -> dict[str, Choice]:
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        sys.exit(f"--only: {error}")
    chosen: dict[str, Choice] = {}
    for path in files or [workloads.STANDARD]:
        try:
            found = {k: v for k, v in workloads.read(path).items() if wanted.search(k)}
        except (OSError, ValueError, TypeError) as error:
            sys.exit(f"cannot read workloads from {path}: {error}")
        if repeated := chosen.keys() & found.keys():
            sys.exit(f"two workloads are called {min(repeated)}")
        chosen |= found
    if not files:
        whole: dict[str, Choice] = {**models.STANDARD, **finetune.STANDARD, **parallel.STANDARD}
        chosen |= {name: model for name, model in whole.items() if wanted.search(name)}
    if not chosen:
        sys.exit("no workload has such a name")
    return chosen


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    chosen = choose(options.files, options.only)
    folder = options.build / "bench"
    folder.mkdir(exist_ok=True)
    try:
        results = race(chosen, options.build, options.rounds)
    except WorkerError as error:
        sys.exit(str(error))
    results.save(folder / "results.json")
    if results.rows or results.training or results.imported or results.parallel:
        report.write(results, folder)
        print(f"\n{report.headline(results)}\nThe tables and the chart are in {folder}.")
    return int(bool(results.failures))


if __name__ == "__main__":
    sys.exit(main())
