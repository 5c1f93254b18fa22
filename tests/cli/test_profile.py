"""--profile, --trace, and the engines that eval and show report."""

import itertools
import json
import statistics
from pathlib import Path

import pytest

PROGRAM = ["y = x @ x; s = sum(sqrt(y)); return y, s", "x=[[1.0, 2.0], [3.0, 4.0]]"]


def test_eval_and_show_name_each_kernels_engine(surd):
    report = surd.json("eval", *PROGRAM, "--no-jit")
    assert len(report["engines"]) == report["kernels"]
    assert "profile" not in report
    shown = surd.json("show", *PROGRAM, "--no-jit")
    assert shown["engines"] == report["engines"]
    headings = [line for line in shown["plan"].splitlines() if line.startswith("kernel ")]
    for heading, engine in zip(headings, report["engines"], strict=True):
        assert heading.endswith(f" ({engine})")
    assert surd.json("eval", "x + 1", "x=[1.0, 2.0]", "--no-jit")["engines"] == ["interpreter"]


def test_the_table_leaves_the_results_alone(surd):
    done = surd.run("eval", *PROGRAM, "--profile")
    assert done.stdout.decode() == surd("eval", *PROGRAM)
    heading, first, *_, total = done.stderr.decode().splitlines()
    assert heading.split()[:5] == ["kernel", "engine", "us", "share", "GFLOP/s"]
    assert "dot float64 m=2 n=2 k=2" in first
    assert total.startswith("all ")


def test_the_trace_holds_the_times_behind_the_rows(surd):
    report = surd.json("eval", *PROGRAM, "--profile", "--trace", "t.json", "--repeat", "5")
    rows = report["profile"]
    assert sum(row["kernel_count"] for row in rows) == report["kernels"]
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    assert len(kernels) == 5 * len(rows)
    assert sum(event.get("cat") == "execution" for event in events) == 5
    for before, after in itertools.pairwise(kernels):
        assert before["ts"] + before["dur"] <= after["ts"] + 1e-6
    for index, row in enumerate(rows):
        own = kernels[index :: len(rows)]
        assert statistics.median(event["dur"] for event in own) == pytest.approx(row["median_us"])
        assert own[0]["args"] == {key: row[key] for key in ["engine", "flops", "bytes"]}
        assert row["gflops_per_s"] * row["median_us"] * 1e3 == pytest.approx(row["flops"])
        assert row["gb_per_s"] * row["median_us"] * 1e3 == pytest.approx(row["bytes"])
        assert min(row["limit_gflops_per_s"], row["limit_gb_per_s"]) > 0


def test_a_trace_alone_prints_no_table(surd):
    done = surd.run("eval", *PROGRAM, "--trace", "t.json")
    assert (done.returncode, done.stderr) == (0, b"")
    assert [path.name for path in Path().iterdir()] == ["t.json"]


def test_a_failure_keeps_the_old_trace(surd):
    Path("t.json").write_text("old")
    surd.error("eval", "x @ x", "x=[[1.0, 2.0]]", "--trace", "t.json")
    assert Path("t.json").read_text() == "old"
    assert "nowhere/t.json" in surd.error("eval", *PROGRAM, "--trace", "nowhere/t.json")
    assert "same file" in surd.error("eval", *PROGRAM, "--trace", "a", "-o", "a", code=2)
    assert "JSON" in surd.error("eval", *PROGRAM, "--trace", "./a.npz", "-o", "a.npz", code=2)
    assert "option of eval" in surd.error("show", *PROGRAM, "--profile", code=2)
