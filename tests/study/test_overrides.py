import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.errors import InputError, Problems
from simstudy.study.model import Method
from simstudy.study.override_syntax import expand_sweeps, parse_value
from simstudy.study.read import read_study
from simstudy.study.selection import select

BASE = {
    "grid": {"n": [5], "noise": {"normal": "normal()", "heavy": "t(3)", "0.10": "t(9)"}},
    "cases": [{"k": 1}],
    "parameters": {"s": 1},
    "methods": {"a": "mean(x)", "v1.2": "median(x)"},
}


@pytest.mark.parametrize(
    ("override", "levels"),
    [
        ("grid.n=10", (10,)),
        ("grid.n=10,20", (10, 20)),
        ("grid.n=[10, 2e1]", (10, 20)),
        ("grid.n=choice(1,2)", (1, 2)),
        ("grid.n=range(10,40,10)", (10, 20, 30)),
        ("grid.n=[1,2],[3]", ((1, 2), (3,))),
        ("grid.n={a:normal(0, 2),b: 1}", ("a", "b")),
        ("grid.noise=heavy", ("heavy",)),
        ("grid.noise=0.10,normal", ("0.10", "normal")),
        ("grid.noise=glob(*,exclude=0*)", ("heavy", "normal")),
        ("grid.n=sort(3,1,2)", (1, 2, 3)),
        ("+grid.noise={wide: t(1)}", ("normal", "heavy", "0.10", "wide")),
        ("grid.noise=[heavy]", ("heavy",)),
        ("grid.noise=[1,2]", (1, 2)),
        ("~grid.noise.0.10", ("normal", "heavy")),
        ("+grid.noise.wide=normal(0, 9)", ("normal", "heavy", "0.10", "wide")),
    ],
)
def test_factors(override, levels):
    factors = read_study(BASE, [override]).scenarios.factors
    assert factors["noise" in override].levels == levels


@pytest.mark.parametrize(
    ("override", "name", "method"),
    [
        ("methods.a=t_test(x, y, mu=1)", "a", Method("t_test(x, y, mu=1)")),
        ("methods.a=sort(x)", "a", Method("sort(x)")),
        ("methods.a='f(\",\")'", "a", Method('f(",")')),
        ("methods.a=[1, 2] @ [3, 4]", "a", Method("[1, 2] @ [3, 4]")),
        ("methods.v1.2.where=n == 5", "v1.2", Method("median(x)", where="n == 5")),
        ("+methods.b={value: f(x, y), truth: 1}", "b", Method("f(x, y)", "1")),
        ("methods.a=interval(x, 0.9)", "a", Method("interval(x, 0.9)")),
        ('+methods={first: "x[0]"}', "a", Method("mean(x)")),
        ("++methods.a=1", "a", Method("1")),
        ("~methods.a", "a", None),
    ],
)
def test_methods(override, name, method):
    assert read_study(BASE, [override]).methods.get(name) == method


def test_documented_keys_need_no_plus():
    overrides = ["measures=[bias,quantile(0.5)]", "description=Welch's test", 'parameters.s=["a"]']
    study = read_study(BASE, overrides)
    assert study.measures == ("bias", "quantile(0.5)")
    assert (study.description, study.parameters["s"]) == ("Welch's test", '["a"]')


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed", "key=value"),
        ("seed=", "no value"),
        ("seed=1,2", "Add -m"),
        ("settings=quick,publication", "Add -m"),
        ("+sed=1", "Did you mean 'seed'"),
        ("setings=quick", "Did you mean 'settings'"),
        ("n=10", "Did you mean 'grid.n'"),
        ("grid.nn=1", r"\+grid.nn="),
        ("methods={b: 1}", r"\+methods.b="),
        ("grid.n=1,2,", "comma"),
        ("grid.n=interval(0,1)", "no list of values"),
        ("grid.n=shuffle(1,2)", "Remove shuffle"),
        ("+grid.noise=heavy", "exists already"),
        ("grid.k=2", "in `cases`"),
        ("grid.noise=haevy", "Did you mean 'heavy'"),
        ("+methods.a=1", "exists already"),
        ("~methods.z", "nothing to remove"),
        ("grid.n.0=1", "not a mapping"),
        ("truth=${oc.env:HOME}", "resolvers"),
        pytest.param("truth=" + "[" * 500 + "]" * 500, "nesting", id="deep"),
    ],
)
def test_mistakes(override, message):
    with pytest.raises(InputError, match=message):
        read_study(BASE, [override])


def test_a_condition_may_name_a_level_that_was_dropped():
    config = BASE | {"methods": {"a": {"value": 1, "where": 'noise == "normal"'}}}
    study = read_study(read_study(config, ["grid.noise=heavy"]).config)
    assert study.scenarios.describe(0) == "n=5, noise=heavy, k=1"
    assert select(study.scenarios, study.methods["a"].where).tolist() == [False]


def test_sweeps():
    assert expand_sweeps(["seed=range(2)", "grid.n=1,2", "+data.x=f(a, b),g(a)", "~truth"]) == [
        [f"seed={seed}", "grid.n=1,2", f"+data.x={x}", "~truth"]
        for seed in (0, 1)
        for x in ("f(a, b)", "g(a)")
    ]
    with pytest.raises(InputError, match="10,000"):
        expand_sweeps(["seed=range(1000)", "replicates=range(1, 1000)"])


WORDS = st.text("ab ,:[]{}()'", max_size=5)
VALUES = st.recursive(
    st.integers() | st.booleans() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(VALUES)
def test_values_agree_with_json(value):
    assert parse_value(json.dumps(value)) == value


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["grid", "grid.n", "grid.noise", "cases", "methods.a", "seed", "reference"]),
    st.text("a1.,:[]{}()' ", min_size=1, max_size=10),
)
def test_no_value_but_an_unreadable_table_stops_the_reading(key, text):
    try:
        study = read_study(BASE, [f"{key}={text}"], Problems())
    except InputError as error:
        if not str(error).startswith("cases: there is no file"):
            raise
    else:
        assert study.parameters == {"s": "1"}


@pytest.mark.parametrize("levels", [[0.5, 1], "linspace(0, 1, 3)"])
def test_the_users_code_gets_floats_though_an_override_leaves_whole_levels(levels, write):
    code = str(write("own.py", "def f(share): return share"))
    study = {"python": code, "grid": {"share": levels}, "methods": {"m": "f(share)"}}
    narrowed = read_study(study, ["grid.share=1.0"])
    for scenarios in (narrowed.scenarios, read_study(narrowed.config).scenarios):
        assert (len(scenarios), scenarios.levels(0)) == (1, {"share": 1})
        assert scenarios.factors[0].fractional
