"""`make install`, and the core built inside another project. `make install-check` runs these."""

import json
import os
import shlex

from installing import ROOT, attempt, check_consumer, configure_consumer, run

PACKAGES = "libzip-dev libjansson-dev zlib1g-dev libprotobuf-c-dev"


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_and_uninstall(tmp_path):
    prefix, stage = tmp_path / "my prefix", tmp_path / "stage"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/other").touch()
    run("make", "install", f"PREFIX={prefix}", cwd=ROOT)
    assert run(prefix / "bin/surd", "eval", "grad(sqrt(x), x)", "x=4.0") == "0.25\n"

    run("make", "install", "PREFIX=/opt/surd", f"DESTDIR={stage}", cwd=ROOT)
    staged = files_below(stage / "opt/surd")
    assert staged == files_below(prefix) - {"bin/other"}

    run("make", "uninstall", f"PREFIX={prefix}", cwd=ROOT)
    assert files_below(prefix) == {"bin/other"}
    assert files_below(stage / "opt/surd") == staged


def test_a_build_without_the_file_libraries_says_what_is_missing(tmp_path):
    configure = ["cmake", "-S", ROOT, "-B", tmp_path]
    assert PACKAGES in run(*configure, PKG_CONFIG_LIBDIR=tmp_path)
    code, output = attempt(*configure, "-DSURD_IO=ON", PKG_CONFIG_LIBDIR=tmp_path)
    assert code != 0
    assert PACKAGES in " ".join(output.split())
    assert "only the core" not in run(*configure, "-DSURD_IO=AUTO")


def test_the_core_alone_inside_another_project(tmp_path):
    parent, prefix, parts = tmp_path / "parent", tmp_path / "prefix", ["surd", "static"]

    def configure(*options):
        code, output = configure_consumer(parent, *options, PKG_CONFIG_LIBDIR=os.devnull)
        assert code == 0, output

    configure(
        f"-DSOURCES={ROOT}",
        f"-DPARTS={';'.join(parts)}",
        "-DSURD_WITHOUT_ISA=avx2;avx512;neon",  # for a shorter build
        "-DCMAKE_C_FLAGS=-ffast-math",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )
    for unit in json.loads((parent / "build/compile_commands.json").read_text()):
        flags = shlex.split(unit["command"])
        if unit["file"].endswith("/job.c") and unit["file"].startswith(str(parent)):
            assert [f for f in flags if f.startswith(("-f", "-W", "-O", "-std"))] == ["-ffast-math"]
        else:
            assert "-O2" in flags
            assert ("-O3" in flags) == ("/kernels/" in unit["file"])
            assert flags.index("-fno-fast-math") > flags.index("-ffast-math")
    check_consumer(parent, parts)
    run("cmake", "--install", parent / "build", "--prefix", prefix)
    assert not prefix.exists()

    configure("-DSURD_INSTALL=ON")
    check_consumer(parent, parts)
    run("cmake", "--install", parent / "build", "--prefix", prefix)
    assert "include/surd/io.h" not in files_below(prefix)
    search = f"-DCMAKE_PREFIX_PATH={prefix}"
    assert configure_consumer(tmp_path / "core", search, "-DPARTS=surd")[0] == 0
    check_consumer(tmp_path / "core", ["surd"])
    code, output = configure_consumer(tmp_path / "io", search, "-DPARTS=io")
    assert code != 0
    assert PACKAGES in output
