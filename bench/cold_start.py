"""Training from files in a fresh process: `surd train`, and a script that uses PyTorch eager."""

import subprocess
import sys
import time
from pathlib import Path

import models
import numpy as np
from contenders import PEERS, SURD
from results import ColdStart
from worker import WorkerError, resident_bytes

ROWS, MEMORY_STEPS = 12800, 20


def write_files(model: models.Model, folder: Path, rows: int = ROWS) -> None:
    for name, array in model.data(rows).items():
        np.save(folder / f"{name}.npy", array)
    (folder / "model.surd").write_text(model.program() + "\n")


def surd_command(build: Path, model: models.Model, folder: Path) -> list[str]:
    files = [str(folder / "model.surd"), *(f"{name}={folder / name}.npy" for name in "xy")]
    settings = ["--optimizer", model.optimizer, "--batch", str(model.batch)]
    saved = ["-o", str(folder / "model.safetensors"), "--force"]
    return [str(build / "surd"), "train", *files, *settings, *saved]


def until_line(command: list[str]) -> tuple[float, int]:
    """The seconds until it has printed a line, and its peak memory by then, if it lives."""
    start, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        assert process.stdout
        printed = process.stdout.readline()
        seconds, peak = time.perf_counter() - start, resident_bytes("VmHWM", process.pid)
        process.kill()
    if not printed:
        raise WorkerError(f"{' '.join(command)} failed")
    return seconds, peak


def measure_surd(build: Path, model: models.Model, folder: Path) -> ColdStart:
    command = surd_command(build, model, folder)
    seconds = min(until_line([*command, "--steps", "1"])[0] for _ in range(3))
    # A row of its log says that it has come so far, and it is still running.
    (folder / "log.jsonl").unlink(missing_ok=True)
    (folder / "log.jsonl").symlink_to("/dev/stdout")
    log = ["--log", str(folder / "log.jsonl"), "--log-every", str(MEMORY_STEPS)]
    return ColdStart(seconds, until_line([*command, *log, "--epochs", "1000000"])[1])


def measure_torch(name: str, folder: Path) -> ColdStart:
    script = Path(__file__).with_name("torch_models.py")
    command = [sys.executable, "-B", str(script), name, str(folder)]
    return ColdStart(until_line([*command, "1"])[0], until_line([*command, str(MEMORY_STEPS)])[1])


def measure(name: str, build: Path, folder: Path) -> dict[str, ColdStart]:
    model = models.STANDARD[name]
    write_files(model, folder)
    return {PEERS[0]: measure_torch(name, folder), SURD: measure_surd(build, model, folder)}
