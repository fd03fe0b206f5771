import numpy as np
import pandas as pd
import pytest

import simstudy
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
        ([2, None], (2, None)),
        (["None", 2], (None, 2)),
        (["None", "holm"], ("None", "holm")),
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
        ([[1, None]], "null"),
        (["None", None], "alike"),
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
        ([None, 2, 5], "a != 2", [True, False, True]),
        ([None, 2, 5], "a == None or a > 2", [True, False, True]),
        ([None, "l1"], "a == 'l1'", [False, True]),
        ({"full": None, "two": 2}, "a == None", [True, False]),
        ({"full": "None", "z": "normal()"}, "a == 'full'", [True, False]),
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


RECEIVED = """
    def received(value):
        return {"none": value is None, "float": isinstance(value, float)}
"""


@pytest.mark.parametrize(
    ("levels", "nones", "floats"),
    [
        ([0.5, 1.0], [0, 0], [1, 1]),
        ([2, 5, None], [0, 0, 1], [0, 0, 0]),
        ({"full": "None", "two": 2, "null": None}, [1, 0, 1], [0, 0, 0]),
    ],
)
def test_what_python_receives(levels, nones, floats, write, run_study):
    study = {"python": write("code.py", RECEIVED), "grid": {"a": levels}, "replicates": 1}
    methods = {key: f"1.0 * received(a)['{key}']" for key in ("none", "float")}
    found = run_study(study | {"methods": methods}).replicates().groupby("method")["estimate"]
    assert found.agg(list).to_dict() == {"none": nones, "float": floats}


def test_a_whole_level_is_computed_again_once_its_factor_is_fractional(write, tmp_path):
    study = {"python": write("code.py", RECEIVED), "methods": {"m": "1.0 * received(a)['float']"}}
    for levels, floats in ([1], [0]), ([1, 0.5], [1, 1]):
        run = simstudy.run(study | {"grid": {"a": levels}, "replicates": 1}, out=tmp_path / "out")
        assert run.replicates()["estimate"].tolist() == floats


def test_other_levels_move_no_stream(run_study):
    study = {"data": {"x": "draw(normal(0 if a == None else a))"}, "methods": {"m": "x"}}
    runs = [run_study(study | {"grid": {"a": a}, "replicates": 1}) for a in ([1], [1, 0.5, None])]
    alone, among = (run.replicates() for run in runs)
    assert alone["estimate"][0] == among["estimate"][0]
    assert among["a"].tolist() == ["1", "0.5", "None"]


def test_cases_from_a_table_are_those_written_out(write):
    rows = [
        {"n": 10, "sd": 0.5, "kind": "a", "sds": [1, 2], "paired": True, "depth": None},
        {"n": 20, "sd": 1, "kind": "b", "sds": [2, 1.5], "paired": False, "depth": 2},
    ]
    text = 'n,sd,kind,sds,paired,depth\n10,.5,a,"[1, 2]",TRUE,\n20,1,b,"[2, 1.5]",FALSE,2\n'
    for table in write("cases.csv", text), pd.DataFrame(rows):
        study = read_study({"methods": {"m": "1"}, "cases": table})
        assert repr(study.scenarios.factors) == repr(scenarios(cases=rows).factors)
        assert study.config["cases"] == rows


def test_a_missing_table_of_cases():
    with pytest.raises(InputError, match=r"^cases: there is no file .*absent\.csv"):
        scenarios(cases="absent.csv")


def test_a_bad_table_of_cases_is_the_only_mistake(run_study, write):
    table = write("cases.csv", "n\n10\nabout 20\n30\n")
    with pytest.raises(InputError, match=r"^cases: .*line 3: 'about 20'"):
        run_study({"cases": table, "methods": {"m": "n"}})
