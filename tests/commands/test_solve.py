import io
import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import simstudy
from simstudy import InputError
from simstudy.commands.solve.solution import Solution
from tests.commands.known_curves import CURVES, solve_known

Z_TEST = {
    "parameters": {"n": 4, "mu": 1, "sd": 1},
    "data": {"x": "draw(normal(mu, sd), n)"},
    "truth": "mu",
    "methods": {"z": "z_test(x, sd=sd)"},
}
BINOMIAL_TEST = {
    "exact": True,
    "parameters": {"n": 50, "p": 0.4},
    "data": {"x": "draw(binomial(n, p))"},
    "methods": {"binomial": "result(p_value=1 - cdf(binomial(n, 0.2), x - 1))"},
}
SHIFT = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)  # of a z-test with 80% power


@pytest.fixture
def solve(tmp_path):
    def solved(study, factor, low, high, target, *overrides, **options):
        asked = {"factor": factor, "between": (low, high), "target": target}
        return simstudy.solve(study, overrides, **asked, out=tmp_path / "outputs", **options)

    return solved


def only(solution):
    (answer,) = solution.answers
    return answer.crossing


def is_near(crossing, truth):
    """Within twice the interval, which chance will not upset."""
    width = crossing.upper - crossing.lower
    return crossing.lower - width / 2 <= truth <= crossing.upper + width / 2


@pytest.mark.parametrize("name", CURVES)
def test_the_interval_covers(name):
    rng, truth, count = (
        np.random.default_rng(0),
        CURVES[name][-1],
        60 if name == "sawtooth" else 200,
    )
    found = [solve_known(name, 2000, rng) for _ in range(count)]
    covered = sum(crossing.lower <= truth <= crossing.upper for crossing in found)
    assert covered >= stats.binom.ppf(0.001, count, 0.95)
    assert np.median([crossing.upper - crossing.lower for crossing in found]) < 0.15 * truth


@pytest.mark.parametrize(
    ("factor", "low", "high", "target", "truth"),
    [
        ("mu", 0, 3, "rejection=0.8", SHIFT / 2),
        ("mu", -3, 0, "rejection>=0.8", -SHIFT / 2),
        ("sd", 0.1, 5, "rejection=0.8", 2 / SHIFT),
        ("n", 2, 200, "rmse=0.21", 23),
        ("significance", 0.001, 0.2, "rejection=0.5", 0.04551),
    ],
)
def test_rising_and_falling_whole_and_real(solve, factor, low, high, target, truth):
    solution = solve(Z_TEST, factor, low, high, target)
    crossing = only(solution)
    assert crossing.status == "solved"
    assert is_near(crossing, truth)
    assert crossing.upper - crossing.lower < 0.15 * abs(truth)
    assert solution.question.whole == (factor == "n")


def test_the_last_whole_value_at_which_a_target_holds(solve):
    crossing = only(solve(Z_TEST, "sd", 1, 20, "rejection>=0.8", "parameters.mu=8", whole=True))
    assert crossing.value == math.floor(16 / SHIFT)


def test_a_measure_without_noise(solve):
    crossing = only(solve(Z_TEST, "n", 2, 200, "width=0.5", "replicates=50"))
    assert crossing.lower == crossing.value == crossing.upper == 62  # (2 * 1.96 / 0.5)² is 61.5


def test_values_that_share_their_data_gain_nothing_from_pooling(solve):
    study = Z_TEST | {"grid": {"mu": [1]}, "parameters": {"n": 4, "sd": 1}}
    apart, shared = (
        only(solve(study | keys, "mu", 0, 3, "rejection=0.8"))
        for keys in ({}, {"share_draws": ["mu"]})
    )
    assert apart.mcse < 0.0025
    assert shared.mcse == pytest.approx(0.004, rel=0.15)


@pytest.mark.parametrize("exact", ["true", "false"])
def test_a_sawtooth_gives_the_value_from_which_the_target_keeps_holding(solve, exact):
    crossing = only(solve(BINOMIAL_TEST, "n", 20, 70, "rejection=0.8", f"exact={exact}"))
    assert (crossing.value, crossing.status) == (CURVES["sawtooth"][-1], "sawtooth")
    assert "lost again" in crossing.note


def test_an_exact_real_answer(solve):
    critical = stats.binom.isf(0.05, 50, 0.2)
    truth = optimize.brentq(lambda p: stats.binom.sf(critical, 50, p) - 0.8, 0.2, 0.9)
    crossing = only(solve(BINOMIAL_TEST, "p", 0.2, 0.9, "rejection=0.8"))
    assert crossing.value == pytest.approx(truth, abs=1e-7)


@pytest.mark.parametrize(
    ("low", "high", "limits"),
    [(0, 1, [1, math.inf]), (1.6, 3, [-math.inf, 1.6]), (8, 9, [math.nan, math.nan])],
)
def test_a_target_outside_the_range(solve, low, high, limits):
    crossing = only(solve(Z_TEST, "mu", low, high, "rejection=0.8"))
    assert crossing.status == "outside the range"
    assert math.isnan(crossing.value)
    np.testing.assert_equal([crossing.lower, crossing.upper], limits)


def test_a_curve_that_turns(solve):
    valley = only(solve(Z_TEST, "mu", -3, 3, "rejection=0.8"))
    assert valley.status == "not monotone"
    assert is_near(valley, SHIFT / 2)
    hill = only(solve(Z_TEST, "mu", -3, 3, "rejection<=0.5"))
    assert hill.status == "not monotone"
    assert math.isnan(hill.value)


def test_an_answer_beside_values_at_which_the_method_fails(solve):
    overrides = "methods.z=t_test(x)", "parameters.mu=2"
    assert only(solve(Z_TEST, "n", 0, 100, "rejection=0.8", *overrides)).value == 5


def test_every_other_scenario_and_method_and_the_recorded_run(solve, cli, run_study):
    study = {
        "name": "mixed",
        "replicates": 7,
        "grid": {"noise": {"narrow": "normal()", "wide": "normal(sd=2)"}},
        "cases": [{"n": 5, "mus": [1, 0]}, {"n": 9, "mus": [1, 0]}, {"n": 9, "mus": [1, 1, 0]}],
        "where": "noise == 'narrow' or n == 5",
        "data": {"x": "sum(mus) + draw(noise, n)"},
        "methods": {
            "z": "z_test(x, sd=noise.sd)",
            "t": {"value": "t_test(x)", "where": "noise == 'wide'"},
            "mean": "mean(x)",
        },
    }
    solution = solve(study, "n", 1, 60, "rejection=0.9")
    table = solution.table
    assert table[["noise", "mus", "method"]].to_numpy().tolist() == [
        ["narrow", "[1, 0]", "z"],
        ["narrow", "[1, 1, 0]", "z"],
        ["wide", "[1, 0]", "z"],
        ["wide", "[1, 0]", "t"],
    ]
    np.testing.assert_allclose(table["n"], [11, 3, 43, 44], atol=1.5)
    assert Solution.load(solution.run).answers == solution.answers
    assert run_study(solution.run.folder / "study.yaml").summary.equals(solution.run.summary)
    recorded = solution.run.summary.merge(solution.points, on=["noise", "mus", "n", "method"])
    final = recorded.query("used_x == used_y")
    assert len(final) >= 2 * len(table)
    assert final["value_x"].equals(final["value_y"])
    assert cli("summary", "mixed").exit_code == 0


def test_csv_is_the_table_alone_whatever_the_jobs(cli):
    command = "solve wilcoxon_power --for shift --between 0 3 --target rejection=0.8 grid.n=8"
    one, two = (cli(*command.split(), "replicates=999", "--format", "csv", "-j", j) for j in (1, 2))
    assert one.stdout == two.stdout
    (row,) = pd.read_csv(io.StringIO(one.stdout)).itertuples()
    assert row.n == 8
    assert row.lower < row.shift < row.upper


@pytest.mark.parametrize(
    ("factor", "low", "high", "target", "message"),
    [
        ("m", 0, 1, "rejection=0.8", "Did you mean 'mu'"),
        ("mu", 1, 0, "rejection=0.8", "a lower, then a higher"),
        ("mu", 0, math.inf, "rejection=0.8", "finite"),
        ("mu", 0, 1, "rejection=80", "between 0 and 1"),
        ("mu", 0, 1, "0.8", "expected MEASURE=NUMBER"),
        ("mu", 0, 1, "rate=0.8", "^`target`: no method has what rate needs: event"),
        ("n", -5, 9, "rejection=0.8", "must be a whole number, 0 or more, not -5"),
    ],
)
def test_bad_questions(solve, tmp_path, factor, low, high, target, message):
    with pytest.raises(InputError, match=message):
        solve(Z_TEST, factor, low, high, target)
    assert not list(tmp_path.iterdir())


def test_the_bundled_sleep_trial_needs_24(solve):
    normal, _ = solve("sleep_power", "n", 5, 100, "rejection=0.8").answers
    assert normal.crossing.lower <= 24 <= normal.crossing.upper <= 25


FAILING = Z_TEST | {
    "parameters": {"n": 4, "mu": 0.5, "sd": 1, "lost": 0.1},
    "data": {"x": "draw(normal(mu, sd), n)", "works": "draw(uniform()) > lost"},
    "methods": {"z": "z_test(x if works else x * nan, sd=sd)"},
}


def mu_for(power):
    """Of the z test of 4 values."""
    return optimize.brentq(
        lambda mu: stats.ncx2.sf(stats.chi2.isf(0.05, 1), 1, 4 * mu**2) - power, 0, 3
    )


@pytest.mark.parametrize(
    ("target", "overrides", "power"),
    [
        ("rejection=0.8", [], 0.8 / 0.9),
        ("rejection<=0.4", [], 0.3 / 0.9),
        ("rejection=0.8", ["on_failure=drop"], 0.8),
    ],
)
def test_failures_count_against_the_target(solve, target, overrides, power):
    found = only(solve(FAILING, "mu", 0.1, 3, target, *overrides))
    assert abs(found.value - mu_for(power)) < found.upper - found.lower < 0.1
    assert ("count against the target" in found.note) == (not overrides)


def test_the_recorded_run_counts_failures_as_the_answer_does(solve):
    found = solve(FAILING, "mu", 0.1, 3, "rejection=0.8")
    rates = found.run.summary.query("measure == 'rejection'").value
    assert rates.min() < 0.8 < rates.max()


@pytest.mark.parametrize("target", ["width=1", "rejection=0.3"])
def test_many_failures_that_have_no_worse_outcome_are_refused(solve, target):
    found = only(solve(FAILING, "n", 2, 100, target))
    assert (found.status, math.isnan(found.value)) == ("too many failures", True)
    advice = re.search(r"add (\S+=\w+)", found.note)[1]
    assert only(solve(FAILING, "n", 2, 100, target, advice)).status == "solved"


def test_a_method_that_is_read_runs_wherever_its_reader_does(solve):
    halved = "+methods.halved=result(p_value=2 * methods.binomial.p_value)"
    found = solve(BINOMIAL_TEST, "p", 0.25, 0.6, "rejection=0.8", halved)
    for answer, level in zip(found.answers, [0.05, 0.025], strict=True):
        power = stats.binom.sf(stats.binom.isf(level, 50, 0.2), 50, answer.crossing.value)
        assert power == pytest.approx(0.8, abs=1e-4)
    stricter = "+methods.stricter=result(p_value=100 * methods.binomial.p_value)"
    first, second = solve(BINOMIAL_TEST, "n", 10, 150, "rejection=0.8", stricter).answers
    assert first.crossing.value < second.crossing.value
