"""Holds the libraries to their recorded ABI. usage: abi.py BUILD_FOLDER [--record]

abidiff needs debug information, which would take a second build and differ between machines. So it
reads a stand-in: the functions that the real library exports, as the headers declare them, with
empty bodies.
"""

import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

RECORDS = Path(__file__).parent / "abi"
INCLUDE = Path(__file__).parents[2] / "include"
LIBRARIES = ("libsurd", "libsurd-io")
OWNED_BY_THE_LIBRARY = {"surd_solution", "surd_op_info", "surd_profile_row"}


@dataclass
class Exports:
    soname: str
    versions: dict[str, str]  # by function


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def exports_of(library):
    symbols = output_of("nm", "-D", "--defined-only", "--with-symbol-versions", library)
    soname = re.search(r"SONAME\s+(\S+)", output_of("objdump", "-p", library))[1]
    return Exports(soname, dict(re.findall(r" (surd_(?!internal_)\w+)@@(\S+)", symbols)))


def stand_in_source(include, names):
    headers = [path for path in sorted(include.glob("surd/*.h")) if path.name != "mpi.h"]
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    lines = [f"#include <surd/{path.name}>" for path in headers]
    declared = re.findall(r"^SURD_API ([^;(]*?(\w+)\([^;]*);", text, re.M)
    lines += [f"{declaration} {{}}" for declaration, name in declared if name in names]
    if "surd_version" in names:  # the core stands for the constants that no function's type shows
        enumerations = re.findall(r"typedef enum (\w+)", text)
        lines += [f"void abi_{name}({name} value) {{}}" for name in enumerations]
        lines.append("char abi_max_rank[SURD_MAX_RANK] = {1};")
    return "\n".join(lines)


def describe(include, exports):
    """The ABI, as libabigail's XML."""
    with tempfile.TemporaryDirectory() as scratch:
        source, script, library = (Path(scratch, name) for name in ("abi.c", "abi.map", "abi.so"))
        source.write_text(stand_in_source(include, exports.versions))
        nodes = {}
        for name, version in exports.versions.items():
            nodes[version] = nodes.get(version, "") + f"{name};"
        script.write_text("".join(f"{version} {{ {names} }};" for version, names in nodes.items()))
        # Freestanding, so that the C library's own typedefs stay out.
        flags = ("-std=c11", "-g", "-w", "-ffreestanding", "-nostdlib", "-shared", "-fPIC")
        linking = f"-Wl,-soname={exports.soname},--version-script={script}"
        output_of("gcc", *flags, linking, "-I", include, source, "-o", library)
        omitted = ("architecture", "corpus-path", "comp-dir-path", "show-locs", "parameter-names")
        options = ("--short-locs", "--type-id-style", "hash", *(f"--no-{what}" for what in omitted))
        return re.sub(r"^ +", "", output_of("abidw", *options, library), flags=re.M)


def may_grow(struct):
    first = struct.find("data-member/var-decl")
    has_size = first is not None and first.get("name") == "size"
    return has_size or struct.get("name") in OWNED_BY_THE_LIBRARY


def without_growth(recorded, current):
    """Cuts off what may be appended. A suppression would also hide other changes to those types."""
    old, new = ET.fromstring(recorded), ET.fromstring(current)
    sizes = {s.get("name"): s.get("size-in-bits") for s in old.iter("class-decl") if may_grow(s)}
    for struct in new.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        for member in struct.findall("data-member") if size else ():
            if int(member.get("layout-offset-in-bits")) >= int(size):
                struct.remove(member)
                struct.set("size-in-bits", size)
    counts = {e.get("name"): len(e.findall("enumerator")) for e in old.iter("enum-decl")}
    for enumeration in new.iter("enum-decl"):
        count = counts.get(enumeration.get("name"))
        for added in enumeration.findall("enumerator")[count:] if count else ():
            enumeration.remove(added)
    return ET.tostring(new, "unicode")


def breaks(recorded, current):
    """abidiff's report, or nothing if the ABI has only grown."""
    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old.abi"), Path(scratch, "new.abi")
        old.write_text(recorded)
        new.write_text(without_growth(recorded, current))
        # What it calls harmless, such as a renamed field, still breaks a program's source.
        options = ("--no-default-suppression", "--no-added-syms", "--harmless")
        done = subprocess.run(
            ["abidiff", *options, old, new], capture_output=True, text=True, check=False
        )
    return f"{done.stdout}{done.stderr}abidiff gave {done.returncode}" if done.returncode else ""


def main(build, *options):
    is_recording = options == ("--record",)
    for library in LIBRARIES:
        record = RECORDS / f"{library}.abi"
        current = describe(INCLUDE, exports_of(Path(build, f"{library}.so")))
        is_first = is_recording and not record.exists()
        if not is_first and (report := breaks(record.read_text(), current)):
            sys.exit(f"{report}\n{library} would break programs; see docs/compatibility.md.")
        if is_recording:
            record.write_text(current)


if __name__ == "__main__":
    main(*sys.argv[1:])
