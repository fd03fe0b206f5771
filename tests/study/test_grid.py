import numpy as np
import pytest

from simstudy.core.errors import InputError
from simstudy.study.read import read_study
from simstudy.study.selection import select


def scenarios(**keys):
    return read_study({"methods": {"m": "1"}, **keys}).scenarios


@pytest.mark.parametrize(
    ("written", "levels"),
    [
        (5.0, (5,)),
        ("welch", ("welch",)),
        (range(2), (0, 1)),
        ([[1.0, 2], [3]], ((1, 2), (3,))),
        ("linspace(-0.3, 0.3, 7)", (-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3)),
        (np.arange(-0.3, 0.35, 0.1), (-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3)),
        (np.array([1e-20, 1 / 3, 1]), (1e-20, 1 / 3, 1)),
        (np.float32([0.1, 0.3]), (0.1, 0.3)),
        ("linspace(0, 1, num=4)", (0, 1 / 3, 2 / 3, 1)),
        ("range(0.1, 0.4, 0.1)", (0.1, 0.2, 0.3)),
        ("range(3, 0, -1)", (3, 2, 1)),
        ("geomspace(2, 2**5, 5)", (2, 4, 8, 16, 32)),
    ],
)
def test_levels(written, levels):
    assert repr(scenarios(grid={"a": written}).factors[0].levels) == repr(levels)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ([], "empty"),
        ("range(5, 1)", "empty"),
        ([1, 1.0], "twice"),
        ([0, "1/3"], "mix numbers"),
        ([True, 1], "mix"),
        ([None], "null"),
        ([float("nan")], "nan"),
        ("1:10", r"range\(1, 11\)"),
        ("10, 20", r"\[10, 20\]"),
        ("linspce(0, 1, 3)", "Did you mean 'linspace'"),
        ("normal()", "needs a label"),
        ("linspace(0, 1)", r"linspace\(start, stop, num\)"),
        ("linspace(0, n, 2)", "not n"),
        ("linspace(0, 1, 2.5)", "whole"),
        ("range(9**9**9**9)", "finite"),
        ("range(1e12)", "limit"),
        (range(10**30), "limit"),
        ("geomspace(0, 1, 3)", "sign"),
    ],
)
def test_bad_levels(written, message):
    with pytest.raises(InputError, match=f"^grid.a: .*{message}"):
        scenarios(grid={"a": written})


def test_order_is_as_written_with_the_last_factor_fastest():
    design = scenarios(cases=[{"a": 1, "b": "x"}, {"b": "y", "a": 1}], grid={"c": [4, 3]})
    rows = [tuple(design.levels(row).values()) for row in range(len(design))]
    assert rows == [(1, "x", 4), (1, "x", 3), (1, "y", 4), (1, "y", 3)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cases": [{"a": 1, "b": 1}, {"a": 2}]}, "cases.b: row 2 lacks"),
        ({"cases": [{"a": 1}, {"a": 1.0}]}, "row 2 repeats row 1"),
        ({"cases": []}, "empty"),
        ({"cases": [{"a": 1}], "grid": {"a": 1}}, "already defined"),
        ({"grid": dict.fromkeys("abc", "range(1000)")}, "1,000,000,000 scenarios"),
        ({"grid": {"a": 1}, "where": "a > 1"}, "empty"),
        ({"grid": {"a": ["heavy"]}, "where": "'haevy' != a"}, "Did you mean 'heavy'"),
        ({"grid": {"size": 1}, "where": "sise > 0"}, "Did you mean 'size'"),
    ],
)
def test_bad_designs(keys, message):
    with pytest.raises(InputError, match=message):
        scenarios(**keys)


def test_the_largest_grid():
    design = scenarios(grid=dict.fromkeys("ab", "range(1000)"), where="a < b")
    assert len(design) == 1000 * 999 // 2


@pytest.mark.parametrize(
    ("levels", "condition", "selected"),
    [
        ([1, 2], "a > 1", [False, True]),
        ([1, 2], "True", [True, True]),
        ([True, False], "not a", [False, True]),
        (["z", "b"], "a == 'z'", [True, False]),
        ({"z": "normal()", "b": "t(3)"}, "a != 'z'", [False, True]),
        ({"small": 0.2, "big": 0.8}, "a > 0.5", [False, True]),
        ({"small": 0.2, "big": 0.8}, "a == 'small'", [True, False]),
        ([[1, 2], [1, 2, 3]], "length(a) == 3", [False, True]),
    ],
)
def test_select(levels, condition, selected):
    assert select(scenarios(grid={"a": levels}), condition).tolist() == selected
