"""Advice that names a fix works when it is followed."""

import re

import pytest

import simstudy
from simstudy.core.errors import InputError
from simstudy.language.r_hints import REWRITES
from simstudy.language.standalone import evaluate

LINES = {
    "n": "30",
    "x": "draw(normal(), n)",
    "y": "draw(normal(), n)",
    "g": "arange(n) % 3",
    "d": "draw(bernoulli(0.6), n)",
    "time": "draw(exponential(), n)",
    "trials": "4 + g",
    "successes": "draw(binomial(trials, 0.4))",
    "answer": "where(d, 'yes', 'no')",
    "fit": "ols('y ~ C(g) * d')",
}
STUDY = {"replicates": 50, "data": {"x": "draw(normal(), 10)"}, "methods": {"t": "t_test(x)"}}


def complaint(text):
    """The mistake, failure or warning that an expression meets, or else nothing."""
    try:
        faults = evaluate(text, lines=LINES).faults
    except InputError as error:
        return str(error)
    return next((own[0] for own in (faults.errors, faults.warnings) if own is not None), "")


@pytest.mark.parametrize(
    ("wrong", "advice", "mended"),
    [
        ("ols('y ~ x + x**2')", r"write (I.*)", "ols('y ~ x + {}')"),
        ("ols('y ~ -x')", r"write (I.*)", "ols('y ~ {}')"),
        ("ols('y ~ x - time')", r"write (I.*)", "ols('y ~ {}')"),
        ("ols('answer ~ x')", r"write I\(y( == .*)", 'ols("I(answer{} ~ x")'),
        ("cox('Surv(time, d) ~ x')", r"write (.*), not", "cox({})"),
        ("glm('cbind(successes, trials) ~ x')", r"write (.*), not", "glm({}, family='binomial')"),
        ("glm('successes ~ x', 'binomial')", r"write (.*)", "glm({}, family='binomial')"),
        ("wald_test(fit, 'C(g)')", r"write (.*?\))\. ", "{}"),
        ("wald_test(fit, 'C(g)')", r"add (.*) to", "wald_test(fit, ['C(g)', {}])"),
        ("wald_test(fit, 'C(g)')", r"as in (.*)", "{}"),
        (
            "ols('y ~ C(floor(time) % 2)')['Intercept']",
            r"(levels=\[0, 1)",
            "ols('y ~ C(floor(time) % 2, {}])')['Intercept']",
        ),
        ("bootstrap(cor(x, y))", r"(rows=.*?\])", "bootstrap(cor(x, y), {})"),
        ("bootstrap(sd(x) / sd(y))", r"(samples=.*?\])", "bootstrap(sd(x) / sd(y), {})"),
        ("jackknife(sum(x) / n)", r"write (.*)", "jackknife(sum(x) / n, {})"),
        (
            "permutation_test(mean(x), flip=x)",
            r"(alternative=.*?),",
            "permutation_test(mean(x), flip=x, {})",
        ),
        (
            "parametric_bootstrap(mean(x), {'x': draw(normal())})",
            r"such as (.*)",
            "parametric_bootstrap(mean(x), {{'x': draw(normal(), {})}})",
        ),
        ("ols('y ~ factor(g)')", r"Write (.*?\))", "ols('y ~ {}')"),
        ("scipy.stats.ttest_ind(x, y)", r"Write (.*)\(", "{}(x, y)"),
        ("ks.test(x, y)", r"Write (.*?\))", "{}"),
        ("ols('y ~ as.factor(g)')", r"write (.*)", "ols('y ~ {}')"),
        ("cox('Surv(time, event=d) ~ x')", r"write (.*), not", "cox({})"),
        ("sample(x, 40)", r"add (\S+)", "sample(x, 40, {})"),
        ("mean(x, na.rm=TRUE)", r"with (.*\])", "mean({})"),
        ("t_test(x, y, var.equal=TRUE)", r"write (.*)\)", "t_test(x, y, {})"),
        ("x + draw(normal())", r"Write draw\(dist(.*?\))", "x + draw(normal(){}"),
    ],
)
def test_an_expression_is_mended_by_its_advice(wrong, advice, mended):
    assert complaint(mended.format(re.search(advice, complaint(wrong))[1])) == ""


@pytest.mark.parametrize("name", sorted(REWRITES.keys() - {"factor"}))
def test_what_stands_for_a_function_of_rs_exists(name):
    for called in re.findall(r"([\w.]+)\(", REWRITES[name]):
        assert not re.search("unknown .*function|alone, not", complaint(f"{called}()"))


def test_a_field_that_was_not_stored_is_there_after_the_advised_run(run_study):
    study = STUDY | {"measures": ["mean"]}
    with pytest.raises(InputError) as refusal:
        run_study(study).summarize(["mean(p_value < 0.01)"])
    advised = re.search(r"run again with '(.*)'", str(refusal.value))[1]
    assert len(run_study(study, advised).summarize(["mean(p_value < 0.01)"]).table) == 1


def test_python_hears_of_its_own_arguments(run_study, tmp_path):
    calls = {
        "`linewidth`": lambda: run_study(STUDY).plot(linewidth=3),
        "`mcse`": lambda: simstudy.plan(STUDY, mcse={"rejection": -1}),
        "`factor`": lambda: simstudy.solve(
            STUDY, factor="m", between=(1, 9), target="rejection=0.8", out=tmp_path
        ),
    }
    for name, call in calls.items():
        with pytest.raises(InputError, match=name) as refusal:
            call()
        assert "--" not in str(refusal.value)


def test_a_goal_given_twice_is_refused():
    with pytest.raises(InputError, match="give each measure one number"):
        simstudy.plan(STUDY, mcse=["rejection=0.01", "rejection=0.02"])


@pytest.mark.parametrize(
    ("read", "warns"),
    [
        ("{0}.se", False),
        ("{0}['bias']", False),
        ("mean({0}.resampled)", False),
        ("{0}", True),
        ("{0}.lower + {0}.se", True),
    ],
)
def test_only_those_who_read_an_interval_are_warned_of_it(read, warns):
    assert ("no interval" in complaint(read.format("bootstrap(mean(x), resamples=20)"))) == warns
