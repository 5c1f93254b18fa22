"""Arrays in and out: layouts, dtypes, DLPack, and how long memory lives."""

import contextlib
import gc
import pickle
import subprocess
import sys
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest
import surd
from numpy.testing import assert_array_equal

X = np.arange(24.0).reshape(4, 6)
SIZES = [3, 1 << 16]  # results come from NumPy's allocator, and from surd's
DTYPES = [*"?bBhHiIlLqQefd", ml_dtypes.bfloat16]


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def layouts():
    unaligned = np.ndarray(X.shape, float, np.zeros(X.nbytes + 1, np.uint8), offset=1)
    field = np.zeros(X.shape, [("value", "f8"), ("flag", "i4")])["value"]
    unaligned[:] = field[:] = X
    read_only = np.frombuffer(X.tobytes()).reshape(X.shape)
    return [
        *(X, X[::-1, ::-1], np.asfortranarray(X), np.tile(X, 2)[:, ::2], read_only, unaligned),
        *(field, X.astype(">f8"), np.broadcast_to(X[1], X.shape), pickle.loads(pickle.dumps(X))),
        *(
            X[:0],
            X[:, :0].T,
            X[1, 1, ...],
            X[1, 1],
            X.view(np.recarray),
            X.reshape((2,) * 3 + (3,)),
        ),
    ]


def test_one_function_takes_every_layout():
    f = surd.jit(lambda x: (x + 1, x))
    for array in layouts() * 2:
        plus_one, same = f(array)
        assert type(same) is np.ndarray
        assert_array_equal(plus_one, np.array(array, float) + 1, strict=True)
        assert_array_equal(surd.jit(lambda array=array: array)(), same, strict=True)
        assert same.flags.writeable
        assert not np.shares_memory(same, array)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype, size):
    x = (np.arange(size) % 5).astype(dtype)
    assert_array_equal(surd.maximum(x, x[::-1]), np.maximum(x, x[::-1]), strict=True)
    assert_array_equal(surd.astype(np.arange(size) % 5, dtype), x, strict=True)


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (X.astype(complex), "no dtype complex128"),
        (1j, "no dtype complex128"),
        (X.astype(object), "no dtype object"),
        (np.array(["a"]), "no dtype str"),
        (np.zeros(2, "M8[s]"), "no dtype datetime64"),
        (np.zeros((1,) * 9), "more than 8 axes"),
        (np.ma.masked_less(X, 3), "mask"),
    ],
)
def test_arrays_that_surd_cannot_hold(array, text):
    for call in (surd.neg, surd.jit(surd.neg), lambda a: surd.jit(lambda: surd.neg(a))()):
        with pytest.raises(surd.Error, match=text):
            call(array)


def test_inputs_are_not_copied():
    x, total = np.ones((500, 1000))[::-1, ::2], surd.jit(surd.sum)
    x.flags.writeable = False
    total(x)
    tracemalloc.start()
    try:
        assert total(x) == x.size
        assert tracemalloc.get_traced_memory()[1] < x.size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("size", SIZES)
def test_results_outlive_later_calls_and_the_program(size):
    f = surd.jit(lambda x: (x + 1, x + 1))
    kept = [f(np.full(size, i))[i % 2][::-1] for i in range(6)]
    first, second = f(kept[0])
    assert not np.shares_memory(first, second)
    del f
    surd.clear_caches()
    gc.collect()
    surd.neg(np.arange(size))
    for i, result in enumerate(kept):
        assert_array_equal(result, np.full(size, i + 1))


def test_a_dropped_result_lends_its_memory_to_the_next():
    x = np.ones(1 << 16)
    address = surd.neg(x).ctypes.data
    other = np.ones(1 << 16)  # would take the memory, had it been freed
    assert surd.neg(other).ctypes.data == address
    assert address % 64 == 0


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("wrap", [lambda x: x, Foreign, surd.from_dlpack])
def test_nothing_keeps_inputs_or_results(size, wrap):
    f = surd.jit(lambda x: x * 2)
    gc.disable()
    try:
        for _ in range(2):
            x = np.ones(size)
            y = f(wrap(x))
            gone = weakref.ref(x), weakref.ref(y)
            del x, y
            assert [reference() for reference in gone] == [None, None]
    finally:
        gc.enable()


def test_dlpack_shares_memory_both_ways():
    x = X.copy()[::2, ::-1]
    assert_array_equal(surd.add(Foreign(x), 1), x + 1)
    assert_array_equal(surd.jit(lambda a: a + Foreign(x))(Foreign(x)), 2 * x)
    array = surd.from_dlpack(Foreign(x))
    assert (array.shape, array.dtype, array.device) == ((2, 6), np.float64, "cpu")
    for back in (np.from_dlpack(array), np.asarray(array), surd.asarray(array)):
        assert_array_equal(back, x)
        assert np.shares_memory(back, x)
    assert not np.shares_memory(np.from_dlpack(array, copy=True), x)
    assert not np.shares_memory(np.array(array), x)
    assert not np.asarray(array).flags.writeable


class Old(Foreign):
    """From before DLPack 1."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def test_dlpack_of_both_versions():
    read_only = np.frombuffer(X.tobytes())
    assert_array_equal(surd.add(Foreign(read_only), 1), read_only + 1)
    array = surd.from_dlpack(Old(X))
    assert np.shares_memory(np.from_dlpack(Old(array)), X)
    assert np.from_dlpack(surd.from_dlpack(X[:0])).shape == (0, 6)
    for version, name in [(None, "dltensor"), ((0, 8), "dltensor"), ((2, 0), "dltensor_versioned")]:
        assert f'"{name}"' in repr(array.__dlpack__(max_version=version))
    assert not np.from_dlpack(array).flags.writeable
    assert np.from_dlpack(array, copy=True).flags.writeable
    with pytest.raises(surd.DTypeError, match="a list has no __dlpack__"):
        surd.from_dlpack([1])


def test_a_negation_that_pytorch_has_put_off_is_made():
    class Negated(Foreign):
        def resolve_neg(self):
            return Foreign(-self.array)

    assert_array_equal(surd.add(Negated(X), 0), -X)


def test_a_capsule_holds_its_array_whether_or_not_it_is_used():
    for use in (
        lambda array: array.__dlpack__(),
        lambda array: array.__dlpack__(max_version=(1, 0)),
        lambda array: np.from_dlpack(Old(array)),
        np.from_dlpack,
    ):
        x = np.ones(3)
        gone, holder = weakref.ref(x), use(surd.from_dlpack(x))
        del x
        assert gone() is not None
        del holder
        assert gone() is None


def test_bfloat16_without_ml_dtypes():
    program = """if True:
        import sys
        sys.modules["ml_dtypes"] = None
        import numpy as np, surd
        half = surd.astype(np.array([1.0, 257]), surd.bfloat16)
        print(repr(half * 2), surd.asarray(half, "float32"), surd.asarray([1], "bfloat16").dtype)
        try:
            np.asarray(half)
        except surd.UnavailableError as error:
            print("ml_dtypes" in str(error))
    """
    assert subprocess.check_output([sys.executable, "-B", "-c", program], text=True) == (
        "Array([  2., 512.], dtype=bfloat16, device='cpu') [  1. 256.] bfloat16\nTrue\n"
    )


def test_calls_leak_nothing():
    x, large, bad, name = np.ones(3), np.ones(1 << 12), np.array([9]), "".join(["te", "xt"])
    pair = type("Pair", (tuple,), {})
    f = surd.jit(lambda d, n, i, s, k=1: {"a": pair([d["x"][i] * k, None]), "b": [d["x"][:n], s]})
    noisy = surd.jit(lambda xs: xs[0] + surd.uniform(1))

    def work():
        f({"x": x}, 2, np.int64(0), name, k=2.5)
        f({"x": Foreign(large)}, 2, 0, name)
        noisy([large.astype(">f8"), *[x] * 40])
        surd.from_dlpack(x).__dlpack__()
        surd.grad(lambda x: x.sum())(x)
        for argument in (bad, object(), 2**70, x):
            with contextlib.suppress(surd.Error, OverflowError):
                f({"x": x}, 2, argument, name)

    def measure():
        for _ in range(100):
            work()
        gc.collect()
        watched = (x, large, bad, name, f, pair, x.dtype, surd.Array, None, True, False)
        return np.array([sys.getallocatedblocks(), *map(sys.getrefcount, watched)])

    measure()
    before = measure()
    assert np.all(abs(measure() - before) < 50)


def test_any_byte_but_zero_is_true():
    count = surd.jit(lambda mask: mask.sum())
    for place in np.ndindex(2, 11):
        stored = np.ones((2, 11), np.uint8)
        stored[place] = 255
        whole = stored.view(bool)
        for mask in (whole, whole.T, whole[:, 1:], whole[::-1, ::-2], whole[(*place, ...)]):
            assert count(mask) == mask.size
    assert surd.jit(lambda: surd.sum(whole))() == whole.size
    plain = np.ones((2, 11), bool)[:, 1:]
    assert np.shares_memory(np.asarray(surd.from_dlpack(plain)), plain)
