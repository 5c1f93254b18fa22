"""Writes the stub of surd._operators from the library's table.

usage: write_stub.py LIBRARY STUB
"""

import ctypes
import keyword
import runpy
import sys
from pathlib import Path
from typing import Any


def annotated(name: str, default: str) -> str:
    if not default:
        return f"{name}: Any"
    return f"{name}: {'bool' if default in ('True', 'False') else 'Any'} = {default}"


def definition(name: str, operator: Any) -> str:
    parameters = ", ".join(annotated(*parameter) for parameter in operator.parameters)
    several = ", ".join(["Any"] * operator.results or ["Any", "..."])
    result = "Any" if operator.results == 1 else f"tuple[{several}]"
    return f"def {name}({parameters}) -> {result}:\n    {operator.summary!r}\n"


def main(library: str, stub: str) -> None:
    table = runpy.run_path(str(Path(__file__).parent / "surd" / "_table.py"))
    found = {op.name: op for op in table["operators"](ctypes.CDLL(library).surd_op_at)}
    found |= {other: found[name] for other, name in table["OTHER_NAMES"].items()}
    names = [name for name in sorted(found) if not keyword.iskeyword(name)]
    head = f"from typing import Any\n\n__all__ = {names!r}\n"
    parts = [head, *(definition(name, found[name]) for name in names)]
    Path(stub).write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
