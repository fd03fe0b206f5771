import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.core.builtin import namespace_functions
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.language.standalone import evaluate

ARGUMENTS = {
    "x": "anderson jarque_bera kurtosistest normaltest quantile_test shapiro skewtest circmean "
    "circstd circvar differential_entropy expectile gmean gstd hmean iqr kstat kstatvar kurtosis "
    "median_abs_deviation moment sem skew tmax tmean tmin tsem tstd tvar variation",
    "x, 'norm', [5, 2]": "cramervonmises kstest",
    "x, 0.25": "ttest_1samp percentileofscore pmean trim_mean",
    "x, y": "brunnermunzel cramervonmises_2samp ks_2samp ranksums ttest_ind ansari mannwhitneyu "
    "mood epps_singleton_2samp wilcoxon linregress pearsonr pointbiserialr spearmanrho ttest_rel "
    "chatterjeexi kendalltau somersd spearmanr theilslopes entropy energy_distance "
    "wasserstein_distance",
    "x, y, z": "alexandergovern bartlett f_oneway fligner kruskal levene median_test "
    "friedmanchisquare",
    "x / 20": "combine_pvalues chisquare power_divergence",
    "[[3, 1], [2, 7]]": "barnard_exact boschloo_exact chi2_contingency fisher_exact",
    "3, 10, 0.2": "binomtest",
    "3, 10, 9, 12": "poisson_means_test",
    "1, 2, 10, 2, 3, 12": "ttest_ind_from_stats",
}
CALLS = {
    name: f"{name}({arguments})"
    for arguments, names in ARGUMENTS.items()
    for name in names.split()
    if hasattr(stats, name)
}


def samples():
    """Seven rows, of which two have ties, one is constant and one has an infinite value."""
    data = np.random.default_rng(0).normal(5, size=(3, 7, 14))
    data[:, 1:3], data[:, 3], data[0, 5, 2] = data[:, 1:3].round(), 5, np.inf
    return dict(zip("xyz", data, strict=True))


def fields(value):
    return value.fields if isinstance(value, Result) else {"": value.data}


def run(text, **values):
    rows = max(map(len, values.values()), default=1)
    return evaluate(text, {name: Batch(data) for name, data in values.items()}, rows)


def test_every_function_is_tried():
    offered = namespace_functions("scipy")
    assert {name for name, f in offered.items() if f.group in ("test", "statistic")} == set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_each_row_gets_what_it_gets_alone_and_from_scipy(name):
    data = samples()
    together, faults = run(f"scipy.{CALLS[name]}", **data)
    for row in (0, 1, 3, 5, 6):
        alone, own = run(f"scipy.{CALLS[name]}", **{k: v[row : row + 1] for k, v in data.items()})
        assert own.failed[0] == faults.failed[row]
        assert warnings_of(own)[0] == warnings_of(faults)[row]
        for field, values in {} if own.failed[0] else fields(alone).items():
            np.testing.assert_array_equal(values, np.resize(fields(together)[field], 7)[row])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        call = CALLS[name].replace("'norm'", "norm.cdf")  # SciPy 1.18 fails on the name
        expected = eval(call, vars(stats) | {k: v[0] for k, v in data.items()})
    field, theirs = next(
        (ours, getattr(expected, key, expected))
        for ours, key in [
            ("", ""),
            ("estimate", "slope"),
            ("p_value", "pvalue"),
            ("statistic",) * 2,
        ]
        if ours in fields(together) and (not key or hasattr(expected, key))
    )
    assert fields(together)[field][0] == pytest.approx(theirs, rel=1e-10)


def warnings_of(faults):
    return [None] * faults.rows if faults.warnings is None else list(faults.warnings)


def test_kstest_takes_the_location_and_scale_of_a_normal():
    result, faults = run("scipy.kstest(x, 'norm', [mean(x), 2])", x=[[1, 4, 6, 7]])
    assert not faults.failed.any()
    assert result["statistic"] == pytest.approx(stats.norm.cdf(0.75) - 0.5)


def test_ties_in_one_row_leave_the_others_exact():
    x, y = [[1, 2, 5.5], [1, 3, 3]], [[3, 4, 6, 7], [3, 4, 6, 7]]
    result, _ = run("scipy.mannwhitneyu(x, y)", x=x, y=y)
    assert list(result["p_value"]) == [
        stats.mannwhitneyu(*row).pvalue for row in zip(x, y, strict=True)
    ]


def test_tests_drop_missing_values_and_statistics_keep_them():
    x, y = [[1, np.nan, 4, 2, 8]], [[2, 5, 3, np.nan, 9]]
    paired, _ = run("scipy.ttest_rel(x, y)", x=x, y=y)
    expected = stats.ttest_rel([1, 4, 8], [2, 3, 9])
    assert paired["p_value"] == pytest.approx(expected.pvalue)
    assert paired["lower"] == pytest.approx(expected.confidence_interval().low)
    apart, _ = run("scipy.ks_2samp(x, y)", x=x, y=y)
    assert apart["statistic"] == stats.ks_2samp([1, 4, 2, 8], [2, 5, 3, 9]).statistic
    assert np.isnan(run("scipy.sem(x)", x=x).value.data)


def test_errors_and_warnings_stay_with_their_rows_in_threads():
    def warned(row):
        x = np.random.default_rng(row).normal(size=(20, 8))
        x[row] = 1
        return np.flatnonzero(run("scipy.pearsonr(x, cumsum(x))", x=x).faults.warnings).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(warned, range(12))) == [[row] for row in range(12)]
    _, faults = run("scipy.chisquare(x, [5, 5])", x=[[4, 6], [4, 9], [5, 5]])
    assert list(faults.failed) == [False, True, False]
    assert "sum of the observed" in faults.errors[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scipy.ks_2samp(x, x, alternate='less')", "Did you mean 'alternative'"),
        ("scipy.ks_2samp(x, x, alternative='up')", "cannot be 'up'"),
        ("scipy.skew(x, axis=0)", "unknown argument 'axis'"),
        ("scipy.bootstrap(x)", "unknown scipy function"),
        ("scipy.bws_test(x, x)", "unknown scipy function"),
        ("scipy.kstest('norm', 'norm')", "must be a vector"),
        ("scipy.kstest(x, 'nrm')", "Did you mean 'norm'"),
        ("scipy.fisher_exact([[1, 2, 3], [4, 5, 6]])", "2 by 2"),
        ("scipy.fisher_exact([[1.5, 2], [4, 5]])", "whole number"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        run(text, x=[[1, 2, 4]])
