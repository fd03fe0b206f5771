"""Clustered models in batches, in simulation and resampling, and given bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simstudy
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests import manual
from tests.library.models.clustered.designs import panel
from tests.library.models.helpers import failure, numbers, on
from tests.library.models.mixed.helpers import by_rows, columns_of

MMRM, GEE = 'mmrm("y ~ x", subject=g, visit=t{})', 'gee("y ~ x", cluster=g{})'
CALLS = [
    MMRM.format(', covariance="ar1", df="kenward-roger"'),
    MMRM.format(""),
    GEE.format(', correlation="ar1", cov="HC2"'),
    'ols("y ~ x", cluster=g, cov="CR2")',
    'ols("y ~ x | g + t", cluster=g)',
]


def trial(subjects=40, visits=3, seed=0):
    rng, (g, t) = np.random.default_rng(seed), np.divmod(np.arange(subjects * visits), visits)
    x, errors = rng.normal(size=(2, subjects, visits))
    return {"g": g, "t": t, "x": x.ravel(), "y": (x + errors.cumsum(axis=1)).ravel()}


@pytest.mark.parametrize("call", CALLS)
def test_a_replicate_has_the_same_bits_alone_and_among_other_sizes(call):
    rows = [trial(30, 3), trial(1, 1), trial(45, 4, 1), trial(20, 2, 2)]
    rows[2]["y"][::7] = np.nan
    value, faults = by_rows(f'{call}["x"]', **{key: [row[key] for row in rows] for key in "gtxy"})
    assert faults.failed.tolist() == [False, True, False, False]
    for place in (0, 2, 3):
        assert_array_equal(value["p_value"][place], on(f'{call}["x"]', **rows[place])["p_value"])


@pytest.mark.parametrize("call", [*CALLS, 'lmm("y ~ x + (x | g) + (1 | t)")'])
def test_a_shared_design_gives_the_bits_of_a_replicate_alone(call):
    data, others = trial(), trial(seed=1)["y"]
    given = {name: Batch.shared(values) for name, values in data.items()}
    value, _ = evaluate(f'{call}["x"]', given | {"y": Batch(np.array([others, data["y"]]))}, 2)
    assert_array_equal(value["p_value"][1], on(f'{call}["x"]', **data)["p_value"])


@pytest.mark.parametrize("call", CALLS)
def test_clusters_can_be_resampled(call):
    text = f'bootstrap({call}["x"].estimate, rows=[x, y, t, g], cluster=g, resamples=200)'
    data = trial(100)
    assert_allclose(on(text, **data)["se"], on(f'{call}["x"]', **data)["se"], rtol=0.3)


def simulated(call, data, new=""):
    given = {name: Batch.shared(values) for name, values in data.items()}
    value, faults = evaluate(f"simulate(fit{new})", given | {"fit": on(call, **data)}, 4000)
    assert faults.errors is None
    return value.data


def test_mmrm_simulates_its_covariance():
    data = trial()
    new = ', {"x": 0, "subject": [5, 5, 5, 6], "visit": [2, 0, 1, 0]}'
    found = np.cov(simulated(CALLS[1], data, new).T)
    expected = np.pad(numbers(on(CALLS[1], **data), "covariance").reshape(3, 3), (0, 1))
    expected[3, 3] = expected[0, 0]
    assert_allclose(found, expected[[2, 0, 1, 3]][:, [2, 0, 1, 3]], atol=0.25)  # 4 SEs
    call = f'predict({CALLS[1]}, {{"x": 0, "visit": 2}}, interval="prediction")'
    assert_allclose(numbers(on(call, **data), "se") ** 2, expected[2, 2], rtol=0.03)


@pytest.mark.parametrize("correlation", ["exchangeable", "ar1"])
@pytest.mark.parametrize("model", ['"y ~ 1"', '"I(y > 0) ~ 1", "binomial"'])
def test_gee_simulates_its_means_and_correlation(model, correlation):
    data, call = trial(), f'gee({model}, cluster=g, correlation="{correlation}")'
    y, fit = simulated(call, data), on(call, **data)
    alpha = numbers(fit, "correlation")[0]
    expected = [alpha, alpha**2 if correlation == "ar1" else alpha, 0]
    assert_allclose(np.corrcoef(y[:, :4].T)[0, 1:], expected, atol=0.06)
    assert_allclose(y.mean(), numbers(fit, "fitted")[0], atol=0.02)


def test_absorbed_effects_are_kept_in_simulation():
    data, call = trial(), 'ols("y ~ x | g + t")'
    assert_allclose(
        simulated(call, data).mean(axis=0), numbers(on(call, **data), "fitted"), atol=0.1
    )


def test_a_missed_visit_leaves_a_gap():
    data = trial(visits=4)
    data["y"][data["t"] == 1] = np.nan
    fit = on(MMRM.format(', covariance="ar1"'), **data)
    correlation = numbers(fit, "correlation").reshape(4, 4)
    assert_allclose(correlation[0, 2], correlation[2, 3] ** 2)
    assert np.isnan(numbers(on(CALLS[1], **data), "covariance").reshape(4, 4)[1]).all()
    fits = [on(GEE.format(f', correlation="ar1"{visit}'), **data) for visit in ("", ", visit=t")]
    assert_array_equal(*(numbers(fit, "correlation") for fit in fits))


def test_nested_covariances_have_a_likelihood_ratio():
    data, small, large = trial(), MMRM.format(', covariance="ar1"{}'), MMRM.format("{}")
    found = on(f"lr_test({small.format('')}, {large.format('')})", **data)
    logliks = [numbers(on(c.format(", reml=False"), **data), "loglik") for c in (small, large)]
    assert_allclose([found["statistic"], found["df"]], [2 * (logliks[1] - logliks[0]), [4]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('mmrm("y ~ x", subject=g // 2, visit=t)', "two observations at one visit"),
        ('mmrm("y ~ x", subject=g, visit=x)', "too many visits"),
        ('mmrm("x ~ I(2 * x)", subject=g, visit=t)', "perfect"),
        ('mmrm("y ~ x", subject=arange(120) // 30, visit=arange(120) % 30)', "singular"),
        ('gee("y ~ x", cluster=g // 2, visit=t, correlation="ar1")', "two observations"),
        ('gee("y ~ x", cluster=0 * g, correlation="independence")', "fewer than two clusters"),
        ('gee("I(x > 0) ~ x", "binomial", cluster=g)', "separation"),
        ('gee("y ~ I(g == 0)", cluster=g, cov="HC3")', "leverage 1"),
        ('ols("y ~ x | g + t", cluster=g, cov="CR2")', "nested in the clusters"),
        ('ols("y ~ x | g", weights=arange(120) < 2)', "no degrees of freedom"),
        ('ols("I(y / t) ~ x | g + t")', "infinite"),
    ],
)
def test_failures_name_their_cause(call, message):
    assert message in failure(call, **trial())


@pytest.mark.parametrize("unit", [1, 0.1, -37.3])
@pytest.mark.parametrize(
    ("covariance", "y", "x"),
    [
        ("ar1", [29, 30, 30, 29], [30, 31, 30, 30]),  # the likelihood levels off towards rho = -1
        ("ar1", [38, 35, 25, 33], [35, 36, 25, 29]),
        ("exchangeable", [31, 30, 28], [31, 29, 31]),  # two parameters for one residual
    ],
)
def test_a_covariance_without_a_maximum_fails_in_every_unit(covariance, y, x, unit):
    g, t = np.divmod(np.arange(len(y)), 2)
    data = {"g": g, "t": t, "x": unit * np.array(x), "y": unit * np.array(y)}
    assert "singular" in failure(MMRM.format(f', covariance="{covariance}"'), **data)


@pytest.mark.parametrize("unit", [1, 0.1, -37.3])
def test_a_perfect_fit_beside_large_effects_has_no_standard_error(unit):
    data = trial()
    data["y"] = unit * (data["x"] + 1000.0 * data["g"])
    columns = {name: Batch([values]) for name, values in data.items()}
    se, faults = evaluate('ols("y ~ x | g")["x"].se', columns, 1)
    assert np.isnan(se.data[0])
    assert faults.warnings


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('mmrm("y ~ x", subject=1, visit=t)', "subject must be a vector"),
        ('mmrm("y ~ x", subject=g, visit=where(t, "b", "a"), covariance="ar1")', "not text"),
        ('simulate(mmrm("y ~ x", subject=g, visit=t), {"x": [0, 1]})', 'add "subject"'),
        ('simulate(gee("h ~ x", "poisson", cluster=g))', "no distribution"),
        ('posterior(gee("y ~ x", cluster=g))', "no posterior"),
        ('ols("y ~ 1 | g")', "needs a term"),
        ('ols("y ~ x | g^t")', "region:year"),
        ('ols("y ~ x | g[t]")', "region:year"),
        ('ols("y ~ x | g", cov="HC3")', "Write them as terms"),
        ('glm("y ~ x | g")', "only ols absorbs"),
        ('lr_test(ols("y ~ x | g"), ols("y ~ x + d | g + t"))', "absorb the same"),
        (
            'lr_test(mmrm("y ~ 1", subject=g, visit=t, covariance="ar1"), '
            'mmrm("y ~ x", subject=g, visit=t, covariance="exchangeable"))',
            "special case",
        ),
    ],
)
def test_mistakes_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        on(call, **columns_of(panel(1).data))


@pytest.mark.parametrize("section", ["mmrm", "gee", "absorbed-effects"])
def test_the_manuals_studies_run(run_study, section):
    (study,) = manual.studies(f"mixed-models#{section}")
    assert np.isfinite(run_study(study | {"replicates": 40}, jobs=1).summary.value).all()


def test_visits_keep_the_order_of_a_categorical_column():
    weeks = ["week 2", "week 4", "week 10"]
    y = np.random.default_rng(2).normal(size=(40, 3)) * [1, 10, 100]
    frame = pd.DataFrame({"y": y.ravel(), "id": np.repeat(np.arange(40), 3)})
    frame["week"] = pd.Categorical(weeks * 40, weeks)
    new = '{"week": "week 10", "visit": "week 10"}'
    texts = "diag(fit.covariance)", f'predict(fit, {new}, interval="prediction").se ** 2'
    let = {"fit": 'mmrm("y ~ week", subject=id, visit=week)'}
    variances = y.var(axis=0, ddof=1)
    found = simstudy.analyze(frame, *texts, let=let).table.estimate
    assert_allclose(found, [*variances, variances[2] * 41 / 40], rtol=1e-5)
