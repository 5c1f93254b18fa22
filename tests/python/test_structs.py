"""The structs that the package declares for ctypes, against the headers."""

import ctypes
import re
from pathlib import Path

import pytest
from surd import (
    _batches,
    _checkpoints,
    _fit,
    _library,
    _losses,
    _model,
    _optimizers,
    _solve,
    _stepper,
)

HEADERS = "".join(path.read_text() for path in Path(__file__).parents[2].glob("include/surd/*.h"))
CODES = {"size_t": "L", "uint64_t": "L", "int64_t": "l", "double": "d"}


@pytest.mark.parametrize(
    ("name", "struct"),
    [
        ("batch_options", _batches._Options),
        ("bound", _solve._Bound),
        ("checkpoint_options", _checkpoints._Options),
        ("formula_options", _fit._FormulaOptions),
        ("lbfgs_options", _solve._LbfgsOptions),
        ("least_squares_options", _solve.SquaresOptions),
        ("metric", _stepper._Metric),
        ("save_model_options", _model._SaveOptions),
        ("optimizer", _optimizers.COptimizer),
        ("options", _library.COptions),
        ("parse_options", _losses._ParseOptions),
        ("schedule", _optimizers.CSchedule),
        ("solution", _solve._CSolution),
        ("trainer_options", _stepper._Options),
        ("tune_options", _model._TuneOptions),
    ],
)
def test_a_struct_starts_as_its_header_does(name, struct):
    body = re.search(rf"struct surd_{name} \{{(.*?)\}} surd_{name};", HEADERS, re.S)[1]
    declared = [
        (field, "P" if "*" in line else CODES.get(line.split()[0], "i"))
        for line in re.sub(r"/\*.*?\*/", "", body, flags=re.S).split(";")
        for field in re.findall(r"(\w+)(?:,|$)", line.strip())
    ]
    pointers = (ctypes.c_char_p, ctypes._Pointer)
    ours = [(n, "P" if issubclass(kind, pointers) else kind._type_) for n, kind in struct._fields_]
    assert ours == declared[: len(ours)]
