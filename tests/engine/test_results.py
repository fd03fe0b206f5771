import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy.engine import pace
from simstudy.store import writer

# Four Monte Carlo SEs: a sound cell lies further out once in 16,000.
ERRORS = 4


def assert_near(rows, expected):
    assert (np.abs(rows.value - expected) <= ERRORS * rows.mcse).all()


def test_two_sample_tests_agree_with_theory(run_study):
    run = run_study(
        {
            "replicates": 9999,
            "grid": {
                "n2": [20, 30],
                "shift": "linspace(0, 1, 3)",
                "noise": {"normal": "normal()", "heavy": "t(df=3)"},
            },
            "parameters": {"n1": 20},
            "data": {"x": "shift + draw(noise, n1)", "y": "draw(noise, n2)"},
            "truth": "shift",
            "methods": {
                "student": "t_test(x, y, equal_var=True)",
                "medians": "median(x) - median(y)",
                "ratio": {"value": "var(x) / var(y)", "truth": 1, "where": 'noise == "normal"'},
            },
            "measures": ["rejection", "bias", "coverage"],
        }
    )
    summary = run.summary
    normal = summary[summary.noise == "normal"]
    power = normal[normal.measure == "rejection"]
    df, centre = power.n2 + 18, power["shift"] / np.sqrt(1 / 20 + 1 / power.n2)
    assert_near(power, stats.ncf.sf(stats.f.ppf(0.95, 1, df), 1, df, centre**2 + 1e-12))
    assert_near(normal[normal.measure == "coverage"], 0.95)
    assert_near(summary[summary.method == "medians"], 0)
    ratio = summary[summary.method == "ratio"]
    assert_near(ratio, 2 / (ratio.n2 - 3))
    assert set(ratio.noise) == {"normal"}
    assert set(ratio.measure) == {"bias"}


def test_pandas_reads_the_folder_and_finds_the_summarys_numbers(run_study, monkeypatch):
    monkeypatch.setattr(writer, "ROWS_IN_PART", 1)
    run = run_study(
        {
            "replicates": 50,
            "cases": [{"sds": [1, 2], "df": 3}, {"sds": [1, 1.5], "df": 5}],
            "grid": {"side": ["less", "greater"], "flag": [True, False]},
            "data": {"x": "sds[1] * draw(t(df), 6)"},
            "methods": {"t": "t_test(x, alternative=side)", "big": "mean(x) > 0"},
        }
    )
    frame = pd.read_parquet(run.folder / "replicates")
    assert len(frame) == 8 * 2 * 50
    assert set(frame.sds) == {"[1, 2]", "[1, 1.5]"}
    assert set(frame.result_df.dropna()) == {5}
    assert set(frame.target) == {""}
    means = frame.groupby(["df", "side", "flag"]).estimate.mean()
    stored = pd.read_parquet(run.folder / "summary.parquet").query("measure == 'mean'")
    found = stored.set_index(["df", "side", "flag"]).value
    np.testing.assert_allclose(found, means[found.index])


def test_a_failure_touches_only_what_depends_on_it(run_study):
    run = run_study(
        {
            "data": {"hit": "draw(bernoulli(0.3), 4)", "test": "t_test(hit)"},
            "methods": {"t": "test", "share": "mean(hit)", "equal": "var(hit) == 0"},
            "measures": ["rejection", "mean", "rate", "failure"],
        }
    )
    frame, summary = run.replicates(), run.summary.set_index(["method", "measure"])
    constant = frame[frame.method == "equal"].event.to_numpy() == 1
    tests = frame[frame.method == "t"]
    np.testing.assert_array_equal(tests.error.notna(), constant)
    assert tests.error.dropna().str.startswith("data.test: ").all()
    assert summary.loc["t", "rejection"].failed == constant.sum() > 0
    assert summary.loc["t", "rejection"].value == (tests.p_value.dropna() <= 0.05).mean()
    assert summary.loc["t", "failure"].value == constant.mean()
    assert summary.loc["share", "mean"].failed == 0


def test_a_missing_field_is_left_out_of_its_own_measure_alone(run_study):
    run = run_study(
        {
            "data": {"u": "draw(uniform())"},
            "truth": 0.5,
            "methods": {
                "m": "result(estimate=u, p_value=u if u < 0.5 else nan, lower=-inf, upper=1)"
            },
            "measures": ["mean", "rejection", "coverage"],
        }
    )
    frame, failed = run.replicates(), run.summary.set_index("measure").failed
    assert set(frame.error.dropna()) == {"p_value is missing"}
    assert failed.to_dict() == {"mean": 0, "rejection": frame.error.count(), "coverage": 0}


def test_targets_have_their_own_truths_and_keep_their_rows_when_all_fail(
    run_study, write, monkeypatch
):
    code = write(
        "mine.py",
        """
        def both(x):
            if x[0] > 1:
                raise ValueError("too large")
            return {"low": x.min(), "high": x.max()}
        """,
    )
    study = {
        "replicates": 40,
        "python": str(code),
        "data": {"x": "draw(normal(), 3)"},
        "truth": {"low": -1, "high": 1},
        "methods": {"ends": "both(x)"},
        "measures": ["bias"],
    }
    together = run_study(study).replicates()
    monkeypatch.setattr(pace, "VALUES_IN_BATCH", 1)
    pd.testing.assert_frame_equal(run_study(study).replicates(), together)
    assert together.groupby("target").truth.mean().to_dict() == {"low": -1, "high": 1}
    assert together.groupby("target").error.count().min() > 0


def test_a_field_that_first_appears_late_is_not_lost(run_study, write, monkeypatch):
    monkeypatch.setattr(writer, "ROWS_IN_PART", 1)
    code = write(
        "mine.py", "def rare(u):\n return {'estimate': u} | ({'se': u} if u > 0.99 else {})"
    )
    study = {"python": str(code), "data": {"u": "draw(uniform())"}, "methods": {"m": "rare(u)"}}
    frame = pd.read_parquet(run_study(study).folder / "replicates")
    assert frame.se.count() == (frame.estimate > 0.99).sum() > 0


def test_a_truth_that_varies_is_announced(run_study):
    run = run_study(
        {
            "data": {"theta": "draw(normal(sd=5))", "x": "draw(normal(mean=theta), 4)"},
            "truth": "theta",
            "methods": {"mean": "mean(x)"},
            "measures": ["empirical_se"],
        }
    )
    assert_near(run.summary, 0.5)
    assert "varies by replicate" in run.summarize().notes[0]


@pytest.mark.parametrize("name", ["significance", "confidence"])
def test_levels_can_be_factors(run_study, name):
    run = run_study(
        {
            "grid": {name: [0.2, 0.6]},
            "data": {"x": "draw(normal(), 5)"},
            "truth": 0,
            "methods": {"t": "t_test(x)"},
            "measures": ["rejection" if name == "significance" else "coverage"],
        }
    )
    assert_near(run.summary, run.summary[name])


def test_the_baseline_has_no_gain_over_itself(run_study):
    run = run_study(
        {
            "data": {"x": "draw(normal(), 8)"},
            "methods": {"all": "mean(x)", "half": "mean(x[:4])"},
            "baseline": "half",
            "measures": ["relative_precision"],
        }
    )
    assert_near(run.summary, [1, 0])
