"""Where the parts meet: packing, batches, targets, streams and resampling."""

import pytest

from simstudy.core.errors import InputError
from simstudy.engine import pace
from simstudy.library.resampling import intervals
from simstudy.render.summary.results import Results

SAMPLE = {"replicates": 20, "data": {"x": "draw(normal(), 12)", "u": "draw(uniform())"}}
OWN = """
    def sometimes_se(x):
        return {"estimate": x[1], "se": 1.0} if x[0] > 0 else {"estimate": x[1]}

    def two_targets(x, broken):
        if broken:
            raise ValueError("broken")
        return {"a": x[0], "b": x[1]}

    def first(x):
        return x[0]
"""


@pytest.fixture
def run_singly(run_study, monkeypatch):
    def run(study):
        with monkeypatch.context() as patch:
            patch.setattr(pace, "VALUES_IN_BATCH", 1)
            return run_study(study)

    return run


def test_a_level_that_only_methods_use_leaves_the_data_alone(run_study):
    grid = {"how": {"t": "t_test(x)", "boot": "bootstrap(mean(x), resamples=99)"}}
    study = SAMPLE | {"grid": grid, "methods": {"m": "how"}, "measures": ["mean"]}
    first, second = run_study(study).summary.value
    assert first == pytest.approx(second, rel=1e-12)


def test_a_level_that_draws_data_is_in_every_address(run_study):
    grid = {"e": {"one": "draw(normal())", "other": "draw(t(3))"}}
    data = {"z": "draw(normal())", "y": "z + e"}
    study = {"grid": grid, "data": data, "methods": {"m": "z"}, "measures": ["mean"]}
    assert run_study(study).summary.value.nunique() == 2


def test_each_scenario_has_the_terms_of_its_own_levels(run_study):
    study = {
        "replicates": 5,
        "grid": {"p": [0.4, 0.5], "k": [1, 2, 3]},
        "data": {"g": "draw(binomial(k, p), 60)", "y": "draw(normal(), 60)"},
        "methods": {"m": "ols('y ~ C(g)')"},
        "measures": ["mean"],
    }
    assert run_study(study).summary.groupby(["p", "k"]).size().tolist() == [2, 3, 4] * 2


def test_an_exact_study_draws_nothing_in_rows_that_are_evaluated_apart(run_study):
    ragged = "length(column_stack([b, b])[:, b == 1])"
    data = {"b": "draw(bernoulli(0.5), 2)", "z": "draw(bernoulli(0.25))"}
    study = {"exact": True, "data": data, "methods": {"m": f"{ragged} * z"}, "measures": ["mean"]}
    assert run_study(study).summary.value.item() == 0.5
    with pytest.raises(InputError, match="a line of its own"):
        run_study(study, f"data.z={ragged} + draw(bernoulli(0.25))")


@pytest.mark.parametrize(
    "method",
    [
        "sum(column_stack([x, x])[:, 1 if u > 0.5 else nan])",
        "first(x) if u > (nan if x[0] > 0 else 0.5) else 0",
    ],
)
def test_a_missing_choice_is_the_same_in_any_batch(
    method, run_study, run_singly, write, assert_same
):
    study = SAMPLE | {"python": str(write("own.py", OWN)), "methods": {"m": method}}
    run = run_study(study)
    assert_same(run, run_singly(study))
    assert 0 < run.summary.failed.max() < 20


def test_a_field_that_is_left_out_is_a_failure_in_any_batch(run_singly, write):
    study = SAMPLE | {
        "python": str(write("own.py", OWN)),
        "methods": {"m": "sometimes_se(x)"},
        "measures": ["model_se", "failure"],
    }
    model_se, failure = run_singly(study).summary.itertuples()
    assert 0 < failure.value == model_se.failed / 20


def test_a_scenario_that_always_fails_stays_in_the_summary(run_study, write):
    study = SAMPLE | {
        "python": str(write("own.py", OWN)),
        "grid": {"broken": [0, 1]},
        "methods": {"m": "two_targets(x, broken)"},
        "measures": ["failure"],
    }
    summary = run_study(study).summary
    assert summary.target.tolist() == ["a", "b"] * 2
    assert summary.value.tolist() == [0, 0, 1, 1]


def test_a_level_that_gives_no_interval_has_not_failed(run_study):
    grid = {"how": {"t": "t_test(x)", "plain": "mean(x)"}}
    study = SAMPLE | {"grid": grid, "methods": {"m": "how"}, "measures": ["width"]}
    assert run_study(study).summary.how.tolist() == ["t"]


def test_text_in_a_mapping_follows_its_branch(run_study):
    chosen = '({"k": "a"} if u > 0.5 else {"k": "b"})["k"] == "a"'
    study = SAMPLE | {"methods": {"m": f"({chosen}) == (u > 0.5)"}, "measures": ["rate"]}
    assert run_study(study).summary.value.item() == 1


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("sum(([x, x] if u > 0.5 else [x, x, x])[0])", "equally long"),
        ("ols('x ~ 1') if u > 0.5 else ols('x ~ z')", "terms differ"),
        ("bootstrap(ols('x ~ z'), rows=[x, z], resamples=49)", "one truth cannot serve"),
        (
            "permutation_test(t_test(x, alternative='less') if u > 0.5 else t_test(x), flip=x)",
            "say which values",
        ),
    ],
)
def test_what_would_mislead_is_refused(method, message, run_study):
    with pytest.raises(InputError, match=message):
        run_study(SAMPLE | {"truth": 1, "methods": {"m": method}}, "+data.z=draw(normal(), 12)")


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        ("bootstrap(mean(x), resamples=19)", intervals.TOO_FEW),
        ("bootstrap(sum(diff(sort(x)) > 0), resamples=99)", intervals.INFINITE_CORRECTION),
    ],
)
def test_a_bootstrap_without_limits_fails_with_its_reason(method, reason, run_study):
    study = SAMPLE | {"methods": {"m": method}}
    rows = run_study(study, "measures=[width]").replicates()
    assert set(rows.error) == {reason}
    assert rows.warning.isna().all()
    rows = run_study(study, "measures=[model_se]").replicates()
    assert set(rows.warning) == {reason}
    assert rows.error.isna().all()


@pytest.mark.parametrize(
    "method",
    [
        "t_test(x, mu=mu0)",
        "bootstrap(mean(x), null=mu0, resamples=99)",
        "permutation_test(t_test(x, mu=mu0), flip=x, resamples=99)",
        "permutation_test(mean(x), flip=x, null=mu0, resamples=99, alternative='two-sided')",
    ],
)
def test_a_size_is_where_the_truth_is_the_null_of_the_test(method, run_study):
    study = {
        "replicates": 5,
        "grid": {"mu0": [0, 0.3], "tenths": [0, 3]},
        "data": {"x": "draw(normal(0.1 * tenths), 12)"},
        "truth": "0.1 * tenths",
        "methods": {"m": method},
        "measures": ["rejection"],
    }
    assert (Results.of(run_study(study)).nominal == 0.05).tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("method", "warns"),
    [("sum(x) / n", True), ("sum(x) / n, fixed=n", False), ("sum(x) / length(x)", False)],
)
def test_the_jackknife_warns_of_a_size_that_does_not_shrink(method, warns, run_study):
    study = SAMPLE | {"parameters": {"n": 12}, "methods": {"m": f"jackknife({method})"}}
    assert set(run_study(study).replicates().warning.notna()) == {warns}
