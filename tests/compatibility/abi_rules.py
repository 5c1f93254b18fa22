"""abi.py lets the ABI grow, and notices each kind of break. `make api-check` runs this."""

import re
import shutil

import pytest
from abi import INCLUDE, Exports, breaks, describe

GROWTH = [
    ("ops.h", "#endif", "SURD_API int surd_novel(void);\n#endif"),
    ("program.h", "} surd_options;", "surd_graph *novel;\n} surd_options;"),
    ("solve.h", "} surd_solution;", "int first, second;\n} surd_solution;"),
    ("layers.h", "} surd_reduction;", ", SURD_NOVEL\n} surd_reduction;"),
    ("ops.h", "surd_sqrt(surd_value *x)", "surd_sqrt(surd_value *radicand)"),
]
BREAKS = [
    ("ops.h", "SURD_API surd_value *surd_sqrt(surd_value *x);", ""),
    ("ops.h", "surd_sqrt(surd_value *x)", "surd_sqrt(surd_value *x, int more)"),
    ("ops.h", "double alpha", "float alpha"),
    ("graph.h", "int64_t surd_value_dim", "int surd_value_dim"),
    ("program.h", "int threads;", "float threads;"),
    ("program.h", "int threads;", "int workers;"),
    ("program.h", "int threads;", "int inserted[2]; int threads;"),
    ("program.h", "int training;", "int training; int in_the_padding;"),
    ("program.h", "surd_group *group;", ""),
    ("solve.h", "double lower, upper;", "double upper, lower;"),
    ("solve.h", "} surd_bound;", "double novel;\n} surd_bound;"),
    ("solve.h", "SURD_STOP_STALLED,", "SURD_NOVEL, SURD_STOP_STALLED,"),
    ("core.h", "SURD_E_TYPE,", "SURD_E_DTYPE,"),
    ("convolution.h", "SURD_PADDING_GIVEN = 0", "SURD_PADDING_GIVEN = 1"),
    ("convolution.h", "SURD_PADDING_SAME_LOWER", ""),
    ("core.h", "SURD_MAX_RANK 8", "SURD_MAX_RANK 9"),
]


def abi_of(include, soname="libsurd.so.0", version="SURD_0"):
    text = "".join(path.read_text() for path in include.glob("surd/*.h"))
    names = re.findall(r"^SURD_API [^;(]*?(\w+)\(", text, re.M)
    return describe(include, Exports(soname, dict.fromkeys(names, version)))


@pytest.fixture(scope="module")
def original():
    return abi_of(INCLUDE)


def edited(folder, edits):
    shutil.copytree(INCLUDE, folder / "include")
    for name, old, new in edits:
        header = folder / "include" / "surd" / name
        assert old in header.read_text()
        header.write_text(header.read_text().replace(old, new, 1))
    return abi_of(folder / "include")


def test_growth_passes(original, tmp_path):
    grown = edited(tmp_path, GROWTH)
    assert all(name in grown for name in ("surd_novel", "'novel'", "'second'", "SURD_NOVEL"))
    assert not breaks(original, grown)


@pytest.mark.parametrize("edit", BREAKS)
def test_a_break_fails_even_beside_growth(original, tmp_path, edit):
    assert "summary" in breaks(original, edited(tmp_path, [edit, *GROWTH[:2]]))


def test_the_soname_and_the_symbols_version_stay(original):
    assert "SONAME" in breaks(original, abi_of(INCLUDE, soname="libsurd.so.1"))
    assert "Removed" in breaks(original, abi_of(INCLUDE, version="SURD_1"))
