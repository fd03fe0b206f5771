"""False alarms and power by simulation. Each level of `world` is an independent repetition."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.commands.check.fit import fit_reference
from simstudy.commands.check.main import FittedTable, judge
from simstudy.commands.check.reference import Defaults, read_reference
from simstudy.measures.evidence import LEVEL, holm

AWKWARD = {
    "replicates": 200,
    "grid": {"world": "range(200)"},
    "data": {"x": "draw(lognormal(), 4) + 0 * world", "u": "draw(uniform())"},
    "truth": "exp(0.5)",
    "methods": {
        "skewed": "t_test(x, mu=exp(0.5))",
        "fragile": "wald(mean(x) if u > 0.2 else nan, sd(x), null=exp(0.5))",
        "rare": "u < 0.01",
        "steps": "floor(x[0] + 1)",
    },
    "measures": [
        *("bias", "mse", "empirical_se", "relative_se_error", "relative_precision"),
        *("median", "quantile(0.9)", "coverage", "rejection", "rate"),
    ],
}


def assert_at_most(alarms, rate):
    assert stats.binom.sf(np.sum(alarms) - 1, len(alarms), rate) > 0.001, np.mean(alarms)


def assert_calibrated(table):
    for _, p_values in table.groupby(["method", "measure"]).p_value:
        assert_at_most(p_values <= 0.01, 0.01)
        assert_at_most(p_values <= 0.001, 0.001)
    assert_at_most(
        [holm(p.to_numpy(), LEVEL).any() for _, p in table.groupby("world").p_value], LEVEL
    )


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return simstudy.run(AWKWARD, out=tmp_path_factory.mktemp("outputs"))


@pytest.mark.parametrize("replicates", [200, 2000])
def test_false_alarms_between_seeds(awkward, run_study, replicates):
    other = run_study(AWKWARD, "seed=1", f"replicates={replicates}")
    assert_calibrated(simstudy.compare(awkward, other).table)


def test_false_alarms_between_methods_that_move_together(run_study):
    methods = {"a": "t_test(x[:3], mu=1)", "b": "t_test(x[1:], mu=1)"}
    table = simstudy.compare(run_study(AWKWARD | {"methods": methods}), methods=["a", "b"]).table
    assert_calibrated(table)
    plain = table.query("measure == 'bias'")
    assert (plain.difference / plain.mcse).std() == pytest.approx(1, abs=0.15)


def test_false_alarms_against_a_small_published_study(awkward, run_study, tmp_path):
    columns = ["world", "method", "measure", "value"]
    awkward.summary[columns].to_csv(tmp_path / "table.csv", index=False, float_format="%.4f")
    run = run_study(AWKWARD, "seed=1", "replicates=2000")
    assert_calibrated(simstudy.check(run, tmp_path / "table.csv", replicates=200).table)


def test_a_ratio_of_skewed_spreads_in_short_runs(run_study, tmp_path):
    study = {
        "replicates": 200,
        "grid": {"world": "range(1500)"},
        "data": {"x": "draw(lognormal(), 2) + 0 * world"},
        "methods": {"t": "t_test(x)"},
        "measures": ["relative_se_error"],
    }
    first, second = run_study(study), run_study(study, "seed=1")
    first.summary[["world", "value"]].to_csv(tmp_path / "table.csv", index=False)
    assert_calibrated(simstudy.compare(first, second).table)
    assert_calibrated(simstudy.check(second, tmp_path / "table.csv", replicates=200).table)
    wrong = run_study(study, "seed=1", "methods.t=wald(mean(x), 2 * sd(x))", "grid.world=range(20)")
    assert (simstudy.compare(first, wrong).table.p_value < 0.01).mean() > 0.8


@pytest.fixture(scope="module")
def judge_table(tmp_path_factory):
    """Judge any values for 40 scenarios of four methods, which are nearly the same."""
    folder = tmp_path_factory.mktemp("outputs")
    study = {
        "replicates": 2000,
        "grid": {"world": "range(40)"},
        "data": {"x": "draw(normal(), 5) + 0 * world"},
        "methods": {f"m{i}": f"x[0] + 0.1 * x[{i}]" for i in range(1, 5)},
        "measures": ["mean"],
    }
    run = simstudy.run(study, out=folder)
    run.summary[["world", "method", "value"]].to_csv(folder / "table.csv", index=False)
    reference = read_reference(folder / "table.csv", run.reader, Defaults(replicates=100))

    def judged(rng, shift):
        x = rng.normal(size=(40, 5)) / 10
        own = replace(reference, value=(x[:, :1] + 0.1 * x[:, 1:] + shift / 10).ravel())
        return judge([FittedTable(run, "", own, fit_reference(run.reader, own))])[0]

    return judged


def test_the_misfit_allows_for_methods_that_share_data(judge_table):
    rng = np.random.default_rng(0)
    checks = [judge_table(rng, 0) for _ in range(60)]
    assert_at_most([not check.passed for check in checks], LEVEL)
    # Taking the 160 cells as independent would put a fifth of these below 0.05.
    assert_at_most([check.details.misfit.p_value < 0.05 for check in checks], 0.05)
    assert np.mean([check.details.misfit.p_value < 0.5 for check in checks]) > 0.3


def test_power_for_one_cell_and_for_a_slight_general_misfit(judge_table):
    rng = np.random.default_rng(0)
    one = np.zeros((40, 4))
    one[3, 2] = 6
    assert np.mean(["disagrees" in judge_table(rng, one).details.verdicts for _ in range(15)]) > 0.8
    checks = [judge_table(rng, 1.3) for _ in range(15)]
    assert np.mean([check.details.misfit.found for check in checks]) > 0.8
    assert np.mean(["disagrees" in check.details.verdicts for check in checks]) < 0.5
