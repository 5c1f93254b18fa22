"""What the tests of installing share."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SURD_BUILD", ROOT / "build"))
JOB_PRINTS = "dx = 1.000 0.500 0.333 0.250\ny = 2.000 sqrt(x) + 1.000\n"
INHERITED = {"LD_LIBRARY_PATH", "DESTDIR", "MAKEFLAGS", "MAKELEVEL", "CMAKE_BUILD_TYPE"}


def attempt(*command, cwd=None, **variables):
    """The exit code, and all that was printed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env={k: v for k, v in os.environ.items() if k not in INHERITED} | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return done.returncode, done.stdout


def run(*command, **options):
    code, output = attempt(*command, **options)
    assert code == 0, output
    return output


def needed(binary):
    """The stems of the libraries that it links."""
    return set(re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", binary)))


def configure_consumer(folder, *options, **variables):
    shutil.copytree(Path(__file__).parent / "consumer", folder, dirs_exist_ok=True)
    code, output = attempt("cmake", "-S", folder, "-B", folder / "build", *options, **variables)
    return code, " ".join(output.split())


def check_consumer(folder, parts):
    run("cmake", "--build", folder / "build", "-j", str(len(os.sched_getaffinity(0))))
    for part in parts:
        job = folder / "build" / f"job_{part}"
        assert run(job, cwd=folder) == JOB_PRINTS
        assert ("libsurd" in needed(job)) == ("static" not in part)
