"""The surd command where oneDNN is installed."""

import json
import re
import subprocess

from built import COMMAND

PROGRAM = ["y = x @ x; z = sqrt(y); return z", "x=float32([[1, 0], [0, 3]])", "--json"]


def surd(*arguments):
    command = [*COMMAND, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_info_says_what_it_passed_the_trials_for():
    report = surd("info", "--json")
    wanted = r"oneDNN [23]\.\d+\.\d+ \(for matmul, sqrt, rsqrt, division\)"
    assert re.fullmatch(wanted, report["optional_libraries"][0])
    assert "no_onednn" not in report


def test_it_runs_only_when_asked():
    chosen, usual = surd("eval", *PROGRAM, "--onednn"), surd("eval", *PROGRAM)
    assert chosen["engines"] == ["onednn", "onednn"]
    assert "onednn" not in usual["engines"]
    assert chosen["outputs"] == usual["outputs"]
    assert chosen["outputs"]["z"]["values"] == [[1, 0], [0, 3]]
    assert surd("show", *PROGRAM, "--onednn")["plan"].count("(onednn)") == 2
