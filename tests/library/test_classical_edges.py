"""What R's answers do not cover: published intervals, labels, extremes and awkward data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from simstudy.primitives.pair_sums import PairSums

CALLS = [
    "wilcoxon_test(x)",
    "wilcoxon_test(x, y)",
    "wilcoxon_test(x, y, exact=False)",
    "wilcoxon_test(x, y, paired=True, exact=False)",
    *(f"cor_test(x, y, {method!r})" for method in ("pearson", "spearman", "kendall")),
    *(f"anova(x, y, {kind!r})" for kind in ("classic", "welch", "brown-forsythe")),
    *(f"{name}_test(x, y)" for name in ("kruskal", "levene", "variance", "sign", "chisq")),
    "levene_test(x, y, 'mean')",
    "shapiro_test(x)",
    "chisq_test(x)",
    "chisq_test(column_stack([x, y]))",
]
VALUES = st.lists(st.integers(-3, 3) | st.floats(-1e6, 1e6), min_size=1, max_size=25)


def limits(text, **options):
    result = evaluate(text, **options).value
    return result["lower"][0], result["upper"][0]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("width", [0, 1, 2, 9])
def test_awkward_rows_fail_or_give_a_p_value(call, width):
    random = np.random.default_rng(width)
    pool = [0, 0, 0, 1, 1, 1, 2, 2, 0.5, -1, 1e300, np.inf, -np.inf, np.nan]
    lengths = random.integers(0, width + 1, 300)
    data = {name: Batch(random.choice(pool, (300, width)), lengths) for name in "xy"}
    result, faults = evaluate(call, data, 300)
    fields = {name: result[name] for name in result.fields}
    p_values = fields["p_value"][~faults.failed]
    assert ((p_values >= 0) & (p_values <= 1)).all()
    assert faults.failed[lengths == 0].all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES, VALUES)
def test_pair_sums_are_those_of_a_full_sort(x, y):
    x, y = np.sort(x).astype(float), np.sort(y).astype(float)
    averages = np.add.outer(x / 2, x / 2)[np.triu_indices(len(x))]
    for expected, make in [
        (np.subtract.outer(x, y).ravel(), PairSums.differences),
        (averages, lambda x, _: PairSums.averages(x)),
    ]:
        rows = len(expected) + 2
        pairs = make(Batch([x]).spread(rows), Batch([y]).spread(rows))
        assert pairs.smallest(np.arange(rows)).tolist() == [-np.inf, *sorted(expected), np.inf]
        assert pairs.median()[0] == pytest.approx(np.median(expected))


def test_published_proportion_intervals():
    assert limits("proportion(65, 100, 'wald')") == pytest.approx((0.5565157, 0.7434843))
    assert limits("proportion(65, 100)") == pytest.approx((0.5525444, 0.7363575))
    assert limits("proportion(0.95 * 30, 30, 'wald')") == pytest.approx((0.8720108, 1.027989))
    assert limits("proportion(0.95 * 30, 30)") == pytest.approx((0.8094698, 0.9883682))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("agresti-coull", "agresti_coull"), ("jeffreys", "jeffreys"), ("clopper-pearson", "beta")],
)
def test_proportion_intervals_agree_with_statsmodels(ours, theirs):
    n = np.repeat([20, 45], [21, 46])
    k = np.concatenate([np.arange(21), np.arange(46)])
    data = {"k": Batch(k), "n": Batch(n)}
    result = evaluate(f"proportion(k, n, {ours!r})", data, len(k), confidence=0.9).value
    lower, upper = proportion_confint(k, n, 0.1, theirs)
    np.testing.assert_allclose(result["lower"], np.where(k == 0, 0, lower))
    np.testing.assert_allclose(result["upper"], np.where(k == n, 1, upper))


@pytest.mark.parametrize("n", [6, 11, 40])
def test_the_sign_interval_is_scipys(n):
    x = np.random.default_rng(n).normal(size=n)
    expected = stats.quantile_test(x).confidence_interval()
    assert limits("sign_test(x)", values={"x": Batch([x])}) == tuple(expected)
    assert limits("sign_test([1, 2, 3])") == (-np.inf, np.inf)


@pytest.mark.parametrize("name", ["anova", "kruskal_test", "levene_test", "chisq_test"])
def test_labels_of_any_kind_shared_or_not_give_the_same_bits(name):
    y = np.random.default_rng(0).poisson(3, (4, 15)) / 7
    y[1, 2], g = np.nan, np.arange(15) % 3 == 0
    kinds = [Batch.shared(g), Batch.shared(np.where(g, "b", "a")), Batch([g * 0.5 - 9] * 4)]
    found = [evaluate(f"{name}(y, g)", {"y": Batch(y), "g": g}, 4).value for g in kinds]
    assert len({result["p_value"].tobytes() for result in found}) == 1


@pytest.mark.parametrize("kind", ["classic", "welch", "brown-forsythe"])
@pytest.mark.parametrize("rows", [8, 21])
def test_rows_that_share_their_groups_give_the_bits_of_each_alone(kind, rows):
    random = np.random.default_rng(rows)
    y = np.where(random.random((rows, 40)) < 0.1, np.nan, random.normal(5, 1, (rows, 40)))
    g = Batch.shared(np.array([7, 0, np.nan, 2, 3]).repeat(8))
    y[1, 8:16], y[2, 0], y[3, 16] = np.nan, np.inf, np.inf

    def p_values(y):
        result, faults = evaluate(f"anova(y, g, {kind!r})", {"y": Batch(y), "g": g}, len(y))
        return np.where(faults.failed, np.nan, result["p_value"])

    found = p_values(y)
    assert np.flatnonzero(np.isnan(found)).tolist() == [2]
    np.testing.assert_array_equal(found, [p_values(row[np.newaxis])[0] for row in y])
    if kind != "brown-forsythe":
        for row in (0, 1, 3, -1):
            parts = [part[~np.isnan(part)] for part in y[row].reshape(5, 8)[[0, 1, 3, 4]]]
            expected = stats.f_oneway(*filter(len, parts), equal_var=kind == "classic").pvalue
            assert found[row] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("label", [-1, -0.0, 0.5, 63, 63.5, 64, 65, 1e300, np.inf, -np.inf])
def test_any_number_is_a_label_of_its_own(label):
    y, g = Batch.shared(np.arange(11.0) ** 2), np.arange(11) % 3 + 1.0
    found, expected = (
        evaluate("anova(y, g)", {"y": y, "g": Batch.shared(labels)}).value["statistic"]
        for labels in (np.where(g == 2, label, g), g)
    )
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("side", ["less", "greater"])
@pytest.mark.parametrize(
    "call",
    ["wilcoxon_test(x, y", "wilcoxon_test(x", "sign_test(x", *CALLS[4:7], "variance_test(x, y"],
)
def test_the_extreme_side_of_the_statistic_has_the_small_p_values(call, side):
    x, y = np.random.default_rng(0).normal(size=(2, 50, 12))
    text = f"{call.rstrip(')')}, alternative={side!r})"
    result = evaluate(text, {"x": Batch(x), "y": Batch(y)}, 50).value
    direction = {"less": 1, "greater": -1}[result.extreme]
    assert (np.diff(result["p_value"][np.argsort(direction * result["statistic"])]) >= 0).all()


def test_anova_keeps_its_digits_far_from_zero():
    near, far = (
        evaluate(f"anova({a} + [1, 2, 4, 3, 5, 9], [0, 0, 0, 1, 1, 1])") for a in (0, 1e13)
    )
    assert far.value["statistic"] == pytest.approx(near.value["statistic"], rel=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wilcoxon_test([1, 2], paired=True)", "needs a second sample"),
        ("anova([1, 2, 3], [0, 1])", "do not match"),
        ("anova([1, 2, 3], 1)", "must be a vector"),
        ("chisq_test(['a', 'b'])", "counts"),
        ("proportion(4, 3)", "more successes than trials"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text)


def test_a_proportion_gives_its_estimate_at_once_so_that_every_run_stores_it():
    assert isinstance(evaluate("proportion(3, 4)").value.fields["estimate"], np.ndarray)
