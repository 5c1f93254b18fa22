"""Running the command under Open MPI's mpirun, and the model that the tests train."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

MODEL = """
w1 = param((4, 8), dtype=float64); w2 = param((8, 3), dtype=float64)
gain = param((8,), init="ones", dtype=float64); bias = param((8,), dtype=float64)
centre = state((8,), dtype=float64); spread = state((8,), init="ones", dtype=float64)
logits = dropout(relu(batch_norm(x @ w1, centre, spread, gain, bias)), 0.2) @ w2
loss = cross_entropy(logits, y) + 0.01 * sum(logits * logits)
accuracy = mean(argmax(logits, axis=-1) == y)
return loss, accuracy
"""
DATA = ["x=data.npz:x", "y=data.npz:y"]
# 38 rows train and 7 validate, so the batches have 6, 2 and 1 rows: shares are uneven and empty.
BATCHES = ["--batch=6", "--holdout=0.15", "--seed=3"]
CHECKPOINT = "m.safetensors"
TRAIN = ["train", MODEL, *DATA, *BATCHES, "--lr=0.01", "--threads=1"]
SAVING = [*TRAIN, "-o", CHECKPOINT]
PATIENCE = 120  # seconds, after which a job counts as hung

# Each rank leaves its process id, and moves into a folder of its own if there is one.
RANK = 'r=$OMPI_COMM_WORLD_RANK; echo $$ >pid$r; if [ -d rank$r ]; then cd rank$r; fi; exec "$@"'


def save_data(path, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=45)
    y[[1, 2, 9, 20, 39]] = -100
    np.savez(path, x=random.normal(size=(45, 4)), y=y)


def read_checkpoint(path):
    """The arrays and the metadata. It fails unless the file is whole."""
    raw = Path(path).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(raw[8:start])
    metadata = header.pop("__metadata__")
    dtypes = {"F64": "f8", "F32": "f4", "I64": "i8", "U64": "u8"}
    assert start + max(about["data_offsets"][1] for about in header.values()) == len(raw)
    arrays = {
        name: np.frombuffer(raw[start:][slice(*about["data_offsets"])], dtypes[about["dtype"]])
        for name, about in header.items()
    }
    return arrays, metadata


def assert_same_run(path, expected_path, tolerance=1e-10):
    (got, metadata), (want, wanted_metadata) = map(read_checkpoint, (path, expected_path))
    assert got.keys() == want.keys()
    for name, array in want.items():
        if array.dtype.kind == "f":
            assert_allclose(got[name], array, rtol=0, atol=tolerance, err_msg=name, equal_nan=False)
        else:
            assert got[name].tolist() == array.tolist(), name
    for notes in (metadata, wanted_metadata):
        notes.pop("surd_train", None)
    assert metadata == wanted_metadata


def settings(**values):
    return [word for name, value in values.items() for word in ("--mca", name, str(value))]


class Mpirun:
    """A job is a list with each rank's arguments. Its traffic stays on the loopback interface."""

    def __init__(self, command):
        self.command = command
        self.start = [os.environ.get("SURD_MPIRUN", "mpirun"), "--allow-run-as-root"]
        self.start += ["--oversubscribe", "--bind-to", "none"]
        self.start += settings(mpi_yield_when_idle=1, pml="ob1")
        self.wiring = settings(btl="self,vader", btl_tcp_if_include="lo", oob_tcp_if_include="lo")
        self.wiring += settings(plm="isolated", odls_base_sigkill_timeout=0)

    @contextmanager
    def running(self, job, **variables):
        parts = [[":", "-np", "1", "sh", "-c", RANK, "sh", *self.command, *own] for own in job]
        with subprocess.Popen(
            [*self.start, *self.wiring, *[word for part in parts for word in part][1:]],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()  # which ends its ranks too

    def run(self, job, **variables):
        with self.running(job, **variables) as process:
            output, notes = process.communicate(timeout=PATIENCE)
        assert "Sanitizer" not in notes, notes
        return subprocess.CompletedProcess(process.args, process.returncode, output, notes)

    def __call__(self, job, **variables):
        done = self.run(job, **variables)
        assert done.returncode == 0, done.stderr
        return done

    def error(self, job, code=1, **variables):
        """What surd said, which must be one message."""
        done = self.run(job, **variables)
        assert (done.returncode, done.stderr.count("surd: ")) == (code, 1), done.stderr
        return done.stderr[done.stderr.index("surd: ") :].partition("\n-----")[0].rstrip()


def process_of(rank):
    return int(Path(f"pid{rank}").read_text())


def wait_for(process, condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < end
        time.sleep(0.005)


def separate_folders(ranks):
    """As on hosts that share no files."""
    for rank in range(ranks):
        Path(f"rank{rank}").mkdir()
        save_data(f"rank{rank}/data.npz")
