"""Checks operators through `surd eval`, against references in NumPy.

An emulated GPU takes about a second for each command, so these functions take many cases at once.
"""

import tempfile
from pathlib import Path

import numpy as np
from built import DEVICE, run

# Relative to a result's largest element.
TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-13}


def attempt(program, arrays, options):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", **arrays)
        Path(folder, "program.surd").write_text(program)
        inputs = [f"{name}={folder}/in.npz:{name}" for name in arrays]
        out = ["-o", f"{folder}/out.npz", "--device", DEVICE]
        done = run("eval", f"{folder}/program.surd", *inputs, *out, *options)
        if done.returncode:
            return done, None
        with np.load(f"{folder}/out.npz") as outputs:
            return done, dict(outputs)


def evaluate(expressions, options=(), prelude="", **arrays):
    """The value of each expression, after the statements of `prelude`."""
    names = [f"out{i}" for i in range(len(expressions))]
    lines = [f"{name} = {text}" for name, text in zip(names, expressions, strict=True)]
    done, outputs = attempt(
        "\n".join([prelude, *lines, "return " + ", ".join(names)]), arrays, options
    )
    assert done.returncode == 0, done.stderr
    return [outputs[name] for name in names]


def error(program, options=(), **arrays):
    """The message with which the program fails."""
    done, _ = attempt(program, arrays, options)
    assert done.returncode == 1, done.stderr
    return done.stderr


def assert_close(got, want, what):
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, err_msg=what)
        return
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    tolerance = TOLERANCES[want.dtype.name] * scale
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, err_msg=what)


def check_values(cases, options=(), prelude="", **arrays):
    """`cases` maps each expression to its right value, dtype included."""
    results = evaluate(list(cases), options, prelude, **arrays)
    for (text, want), got in zip(cases.items(), results, strict=True):
        assert_close(got, want, text)


def check_gradients(cases, options=(), **arrays):
    """Holds first and second derivatives to central differences, along a random direction.

    `cases` maps each expression to the names of the float64 arrays to differentiate it by.
    """
    step, random = 1e-5, np.random.default_rng(1)
    varied = sorted({name for names in cases.values() for name in names.split()})
    directions = {f"{name}_way": random.standard_normal(arrays[name].shape) for name in varied}
    times, definitions, expressions = {"low": -step, "mid": 0.0, "high": step}, [], []
    for i, (text, names) in enumerate(cases.items()):
        listed = ", ".join(names.split())
        moves = "; ".join(f"{name} = {name} + time * {name}_way" for name in names.split())
        definitions += [
            f"def along{i}(time, {listed}):",
            # The sine gives each element a seed of its own, and a linear operator a curvature.
            f"    {moves}; f = sum(sin({text})); slope = grad(f, time)",
            "    return f, slope, grad(slope, time)",
            *(f"{at}{i} = along{i}({at}_time, {listed})" for at in times),
        ]
        for order in (1, 2):
            difference = f"(high{i}[{order - 1}] - low{i}[{order - 1}]) / {2 * step}"
            expressions += [f"mid{i}[{order}]", difference]
    arrays |= directions | {f"{at}_time": np.array(time) for at, time in times.items()}
    results = evaluate(expressions, options, "\n".join(definitions), **arrays)
    for text, rows in zip(cases, np.reshape(results, (-1, 2, 2)), strict=True):
        for order, (derivative, difference) in enumerate(rows, 1):
            assert derivative != 0, f"derivative {order} of {text} says nothing"
            assert abs(derivative - difference) <= 1e-5 * (1 + abs(difference)), (text, order)
