"""jit: trees, the cache, static arguments, methods, threads and forks."""

import collections
import copy
import dataclasses
import gc
import os
import pickle
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import surd
from numpy.testing import assert_array_equal

Point = collections.namedtuple("Point", "x y")
X = np.arange(3.0)


def counted(function, **options):
    """The compiled function, and a list with an item for each trace."""
    traces = []

    def counting(*args, **kwargs):
        traces.append(1)
        return function(*args, **kwargs)

    counting.__wrapped__ = function
    return surd.jit(counting, **options), traces


@surd.jit
def double(x):
    """Twice x."""
    return 2 * x


def test_trees_keep_their_types_and_order():
    ordered = collections.OrderedDict(a=X, b=X + 1)
    ordered.move_to_end("a")
    tree = {"z": [X, None, (1.5, True)], 3: Point(X * 2, {}), "o": ordered, "text": "same"}
    tree["d"] = collections.defaultdict(list, k=X[:1])
    got = surd.jit(lambda tree: tree)(tree)
    as_lists = lambda tree: surd.tree_map(lambda leaf: np.asarray(leaf).tolist(), tree)  # noqa: E731
    assert repr(as_lists(got)) == repr(as_lists(tree))
    assert list(got["o"]) == ["b", "a"]
    assert got["o"]["b"].tolist() == [1, 2, 3]
    assert surd.jit(lambda: None)() is None


def test_many_leaves():
    tree = {f"w{i}": np.full((1, 2, 1), i) for i in range(100)}
    assert surd.jit(lambda tree, n: sum(tree.values()).sum() + n)(tree, 1) == 9901


def test_it_traces_once_for_each_structure_shape_and_dtype():
    f, traces = counted(lambda tree: tree)
    kinds = [X, X[:2], X[None], X.astype("f4"), [X], (X,), [[X]], {"a": X}, {"b": X}, None, 1, 1.0]
    kinds += [True, np.array(1.0), Point(X, X), (X, X), "a", "b", [[X], X], [[X, X]]]
    for argument in kinds * 2:
        f(argument)
    for argument in (X + 1, X[::-1], 7, 2.5, False, np.float64(3)):
        assert_array_equal(f(argument), argument)
    assert len(traces) == len(kinds)
    surd.clear_caches()
    f(X)
    assert len(traces) == len(kinds) + 1


def test_the_cache_drops_the_least_recently_used():
    f, traces = counted(lambda x: x)
    for size in range(100):
        f(X), f(np.zeros((size, 1)))
    assert len(traces) == 101
    f(np.zeros((99, 1))), f(np.zeros((0, 1)))
    assert len(traces) == 102


@pytest.mark.parametrize(
    "options", [{"static_argnums": 1}, {"static_argnums": [-1]}, {"static_argnames": "n"}]
)
def test_static_arguments_by_position_or_keyword(options):
    f, traces = counted(lambda x, n=2: x * n if n else -x, **options)
    for _ in range(2):
        got = f(1, 0), f(1, 3), f(1, n=3), f(x=1, n=0), f(1), f(1, 3.0), f(1, True)
    assert got == (-1, 3, 3, -1, 2, 3, 1)
    assert got[5].dtype == np.float64
    assert len(traces) == 7
    assert surd.jit(lambda x: f(x, 0))(1) == -1


def test_static_objects_and_functions():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        power: int

    f = surd.jit(static_argnums=(1, 2))(lambda x, s, shape, g: g(x**s.power).reshape(shape))
    assert f(X, Settings(2), (3, 1), surd.neg).tolist() == [[0], [-1], [-4]]
    assert f(X, Settings(1), [1, 3], double).tolist() == [[0, 2, 4]]
    with pytest.raises(surd.DTypeError, match="must be hashable, and ndarray is not"):
        f(X, X, (3,), double)
    with pytest.raises(surd.DTypeError, match=r"given a Settings.*static_argnums"):
        double(Settings(1))
    with pytest.raises(surd.ArgumentError, match="no parameter 'm'"):
        surd.jit(lambda n: n, static_argnames="m")
    with pytest.raises(TypeError, match="no option 'thread'"):
        surd.jit(double, thread=1)
    with pytest.raises(surd.ArgumentError, match="threads"):
        surd.jit(double, threads=-(2**32))(X)


def test_each_instance_has_its_own_method_and_can_be_collected():
    @dataclasses.dataclass
    class Scaler:
        weight: np.ndarray

        @surd.jit
        def scale(self, x, shift=0):
            return self.weight * x + shift

        @surd.jit(static_argnames="n")
        def repeat(self, x, n):
            return self.repeat(self.scale(x), n - 1) if n else x

    for weight in range(5):  # some are at the address of an earlier one
        scaler = Scaler(np.full(3, weight))
        assert_array_equal(scaler.scale(X, shift=1), weight * X + 1)
        assert_array_equal(scaler.repeat(X, 2), weight**2 * X)
        gone = weakref.ref(scaler)
        del scaler
        assert gone() is None


def test_closed_over_arrays_are_constants_as_they_were_when_used():
    table = np.zeros(3)

    @surd.jit
    def f(x):
        before = x + table
        table[:] = 1
        return before, x + table

    assert_array_equal(f(X), [X, X + 1])
    table[:] = 5
    assert_array_equal(f(X), [X, X + 1])


def test_a_compiled_function_with_plain_arguments_can_close_over_a_traced_value():
    def outer(x):
        inner = surd.jit(lambda y: x * y)
        return inner(X) + inner(2.0)

    assert_array_equal(surd.jit(outer)(X), X * X + 2 * X)


def test_names_and_reprs():
    assert (double.__name__, double.__doc__) == ("double", "Twice x.")
    assert repr(surd.grad(double)) == "surd.grad(surd.jit(double))"
    seen = []
    surd.jit(lambda x: seen.append((repr(x), x.dtype, x.shape)))(np.zeros((2, 3), "f4"))
    line = sys._getframe().f_lineno - 1
    assert seen == [(f"Traced(float32 (2, 3), from {__file__}:{line})", np.float32, (2, 3))]


def test_pickle_and_copy():
    assert pickle.loads(pickle.dumps(double)) is double
    slope = surd.grad(double)
    assert slope(1.0) == pickle.loads(pickle.dumps(slope))(1.0) == copy.deepcopy(slope)(1.0) == 2


def test_a_list_that_holds_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(RecursionError):
        double(loop)


def test_threads_share_a_function():
    f = surd.value_and_grad(lambda x: (x @ x).sum())

    def work(number):
        for step in range(40):
            size = (4, 64, 33)[step % 3]
            value, gradient = f(np.full((size, size), float(number + step)))
            assert value == size**3 * (number + step) ** 2
            assert np.all(gradient == 2 * size * (number + step))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


def test_other_threads_run_during_a_call():
    f, x = surd.jit(lambda x: surd.sin(x[:, None] * x).sum(), threads=1), np.arange(1000.0)
    f(x)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(1)))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so only a call that releases the GIL lets the other thread in
    try:
        go.set()
        assert any(f(x) and ran for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_after_a_fork():
    x = np.ones((300, 300))
    f = surd.jit(lambda x: (x @ x).sum(), threads=2)
    assert f(x) == 300**3
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(f(x) != 300**3 or f(x[:200, :200]) != 200**3 or surd.sqrt(4.0) != 2)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert f(x) == 300**3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_other_threads_make_plans():
    x, done = np.ones(500), threading.Event()
    f = surd.jit(lambda x, n: (x[:n] * 2).sum())

    def make_plans(n):
        while not done.is_set():
            f(x, n := (n + 1) % len(x))

    others = [threading.Thread(target=make_plans, args=(n,)) for n in (0, 250)]
    for other in others:
        other.start()
    try:
        for n in range(40):
            if (child := os.fork()) == 0:
                status = 1
                try:
                    signal.alarm(30)  # which ends a deadlock
                    status = int(f(x, n) != 2 * n)
                finally:
                    os._exit(status)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        for other in others:
            other.join()


def test_a_function_in_a_cycle_is_collected():
    def make():
        f = surd.jit(lambda x, g: x if g is f else None)
        f(X, f)
        return weakref.ref(f)

    gone = make()
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize(
    ("dtype", "fits", "misfits"),
    [
        (np.int8, (-128, 127), (-129, 128, 2**40, 2**64 - 1)),
        (np.uint64, (0, 2**63 - 1, 2**64 - 1), (-1,)),
        (np.int64, (-(2**63),), (2**63,)),
    ],
)
def test_an_integer_argument_must_fit_as_a_literal_must(dtype, fits, misfits):
    add, x = surd.jit(lambda x, n: x + n * 1), np.zeros(2, dtype)
    for number in misfits:
        with pytest.raises(surd.DTypeError, match=f"integer {number} does not fit {x.dtype}"):
            add(x, number)
    assert [int(add(x, number)[0]) for number in fits] == list(fits)


def test_trees_that_only_look_alike_are_told_apart():
    f = surd.jit(lambda tree: tree)
    assert [type(*f({key: X})) for key in (1, True, 1.0)] == [int, bool, float]
    one, other = (collections.namedtuple("Pair", fields)(1, 2) for fields in ("a b", "b a"))
    assert surd.tree_map(max, one, (2, 1)) == (2, 2)
    with pytest.raises(surd.ArgumentError, match="one tree has"):
        surd.tree_map(max, one, other)


@pytest.mark.parametrize(
    "join",
    [
        lambda x, n: surd.stack([x[0], n]),
        lambda x, n: surd.scatter_add(x, np.array([1]), n),
    ],
)
def test_an_integer_argument_must_fit_what_it_joins(join):
    f, x = surd.jit(join), np.zeros(2, np.uint8)
    assert f(x, 255).tolist() == [0, 255]
    with pytest.raises(surd.DTypeError, match="256 does not fit uint8"):
        f(x, 256)
