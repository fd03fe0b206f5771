"""Named measures, expressions, adjusted power and `on_failure` in whole studies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import simstudy
from simstudy import InputError

SHIFTED = {
    "name": "shifted",
    "replicates": 1000,
    "grid": {"n": [10, 30], "effect": [0, 0.5]},
    "data": {"x": "draw(normal(mean=effect), n)"},
    "truth": "effect",
    "methods": {"t": "t_test(x)", "liberal": "wald(mean(x), 0.5 / sqrt(n))"},
    "measures": {"size": "rejection(0.01)", "power": "adjusted_power(effect=0)"},
}
FRAGILE = {
    "name": "fragile",
    "replicates": 300,
    "grid": {"n": [4, 8]},
    "data": {"x": "draw(normal(mean=0.5), n)"},
    "truth": 0.5,
    "methods": {"all": "t_test(x)", "large": "t_test(x[x > 0.3])"},
    "measures": ["rejection", "coverage", "bias", "failure", "mean(estimate > truth)"],
}


def value_of(summary, **keys):
    return summary.query(" and ".join(f"{k} == {v!r}" for k, v in keys.items())).iloc[0]


@pytest.fixture(scope="module")
def shifted(tmp_path_factory):
    return simstudy.run(SHIFTED, out=tmp_path_factory.mktemp("shifted"))


def test_adjusted_power_takes_each_critical_value_from_its_own_null(shifted):
    stored = shifted.replicates()
    for (n, method), rows in stored.groupby(["n", "method"], observed=True):
        critical = np.sort(rows[rows.effect == 0].p_value)[50]
        row = value_of(shifted.summary, n=n, effect=0.5, method=method, measure="power")
        assert row.value == np.mean(rows[rows.effect == 0.5].p_value < critical)
        assert row.mcse > np.sqrt(row.value * (1 - row.value) / 1000)


def test_a_named_size_is_held_against_its_own_level(shifted):
    assert "* Size differs from 0.01" in shifted.table()
    assert "rejection(0.01)" in shifted.report().read_text("utf-8")


def test_a_stored_run_takes_new_measures_or_says_what_to_keep(shifted, run_study):
    again = simstudy.summary(shifted, ["size", "mean(p_value <= 0.01)"])
    assert list(again.value[::2]) == list(again.value[1::2])
    with pytest.raises(InputError, match="cannot read the factor effect"):
        simstudy.summary(shifted, "mean(estimate > effect)")
    lean = run_study(SHIFTED, "measures=[bias]", "replicates=20")
    with pytest.raises(InputError, match=r"'keep=\[p_value\]'"):
        simstudy.summary(lean, "mean(p_value < 0.01)")
    kept = run_study(SHIFTED, "measures=[bias]", "replicates=20", "keep=[p_value]")
    assert len(simstudy.summary(kept, "mean(p_value < 0.01)")) == 8


def test_a_condition_that_never_holds_keeps_its_row(shifted):
    rows = simstudy.summary(shifted, "rejection(given=truth > 0)")
    assert list(rows.used) == [0, 0, 1000, 1000] * 2
    assert not rows.failed.any()


def test_runs_that_define_a_name_differently_are_compared_on_both_meanings(shifted, run_study):
    other = run_study(SHIFTED, "measures.size=rejection(0.1)")
    comparison = simstudy.compare(shifted, other)
    assert set(comparison.table.measure) == {"rejection(0.01)", "rejection(0.1)", "power"}
    assert not comparison.table.difference.any()


def test_other_seeds_and_counts_change_no_adjusted_power(shifted, run_study, tmp_path):
    other = run_study(SHIFTED, "seed=1", "replicates=990")  # its size is 49 / 990
    assert not simstudy.compare(shifted, other).changed
    rows = shifted.summary[["n", "effect", "method", "measure", "value"]]
    rows.to_csv(tmp_path / "first.csv", index=False, float_format="%.5f")
    assert simstudy.check(other, tmp_path / "first.csv", replicates=1000).passed


def test_a_cell_without_a_null_is_missing(run_study):
    run = run_study(SHIFTED, "where=n == 10 or effect > 0", "replicates=100")
    assert np.isnan(value_of(run.summary, n=30, measure="power").value)
    assert "power is missing where there is no null scenario" in run.summarize().notes[0]
    with pytest.raises(InputError, match="unknown level of effect '0'"):
        run_study(SHIFTED, "grid.effect=0.1,0.2")


def test_exact_adjusted_power(run_study):
    study = {
        "exact": True,
        "grid": {"p": [0.5, 0.8]},
        "data": {"k": "draw(binomial(20, p))"},
        "methods": {"raw": '{"p_value": 1 - k / 20}'},
        "measures": ["adjusted_power(p=0.5)"],
    }
    assert_allclose(run_study(study).summary.value, binom.sf(14, 20, [0.5, 0.8]))


def test_plan_allows_for_the_critical_value_and_for_excluded_replicates():
    plain, adjusted, half = (
        simstudy.plan(SHIFTED, ["grid.n=10", "~methods.liberal"], mcse={name: 0.01}).replicates
        for name in ("rejection", "power", "rejection(given=estimate > truth)")
    )
    assert adjusted > 1.5 * plain
    assert half > 1.8 * plain


@pytest.mark.parametrize(
    ("factor", "between", "levels", "answer"),
    [("n", (5, 80), "grid.effect=0,0.5", 31.4), ("effect", (0.1, 2), "grid.n=10", 0.886)],
)
def test_solve_for_adjusted_power(tmp_path, factor, between, levels, answer):
    """Adjusted, the liberal test is the z test, which needs effect * sqrt(n) = 2.80."""
    overrides = [levels, "~methods.t", "replicates=4000"]
    solved = simstudy.solve(
        SHIFTED, overrides, factor=factor, between=between, target="power=0.8", out=tmp_path
    )
    assert_allclose(solved.table[factor], [answer], rtol=0.1)


@pytest.mark.parametrize("rule", ["drop", "drop_all", "count"])
def test_each_rule_on_failures(run_study, rule):
    run, dropping = run_study(FRAGILE, f"on_failure={rule}"), run_study(FRAGILE)
    stored = run.replicates().query("n == 4")
    failed = stored[stored.method == "large"].error.notna().to_numpy()
    assert 0.1 < failed.mean() < 0.9
    for method, own in stored.groupby("method", observed=True):
        left_out = failed if method == "large" or rule == "drop_all" else np.zeros(300, bool)
        counted = own if rule == "count" else own[~left_out]
        expected = {
            "rejection": np.mean(counted.p_value <= 0.05),
            "coverage": np.mean((counted.lower <= 0.5) & (counted.upper >= 0.5)),
            "mean(estimate > truth)": np.mean(counted.estimate > 0.5),
            "bias": own.estimate[~left_out].mean() - 0.5,
        }
        for measure, value in expected.items():
            row = value_of(run.summary, n=4, method=method, measure=measure)
            assert_allclose(row.value, value)
            assert (row.used, row.failed) == (300 - left_out.sum(), left_out.sum())
        assert value_of(run.summary, n=4, method=method, measure="failure").value == np.mean(
            own.error.notna()
        )
    assert simstudy.summary(dropping, on_failure=rule).drop(columns="run").equals(run.summary)
    assert simstudy.summary(run, on_failure="drop").drop(columns="run").equals(dropping.summary)
    if rule != "drop":
        assert set(simstudy.summary([run, dropping]).on_failure) == {rule, "drop"}


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("seed=0", "Failed replicates are left out"),
        (
            "methods.large.on_failure=drop_all",
            "in which large failed are left out for every method",
        ),
        ("on_failure=count", "count as neither rejecting, covering nor an event"),
    ],
)
def test_tables_plots_and_reports_say_how_failures_count(run_study, override, words):
    run = run_study(FRAGILE, override, "measures=[rejection]")
    pictures = [run.plot(), run.plot("running")] if override != "seed=0" else []
    texts = [" ".join(text.get_text() for text in figure.findobj(_is_text)) for figure in pictures]
    texts += [run.table("markdown"), str(simstudy.compare(run, methods=("all", "large")))]
    assert all(words in " ".join(text.split()) for text in texts)
    assert ("%]" in run.table()) == ("count" in override)


def _is_text(artist):
    return hasattr(artist, "get_text")


def test_an_unknown_rule_is_a_mistake(run_study):
    with pytest.raises(InputError, match=r"methods\.all\.on_failure: unknown rule 'ignore'"):
        run_study(FRAGILE, "methods.all.on_failure=ignore")
