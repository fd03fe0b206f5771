"""Adjusted power against theory, and its SE against the real spread of many studies."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from simstudy.measures.apply import influence
from simstudy.measures.registry import parse_measure
from tests.measures.helpers import cells_of, measured, numbers

POWER = "adjusted_power(effect=0)"
STUDIES = 800
# The SD of 800 values is off by 2.5%. Allow three times that, and 5% for the approximation.
TOLERANCE = 0.125


def with_null(p_values, null_p_values, **options):
    null = replace(cells_of(p_value=null_p_values), **options)
    return replace(cells_of(p_value=p_values), nulls={(("effect", 0),): null}, **options)


def liberal(z):
    return ndtr(-1.3 * z)


@pytest.mark.parametrize(
    ("shift", "shared", "null_count"),
    [(2.0, False, 1000), (2.0, True, 1000), (0.5, True, 1000), (2.0, False, 400), (1, True, 2500)],
)
def test_the_se_includes_the_error_of_the_critical_value(shift, shared, null_count):
    z, other = np.random.default_rng(0).normal(size=(2, STUDIES, 2500))
    cells = with_null(
        liberal(z[:, :1000] + shift), liberal((z if shared else other)[:, :null_count])
    )
    result, power = measured(POWER, cells), ndtr(shift + ndtri(0.05))
    assert abs(result.value.mean() - power) < 0.3 * result.value.std()
    assert_allclose(np.sqrt(np.mean(result.mcse**2)), result.value.std(), rtol=TOLERANCE)
    assert 0.92 < np.mean((result.lower <= power) & (power <= result.upper)) < 0.98
    terms = influence(parse_measure(POWER), cells.part(slice(3)))
    assert_allclose(np.sqrt((terms**2).sum(axis=1)) / 1000, result.mcse[:3])


def test_the_null_scenario_has_the_nominal_size_and_no_error():
    p_values = np.random.default_rng(0).random(1000) ** 2
    assert numbers(measured(POWER, with_null(p_values, p_values))) == [0.05, 0, 0.05, 0.05]


def test_tied_p_values_give_the_conservative_test():
    rng = np.random.default_rng(0)
    null, other = (
        binom.sf(np.arange(11) - 1, 10, 0.5)[rng.binomial(10, p, (300, 1000))] for p in (0.5, 0.8)
    )
    level = {"significance": np.full(300, 0.1)}  # between the sizes 0.055 and 0.172
    result = measured(POWER, with_null(other, null, **level))
    assert_allclose(result.value.mean(), binom.sf(7, 10, 0.8), atol=0.003)
    assert_allclose(result.mcse.mean(), result.value.std(), rtol=TOLERANCE)


def test_the_limits_cover_where_ties_make_the_critical_value_jump():
    rng, tails = np.random.default_rng(0), binom.sf(np.arange(11) - 1, 10, 0.5)
    null, other = (tails[rng.binomial(10, p, (400, 1000))] for p in (0.5, 0.8))
    result = measured(POWER, with_null(other, null))  # one size is 0.055
    power = binom.sf(8, 10, 0.8)
    assert 0.1 < np.mean(result.value > 0.5) < 0.5
    assert np.mean((result.lower <= power) & (power <= result.upper)) > 0.93


@pytest.mark.parametrize(("rule", "power"), [("drop", 2 / 3), ("count", 3 / 4)])
def test_failures_count_in_the_null_too(rule, power):
    null = np.r_[np.arange(1, 21) / 100, np.full(20, np.nan)]  # critical: 0.02, or 0.03 of all 40
    cells = with_null([0.001, 0.015, 0.025, np.nan], null, on_failure=rule)
    assert measured(POWER, cells).value == power
