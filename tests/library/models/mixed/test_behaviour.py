import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from simstudy.library.models.formulas.random_terms import split_random_terms
from tests import manual
from tests.library.models.helpers import failure, numbers, on
from tests.library.models.mixed import designs
from tests.library.models.mixed.definitions import Dense
from tests.library.models.mixed.helpers import by_rows, columns_of, fit_of, with_fit

PUBLISHED = designs.published()
SLEEP = PUBLISHED["sleepstudy"]
rng = np.random.default_rng(16)
G, X = np.repeat(np.arange(12), 6), rng.normal(size=72)
DATA = {"g": G, "h": np.arange(72) % 5, "x": X, "arm": G % 2, "row": np.arange(72)}
DATA["y"] = rng.normal(size=12)[G] + (1 + rng.normal(size=12)[G]) * X + rng.normal(size=72)
DATA["hit"] = DATA["y"] > 0


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("x + (x | g)", "(1 + x | g) + x"),
        ("x + (x || g)", "x + (1 | g) + (0 + x | g)"),
        ("(x || g) + (1 | h)", "1 + (1 | g) + (1 | h) + (x - 1 | g)"),
        ("(1 | arm/h) - 1 + x", "0 + x + (1 | arm) + (1 | h:arm)"),
        ("I(x - 1) + (1 | C(g))", "x + (1 | I(-g / 7))"),
    ],
)
def test_spellings_of_one_model(short, long):
    first, second = (on(f'lmm("y ~ {terms}").aic', **DATA).data for terms in (short, long))
    assert_allclose(first, second)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"()|+-/:`01xg ", "||", "(1|g)"]), max_size=10).map("".join))
def test_any_text_is_split_or_refused(text):
    try:
        fixed, terms = split_random_terms(f"y ~ {text}")
    except InputError:
        return
    assert all(term.terms and term.group for term in terms)
    assert split_random_terms(fixed) == (fixed, ())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('ols("y ~ x + (1 | g)")', "only lmm and glmm"),
        ('lmm("y ~ x")', "needs a random term"),
        ('lmm("y ~ x + (1 | )")', "cannot read the random term"),
        ('lmm("y ~ x + (x | 1)")', "no grouping factor"),
        ('lmm("y ~ x * (1 | g)")', r"\(1 \| g\)"),
        ('lmm("y ~ (1 | g) + (x | g)")', r"write \(0 \+ x \| g\)"),
        ('lmm("y ~ (1 | g)", reml=False, df="kenward-roger")', "needs reml=True"),
        ('glmm("hit ~ (x | g)", "binomial", quadrature=5)', "single random effect"),
        ('glmm("hit ~ (1 | g)", "binomial", link="log")', "has no link"),
        ('posterior(lmm("y ~ (1 | g)"))', "no posterior"),
        ('predict(lmm("y ~ (1 | g)"), interval="confidence")', "random=False"),
        ('predict(lmm("y ~ x + (1 | g)"), {"x": 1})', "lack 'g'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        on(call, **DATA)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('lmm("y ~ (1 | I(0 * g))")', "only one level"),
        ('lmm("y ~ (1 | row)")', "cannot be told from"),
        ('lmm("y ~ C(g) + (1 | g)", reml=False)', "cannot be told from"),
        ('lmm("y ~ x + I(2 * x) + (1 | g)")', "rank deficiency: I"),
        ('lmm("y ~ (x + I(2 * x) | g)")', "rank deficiency: the random effect"),
        ('lmm("I(g ** 2 + x) ~ x + (1 | g)")', "the fit is perfect"),
        ('lmm("I(y / arm) ~ (1 | g)")', "infinite"),
        ('lmm("I(y * nan) ~ (1 | g)")', "no complete observations"),
        ('glmm("I(x > 0) ~ x + (1 | g)", "binomial")', "separation"),
        ('glmm("I(hit * arm) ~ arm + (1 | g)", "poisson")', "separation"),
        ('glmm("I(g > 5) ~ (1 | g)", "binomial")', "separation"),
        ('glmm("I(g > 99) ~ (1 | g)", "binomial")', "no events"),
    ],
)
def test_failures_are_named(call, message):
    assert message in failure(call, **DATA)


def test_components_that_are_not_determined_are_missing():
    values = {name: Batch.shared(column) for name, column in DATA.items()}
    fit, faults = evaluate('lmm("y ~ arm + (arm | g)")', values)
    assert "cannot tell some variance components apart" in faults.warnings[0]
    assert np.isnan(fit.field("variances")["g.arm"].data)
    means = DATA["y"].reshape(12, 6).mean(axis=1)
    welch = stats.ttest_ind(means[1::2], means[::2], equal_var=False)
    assert_allclose(
        [fit.item("arm")[name][0] for name in ("p_value", "df")], [welch.pvalue, welch.df], 1e-4
    )


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
def test_four_equal_clusters_give_the_t_test_of_their_means(df):
    y = DATA["y"][:24] + 5 * G[:24]
    term = on(f'lmm("y ~ arm + (1 | g)", df="{df}")["arm"]', y=y, g=G[:24], arm=G[:24] % 2)
    means = y.reshape(4, 6).mean(axis=1)
    assert_allclose(
        [term["p_value"][0], term["df"][0]],
        [stats.ttest_ind(means[1::2], means[::2]).pvalue, 2],
        1e-5,
    )


@pytest.mark.parametrize(
    "call",
    [
        'lmm("y ~ x + (x | g) + (1 | h)", df="kenward-roger")',
        'lmm("y ~ x + (1 | h/g)", weights=h)',
        'glmm("I(y > median(y)) ~ x + (1 | g) + (1 | h)", "binomial")',
    ],
)
def test_a_replicate_has_the_same_bits_in_any_batch(call):
    frames = [designs.linear(seed).data for seed in range(0, 24, 2)]
    text = f'[{call}.fitted, {call}.effects["h"], {call}["x"].p_value, wald_test({call}).p_value]'
    together, _ = by_rows(text, **{name: [f[name].to_numpy() for f in frames] for name in "xygh"})
    for row, frame in enumerate(frames):
        alone, faults = by_rows(text, **columns_of(frame[[*"xygh"]]))
        for whole, single in zip(together, alone, strict=True) if not faults else ():
            assert_array_equal(whole.row(row), single.row(0))
    assert np.isfinite(together[2].data).sum() >= 9


@pytest.mark.parametrize(
    "call", ['lmm("y ~ x + (x | g)"{})', 'glmm("hit ~ x + (1 | g)", "binomial"{})']
)
def test_units_order_and_weights_of_zero_change_nothing(call):
    order = np.argsort(X)
    moved = {name: column[order] for name, column in DATA.items()} | {"x": 2000 - 1e-2 * X[order]}
    padded = {name: np.r_[column, column[:9]] for name, column in moved.items()}
    weighted = on(call.format(", weights=w"), **padded, w=np.arange(81) < 72)
    assert_allclose(
        weighted.item("x")["p_value"], on(call.format(""), **DATA).item("x")["p_value"], 1e-4
    )


def test_three_levels_with_ten_thousand_classes_give_the_analysis_of_variance():
    rng = np.random.default_rng(3)
    y = (
        rng.normal(size=(2000, 1, 1))
        + rng.normal(size=(2000, 5, 1))
        + rng.normal(size=(2000, 5, 3))
    )
    school, room, _ = np.indices(y.shape).reshape(3, -1)
    fit = on('lmm("y ~ (1 | school/room)")', y=y.ravel(), school=school, room=room)
    squares = [y.mean((1, 2)).var(ddof=1), y.mean(2).var(1, ddof=1).mean(), y.var(2, ddof=1).mean()]
    expected = [squares[0] - squares[1] / 5, squares[1] - squares[2] / 3, squares[2]]
    assert_allclose([each.data[0] for each in fit.field("variances").values()], expected, 1e-6)
    assert_allclose(fit.item("Intercept")["df"], 1999, 1e-6)
    assert_allclose(numbers(fit, "icc"), 1 - expected[2] / sum(expected), 1e-6)


def test_quadrature_gives_the_integral():
    case = PUBLISHED["cbpp"]._replace(quadrature=25)
    fit = fit_of(case)
    dense, sd = Dense(fit), fit.field("sds")["herd"].data[0]

    def density(u, own):
        chances = special.expit(dense.x[own] @ dense.coef + sd * u)
        counts = stats.binom.pmf(case.data.incidence[own], case.data.w[own], chances)
        return counts.prod() * stats.norm.pdf(u)

    herds = (np.asarray(case.data.herd == herd) for herd in case.data.herd.unique())
    likelihoods = [
        integrate.fixed_quad(np.vectorize(density, excluded=[1]), -7, 7, (own,), 60)[0]
        for own in herds
    ]
    assert_allclose(numbers(fit, "loglik"), np.log(likelihoods).sum(), rtol=1e-8)


def test_predictions():
    fit = fit_of(SLEEP)
    effects = [fit.field("effects")[key].row(0)[0] for key in ("Subject", "Subject.Days")]
    assert_allclose(effects, [2.25855, 9.19898], atol=1e-3)  # those of lme4's manual
    mean = numbers(fit, "coef") @ [1, 3]
    found = with_fit('predict(fit, {"Days": 3, "Subject": [308, 1, nan]})', fit)
    assert_allclose(found.row(0), [mean + np.dot(effects, [1, 3]), mean, np.nan])
    new = with_fit('predict(fit, {"Days": 0}, random=False, interval="prediction")', fit)
    variances = fit.field("variances")
    variance = numbers(fit, "se")[0] ** 2 + variances["Subject"].data + variances["residual"].data
    assert_allclose(
        (new["upper"].data - new["lower"].data) / 2, stats.t.ppf(0.975, 17) * variance**0.5, 1e-6
    )


def test_simulated_responses_have_the_fitted_covariance():
    fit, days = fit_of(SLEEP), np.array([0, 9, 0, 9])
    new = '{"Days": [0, 9, 0, 9], "Subject": [7, 7, 308, 308]}'
    y = evaluate(f'simulate(fit, {new}, coef={{"Days": 2}})', {"fit": fit}, 40_000).value.data
    variances = {key: value.data[0] for key, value in fit.field("variances").items()}
    both = fit.field("covariances")["Subject.Intercept.Days"].data[0]
    between = (
        variances["Subject"]
        + both * np.add.outer(days, days)
        + variances["Subject.Days"] * np.outer(days, days)
    )
    expected = between * np.kron(np.eye(2), np.ones((2, 2))) + variances["residual"] * np.eye(4)
    sds = np.sqrt(np.diag(expected))
    assert np.abs((np.cov(y.T) - expected) / np.outer(sds, sds)).max() < 4 * np.sqrt(2 / len(y))
    assert (
        np.abs((y.mean(axis=0) - numbers(fit, "coef")[0] - 2 * days) / sds).max()
        < 4 / len(y) ** 0.5
    )


@pytest.mark.parametrize(
    "call",
    [
        'bootstrap(fit["Days"], rows=[Days, Reaction], cluster=Subject, resamples=499)',
        'parametric_bootstrap(fit["Days"], redraw={"Reaction": simulate(fit)}, resamples=499)',
        'jackknife(fit["Days"], rows=[Days, Reaction], cluster=Subject)',
    ],
)
def test_resampling_finds_the_standard_error(call):
    values = {name: Batch.shared(column) for name, column in columns_of(SLEEP.data).items()}
    found, faults = evaluate(call, values, lines={"fit": f'lmm("{SLEEP.formula}")'})
    assert not faults
    assert_allclose(found["se"], 1.5458, rtol=0.12)


def test_the_guide(run_study):
    trial, components, _ = manual.studies("mixed-models#mixed-models")
    summary = run_study(trial).summary.query("measure == 'coverage'")
    assert (abs(summary.value - 0.95) < 4 * summary.mcse).all()
    summary = run_study(components).summary.query("measure == 'bias' and method == 'REML'")
    assert list(summary.target) == ["subject", "residual"]
    assert (abs(summary.value) < 4 * summary.mcse).all()


def test_the_guides_pilot(cli, write):
    place = "mixed-models#power-from-a-pilot-data-set"
    write("pilot.yaml", manual.blocks(place, "yaml")[0])
    manual.succeed(cli, *([*command, "replicates=200"] for command in manual.commands(place)))


def test_a_residual_that_vanishes_exactly_is_a_perfect_fit():
    data = {"y": [29, 30, 30, 29], "x": [30, 31, 30, 30], "g": [0, 1, 2, 0]}
    assert "the fit is perfect" in failure('lmm("y ~ x + (1 | g)")', **data)
