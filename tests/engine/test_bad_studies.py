import pytest

import simstudy
from simstudy import InputError

SOUND = {"grid": {"n": [5, 10]}, "data": {"x": "draw(normal(), n)"}, "methods": {"m": "mean(x)"}}


@pytest.fixture
def refusal(tmp_path):
    def message_of(**changes):
        with pytest.raises(InputError) as caught:
            simstudy.run(SOUND | changes, out=tmp_path / "out")
        assert not (tmp_path / "out").exists()
        return str(caught.value)

    return message_of


def test_every_mistake_is_reported_at_once(refusal):
    message = refusal(
        replicats=10,
        grid={"n": [5, 7.5], "sd": [1, -2]},
        data={"x": "draw(normal(sd=sd), 5)", "y": "draw(normal(), n)", "a": "b", "b": "a"},
        methods={"one": "meen(x)", "two": "t_test(x, yy)", "three": "t_test(x, y, pared=True)"},
        measures=["bais"],
    )
    for expected in (
        "'replicates'",
        "data.x: normal: sd must be",
        "not -2 (where n=5, sd=-2)",
        "data.y: draw: n must be a whole number",
        "depends on itself",
        "methods.one: unknown function 'meen'. Did you mean 'mean'?",
        "methods.two: unknown variable 'yy'",
        "Did you mean 'paired'?",
        "Did you mean 'bias'?",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"methods": {"m": "x"}}, "a method must give a number"),
        ({"measures": ["bias"]}, "truth: it is needed for bias"),
        ({"measures": ["rejection"]}, "rejection needs p_value, but the methods give estimate"),
        ({"truth": "x"}, "the truth must be a number"),
        ({"truth": "draw(normal())"}, "the truth cannot draw"),
        ({"parameters": {"p": "mean(x)"}}, "Move this line to data"),
        ({"methods": {"m": "mean(x + draw(normal(), 5))"}}, "do not match (where n=10)"),
        ({"methods": {"m": {"value": "mean(x)", "where": "n > 99"}}}, "no method's `where` holds"),
        ({"methods": {"m": "t_test(0 * x)"}}, "pilot replicates: the data are essentially"),
        ({"methods": {"m": "mean(x) * nan"}}, "pilot replicates: the result is missing"),
        ({"methods": {"m": '{"a": 1, "be": 2}'}, "truth": {"a": 1, "bee": 2}}, "mean 'be'?"),
        ({"grid": {"n": [5], "kind": ["heavy"]}, "truth": 'kind == "hevy"'}, "mean 'heavy'?"),
        ({"grid": {"n": [5, 10**10]}}, "past the limit"),
    ],
)
def test_mistakes_that_show_only_in_evaluation(refusal, changes, expected):
    assert expected in refusal(**changes)


def test_one_bad_scenario_among_thousands_is_found(refusal):
    grid = {"sd": "linspace(5, -0.001, 3000)"}
    assert "sd=-0.001" in refusal(grid=grid, data={"x": "draw(normal(sd=sd), 3)"})


def test_a_line_need_only_hold_where_its_method_runs(run_study):
    data = SOUND["data"] | {"tenth": "x[9]"}
    methods = {"m": {"value": "tenth", "where": "n == 10"}}
    assert set(run_study(SOUND | {"data": data, "methods": methods}).summary.n) == {10}


def test_a_method_that_mostly_fails_still_runs(run_study):
    summary = run_study(SOUND | {"methods": {"m": "x[0] if x[0] > 1.8 else nan"}}).summary
    assert (summary.failed > 900).all()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return x.men()", "line 4, in mine\n    return x.men()"),
        ("np.random.seed(1); return np.random.normal()", "seed"),
        ("return random.SystemRandom().random()", "gave different answers"),
        ("calls.append(1); return len(calls)", "mine.calls keeps something between calls"),
    ],
)
def test_the_pilot_stops_unsound_python(refusal, write, body, expected):
    code = write("mine.py", f"import random, numpy as np\ncalls = []\ndef mine(x):\n    {body}\n")
    assert expected in refusal(python=str(code), methods={"m": "mine(x)"})


def test_a_level_that_an_override_drops_may_still_be_named(run_study):
    study = {"grid": {"kind": ["a", "b"]}, "methods": {"m": '1 if kind == "a" else 2'}}
    assert set(run_study(study, "grid.kind=b").replicates().estimate) == {2}
