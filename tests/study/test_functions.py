"""`functions`, `require`, `steps`, and methods that read other methods."""

import hashlib
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import simstudy
from simstudy.core.errors import InputError
from simstudy.engine.prepare import prepare
from simstudy.engine.spans import Span

BASE = {"replicates": 40, "data": {"x": "draw(normal(), 6)"}, "measures": ["mean"]}
TRIALS = yaml.safe_load("""
name: trials
replicates: 60
grid: {least: [1, 3]}
functions:
  published(effect, bar=0):
    d: draw(normal(effect))
    require: d > bar
    value: {d: d}
data:
  y: draw(bernoulli(0.3), 8)
  trials: "[published(0.2) for i in range(sum(y))]"
require: sum(y) >= least
steps:
  test: t_test(trials.d)
methods:
  pooled: otherwise(test, z_test(trials.d, sd=1))
  count: sum(y)
  gap: methods.pooled.estimate - methods["count"].estimate
""")


def values(study, rows=40, first=0):
    """Each method's estimates in the first scenario, or its error where it failed."""
    with prepare(BASE | study) as prepared:
        methods = prepared.design.methods_in(0)
        scope = prepared.worker.scope(Span(np.array([0]), methods, first, first + rows, 1))
        outputs = {method: prepared.worker.outputs(scope, method)[""] for method in methods}
    return {
        method: [
            output.faults.errors[row] if output.faults.failed[row] else estimate
            for row, estimate in enumerate(output.fields["estimate"])
        ]
        for method, output in outputs.items()
    }


@pytest.mark.parametrize(
    ("functions", "call", "written_out"),
    [
        ({"f(a, b=2)": "a * b + mean(x)"}, "f(3) + f(b=1, a=x[0])", "6 + 2 * mean(x) + x[0]"),
        ({"f(x)": "mean(x)", "g(v)": "f(v) + mean(x)"}, "g(2 * x)", "3 * mean(x)"),
        ({"f()": {"value": "b", "b": "a + 1", "a": "x[0]"}}, "f()", "x[0] + 1"),
        ({"f(i)": "x[i]"}, "sum(f(5 - i) * i for i in range(3))", "x[4] + 2 * x[3]"),
        ({"f(v)": "v - v"}, "f(draw(normal()))", "0 * x[0]"),
        ({"f(v)": "sd([v for i in range(3)])"}, "1 + f(draw(normal()))", "1 + 0 * x[0]"),
        ({"mean(v)": "max(v)", "first(v)": "v[0]"}, "mean(x) + first(x)", "max(x) + x[0]"),
        ({"top(v)": "max(v)"}, "per_group(top, x, arange(6) % 2)[0]", "max(x[::2])"),
        (
            {"slope(formula, term)": "ols(formula)[term].estimate"},
            'slope("x ~ t", "t")',
            'ols("x ~ t")["t"].estimate',
        ),
        (
            {"se(v)": {"w": "v * 2", "value": "jackknife(mean(w), rows=[v]).se"}},
            "se(x + 1)",
            "2 * sd(x) / sqrt(6)",
        ),
        ({"f(v)": {"m": "mean(v)", "value": "m"}}, "jackknife(f(x + 1)).se", "sd(x) / sqrt(6)"),
        ({"f(v)": "bootstrap(mean(v), resamples=99)"}, "length(f(x).resampled)", "99 + 0 * x[0]"),
    ],
)
def test_a_call_is_its_body_written_out(functions, call, written_out):
    methods = {"call": call, "written_out": written_out}
    found = values({"functions": functions, "methods": methods, "parameters": {"t": "arange(6)"}})
    np.testing.assert_allclose(found["call"], found["written_out"], atol=1e-12)


def test_a_function_of_constants_is_computed_once():
    study = {"functions": {"f(n)": "mean(arange(n))"}, "methods": {"m": "f(5000000) + x[0]"}}
    assert len(values(study, rows=5000)["m"]) == 5000  # for each row it would take 200 GB


def hashed(text):
    return np.frombuffer(hashlib.blake2b(text.encode(), digest_size=16).digest(), "<u8")


def normal_at(key, replicate):
    bits = np.random.SFC64()
    words = np.random.Philox(key=key, counter=replicate).random_raw(4)
    bits.state = bits.state | {"state": {"state": words}}
    return np.random.Generator(bits).standard_normal()


def first_above(bar, address, series, replicate):
    key = hashed(f"simstudy stream 1\nseed=0\n{address}")
    attempts = (normal_at(key + np.uint64(a) * hashed(series), replicate) for a in range(999))
    return next(value for value in attempts if value > bar)


def test_calls_and_attempts_have_the_documented_streams():
    found = values(
        {
            "functions": {"f(bar)": {"d": "draw(normal())", "require": "d > bar", "value": "d"}},
            "data": {"z": "draw(normal())"},
            "require": "z > 1.5",
            "methods": {"z": "z"},
        }
    )
    assert found["z"] == [first_above(1.5, "data.z\ndraw 0", "attempt 0", r) for r in range(40)]
    functions = {"f(bar)": {"d": "draw(normal())", "require": "d > bar", "value": "d"}}
    found = values({"functions": functions, "methods": {"m": "0 * f(0) + f(1)"}})
    address = "methods.m\ncall f 1\nd\ndraw 0"
    assert found["m"] == [first_above(1, address, "attempt 1", r) for r in range(40)]


def test_an_argument_is_not_drawn_again():
    functions = {"f(v)": {"d": "draw(normal())", "require": "d > 1", "value": "v"}}
    with_require = values({"functions": functions, "methods": {"m": "f(draw(normal()))"}})
    assert with_require == values({"methods": {"m": "draw(normal())"}})


def test_batches_change_no_bit():
    whole = values(TRIALS, 12)
    for first in (0, 5, 11):
        assert values(TRIALS, 1, first) == {m: [own[first]] for m, own in whole.items()}


def test_a_condition_that_fails_or_is_missing_is_a_failure():
    data = {"z": "draw(normal())"}
    plain = np.array(values({"data": data, "methods": {"m": "z"}})["m"])
    found = values({"data": data, "require": "log(z) < 9", "methods": {"m": "z"}})["m"]
    assert found == [z if z > 0 else "require log(z) < 9: the condition is missing" for z in plain]
    guarded = values({"data": data, "require": ["z > 0", "log(z) < 9"], "methods": {"m": "z"}})
    assert min(guarded["m"]) > 0


def test_a_condition_may_hold_a_comma_without_quotes():
    study = yaml.safe_load("{require: [max(mean(x), 0) > 0, mean(x) < 1], methods: {m: mean(x)}}")
    assert all(0 < mean < 1 for mean in values(study)["m"])


def test_a_failure_in_a_function_names_its_step_and_its_call():
    functions = {"f(v)": {"test": "t_test(v)", "value": "test.estimate"}}
    errors = values({"functions": functions, "methods": {"m": "f(x[x > 0])"}})["m"]
    assert (
        "functions.f.test, in the call f(x[x > 0]) of methods.m: not enough observations" in errors
    )


def test_shares_agree_with_theory(run_study):
    run = run_study(TRIALS, "replicates=20000")
    shares = run.shares.set_index(["of", "least"]).share
    for least in (1, 3):
        assert shares["data", least] == pytest.approx(stats.binom.cdf(least - 1, 8, 0.3), abs=0.01)
        assert shares["published()", least] == pytest.approx(stats.norm.cdf(-0.2), abs=0.01)
    alone = stats.binom.pmf(1, 8, 0.3) / stats.binom.sf(0, 8, 0.3)
    assert shares["pooled", 1] == shares["gap", 1] == pytest.approx(alone, abs=0.01)
    assert shares["pooled", 3] == 0


def test_methods_that_call_a_function_differently_each_have_their_share(run_study):
    above = {"z": "draw(normal())", "require": "z > least", "value": "z"}
    methods = {"a": "low", "b": "above(1)", "c": "2 * low"}
    study = {"functions": {"above(least)": above}, "data": {"low": "above(0)"}, "methods": methods}
    shares = run_study(study, "replicates=20000").shares.set_index("of").share.to_dict()
    expected = {"above() in a, c": 0.5, "above() in b": stats.norm.cdf(1)}
    assert shares == pytest.approx(expected, abs=0.01)


def test_shares_survive_reuse_and_merge(run_study, cli, write, tmp_path):
    expected = run_study(TRIALS).shares
    write("trials.yaml", yaml.safe_dump(TRIALS, sort_keys=False))
    cli("run", "trials.yaml", "replicates=25")
    result = cli("run", "trials.yaml")
    assert "Reused 150 results" in result.stderr
    assert re.search(r"data rejected +published\(\) rejected +pooled fell back", result.stdout)
    pd.testing.assert_frame_equal(simstudy.load("trials").shares, expected)
    shards = [simstudy.run(TRIALS, out="shards", shard=f"{i}/2").folder for i in (1, 2)]
    assert cli("merge", *shards, "--out", "merged").exit_code == 0
    pd.testing.assert_frame_equal(simstudy.load("trials", out="merged").shares, expected)
    assert "rejected draws=" in cli("replay", "trials", "--where", "least == 3").stdout
    assert "pooled fell back" in simstudy.load("trials").report().read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "reused"),
    [
        ("d > bar", "d > bar + 0.1", "count"),
        ("bar=0", "bar=0.1", "count"),
        ("t_test(trials.d)", "t_test(trials.d, mu=1)", "count"),
        ("count: sum(y)", "count: sum(y) + 1", "pooled"),
        ("sum(y) >= least", "sum(y) > least", None),
        ("d > bar", "(d>bar)", "count, gap, pooled"),
    ],
)
def test_reuse_follows_functions_steps_methods_and_conditions(cli, write, old, new, reused):
    text = yaml.safe_dump(TRIALS)
    cli("run", write("trials.yaml", text))
    said = cli("run", write("trials.yaml", text.replace(old, new))).stderr
    assert old in text
    assert re.findall(r"results of (.*) from", said) == ([reused] if reused else [])


def test_an_exact_study_is_renormalised(run_study):
    run = run_study(
        {
            "exact": True,
            "functions": {"count(p)": "draw(binomial(5, p))"},
            "data": {"k": "count(0.3)"},
            "require": "k >= 2",
            "methods": {"k": "otherwise(k if k < 5 else nan, sum(i for i in range(k)))"},
            "measures": ["mean"],
        }
    )
    chances = stats.binom.pmf([2, 3, 4, 5], 5, 0.3)
    assert run.summary.value.item() == pytest.approx(chances @ [2, 3, 4, 10] / chances.sum())
    assert list(run.shares.share) == pytest.approx([1 - chances.sum(), chances[3] / chances.sum()])


def test_a_step_that_draws_leaves_the_data_alone():
    study = {"grid": {"folds": [2]}, "methods": {"m": "x[0]"}}
    assert values(study | {"steps": {"fold": "draw(integers(0, folds), 6)"}}) == values(study)


RANDOM_ANALYSIS = "mean(x) + 0 * draw(normal())"


def test_a_method_that_draws_follows_the_resamples(run_study):
    methods = {
        "random": RANDOM_ANALYSIS,
        "gap": "bootstrap(methods.random - mean(x), resamples=20).se",
    }
    run = run_study({"replicates": 5, "data": {"x": "draw(normal(), 9)"}, "methods": methods})
    assert run.replicates().query("method == 'gap'").estimate.tolist() == [0] * 5


@pytest.mark.parametrize(
    ("section", "text"),
    [("steps", RANDOM_ANALYSIS), ("data", f"{RANDOM_ANALYSIS} + 0 * jackknife(mean(x)).se")],
)
def test_analysis_that_draws_is_not_silently_held_in_resamples(run_study, section, text):
    def gaps(twice, options=""):
        study = {
            "replicates": 5,
            "functions": {"again()": RANDOM_ANALYSIS},
            "data": {"x": "draw(normal(), 9)"},
            "methods": {"gap": f"bootstrap({twice} - 2 * mean(x), resamples=20{options}).se"},
        }
        study[section] = study.get(section, {}) | {"random": text, "twice": "2 * random"}
        return run_study(study).replicates().estimate

    with pytest.raises(InputError, match=r"random draws, so it would not change with x"):
        gaps("twice")
    assert (gaps("twice", ", fixed=[random]") > 0).all()
    assert (gaps("2 * again()") == 0).all()


def test_an_argument_that_draws_is_not_silently_held_in_resamples(run_study):
    study = {
        "functions": {"error(half)": "jackknife(half - mean(x), rows=[x]).se"},
        "data": {"x": "draw(normal(), 10)"},
        "methods": {"m": "error(mean(sample(x, 5)))"},
    }
    with pytest.raises(InputError, match="half draws, so it would not change with x"):
        run_study(study)


def test_a_step_that_draws_is_not_silently_held_in_imputations(run_study):
    study = {
        "data": {"z": "draw(normal(), 20)", "x": "where(z > 1, nan, draw(normal(z)))"},
        "steps": {"random": "mean(x[not isnan(x)]) + draw(normal())"},
        "methods": {"m": "multiple_imputation(t_test(x - random), [x], [z])"},
    }
    with pytest.raises(InputError, match="random draws, so it would not change with x"):
        run_study(study)


def test_the_users_names_win():
    data = {"methods": '{"m": 2}', "first": "3", "root": "4", "range": "5"}
    found = values({"data": data, "methods": {"m": "methods.m + first + root + range"}}, rows=1)
    assert found == {"m": [14]}


def test_a_simulated_truth_that_varies_is_named_with_its_remedy(cli, write):
    study = BASE | {
        "grid": {"n": [5, 6]},
        "parameters": {"everyone": "draw(normal(), 100)"},
        "data": {"x": "draw(normal(), n)"},
        "truth": "mean(everyone)",
        "methods": {"m": "mean(x)"},
    }
    path = write("s.yaml", yaml.safe_dump(study))
    assert "add `share_draws: [everyone]`" in cli("run", path).stderr
    assert "share_draws" not in cli("run", path, "share_draws=[everyone]").stderr
    before, after = (simstudy.load(name).replicates() for name in ("s~1", "s"))
    assert (before.truth.nunique(), after.truth.nunique()) == (2, 1)
    assert before.estimate.equals(after.estimate)


def test_a_factor_that_redraws_reported_scenarios_is_named_with_its_remedy(cli, write):
    study = BASE | {"data": {"x": "draw(normal(sd=s), 5)"}, "methods": {"m": "mean(x)"}}
    cli("run", write("s.yaml", yaml.safe_dump(study | {"parameters": {"s": 1}})))
    reported = simstudy.load("s").summary.value.item()
    path = write("s.yaml", yaml.safe_dump(study | {"grid": {"s": [1, 2]}}))
    assert "add `share_draws: [s]`" in cli("run", path).stderr
    assert "share_draws" not in cli("run", path, "share_draws=[s]").stderr
    assert simstudy.load("s").summary.value[0] == reported


def test_analyze_takes_functions_and_shows_each_element():
    data, lets = pd.DataFrame({"y": [1.0, 2, 6]}), {"look(m)": "t_test(y[:m])"}
    found = simstudy.analyze(data, "[look(m) for m in [2, 3]]", let=lets)
    assert list(found.table.estimate) == [1.5, 3]


def test_a_picture_of_data_reads_lists_functions_and_methods(run_study):
    run = run_study(TRIALS, "grid.least=3")
    for x in ("trials.d", "published(0).d", "methods.gap"):
        assert run.plot("sample", x=x).axes


DOUBLING = {"f0(v)": "v"} | {f"f{i + 1}(v)": f"f{i}(v) + f{i}(v)" for i in range(20)}
CHAIN = {"f0(v)": "v"} | {f"f{i + 1}(v)": f"f{i}(v)" for i in range(300)}


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"functions": {"f(v)": "f(v - 1)"}}, "functions.f: a function cannot call itself"),
        ({"functions": {"f(v)": "g(v)", "g(v)": "f(v)"}}, "f calls g calls f"),
        (
            {"functions": {"f(v, w)": "v"}},
            "missing a required argument: 'w'. It is called as f(v, w)",
        ),
        ({"functions": {"f()": "1"}}, "f(1): too many positional arguments"),
        ({"functions": {"f(v)": "1", "f(v, w)": "2"}}, "f(v) has that name already"),
        ({"functions": {"f": "1"}}, "functions.f: a function is written with its name and"),
        ({"functions": {"f(v, v)": "1"}}, "distinct parameters"),
        ({"functions": {"f(v)": {"w": "v"}}}, "needs its answer under `value`"),
        ({"functions": {"f(v)": {"v": "2", "value": "v"}}}, "'v' is a parameter already"),
        ({"functions": {"f(v)": {"w": "w", "value": "w"}}}, "it depends on itself"),
        (
            {"functions": {"f(v)": "w"}},
            "functions.f, in the call f(1) of methods.m: unknown variable",
        ),
        (
            {"functions": {"f(v)": {"d": "draw(normal(sd=-v))", "value": "d"}}},
            "functions.f.d, in the call f(1) of methods.m: normal: sd must be",
        ),
        (
            {"functions": {"f(v)": {"require": "x[0] > 0", "value": "v"}}},
            "reads no step that draws",
        ),
        (
            {"functions": {"f(v)": {"d": "draw(normal())", "require": "d > 9", "value": "d"}}},
            "functions.f.require, in the call f(1) of methods.m: it held in none of 10,000",
        ),
        ({"functions": DOUBLING | {"f(v)": "f20(v)"}}, "more than 1,000 calls"),
        ({"functions": CHAIN | {"f(v)": "f300(v)"}}, "nested more than 50 deep"),
        (
            {"functions": {"f(v)": "draw(normal())"}, "methods": {"m": "mean(x + f(1))"}},
            "a draw without a size gives one value",
        ),
        ({"methods": {"m": 'ols("x ~ f(x)")'}}, "a formula cannot call f"),
        ({"require": "x[0] > 9"}, "require x[0] > 9: it held in none of 10,000 attempts"),
        ({"require": "x > 0"}, "must be true or false, not a vector. Use all"),
        ({"require": "1 > 2"}, "reads nothing that is drawn"),
        ({"require": "s > 0", "steps": {"s": "x[0]"}}, "require cannot read steps.s"),
        ({"require": "methods.m > 0"}, "require cannot read methods.m"),
        ({"data": {"x": "s"}, "steps": {"s": "1"}}, "data.x: data cannot read steps.s"),
        ({"steps": {"x": "1"}}, "'x' is already defined in data"),
        ({"methods": {"m": "methods.m"}}, "it depends on itself"),
        ({"methods": {"m": "methods.other"}}, "unknown method 'other'"),
        (
            {
                "grid": {"n": [1, 2]},
                "methods": {"a": {"value": "1", "where": "n > 1"}, "m": "methods.a"},
            },
            "methods.m: it reads methods.a, whose `where` leaves it out where n=1",
        ),
        (
            {"exact": True, "data": {"x": "[draw(bernoulli(0.5)) for i in range(2)]"}},
            "an exact study cannot draw in a list",
        ),
        (
            {"exact": True, "data": {"x": "draw(bernoulli(0.5))"}, "require": "x > 1"},
            "it holds in no outcome",
        ),
    ],
)
def test_mistakes(study, message):
    sound = {"functions": {"f(v)": "v"}, "methods": {"m": "f(1)"}}
    with pytest.raises(InputError, match=re.escape(message)):
        values(sound | study)


def test_a_truth_that_the_users_code_simulates_gets_the_advice_too(cli, write):
    write("own.py", "import random\ndef simulated(): return random.random()")
    study = {
        "python": "own.py",
        "replicates": 2,
        "grid": {"n": [2, 3]},
        "parameters": {"theta": "simulated()"},
        "data": {"x": "draw(normal(theta), n)"},
        "truth": "theta",
        "methods": {"m": "mean(x)"},
    }
    assert "add `share_draws: [theta]`" in cli("run", write("s.yaml", yaml.dump(study))).stderr
