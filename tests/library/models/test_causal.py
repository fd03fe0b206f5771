"""Instruments, serial correlation, splines and matching."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests import manual
from tests.library.models.helpers import failure, numbers, on

R = json.loads(Path(__file__).with_name("causal.json").read_text())
DATA = {name: np.array(values, float) for name, values in R["data"].items()}
NEW = json.dumps(R["new"])


@pytest.mark.parametrize("call", R["fits"])
def test_fits_agree_with_aer_and_sandwich(call):
    fit = on(call, **DATA)
    for field, expected in R["fits"][call].items():
        assert_allclose(numbers(fit, field), expected, rtol=1e-6, err_msg=field)


@pytest.mark.parametrize("term", R["curves"])
def test_curves_agree_with_r_and_keep_their_knots(term):
    fit, expected = f'ols("y ~ {term}")', R["curves"][term]
    assert_allclose(numbers(on(fit, **DATA), "coef"), expected["coef"], rtol=1e-6)
    assert_allclose(numbers(on(f"predict({fit}, {NEW})", **DATA)), expected["predicted"], rtol=1e-6)


@pytest.mark.parametrize(
    "term", ["center(x)", "bs(x, knots=cuts)", "ns(scale(x), df=size)", "I(center(x) ** 2)"]
)
def test_one_new_point_is_predicted_as_it_was_fitted(term):
    data = DATA | {"cuts": [0, 1], "size": 3}
    fit = f'ols("y ~ {term}")'
    one = on(f'predict({fit}, {{"x": x[4]}})', **data)
    assert one.ndim == 0
    assert_allclose(numbers(one), numbers(on(fit, **data), "fitted")[4])


@pytest.mark.parametrize("case", R["matchings"])
def test_matching_agrees_with_matchit(case):
    caliper = case["caliper"][0]
    score, treated = np.array(case["score"]), np.array(case["treated"]) == 1
    pairs = numbers(on(f"match(score, treated, {caliper})", score=score, treated=treated))
    partners = [np.flatnonzero((pairs == pair) & ~treated) for pair in pairs[treated]]
    # Which of several equal controls is taken is arbitrary.
    expected = [[] if control is None else [score[control]] for control in case["control"]]
    assert [list(score[found]) for found in partners] == expected


def test_matching_leaves_out_what_has_no_partner():
    nan = np.nan
    pairs = on("match(s, t)", s=[1, nan, 2, 3, 1.1, 9], t=[1, 0, 0, 1, nan, 0])
    assert_array_equal(numbers(pairs), [1, nan, 0, 0, nan, 1])
    for flag in (0, 1):
        assert np.isnan(numbers(on("match(s, t)", s=[1, 2], t=[flag, flag]))).all()


@pytest.mark.parametrize("kind", ["2sls", "liml"])
def test_a_distant_origin_costs_few_digits(kind):
    call = f'iv("y ~ w + [x ~ z2 + C(k)]", cov="HC0", kind="{kind}").se[1:]'
    moved = DATA | {name: DATA[name] + 1e4 for name in ("w", "x", "z2")}
    assert_allclose(numbers(on(call, **moved)), numbers(on(call, **DATA)), rtol=1e-7)


def test_a_matrix_is_scaled_by_column():
    matrix = np.column_stack([DATA["gappy"], DATA["far"]])
    expected = (matrix - np.nanmean(matrix, 0)) / np.nanstd(matrix, 0, ddof=1)
    assert_allclose(on("scale(X)", X=matrix).row(0), expected, atol=1e-10)
    assert_allclose(on("scale(X[0], reference=X)", X=matrix).row(0), expected[0], atol=1e-10)


def test_an_instrumented_fit_predicts_without_its_instruments():
    fit = 'iv("y ~ w + [x ~ z1 + C(k)]")'
    predicted = on(f'predict({fit}, {{"x": 2, "w": 3}})', **DATA)
    assert_allclose(numbers(predicted), numbers(on(fit, **DATA), "coef") @ [1, 3, 2])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('iv("y ~ w + [x ~ I(2 * w)]")', "I(2 * w) is constant or a combination"),
        ('iv("y ~ [I(0 * x + 1) ~ z1]")', "I(0 * x + 1) is constant or a combination"),
        ('iv("y ~ [I(g % 2) ~ I(g // 2)]")', "do not identify"),
        ('iv("y ~ [I(g % 2 - 0.5) ~ I(g // 2)]")', "do not identify"),
        ('iv("y ~ [x ~ C(arange(40))]", kind="liml")', "as many instruments as observations"),
        ('iv("y ~ [x ~ z1 + C(arange(40))]")', "fewer observations than terms"),
        ('iv("y ~ [x ~ C(k, levels=[0, 1])]")', "level"),
        ('iv("y ~ [C(k, levels=[0, 1]) ~ z1]")', "level"),
        ("poly(k, 3)", "more distinct values"),
        ("bs(k, df=8)", "strictly within"),
        ("ns(x, knots=99)", "strictly within"),
        ("ns(x[x > 99], 2)", "strictly within"),
        ("scale(0 * x)", "no spread"),
    ],
)
def test_degenerate_data_fail_by_name(text, error):
    assert error in failure(text, **DATA)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('iv("y ~ x")', "needs a first stage"),
        ('iv("y ~ x | z1")', "needs a first stage"),
        ('ols("y ~ [x ~ z1]")', "no other model"),
        ('iv("y ~ x + [x ~ z1]")', "x is endogenous"),
        ('iv("y ~ [x + x2 ~ z1]")', "add 1 more"),
        ('iv("y ~ [x ~ z1] + [x2 ~ z2]")', "one first stage"),
        ('iv("y ~ w * [x ~ z1]")', "one first stage"),
        ('ols("y ~ x", lags=2)', 'goes with cov="HAC"'),
        ('ols("y ~ x", cov="HAC", cluster=g)', "no cluster"),
        ("bs(x, df=2)", "at least the degree"),
        ("ns(x, df=2, knots=0)", "not both"),
    ],
)
def test_mistakes_are_named(text, error):
    with pytest.raises(InputError, match=error):
        on(text, **DATA)


def test_liml_with_one_instrument_to_spare_depends_on_its_own_row_alone():
    lines = {"n": "draw(integers(9, 30))", "z": "draw(normal(), n)", "x": "draw(normal(z))"}
    lines |= {"y": "where(draw(bernoulli(0.1), n), nan, draw(normal(x)))"}
    fit = 'iv("y ~ [x ~ ns(z, 2)]", kind="liml")'
    text = f"concatenate([{fit}.se, [{fit}.kappa, {fit}.first_stage_f]])"
    whole = evaluate(text, rows=8, lines=lines).value.data
    assert np.isfinite(whole).all()
    assert_array_equal(evaluate(text, rows=1, lines=lines, first=5).value.data[0], whole[5])


def test_the_guide(run_study):
    runs = (
        run_study(*manual.studies(f"causal#{section}"))
        for section in ("instrumental-variables", "propensity-scores")
    )
    weak, scores = (run.summary.set_index(["method", "measure"]).value for run in runs)
    assert weak["two_stage", "median(estimate)"] > 1.15
    assert abs(weak["liml", "median(estimate)"] - 1) < 0.03
    assert scores["crude", "bias"] > 0.5
    assert max(abs(scores["matched", "bias"]), abs(scores["spline", "bias"])) < 0.02
