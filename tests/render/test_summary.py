import io
import re
import shlex

import pandas as pd
import pytest

import simstudy
from simstudy.render.tables.numbers import with_error

STUDY = {
    "replicates": 400,
    "grid": {"mu": [0, 1], "n": [4]},
    "data": {"x": "draw(normal(mean=mu), n)"},
    "truth": "mu",
    "methods": {
        "sound": "result(p_value=(cdf(normal(), x[0] - mu)), lower=-inf, upper=inf)",
        "z": "z_test(x)",
    },
    "measures": ["rejection", "coverage"],
}
FRAIL = {
    "replicates": 50,
    "grid": {"kind": ['it\'s "$HOME" 😀', "b"]},
    "cases": [{"sds": [1, 2]}, {"sds": [1, 2, 3]}],
    "data": {"x": "draw(normal(sd=sds))"},
    "methods": {"-a b": "t_test(x[x > 0])"},
    "measures": ["rejection"],
}


def tables(run, **options):
    """Each Markdown table's rows of cells, by its title."""
    found = re.findall(r"\*\*(.*)\*\*\n\n((?:\|.*\n)+)", run.table("markdown", **options))
    return {
        title: [row[2:-2].split(" | ") for row in body.splitlines() if "---" not in row]
        for title, body in found
    }


def test_scenarios_go_down_and_methods_across(run_study):
    run = run_study(STUDY)
    shown = tables(run)
    assert list(shown) == [f"{name} (Monte Carlo SE) for n = 4" for name in STUDY["measures"]]
    head, *rows = shown["rejection (Monte Carlo SE) for n = 4"]
    assert head == ["mu", "sound", "z"]
    for cell in run.summary.query("measure == 'rejection'").itertuples():
        assert rows[cell.mu][0] == str(cell.mu)
        assert rows[cell.mu][head.index(cell.method)].rstrip("*") == with_error(
            cell.value, cell.mcse
        )


def test_a_truth_that_is_zero_but_for_rounding_is_zero(run_study):
    study = STUDY | {
        "data": {"x": "draw(normal(), 4)"},
        "grid": {"mu": [0, 1]},
        "truth": "(0.1 + 0.2 - 0.3) * mu",
    }
    run = run_study(study, "measures=[rejection, relative_bias]")
    assert [row[2].endswith("*") for row in next(iter(tables(run).values()))[1:]] == [True, True]
    assert run.summary.query("measure == 'relative_bias'").value.isna().all()


def test_a_size_is_marked_only_where_the_null_holds(run_study):
    def marked(**options):
        rows = next(iter(tables(run, **options).values()))[1:]
        return [row[2].endswith("*") for row in rows]

    run = run_study(STUDY)
    assert marked() == [True, False]  # the z test's size is 0.145 with four observations
    assert "hold where the truth is 0" in run.table("markdown")
    assert marked(null="mu == 1") == [False, True]
    assert marked(null="False") == [False, False]
    run = run_study(STUDY, "~truth", "measures=[rejection]")
    assert marked() == [False, False]


def test_coverage_is_held_against_each_scenario_s_own_level(run_study):
    run = run_study(STUDY, "+grid.confidence=[0.5,0.95]", "methods.sound=t_test(x)")
    off = run.summary.query("measure == 'coverage'").eval("confidence < lower | confidence > upper")
    rows = tables(run)["coverage (Monte Carlo SE) for n = 4"][1:]
    assert [cell.endswith("*") for row in rows for cell in row[2:]] == off.tolist()
    assert 0 < off.sum() < len(off)


def test_one_scenario_or_many_methods_put_the_measures_across(run_study):
    (one,) = tables(run_study(STUDY), where="mu == 1").items()
    assert one[0].endswith("for mu = 1, n = 4")
    assert [row[0] for row in one[1]] == ["method", "sound", "z"]
    many = STUDY | {"methods": {f"m{k}": "z_test(x)" for k in range(13)}}
    (rows,) = tables(run_study(many)).values()
    assert (rows[0], len(rows)) == (["mu", "method", "rejection", "coverage"], 27)


def test_targets_stand_under_their_method(run_study):
    methods = {"both": '{"low": min(x), "high": max(x)}', "one": "mean(x)"}
    run = run_study(STUDY | {"methods": methods, "measures": ["mean"], "truth": None})
    assert next(iter(tables(run).values()))[0] == ["mu", "both: low", "both: high", "one"]
    assert r"\multicolumn{2}{c}{both}" in run.table("latex")


def test_many_targets_go_down_and_one_goes_in_the_title(run_study):
    value = '{"low": min(x) + %d, "high": max(x), "wide": 100 * mean(x)}'
    methods = {f"m{k}": value % k for k in range(5)}
    run = run_study(STUDY | {"methods": methods, "measures": ["mean", "bias"], "truth": {"low": 0}})
    found = tables(run)
    (heading, *rows), (one_target, *_) = found.values()
    assert (heading, one_target) == (["target", "mu", *methods], ["mu", *methods])
    assert "target = low" in list(found)[1]
    assert [row[:2] for row in rows] == [[t, mu] for t in ("low", "high", "wide") for mu in "01"]
    means = run.summary.query("measure == 'mean'").set_index(["target", "mu", "method"])
    for target, mu, *cells in rows:
        for method, cell in zip(methods, cells, strict=True):
            own = means.loc[target, int(mu), method]
            assert float(cell.split()[0]) == pytest.approx(own.value, abs=own.mcse)
    largest = means.mcse["low"].max()
    assert f"SE is {largest:.2g} for low, " in run.table(measure="mean", mcse=False)


def test_csv_is_the_summary_and_nothing_else(cli, run_study):
    run = run_study(STUDY)
    result = cli("summary", run.folder, "--format", "csv", "--where", "mu == 1")
    read = pd.read_csv(io.StringIO(result.stdout))
    expected = run.summary.query("mu == 1").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        read.fillna({"target": 0}).drop(columns="target"),
        expected.drop(columns="target"),
        check_dtype=False,
        rtol=1e-12,
    )


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [("--where", "mu > 5", "no scenario"), ("--null", "nu == 0", "--null: ")],
)
def test_a_bad_condition_is_bad_input(cli, run_study, option, text, message):
    result = cli("summary", run_study(STUDY).folder, option, text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_failures_are_marked_and_their_command_replays_one(cli, run_study):
    run = run_study(FRAIL)
    result = cli("summary", run.folder)
    assert f"left out: up to {run.summary.failed.max()} of 50." in result.stdout
    assert result.stdout.count(")†") == 4
    (command,) = re.findall(r"simstudy (replay .*)", result.stdout)
    replayed = cli(*shlex.split(command))
    assert "-a b: failed: not enough observations" in replayed.stdout


def test_a_large_run_ends_with_one_screen(cli):
    result = cli("run", "estimators", "replicates=20", "grid.n=range(5,200)")
    lines = result.stdout.splitlines()
    assert len(lines) <= 42
    assert re.search(r"This shows 1 of 2 measures and \d+ of 390 scenarios", result.stdout)
    assert lines[-1].startswith("Results: outputs/estimators/")


def test_with_csv_the_rest_goes_to_standard_error(cli):
    result = cli("run", "estimators", "replicates=20", "--format", "csv")
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 48
    assert "Results: outputs/estimators/" in result.stderr


def test_a_partial_run_shows_its_counts(run_study):
    run = run_study(STUDY)
    del run.record["finished"]
    run.update(status="partial", parts=None, layout=run.record["layout"] | {"replicates": 1000})
    partial = simstudy.load(run.folder)
    title, rows = next(iter(tables(partial).items()))
    assert title.endswith("from a partial run")
    assert [row[1] for row in rows] == ["replicates done", "400", "400"]
    assert "1,600 of 4,000" in partial._repr_html_()
    for part in partial.reader.paths:
        part.unlink()
    assert simstudy.load(run.folder).table() == ""


def test_an_exact_run_has_no_errors_and_marks_the_unsafe_side(run_study):
    study = {
        "exact": True,
        "grid": {"prob": [0.05, 0.5]},
        "data": {"k": "draw(binomial(3, prob))"},
        "truth": "prob",
        "methods": {"any": "result(lower=0, upper=min([k, 1]))", "all": "result(lower=0, upper=1)"},
        "measures": ["coverage"],
    }
    run = run_study(study)
    # The first interval holds the truth unless k is 0: 1 - (1 - prob) ** 3.
    assert tables(run)["coverage (exact)"][1:] == [
        ["0.05", "0.142625*", "1.000000"],
        ["0.50", "0.875000*", "1.000000"],
    ]
    assert "Coverage is below 0.95." in run.table()


def test_a_run_shows_itself(run_study):
    run = run_study(STUDY | {"description": "<b>bold</b>"})
    assert repr(run) == f"<Run study {run.id}: 2 scenarios, 2 methods, 400 replicates>"
    assert run._repr_html_().count("<table>") == 2
    assert "&lt;b&gt;bold" in run._repr_html_()


def test_an_exact_bias_of_zero_is_not_shown_as_rounding_error(run_study):
    study = {
        "exact": True,
        "grid": {"shift": [0, 1e-9]},
        "data": {"k": "draw(binomial(20, 0.1))"},
        "truth": 0.1,
        "methods": {"share": "k / 20 + shift"},
        "measures": ["bias"],
    }
    assert run_study(study).summary.value.tolist() == [0, pytest.approx(1e-9, rel=1e-6, abs=0)]
