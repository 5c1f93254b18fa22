"""Programs that are built against an installation, in folders of their own."""

import re
import shutil

import pytest
from installing import JOB_PRINTS, ROOT, check_consumer, configure_consumer, needed, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
C99, CXX = ["cc", "-std=c99", *STRICT], ["c++", "-std=c++11", *STRICT, "-x", "c++"]


@pytest.fixture
def pkg_config(libraries):
    return lambda *words: run("pkg-config", *words, PKG_CONFIG_PATH=libraries / "pkgconfig").split()


def build_job(folder, compiler, flags):
    shutil.copy(ROOT / "tests/install/consumer/job.c", folder)
    run(*compiler, "job.c", "-o", "job", *flags, cwd=folder)
    assert run(folder / "job", cwd=folder) == JOB_PRINTS
    return needed(folder / "job")


@pytest.mark.parametrize("compiler", [C99, CXX], ids=["c99", "c++"])
@pytest.mark.parametrize(("module", "defines"), [("surd", []), ("surd-io", ["-DWITH_IO"])])
def test_pkg_config(tmp_path, pkg_config, compiler, module, defines):
    flags = [*defines, *pkg_config("--cflags", "--libs", module)]
    assert f"lib{module}" in build_job(tmp_path, compiler, flags)


def test_pkg_config_for_a_static_program(tmp_path, pkg_config):
    flags = ["-static", *pkg_config("--static", "--cflags", "--libs", "surd")]
    assert build_job(tmp_path, C99, flags) == set()


def test_pkg_config_for_the_static_file_library(tmp_path, pkg_config):
    # Debian has no static libzip, so what only that would need may be absent.
    spare = set(pkg_config("--static", "--libs", "libzip")) - {"-lzip", "-lz"}
    flags = [
        re.sub(r"^-l(surd.*)", r"-l:lib\1.a", flag)
        for flag in pkg_config("--static", "--cflags", "--libs", "surd-io")
        if flag not in spare
    ]
    assert not {"libsurd", "libsurd-io"} & build_job(tmp_path, C99, ["-DWITH_IO", *flags])


def test_find_package(tmp_path, prefix):
    parts = ["surd", "static", "io", "io_static"]
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DVERSION=0.1", f"-DPARTS={';'.join(parts)}"]
    code, output = configure_consumer(tmp_path, *options)
    assert code == 0, output
    check_consumer(tmp_path, parts)


def test_only_the_static_file_library_needs_other_packages(tmp_path, prefix):
    def configure(part):
        options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DPARTS={part}"]
        return configure_consumer(tmp_path / part, *options, PKG_CONFIG_LIBDIR=tmp_path)

    assert configure("io")[0] == 0
    code, output = configure("io_static")
    assert code != 0
    assert "pkg-config does not find libzip" in output


def test_find_package_refuses_an_older_release(tmp_path, prefix):
    code, output = configure_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-DVERSION=999")
    assert code != 0
    assert 'compatible with requested version "999"' in output


def test_the_core_is_small_and_stands_alone(tmp_path, libraries):
    run("strip", "-o", tmp_path / "stripped", libraries / "libsurd.so")
    assert (tmp_path / "stripped").stat().st_size <= 3_000_000
    # The loader and libdl are parts of the C library.
    linked = {name for name in needed(tmp_path / "stripped") if not name.startswith("ld-")}
    assert {"libc"} <= linked <= {"libc", "libdl", "libm", "libpthread"}


@pytest.mark.parametrize("name", ["libsurd", "libsurd-io"])
def test_sonames_and_symbol_versions(libraries, pkg_config, name):
    library = libraries / f"{name}.so"
    assert f"soname: [{name}.so.0]" in run("readelf", "-d", library)
    private = f"SURD_PRIVATE_{pkg_config('--modversion', 'surd')[0]}"
    symbols = re.findall(r"^\w+ [^A] (\S+)", run("nm", "-D", "--defined-only", library), re.M)
    assert symbols
    for symbol in symbols:
        assert symbol.startswith("surd_")
        assert symbol.endswith(f"@@{private}" if "_internal_" in symbol else "@@SURD_0")


def test_the_file_library_finds_the_core_beside_it(libraries):
    assert f"libsurd.so.0 => {libraries}/" in run("ldd", libraries / "libsurd-io.so")


def test_nothing_points_into_the_checkout(libraries):
    for path in [*libraries.rglob("*.pc"), *libraries.rglob("*.cmake")]:
        assert f"{ROOT}/" not in path.read_text(), path
