import math

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import InputError
from simstudy.commands.common.trial import Trial, blocks_of
from simstudy.commands.plan.precision import Goal, for_noise, for_rate, noises
from simstudy.measures.registry import parse_measure
from tests.measures.helpers import cells_of

STUDY = {
    "grid": {"sd": [1, 3, 2]},
    "data": {"x": "draw(normal(0, sd), 4)"},
    "truth": 0,
    "methods": {"t": "t_test(x)"},
    "measures": ["bias", "coverage"],
}


def test_replicates_for_a_guessed_rate():
    rejection = parse_measure("rejection")
    assert for_rate(Goal(rejection, "width", 0.01), 0.8, "wilson") == 24_584
    assert for_rate(Goal(rejection, "mcse", 0.005), 0.95, "wilson") == 1900
    count = for_rate(Goal(rejection, "width", 0.01), 0.8, "clopper-pearson")
    widths = [
        stats.beta.ppf(0.975, 0.8 * n + 1, 0.2 * n) - stats.beta.ppf(0.025, 0.8 * n, 0.2 * n + 1)
        for n in (count - 1, count)
    ]
    assert widths[0] > 0.01 >= widths[1]


def test_the_worst_cell_decides_and_the_count_is_seldom_short():
    variances = {"bias": 9 / 4, "variance": 2 * (9 / 4) ** 2, "rejection": 0.05 * 0.95}
    goals, seeds = dict.fromkeys(variances, 0.01), range(8)
    plans = [simstudy.plan(STUDY, f"seed={seed}", mcse=goals) for seed in seeds]
    counts = np.array([[need.replicates for need in plan.needs] for plan in plans])
    ratios = counts * 0.01**2 / list(variances.values())
    assert (ratios < 1).sum(axis=0).max() <= stats.binom.ppf(0.999, len(seeds), 0.025)
    assert ratios.max() < 1.3
    assert plans[0].needs[0].basis == "t at sd=3"


@pytest.mark.parametrize(
    ("name", "draw", "variance"),
    [("mean", "exponential", 1), ("variance", "normal", 2), ("median", "normal", math.pi / 2)],
)
def test_one_pilot_in_forty_is_short_at_most(name, draw, variance):
    goal, pilots = Goal(parse_measure(name), "mcse", 0.001), 1500
    cells = cells_of(estimate=getattr(np.random.default_rng(0), draw)(size=(pilots, 1000)))
    found = noises(goal.measure, Trial("m", "", np.arange(pilots), cells, {}))
    ratios = np.array([for_noise(goal, noise, "wilson") for noise in found]) * 0.001**2 / variance
    assert 0 < (ratios < 1).sum() <= stats.binom.ppf(0.999, pilots, 0.025)


@pytest.mark.parametrize(("method", "measure"), [("x[0] + gap", "mean"), ("x[0] > gap", "rate")])
def test_failures_are_made_up_for(method, measure):
    data = STUDY["data"] | {"gap": "0 if x[1] > 0 else nan"}
    study = STUDY | {"grid": {"sd": [0.5]}, "data": data, "methods": {"m": method}}
    study["measures"] = [measure]
    assert simstudy.plan(study, mcse={measure: 0.01}).replicates == pytest.approx(5000, rel=0.15)


def test_the_planned_run_meets_its_goal_and_takes_the_planned_disk(run_study):
    plan = simstudy.plan(STUDY, width={"median": 0.04})
    run = run_study(STUDY, f"replicates={plan.replicates}")
    summary = run.summarize(["median"]).table.to_pandas()
    assert 0.02 < (summary["upper"] - summary["lower"]).max() < 0.04
    size = sum(path.stat().st_size for path in run.folder.rglob("*") if path.is_file())
    assert plan.table["bytes"][1] == pytest.approx(size, rel=0.1)


def test_it_shows_the_study_and_writes_nothing(cli, write, tmp_path):
    study = """
        replicates: 10
        grid: {n: [10, 20]}
        data:
          x: draw(normal(), n)
          y: draw(normal(), n)
          d: x - y
        methods:
          shuffled: permutation_test(t_test(d), shuffle=x, resamples=19)
    """
    path = write("s.yaml", study)
    lines = [line.split() for line in cli("plan", path).output.splitlines()]
    assert ["methods.shuffled", "permutation_test", "x", "d", "y"] in lines
    assert ["n", "2", "10,", "20"] in lines
    assert list(tmp_path.iterdir()) == [path]


def test_an_exact_study_has_outcomes_and_needs_no_replicates():
    plan = simstudy.plan("binomial_coverage", "grid.p=0.5,0.9", mcse="coverage=0.001")
    assert (plan.rows, plan.needs) == (62, [])
    assert "no Monte Carlo error" in repr(plan)
    assert math.isfinite(plan.table["seconds"][0])
    assert np.all(plan.table["bytes"] > 0)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"mcse": "bias"}, "expected MEASURE=NUMBER"),
        ({"mcse": "power=0.01"}, "Did you mean 'rejection'"),
        ({"width": "bias=0"}, "must be above 0"),
        ({"mcse": "rate=0.01"}, "no method has what rate needs"),
        ({"mcse": "bias=0.1", "guess": "bias=0.5"}, "no proportion"),
        ({"mcse": "coverage=0.1", "guess": "coverage=95"}, "between 0 and 1"),
        ({"guess": "coverage=0.95"}, "add a goal"),
    ],
)
def test_bad_goals(asked, message):
    with pytest.raises(InputError, match=message):
        simstudy.plan(STUDY, **asked)


def test_a_bare_number_is_asked_of_every_measure():
    study = {
        "data": {"x": "draw(normal(), 4)"},
        "truth": 0,
        "methods": {"t": "t_test(x)"},
        "measures": ["bias", "coverage"],
    }
    bias, coverage = simstudy.plan(study, mcse=0.01, guess=0.9).needs
    assert bias.replicates == pytest.approx(0.25 / 0.01**2, rel=0.1)
    assert coverage.replicates == 900
    needs = simstudy.plan(study, mcse=["bias=0.1", "0.01"]).needs
    assert [need.size for need in needs] == [0.1, 0.01]


@pytest.mark.parametrize(("batch", "row"), [(0.13, 1e-4), (0, 1e-3), (0, 2.0)])
def test_the_cost_of_a_batch_is_not_charged_to_every_replicate(monkeypatch, batch, row):
    def timed(worker, span):
        return batch + row * span.rows, blocks_of(worker, span)

    monkeypatch.setattr("simstudy.commands.plan.cost._timed", timed)
    plan = simstudy.plan(STUDY | {"replicates": 10_000, "grid": {"sd": [1]}})
    assert plan.cost.compute_seconds == pytest.approx(10_000 * row, rel=0.5)
