"""Each way of installing the Python package, outside the checkout. `make wheel-check` runs this.

The three builds have only the portable kernels, and share their objects through ccache.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "import"))
from onnx_writer import model, node, port  # noqa: E402

FILE_LIBRARIES = ("libzip", "libjansson", "libprotobuf-c", "libz")


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installations")
    assert not folder.is_relative_to(ROOT)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
            patch.delenv(name, raising=False)
        # Sources are unpacked anywhere under TMPDIR, and then lie at the same relative paths.
        for name, value in {
            "TMPDIR": folder,
            "CCACHE_BASEDIR": folder,
            "CCACHE_DIR": ROOT / "build" / "wheel-ccache",
            "CCACHE_MAXSIZE": "200M",
            "CMAKE_C_COMPILER_LAUNCHER": "ccache",
            "SKBUILD_BUILD_DIR": "build",
            "CMAKE_ARGS": "-DSURD_WITHOUT_ISA=avx2;avx512;neon",
        }.items():
            patch.setenv(name, str(value))
        yield folder


@pytest.fixture(scope="module")
def repository(top):
    """The working tree, committed or not."""
    folder = top / "repository"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *arguments)
    return folder


@pytest.fixture(scope="module")
def dist(top, repository):
    """The wheel is built from the sdist, which shows that one to be complete."""
    run(sys.executable, "-m", "build", "--outdir", top / "dist", repository)
    return top / "dist"


def install(top, name, requirement, **variables):
    """Gives the Python of a fresh environment."""
    python = top / name / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", top / name)
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", "--no-cache-dir", requirement, env=os.environ | variables)
    return python


def run_main_job(python, kind):
    folder = python.parents[1].with_suffix(".job")
    folder.mkdir()
    double = model(
        [node("Mul", "x two", "y")], "y", [port("x", "float32", "n")], {"two": np.float32([2])}
    )
    (folder / "double.onnx").write_bytes(double)
    run(python, "-", kind, input=Path(__file__).with_name("main_job.py").read_text(), cwd=folder)


@pytest.fixture(scope="module")
def from_wheel(top, dist):
    (wheel,) = dist.glob("*.whl")
    return install(top, "wheel", wheel)


def test_a_wheel_runs_the_main_job(from_wheel):
    run_main_job(from_wheel, "whole")


def test_a_wheel_loads_only_its_own_file_libraries(from_wheel):
    # Python's zlib comes first, so that a library of the system's is there to be taken by mistake.
    script = """if True:
        import numpy, zlib
        def mapped(): return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
        before = mapped()
        import surd
        surd.save("x.npz", {"x": numpy.ones(3)})
        print(*mapped() - before)"""
    home = from_wheel.parents[1]
    (package,) = home.glob("lib/*/site-packages/surd")
    in_python = run(from_wheel, "-c", script, cwd=home).split()
    in_command = re.findall(r"=> (\S+)", run("ldd", package / "surd-command"))
    for loaded in (in_python, in_command):
        own = {Path(path).name for path in loaded if Path(path).parent.samefile(package)}
        assert {name.rpartition("-")[0] for name in own} >= set(FILE_LIBRARIES)
        others = {Path(path).name for path in loaded} - own
        allowed = r"lib(c|m|dl|rt|pthread)\.so.*|.*\.cpython-.*"
        assert not [name for name in others if not re.fullmatch(allowed, name)]


def test_a_wheel_is_small_and_has_its_licences(dist):
    (path,) = dist.glob("*.whl")
    header = (ROOT / "include/surd/core.h").read_text()
    version = ".".join(re.findall(r"#define SURD_VERSION_\w+ (\d+)", header))
    assert path.name.startswith(f"surd-{version}-cp311-abi3-")
    assert path.stat().st_size < 5e6
    with zipfile.ZipFile(path) as wheel:
        names = wheel.namelist()
        assert wheel.getinfo("surd/surd-command").file_size < 100_000
    assert {"surd/py.typed", "surd/_operators.pyi"} <= set(names)
    bundled = re.findall(r"^surd/(lib.*)-[0-9a-f]{8}\.so", "\n".join(names), re.MULTILINE)
    licensed = re.findall(r"dist-info/licenses/(.*)/", "\n".join(names))
    assert set(licensed) == set(bundled) >= set(FILE_LIBRARIES)


def test_an_sdist_holds_only_what_the_build_needs(dist):
    (path,) = dist.glob("*.tar.gz")
    with tarfile.open(path) as sdist:
        files = [Path(name) for name in sdist.getnames()]
    folders = {file.parts[1] for file in files if len(file.parts) > 2}
    assert folders == {"cli", "cmake", "include", "python", "src"}
    assert not [file for file in files if file.suffix in (".pyc", ".so", ".o")]


def test_an_sdist_works_on_arrays_without_the_file_libraries(top, dist):
    (sdist,) = dist.glob("*.tar.gz")
    nowhere = {"PKG_CONFIG_LIBDIR": str(top / "nowhere"), "PKG_CONFIG_PATH": ""}
    run_main_job(install(top, "sdist", sdist, **nowhere), "bare")


def test_a_git_repository_runs_the_main_job(top, repository):
    run_main_job(install(top, "git", f"git+{repository.as_uri()}"), "whole")
