import pickle
from pathlib import Path

import numpy as np
import pytest
import surd
from numpy.testing import assert_allclose

LAMP = Path(__file__).parents[2] / "examples/lamp.csv"
T, ENERGY = surd.load(LAMP, ["temperature", "energy"]).values()
# NIST's certified values for DanWood
VALUES = {"a": 7.6886226176e-01, "b": 3.8604055871e00}
ERRORS = {"a": 1.8281973860e-02, "b": 5.1726610913e-02}
X = np.linspace(0, 1, 30)
Y = 2 + 3 * X + np.random.default_rng(0).normal(0, 0.1, 30)
DESIGN = np.stack([X**0, X], 1)


def power(temperature, a, b):
    return a * np.power(temperature, b)


def straight(x, a, b):
    return a + b * x


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        (power, (T, ENERGY), {}),
        (power, (list(T), list(ENERGY), [1, 5]), {}),
        (power, (LAMP, "energy"), {"p0": {"b": 5}}),
        (power, ({"temperature": T, "e": ENERGY}, "e"), {}),
        ("y = a * x**b", (T, ENERGY), {"p0": [1, 5]}),
        ("energy = a * temperature**b", (str(LAMP),), {"p0": {"b": 5}}),
        ("y = a * x**b", (LAMP,), {"columns": {"x": 0, "y": "energy"}}),
        (power, (surd.load(LAMP), "energy"), {}),
        ("energy = a * temperature**b", (surd.load(LAMP),), {}),
        ("y = a * x**b", (surd.load(LAMP),), {"columns": {"x": 0, "y": "energy"}}),
        ("e = a * t**b", (np.rec.fromarrays([T, ENERGY], names="t,e"),), {}),
    ],
)
def test_every_form_finds_the_certified_values(model, data, options):
    fit = surd.fit(model, *data, **options)
    assert fit.values == pytest.approx(VALUES, rel=1e-9)
    assert fit.errors == pytest.approx(ERRORS, rel=1e-8)
    assert (fit.rows, fit.degrees_of_freedom, fit.stop) == (6, 4, "converged")
    assert fit.rss == pytest.approx(4.3173084083e-03)
    assert "\nb                3.860406         0.05173  3.716789 to 4.004022\n" in repr(fit)


@pytest.mark.parametrize("model", [straight, "y = a + b * x"])
class TestAFunctionAndAFormula:
    def test_sigma_and_covariance(self, model):
        sigma = 0.1 + X
        weighted = DESIGN / sigma[:, None]
        fit = surd.fit(model, X, Y, sigma=sigma, absolute_sigma=True)
        values, covariance = fit
        assert_allclose(values, np.linalg.lstsq(weighted, Y / sigma)[0])
        assert_allclose(covariance, np.linalg.inv(weighted.T @ weighted))
        assert_allclose(fit.predict([0, 10]), [fit["a"], fit["a"] + 10 * fit["b"]])
        named = surd.fit(model, {"x": X, "y": Y, "s": sigma}, sigma="s")
        assert named.values == pytest.approx(fit.values)
        assert_allclose(named.predict(np.rec.fromarrays([Y, X], names="a,x")), fit.predict(X))

    def test_bounds_and_fixing(self, model):
        for bounds in ({"b": (4, None)}, ([-np.inf, 4], np.inf)):
            fit = surd.fit(model, X, Y, bounds=bounds)
            assert fit.values == pytest.approx({"a": np.mean(Y - 4 * X), "b": 4})
            assert fit.standings == {"a": "free", "b": "at_lower"}
        fixed = surd.fit(model, X, Y, p0={"b": 4}, fix="b")
        assert fixed.values == pytest.approx(fit.values)
        assert np.isnan(fixed.errors["b"])

    def test_a_robust_loss_shrugs_off_an_outlier(self, model):
        y = Y + 50 * (np.arange(30) == 29)
        assert surd.fit(model, X, y)["b"] > 10
        assert surd.fit(model, X, y, loss="cauchy", loss_scale=0.2)["b"] == pytest.approx(
            3, abs=0.2
        )

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"p0": {"c": 1}}, "'c'"),
            ({"p0": [1]}, "p0 has 1 starts"),
            ({"p0": [1, 5], "bounds": (0, 2)}, "'b' starts at 5"),
            ({"bounds": {"c": (0, 1)}}, "'c'"),
            ({"fix": "c"}, "'c'"),
            ({"loss": "l1"}, "l1"),
            ({"loss": "huber", "sigma": X + 1, "absolute_sigma": True}, "robust loss"),
            ({"loss_scale": 2}, "needs the loss"),
            ({"sigma": np.eye(30) + 1}, "shape"),
            ({"sigma": X}, "sigma must be above 0"),
            ({"y": Y[:, None]}, "shape"),
            ({"y": Y + 0j}, "real numbers"),
            ({"y": np.where(X > 0.5, np.nan, Y)}, "row 16"),
        ],
    )
    def test_mistakes(self, model, options, message):
        with pytest.raises(surd.Error, match=message):
            surd.fit(model, X, **{"y": Y} | options)


def test_vectors_defaults_and_several_variables():
    expected = np.linalg.lstsq(DESIGN, Y)[0]
    for model in (lambda x, p: p[0] + p[1] * x, "y = p[0] + p[1] * x"):
        fit = surd.fit(model, X, Y, {"p": [0, 0]})
        assert_allclose(fit["p"], expected)
        assert (fit.names, fit.errors["p"].shape) == (["p[0]", "p[1]"], (2,))
    assert_allclose(next(iter(surd.fit(lambda x, *p: p[0] + p[1] * x, X, Y, [0, 0]))), expected)
    plane = surd.fit(lambda x, a, b, unit=1: unit * (a * x[0] + b * x[1]), (X**0, X), Y, [1, 1])
    assert_allclose(list(plane.values.values()), expected)


def test_a_failure_carries_its_best_point():
    with pytest.raises(surd.NoSolutionError, match="no convergence within 2") as caught:
        surd.fit(power, T, ENERGY, [1, 40], max_iterations=2)
    best = caught.value.solution
    assert best.stop == "iterations"
    assert best.rss == pytest.approx(np.sum((best.predict(T) - ENERGY) ** 2))
    assert best.rss < np.sum((power(T, 1, 40) - ENERGY) ** 2)
    with pytest.raises(RuntimeError, match="cannot tell a and b apart"):
        surd.fit(lambda x, a, b: a * b * x, X, Y)
    with pytest.raises(RuntimeError, match="every parameter went to 0"):
        surd.fit("a * y = b * x", X, Y)
    with pytest.raises(ValueError, match="does not depend on its parameter 'b'"):
        surd.fit(lambda x, a, b: a * x, X, Y)


def test_a_fit_can_be_pickled():
    for model in (straight, "y = a + b * x", lambda x, a, b: a + b * x):
        fit = surd.fit(model, X, Y)
        again = pickle.loads(pickle.dumps(fit))
        assert (again.values, repr(again)) == (fit.values, repr(fit))
        if model in (straight, "y = a + b * x"):
            assert again.predict(1) == fit.predict(1)


@pytest.mark.parametrize("form", ["t.csv", "t.npz", "in memory"])
def test_names_match_headings_alike_in_every_form(tmp_path, form):
    table = {"Time (s)": X, "Offset": X**2, "y": 2 * X + X**2}
    np.savez(tmp_path / "t.npz", **table)
    rows = np.stack(list(table.values()), 1)
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header=",".join(table), comments="")
    data = table if form == "in memory" else tmp_path / form
    fit = surd.fit("y = a * time + offset", data)
    assert fit.values == pytest.approx({"a": 2})
    assert_allclose(fit.predict(table), table["y"])
    assert list(surd.fit("y = a * time + offset", data, p0={"offset": 0}).values) == ["a", "offset"]
    picked = surd.fit("v = a * u", data, columns={"u": "time", "v": "TIME"})
    assert picked["a"] == surd.fit(lambda time, a: a * time, data, "TIME")["a"] == 1
    with pytest.raises(surd.BadNameError, match="takes no start"):
        surd.fit("y = a * Time", data, p0={"Time": 0})


def test_an_unclear_heading_is_refused():
    with pytest.raises(surd.BadNameError, match=r"may mean 'X \(m\)' or 'X \(ft\)'"):
        surd.fit("y = a * x", {"X (m)": X, "X (ft)": X, "y": Y})
    mean = surd.fit("y = x", {"X (m)": X, "X (ft)": X, "y": Y}, p0={"x": 0})
    assert mean["x"] == pytest.approx(Y.mean())


def test_the_residuals_deviation():
    assert surd.fit(power, T, ENERGY).residual_std == pytest.approx(3.2853114039e-02)


def test_a_programs_file_fails_as_any_other(tmp_path):
    path = tmp_path / "f.surd"
    with pytest.raises(surd.MissingFileError, match=r"f\.surd"):
        surd.fit(path, X, Y)
    path.write_bytes(b"y = \xff")
    with pytest.raises(surd.FormatError):
        surd.fit(path, X, Y)
    for encoding in ("utf-16", "utf-8-sig"):
        path.write_text("y = a * x", encoding=encoding)
        assert surd.fit(path, X, 2 * X)["a"] == pytest.approx(2)


def test_a_tables_gaps_are_counted(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,3\n2,\n3,7\n4,9\n")
    for model in (straight, "y = a + b * x"):
        fit = surd.fit(model, tmp_path / "t.csv")
        assert (fit.rows, fit.dropped_rows, fit["b"]) == (3, 1, pytest.approx(2))


def test_least_squares_on_a_tree():
    start = {"line": [np.zeros(2)], "idle": 7.0}
    found = surd.least_squares(lambda p, y: DESIGN @ p["line"][0] - y, start, (Y,))
    assert_allclose(found["line"][0], np.linalg.lstsq(DESIGN, Y)[0])
    assert_allclose(found.errors["line"][0], list(surd.fit(straight, X, Y).errors.values()))
    assert (found["idle"], np.isnan(found.errors["idle"])) == (7, True)


def test_lbfgs():
    def rosenbrock(x, depth):
        return surd.sum(depth * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    assert_allclose(surd.lbfgs(rosenbrock, [-1.2, 1, 0], (100,)).values, 1, atol=1e-6)
    with pytest.raises(surd.NoSolutionError) as caught:
        surd.lbfgs(rosenbrock, np.zeros(3, np.float32), (100,), max_iterations=3)
    best = caught.value.solution
    assert best.values.dtype == np.float32
    assert best.loss == pytest.approx(rosenbrock(best.values, 100), rel=1e-5)
    assert repr(best).startswith("<surd.Solution with loss")


def test_starts_and_residuals_may_be_lists_as_in_scipy():
    found = surd.least_squares(lambda p: [p[0] - 1, p[1] - 2, p[0] * p[1] - 2], [np.int64(0), 0])
    assert_allclose(found.values, [1, 2])
    found = surd.lbfgs(lambda x: ((x - 3) ** 2).sum(), [[1, 2], [3, 4]])
    assert_allclose(found.values, np.full((2, 2), 3.0), strict=True)
