"""Arguments, exit codes and reports."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

MODEL = "h = x * w\ny = h + 1\nloss = sum((y - t) ** 2)\nreturn loss, y\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a command"),
        (["evil"], "unknown command 'evil'"),
        (["eval"], "give a program"),
        (["eval", "x", "--fast"], "unknown option '--fast'"),
        (["eval", "x", "x"], "expected NAME=FILE"),
        (["eval", "x", "x="], "expected NAME=FILE"),
        (["eval", "x", "x=1", "x=2"], "given twice"),
        (["eval", "1", "-o"], "-o needs a value"),
        (["eval", "1", "-o", "a.npz", "-o", "b.npz"], "given twice"),
        (["eval", "1", "-o", "a.csv"], "not .csv"),
        (["eval", "1", "--repeat", "0"], "whole number"),
        (["eval", "1", "--repeat=1.5"], "whole number"),
        (["eval", "1", "--threads", "-1"], "whole number"),
        (["eval", "1", "--threads", "9" * 30], "whole number"),
        (["eval", "1", "--device", "gpu"], "cpu, cuda or cuda:N"),
        (["eval", "1", "--outputs", "a,,b"], "empty name"),
        (["eval", "1", "--outputs", "a,a"], "twice"),
        (["eval", "1", "--graphviz"], "an option of show"),
        (["eval", "1", "--no-fusion=yes"], "takes no value"),
        (["show", "1", "--only", "kernels"], "graph or plan"),
        (["info", "x"], "no argument"),
    ],
)
def test_bad_usage_exits_with_2(surd, arguments, cause):
    assert cause in surd.error(*arguments, code=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x +"], "line 1, column 4"),
        (["x + y", "x=[1, 2]", "y=[1, 2, 3]"], "(3,)"),
        ([""], "returns nothing"),
        (["missing.surd"], "missing.surd: cannot open"),
        (["model.onnx"], "model.onnx: cannot open"),
        (["model.pb"], "model.pb: cannot open"),
        (["1", "--device", "cuda:99"], "cuda"),
        (["y = 1", "--outputs", "z"], "unknown name 'z'"),
        (["1", "--then", "2 +"], "--then, line 1"),
        (["1", "--weights", "missing.npz"], "--weights: missing.npz: cannot open"),
        (["1", "-o", "nowhere/out.npz"], "nowhere/out.npz: cannot create"),
        (["ones((10 ** 9, 10 ** 9))"], "too large"),
    ],
)
def test_bad_input_exits_with_1(surd, arguments, cause):
    assert cause in surd.error("eval", *arguments)


def test_help_and_version(surd):
    assert surd("--help").startswith("usage: surd eval")
    assert surd("eval", "-h") == surd("--help")
    assert surd("--version") == f"surd {surd.json('info')['version']}\n"


def test_a_program_may_start_with_a_minus(surd):
    assert surd("eval", "-x", "x=-2") == "2\n"
    assert surd("eval", "--threads=1", "--", "-h", "h=2") == "-2\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_programs_in_files(surd, encoding):
    Path("é.surd").write_bytes("é = x + 1\r\nreturn é, x\r\n".encode(encoding))
    assert surd("eval", "é.surd", "x=1") == "é = 2\nx = 1\n"
    assert "é.surd, line 1, column 5: unknown name 'x'" in surd.error("eval", "é.surd")


def test_programs_on_standard_input(surd):
    assert surd("eval", "-", "x=1", input=b"x + 1\n") == "2\n"
    assert "zero bytes" in surd.error("eval", "-", input=b"1\0 + 1")


def test_outputs_need_only_their_own_inputs(surd):
    assert surd("eval", MODEL, "x=2", "w=3", "--outputs", "y, h") == "y = 7\nh = 6\n"
    assert "unknown name 't'" in surd.error("eval", MODEL, "x=2", "w=3", "--outputs", "loss")
    assert "unknown name 't'" in surd.error("eval", MODEL, "x=2", "w=3")


def test_then_continues_a_model_with_weights(surd):
    np.savez("weights.npz", w=3.0, x=100.0, **{"head.bias": 0.5})
    then = "z = y * value('head.bias') + value('h'); dw = grad(z, w); return z, dw"
    assert surd("eval", MODEL, "x=2.0", "--weights", "weights.npz", "--then", then) == (
        "z = 9.5\ndw = 3.0\n"
    )
    np.save("w.npy", 3.0)
    assert "no names" in surd.error("eval", MODEL, "--weights", "w.npy")


def test_compiler_options_take_effect(surd):
    masked = ["eval", "grad(where(x > 0, sqrt(x), 0), x)", "x=0.0"]
    assert surd(*masked) == "0.0\n"
    assert surd(*masked, "--ieee-gradients") == "nan\n"
    chain = ["eval", "exp(x) * x + 1", "x=[1.0, 2.0]"]
    assert surd.json(*chain)["kernels"] < surd.json(*chain, "--no-fusion")["kernels"]


def test_the_json_report(surd):
    program = "y = x / 2; b = x > 1; u = 2 ** 64 - 1; return y, b, u"
    report = surd.json("eval", program, "x=[[1, -inf, nan]]", "--repeat", "5", "--threads", "3")
    assert (report["backend"], report["repeat"], report["threads"]) == ("cpu", 5, 3)
    assert min(report["compile_ms"], report["median_us"], report["kernels"]) > 0
    assert isinstance(report["workspace_bytes"], int)
    assert report["outputs"] == {
        "y": {"dtype": "float64", "shape": [1, 3], "values": [[0.5, "-inf", "nan"]]},
        "b": {"dtype": "bool", "shape": [1, 3], "values": [[False, False, False]]},
        "u": {"dtype": "uint64", "shape": [], "values": "18446744073709551615"},
    }


def test_json_leaves_out_values_that_are_saved_or_many(surd):
    assert "values" not in surd.json("eval", "1", "-o", "out.npz")["outputs"]["result"]
    assert "values" not in surd.json("eval", "zeros((10 ** 9, 0))")["outputs"]["result"]


@pytest.mark.parametrize(("arguments", "code"), [(["x"], 1), ([b"\xff.surd"], 1), (["--no"], 2)])
def test_a_failure_is_one_json_object_too(surd, arguments, code):
    done = surd.run("eval", *arguments, "--json")
    assert done.returncode == code
    assert list(json.loads(done.stdout)) == ["error"]
    assert done.stderr


def test_a_failed_write_to_standard_output(surd):
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in [["eval", "1"], ["info", "--json"], ["--help"]]:
        assert "cannot write to standard output" in surd.error(*arguments, stdout=writer)
    os.close(writer)


SHOW = ["show", "y = sqrt(x @ w); dx = grad(y, x); return y, dx", "w=float32[784,10]"]


def test_show(surd):
    graph, plan = (surd(*SHOW, "x=float32[128,784]", "--only", part) for part in ["graph", "plan"])
    assert "(128, 10)" in graph
    assert "dx" in graph
    assert "kernel" in plan
    assert surd(*SHOW, "x=float32[128,784]") == graph + "\n" + plan
    report = surd.json(*SHOW, "x=zeros((128, 784), float32)")
    assert (report["graph"], report["plan"]) == (graph, plan)


def test_show_with_symbols_has_no_plan(surd):
    assert "(n, 10)" in surd(*SHOW, "x=float32[n,784]")
    assert "has a symbol" in surd.error(*SHOW, "x=float32[n,784]", "--only", "plan")
    assert surd("show", "a + b", "a=int8[]", "b=int8[3]", "--only", "graph").count("(3,)") >= 2


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_accepts_both_parts(surd):
    drawing = surd(*SHOW, "x=float32[128,784]", "--graphviz")
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=drawing.encode(), capture_output=True, check=True
    )
    assert drawn.stdout.count(b"<svg") == 2


def test_a_large_buffer_that_comes_late_shares_memory_with_early_ones(surd):
    program = "t = sum(p * q, axis=1, keepdims=True); return max(t * r)"
    inputs = ["p=ones((2048, 1))", "q=ones(512)", "r=arange(1024.0)", "--no-fusion"]
    report = surd.json("eval", program, *inputs)
    assert report["workspace_bytes"] < 17 << 20
    assert surd("eval", program, *inputs) == "523776.0\n"


def test_info(surd):
    report = surd.json("info", "--threads", "2")
    assert report["isa"] in {"avx512", "avx2", "neon", "portable"}
    assert (report["threads"], report["devices"][0]) == (2, "cpu")
    assert f"instruction set     {report['isa']}\n" in surd("info")
    assert "SURD_ISA" in surd.error("info", env=os.environ | {"SURD_ISA": "abacus"})
