"""Data-parallel training on one rank and on two, of one thread each, at the same global batch:
`mpirun surd train` beside PyTorch's DistributedDataParallel. Nothing leaves this machine.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import cold_start
import models
import numpy as np
from contenders import CHECKED_STEPS, SURD
from results import Scaling
from worker import ENVIRONMENT, WorkerError
from workloads import WrongResultError, check_losses


@dataclass(frozen=True)
class Case:
    model: str  # of models.STANDARD


STANDARD = {"parallel-gpt": Case("train-gpt")}
DDP = "PyTorch DDP"
RANKS, STEPS = (1, 2), 9

MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1"]
MPIRUN += ["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"]

Round = tuple[float, list[float]]  # the median seconds of a step, and the losses from the start


def write_files(model: models.Model, folder: Path) -> None:
    cold_start.write_files(model, folder, STEPS * model.batch)
    np.savez(folder / "weights.npz", allow_pickle=False, **model.weights())


def surd_round(build: Path, model: models.Model, folder: Path, ranks: int) -> Round:
    if not shutil.which(MPIRUN[0]):
        raise WorkerError("mpirun is not installed")
    command = [*MPIRUN, "-np", str(ranks), *cold_start.surd_command(build, model, folder)]
    command += ["--weights", str(folder / "weights.npz"), "--no-shuffle", "--threads", "1"]
    command += ["--log", str(folder / "losses.jsonl"), "--log-every", "1", "--json"]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise WorkerError(done.stderr)
    rows = map(json.loads, (folder / "losses.jsonl").read_text().splitlines())
    return json.loads(done.stdout)["median_us"] / 1e6, [row["loss"] for row in rows]


class TorchRanks:
    """The processes of torch_parallel.py, which sleep between rounds."""

    def __init__(self, name: str, folder: Path, ranks: int, dtype: str = "float32") -> None:
        script = Path(__file__).with_name("torch_parallel.py")
        meeting = folder / f"meeting-{ranks}-{dtype}"
        command = [sys.executable, "-B", str(script), name, dtype, str(folder), str(meeting)]
        self.processes = [
            subprocess.Popen(
                [*command, str(rank), str(ranks)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"},
            )
            for rank in range(ranks)
        ]

    def round(self, steps: int) -> Round:
        for process in self.processes:
            print(steps, file=process.stdin, flush=True)
        lines = [process.stdout.readline() for process in self.processes if process.stdout]
        if not all(lines):
            raise WorkerError(f"{DDP} failed")
        seconds, losses = zip(*map(json.loads, lines), strict=True)
        return seconds[0], np.mean(losses, axis=0).tolist()

    def close(self) -> None:
        for process in self.processes:
            with process:
                process.kill()


def checked(who: str, result: Round, reference: list[float]) -> float:
    seconds, losses = result
    try:
        check_losses(np.array(losses[:CHECKED_STEPS]), np.array(reference))
    except WrongResultError as error:
        raise WorkerError(f"{who}: {error}") from error
    return seconds


def measure(case: Case, build: Path, folder: Path, rounds: int) -> dict[str, Scaling]:
    model = models.STANDARD[case.model]
    write_files(model, folder)
    with ExitStack() as stack:
        peers = [stack.enter_context(closing(TorchRanks(case.model, folder, n))) for n in RANKS]
        with closing(TorchRanks(case.model, folder, 1, "float64")) as exact:
            reference = exact.round(CHECKED_STEPS)[1]
        for peer in peers:
            checked(DDP, peer.round(CHECKED_STEPS), reference)
        times = [
            [
                [peer.round(CHECKED_STEPS)[0] for peer in peers],
                [checked(SURD, surd_round(build, model, folder, n), reference) for n in RANKS],
            ]
            for _ in range(rounds)
        ]
    theirs, ours = np.min(times, axis=0).tolist()
    return {DDP: Scaling(*theirs), SURD: Scaling(*ours)}
