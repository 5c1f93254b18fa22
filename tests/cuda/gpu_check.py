"""Builds surd, tests it on a GPU and times it there. It installs nothing, and needs only a
compiler, CMake, the CUDA toolkit and PyTorch. Each job's output stays in build/gpu-check/logs.
"""

import argparse
import ctypes
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/gpu-check"
LIBRARY = BUILD / "libsurd.so"
PYTHON = [sys.executable, "-B", "-u"]
CORES = len(os.sched_getaffinity(0))
# In seconds from the start. What is still running then is stopped, and fails.
TESTS_DEADLINE, DEADLINE = 240, 470
BEGAN = time.monotonic()


def what_is_missing(rehearsal):
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return f"there is no GPU here: {error}"
    if error := driver.cuInit(0):
        return f"there is no usable GPU here: cuInit gives error {error}"
    if hasattr(driver, "emu_calls") != rehearsal:
        return "a rehearsal needs the emulator" if rehearsal else "the emulator is no GPU"
    for module in ("torch", "numpy"):
        if not importlib.util.find_spec(module):
            return f"{sys.executable} has no {module}; PYTHON names another"
    return None


def find_sanitizer():
    roots = [os.getenv("CUDA_HOME"), os.getenv("CUDA_PATH"), "/usr/local/cuda"]
    folders = [os.environ["PATH"], *(f"{root}/bin" for root in roots if root)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders)) or "compute-sanitizer"


def random_graphs(test, scale, seed, count):
    variables = [f"SURD_TEST_FILTER={scale}*", f"SURD_TEST_SEED={seed}", f"SURD_TEST_COUNT={count}"]
    return ["env", *variables], [BUILD / f"tests/property/test_property_{test}"]


def list_jobs(rehearsal):
    """Commands by name, the slow ones first. The more cores compile, the more graphs there are."""
    jobs = {}
    for tool in ("memcheck", "racecheck"):
        options = ["--tool", tool, "--error-exitcode", "9", "--report-api-errors", "no"]
        sanitizer = [] if rehearsal else [find_sanitizer(), *options]
        jobs[f"{tool}-demo"] = [*sanitizer, BUILD / "digits", "cuda", "1"]
        for scale, count in (("small", 10), ("medium", 4)):
            setting, test = random_graphs("values", scale, 1, 1 if rehearsal else count)
            jobs[f"{tool}-{scale}-graphs"] = [*setting, *sanitizer, *test]
    jobs["edge-cases"] = [*PYTHON, ROOT / "tests/edge/through_library.py", LIBRARY, "cuda"]
    jobs["demo"] = [*PYTHON, ROOT / "tests/cuda/demo.py", BUILD / "digits", 1 if rehearsal else 40]
    for test in sorted(BUILD.glob("tests/cuda/test_cuda_*")):
        jobs[test.name.removeprefix("test_cuda_")] = [test]
    series = [("values", "small", 60), ("values", "medium", 25), ("values", "large", 6)]
    series += [("gradients", "small", 40), ("gradients", "medium", 10)]
    for seed in range(1000, 1000 * (1 + max(1, CORES // 5)), 1000):
        for test, scale, count in series:
            setting, command = random_graphs(test, scale, seed, 1 if rehearsal else count)
            jobs[f"{scale}-{test}-{seed}"] = setting + command
    return jobs


def set_environment():
    """The tests get PyTorch's NVRTC and cuBLAS if it has its own, as the race will."""
    nvidia = importlib.util.find_spec("nvidia")
    roots = nvidia.submodule_search_locations if nvidia else []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/lib")]
    path = os.pathsep.join(filter(None, [os.getenv("LD_LIBRARY_PATH"), *folders]))
    os.environ.update(LD_LIBRARY_PATH=path, SURD_TEST_DEVICE="cuda", SURD_CUDA_CACHE="off")


def run(command, deadline, output):
    """Returns why it failed, or None."""
    options = {"stdout": output, "stderr": subprocess.STDOUT, "start_new_session": True}
    try:
        process = subprocess.Popen(list(map(str, command)), cwd=ROOT, **options)
    except OSError as error:
        return str(error)
    try:
        status = process.wait(deadline and max(0, BEGAN + deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return "out of time"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return f"exit status {status}" if status else None


def run_logged(name, command, deadline):
    """True if it passed."""
    log, start = BUILD / f"logs/{name}.log", time.monotonic()
    with log.open("w") as output:
        failure = run(command, deadline, output)
    report = f"{'FAILED' if failure else 'passed'} {name} in {time.monotonic() - start:.0f} s"
    if failure:
        report += f": {failure}\n" + "".join(log.read_text(errors="replace").splitlines(True)[-15:])
    print(report, flush=True)
    return not failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the emulator, at tiny sizes")
    rehearsal = parser.parse_args().rehearse
    if missing := what_is_missing(rehearsal):
        sys.exit(f"gpu-check: {missing}")
    if rehearsal:
        print("A rehearsal: nothing runs on a GPU, or under compute-sanitizer.", flush=True)
    tests_deadline, deadline = (None, None) if rehearsal else (TESTS_DEADLINE, DEADLINE)

    set_environment()
    (BUILD / "logs").mkdir(parents=True, exist_ok=True)
    if not (
        run_logged("configure", ["cmake", "--preset", "gpu-check"], deadline)
        and run_logged("build", ["cmake", "--build", BUILD, "-j", CORES], deadline)
    ):
        return 1
    jobs = list_jobs(rehearsal)
    with ThreadPoolExecutor(CORES) as pool:
        passed = pool.map(lambda name: run_logged(name, jobs[name], tests_deadline), jobs)
        failed = [name for name, ok in zip(jobs, passed, strict=True) if not ok]
    race = [*PYTHON, ROOT / "bench/gpu_race.py", LIBRARY, *["--rehearse"] * rehearsal]
    if failure := run(race, deadline, None):
        failed.append(f"the race ({failure})")
    verdict = f"FAILED: {', '.join(failed)}" if failed else "passed"
    print(f"gpu-check took {time.monotonic() - BEGAN:.0f} s and {verdict}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
