"""Runs stored in each released format, which every later simstudy must still open.

If one of these tests fails, mend the code that reads: users have such folders.
"""

import math
import shutil
from pathlib import Path

import pandas as pd
import pytest

import simstudy
from simstudy.store.record import FORMAT_VERSION

HERE = Path(__file__).parent
#: Each run's status, rows, and the mean error of each cell in the order of its summary.
KINDS = {
    "plain": ("complete", 18, [-0.08651499, -0.1851073, -0.38321133]),
    "exact": ("complete", 8, [0, 0]),
    "shard_1": ("shard", 8, [0.27155595, -0.0011259]),
    "shard_2": ("shard", 8, [-0.44397739, 0.03832915]),
    "merged": ("complete", 16, [-0.08621072, 0.01860162]),
    "swept": ("complete", 20, [-0.02050482, 0.02456571]),
    "partial": ("partial", 4, [-0.10042425]),
    "imported": ("complete", 6, [1, -0.5]),
    "solved": ("complete", 88, None),
    "python": (
        "complete",
        72,
        [-0.01246602, -0.03540405, -0.70437844, -0.23092701, -0.55398588, -0.187202],
    ),
}
SINCE_FORMAT_2 = {"designed", "given", "from_r"}


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def stored(tmp_path, version):
    """Open a copy, which lies where `cli` looks for runs."""

    def load(kind):
        run = simstudy.load(HERE / f"format_{version}" / kind)
        return simstudy.load(shutil.copytree(run.folder, tmp_path / "outputs" / run.name / run.id))

    return load


@pytest.fixture
def output(cli):
    def succeed(*words):
        result = cli(*words)
        assert result.exit_code == 0, result.output
        return " ".join(result.output.split())

    return succeed


def test_every_stored_run_is_tested(version):
    kinds = {path.parent.name for path in HERE.glob(f"format_{version}/*/run.json")}
    assert kinds == set(KINDS) | (SINCE_FORMAT_2 if version > 1 else set())
    assert (HERE / f"format_{FORMAT_VERSION}").is_dir()


@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_whole(stored, output, version, kind):
    run, (status, rows, bias) = stored(kind), KINDS[kind]
    assert run.record["format_version"] == version
    assert (run.status, len(run.replicates())) == (status, rows)
    again = run.summarize(list(run.summary.measure.unique())).table.to_pandas()
    pd.testing.assert_frame_equal(again, run.summary, rtol=1e-9, atol=1e-12)
    if bias:
        assert run.summarize(["bias"]).table["value"].to_pylist() == pytest.approx(bias, abs=1e-6)
    assert f"{run.id} {run.name} {status}" in output("runs")
    assert f"Status {status}" in output("show", run.id)
    assert run.layout.methods[0] in output("summary", run.id)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "imported"])
def test_its_numbers_are_still_those_of_today(stored, kind):
    run = stored(kind)
    found = simstudy.verify(run, all=True, jobs=1)
    assert found.faults == []
    assert not any(agreement.different for agreement in found.methods.values())
    compared = sum(agreement.compared for agreement in found.methods.values())
    assert compared == (48 if kind == "python" else KINDS[kind][1])  # two targets count once


def test_levels_and_settings(stored, output):
    run = stored("plain")
    first = run.replicates().iloc[0]
    assert first[:8].tolist() == [4, math.inf, "[0.5, 1.5]", True, "light", "t", "", 0]
    assert first[["null", "result_df", "truth"]].tolist() == [0.5, 3, 1]
    assert first[["estimate", "p_value"]].tolist() == pytest.approx([-0.18195529, 0.64471454])
    assert len(pd.read_parquet(run.folder / "replicates")) == 18
    layout = run.layout
    assert (layout.significance, layout.confidence, layout.baseline) == (0.1, 0.9, "middle")
    assert layout.applies["middle"].tolist() == [False, True]
    assert layout.scenarios.factors[-1].expressions == {"light": "normal()"}
    coverage = run.summarize(["coverage"]).table
    assert coverage["lower"].to_pylist() == pytest.approx([0.025 ** (1 / 6)] * 2)  # Clopper-Pearson
    shown = output("show", run.id)
    for entry in ("About Levels of every kind", "Seed 7", "simstudy stream 1", "host example"):
        assert entry in shown
    assert "Command simstudy run plain.yaml" in shown
    assert "-0.18195" in output("replay", run.id, "--where", "n == 4", "--replicate", 0)


def test_an_exact_run(stored, output):
    run = stored("exact")
    assert run.summary.value.tolist() == pytest.approx([0.25, 0.1875 / 2, 0.25, 0.1875 / 4])
    assert not run.summary.mcse.any()
    assert run.replicates().weight[:3].tolist() == pytest.approx([9 / 16, 6 / 16, 1 / 16])
    assert "Replicates exact" in output("show", run.id)
    assert "Reproduced, on 2 cells" in output("check", run.id)


def test_shards_still_merge(stored, output):
    first, _ = stored("shard_1"), stored("shard_2")
    assert "Shard 1/2" in output("show", first.id)
    output("merge", "small", "--tag", "whole")
    now, then = simstudy.load("whole"), stored("merged")
    pd.testing.assert_frame_equal(now.replicates(), then.replicates(), check_exact=True)
    assert now.record["merged"] == then.record["merged"]
    assert then.record["merged"][first.id]["host"] == "example"
    assert f"Merged from {', '.join(then.record['merged'])}" in output("show", then.id)


def test_a_run_of_a_sweep_that_reused_results(stored, output):
    run = stored("swept")
    turn = run.record["sweep"]
    assert (turn["overrides"], turn["number"], turn["runs"]) == (["replicates=9,10"], 2, 2)
    shown = output("show", run.id)
    assert "Overrides replicates=10" in shown
    assert "Reused 18 results" in shown
    assert "replicates" in output("compare", run.id, stored("merged").id)


def test_a_partial_run_passes_over_the_parts_that_were_joined(stored, output):
    run = stored("partial")
    assert len(list(run.folder.glob("replicates/*"))) == 3
    assert run.replicates().replicate.tolist() == [0, 1, 2, 3]
    assert "partial: 4 of 16" in output("summary", run.id)


def test_imported_results(stored, output, version):
    run = stored("imported")
    assert run.replicates().estimate.tolist() == pytest.approx(
        [1, 2, 6, 0, math.nan, 3], nan_ok=True
    )
    assert run.summary.query("measure == 'bias'").failed.tolist() == [0, 1]
    summary = output("summary", run.id)
    assert "b, 1 replicate: estimate is missing" in summary
    assert "are made from the SE and the normal distribution" in summary
    truth = "2.0" if version == 1 else "2"
    assert f"estimate: b, se: se, truth: {truth}" in output("show", run.id)


def test_a_solved_run(stored, output, tmp_path):
    run = stored("solved")
    found = simstudy.Solution.load(run)
    question, (solved, outside) = found.question, found.answers
    assert (question.factor, question.low, question.high, question.goal) == ("n", 1, 8, 0.9)
    assert (solved.levels, solved.method, solved.crossing.status) == ({"p": 0.5}, "any", "solved")
    assert (solved.crossing.value, solved.crossing.achieved) == pytest.approx((4, 15 / 16))
    assert (outside.crossing.status, outside.crossing.upper) == ("outside the range", math.inf)
    assert math.isnan(outside.crossing.value)
    assert [point.value for point in outside.points] == pytest.approx(
        [1 - 0.99**n for n in range(1, 9)]
    )
    assert "n for rate = 0.9" in repr(found)
    output("plot", run.id, "--to", tmp_path / "solution.svg")
    assert (tmp_path / "solution.svg").stat().st_size


def test_python_a_data_set_and_labels(stored, output):
    run = stored("python")
    assert (simstudy.load("kept").id, run.notes) == (run.id, ["A note"])
    assert run.summary.target.unique().tolist() == ["", "last", "first"]
    assert set(run.replicates().truth.dropna()) == {2}
    summary = output("summary", "kept")
    assert "ends, 6 replicates: ValueError: too large" in summary
    assert "ends, 4 replicates: UserWarning: small" in summary
    shown = output("show", "kept")
    assert "Python files limits.py, own.py Data files offsets.csv" in shown
    assert "Git no commit on main, dirty" in shown
    assert "ValueError: too large" in run.report().read_text("utf-8")


@pytest.mark.parametrize("version", [2])
def test_stopping_redrawing_fallbacks_and_a_paper(stored, output, tmp_path):
    run = stored("designed")
    assert run.replicates().groupby(["p", "method"]).size().tolist() == [100] * 4
    assert run.summary.query("measure == 'rejection'").value.tolist() == [0, 0, 0.39, 0.39]
    again = run.summarize(["rejection", "high"]).table.to_pandas()
    pd.testing.assert_frame_equal(again, run.summary)
    summary = output("summary", run.id)
    assert "π replicates t With a fallback 0.1 100 0.00 (0) [51%]" in without_rules(summary)
    assert "data rejected either fell back 0.1 0.0% 51.0% 0.5 1.0%" in without_rules(summary)
    found = simstudy.verify(run, all=True, jobs=1)
    assert [(one.compared, one.different) for one in found.methods.values()] == [(200, 0)] * 2
    output("paper", run.id)
    assert "39" in (tmp_path / "paper/tables/power.tex").read_text("utf-8")


def without_rules(text):
    return " ".join(text.replace("─", "").split())


@pytest.mark.parametrize("version", [2])
def test_objects_from_python_are_not_needed_to_read_a_run(stored, output):
    run = stored("given")
    (run.folder / "objects.pickle").unlink()
    errors = run.replicates().estimate - 1
    assert run.summary.value.tolist() == pytest.approx([errors.mean(), errors.abs().max()])
    assert "worst" in output("summary", run.id)
    assert "def largest(x):" in (run.folder / "objects.txt").read_text("utf-8")


@pytest.mark.parametrize("version", [2])
def test_r_is_not_needed_to_read_a_run(stored, output, monkeypatch):
    monkeypatch.setenv("PATH", "")
    run = stored("from_r")
    assert run.summary.value.tolist() == pytest.approx([run.replicates().estimate.mean()])
    assert "shifted 1.7 (0.4)" in output("summary", run.id)
    assert "own.R" in output("show", run.id)


def test_a_later_format_is_refused(stored):
    run = stored("plain")
    run.update(format_version=99)
    with pytest.raises(simstudy.InputError, match="format version 99"):
        simstudy.load(run)
