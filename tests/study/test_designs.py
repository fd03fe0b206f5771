"""Run the designs of the manual's guides, and hold their results against theory."""

import re

import numpy as np
import pytest
from scipy import integrate, special, stats

from tests import manual


@pytest.fixture
def recipe(run_study):
    return lambda place, *overrides: run_study(*manual.studies(place), *overrides, jobs=1)


def agrees(run, method, measure, expected, **levels):
    """Within four Monte Carlo errors. `expected` is a number, or a function of the levels."""
    cells = run.summary.query("method == @method and measure == @measure")
    for name, level in levels.items():
        cells = cells[cells[name] == level]
    wanted = [expected(cell) if callable(expected) else expected for cell in cells.itertuples()]
    return len(cells) > 0 and (np.abs(cells.value - wanted) <= 4 * cells.mcse).all()


def continuing(bounds, drift):
    """The chance of passing each look, by Armitage, McPherson and Rowe's (1969) recursion."""
    places, masses, chances = np.zeros(1), np.ones(1), []
    nodes, weights = np.polynomial.legendre.leggauss(100)
    for look, bound in enumerate(bounds, 1):
        reach = bound * np.sqrt(look)
        density = stats.norm.pdf(reach * nodes[:, None] - places - drift) @ masses
        places, masses = reach * nodes, reach * weights * density
        chances.append(masses.sum())
    return np.array(chances)


def test_group_sequential_trial(recipe):
    bounds = {"pocock": [2.413] * 5, "obrien_fleming": 2.040 * np.sqrt(5 / np.arange(1, 6))}

    def going_on(cell):
        return continuing(bounds[cell.boundary], cell.effect * np.sqrt(10))

    run = recipe("survival#group-sequential-trial")
    assert agrees(run, "rejects", "rate", 0.05, effect=0)
    assert agrees(run, "rejects", "rate", lambda cell: 1 - going_on(cell)[-1])
    assert agrees(
        run, "patients_per_arm", "mean", lambda cell: 20 * (1 + going_on(cell)[:-1].sum())
    )
    sizes = [round(20 * (1 + continuing(b, 0.5 * np.sqrt(10))[:-1].sum())) for b in bounds.values()]
    page = manual.text("survival")
    assert re.findall(r"needs (\d+) patients.*\n(\d+)\.", page) == [tuple(map(str, sizes))]


def test_optional_stopping(recipe):
    published = [0.05, 0.083, 0.107, 0.126, 0.142]
    run = recipe("survival#optional-stopping")
    assert agrees(run, "ever_significant", "rate", lambda cell: published[cell.looks - 1])
    assert run.shares.empty


def test_publication_bias(recipe):
    se = np.sqrt(2 / np.arange(20, 201))

    def chances(effect):
        return 0.1 + 0.9 * stats.norm.sf(1.96 - effect / se)

    def bias(cell):
        return (
            np.sum(0.9 * se * stats.norm.pdf(1.96 - cell.effect / se)) / chances(cell.effect).sum()
        )

    run = recipe(
        "meta-analysis", "replicates=500", "grid.chance=0.1", "+methods.unweighted=mean(d)"
    )
    assert agrees(run, "unweighted", "bias", bias)
    for cell in run.shares.itertuples():
        accepted = chances(cell.effect).mean()
        error = accepted * np.sqrt((1 - accepted) / (500 * 30))
        assert cell.share == pytest.approx(1 - accepted, abs=4 * error)


def test_an_intercept_tuned_to_a_prevalence(recipe):
    def given_five_events(cell):
        return stats.binom(cell.n, 0.1).expect(lb=5, conditional=True) / cell.n

    run = recipe("prediction#an-intercept-tuned-to-a-prevalence", "replicates=1000")
    assert agrees(run, "prevalence", "mean", given_five_events)


def test_cross_validation(recipe):
    def prediction_error(cell):  # of a fit to m observations of two normal covariates
        m = 0.9 * cell.n
        return (m + 1) * (m - 2) / (m * (m - 4))

    run = recipe("prediction#cross-validation", "replicates=1000")
    assert agrees(run, "tenfold", "mean", prediction_error)
    assert agrees(run, "apparent", "mean", lambda cell: 1 - 3 / cell.n)
    estimates = run.replicates().groupby("method").estimate
    np.testing.assert_allclose(estimates.get_group("tenfold"), estimates.get_group("from_one_fit"))


def test_wild_cluster_bootstrap(recipe):
    run = recipe("mixed-models#wild-cluster-bootstrap", "replicates=600")
    assert agrees(run, "wild", "rejection", 0.05)
    assert not agrees(run, "cluster_robust", "rejection", 0.05)


def test_g_computation_and_aipw(recipe):
    confounding = integrate.quad(lambda x: x * special.expit(x), -1, 1)[0]  # E(x | a = 1)

    def bias(*models):
        return lambda cell: 3 * confounding * all(getattr(cell, m) == "wrong" for m in models)

    run = recipe("causal#g-computation-and-aipw", "replicates=500")
    assert agrees(run, "g_computation", "bias", bias("outcome_model"))
    assert agrees(run, "weighting", "bias", bias("treatment_model"))
    assert agrees(run, "aipw", "bias", bias("outcome_model", "treatment_model"))


def test_stepped_wedge(recipe):
    def standard_error(cell):  # Hussey and Hughes (2007), equation 8
        t, within, between = cell.periods, 1 / 10, 0.3**2
        treated = np.arange(t) > (np.arange(12) % (t - 1))[:, None]
        u, w, v = treated.sum(), (treated.sum(0) ** 2).sum(), (treated.sum(1) ** 2).sum()
        information = (12 * u - w) * within + (u**2 + 12 * t * u - t * w - 12 * v) * between
        return np.sqrt(12 * within * (within + t * between) / information)

    run = recipe("mixed-models#stepped-wedge", "replicates=1000")
    assert agrees(run, "mixed_model", "empirical_se", standard_error)
    assert agrees(run, "mixed_model", "coverage", 0.95)
