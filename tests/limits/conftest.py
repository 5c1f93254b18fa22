import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from built import COMMAND

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "import"), str(TESTS / "tensorflow")]


class Capped:
    """Runs `surd eval` in 2 GB of address space and 10 s of the processor's time."""

    space = 2 << 30

    def limit(self):
        resource.setrlimit(resource.RLIMIT_AS, (self.space, self.space))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    def run(self, arguments, **options):
        Path("out.npz").write_text("old")
        command = [*COMMAND, "eval", *arguments, "--threads", "1", "-o", "out.npz"]
        return subprocess.run(
            command, capture_output=True, text=True, preexec_fn=self.limit, check=False, **options
        )

    def refusal(self, *arguments, **options):
        done = self.run(arguments, **options)
        assert done.returncode == 1, done.stderr
        assert Path("out.npz").read_text() == "old"
        return done.stderr

    def results(self, *arguments):
        done = self.run(arguments)
        assert done.returncode == 0, done.stderr
        with np.load("out.npz") as archive:
            return {name: array.tolist() for name, array in archive.items()}


@pytest.fixture
def capped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield Capped()
    for path in tmp_path.iterdir():
        path.unlink()
