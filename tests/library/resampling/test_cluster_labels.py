"""A cluster that is drawn twice counts as two, however its groups are labelled."""

import numpy as np
import pytest
from scipy import stats

from simstudy.core.errors import InputError
from tests.library.resampling.helpers import Found, simulate

SITE, CHILD = np.repeat(np.arange(8), 6), np.repeat(np.arange(16), 3)
COLUMNS = {
    "v": np.random.default_rng(1).normal(size=48) + np.sin(CHILD),
    "site": SITE,
    "child": CHILD,
    "name": np.array([f"c{child}" for child in CHILD]),
    "turn": CHILD % 2,
    "given": SITE % 2,
    "wave": np.tile([1, 2, 3], 16),
}
LINES = {
    "arm": "site % 2",
    "arms": "tile([0, 1], 4)",
    "allotted": "arms[site]",
    "code": "100 * site + turn",
    "late": "site[wave > 1]",
    "later": "v[wave > 1]",
    "trial": '{"u": v, "site": site, "id": child}',
}


def resampled(expression, rows, cluster="site"):
    call = (
        f'bootstrap({expression}, rows={rows}, cluster={cluster}, resamples=39, interval="basic")'
    )
    found = Found(call, LINES, **COLUMNS)
    assert found.error is None
    return found.resampled


@pytest.mark.parametrize("arm", ["arm", "allotted"])
def test_what_is_computed_from_a_label_goes_with_its_cluster(arm):
    expected = resampled('ols("v ~ given", cluster=site)["given"].se', "[v, given]")
    assert resampled(f'ols("v ~ {arm}", cluster=site)["{arm}"].se', "v") == pytest.approx(expected)
    assert set(resampled(f'ols("v ~ wave:{arm} | site").df', "[v, wave]")) == {48 - 8 - 1}


@pytest.mark.parametrize(
    ("expression", "rows", "cluster", "groups"),
    [
        ('48 - 1 - ols("v ~ wave | child").df', "[v, wave, child]", "site", 16),
        ("length(per_group(mean, v, name))", "[v, name]", "site", 16),
        ("length(per_group(mean, v, code))", "[v, turn]", "site", 16),
        ("length(per_group(mean, later, late))", "[v, wave]", "site", 8),
        ("length(per_group(mean, trial.u, trial.site))", "trial", "trial.site", 8),
        ('ols("u ~ 1", trial, cluster=trial["id"])["Intercept"].df + 1', "trial", "site", 16),
        ('48 - 1 - ols("u ~ I(u**2) | id", trial).df', "trial", "trial.site", 16),
        ("length(per_group(mean, v, wave))", "[v, wave]", "site", 3),
    ],
)
def test_nested_groups_are_drawn_twice_too_and_crossed_ones_are_not(
    expression, rows, cluster, groups
):
    assert set(resampled(expression, rows, cluster)) == {groups}


@pytest.mark.parametrize("term", ["site", "I(site + 0)"])
def test_a_label_that_is_a_slope_keeps_its_value(term):
    slopes = resampled(f'ols("I(child - turn) ~ {term}")["{term}"]', "[child, turn]")
    assert slopes == pytest.approx(2)


def test_a_label_cannot_be_new_and_keep_its_value():
    call = 'bootstrap(ols("v ~ wave:I({0} % 2) | {0}").df, rows=[v, wave, child], cluster=site)'
    with pytest.raises(InputError, match="both groups by site"):
        Found(call.format("site"), **COLUMNS)
    assert "both groups by child" in Found(call.format("child"), **COLUMNS).error


def test_a_shuffle_between_clusters_is_the_permutation_test_of_their_means():
    found = Found(
        'permutation_test(ols("v ~ arm")["arm"], shuffle=arm, cluster=site)', LINES, **COLUMNS
    )
    means = COLUMNS["v"].reshape(8, 6).mean(axis=1)
    exact = stats.permutation_test((means[1::2], means[::2]), lambda a, b: a.mean() - b.mean())
    assert len(found.resampled) == 70
    assert found.p_value == pytest.approx(exact.pvalue)
    mistaken = 'permutation_test(ols("v ~ turn")["turn"], shuffle=turn, cluster=site)'
    assert "turn varies within a cluster" in Found(mistaken, **COLUMNS).error


def test_unequal_clusters_are_shuffled_as_their_own_arms_would_be():
    lines = {
        "count": "draw(integers(4, 7))",
        "arms": "sample(arange(count) % 2)",
        "site": "sample(repeat(arange(count), draw(integers(2, 5), count)))",
        "arm": "arms[site]",
        "v": "draw(normal(arm))",
    }
    whole, own = (
        simulate(f'permutation_test(ols("v ~ arm")["arm"], {how})', lines, 20)[0]["p_value"]
        for how in ("shuffle=arm, cluster=site", "shuffle=arms")
    )
    assert whole == pytest.approx(own)
