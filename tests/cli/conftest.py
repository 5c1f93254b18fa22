import json
import subprocess

import numpy as np
import pytest
from built import COMMAND


class Surd:
    """Runs the command in a test's own folder."""

    command = COMMAND

    def run(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run([*self.command, *arguments], timeout=120, check=False, **options)

    def __call__(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def arrays(self, *arguments, **options):
        assert self("eval", *arguments, "-o", "out.npz", **options) == ""
        with np.load("out.npz") as archive:
            return dict(archive)

    def error(self, *arguments, code=1, **options):
        done = self.run(*arguments, **options)
        message = done.stderr.decode(errors="replace")
        assert (done.returncode, done.stdout or b"") == (code, b""), message
        assert message.startswith("surd: ")
        assert "Sanitizer" not in message
        return message


@pytest.fixture
def surd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Surd()
