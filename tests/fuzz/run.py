"""Runs fuzzers from generated seeds. It fails if any of them finds something.

By default each gets ten minutes of the processor's time, and keeps its corpus and its findings in a
folder beside it. `fuzz_NAME FILE` replays a finding.
"""

import argparse
import importlib.util
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import seeds

# After the seeds. Each takes a few seconds.
BRIEF_RUNS = dict.fromkeys(seeds.SEEDS, 5000) | {"text": 1500, "onnx": 2000, "graphdef": 1000}
# Addresses, which differ from run to run, must not steer a brief one.
REPEATABLE = ["-seed=1", "-use_cmp=0", "-use_memmem=0", "-reload=0"]
ENVIRONMENT = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:malloc_context_size=8:quarantine_size_mb=64",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def prepare(parser, folder, with_onnx):
    inputs = seeds.SEEDS[parser]()
    onnx = importlib.util.find_spec("onnx") if with_onnx and parser == "onnx" else None
    if onnx:
        inputs += seeds.onnx_node_tests(Path(onnx.origin).parent)
    for name in ["corpus", "seeds"]:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for i, content in enumerate(inputs):
        (folder / "seeds" / str(i)).write_bytes(content)
    (folder / "dictionary").write_text(seeds.dictionary(parser))


def seconds_used():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(build, parser, folder, options, seconds):
    """The fuzzer ends when the system tells it that its time is up."""
    command = [build / f"fuzz_{parser}", folder / "corpus", folder / "seeds", *options]
    command += [f"-dict={folder}/dictionary", f"-max_len={seeds.LONGEST[parser]}", "-timeout=0"]
    command += [f"-artifact_prefix={build}/{parser}-", "-print_final_stats=1", "-len_control=0"]
    began = seconds_used()
    with (folder / "log").open("w") as log, tempfile.TemporaryDirectory() as scratch:
        fuzzer = subprocess.Popen(
            command, stderr=log, env=os.environ | ENVIRONMENT | {"TMPDIR": scratch}
        )
        resource.prlimit(fuzzer.pid, resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))
        fuzzer.wait()
    report = (folder / "log").read_text(errors="replace")
    edges = re.findall(r" cov: (\d+)", report) or ["no"]
    runs = re.findall(r"number_of_executed_units: (\d+)", report) or ["no"]
    if fuzzer.returncode:
        print(report[-6000:])
    print(f"{parser}: {seconds_used() - began:.0f} s, {runs[-1]} inputs, {edges[-1]} edges")
    return fuzzer.returncode == 0


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("build", type=Path, help="the folder of the fuzzers")
    arguments.add_argument("parsers", nargs="*", default=list(seeds.SEEDS))
    arguments.add_argument("--seconds", type=int, default=600)
    arguments.add_argument("--brief", action="store_true", help="the same few inputs every time")
    given = arguments.parse_args()
    build, is_clean = given.build.resolve(), True
    for parser in given.parsers:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) if given.brief else build / parser
            prepare(parser, folder, with_onnx=not given.brief)
            options = [*REPEATABLE, f"-runs={BRIEF_RUNS[parser]}"] if given.brief else []
            is_clean &= fuzz(build, parser, folder, options, given.seconds)
    return 0 if is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
