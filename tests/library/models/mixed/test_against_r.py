"""Mixed models against lmerTest, pbkrtest and glmer.

R takes its Hessians by differences and inverts them with a tolerance, which fails for uncentred
slopes and huge variances. Where it differs, the definition in dense algebra decides.
`python -m benchmarks.mixed` runs these tests on all the awkward designs.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.language.standalone import evaluate
from tests.library.models.helpers import numbers
from tests.library.models.mixed import designs
from tests.library.models.mixed.definitions import Dense
from tests.library.models.mixed.helpers import fit_of, with_fit

LINES = (Path(__file__).parent / "expected.jsonl").read_text().splitlines()
EXPECTED = {answers["case"]: answers for answers in map(json.loads, LINES)}
PUBLISHED = designs.published()
SOME_LINEAR = (*range(140), 185, 436, 478)  # the last have several maxima or a huge variance


def each_df(fit):
    return [term["df"][0] for term in fit.targets().values()]


def f_test(fit, text="wald_test(fit)"):
    test = with_fit(text, fit)
    return [test["statistic"][0], test["df"][0]]


def agree(ours, theirs):
    return np.allclose(np.hstack(ours), np.hstack(theirs), rtol=1e-3, atol=0)


def check_estimates(fit, r, tolerance):
    se, variances = numbers(fit, "se"), sorted(v.data[0] for v in fit.field("variances").values())
    assert_allclose(numbers(fit, "coef") / se, r["coef"] / se, rtol=1e-6, atol=tolerance)
    assert_allclose(
        variances,
        r["variances"],
        atol=tolerance * max(variances[-1], 1e-3 * se.min() ** 2) + 1e-7 * ("df" not in r),
    )
    assert_allclose(numbers(fit, "fitted")[:2], r["fitted"], rtol=tolerance, atol=tolerance * se[0])


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_manuals_examples(name):
    case, r = PUBLISHED[name], EXPECTED[name]
    fit = fit_of(case)
    check_estimates(fit, r, 1e-5)
    assert_allclose(numbers(fit, "se"), r["se"], rtol=1e-5)
    assert numbers(fit, "singular") == r["singular"]
    if case.quadrature == 1:  # glmer leaves a constant out of the others
        assert_allclose(numbers(fit, "loglik"), r["loglik"], rtol=0, atol=1e-6)
    if "df" in r:
        assert_allclose(each_df(fit), r["df"], rtol=1e-4)
    if "joint" in r:
        assert_allclose(f_test(fit), r["joint"], rtol=1e-4)
    if "kr_df" in r:
        fit = fit_of(case, ', df="kenward-roger"')
        assert_allclose(numbers(fit, "se"), r["kr_se"], rtol=1e-5)
        assert_allclose(each_df(fit), r["kr_df"], rtol=1e-5)
    if "kr_joint" in r:
        assert_allclose(f_test(fit), r["kr_joint"], rtol=1e-5)


@pytest.mark.parametrize("name", ["cake", "cake unbalanced"])
@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize(("df", "key"), [("satterthwaite", "type"), ("kenward-roger", "kr_type")])
def test_tables_of_effects(name, kind, df, key):
    fit = fit_of(PUBLISHED[name], f', df="{df}"')
    terms = ["recipe", "heat", "recipe:heat"]
    found = np.array([f_test(fit, f'effect_test(fit, "{term}", type={kind})') for term in terms])
    expected = np.reshape(EXPECTED[name][f"{key}{kind}"], (3, 2))
    if kind == 2 and name == "cake unbalanced":  # lmerTest would weigh the cells by their sizes
        assert_allclose(
            found[:, 0], EXPECTED[name]["car_type2"], rtol=1e-3 if "kr" in key else 1e-5
        )
        assert_allclose(found[:, 1], expected[:, 1], rtol=1e-3)
    else:
        assert_allclose(found, expected, rtol=1e-4)


@cache
def at_the_same_maximum(kind, seeds):
    """Fit awkward designs of a kind, and give those in which R finds our maximum too."""
    same = []
    for seed in seeds:
        case, r = getattr(designs, kind)(seed), EXPECTED[f"{kind} {seed}"]
        fit = fit_of(case)
        loglik = numbers(fit, "loglik")[0] if case.quadrature == 1 else r["loglik"][0]
        # With its default tolerance, glmer's value is not quite Laplace's.
        rivals = r["loglik"] + (r["default_loglik"] if kind == "linear" else [])
        assert loglik > max(rivals) - 1e-6, seed
        if loglik < r["loglik"][0] + 1e-6:
            same.append((case, fit, r))
    return same


@pytest.mark.parametrize("seeds", [SOME_LINEAR])
def test_awkward_linear_designs(seeds):
    assert len(at_the_same_maximum("linear", seeds)) > 0.85 * len(seeds)
    for _, fit, r in at_the_same_maximum("linear", seeds):
        check_estimates(fit, r, 1e-3)
        assert_allclose(numbers(fit, "se"), r["se"], rtol=1e-3)


@pytest.mark.parametrize("seeds", [SOME_LINEAR])
def test_satterthwaite_in_awkward_designs(seeds):
    agreed = []
    for case, fit, r in at_the_same_maximum("linear", seeds):
        ours = each_df(fit), f_test(fit)[1]
        agreed.append(agree(ours, (r["df"], r["joint"][1])))
        assert agreed[-1] or agree(ours, Dense(fit).satterthwaite(case.reml)), r["case"]
    assert np.mean(agreed) > 0.85


@pytest.mark.parametrize("seeds", [SOME_LINEAR])
def test_kenward_roger_in_awkward_designs(seeds):
    agreed = []
    for case, _, r in at_the_same_maximum("linear", seeds):
        if case.reml:
            fit = fit_of(case, ', df="kenward-roger"')
            joint, faults = evaluate("wald_test(fit)", {"fit": fit})
            ours = numbers(fit, "se"), each_df(fit), [joint["statistic"][0], joint["df"][0]]
            assert bool(faults) == (min(ours[2]) <= 0)  # where R reports a negative F or df
            if "kr_joint" in r:
                agreed.append(agree(ours, (r["kr_se"], r["kr_df"], r["kr_joint"])))
            if "kr_joint" not in r or not agreed[-1]:
                assert agree(ours, Dense(fit).kenward_roger()), r["case"]
    assert np.mean(agreed) > 0.9


@pytest.mark.parametrize("seeds", [range(40)])
def test_awkward_generalized_designs(seeds):
    agreed = []
    for _, fit, r in at_the_same_maximum("generalized", seeds):
        check_estimates(fit, r, 1e-3)
        agreed.append(agree([numbers(fit, "se")], [r["se"]]))
        assert agreed[-1] or agree([numbers(fit, "se")], [Dense(fit).laplace_se()]), r["case"]
    assert sum(agreed) > 0.85 * len(seeds)
