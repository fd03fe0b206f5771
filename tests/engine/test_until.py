import itertools

import numpy as np
import pytest
from scipy import stats

import simstudy
from benchmarks.until_coverage import coverage, study_of
from simstudy.engine import computing, progress
from simstudy.engine.precision import stopping_counts

STUDY = {
    "name": "power",
    "replicates": 3000,
    "until": {"rejection": 0.012},
    "grid": {"effect": [0, 0.5, 3]},
    "data": {"x": "draw(normal(effect), 15)"},
    "methods": {"t": "t_test(x)", "half": "t_test(x[:8])"},
    "measures": ["rejection"],
}
FIXED = STUDY | {"until": {}}


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    return simstudy.run(STUDY, out=tmp_path_factory.mktemp("until"))


def interrupt_after(monkeypatch, stages):
    calls, compute = itertools.count(), computing.Computation.compute

    def compute_some(self, spans):
        if next(calls) == stages:
            raise KeyboardInterrupt
        compute(self, spans)

    monkeypatch.setattr(computing.Computation, "compute", compute_some)


def test_the_counts_are_at_most_a_quarter_apart():
    counts = np.array(stopping_counts(2_000_001))
    assert (counts[0], counts[-1]) == (100, 2_000_001)
    assert (counts[1:] <= 1.25 * counts[:-1]).all()
    assert stopping_counts(30) == [30]


def test_a_scenario_stops_at_the_first_count_that_is_precise_enough(stopped, run_study):
    rows = run_study(FIXED).replicates()

    def is_precise(own, count):
        rejected = (own[own["replicate"] < count]["p_value"] <= 0.05).groupby(own["method"]).sum()
        plain, adjusted = rejected / count, (rejected + 2) / (count + 4)
        variances = [*(plain * (1 - plain) / count), *(adjusted * (1 - adjusted) / (count + 4))]
        return max(variances) <= 0.012**2

    expected = [
        next(count for count in stopping_counts(3000) if is_precise(own, count))
        for _, own in rows.groupby("effect")
    ]
    assert len(set(expected)) == 3
    assert stopped.summary.groupby("effect")["used"].unique().tolist() == expected
    kept = rows[
        rows["replicate"] < rows["effect"].map(dict(zip([0, 0.5, 3], expected, strict=True)))
    ]
    assert kept["p_value"].tolist() == stopped.replicates()["p_value"].tolist()
    assert f"{min(expected)} to {max(expected):,} replicates" in repr(stopped)
    assert simstudy.verify(stopped)


def test_an_interrupted_run_ends_the_same(stopped, tmp_path, monkeypatch, assert_same):
    with monkeypatch.context() as patch:
        interrupt_after(patch, 9)
        with pytest.raises(KeyboardInterrupt):
            simstudy.run(STUDY, out=tmp_path)
    partial = simstudy.load("power", out=tmp_path)
    assert partial.summary["used"].max() == 400
    resumed = simstudy.run(STUDY, out=tmp_path, jobs=1)
    assert resumed.folder == partial.folder
    assert_same(stopped, resumed)


@pytest.mark.parametrize("earlier", [FIXED, STUDY | {"until": {"rejection": 0.03}}])
def test_reuse_changes_no_count(stopped, tmp_path, assert_same, capsys, earlier):
    before = simstudy.run(earlier, out=tmp_path)
    run = simstudy.run(STUDY, out=tmp_path)
    assert_same(stopped, run)
    taken = min(len(before.replicates()), len(run.replicates()))
    assert run.record["reused"] == {before.id: taken}
    assert capsys.readouterr().err.count("Reused") == 1


def test_merge_cuts_shards_back(stopped, tmp_path, assert_same):
    shards = [simstudy.run(STUDY, out=tmp_path, shard=f"{i}/2") for i in (1, 2)]
    assert sum(len(shard.replicates()) for shard in shards) == 3 * 2 * 3000
    assert_same(stopped, simstudy.merge(shards, out=tmp_path))


def test_a_cluster_serves_all_stages(stopped, run_study, assert_same):
    pytest.importorskip("distributed")
    assert_same(stopped, run_study(STUDY, backend="dask", jobs=1))


def test_an_se_of_0_stops_nothing_at_once(run_study):
    methods = {"never": "x[0] > 99", "constant": "0 * x[0]"}
    study = STUDY | {"methods": methods, "measures": ["rate", "mean"], "replicates": 10**5}
    assert set(run_study(study | {"until": {"rate": 0.0005}}).summary["used"]) == {3000}
    assert set(run_study(study | {"until": {"mean": 0.0005}}).summary["used"]) == {3000}
    assert set(run_study(study | {"until": {"mean": 0.1}}).summary["used"]) == {1000}


def test_a_mean_of_zeros_and_ones_is_judged_as_a_rate(run_study):
    study = study_of("draw(uniform(min=zero)) < 0.004", "rate", 30) | {"replicates": 10**4}
    rate = run_study(study | {"until": {"rate": 0.001}})
    numeric = {"methods": {"m": "1.0 * x"}, "measures": ["mean"], "until": {"mean": 0.001}}
    assert run_study(study | numeric).layout.stops == rate.layout.stops


def test_cells_without_an_se_and_goals_not_met_are_named(cli, write):
    methods = {"m": "mean(x)", "broken": "mean(x) if effect < 3 else nan"}
    study = STUDY | {"truth": "effect", "methods": methods, "measures": ["bias", "relative_bias"]}
    goals = "--until", "bias=0.05", "--until", "relative_bias=0.001"
    done = cli("run", write("s.yaml", str(study | {"until": {}, "replicates": 9000})), *goals)
    said = " ".join(done.stdout.split())
    assert "not met within 9,000 replicates at effect=0.5" in said
    assert "ignored relative_bias of m: it has no SE at effect=0" in said
    assert "ignored broken, which always failed" in said
    assert simstudy.load("power").layout.stops == [100, 9000, 8000]


def test_a_null_scenario_goes_on_with_those_that_need_it(run_study):
    power = "adjusted_power(effect=0)"
    run = run_study(STUDY | {"measures": [power], "until": {power: 0.03}, "replicates": 10**4})
    assert (run.summary["mcse"] <= 0.03).all()
    assert run.layout.stops[0] == max(run.layout.stops) < 10**4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"until": {"rejecton": 0.01}}, "Did you mean 'rejection'"),
        ({"until": {"rejection": 0}}, "greater than 0"),
        ({"until": {"mean": 0.01}}, "mean is not among the measures: rejection"),
        ({"until": {"bias": 0.01}, "measures": None}, "bias needs a truth"),
        ({"until": {"rate": 0.01}, "measures": None}, "rate needs event"),
        ({"exact": True}, "an exact study has no Monte Carlo error"),
    ],
)
def test_mistakes(run_study, changes, message):
    with pytest.raises(simstudy.InputError, match=message):
        run_study(STUDY | changes)


def test_the_option_takes_any_measure(cli, write):
    measures = ["rejection(0.01)", "mean(estimate >= 0)"]
    path = write("s.yaml", str(FIXED | {"measures": measures}))
    assert cli("run", path, *(f"--until={text}=0.05" for text in measures)).exit_code == 0
    assert simstudy.load("power").layout.until == dict.fromkeys(measures, 0.05)
    assert "reads like rejection=0.002" in cli("run", path, "--until", "0.002").stderr


@pytest.mark.parametrize("rate", [0.2, 0.02, 0.004])
def test_the_limits_keep_their_coverage(rate):
    copies = 600
    study = study_of(f"draw(uniform(min=zero)) < {rate}", "rate", copies)
    covered, _ = coverage(study | {"replicates": 10**5, "until": {"rate": 0.01}}, rate)
    assert stats.binom.cdf(covered * copies, copies, 0.95) > 0.001


def test_progress_is_in_the_log_in_runs_and_in_show(cli, write, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", (0, 0))
    interrupt_after(monkeypatch, 9)
    log = cli("run", write("s.yaml", str(STUDY))).stderr
    noted = simstudy.load("power").progress
    assert 0.2 < noted.share < 0.5  # 400 + 400 + 125 replicates, of about 2,500
    assert noted.seconds_left > 0
    for text in (log, cli("runs").stdout, cli("show", "power").stdout):
        assert str(noted) in text


def test_a_few_values_that_happen_to_agree_do_not_stop_a_scenario(run_study):
    study = {
        "replicates": 1000,
        "until": {"selected": 1},
        "data": {"x": "draw(normal())"},
        "methods": {"m": "x"},
        "measures": {"selected": "mean(given=estimate > 1)"},
    }
    assert 50 <= run_study(study).summary.used.item() < 80
