import numpy as np
from harness import check_gradients, check_values, error, evaluate

KEY = 0x299F31D0A4093822
MASK = np.uint64(0xFFFFFFFF)
HALF = np.uint64(32)


def philox(counter, key):
    """Philox4x32-10 on four arrays of words."""
    a, b, c, d = (np.asarray(word, np.uint64) for word in counter)
    for r in range(10):
        k0 = np.uint64((key + r * 0x9E3779B9) & 0xFFFFFFFF)
        k1 = np.uint64(((key >> 32) + r * 0xBB67AE85) & 0xFFFFFFFF)
        p, q = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = q >> HALF ^ b ^ k0, q & MASK, p >> HALF ^ d ^ k1, p & MASK
    return np.stack([a, b, c, d], axis=-1).ravel()


def words(key, count, stream=0):
    blocks = np.arange(count // 4 + 1)
    return philox((blocks, 0 * blocks, 0 * blocks + stream, 0 * blocks), key)[:count]


def long_words(key, count, stream=0):
    halves = words(key, 2 * count, stream)
    return halves[0::2] | halves[1::2] << HALF


def fractions(key, count, stream=0):
    return (long_words(key, count, stream) >> np.uint64(11)) / 2.0**53


def test_the_reference_gives_the_known_answers_of_random123():
    answers = [
        ([0] * 4, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, 2**64 - 1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            KEY,
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ]
    for counter, key, answer in answers:
        assert philox(counter, key).tolist() == answer


def test_every_draw_has_the_bits_of_philox():
    n = 40_003  # several tasks, and part of a block
    bits, p = words(KEY, n), np.linspace(0, 1, n)
    cases = {
        f"uniform({n}, key=k)": fractions(KEY, n),
        f"uniform({n}, dtype=float32, key=k)": np.float32((bits >> np.uint64(8)) / 2**24),
        f"uniform({n}, dtype=float16, key=k)": np.float16((bits >> np.uint64(21)) / 2**11),
        f"float32(uniform({n}, dtype=bfloat16, key=k))": np.float32((bits >> np.uint64(24)) / 256),
        "uniform((3, 5), key=k).T": fractions(KEY, 15).reshape(3, 5).T,
        "uniform((), key=7)": fractions(7, 1).reshape(()),
        "uniform((0, 3), key=k)": np.zeros((0, 3)),
        f"bernoulli(0.3, {n}, key=k)": bits < int(0.3 * 2**32),
        "bernoulli(p[-1], 9, key=k)": np.ones(9, bool),
        "bernoulli(0, 9, key=k)": np.zeros(9, bool),
        "bernoulli(p, key=k)": bits < (p * 2**32).astype(np.uint64),
        f"randint(-3, 10, {n}, key=k)": (long_words(KEY, n) % np.uint64(13)).astype(np.int64) - 3,
        "randint(-2**63, 2**63 - 1, 5, key=k)": (long_words(KEY, 5) ^ np.uint64(2**63)).view("i8"),
        "randint(5, int64(p[0]), 2, key=k)": np.array([5, 5]),
        "fold_in(k, 2**40 + 5)": philox((5, 256, 1, 0), KEY)[:2] @ np.uint64([1, 2**32]),
    }
    for threads in ("1", "3"):
        results = evaluate(list(cases), ["--threads", threads], k=np.uint64(KEY), p=p)
        for (text, want), got in zip(cases.items(), results, strict=True):
            np.testing.assert_array_equal(got, want, err_msg=text, strict=True)


def test_parameters_scale_and_broadcast():
    u, v = fractions(1, 6).reshape(2, 3), fractions(1, 6, stream=2).reshape(2, 3)
    z = np.sqrt(-2 * np.log(1 - u)) * np.cos(2 * np.pi * v)
    m = np.array([1.0, 2, 4])
    single = np.float32((words(1, 3) >> np.uint64(8)) / 2**24)
    cases = {
        "normal((2, 3), m, 0.5, key=1)": m + 0.5 * z,
        "uniform((2, 3), -1, m, key=1)": -1 + (m + 1) * u,
        "uniform(3, high=float32(m), key=1)": np.float32(m) * single,
    }
    check_values(cases, m=m)
    check_gradients({"normal((2, 3), m, s, key=1)": "m s"}, m=m, s=m / 2)


def test_normal_numbers_have_the_moments_and_tails_of_a_normal():
    n = 100_000
    texts = [f"float64(normal({n}, dtype=float{bits}, key=k))" for bits in (16, 32, 64)]
    for z in evaluate(texts, k=3):
        statistics = [z, z**2 - 1, z**4 - 3, (abs(z) > 2) - 0.0455003, z[1:] * z[:-1]]
        for terms in statistics:
            assert abs(terms.mean()) < 4 * terms.std() / n**0.5


def test_categories_come_as_often_as_their_probabilities():
    n, p = 20_000, np.array([0, 0.6, 0.1, 0.3])
    texts = [
        f"categorical(broadcast_to(log(p), ({n}, 4)), key=1)",
        f"categorical(broadcast_to(float16(log(p) + 2)[:, None], (4, {n})), axis=0, key=2)",
    ]
    for drawn in evaluate(texts, p=p):
        assert drawn.shape == (n,)
        assert np.all(abs(np.bincount(drawn) / n - p) <= 4 * np.sqrt(p * (1 - p) / n))


def test_each_draw_without_a_key_gets_its_own():
    first, second, again = evaluate(["u", "uniform(8)", "u"], prelude="u = uniform(8)")
    assert np.all(first != second)
    assert np.all(first == again)


def test_mistakes_are_named():
    cases = {
        "uniform(3, key=1.5)": "the key must be an integer scalar, not float64 ()",
        "normal(3, dtype=int32, key=1)": "must be a float type, not int32",
        "normal(3, zeros((2, 3)), key=1)": "shape (2, 3) does not broadcast to (3,)",
        "bernoulli(1.5, 3, key=1)": "p must be from 0 to 1, not 1.5",
        "randint(3, 3, 2, key=1)": "no integer in [3, 3)",
        "randint(0, 2.5, 2, key=1)": "must be integers",
    }
    for program, message in cases.items():
        assert message in error(program)
