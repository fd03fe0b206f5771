import io
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.store import terms

STUDY = {
    "replicates": 400,
    "grid": {"n": [10, 20]},
    "data": {"x": "draw(normal(), n)"},
    "truth": 0,
    "methods": {"t": "t_test(x)", "median": "median(x)"},
    "measures": ["bias", "rmse", "median", "rejection"],
}


def cell(table, **labels):
    (row,) = table.loc[(table[list(labels)] == pd.Series(labels)).all(axis=1)].itertuples()
    return row


def values(run, field, method="t", n=10):
    return run.replicates().query("method == @method and n == @n")[field].to_numpy()


def test_identical_runs_are_unchanged(run_study):
    found = simstudy.compare(run_study(STUDY), run_study(STUDY))
    assert len(found.table) == 14
    assert (found.table[["difference", "mcse"]] == 0).all(axis=None)
    assert not found.changed
    assert "Nothing changed" in repr(found)


def test_a_paired_mean_has_the_paired_t_tests_error(run_study):
    a, b = run_study(STUDY), run_study(STUDY, "methods.median=trimmed_mean(x, 0.3) + 0.001")
    found = simstudy.compare(a, b)
    gaps = values(b, "estimate", "median") - values(a, "estimate", "median")
    row = cell(found.table, n=10, method="median", measure="bias")
    assert (row.difference, row.mcse) == pytest.approx((gaps.mean(), stats.sem(gaps)))
    assert row.p_value == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue, abs=0.01)
    assert row.paired
    assert [(c.key, c.a) for c in found.details.changes] == [("methods.median", "median(x)")]


def test_shared_streams_find_a_change_that_other_streams_hide(run_study):
    a, moved = run_study(STUDY), "methods.median=median(x) + 0.002 * (1 + x[0])"
    shared = simstudy.compare(a, run_study(STUDY, moved))
    assert (
        shared.table.query("changed")[["method", "measure"]].head(2).values.tolist()
        == [["median", "bias"]] * 2
    )
    assert "share their random numbers" in shared.details.notes[0]
    apart = simstudy.compare(a, run_study(STUDY, moved, "seed=1"))
    assert not apart.changed
    assert "no shared random numbers" in apart.details.notes[0]


def test_proportions_get_mcnemars_exact_test(run_study):
    a, b = run_study(STUDY), run_study(STUDY, "methods.t=z_test(x, sd=1)")
    first, second = (values(run, "p_value") <= 0.05 for run in (a, b))
    exact = stats.binomtest((second & ~first).sum(), (first != second).sum()).pvalue
    row = cell(simstudy.compare(a, b).table, n=10, measure="rejection")
    assert row.p_value == pytest.approx(exact)


def test_more_replicates_are_no_change(run_study):
    a, b = run_study(STUDY), run_study(STUDY, "replicates=1600")
    table = simstudy.compare(a, b).table
    assert (table.p_value == 1).all()
    row = cell(table, n=10, method="t", measure="bias")
    assert row.mcse == pytest.approx(np.sqrt((1 / 400 - 1 / 1600) / 10), rel=0.1)
    assert row.b == cell(b.summary, n=10, method="t", measure="bias").value


def test_rounding_is_no_change(run_study):
    b = run_study(STUDY, "methods.median=median(x) * (1 + 1e-14) + 1e-15")
    assert not simstudy.compare(run_study(STUDY), b).table.difference.any()


def test_one_sided_cells_are_named(run_study):
    b = run_study(STUDY, "grid.n=20,30", "~methods.median", "+methods.mean=mean(x)")
    found = simstudy.compare(run_study(STUDY), b)
    assert set(found.table.n) == {20}
    assert found.details.one_sided == [
        "Only A has the method median.",
        "Only B has the method mean.",
        "Only A has the scenario n=10.",
        "Only B has the scenario n=30.",
    ]


def test_a_factor_meets_the_constant_that_it_was(run_study):
    fixed = run_study({**STUDY, "grid": {}, "parameters": {"n": 20}})
    found = simstudy.compare(fixed, run_study(STUDY))
    assert set(found.table.n) == {20}
    assert "A holds n at 20" in found.details.notes[0]


def test_each_level_of_a_new_factor_meets_the_old_run(run_study):
    b = run_study(STUDY, "+grid.shift=[0,1]", "methods.median=median(x) + shift")
    table = simstudy.compare(run_study(STUDY), b).table.query("method == 'median'")
    assert (table.changed == (table["shift"] == 1)).all()
    assert len(table) == 12


def test_new_failures_are_a_change(run_study):
    a, b = run_study(STUDY), run_study(STUDY, "methods.median=median(x) if x[0] < 1 else nan")
    table = simstudy.compare(a, b).table
    assert cell(table, n=10, measure="failure").changed
    assert cell(table, n=10, method="median", measure="bias").b == pytest.approx(
        np.nanmean(values(b, "estimate", "median"))
    )


def test_a_value_that_became_infinite_changed(run_study):
    a = run_study(STUDY, "measures=[width]")
    b = run_study(STUDY, "measures=[width]", 'methods.t=t_test(x, alternative="less")')
    assert simstudy.compare(a, b).table.changed.all()


def test_exact_runs(run_study):
    study = {
        "exact": True,
        "grid": {"n": [10, 30]},
        "data": {"x": "draw(binomial(n, 0.3))"},
        "truth": 0.3,
        "methods": {"m": "proportion(x, n)"},
        "measures": ["coverage", "width", "median"],
    }
    a, b = run_study(study), run_study(study, 'methods.m=proportion(x, n, interval="wald")')
    table = simstudy.compare(a, b).table
    assert (table.changed == (table.measure != "median")).all()
    assert (table.mcse == 0).all()
    sampled = run_study(study, "exact=false", "replicates=4000")
    assert not simstudy.compare(a, sampled).changed
    assert cell(simstudy.compare(sampled, b).table, n=10, measure="coverage").changed


def test_a_partial_run_counts_what_it_reached(tmp_path):
    frame = pd.DataFrame({"n": [1] * 60 + [2] * 60, "estimate": np.sin(np.arange(120.0))})
    whole, part = (
        simstudy.summarize(rows, by="n", measures=["mean", "failure"])
        for rows in (frame, frame[:90])
    )
    part.update(status="partial")
    shutil.copytree(part.folder, tmp_path / "part")
    found = simstudy.compare(whole, tmp_path / "part")
    assert cell(found.table, n=2, measure="mean").b == pytest.approx(frame.estimate[60:90].mean())
    assert cell(found.table, n=2, measure="failure").b == 0
    assert not found.changed
    assert "B is a partial run" in repr(found)


def test_chunks_change_no_number(run_study, monkeypatch):
    a, b = run_study(STUDY), run_study(STUDY, "seed=1", "replicates=500")
    whole = simstudy.compare(a, b).table
    monkeypatch.setattr(terms, "_VALUES_AT_ONCE", 100)
    pd.testing.assert_frame_equal(simstudy.compare(a, b).table, whole)


def test_two_methods_of_one_run(run_study):
    run = run_study(STUDY)
    found = simstudy.compare(run, methods=["t", "median"])
    gaps = values(run, "estimate", "median") - values(run, "estimate")
    assert cell(found.table, n=10, measure="bias").mcse == pytest.approx(stats.sem(gaps))
    assert set(found.table.query("changed").measure) == {"rmse"}
    assert found.details.one_sided == ["Only A gives rejection for t."]
    with pytest.raises(simstudy.InputError, match="Did you mean 'median'"):
        simstudy.compare(run, methods=["t", "medain"])


def test_the_command(cli, run_study):
    a, b = run_study(STUDY).folder, run_study(STUDY, "methods.median=median(x) + 1").folder
    assert cli("compare", a, b).exit_code == 0
    assert cli("compare", a, a, "--fail-on-change").exit_code == 0
    failed = cli("compare", a, b, "--fail-on-change", "--format", "csv")
    assert failed.exit_code == 1
    assert pd.read_csv(io.StringIO(failed.stdout)).changed.sum() == 6
    assert cli("compare", a).exit_code == 2
    nothing = cli("compare", a, run_study(STUDY, "grid.n=[5]").folder, "--fail-on-change")
    assert nothing.exit_code == 1
    assert "nothing was compared" in nothing.stdout


@pytest.mark.parametrize(("columns", "last"), [(120, "B"), (46, "B - A")])
def test_the_terminal_has_one_table_with_the_difference_first(
    cli, run_study, monkeypatch, columns, last
):
    study = {
        "grid": {"observations": [5, 9]},
        "data": {"x": "draw(normal(), observations)"},
        "methods": {"a": "mean(x)", "b": "median(x)"},
        "measures": ["mean", "variance"],
    }
    monkeypatch.setenv("COLUMNS", str(columns))
    printed = cli("compare", run_study(study).folder, "--methods", "a", "b").stdout
    (heading,) = (line for line in printed.splitlines() if line.startswith("observations"))
    assert heading.split()[2:5] == ["B", "-", "A"]
    assert heading.endswith(f"  {last}")


RARE_BRANCH = {
    "replicates": 2000,
    "data": {"x": "draw(normal(), 10)"},
    "truth": 0,
    "methods": {"m": "100 if abs(mean(x)) > 0.95 else mean(x)"},
    "measures": ["rmse"],
}


def test_a_change_in_a_rare_branch_is_counted_on_the_same_random_numbers(run_study, cli):
    a, b = run_study(RARE_BRANCH), run_study(RARE_BRANCH, "methods.m=mean(x)")
    rare = (a.replicates().estimate == 100).sum()
    found = cli("compare", a.folder, b.folder, "--fail-on-change")
    assert found.exit_code == 1
    assert f"differ in {rare} replicates of 1 cell" in " ".join(found.output.split())


@pytest.mark.parametrize("override", ["seed=1", "methods.m=sum(x / 10)", "replicates=3000"])
def test_another_seed_rounding_and_more_replicates_make_none_differ(run_study, override):
    study = RARE_BRANCH | {"methods": {"m": "mean(x)"}}
    assert simstudy.compare(run_study(study), run_study(study, override)).differing == 0


def test_an_added_line_does_not_hide_the_edit_below_it(write, tmp_path):
    study = write("s.yaml", "{python: m.py, replicates: 2, methods: {m: f()}}")
    runs = []
    for body in ("    return 1 + 1.96\n", "    q = 2\n    return 1 + q\n"):
        write("m.py", f"def f():\n{body}")
        runs.append(simstudy.run(study, out=tmp_path, jobs=1))
    lines = [(c.a, c.b) for c in simstudy.compare(*runs).details.changes if c.part == "code"]
    assert lines == [("", "q = 2"), ("return 1 + 1.96", "return 1 + q")]
