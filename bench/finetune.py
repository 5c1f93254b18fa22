"""The race on an imported model: a step of fine-tuning MiniLM, and its inference.

Each contender loads it afresh, in a process of its own that runs this file.
"""

import importlib
import itertools
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import finetune_own as own
import finetune_peers as task
import numpy as np
import worker
from contenders import CHECKED_STEPS, SURD, Entry
from results import Figures, Row
from workloads import Array, WrongResultError, check_losses

RUNTIME, WITHOUT_SDPA = "ONNX Runtime", "PyTorch, plain attention"
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Case:
    rows: int
    contenders: tuple[str, ...]  # the others must match the first

    @property
    def trains(self) -> bool:
        return RUNTIME not in self.contenders


STANDARD = {
    "minilm-tune": Case(task.BATCH, ("PyTorch", WITHOUT_SDPA, "torch.compile", SURD)),
    "minilm-infer": Case(task.BATCH, (RUNTIME, SURD)),
    "minilm-infer-one": Case(1, (RUNTIME, SURD)),
}


def import_libraries(contender: str) -> None:
    """That is not part of loading a model."""
    if contender != SURD:
        importlib.import_module(
            "onnxruntime" if contender == RUNTIME else "transformers.models.bert.modeling_bert"
        )


def load(contender: str, case: Case, build: Path, path: str) -> task.Call:
    if contender == SURD:
        make = own.own_step if case.trains else own.own_inference
        return make(build, path, task.batches(1, case.rows)[0])
    if contender == RUNTIME:
        return task.runtime_inference(path)
    attention = "eager" if contender == WITHOUT_SDPA else "sdpa"
    return task.torch_step(path, contender == "torch.compile", attention)


def check(case: Case, results: Array, reference: Path) -> None:
    if not reference.exists():
        np.save(reference, results)
    want = np.load(reference)
    if case.trains:
        check_losses(results, want)
    elif not np.abs(results - want).max() <= TOLERANCE * np.abs(want).max():
        raise WrongResultError(f"the outputs are off by {np.abs(results - want).max():.1e}")


class Session(worker.Session):
    def enter_imported(self, contender: str, name: str, build: str, scratch: str) -> worker.Facts:
        case = STANDARD[name]
        path = task.onnx_file() if contender in (SURD, RUNTIME) else task.torch_folder()
        feed = itertools.cycle(task.batches(worker.BATCHES, case.rows))
        import_libraries(contender)
        before, began = worker.settle_memory(), time.perf_counter()
        call = load(contender, case, Path(build), path)
        ready = time.perf_counter() - began
        results = [call(next(feed))]
        first = time.perf_counter() - began
        results += [call(next(feed)) for _ in range(CHECKED_STEPS - 1 if case.trains else 0)]
        peak = worker.resident_bytes("VmHWM") - before
        check(case, np.array(results), Path(scratch) / f"{name}.npy")
        self.entry = Entry(lambda: call(next(feed)), list)
        return {"first_seconds": first, "ready_seconds": ready, "peak_bytes": peak}


def measure(name: str, build: Path, scratch: Path, rounds: int) -> Row:
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(worker.Worker(contender, scratch, __file__)))
            for contender in STANDARD[name].contenders
        ]
        places = name, str(build), str(scratch)
        facts = [each.ask("enter_imported", each.name, *places) for each in workers]
        times = [[each.ask("time", 0.2) for each in workers] for _ in range(rounds)]
    return {
        each.name: Figures(min(own_times), **own_facts)
        for each, own_facts, *own_times in zip(workers, facts, *times, strict=True)
    }


if __name__ == "__main__":
    worker.serve(Session())
