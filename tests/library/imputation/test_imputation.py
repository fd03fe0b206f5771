import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests import manual
from tests.library.models.helpers import failure, on

MICE = json.loads(Path(__file__).with_name("mice.json").read_text())
DATA = {name: np.array(values, float) for name, values in MICE["data"].items()}
LINES = {
    "n": "draw(integers(40, 60))",
    "g": "arange(n) % 8",
    "z": "draw(normal(), n)",
    "full": "draw(normal(z))",
    "x": "where(draw(bernoulli(expit(z - 1))), nan, full)",
    "y": "where(draw(bernoulli(0.2), n), nan, draw(normal(full + g / 4)))",
    "twice": "2 * x",
}


def drawn(text, rows=3, first=0, **lines):
    value, faults = evaluate(text, rows=rows, lines=LINES | lines, first=first)
    assert faults.errors is None, faults.errors
    return value


@pytest.mark.parametrize("case", MICE["pooled"])
def test_numbers_are_pooled_as_by_mice(case):
    df = f', "df": {case["complete_df"]}' if case["complete_df"] > 0 else ""
    text = f'pool([{{"estimate": q[i], "se": sqrt(u[i]){df}}} for i in range(length(q))])'
    result = on(text, q=case["q"], u=case["u"])
    for field in ("estimate", "se", "df", "fmi", "within", "between"):
        assert_allclose(result[field], case[field], rtol=1e-8, err_msg=field)


def test_fits_are_pooled_as_by_mice():
    expected = dict(MICE["nhanes"])
    fits = (f'ols("chl ~ bmi + age", {json.dumps(data)})' for data in expected.pop("sets"))
    results = on(f"pool([{', '.join(fits)}])")
    for field, values in expected.items():
        assert_allclose([result[field][0] for result in results.values()], values, rtol=1e-8)


@pytest.mark.parametrize(
    ("case", "family", "count"), [(0, "gaussian", 5), (1, "poisson", 5), (2, "poisson", 3)]
)
def test_joint_tests_are_pooled_as_by_mice(case, family, count):
    stored = json.loads(Path(__file__).with_name("d1.json").read_text())
    fits = (f'glm("chl ~ bmi + hyp + age", "{family}", {json.dumps(d)})' for d in stored["sets"])
    tests = [f'wald_test({fit}, ["bmi", "hyp"])' for fit in fits]
    result = on(f"pool([{', '.join(tests[:count])}])")
    for field, value in stored["tests"][case].items():
        assert_allclose(result[field], value, rtol=1e-5, err_msg=field)


def test_a_joint_test_of_complete_data_keeps_its_statistic():
    test = 'effect_test(ols("full ~ z * C(g % 3)"), "z", type=2)'
    pooled = drawn(f"multiple_imputation({test}, [full], [z, g])")
    assert_allclose(pooled["statistic"], drawn(test)["statistic"])


def test_a_term_that_every_imputation_drops_stays_dropped():
    fit = 'stepwise(ols("y ~ x + g"), criterion=1e-30, keep=["x"])'
    results = drawn(f"multiple_imputation({fit}, [x, y], [g])")
    assert (results["x"]["se"] > 0).all()
    for field, value in {"estimate": 0, "se": 0, "lower": 0, "upper": 0, "p_value": 1}.items():
        assert_array_equal(results["g"][field], value)


@pytest.mark.parametrize("method", MICE["draws"])
def test_imputations_are_distributed_as_those_of_mice(method):
    statistics, count = ["mean(x)", "mean(y)", "mean(b)", "sd(y)", "cor(x, y)", "cor(x, b)"], 4000
    each = ", ".join(f'"{text}": {{"estimate": {text}, "se": 1}}' for text in statistics)
    methods = json.dumps({"x": method, "y": method, "b": "logistic"})
    results = on(f"multiple_imputation({{{each}}}, [x, y, b], [z], {methods}, {count})", **DATA)
    mean, sd = np.array([MICE["draws"][method][name] for name in ("mean", "sd")])
    error = sd * np.sqrt(1 / count + 1 / MICE["count"])
    assert (abs([r["estimate"][0] for r in results.values()] - mean) < 4 * error).all()
    assert (abs([r["between"][0] ** 0.5 for r in results.values()] - sd) < 4 * error).all()


def test_intervals_cover_when_all_donors_are_equally_near():
    lines = {
        "a": "arange(100) % 2",
        "y": "where(draw(bernoulli(0.5), 100), nan, draw(normal(3 * a)))",
    }
    result = drawn(
        'multiple_imputation(ols("y ~ a")["a"], [y], [a], imputations=10)', 3000, **lines
    )
    covered = (result["lower"] < 3) & (result["upper"] > 3)
    assert abs(covered.mean() - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 3000)


@pytest.mark.parametrize(
    "text",
    [
        'multiple_imputation(ols("y ~ twice + z")["twice"], [x, y], [z], imputations=7)',
        'multiple_imputation(mean(b), [b, y], [z], {"b": "logistic", "y": "norm"})',
        "bootstrap(multiple_imputation(cor(x, y), [x, y], [z], imputations=2), rows=[x, y, z], "
        'resamples=20, interval="normal")',
        'multiple_imputation(bootstrap(mean(x), resamples=20, interval="normal"), [x], [z])',
        'multiple_imputation(effect_test(ols("y ~ x + C(g % (n // 10))"), "g % (n // 10)"), '
        "[x, y], [g])",
        'pool([wald_test(ols("y ~ x + z", weights=g != i)) for i in range(n // 10)])',
        "pool([multiple_imputation(t_test(x), [x], [z]) for i in range(n // 10)])",
        'multiple_imputation(lmm("y ~ x + (1 | g)")["x"], [x, y], [z], fixed=[g])',
    ],
)
def test_it_nests_and_depends_on_its_own_row_alone(text):
    whole, alone = (drawn(text, *rows, b="x > 0") for rows in [(6, 0), (1, 4)])
    for field in whole.fields:
        assert np.isfinite(whole[field]).all()
        assert_array_equal(whole[field][4], alone[field][0])


def test_a_bootstrap_keeps_its_alternative():
    one_sided = 'bootstrap(mean(x), resamples=20, interval="normal", alternative="less")'
    assert_array_equal(drawn(f"multiple_imputation({one_sided}, [x], [z])")["lower"], -np.inf)


def test_the_jackknife_fails_where_imputing_adds_noise():
    text = "jackknife(multiple_imputation(mean(x), [x], [z]), rows=[x, z])"
    assert "magnify that noise" in failure(text, **DATA)
    complete = {"x": DATA["z"] ** 2, "z": DATA["z"]}
    assert_allclose(on(text, **complete)["se"], on("t_test(x)", **complete)["se"])


def test_downstream_lines_are_computed_again():
    plain, doubled = (drawn(f"multiple_imputation(mean({v}), [x], [z])") for v in ("x", "twice"))
    assert_allclose(doubled["estimate"], 2 * plain["estimate"])
    held = drawn("multiple_imputation(mean(x + gone), [x], [z], fixed=[gone])", gone="isnan(x)")
    assert_allclose(held["estimate"], plain["estimate"] + drawn("mean(isnan(x))").data)


@pytest.mark.parametrize(
    "adjusted",
    ["mean(x + 2 * gone)", "mean(where(not gone, x, x + 2))", 'ols("I(x + isnan(x)) ~ 1")'],
)
def test_an_adjustment_of_what_is_no_longer_missing_is_refused(adjusted):
    with pytest.raises(InputError, match=r"fixed=\[gone\]"):
        drawn(f"multiple_imputation({adjusted}, [x], [z])", gone="isnan(x)")


def test_a_mask_of_the_observed_values_takes_in_the_imputed_ones():
    masked, plain = (
        drawn(f"multiple_imputation(2 * mean({v}), [x], [z])") for v in ("x[not isnan(x)]", "x")
    )
    assert_allclose(masked["estimate"], plain["estimate"])


def test_no_two_imputations_share_a_stream():
    noise = '{"estimate": draw(normal()), "se": 1}'
    assert drawn(f"multiple_imputation({noise}, [x])")["between"].all()
    # With one series for both, the inner imputations (1, 2) and (2, 1) would be the same.
    inner = "multiple_imputation(draw(normal()), [x], imputations=2).estimate"
    nested = drawn(f"multiple_imputation({inner}, [y], [z], fixed=[x], imputations=2)", 4000)
    assert abs(nested["estimate"].var() / 0.25 - 1) < 4 * np.sqrt(2 / 4000)


def test_the_test_keeps_its_hypothesis():
    text = 't_test(z, mu=0.5, alternative="less")'
    plain, result = on(text, **DATA), on(f"multiple_imputation({text}, [z])", **DATA)
    assert_allclose(result["statistic"], plain["statistic"])
    assert_allclose(result["df"], 39 * 40 / 42)
    assert result["lower"] == -np.inf


def test_it_needs_no_complete_cases():
    x, y = (np.where(np.arange(40) % 2 == odd, np.nan, DATA["z"] ** 2) for odd in (0, 1))
    assert np.isfinite(on('multiple_imputation(ols("y ~ x"), [x, y])["x"]', x=x, y=y)["se"])


def test_matrices_mappings_and_text_are_their_columns():
    arm = np.array(["b", "a", "c", "a"] * 10)
    data = DATA | {"X": np.column_stack([DATA["x"], DATA["y"]]), "arm": arm}
    data |= {"a": arm == "a", "b": arm == "b", "c": arm == "c"}
    values = {name: Batch.shared(value) for name, value in data.items()}
    calls = [
        'ols("y ~ x + arm")["x"], [x, y], [a, b, c], fixed=[arm]',
        'ols("y ~ x + arm")["x"], [x, y], [arm]',
        'ols("X[:, 1] ~ X[:, 0] + arm")["X[:, 0]"], [X], [arm]',
        'ols("v ~ u + w", d)["u"], [d]',
    ]
    lines = {"d": '{"u": X[:, 0], "v": X[:, 1], "w": arm}'}
    found = [evaluate(f"multiple_imputation({c})", values, lines=lines).value["se"] for c in calls]
    assert_allclose(found, [found[0]] * 4)


@pytest.mark.parametrize("method", ["pmm", "norm", "logistic"])
@pytest.mark.parametrize(
    ("y", "using", "mean"),
    [
        ([1, 1, np.nan, 1], "z", 1),  # constant
        ([0, 1, 0, 1] * 10 + [np.nan], "z, twice", None),  # collinear predictors
        ([0] * 20 + [1] * 20 + [np.nan], "z", None),  # separation
    ],
)
def test_awkward_data_are_imputed(method, y, using, mean):
    z = np.arange(len(y))
    text = f'multiple_imputation(mean(y), [y], [{using}], "{method}")'
    estimate = on(text, y=y, z=z, twice=2 * z)["estimate"]
    assert estimate == mean if mean else 0.45 < estimate < 0.55


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("mean(none), [none], [z]", "none has no observed values"),
        ("mean(empty), [empty]", "not enough observations"),
        ("mean(two), [two], [z]", "two has too few observed values"),
        ("mean(x), [x], [wide]", "x has too few observed values"),
        ("mean(x), [x], [y]", "y has missing values: list it in impute="),
        ('mean(x), [x], method="logistic"', "needs x to be 0 or 1"),
        ('ols("x ~ z + I(2 * z)"), [x], [z]', "rank deficiency"),
    ],
)
def test_degenerate_data_fail_by_name(text, error):
    data = DATA | {"none": np.full(40, np.nan), "two": [1, 2, *[np.nan] * 38]}
    wide = np.random.default_rng(0).normal(size=(40, 50))
    assert error in failure(f"multiple_imputation({text})", **data, wide=wide, empty=[])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('ols("y ~ x + z"), [x, y]', "needs z, which the imputations would ignore"),
        ("mean(full), [x]", "needs full"),
        ("mean(x), [x], [x]", "neither using= nor fixed="),
        ('mean(x), [x], method={"y": "norm"}', "unknown imputed variable"),
        ('mean(x), [x], method="cart"', "cannot be 'cart'"),
        ("mean(x), []", "must list"),
        ("x, [x]", "must give a number"),
        ("anova(x, g), [x], [g]", "only estimates are pooled"),
    ],
)
def test_mistakes_are_named(text, error):
    with pytest.raises(InputError, match=error):
        drawn(f"multiple_imputation({text})")


def test_the_guide(run_study):
    first, second = map(run_study, manual.studies("missing-data"))
    cells = first.summary.set_index(["method", "measure"])
    assert cells.value["complete_cases", "bias"] < -0.05
    assert abs(cells.value["imputed", "bias"]) < 0.01
    for row in [*first.summary.itertuples(), *second.summary.itertuples()]:
        if row.measure == "coverage" and row.method != "complete_cases":
            assert abs(row.value - 0.95) < 4 * row.mcse
