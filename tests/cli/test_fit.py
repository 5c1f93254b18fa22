"""surd fit. Apart from the lamp's, the data are synthetic.

SURD_NIST names a folder with the .dat files of NIST's nonlinear regression problems.
"""

import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

approx = pytest.approx
LAMP = str(Path(__file__).resolve().parents[2] / "examples" / "lamp.csv")
POWER_LAW = "energy = b1 * temperature**b2"
X = np.linspace(0.5, 10, 40)
NOISE = np.random.default_rng(3).standard_normal(40)


def table(**columns):
    values = np.column_stack(list(columns.values()))
    np.savetxt("data.csv", values, "%.17g", ",", header=",".join(columns), comments="")
    return "data.csv"


def field(report, key):
    return np.array([parameter[key] for parameter in report["parameters"].values()])


def test_the_lamp_gives_the_certified_values(surd):
    report = surd.json("fit", POWER_LAW, LAMP, "b1=1", "b2=5")
    assert field(report, "value") == approx([7.6886226176e-01, 3.8604055871], rel=1e-9)
    assert field(report, "stderr") == approx([1.8281973860e-02, 5.1726610913e-02], rel=1e-9)
    assert (report["rss"], report["residual_std"]) == approx((4.3173084083e-03, 3.2853114039e-02))
    text = surd("fit", POWER_LAW, LAMP)
    assert re.search(r"b2 +3\.860406 +0\.05173 +3\.7168 to 4\.004\n", text)
    assert re.search(r"b2 +-0\.9908\n", text)
    assert "6 rows, 4 degrees of freedom\nresidual sum of squares 0.004317308" in text
    assert "converged" in text


@pytest.mark.parametrize(
    ("rows", "reach"),
    [(4, 12.706204736), (5, 4.302652730), (40, 2.026192463), (2003, 1.961150826)],
)
def test_a_weighted_linear_fit_has_numpys_statistics(surd, rows, reach):
    x = np.linspace(1, 3, rows)
    y, sigma = np.sin(7 * x), x / 10
    design = np.column_stack([x**0, x, x**2]) / sigma[:, None]
    values, (rss,), *_ = np.linalg.lstsq(design, y / sigma)
    inverse = np.linalg.inv(design.T @ design)
    errors = np.sqrt(np.diag(inverse))
    command = ["fit", "y = a + b * x + c * x**2", table(x=x, y=y, s=x), "--sigma", "s / 10"]
    report = surd.json(*command)
    assert (field(report, "value"), report["rss"]) == (approx(values), approx(rss))
    assert field(report, "stderr") == approx(errors * np.sqrt(rss / (rows - 3)))
    margins = field(report, "interval") - field(report, "value")[:, None]
    assert margins / field(report, "stderr")[:, None] == approx(
        np.tile([-reach, reach], (3, 1)), 1e-9
    )
    correlations = [list(row.values()) for row in field(report, "correlations")]
    assert correlations == approx(inverse / np.outer(errors, errors))
    known = surd.json(*command, "--absolute-sigma")
    assert field(known, "interval")[:, 1] == approx(values + 1.959963985 * errors)


LOSSES = {  # each as a function of u, with half its first and second derivatives
    "huber": lambda u: (np.where(abs(u) < 1, u * u, 2 * abs(u) - 1), np.clip(u, -1, 1), abs(u) < 1),
    "soft_l1": lambda u: (2 * np.hypot(1, u) - 2, u / np.hypot(1, u), np.hypot(1, u) ** -3),
    "cauchy": lambda u: (np.log1p(u * u), u / (1 + u * u), (1 - u * u) / (1 + u * u) ** 2),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_robust_loss_ends_where_its_slope_is_zero(surd, loss):
    y = 3 * X**0.5 + NOISE / 10 + 20 * (np.arange(40) % 8 == 0)
    options = ["--loss", loss, "--loss-scale", "0.2"]
    report = surd.json("fit", "y = a * x**b", table(x=X, y=y), *options)
    a, b = field(report, "value")
    assert (a, b) == approx((3, 0.5), rel=0.04)
    terms, slopes, curvatures = LOSSES[loss]((y - a * X**b) / 0.2)
    jacobian = np.column_stack([X**b, a * X**b * np.log(X)])
    assert slopes @ jacobian == approx(0, abs=1e-6)
    assert (report["loss"], report["rss"]) == approx((0.04 * terms.sum(), sum((y - a * X**b) ** 2)))
    scatter = 0.2 * np.sqrt(slopes @ slopes / 38) / curvatures.mean()
    scatter *= 1 + 2 / 40 * curvatures.var() / curvatures.mean() ** 2
    errors = scatter * np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian)))
    assert field(report, "stderr") == approx(errors)


def test_bounds_and_fixed_parameters(surd):
    y = 2 * X - 1 + NOISE
    data = table(x=X, y=y)
    bounded = surd.json("fit", "y = a * x + b", data, "--bound", "b=0:", "--bound", "a=1.5:9")
    assert field(bounded, "value") == approx([X @ y / (X @ X), 0])
    assert list(field(bounded, "standing")) == ["free", "at_lower"]
    assert bounded["parameters"]["b"]["stderr"] is None
    fixed = surd.json("fit", "y = a * x + sqrt(b)", data, "b=0", "--fix", "b")
    assert field(fixed, "value") == approx(field(bounded, "value"))
    assert (bounded["degrees_of_freedom"], fixed["degrees_of_freedom"]) == (38, 39)


@pytest.mark.parametrize(
    ("formula", "x", "y", "starts", "values"),
    [
        ("log(y) = a + b * log(x)", X, 5 * X**-2, [], [np.log(5), -2]),
        (
            "y = a * sin(2 * pi * x / b) + cos(x) + arctan(x)",
            X,
            2 * np.sin(np.pi * X / 2) + np.cos(X) + np.arctan(X),
            ["b=4 * 1.05"],
            [2, 4],
        ),
        (
            "def bump(u, w): return exp(-(u / w)**2)\nx = x - 5; y = max * bump(x, size)",
            X,
            3 * np.exp(-(((X - 5) / 2) ** 2)),
            [],
            [3, 2],
        ),
        ("y = p[0] + p[1] * x", X, 4 - X, ["p=[0, 0]"], [4, -1]),
        ("y = a * x**-1 + b * x**30", np.arange(1, 7), 6 / np.arange(1, 7), [], [6, 0]),
        ("Y = X * x", X, 7 * X, [], [7]),
        ("y = a * x / (b + x)", X * 1e-4, 3e11 * X / (2 + X), [], [3e11, 2e-4]),
        ("y = a * exp(b * x)", X * 60, 2 * np.exp(X * 0.3), [], [2, 0.005]),
        ("y = a * (1 - exp(-b * x))", X, 200 * (1 - np.exp(-X / 2)), [], [200, 0.5]),
        ("y = a * x**b", X, 1e200 * X**2, ["a=2e200"], [1e200, 2]),
        ("y = a * x**b", X - 0.5, 1e-200 * (X - 0.5) ** 2, ["a=2e-200"], [1e-200, 2]),
    ],
)
def test_exact_data_give_their_parameters_back(surd, formula, x, y, starts, values):
    report = surd.json("fit", formula, table(x=x, y=y), *starts)
    assert field(report, "value") == approx(values, rel=1e-9, abs=1e-30 * (0 in values))


def test_an_untidy_table_gives_the_same_fit(surd):
    rows = "1,309;2,138;|;;|1,471;3,421;ok|# a note|1,49;3,597;|1,5;;lost|1,565;4,34;|1,611;4,882;"
    text = f'Lamp 3\n\n"Filament T\xa0(kK)";ENERGY;Note\n{rows}|1,68;5,66;\n'.replace("|", "\n")
    Path("lamp.txt").write_text(text, encoding="utf-16", newline="\r\n")
    clean = surd.json("fit", POWER_LAW, LAMP)["parameters"]
    done = surd.run("fit", "energy = b1 * filament_t**b2", "lamp.txt", "--json")
    report = json.loads(done.stdout)
    assert (report["parameters"], report["dropped_rows"]) == (clean, 1)
    assert b"dropped 1 row" in done.stderr
    renamed = surd("fit", "y = b1 * x**b2", "lamp.txt", "--column", "x=0", "--column", "y=energy")
    assert "6 rows (1 more dropped for a missing cell)" in renamed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y = a * b * x + c"], "the data cannot tell a and b apart"),
        (["y = a * xx"], "meant to be one of the columns 'x', 'y'"),
        (["y = a * exp(b + c * x)"], "the data cannot tell a and b apart"),
        (["y = a * x + b * maximum(x - 99, 0)"], "the data do not determine b"),
        (["a * y = b * x"], "every parameter went to 0"),
        (["a * x**2 + b * y**2 = c", "--bound", "c=0:"], "every parameter went to 0"),
        (["y = a * x**b", "b=40", "--max-iterations", "2"], "no convergence within 2 iterations"),
        (["y = a * log(b - x)", "b=2.5"], "log(-0.5) is NaN in row 3 (y = 2, x = 3)"),
        (["y = a / (x - b)"], "div(1, 0) is inf in row 1"),
        (["y = a * x - mean(sqrt(3 - x))"], "sqrt(-1) is NaN in row 4"),
        (["y = where(x < 3, log(x - 9), a * x) + 1"], "log(-8) is NaN in row 1"),
        (["y = sqrt(a) * x", "a=0"], "the slope by a is not finite at the start"),
        (["y = a + b * x + c * x**2 + d * x**3 + e * x**4"], "4 cannot determine 5"),
        (["z = a * x"], "no column 'z'; the columns are 'x', 'y'"),
        (["y = 2 * x"], "no parameter"),
        (["a * x"], "must end in one equation"),
        (["y = 1,5 * a * x"], "decimal point"),
        (["y = a * foo(x)"], "column 9: unknown function 'foo'\n  y = a * foo(x)"),
        (["y = a * ln(x)"], "the natural logarithm is 'log'"),
        (["y = a * x", "b=1"], "'b' has a start, but is not a parameter"),
        (["y = a * x", "x=1"], "'x' is a column"),
        (["y = a * x", "a=1,5"], "the start of 'a'"),
        (["y = a * x", "a=5", "--bound", "a=0:1"], "'a' starts at 5"),
        (["y = a * x", "--sigma", "x - 2"], "sigma must be above 0, but is -1 in row 1"),
        (["y = a * x", "--sigma", "dy"], "sigma needs a column 'dy'"),
    ],
)
def test_a_failure_is_no_answer(surd, arguments, message):
    data = table(x=[1, 2, 3, 4], y=[1, 3, 2, 5])
    assert message in surd.error("fit", arguments[0], data, *arguments[1:], "--plot", "fit.svg")
    assert not Path("fit.svg").exists()


@pytest.mark.parametrize(
    "options",
    [
        ["--bound", "b1=2:1"],
        ["--loss", "l1"],
        ["--loss-scale", "2"],
        ["--absolute-sigma"],
        ["--tolerance", "0"],
        ["--plot", "fit.png"],
        ["more.csv"],
    ],
)
def test_bad_usage(surd, options):
    assert options[0] in surd.error("fit", POWER_LAW, LAMP, *options, code=2)


def drawn(path):
    """The texts, and the points of each kind of path."""
    svg = ElementTree.parse(path).getroot()
    paths = {}
    for item in svg.findall("{*}path"):
        points = re.findall(r"[ML]([\d.]+) ([\d.]+)", item.get("d"))
        paths.setdefault(item.get("class"), []).append(np.array(points, float))
    return [item.text for item in svg.findall("{*}text")], paths


def test_the_plot_has_the_data_the_curve_and_the_residuals(surd):
    formula = "y = a * x**b * (x < 99)  # <b>&"
    surd("fit", formula, table(x=X, y=X**2 + NOISE / 100), "--plot", "fit.svg")
    texts, paths = drawn("fit.svg")
    assert {formula, "x", "y", "residual"} <= set(texts)
    _, data, residuals = paths["dots s0"]
    curve = paths["line s1"][1]
    assert (len(data), len(residuals), len(curve)) == (40, 40, 700)
    assert np.interp(data[:, 0], *curve.T) == approx(data[:, 1], abs=0.5)

    surd("fit", "y = a * cumsum(x)", "data.csv", "--plot", "fit.svg")
    assert len(drawn("fit.svg")[1]["line s1"][1]) == 40  # it has no values between the rows

    x, z = np.random.default_rng(1).uniform(size=(2, 200000))
    np.savez("many.npz", x=x, z=z, y=x + 2 * z + np.sin(99 * x) / 99)
    surd("fit", "y = a * x + b * z", "many.npz", "--plot", "fit.svg")
    assert "fitted value" in drawn("fit.svg")[0]
    assert Path("fit.svg").stat().st_size < 1 << 20


def test_nists_problems_from_both_starts(surd):
    files = sorted(Path(os.environ["SURD_NIST"]).glob("*.dat")) if "SURD_NIST" in os.environ else []
    if not files:
        pytest.skip("SURD_NIST does not name a folder with NIST's .dat files")
    for path in files:
        head, _, data = path.read_text().rpartition("Data:")
        Path("data.txt").write_text(data)
        model = re.search(r"^\s*((y|log\[y\])\s*=[^:]*?)\+\s*e\s*$", head, re.MULTILINE)[1]
        formula = " ".join(model.translate(str.maketrans("[]", "()")).split())
        rows = {name: row.split() for name, row in re.findall(r"^ *(b\d+) *=(.*)", head, re.M)}
        for start in 0, 1:
            starts = [f"{name}={row[start]}" for name, row in rows.items()]
            found = surd.json("fit", formula, "data.txt", *starts)["parameters"]
            for name, row in rows.items():
                assert found[name]["value"] == approx(float(row[2]), rel=1e-7, abs=0), path
                if path.stem != "Lanczos1":  # its residuals are rounding errors
                    assert found[name]["stderr"] == approx(float(row[3]), rel=1e-5, abs=0), path
