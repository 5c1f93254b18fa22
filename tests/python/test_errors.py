"""Exceptions: their classes, their lines, and what still works after one."""

# ruff: noqa: PLW0108 (each lambda has a line of its own)

import math
import pickle
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import surd
from surd import _errors

X = np.arange(3.0)


def place_of(function):
    return f"{__file__}:{function.__code__.co_firstlineno}: "


def add_in_place(x):
    total = np.zeros(3)
    total += x


def assign(x):
    x[0] = 1


FAILURES = [
    (lambda x: x + np.ones(4), surd.ShapeError, ValueError, r"add: the shapes \(3,\) and \(4,\)"),
    (lambda x: np.sum(x, axis=2), surd.ShapeError, ValueError, "sum: "),
    (lambda x: x & x, surd.DTypeError, TypeError, "takes bools"),
    (lambda x: x.astype("i1") + 300, surd.DTypeError, TypeError, "300 does not fit int8"),
    (lambda x: surd.sum(x, dim=0), surd.ArgumentError, ValueError, "no argument 'dim'"),
    (lambda x: surd.sum(x, {}), surd.DTypeError, TypeError, "takes a dict"),
    (lambda x: surd.split(x), surd.ArgumentError, ValueError, "lacks the argument"),
    (lambda x: surd.gelu(x, "tanh\0"), surd.ArgumentError, ValueError, "null character"),
    (lambda x: x[x.astype(int) + 1], surd.BadIndexError, IndexError, "index 3 is out of range"),
    (lambda x: x if x[0] > 0 else -x, surd.TracedValueError, TypeError, "`if`.*surd.where"),
    (lambda x: int(x[0]), surd.TracedValueError, TypeError, r"int\(\)"),
    (lambda x: math.sqrt(x[0]), surd.TracedValueError, TypeError, r"float\(\)"),
    (lambda x: x[0].item(), surd.TracedValueError, TypeError, r"item\(\)"),
    (lambda x: range(x.argmax()), surd.TracedValueError, TypeError, "static_argnums"),
    (lambda x: np.asarray(x), surd.TracedValueError, TypeError, "A NumPy array needs"),
    (lambda x: np.array([x[0], x[1]]), surd.TracedValueError, TypeError, "surd.asarray"),
    (lambda x: X[x.argmax()], surd.TracedValueError, TypeError, "surd.asarray"),
    (lambda x: np.median(x), surd.DTypeError, TypeError, "np.median.*no such operator"),
    (lambda x: np.linalg.norm(x), surd.DTypeError, TypeError, "np.linalg.norm"),
    (lambda x: np.add.reduce(x), surd.DTypeError, TypeError, "np.add.reduce"),
    (lambda x: list(x[0]), surd.DTypeError, TypeError, "a scalar has no length"),
]


@pytest.mark.parametrize(("function", "kind", "builtin", "text"), FAILURES)
def test_an_error_has_a_class_and_the_line_that_caused_it(function, kind, builtin, text):
    compiled = surd.jit(function)
    for _ in range(2):
        with pytest.raises(kind, match=text) as caught:
            compiled(X)
        assert isinstance(caught.value, builtin)
        assert str(caught.value).startswith(place_of(function))
    assert type(pickle.loads(pickle.dumps(caught.value))) is kind


def test_advice_for_changing_an_array():
    with pytest.raises(surd.DTypeError, match=r"write `a = a \+ b`"):
        surd.jit(add_in_place)(X)
    with pytest.raises(surd.DTypeError, match="never change"):
        surd.jit(assign)(X)
    with pytest.raises(surd.DTypeError, match="not object"):
        surd.jit(lambda: object())()


def test_every_status_has_a_class():
    header = (Path(__file__).parents[2] / "include/surd/core.h").read_text()
    statuses = re.findall(r"^ +SURD_E_(\w+)", header, re.M)
    kinds = {name: type(_errors.from_status(i + 1, b"")) for i, name in enumerate(statuses)}
    assert len({*kinds.values(), surd.Error}) == len(statuses) + 1
    assert (kinds["MEMORY"], kinds["IO"]) == (surd.OutOfMemoryError, surd.FileError)
    assert (kinds["INDEX"], kinds["PEER"]) == (surd.BadIndexError, surd.PeerError)


def test_a_missing_file_is_pythons_kind_of_error(tmp_path):
    for opener in (surd.load, surd.Model, lambda path: surd.save(path, X)):
        with pytest.raises(FileNotFoundError, match="absent"):
            opener(tmp_path / "absent" / "x.npy")
    with pytest.raises(surd.FileError) as raised:
        surd.load(tmp_path)
    assert not isinstance(raised.value, FileNotFoundError)


def test_an_error_in_a_gradient_has_the_line_of_the_forward_operation():
    pick = lambda x, i: surd.take(x, i).sum()  # noqa: E731
    slope = surd.grad(pick)
    with pytest.raises(IndexError, match=re.escape(place_of(pick))):
        slope(X, np.array([5]))
    assert slope(X, np.array([1])).tolist() == [0, 1, 0]


def test_a_place_may_be_any_name():
    function = eval(compile("lambda x: x[x.astype(int) + 1]", "my cell \udcff [1]", "eval"))
    with pytest.raises(IndexError, match=r"^my cell \\udcff \[1\]:1: getitem"):
        surd.jit(function)(X)


def test_an_operator_outside_a_trace_names_each_caller():
    first = lambda: surd.take(X, [3])  # noqa: E731
    second = lambda: surd.take(X, [3])  # noqa: E731
    for function in (first, second):
        with pytest.raises(IndexError, match="^" + re.escape(place_of(function)) + "take"):
            function()


def test_a_caught_error_leaves_the_trace_usable():
    def forgiving(x):
        for function, *_ in FAILURES[:8]:
            with pytest.raises(surd.Error):
                function(x)
        with pytest.raises(surd.DTypeError):
            surd.grad(lambda x: x.argmax())(x)
        return (x * x).sum()

    assert surd.grad(forgiving)(X).tolist() == [0, 2, 4]


def test_a_users_exception_ends_the_trace():
    with pytest.raises(ZeroDivisionError):
        surd.jit(lambda x: x * (1 / 0))(X)
    assert type(surd.neg(X)) is np.ndarray


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x + 1,
        surd.sqrt,
        np.sqrt,
        bool,
        np.asarray,
        surd.asarray,
        surd.jit(lambda x: x),
        lambda x: surd.jit(lambda y: x * y)(X),
        lambda x: surd.jit(lambda: x)(),
        lambda x: surd.grad(surd.sum)(x),
    ],
)
def test_a_leaked_value(use):
    leaked = []
    surd.jit(lambda x: leaked.append(x * 2))(X)
    assert leaked[0].shape == (3,)
    with pytest.raises(surd.LeakedValueError, match=r"Traced\(float64 \(3,\), from .*test_errors"):
        use(leaked[0])


def test_a_traced_value_in_another_thread():
    caught = []

    def elsewhere(x):
        with pytest.raises(surd.LeakedValueError) as error:
            x + 1
        caught.append((error.type, surd.add(1, 2).item()))

    def function(x):
        thread = threading.Thread(target=elsewhere, args=(x,))
        thread.start()
        thread.join()

    surd.jit(function)(X)
    assert caught == [(surd.LeakedValueError, 3)]


def test_devices_and_memory_that_are_not_there():
    with pytest.raises(
        (surd.DeviceError, surd.UnavailableError), match=f"^{re.escape(__file__)}.*cuda:63"
    ):
        surd.jit(surd.neg, device="cuda:63")(X)
    with pytest.raises(MemoryError, match="too large"):
        surd.neg(np.broadcast_to(1.0, (1 << 25, 1 << 25)))
