import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.models.helpers import failure, numbers, on

CASES = json.loads(Path(__file__).with_name("prediction.json").read_text())
DATA = {name: np.array(values) for name, values in CASES[1]["data"].items()}
#: What the calls in `prediction.R` wrap around a result or a fit
FIELDS = {
    "limits": ("estimate", "lower", "upper", "p_value"),
    "counts": ("theta", "aic", "deviance", "null_deviance", "coef", "se"),
    "tuned": ("penalty", "cv_error", "coef"),
}


def rows_of(call, data, rows):
    wrapper, _, inside = call.partition("(")
    if wrapper not in FIELDS:
        return evaluate(call, data, rows).value.data
    inside, _, cut = inside.rpartition(")")
    value = evaluate(inside, data, rows).value
    return np.column_stack([value.field(name).data for name in FIELDS[wrapper][bool(cut) :]])


@pytest.mark.parametrize("call", CASES[0]["answers"])
def test_it_agrees_with_r_alone_and_in_a_ragged_batch(call):
    sizes = np.array([len(case["data"]["x"]) for case in CASES])
    batch = {
        name: Batch([np.resize(case["data"][name], sizes.max()) for case in CASES], sizes)
        for name in DATA
    }
    together = rows_of(call, batch, len(CASES))
    for row, case in enumerate(CASES):
        found = rows_of(call, {name: Batch([v]) for name, v in case["data"].items()}, 1)[0]
        assert_array_equal(together[row], found)
        expected = np.array(case["answers"][call], float)
        known = ~np.isnan(expected)  # R did not converge for the others
        if call.startswith("tuned"):  # the folds are fitted to fewer digits
            assert_allclose(found[1], expected[1], rtol=2e-4)
            found[1] = expected[1]
        assert_allclose(found[known], expected[known], rtol=1e-5, atol=2e-6)


def test_firth_adds_a_half_to_each_cell_of_a_saturated_model():
    data = {"x": [0] * 5 + [1] * 3, "y": [1, 1, 0, 0, 0, 0, 0, 0]}
    odds, rates = np.log([2.5 / 3.5, 0.5 / 3.5]), np.log([2.5 / 5, 0.5 / 3])
    for family, logs in (("binomial", odds), ("poisson", rates)):
        fit = on(f"glm('y ~ x', '{family}', firth=True)", **data)
        assert_allclose(numbers(fit, "coef"), [logs[0], logs[1] - logs[0]], atol=1e-6)
    assert_allclose(numbers(fit, "se")[1], np.sqrt(1 / 2.5 + 1 / 0.5), rtol=1e-5)
    no_events = on("glm('y ~ 1', 'poisson', firth=True).coef", y=[0, 0])
    assert_allclose(numbers(no_events), np.log(0.25), rtol=1e-5)


@pytest.mark.parametrize("mean", [0.7, 40, 1e6])
def test_the_negative_binomial_finds_the_peak(mean):
    y = np.random.default_rng(1).negative_binomial(2, 2 / (2 + mean), 300)

    def deviance(log_theta):
        theta = np.exp(log_theta)
        return -2 * stats.nbinom.logpmf(y, theta, theta / (theta + y.mean())).sum()

    best, fit = optimize.minimize_scalar(deviance), on("glm('y ~ 1', 'negative_binomial')", y=y)
    assert_allclose(numbers(fit, "theta"), np.exp(best.x), rtol=1e-4)
    assert_allclose(numbers(fit, "loglik"), -best.fun / 2, rtol=1e-8)


def test_counts_without_excess_variance_give_the_poisson_fit():
    data = {"x": [0, 0, 0, 1, 1, 1], "y": [2, 3, 3, 5, 6, 5]}
    fit, poisson = (
        on(f"glm('y ~ x', '{family}', interval='profile')", **data)
        for family in ("negative_binomial", "poisson")
    )
    assert numbers(fit, "theta") == np.inf
    for name in ("coef", "se", "loglik", "deviance"):
        assert_allclose(numbers(fit, name), numbers(poisson, name), rtol=1e-5)
    assert_allclose(fit.item("x")["lower"], poisson.item("x")["lower"], rtol=1e-5)


def test_one_large_count_does_not_hide_the_others_dispersion():
    data = {"x": [0] * 8 + [1], "y": [0, 0, 0, 14, 0, 9, 0, 1, 5000]}
    assert numbers(on("glm('y ~ x', 'negative_binomial').theta", **data)) < 1


def test_simulated_counts_have_the_fitted_dispersion():
    call = "simulate(glm('k ~ 1', 'negative_binomial'), {'x': zeros(40000)})"
    theta, mean = numbers(on("glm('k ~ 1', 'negative_binomial').theta", **DATA)), DATA["k"].mean()
    assert_allclose(numbers(on(call, **DATA)).var(), mean + mean**2 / theta, rtol=0.06)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_lasso_with_more_columns_than_rows_is_optimal(family):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(30, 60)) + generator.normal(size=(30, 1))
    x[:, 1], x[:, 2] = x[:, 0], 0.1
    y = 1.0 * (x[:, 0] - x[:, 5] + generator.normal(size=30) / 2 > 0)
    fit = on(f"penalized('y ~ X', '{family}')", X=x, y=y)
    coef, penalty = numbers(fit, "coef"), numbers(fit, "penalty")
    mean = coef[0] + x @ coef[1:]
    slopes = (y - (special.expit(mean) if family == "binomial" else mean)) @ x / 30
    bounds, active = penalty * x.std(axis=0), coef[1:] != 0
    assert active.any()
    assert not active[2]
    assert_allclose(slopes[active], (bounds * np.sign(coef[1:]))[active], atol=1e-8)
    assert (np.abs(slopes) <= bounds + 1e-8).all()


def test_stepwise_gives_the_last_fit_and_zeros_for_the_rest():
    fit = on("stepwise(ols('y ~ x + z + u + o', cov='HC3'), criterion=1e-4, keep=['u'])", **DATA)
    assert_array_equal(numbers(fit, "selected"), [1, 1, 0, 1, 0])
    last = on("ols('y ~ x + u', cov='HC3')", **DATA)
    for name in ("estimate", "se", "lower", "upper", "p_value"):
        assert_allclose(fit.item("x")[name], last.item("x")[name])
        assert fit.item("z")[name] == (name == "p_value")
    for name in ("fitted", "aic", "df"):
        assert_allclose(numbers(fit, name), numbers(last, name))


@pytest.mark.parametrize("model", ["ols('y ~ {}')", "glm('b ~ {}', 'binomial')"])
@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_a_term_stays_just_if_its_p_value_is_low_enough(model, direction):
    small, large = model.format("x"), model.format("x + C(g, levels=[0, 1, 2])")
    p_value = on(f"lr_test({small}, {large})", **DATA)["p_value"][0]
    for factor in (0.999, 1.001):
        call = f"stepwise({large}, '{direction}', {factor * p_value}, keep=['x']).selected"
        assert_array_equal(numbers(on(call, **DATA))[2:], factor > 1)


def test_stepwise_picks_among_the_columns_of_a_matrix():
    matrix = np.column_stack([DATA[name] for name in "xzuo"])
    found = on("stepwise(ols('y ~ X')).coef", X=matrix, y=DATA["y"])
    assert_allclose(found.data, on("stepwise(ols('y ~ x + z + u + o')).coef", **DATA).data)
    assert (found.data == 0).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("glm('b ~ x + I(2 * x)', 'binomial', firth=True)", "rank deficiency"),
        ("glm('y ~ x', 'negative_binomial')", "whole number"),
        ("glm('I(0 * k) ~ x', 'negative_binomial')", "no events"),
        ("glm('I(k * s) ~ s', 'negative_binomial')", "separation"),
        ("penalized('I(0 * b) ~ x', 'binomial')", "no events"),
        ("penalized('I(f == 1) ~ x', 'binomial', folds=f)", "one fold holds all"),
        ("penalized('y ~ x', folds=0 * f)", "fewer than two folds"),
        ("penalized('y ~ x', folds=41)", "more folds than observations"),
        ("penalized('y ~ I(1 / b)')", "infinite"),
        ("penalized('y ~ I(nan * b)')", "no complete observations"),
        ("stepwise(glm('s ~ x + z', 'binomial'))", "separation"),
    ],
)
def test_failures(call, message):
    assert message in failure(call, **DATA)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("glm('y ~ x', firth=True)", "firth needs"),
        ("glm('b ~ x', 'binomial', interval='profile', cluster=g)", "drop cov and cluster"),
        ("stepwise(glm('b ~ x', 'binomial', firth=True))", "plain fit"),
        ("stepwise(ols('y ~ x'), keep=['v'])", "term 'v'"),
        ("lr_test(ols('y ~ 1'), stepwise(ols('y ~ x')))", "no fixed terms"),
        ("wald_test(penalized('y ~ x'))", "no covariance"),
        (
            "lr_test(glm('b ~ 1', 'binomial'), glm('b ~ x', 'binomial', firth=True))",
            "no likelihood",
        ),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        on(call, **DATA)


def test_a_constant_response_leaves_a_penalized_fit_its_intercept():
    assert_allclose(numbers(on("penalized('I(0 * y + 3) ~ x + z').coef", **DATA)), [3, 0, 0])


def test_random_folds_choose_as_glmnet_does_on_average():
    expected = json.loads(Path(__file__).with_name("random_folds.json").read_text())
    lines = {"X": "draw(normal(), [60, 6])", "y": "0.5 * X[:, 0] + draw(normal(), 60)"}
    fit = evaluate("penalized('y ~ X', folds=5)", rows=1000, lines=lines).value
    slopes = fit.field("coef").data[:, 1:]
    found = np.array([np.log(fit.field("penalty").data), slopes[:, 0], (slopes != 0).sum(axis=1)])
    se = np.hypot(expected["se"], stats.sem(found, axis=1))
    assert (np.abs(found.mean(axis=1) - expected["mean"]) < 3 * se).all()


def test_firth_has_finite_limits_in_small_separated_samples():
    lines = {"X": "draw(normal(), [20, 5])", "b": "draw(bernoulli(expit(3 * X[:, 0] - 1)))"}
    call = "glm('b ~ X', 'binomial', firth=True, interval='profile')"
    for term in evaluate(call, rows=100, seed=1, lines=lines).value.targets().values():
        assert ((term["lower"] < term["estimate"]) & (term["estimate"] < term["upper"])).all()


def test_a_ridge_with_more_columns_than_rows_has_the_exact_cross_validated_error():
    generator = np.random.default_rng(0)
    x, folds = generator.normal(size=(30, 60)) * np.arange(1, 61), np.arange(30) % 3
    x[1], x[:, 2] = x[0], folds == 0  # a repeated row, and a column that one fold leaves constant
    y = x[:, 0] - x[:, 5] + generator.normal(size=30)
    fit, errors = on("penalized('y ~ X', alpha=0, folds=f)", X=x, y=y, f=folds), []
    for train in folds != np.arange(3)[:, np.newaxis]:
        z = (x - x[train].mean(axis=0)) / np.maximum(x[train].std(axis=0), 1e-9)
        ridge = 20 * numbers(fit, "penalty") / y[train].std() * np.eye(60)
        slopes = np.linalg.solve(z[train].T @ z[train] + ridge, z[train].T @ y[train])
        errors.append((y - y[train].mean() - z @ slopes)[~train])
    assert_allclose(numbers(fit, "cv_error"), np.mean(np.square(errors)), rtol=1e-4)


def test_a_profile_that_meets_impossible_means_says_so(run_study):
    # The intercept cannot fall below 0, where the likelihood is still high.
    term = "glm('y ~ x', 'poisson', link='identity', interval='profile')['Intercept']"
    data = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 3, 4, 2, 3, 4]}
    assert on(f"failed({term})", **data).data[0]
    study = {"parameters": data, "methods": {"a": term}, "truth": 1, "measures": ["coverage"]}
    errors = run_study(study | {"replicates": 2}).replicates()["error"]
    assert errors.str.contains("means that the link cannot give").all()


def test_a_poisson_path_ends_where_glmnets_does():
    i = np.arange(40)
    data = {"i": i, "z": i % 2, "y": np.rint(np.exp(1 + i / 20 + i % 2)) + i % 3}
    penalty = on("penalized('y ~ i + z', 'poisson', folds=i % 5).penalty", **data)
    assert_allclose(penalty.data, 0.07090944, rtol=1e-6)  # the last of cv.glmnet's 53
