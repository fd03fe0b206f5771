import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from simstudy.library.resampling.summaries import SOME_FAILED
from tests.library.resampling.helpers import FIRST, SECOND, Found, simulate

SLEEP_P = 15_048 / 184_756
LINES = {"d": "x - y"}


def assert_sampled(found, exact, resamples):
    extreme = found.p_value * (resamples + 1) - 1
    assert extreme == pytest.approx(round(extreme))
    assert stats.binomtest(round(extreme), resamples, exact).pvalue > 1e-4


@pytest.mark.parametrize(
    "call",
    [
        "t_test(x, y), pool=[x, y]",
        "t_test(x, y, equal_var=True), pool=[y, x]",
        'mean(x) - mean(y), pool=[x, y], alternative="absolute"',
        'sum(x), pool=[x, y], alternative="two-sided"',
        't_test(extra[drug == "a"], extra[drug == "b"]), shuffle=drug',
    ],
)
def test_sleep_by_enumeration_and_by_sampling(call):
    assert Found(f"permutation_test({call}, resamples=184756)").p_value == SLEEP_P
    assert_sampled(Found(f"permutation_test({call}, resamples=50000)"), SLEEP_P, 50_000)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e4), (1, 1e8)])
def test_ties_are_found_at_any_scale(scale, offset):
    text = 'permutation_test(mean(x) - mean(y), [x, y], resamples=200000, alternative="absolute")'
    assert Found(text, x=FIRST * scale + offset, y=SECOND * scale + offset).p_value == SLEEP_P


def test_an_outlier_makes_no_false_ties():
    text = 'permutation_test(mean(x) - mean(y), pool=[x, y], alternative="greater")'
    assert Found(text, x=[1e9, 5, 6, 7], y=[1, 2, 3, 4]).p_value == 1 / 70


def test_a_statistic_that_is_zero_but_for_rounding_has_its_ties():
    x, y = [0.1, 0.2, 0.7, 0.4], [0.3, 0.3, 0.2, 0.6]
    tenths = [Fraction(str(value)) for value in x + y]
    exact = np.mean([sum(part) >= sum(tenths[:4]) for part in itertools.combinations(tenths, 4)])
    text = 'permutation_test(mean(x) - mean(y), pool=[x, y], alternative="greater")'
    assert Found(text, x=x, y=y).p_value == exact


def test_paired_sleep_by_signs():
    assert Found("permutation_test(t_test(d), flip=d)", LINES).p_value == 4 / 1024
    assert (
        Found('permutation_test(t_test(d, alternative="less"), flip=d)', LINES).p_value == 2 / 1024
    )
    sampled = Found("permutation_test(t_test(x), flip=x, resamples=999)")
    assert_sampled(sampled, Found("permutation_test(t_test(x), flip=x)").p_value, 999)


@pytest.mark.parametrize(
    ("call", "centred"),
    [
        ("t_test(x, mu=2), flip=x", "t_test(less), flip=less"),
        ('t_test(x, mu=2).statistic, flip=x, alternative="absolute"', "t_test(less), flip=less"),
        ("wilcoxon_test(x, mu=2), flip=x", "wilcoxon_test(less), flip=less"),
        ('mean(x), flip=x, null=2, alternative="two-sided"', "t_test(less), flip=less"),
        ("t_test(x, y, mu=2), pool=[x, y]", "t_test(less, y), pool=[less, y]"),
        ("t_test(y, x, mu=-2), pool=[x, y]", "t_test(less, y), pool=[less, y]"),
        ("t_test(x, y, mu=2, trim=0.1), pool=[x, y]", "t_test(less, y, trim=0.1), pool=[less, y]"),
    ],
)
def test_a_null_value_moves_the_data(call, centred):
    data = {"x": FIRST.round() + 2.5, "less": FIRST.round() + 0.5}
    found, expected = (Found(f"permutation_test({c})", **data).p_value for c in (call, centred))
    assert found == expected
    assert 0.01 < found < 0.9


@pytest.mark.parametrize("alternative", ["less", "greater", "two-sided"])
def test_exact_p_values_agree_with_scipy(alternative):
    x, y, z = FIRST[:3], SECOND[:2], FIRST[5:9]

    def check(call, samples, statistic, kind):
        theirs = stats.permutation_test(
            samples, statistic, permutation_type=kind, alternative=alternative
        )
        text = f'permutation_test({call}, alternative="{alternative}")'
        found = Found(text, x=x, y=y, z=z, u=FIRST[:6], v=SECOND[:6])
        assert found.p_value == pytest.approx(theirs.pvalue, rel=1e-12)

    def spread(x, y, z, axis):
        return np.median(x, axis) + 2 * y.mean(axis) - z.max(axis)

    def product(u, axis):
        return (u * SECOND[:6]).sum(axis)

    check("median(x) + 2 * mean(y) - max(z), pool=[x, y, z]", (x, y, z), spread, "independent")
    check("sum(u * v), shuffle=u", (FIRST[:6],), product, "pairings")
    check("median(u), flip=u", (FIRST[:6],), np.median, "samples")


def test_a_statistic_that_minds_the_order_meets_every_order():
    found = Found(
        'permutation_test(sum(x * y), [x, y], alternative="less")', x=[1, 2, 4], y=[9, 5, 3]
    )
    products = [np.dot(p[:3], p[3:]) for p in itertools.permutations([1, 2, 4, 9, 5, 3])]
    assert found.p_value == np.mean(np.array(products) <= 31)


def test_rank_tests_get_their_exact_p_values():
    x, y = np.array([1.5, 3, 8, 9, 12, 20]), np.array([0, 1, 2, 4, 7.0])
    found = Found("permutation_test(wilcoxon_test(x, y), pool=[x, y])", x=x, y=y)
    assert found.p_value == pytest.approx(stats.mannwhitneyu(x, y, method="exact").pvalue)


@pytest.mark.parametrize("alternative", ["less", "greater", "absolute", "two-sided"])
def test_constant_data_are_no_evidence(alternative):
    text = f'permutation_test(mean(x) - mean(y), pool=[x, y], alternative="{alternative}")'
    assert Found(text, x=[0.1] * 13, y=[0.1] * 24).p_value == 1


def test_resamples_that_fail_are_counted():
    text = "permutation_test(mean(x) if sd(x) > 0 else nan, pool=[x, y], alternative='two-sided')"
    found = Found(text, x=[0, 0, 1], y=[0, 1, 1])
    assert (found.failed_resamples, found.p_value, found.warning) == (2, 1, SOME_FAILED)


def test_an_infinite_statistic_is_extreme():
    text = 'permutation_test(1 / sum(x), pool=[x, y], alternative="greater")'
    assert Found(text, x=[0, 0], y=[0, 1, 2]).p_value == 3 / 10


def test_missing_values_leave_the_pool():
    text = "permutation_test(t_test(x, y), pool=[x, y], resamples=200000)"
    assert Found(text, x=np.r_[FIRST, np.nan], y=np.r_[np.nan, np.nan, SECOND]).p_value == SLEEP_P


def test_a_monte_carlo_test_under_normality_is_the_t_test():
    found = Found('monte_carlo_test(t_test(x), {"x": draw(normal(sd=sd(x)), 10)}, 20000)')
    assert_sampled(found, stats.ttest_1samp(FIRST, 0).pvalue, 20_000)
    assert found.statistic == pytest.approx(stats.ttest_1samp(FIRST, 0).statistic)


CALLS = [
    "t_test(x, y), pool=[x, y]",
    "t_test(x, w), pool=[x, w]",
    'cov(x, z), shuffle=z, alternative="greater"',
    "t_test(d), flip=d",
]


def p_values(call, population):
    sizes = {"x": 12, "z": 12, "y": 20, "w": 60}
    lines = {name: f"draw({population}, {size})" for name, size in sizes.items()}
    found, faults = simulate(
        f"permutation_test({call}, resamples=99)", lines | {"d": "x - z"}, 5000
    )
    return found["p_value"][~faults.failed]


@pytest.mark.parametrize("call", CALLS)
def test_p_values_are_uniform_under_the_null(call):
    counts = np.bincount(np.rint(p_values(call, "lognormal()") * 100).astype(int) - 1)
    assert stats.chisquare(counts.reshape(20, 5).sum(axis=1)).pvalue > 1e-4


@pytest.mark.parametrize("call", CALLS)
def test_the_size_holds_on_discrete_data(call):
    found = p_values(call, "poisson(0.5)")
    for level in (0.05, 0.2):
        rejected = int((found <= level).sum())
        assert stats.binomtest(rejected, len(found), level, "greater").pvalue > 1e-3
        assert rejected > len(found) * level / 5
