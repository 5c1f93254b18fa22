import json

import numpy as np
from harness import attempt, check_gradients, check_values, error

RANDOM = np.random.default_rng(0)


def cases_for(problems, dtype=np.float64):
    """Each problem is the subscripts, and then a shape for each operand."""
    cases, arrays = {}, {}
    for subscripts, *shapes in problems:
        operands = [(4 * RANDOM.standard_normal(shape)).astype(dtype) for shape in shapes]
        names = [f"x{len(arrays) + i}" for i in range(len(shapes))]
        arrays |= dict(zip(names, operands, strict=True))
        cases[f'einsum("{subscripts}", {", ".join(names)})'] = np.einsum(subscripts, *operands)
    return cases, arrays


NOTATION = [
    ("ij", (2, 3)),
    ("ba", (2, 3)),
    ("aB", (2, 3)),
    ("ii", (3, 3)),
    ("iji->ij", (3, 2, 3)),
    ("iii->i", (3, 3, 3)),
    ("...ii->...i", (2, 3, 3)),
    ("i...", (2, 3, 4)),
    (" i j , j k -> k i ", (2, 3), (3, 4)),
    ("i,j", (2,), (3,)),
    (",ij", (), (2, 3)),
    ("...ij,...jk", (5, 1, 2, 3), (4, 3, 2)),
    ("ij,jk", (2, 1), (3, 4)),
    ("bhqd,bkhd->bhqk", (2, 3, 4, 5), (2, 6, 3, 5)),
    ("akb,lkn->nba", (2, 3, 4), (2, 3, 5)),
    ("ij,jk,kl,li", (2, 3), (3, 4), (4, 5), (5, 2)),
    ("ij,jk", (2, 0), (0, 3)),
    ("abcdefgh,hz->abcdefgz", (2,) * 8, (2, 3)),
    ("abcdefgh,abcdefg->abcdefh", (2,) * 8, (2,) * 7),
    ("abcdefgh,abcdefh->abcdefg", (2,) * 8, (2,) * 7),
]


def test_the_notation_is_numpys():
    cases, arrays = cases_for(NOTATION)
    cases['einsum("i,i", [1, 2], [3, 4])'] = np.int64(11)
    check_values(cases, **arrays)


def test_random_subscripts():
    extents, problems = dict(zip("abcdef", (2, 3, 4, 2, 1, 5), strict=True)), []
    for _ in range(40):
        terms = [
            RANDOM.choice(list(extents), RANDOM.integers(5)) for _ in range(RANDOM.integers(1, 5))
        ]
        used = RANDOM.permutation(sorted({letter for term in terms for letter in term}))
        output = "".join(used[: RANDOM.integers(len(used) + 1)])
        shapes = [[extents[letter] for letter in term] for term in terms]
        problems.append((",".join(map("".join, terms)) + "->" + output, *shapes))
    cases, arrays = cases_for(problems, np.int64)
    check_values(cases, **arrays)


def test_dtypes_are_kept():
    for dtype in (bool, np.int8, np.float32):
        cases, arrays = cases_for([("ij->i", (2, 99)), ("ij,jk,k", (2, 9), (9, 4), (4,))], dtype)
        check_values(cases, **arrays)
    x = np.full(4096, 1, np.float16)
    check_values({'einsum("i,i,", x, x, 0.5)': np.float16(2048)}, x=x)


def test_gradients():
    a, b = RANDOM.standard_normal((3, 2, 3)) / 2, RANDOM.standard_normal((2, 4)) / 2
    texts = ['einsum("iji,jk->ki", a, b)', 'einsum("ajb,jk,lk->l", a, b, b)']
    check_gradients(dict.fromkeys(texts, "a b"), a=a, b=b)


def workspace(program, **arrays):
    done, _ = attempt(program, arrays, ["--json", "--no-fusion"])
    return json.loads(done.stdout)["workspace_bytes"]


def test_nothing_large_is_copied_or_made_on_the_way():
    x, w, v = np.ones((20, 30, 200)), np.ones((30, 2)), np.ones(3000)
    by_hand = workspace("x.mT @ w", x=x, w=w)
    assert workspace('einsum("akb,kn->abn", x, w)', x=x, w=w) == by_hand
    u = v[:, None] * [1, 2]
    assert (
        workspace('einsum("ik,jk,j->i", u, u, v)', u=u, v=v)
        <= workspace("u @ (v @ u)", u=u, v=v) + 4096
    )


def test_mistakes_are_named():
    cases = {
        '"ij,jk", x, x': "\"ij,jk\"): the axes of 'j' differ in extent; the shapes are (2, 3)",
        '"ii", x': "the axes of 'i' differ",
        '"ij,jk", x': "subscripts for 2 operands, not 1",
        '"i", x': "operand 1 has 2 axes, but its subscripts name 1",
        '"ij->k", x': "the output has 'k', which no operand has",
        '"ij->ii", x': "the output has 'i' twice",
        '"i...->i", x': "the output lacks the '...'",
        '"i1", x': "must be a letter",
        '"ab,cd,ef,gh,ij", x, x, x, x, x': "at most 8 axes",
        '"ij"': "there are no operands",
        "x, x": "'subscripts' must be text",
    }
    for arguments, message in cases.items():
        assert message in error(f"einsum({arguments})", x=np.ones((2, 3)))
