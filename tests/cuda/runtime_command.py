"""The surd command on an emulated GPU, and what it says when a part of CUDA is missing."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from built import COMMAND

EMULATOR = Path(os.environ["LD_LIBRARY_PATH"].split(":")[0])
MATMUL = ["x @ x + 1", "x=[[1.0, 2.0], [3.0, 4.0]]"]


def surd(*arguments, code=0, **variables):
    """Standard output, or standard error if the command is to fail."""
    command = [*COMMAND, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def on_gpu(*arguments, **options):
    return surd(*arguments, "--device", "cuda", **options)


def test_eval_copies_inputs_over_and_results_back(tmp_path):
    x = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "weights.npz", w=x.T)
    inputs = [f"x={tmp_path}/x.npy", "--weights", tmp_path / "weights.npz"]
    output = ["-o", tmp_path / "out.npz", "--json", "--repeat", 3, "--device", "cuda:1"]
    report = json.loads(surd("eval", "x @ w + 1", *inputs, *output, SURD_EMULATOR_DEVICES=2))
    assert (report["backend"], report["device"]) == ("cuda", "cuda:1")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["result"], x @ x.T + 1)
    assert on_gpu("eval", *MATMUL) == surd("eval", *MATMUL)


def count_calls(folder, *arguments, **variables):
    on_gpu(*arguments, SURD_EMULATOR_CALLS=folder / "calls", **variables)
    lines = (folder / "calls").read_text().splitlines()
    (folder / "calls").unlink()
    return {name: int(count) for name, count in map(str.split, lines)}


def test_each_timed_run_is_waited_for(tmp_path):
    few, many, direct = (
        count_calls(tmp_path, "eval", *MATMUL, "--repeat", *options)
        for options in [[3], [13], [3, "--no-replay"]]
    )
    for function in ["cuStreamSynchronize", "cuGraphLaunch"]:
        assert many[function] - few[function] == 10
    assert not direct.get("cuGraphLaunch")


def test_a_second_process_compiles_nothing(tmp_path):
    cache = tmp_path / "cache"
    first, second = (count_calls(tmp_path, "eval", *MATMUL, SURD_CUDA_CACHE=cache) for _ in "12")
    assert (first["nvrtcCompileProgram"], second.get("nvrtcCompileProgram", 0)) == (1, 0)


def test_show_prints_the_source():
    arguments = ["show", "exp(secret)", "secret=float32[100]", "--only", "source"]
    source = on_gpu(*arguments)
    assert "__global__" in source
    assert "secret" not in source
    assert "no source is generated for cpu" in surd(*arguments, code=1)


def test_info_lists_devices_and_libraries():
    report = json.loads(surd("info", "--json", SURD_EMULATOR_DEVICES=2, SURD_EMULATOR_ARCH=80))
    assert report["devices"] == ["cpu", "cuda:0", "cuda:1"]
    assert "sm_80, 8.0 GiB" in report["gpus"]["cuda:1"]
    libraries = [name.split()[0] for name in report["optional_libraries"] if "MPI" not in name]
    assert libraries[-4:] == ["CUDA", "NVRTC", "cuBLAS", "NCCL"]
    assert "the CUDA driver finds no device" in surd("info", SURD_EMULATOR_DEVICES=0)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SURD_EMULATOR_DEVICES": 0}, "cannot use cuda: the CUDA driver finds no device"),
        ({"SURD_EMULATOR_DRIVER": 11080}, "too old: it runs CUDA 11.8, and surd needs 12.0"),
        ({"SURD_EMULATOR_MEMORY": 4096}, "out of memory on cuda:0"),
    ],
)
def test_what_is_lacking_is_named(variables, cause):
    assert cause in on_gpu("eval", *MATMUL, code=1, **variables)


@pytest.mark.parametrize("ordinal", ["1", "4294967296", "9" * 30])
def test_a_device_past_the_last(ordinal):
    error = surd("eval", "1", "--device", f"cuda:{ordinal}", code=1)
    assert "the last CUDA device is cuda:0" in error


def test_nvrtc_is_always_needed_and_cublas_only_for_matmul(tmp_path):
    folders = {"SURD_CUDA_PATH": f"{tmp_path}/absent:{tmp_path}"}
    assert "NVRTC of CUDA 12 or 13" in on_gpu("eval", "x + 1", "x=1", code=1, **folders)
    (tmp_path / "libnvrtc.so.13").write_text("no library")
    assert f"{tmp_path}/libnvrtc.so.13: " in on_gpu("eval", "x + 1", "x=1", code=1, **folders)
    (tmp_path / "libnvrtc.so.12").symlink_to(EMULATOR / "libnvrtc.so.13")
    assert on_gpu("eval", "x + 1", "x=1", **folders) == "2\n"
    assert "cuBLAS of CUDA 12 or 13" in on_gpu("eval", *MATMUL, code=1, **folders)


@pytest.mark.parametrize("older", [{"SURD_EMULATOR_DRIVER": 12040}, {"SURD_EMULATOR_ARCH": 70}])
def test_an_older_driver_or_device_needs_cuda_12(tmp_path, older):
    (tmp_path / "libnvrtc.so.13").symlink_to(EMULATOR / "libnvrtc.so.13")
    assert "(libnvrtc.so.12)" in on_gpu("eval", "1", code=1, SURD_CUDA_PATH=tmp_path, **older)


def test_the_toolkit_is_found_through_cuda_home(tmp_path):
    (tmp_path / "lib64").mkdir()
    (tmp_path / "libcuda.so.1").symlink_to(EMULATOR / "libcuda.so.1")
    (tmp_path / "lib64/libnvrtc.so.12").symlink_to(EMULATOR / "libnvrtc.so.13")
    variables = {"SURD_EMULATOR_DRIVER": 12040, "SURD_EMULATOR_NVRTC": 77}
    listing = surd("info", LD_LIBRARY_PATH=tmp_path, CUDA_HOME=tmp_path, **variables)
    if "NVRTC 12." in listing:
        pytest.skip("the system has an NVRTC of its own, which comes first")
    assert "NVRTC 13.77" in listing


def test_the_cpu_loads_no_cuda_library(tmp_path):
    for device in ["cpu", "cuda"]:
        surd("eval", "x", "x=1", "--device", device, SURD_EMULATOR_CALLS=tmp_path / device)
    assert [path.name for path in tmp_path.iterdir()] == ["cuda"]


def test_training_follows_the_cpu_and_resumes_with_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.random.default_rng(0).random((10, 3)))
    program = "w = param((3, 2), dtype=float64); loss = mean((dropout(x, 0.3) @ w - k) ** 2)"
    train = ["train", program, "x=x.npy", "k=2.0", "--batch=4", "--holdout=0.4", "--lr=0.1"]
    cache = {"SURD_CUDA_CACHE": tmp_path / "cache"}
    cpu = json.loads(surd(*train, "--steps=5", "--json"))
    gpu = json.loads(on_gpu(*train, "--steps=5", "--json", "-o", "whole.safetensors", **cache))
    assert gpu["backend"] == "cuda"
    for part in ["training", "validation"]:
        assert gpu[part] == pytest.approx(cpu[part], rel=1e-12)
    for steps in [3, 5]:
        on_gpu(*train, "--steps", steps, "--resume", "-o", "pieces.safetensors", **cache)
    assert Path("pieces.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()
    predict = ["eval", program, "--weights", "whole.safetensors", "--outputs", "w"]
    assert on_gpu(*predict) == surd(*predict)


def test_fit_agrees_with_the_cpu_and_draws_its_plot(tmp_path):
    lamp = Path(__file__).resolve().parents[2] / "examples" / "lamp.csv"
    fit = ["fit", "energy = a * temperature**b", lamp, "--json", "--single-search"]
    report = json.loads(on_gpu(*fit, "--plot", tmp_path / "fit.svg"))
    assert report["backend"] == "cuda"
    for name, expected in json.loads(surd(*fit))["parameters"].items():
        assert report["parameters"][name]["value"] == pytest.approx(expected["value"], rel=1e-9)
    assert 'class="line s1"' in (tmp_path / "fit.svg").read_text()
