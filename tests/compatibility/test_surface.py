import pytest
from surface import breaks, current, recorded


def test_all_that_was_recorded_still_works():
    assert {"text sum", "option train --lr VALUE", "python Trainer.train"} <= recorded().keys()
    assert not list(breaks(recorded(), current()))


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("x, axis=0", "x, axis=0, more=1, *, key=None", True),
        ("x, axis", "x, axis=0", True),
        ("x, *, a=1, b=2", "x, *, b=2, a=1", True),
        ("x, axis=0", "x, axis=1", False),
        ("x, axis=0", "x, axis", False),
        ("x, axis=0", "x, dim=0", False),
        ("x, axis=0", "x", False),
        ("x, axis=0", "x, more=1, axis=0", False),
        ("x, axis=0", "x, *, axis=0", False),
        ("x", "x, more", False),
        ("x", "x, /", False),
        ("x", "x, *, key", False),
        ("x, *, key=1", "x, *, key=2", False),
        ("x, *rest", "x, more=1, *rest", False),
        ("x, **options", "x", False),
    ],
)
def test_what_counts_as_growth(old, new, is_kept):
    assert (not list(breaks({"f": old}, {"f": new, "g": ""}))) == is_kept


def test_a_name_may_not_go():
    assert list(breaks({"f": None}, {})) == ["f is gone"]
