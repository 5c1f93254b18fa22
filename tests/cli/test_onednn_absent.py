"""--onednn where there is no oneDNN to use."""

import json
import os

import pytest

PROGRAM = ["x @ x", "x=float32([[1, 2], [3, 4]])", "--onednn", "--json"]


@pytest.mark.parametrize(
    ("library", "reason"), [("./absent.so", "cannot be loaded"), ("libm.so.6", "lacks dnnl_")]
)
def test_surds_own_kernels_run_and_info_says_why(surd, library, reason):
    environment = os.environ | {"SURD_ONEDNN_LIBRARY": library}
    done = surd.run("eval", *PROGRAM, env=environment)
    report = json.loads(done.stdout)
    assert report["outputs"]["result"]["values"] == [[7, 10], [15, 22]]
    assert report["engines"] == ["gemm"]
    assert b"without oneDNN" in done.stderr
    assert reason in surd("info", env=environment)
    assert reason in json.loads(surd("info", "--json", env=environment))["no_onednn"]
