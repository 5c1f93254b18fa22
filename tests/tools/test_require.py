"""require.sh on a PATH that holds only stand-ins, so nothing is really installed."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "tools/require.sh"


class Machine:
    """It has a compiler but no CMake, until apt-get is asked for it."""

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "log"
        self.log.touch()
        (folder / "env").symlink_to(shutil.which("env"))
        self.add("cc", "")
        self.add("make", "")
        self.add("id", "echo 0")
        install = f"{shutil.which('cp')} '{folder}/cc' '{folder}/cmake'"
        self.add("apt-get", f"echo \"apt-get $*\" >>'{self.log}'; [ $1 = update ] || {install}")

    def add(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def require(self, stdin=subprocess.DEVNULL):
        return subprocess.run(
            [TOOL, "core"],
            env={"PATH": str(self.folder)},
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_is_silent_when_all_is_there(machine):
    machine.add("cmake", "")
    run = machine.require()
    assert (run.returncode, run.stdout, run.stderr, machine.log.read_text()) == (0, "", "", "")


def test_announces_and_installs_only_what_is_missing(machine):
    run = machine.require()
    assert run.returncode == 0
    assert run.stderr.endswith("apt-get: cmake\n")
    assert machine.log.read_text().endswith(" cmake\n")
    assert "gcc" not in machine.log.read_text()


def test_uses_sudo_when_not_root(machine):
    machine.add("id", "echo 1000")
    machine.add("sudo", f'echo "sudo $1" >>\'{machine.log}\'; shift; "$@"')
    assert machine.require().returncode == 0
    assert machine.log.read_text().count("sudo -n\napt-get") == 2


@pytest.mark.parametrize("obstacle", ["no apt-get", "no sudo", "apt-get failed", "still not found"])
def test_names_the_packages_where_it_cannot_install(machine, obstacle):
    if obstacle == "no apt-get":
        (machine.folder / "apt-get").unlink()
    elif obstacle == "no sudo":
        machine.add("id", "echo 1000")
    else:
        machine.add("apt-get", "exit 100" if obstacle == "apt-get failed" else "")
    run = machine.require()
    assert run.returncode == 1
    assert obstacle in run.stderr
    assert run.stderr.endswith("equivalents: cmake\n")


@pytest.mark.parametrize(("answer", "installs"), [(b"\n", True), (b"y\n", True), (b"n\n", False)])
def test_asks_on_a_terminal(machine, answer, installs):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    run = machine.require(terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "Go ahead?" in run.stderr
    assert (run.returncode == 0) == installs
    assert bool(machine.log.read_text()) == installs
