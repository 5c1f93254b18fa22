#!/usr/bin/env python3
"""Derives the tables and coefficients of the elementary functions in src/plan/math/.

    tools/fit_math.py f32 | clang-format > src/plan/math/constants_f32.h

Needs mpmath. The error of each fit goes to standard error, in units of 2^-precision.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import-untyped,import-not-found,unused-ignore]

Number = Any  # mpmath's mpf, or a Python number
Function = Callable[[Number], Number]

mp.mp.dps = 80
NODES = 64
HEADROOM = 64  # SD_EXP_HEADROOM in exp.h


@dataclass(frozen=True)
class Format:
    """A float type, and the choices that its fits depend on."""

    name: str
    precision: int
    table_bits: int
    ln2_bits: int  # few enough that its product with any exponent is exact
    log_cells: float  # table cells per unit of the fraction
    log_terms: int
    exp_terms: int
    sin_terms: int
    cos_terms: int
    arcsin_terms: int
    arctan_terms: int
    erf_width: float
    erf_limit: float  # erf rounds to 1 from here on
    erf_terms: int
    cdf_offset: float
    cdf_cell_bits: int  # of the cells in each octave of |x| + cdf_offset
    cdf_limit: float  # the tail rounds to 0 from here on
    cdf_terms: int

    @property
    def table_size(self) -> int:
        return 1 << self.table_bits

    def round(self, x: Number) -> Number:
        with mp.workprec(self.precision):
            return +mp.mpf(x)

    def literal(self, x: Number) -> str:
        fraction, exponent = float(self.round(x)).hex().split("p")
        suffix = "F" if self.name == "f32" else ""
        return f"{fraction.rstrip('0').rstrip('.')}p{exponent}{suffix}"


FORMATS = {
    "f32": Format(
        name="f32",
        precision=24,
        table_bits=3,
        ln2_bits=13,
        log_cells=10.125,
        log_terms=5,
        exp_terms=3,
        sin_terms=3,
        cos_terms=4,
        arcsin_terms=5,
        arctan_terms=5,
        erf_width=17 / 32,
        erf_limit=3.9375,
        erf_terms=8,
        cdf_offset=1.5,
        cdf_cell_bits=1,
        cdf_limit=14.25,
        cdf_terms=9,
    ),
    "f64": Format(
        name="f64",
        precision=53,
        table_bits=4,
        ln2_bits=38,
        log_cells=19.0625,
        log_terms=10,
        exp_terms=6,
        sin_terms=6,
        cos_terms=7,
        arcsin_terms=12,
        arctan_terms=12,
        erf_width=25 / 64,
        erf_limit=6,
        erf_terms=14,
        cdf_offset=3,
        cdf_cell_bits=2,
        cdf_limit=38.625,
        cdf_terms=15,
    ),
}


def to_multiple(x: Number, bits: int) -> Number:
    return mp.ldexp(mp.nint(mp.ldexp(x, bits)), -bits)


def fit(
    form: Format,
    label: str,
    target: Function,
    weight: Function,
    span: tuple[Number, Number],
    terms: int,
    rounds: int = 20,
) -> list[Number]:
    """Representable coefficients, lowest first, that keep weight * (polynomial - target) small.

    Least squares on Chebyshev nodes is reweighted `rounds` times towards the minimax solution
    (Lawson's method). Each coefficient is then rounded in turn, and the later ones refitted.
    """
    middle, radius = (mp.mpf(span[0]) + span[1]) / 2, (mp.mpf(span[1]) - span[0]) / 2
    nodes = [middle + radius * mp.cospi((i + mp.mpf(0.5)) / NODES) for i in range(NODES)]
    columns = [[weight(x) * x**k for x in nodes] for k in range(terms)]
    wanted = [weight(x) * target(x) for x in nodes]

    def errors(coefficients: Sequence[Number]) -> list[Number]:
        rows = zip(*columns, strict=True)
        return [abs(mp.fdot(row, coefficients) - w) for row, w in zip(rows, wanted, strict=True)]

    emphasis = [mp.mpf(1)] * NODES
    for _ in range(rounds + 1):
        scaled = [[e * c for e, c in zip(emphasis, column, strict=True)] for column in columns]
        gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in scaled])
        right = mp.matrix([mp.fdot(a, wanted) for a in scaled])
        error = errors(list(mp.lu_solve(gram, right)))
        emphasis = [e * r / max(error) for e, r in zip(emphasis, error, strict=True)]

    coefficients = []
    for k in range(terms):
        coefficients.append(form.round(mp.lu_solve(gram[k:, k:], right[k:, 0])[0]))
        right -= gram[:, k] * coefficients[k]
    worst = mp.ldexp(max(errors(coefficients)), form.precision)
    print(f"{label}: {mp.nstr(worst, 3)}", file=sys.stderr)
    return coefficients


def scalar(form: Format, name: str, x: Number) -> str:
    return f"static const real {name} = {form.literal(x)};"


def braces(form: Format, row: Sequence[Number]) -> str:
    return "{" + ", ".join(form.literal(x) for x in row) + "}"


def array(form: Format, name: str, row: Sequence[Number]) -> str:
    return f"static const real {name}[{len(row)}] = {braces(form, row)};"


def table(form: Format, name: str, cells: Sequence[Sequence[Number]]) -> str:
    """A row for each cell, padded to an even width."""
    width = len(cells[0]) + len(cells[0]) % 2
    rows = ", ".join(braces(form, cell) for cell in cells)
    return f"static const real {name}[SD_TABLE_SIZE][{width}] = {{{rows}}};"


def log_inverse(form: Format, low: Number, high: Number) -> Number:
    """The best factor for which m * factor - 1 is exact for every float m in [low, high]."""
    if low <= 1 <= high:
        return mp.mpf(1)

    def reach(factor: Number) -> Number:
        return max(abs(low * factor - 1), abs(high * factor - 1))

    exact = []
    for bits in range(2, 10):
        factor = to_multiple(2 / (low + high), bits)
        if reach(factor) <= mp.ldexp(1 if high < 1 else 2, -bits):
            exact.append(factor)
    return min(exact, key=reach)


def log_constants(form: Format) -> list[str]:
    cells = mp.mpf(form.log_cells)
    first, last = int(mp.nint(0.75 * cells)), int(mp.nint(1.5 * cells))
    if last - first >= form.table_size:
        raise ValueError("the logarithm's cells do not fit its table")
    inverses = [mp.mpf(1)] * form.table_size
    ends = []
    for n in range(first, last + 1):
        low, high = max((n - 0.5) / cells, 0.75), min((n + 0.5) / cells, 1.5)
        inverse = inverses[n % form.table_size] = log_inverse(form, low, high)
        ends += [low * inverse - 1, high * inverse - 1]
    rows = []
    for inverse in inverses:
        hi = to_multiple(-mp.log(inverse), form.ln2_bits + 3)
        rows.append([inverse, hi, -mp.log(inverse) - hi])
    terms = fit(
        form,
        "log",
        lambda r: (mp.log1p(r) - r + r * r / 2) / r**3,
        lambda r: r * r,
        (min(ends), max(ends)),
        form.log_terms,
    )
    return [
        "/* log(m) = hi + lo + log(1 + r), with r = m * inverse - 1 exact in m's cell. */",
        scalar(form, "sd_log_cells", cells),
        "enum { SD_LOG_INVERSE, SD_LOG_HI, SD_LOG_LO };",
        table(form, "sd_log_table", rows),
        "/* (log(1 + r) - r + r^2 / 2) / r^3 */",
        array(form, "sd_log_terms", terms),
    ]


def exp_constants(form: Format) -> list[str]:
    size = form.table_size
    ln2_hi = to_multiple(mp.ln2, form.ln2_bits)
    rows = []
    for j in range(size):
        step = mp.mpf(j) / size
        power = form.round(2**step)
        less = power - step  # below 1 the subtraction borrows from the exponent field
        rows.append([less if less >= 1 else (less + 1) / 2, mp.log(2**step / power)])
    radius = mp.ln2 / size * 0.501
    terms = fit(
        form, "exp", lambda r: (mp.expm1(r) - r) / r**2, abs, (-radius, radius), form.exp_terms
    )
    return [
        scalar(form, "sd_ln2_hi", ln2_hi),
        scalar(form, "sd_ln2_lo", mp.ln2 - ln2_hi),
        scalar(form, "sd_log2_e", 1 / mp.ln2),
        "/* The bits of 2^(j / size), less j in the top of the fraction field; and the logarithm",
        " * of the factor that rounding took from that power. */",
        "enum { SD_EXP_POWER, SD_EXP_LOST };",
        table(form, "sd_exp_table", rows),
        "/* (exp(r) - 1 - r) / r^2 */",
        array(form, "sd_exp_terms", terms),
    ]


def circular_constants(form: Format) -> list[str]:
    parts: list[Number] = []
    for _ in range(3):
        parts.append(form.round(mp.pi / 2 - sum(parts)))
    span = (0, (mp.pi / 4 * 1.01) ** 2)
    sine = fit(
        form,
        "sin",
        lambda s: (mp.sinc(mp.sqrt(s)) - 1) / s,
        lambda s: s / mp.sinc(mp.sqrt(s)),
        span,
        form.sin_terms,
    )
    cosine = fit(
        form,
        "cos",
        lambda s: (mp.cos(mp.sqrt(s)) - 1) / s,
        lambda s: s / mp.cos(mp.sqrt(s)),
        span,
        form.cos_terms,
    )
    return [
        scalar(form, "sd_two_over_pi", 2 / mp.pi),
        array(form, "sd_half_pi", parts),
        "/* (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, in powers of r^2. */",
        array(form, "sd_sin_terms", sine),
        array(form, "sd_cos_terms", cosine),
    ]


def odd_series(form: Format, name: str, f: Function, terms: int) -> str:
    """(f(r) - r) / r^3 in powers of r^2, for |r| <= 1/2."""
    fitted = fit(
        form,
        name,
        lambda s: (f(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        lambda s: s * mp.sqrt(s) / f(mp.sqrt(s)),
        (0, 0.25),
        terms,
    )
    return array(form, f"sd_{name}_terms", fitted)


def arc_constants(form: Format) -> list[str]:
    return [
        "/* (arcsin(r) - r) / r^3 and (arctan(r) - r) / r^3, in powers of r^2. */",
        odd_series(form, "arcsin", mp.asin, form.arcsin_terms),
        odd_series(form, "arctan", mp.atan, form.arctan_terms),
    ]


def factor_constants(form: Format) -> list[str]:
    lines = ["/* Each as the sum of two positive reals, so that infinity times it is not NaN. */"]
    for name, x in ("to_log2", 1 / mp.ln2), ("to_log10", 1 / mp.ln10), ("root_two", mp.sqrt(2)):
        hi = mp.fadd(x, 0, prec=form.precision, rounding="d")
        lines.append(array(form, f"sd_{name}", [hi, x - hi]))
    return lines


def fit_cell(
    form: Format, f: Function, centre: Number, span: tuple[Number, Number], terms: int
) -> list[Number]:
    """f in powers of x - centre, for relative error. The span is widened a little, because the
    choice of a cell is rounded."""
    slack = (span[1] - span[0]) / 1000
    around = (span[0] - centre - slack, span[1] - centre + slack)
    label = f"{f.__name__} near {mp.nstr(centre, 4)}"
    at_centre = form.round(f(centre))
    if centre == 0:
        rest = fit(
            form,
            label,
            lambda d: (f(d) - at_centre) / d,
            lambda d: d / f(d),
            around,
            terms - 1,
            rounds=4,
        )
        return [at_centre, *rest]
    return fit(
        form, label, lambda d: f(centre + d), lambda d: 1 / f(centre + d), around, terms, rounds=4
    )


def erf(x: Number) -> Number:
    return mp.erf(x)


def erf_constants(form: Format) -> list[str]:
    width = mp.mpf(form.erf_width)
    cells = [
        fit_cell(form, erf, j * width, (max(j - 0.5, 0) * width, (j + 0.5) * width), form.erf_terms)
        for j in range(form.table_size)
    ]
    return [
        "/* erf(j * width + d) in powers of d. */",
        scalar(form, "sd_erf_width", width),
        scalar(form, "sd_erf_limit", form.erf_limit),
        f"enum {{ SD_ERF_TERMS = {form.erf_terms} }};",
        table(form, "sd_erf_table", cells),
    ]


def scaled_tail(a: Number) -> Number:
    return mp.ldexp(mp.ncdf(-a) * mp.exp(a * a / 2), -HEADROOM)


def cdf_centre(form: Format, low: Number, high: Number) -> Number:
    """A float near the middle at which the tail is almost a float too."""
    if low == 0:
        return mp.mpf(0)
    nearby = [to_multiple((low + high) / 2, 10) + mp.ldexp(k, -10) for k in range(-16, 17)]
    return min(nearby, key=lambda a: abs(form.round(scaled_tail(a)) / scaled_tail(a) - 1))


def cdf_constants(form: Format) -> list[str]:
    cells: list[list[Number]] = [[0] * (form.cdf_terms + 1)] * form.table_size
    per_octave = 1 << form.cdf_cell_bits
    start = mp.mpf(form.cdf_offset)
    while start - form.cdf_offset < form.cdf_limit:
        fraction, exponent = mp.frexp(start)
        # The low bits of the biased exponent, then the top of the fraction field.
        index = ((exponent - 2) * per_octave + int((2 * fraction - 1) * per_octave)) % len(cells)
        end = start + mp.ldexp(1, exponent - 1 - form.cdf_cell_bits)
        span = (start - form.cdf_offset, min(end - form.cdf_offset, form.cdf_limit))
        centre = cdf_centre(form, *span)
        cells[index] = [*fit_cell(form, scaled_tail, centre, span, form.cdf_terms), centre]
        start = end
    return [
        f"/* normal_cdf(-a) * exp(a^2 / 2) / 2^{HEADROOM} in powers of a - c, then c. */",
        f"enum {{ SD_CDF_CELL_BITS = {form.cdf_cell_bits}, SD_CDF_TERMS = {form.cdf_terms} }};",
        scalar(form, "sd_cdf_offset", form.cdf_offset),
        scalar(form, "sd_cdf_limit", form.cdf_limit),
        table(form, "sd_cdf_table", cells),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=FORMATS)
    form = FORMATS[parser.parse_args().format]
    guard = f"SD_PLAN_MATH_CONSTANTS_{form.name.upper()}_H"
    print(f"/* The numbers that `tools/fit_math.py {form.name}` derives. Lowest powers first. */")
    print(f"#ifndef {guard}\n#define {guard}\n")
    print(f"enum {{ SD_TABLE_BITS = {form.table_bits}, SD_TABLE_SIZE = 1 << SD_TABLE_BITS }};\n")
    sections = exp_constants, log_constants, circular_constants, erf_constants, cdf_constants
    for section in *sections, arc_constants, factor_constants:
        print("\n".join(section(form)) + "\n")
    print("#endif")


if __name__ == "__main__":
    main()
