"""Copies the shared libraries that a wheel's library needs to its folder, with their licences.

usage: bundle_libraries.py PATCHELF LIBRARY LICENCE_FOLDER

Each copy gets a name of its own, since the loader would otherwise take any library of the old name
that the process already has.
"""

import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

# What every Linux system has, and what a process must not hold twice.
SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|python[\d.]*)\.|ld-|libc\.musl)")
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def dependencies(binary: Path) -> dict[str, Path]:
    """All that it loads, directly or not, by the name that it is asked for."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", output("ldd", binary), re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM.match(name)}


def licences(library: Path) -> list[Path]:
    """Those of the package that installed it."""
    real = library.resolve()
    if shutil.which("dpkg-query"):
        # dpkg may know /usr/lib as /lib.
        owner = output("dpkg-query", "--search", f"*/{real.parent.name}/{real.name}")
        notice = Path("/usr/share/doc", owner.split(":")[0], "copyright")
        cited = set(COMMON_LICENCE.findall(notice.read_text(errors="replace")))
        return [notice, *(Path(path) for path in sorted(cited) if Path(path).is_file())]
    listed = output("rpm", "--query", "--licensefiles", "--file", real)
    return [Path(line) for line in listed.splitlines() if line.startswith("/")]


def copy_licences(name: str, library: Path, folder: Path) -> None:
    try:
        files = licences(library)
    except (OSError, subprocess.CalledProcessError):
        files = []
    if not files:
        print(f"warning: add the licence of {library} before passing the wheel on", file=sys.stderr)
    for file in files:
        own = folder / name.partition(".so")[0]
        own.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, own / file.name)


def bundle(patchelf: str, own: Path, licence_folder: Path) -> None:
    copies = {}
    for name, library in dependencies(own).items():
        digest = hashlib.sha256(library.read_bytes()).hexdigest()[:8]
        copy = copies[name] = own.with_name(name.replace(".so", f"-{digest}.so", 1))
        shutil.copyfile(library, copy)
        output(patchelf, "--set-soname", copy.name, copy)
        copy_licences(name, library, licence_folder)
    for binary in [own, *copies.values()]:
        output(patchelf, "--set-rpath", "$ORIGIN", binary)
        for name in output(patchelf, "--print-needed", binary).split():
            if name in copies:
                output(patchelf, "--replace-needed", name, copies[name].name, binary)


if __name__ == "__main__":
    bundle(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
