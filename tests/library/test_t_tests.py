import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate

X = np.array([2.5, -1, 7, 3.25, 4, 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t_test([1])", "not enough"),
        ("t_test([nan, nan])", "not enough"),
        ("t_test([1, 2], [3, nan])", "not enough"),
        ("t_test([1], [3], equal_var=True)", "not enough"),
        ("t_test([nan], [1, 2, 3], equal_var=True)", "not enough"),
        ("t_test([1, 2, nan], [nan, 1, 2], paired=True)", "not enough"),
        ("t_test([1, 2, 3], trim=0.4)", "not enough"),
        ("t_test([0.1, 0.1, 0.1])", "constant"),
        ("t_test([0, 0], [0, 0])", "constant"),
        ("t_test([1, 1], [2, 2], equal_var=True)", "constant"),
        ("t_test([0.3, 0.1 + 0.2, 0.3])", "constant"),
        ("t_test([0, 1, 1, 1, 9], trim=0.2)", "constant"),
        ("t_test([1, 2, inf])", "infinite"),
        ("t_test([1, 2, 3], [-inf, 2, inf])", "infinite"),
        ("z_test([1])", "not enough"),
        ("z_test([nan], sd=1)", "not enough"),
        ("z_test([1, inf], sd=1)", "infinite"),
    ],
)
def test_data_without_an_answer_fail(text, message):
    assert message in evaluate(text).faults.errors[0]


@pytest.mark.parametrize("options", ["", ", trim=0.2", ", paired=True", ", paired=True, trim=0.2"])
def test_trouble_in_one_row_leaves_the_others_alone(options):
    x, y = np.random.default_rng(1).normal(size=(2, 9, 12))
    text = f"t_test(x, y{options})"
    clean = evaluate(text, {"x": Batch(x), "y": Batch(y)}, 9).value
    x[0, 3], x[1] = np.nan, np.nan
    value, faults = evaluate(text, {"x": Batch(x), "y": Batch(y)}, 9)
    assert np.flatnonzero(faults.failed).tolist() == [1]
    assert np.isfinite(value["p_value"][0])
    for field in clean.fields:
        assert_array_equal(value[field][2:], clean[field][2:])


@pytest.mark.parametrize(("options", "sd"), [(", sd=2", 2), ("", X.std(ddof=1))])
def test_z_test(options, sd):
    found = evaluate(f"z_test(x, mu=1{options})", {"x": Batch.shared(X)}, confidence=0.9).value
    sampling = stats.norm(X.mean(), sd / np.sqrt(len(X)))
    assert_allclose([found["lower"][0], found["upper"][0]], sampling.interval(0.9), rtol=1e-13)
    assert_allclose(found["p_value"], 2 * sampling.cdf(1), rtol=1e-13)
    assert "df" not in found


def test_results_know_what_speaks_against_the_null():
    two_sided = evaluate("t_test([1, 2, 4], mu=3)").value
    assert (two_sided.extreme, two_sided.null.tolist()) == ("absolute", [3])
    assert evaluate("wald(1, 2, alternative='less')").value.extreme == "less"


def test_wald_is_normal_by_default():
    found = evaluate("wald(3, 2)").value
    assert_allclose(found["upper"], 3 + 2 * stats.norm.ppf(0.975), rtol=1e-14)
    assert_allclose(found["p_value"], 2 * stats.norm.sf(1.5), rtol=1e-14)


def test_wald_without_a_standard_error_is_missing_at_both_ends():
    found = evaluate("wald(3, se, alternative='less')", {"se": Batch([np.nan, 1])}, 2).value
    assert_array_equal(found["lower"], [np.nan, -np.inf])
    assert np.isnan(found["upper"][0])


def test_result_holds_just_what_is_given():
    found = evaluate("result(estimate=1, upper=3, p_value=0.5, df=4)").value
    values = {name: found[name][0] for name in found.fields}
    assert values == {"estimate": 1, "upper": 3, "p_value": 0.5, "df": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t_test([1, 2], paired=True)", "second sample"),
        ("t_test([1, 2], [1, 2, 3], paired=True)", "do not match"),
        ("t_test([1, 2], trim=0.5)", "below 0.5"),
        ("z_test([1, 2], sd=0)", "positive"),
        ("wald(1, -1)", "0 or more"),
        ("result()", "at least one"),
        ("result(p_value=5)", "between 0 and 1"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text)
