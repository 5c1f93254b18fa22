"""Checks the CUDA back end against a real toolkit, which needs no GPU.

1. src/cuda/api.h agrees with the headers.
2. The workloads' kernels, at their own size and a GPU's, compile without spills.
3. Every source that the tests have left in BUILD/cuda-sources compiles.

For each architecture, NVRTC translates a source with the options that surd gave, and ptxas
assembles it.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "bench"))

import workloads  # noqa: E402

ARCHITECTURES = (75, 80, 90)
USAGE = re.compile(r"properties for (\w+)\s+\d+ bytes stack frame, (\d+) bytes spill stores")
SPILLING = """//
extern "C" __global__ void __launch_bounds__(1024, 2) k(volatile float *x) {
    float v[64];
    _Pragma("unroll") for (int i = 0; i < 64; i++) v[i] = x[i];
    _Pragma("unroll") for (int i = 0; i < 64; i++) x[i] = v[63 - i];
}"""


def header_errors(toolkit, source_folder):
    source = Path(__file__).with_name("declarations.cpp")
    folders = [f"-I{folder}" for folder in (source_folder, ROOT / "tests", toolkit / "include")]
    command = ["g++", "-std=c++17", "-w", "-fsyntax-only", *folders, source]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def check_headers(toolkit):
    errors = header_errors(toolkit, ROOT / "src")
    assert not errors, errors

    spoiled = (ROOT / "src/cuda/api.h").read_text()
    spoiled = spoiled.replace("cuMemAlloc_v2", "cuMemAlloc").replace("OP_T, 1", "OP_T, 2")
    spoiled = spoiled.replace("size_t count, int type, int op", "int count, int type, int op")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cuda").mkdir()
        Path(folder, "cuda/api.h").write_text(spoiled.replace("long long a_stride", "int a_stride"))
        errors = header_errors(toolkit, folder)
    signatures = ("signature of cublasGemmStr", "signature of ncclAllReduce")
    for noticed in ("symbol of cuMemAlloc", "value of CUBLAS_OP_T", *signatures):
        assert noticed in errors, f"the check missed the {noticed}"


@cache
def load_nvrtc(toolkit):
    path = next(toolkit.glob("lib*/libnvrtc.so.[0-9][0-9]"))
    # NVRTC loads this one by its bare name.
    ctypes.CDLL(next(path.parent.glob("libnvrtc-builtins.so.*")))
    return ctypes.CDLL(path)


def translate(toolkit, text, architecture):
    """The PTX and the log. The first line of the text is a comment that holds the options."""
    nvrtc = load_nvrtc(toolkit)
    given = [word for word in text.split("\n")[0].split()[1:] if "architecture" not in word]
    words = [word.encode() for word in [*given, f"--gpu-architecture=compute_{architecture}"]]
    program = ctypes.c_void_p()

    def fetch(what):
        size = ctypes.c_size_t()
        assert getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size)) == 0
        buffer = ctypes.create_string_buffer(size.value)
        assert getattr(nvrtc, f"nvrtcGet{what}")(program, buffer) == 0
        return buffer.value.decode()

    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), None, 0, None, None) == 0
    failed = nvrtc.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words))
    result = None if failed else fetch("PTX"), fetch("ProgramLog")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return result


def problems_on(architecture, toolkit, strict, text):
    """With `strict`, a spill is one too."""
    ptx, log = translate(toolkit, text, architecture)
    if ptx is None:
        return [f"NVRTC: {log}"]
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        options = [f"-arch=sm_{architecture}", "--fmad=false", "-v", "-o", f"{file.name}.cubin"]
        command = [toolkit / "bin/ptxas", *options, file.name]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        Path(options[-1]).unlink(missing_ok=True)
    usage = USAGE.findall(run.stderr)
    if run.returncode or len(usage) < text.count("__global__"):
        return [f"ptxas: {run.stderr}"]
    return [f"{name} spills {count} bytes" for name, count in usage if strict and int(count)]


def problems(toolkit, strict, text):
    return [
        f"sm_{architecture}: {problem}"
        for architecture in ARCHITECTURES
        for problem in problems_on(architecture, toolkit, strict, text)
    ]


def source_of(build, workload):
    """None if all the work is cuBLAS's. The emulator stands in for the device, and runs nothing."""
    shapes = [f"{name}={workload.dtype}{shape}" for name, shape in workload.inputs.items()]
    command = [build / "surd", "show", workload.program, *shapes, "--device", "cuda"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "LD_LIBRARY_PATH": str(build / "cuda-emulator"),
            "SURD_CUDA_CACHE": "off",
            "SURD_EMULATOR_KEEP": folder,
        }
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        kept = [path.read_text() for path in Path(folder).iterdir()]
    assert len(kept) <= 1
    return kept[0] if kept else None


def workload_sources(pool, build):
    sizes = {"own": workloads.read(workloads.STANDARD), "gpu": workloads.resized("gpu")}
    named = {
        f"{name}, {size} size": workload
        for size, sized in sizes.items()
        for name, workload in sized.items()
    }
    sources = pool.map(partial(source_of, build), named.values())
    return {name: source for name, source in zip(named, sources, strict=True) if source}


def compile_all(pool, toolkit, sources, what, *, strict):
    assert sources, f"there are no sources of {what}"
    results = pool.map(partial(problems, toolkit, strict), sources.values())
    failures = 0
    for name, found in zip(sources, results, strict=True):
        failures += bool(found)
        for problem in found:
            print(f"{name}: {problem}", flush=True)
    kernels = sum(text.count("__global__") for text in sources.values())
    print(f"{what}: {kernels} kernels in {len(sources)} modules, of which {failures} failed")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("toolkit", type=Path)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only", choices=["workloads", "tests"])
    options = parser.parse_args()
    toolkit, build = options.toolkit, options.build.resolve()

    check_headers(toolkit)
    print(f"the declarations agree with the headers in {toolkit}", flush=True)
    assert "spills" in problems(toolkit, True, SPILLING)[0], "the check missed a spill"
    failures = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        if options.only != "tests":
            sources = workload_sources(pool, build)
            failures += compile_all(pool, toolkit, sources, "workloads", strict=True)
        if options.only != "workloads":
            kept = {path: path.read_text() for path in sorted(build.glob("cuda-sources/*.cu"))}
            failures += compile_all(pool, toolkit, kept, "tests", strict=False)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
