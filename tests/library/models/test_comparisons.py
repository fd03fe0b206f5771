"""`lr_test` and `contrast`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.models.helpers import failure, on

rng = np.random.default_rng(16)
DATA = {
    "x": rng.normal(size=60),
    "z": rng.normal(size=60),
    "g": np.arange(60) % 4,
    "y": rng.normal(size=60) + np.arange(60) % 4,
    "count": rng.poisson(3, 60),
    "time": rng.exponential(size=60),
    "gappy": np.where(np.arange(60) < 5, np.nan, rng.normal(size=60)),
}
FRAME = pd.DataFrame(DATA)


@pytest.mark.parametrize(
    ("small", "large"), [("x", "x + z + C(g)"), ("g", "C(g)"), ("I(x + z)", "x + z")]
)
def test_linear_models_get_the_exact_f_test(small, large):
    test = on(f'lr_test(ols("y ~ {small}"), ols("y ~ {large}"))', **DATA)
    inner, outer = (smf.ols(f"y ~ {terms}", FRAME).fit() for terms in (small, large))
    found = [test[name][0] for name in ("statistic", "p_value", "df_numerator")]
    assert_allclose(found, outer.compare_f_test(inner))


def test_an_offset_fixes_a_coefficient():
    test = on(
        'lr_test(glm("count ~ z", "poisson", offset=x / 5), glm("count ~ x + z", "poisson"))',
        **DATA,
    )
    inner = smf.glm("count ~ z", FRAME, family=sm.families.Poisson(), offset=FRAME.x / 5).fit()
    outer = smf.glm("count ~ x + z", FRAME, family=sm.families.Poisson()).fit()
    assert_allclose([test["statistic"][0], test["df"][0]], [inner.deviance - outer.deviance, 1])


def test_cox_models():
    test = on('lr_test(cox("time ~ g"), cox("time ~ x + C(g)"))', **DATA)
    inner, outer = (smf.phreg(f"time ~ {terms}", FRAME).fit() for terms in ("g", "x + C(g)"))
    assert_allclose([test["statistic"][0], test["df"][0]], [2 * (outer.llf - inner.llf), 3])


def test_a_fit_by_reml_is_fitted_again():
    test = on('lr_test(ols("y ~ 1"), lmm("y ~ x + (1 | g)"))', **DATA)
    outer = smf.mixedlm("y ~ x", FRAME, groups="g").fit(reml=False)
    expected = 2 * (outer.llf - smf.ols("y ~ 1", FRAME).fit().llf)
    assert_allclose([test["statistic"][0], test["df"][0]], [expected, 2], rtol=1e-6)


@pytest.mark.parametrize(
    ("fits", "message"),
    [
        ('ols("y ~ x + z"), ols("y ~ x")', "special case|more parameters"),
        ('ols("y ~ x"), ols("y ~ x")', "more parameters"),
        ('ols("y ~ x"), ols("y ~ z + g")', "special case"),
        ('ols("y ~ x", offset=time), ols("y ~ x + z")', "special case"),
        ('ols("y ~ x"), ols("y ~ x + gappy")', "differ in their response"),
        ('ols("time ~ x"), ols("y ~ x + z")', "differ in their response"),
        ('ols("y ~ x"), ols("y ~ x + z", weights=time)', "only one of the two fits has weights"),
        ('ols("y ~ x", cluster=g), ols("y ~ x + z", cluster=g)', "would ignore cluster"),
        ('ols("count ~ x"), glm("count ~ x + z", "poisson")', "same kind"),
        ('cox("time ~ x"), survival_regression("time ~ x + z")', "same kind"),
        ('lmm("y ~ (1 | count)"), lmm("y ~ x + (1 | g)")', "random effects for count"),
        ('posterior(ols("y ~ 1")), ols("y ~ x")', "no likelihood"),
    ],
)
def test_fits_that_cannot_be_compared_are_refused(fits, message):
    with pytest.raises(InputError, match=message):
        raise InputError(failure(f"lr_test({fits})", **DATA))


def test_a_contrast_uses_the_covariance_of_its_fit():
    found = on('contrast(ols("y ~ x + z", cov="HC3"), {"x": 2, "z": -1}, null=0.5)', **DATA)
    expected = smf.ols("y ~ x + z", FRAME).fit(cov_type="HC3", use_t=True).t_test("2 * x - z = 0.5")
    ours = [found[name][0] for name in ("estimate", "se", "p_value", "lower", "upper")]
    theirs = expected.effect, expected.sd[0], expected.pvalue, expected.conf_int()[0]
    assert_allclose(ours, np.hstack(theirs))


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
def test_a_contrast_of_a_mixed_model_is_a_term_of_another_coding(df):
    found = on(f'contrast(lmm("y ~ x + z + (1 | g)", df="{df}"), {{"x": 1, "z": -1}})', **DATA)
    expected = on(f'lmm("y ~ x + I(x + z) + (1 | g)", df="{df}")["x"]', **DATA)
    for name in expected.fields:
        assert_allclose(found[name], expected[name], rtol=1e-6)


def test_a_contrast_names_the_terms_that_there_are():
    with pytest.raises(InputError, match="unknown term 'w'"):
        on('contrast(ols("y ~ x"), {"w": 1})', **DATA)


def test_a_term_may_be_written_with_other_spaces_or_in_another_order():
    fit = 'ols("y ~ x * I(z**2)")'
    expected = on(f'{fit}["x:I(z ** 2)"]', **DATA)["p_value"]
    for text in (f'{fit}["I(z**2):x"]', f'contrast({fit}, {{"x:I(z**2)": 1}})'):
        assert_allclose(on(text, **DATA)["p_value"], expected)


def test_terms_that_a_stepwise_fit_dropped_add_nothing_to_a_test():
    fit = 'stepwise(ols("y ~ x + C(g)"), criterion=0.001)'
    for text in (f'effect_test({fit}, "x")', f'contrast({fit}, {{"x": 1}})'):
        assert on(text, **DATA)["p_value"] == 1
    expected = smf.ols("y ~ C(g)", FRAME).fit().f_pvalue
    assert_allclose(on(f"wald_test({fit})", **DATA)["p_value"], expected)


def test_likelihoods_with_different_rules_for_ties_are_not_compared():
    with pytest.raises(InputError, match="differ in ties="):
        on('lr_test(cox("time ~ x", ties="breslow"), cox("time ~ x + z"))', **DATA)


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ('glm("I(count / 20) ~ x", "binomial")', True),
        ('glm("I(count / 20) ~ x", "poisson")', True),
        ('glm("I(count / 20) ~ x", "binomial", weights=20)', False),
        ('glm("I(count / 20) ~ x", "binomial", cov="HC1")', False),
        ('glm("I(1.0 * (y > 1)) ~ x", "binomial", weights=time)', False),
    ],
)
def test_a_likelihood_of_counts_warns_of_fractions(text, warned):
    faults = evaluate(text, {name: Batch.shared(v) for name, v in DATA.items()}).faults
    assert faults.errors is None
    assert (faults.warnings is not None) == warned
