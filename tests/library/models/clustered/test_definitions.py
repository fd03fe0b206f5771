"""The corrected sandwiches and the absorbed effects, against dense algebra and exact theory."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose

from tests.library.models.clustered.designs import few_clusters, marginal, panel
from tests.library.models.clustered.helpers import failure_of, fit_of
from tests.library.models.helpers import numbers, on
from tests.library.models.mixed.helpers import columns_of, with_fit


def inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.where(values > 1e-9, np.abs(values) + 1e-300, np.inf) ** -0.5 @ vectors.T


def cr2(x, y, g, hypothesis):
    """The covariance, and the Wishart df of a hypothesis, from Pustejovsky and Tipton (2018)."""
    bread = np.linalg.inv(x.T @ x)
    rest = np.eye(len(y)) - x @ bread @ x.T
    own = [g == label for label in np.unique(g)]
    maps = np.array([bread @ x[i].T @ inverse_root(rest[i][:, i]) @ rest[i] for i in own])
    parts = inverse_root(hypothesis @ bread @ hypothesis.T) @ hypothesis @ maps
    p = np.einsum("isn,jtn->ijst", parts, parts)
    variances = np.einsum("ijst,ijts->", p, p) + np.einsum("ijss,ijtt->", p, p)
    return (maps @ y).T @ (maps @ y), len(hypothesis) * (len(hypothesis) + 1) / variances


@pytest.mark.parametrize("seed", range(30))
def test_cr2_follows_its_definition(seed):
    case = few_clusters(seed)
    if seed % 3 == 0:
        case.data["w"] = 1 + np.arange(len(case.data)) % 4
    data, fit = case.data, fit_of(case)
    roots = np.sqrt(np.asarray(data.get("w", 1.0)))
    x = (np.array([np.ones(len(data)), data.arm, data.x, data.z]) * roots).T
    arguments = x, data.y.to_numpy() * roots, data.g.to_numpy()
    vcov, df = cr2(*arguments, np.array([[0, 1, -2, 0]]))
    assert_allclose(numbers(fit, "vcov"), vcov.ravel(), rtol=1e-6)
    assert_allclose(with_fit('contrast(fit, {"arm": 1, "x": -2})', fit)["df"], df, rtol=1e-6)
    eta, coef = cr2(*arguments, np.eye(4)[2:])[1], numbers(fit, "coef")[2:]
    if eta > 1:
        test = with_fit('wald_test(fit, ["x", "z"])', fit)
        f = coef @ np.linalg.solve(vcov[2:, 2:], coef) * (eta - 1) / (2 * eta)
        assert_allclose([test["statistic"][0], test["df"][0]], [f, eta - 1], rtol=1e-6)


def test_cr2_is_the_t_test_of_equal_clusters_means():
    y, g = np.random.default_rng(0).normal(size=40), np.arange(40) // 5
    found = on('ols("y ~ arm", cluster=g, cov="CR2")["arm"]', y=y, g=g, arm=g % 2)
    means = y.reshape(8, 5).mean(axis=1)
    assert_allclose(found["p_value"], scipy.stats.ttest_ind(means[::2], means[1::2]).pvalue)


def test_cr2_without_clusters_is_hc2():
    data = columns_of(few_clusters(0).data)
    fits = [on(f'ols("y ~ x + z", cov="{cov}")', **data) for cov in ("CR2", "HC2")]
    assert_allclose(*(numbers(fit, "vcov") for fit in fits))


def test_cr2_has_no_test_for_an_arm_of_one_cluster():
    y, g = np.random.default_rng(0).normal(size=40), np.arange(40) // 5
    assert np.isnan(on('ols("y ~ arm", cluster=g, cov="CR2")["arm"]', y=y, g=g, arm=g < 1)["df"])


def test_cr2_is_the_same_with_the_clusters_effects_absorbed():
    data = columns_of(few_clusters(1).data)
    formulas = "y ~ x + z | g", "y ~ x + z + C(g)"
    one, other = (on(f'ols("{f}", cluster=g, cov="CR2")["x"]', **data) for f in formulas)
    assert_allclose([one["se"], one["df"]], [other["se"], other["df"]])


@pytest.mark.parametrize("seed", range(30))
def test_the_corrections_of_gee_follow_their_definitions(seed):
    case = marginal(seed)
    data, fit = case.data, fit_of(case)
    x, mean = np.column_stack([np.ones(len(data)), data.arm, data.x]), numbers(fit, "fitted")
    variance = {"gaussian": 1 + 0 * mean, "binomial": mean * (1 - mean), "poisson": mean}
    variance, slope = variance[case.family], variance[case.family]
    if case.link == "probit":
        slope = scipy.stats.norm.pdf(x @ numbers(fit, "coef"))
    clusters, alpha = [], numbers(fit, "correlation")[0]
    for own in data.groupby("g").indices.values():
        lags = np.abs(np.subtract.outer(*[data.t.to_numpy()[own]] * 2))
        v = alpha ** (lags if case.kind == "ar1" else lags > 0)
        v = v * np.sqrt(np.outer(variance[own], variance[own]))
        d = x[own] * slope[own, np.newaxis]
        clusters.append((d, np.linalg.solve(v, d).T, data.y.to_numpy()[own] - mean[own]))
    bread = np.linalg.inv(sum(weighted @ d for d, weighted, _ in clusters))
    for cov, root in [("HC2", scipy.linalg.sqrtm), ("HC3", np.asarray)]:
        scores = [
            bread @ weighted @ np.linalg.solve(root(np.eye(len(d)) - d @ bread @ weighted), r).real
            for d, weighted, r in clusters
        ]
        found = numbers(fit_of(case, f', cov="{cov}"'), "se")
        assert_allclose(found, np.linalg.norm(scores, axis=0), rtol=1e-6)


@pytest.mark.parametrize("visits", [2, 4])
def test_kenward_roger_is_hotellings_test_when_no_visit_is_missed(visits):
    y = np.random.default_rng(1).normal(0.3, 1, (9, visits)).cumsum(axis=1)
    g, t = np.divmod(np.arange(y.size), visits)
    call = 'wald_test(mmrm("y ~ 0 + C(t)", subject=g, visit=t, df="kenward-roger"))'
    found, means = on(call, y=y.ravel(), g=g, t=t), y.mean(axis=0)
    f = 9 * means @ np.linalg.solve(np.cov(y.T), means) * (9 - visits) / (8 * visits)
    assert_allclose([found["statistic"][0], found["df"][0]], [f, 9 - visits], rtol=1e-6)


def sparse_design(parts):
    """Workers who move between few of many firms, in so many unconnected parts."""
    rng = np.random.default_rng(parts)
    g = np.repeat(np.arange(120), 3)
    h = (g // parts // 2 + rng.integers(0, 3, 360)) * parts + g % parts
    return {"g": g, "h": h, "x": rng.normal(size=360), "y": np.sin(h) + rng.normal(size=360)}


@pytest.mark.parametrize("parts", [1, 3])
def test_sparse_and_unconnected_effects_are_those_of_least_squares(parts):
    data = sparse_design(parts)
    x = np.column_stack([data["x"], *(np.equal.outer(data[f], np.unique(data[f])) for f in "gh")])
    coef, _, rank, _ = np.linalg.lstsq(x, data["y"])
    fit = on('ols("y ~ x | g + h")', **data)
    assert numbers(fit, "df") == 360 - rank
    assert_allclose(numbers(fit, "coef"), coef[0])
    assert_allclose(numbers(fit, "fitted"), x @ coef, atol=1e-8)


def test_levels_that_are_new_or_unconnected_have_no_prediction():
    call = 'predict(ols("y ~ x | g + h"), {"x": 0, "g": [0, 0, 0, 500], "h": [3, 4, 999, 3]})'
    assert np.isnan(numbers(on(call, **sparse_design(3)))).tolist() == [False, True, True, True]


@pytest.mark.parametrize("shift", [0, 1e9])
def test_absorbed_effects_are_those_of_terms(shift):
    data = columns_of(panel(1).data)
    data["y"] = data["y"].round(3) + shift
    calls = [
        'ols("y ~ d + x | g + t", offset=h)["d"]',
        'ols("y ~ d + x + C(g) + C(t)", offset=h)["d"]',
        'lr_test(ols("y ~ x | g + t"), ols("y ~ d + x | t + g"))',
        'lr_test(ols("y ~ x + C(g) + C(t)"), ols("y ~ d + x + C(g) + C(t)"))',
    ]
    found = [on(call, **data)["statistic"] for call in calls]
    assert_allclose(found[::2], found[1::2], rtol=1e-4 if shift else 1e-8)


def test_a_term_that_the_effects_absorb_fails():
    case = panel(1)._replace(formula="y ~ x + I(sin(g) + t / 3) | g + t")
    assert "combination of the absorbed effects" in failure_of(case)
