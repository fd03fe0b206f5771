import pytest

from tests import manual

SANDWICH, FORMULAS, EFFECTS, PREDICTION, CHECK = manual.studies("models")


def values(run, *keys):
    return run.summary.set_index(list(keys))["value"]


def assert_near(run, where, expected):
    (row,) = run.summary.query(where).itertuples()
    assert abs(row.value - expected) < 4 * row.mcse


def test_robust_errors_mend_the_coverage(run_study):
    found = values(run_study(SANDWICH), "n", "method", "target", "measure")
    assert (
        found[100, "classic", "x", "coverage"] < 0.85 < 0.9 < found[100, "robust", "x", "coverage"]
    )


def test_a_factor_chooses_the_formula(run_study):
    run = run_study(FORMULAS)
    assert_near(run, "model == 'y ~ x' and measure == 'bias'", 0.5)
    assert_near(run, "model == 'y ~ x + z' and measure == 'bias'", 0)


def test_confidence_limits_of_a_prediction_cover(run_study):
    assert_near(run_study(PREDICTION), "measure == 'coverage'", 0.95)


def test_an_outlier_fails_the_predictive_check(run_study):
    assert values(run_study(CHECK), "measure")["rate"] < 0.15


def test_a_fit_to_one_data_set_predicts_another(run_study, write):
    train, test = (
        write("train.csv", "g,x,y\na,1,2\na,2,3\nb,1,5\nb,3,7.5"),
        write("test.csv", "g,x\nb,9"),
    )
    study = {
        "replicates": 2,
        "datasets": {"train": str(train), "test": str(test)},
        "methods": {
            "named": 'predict(ols("y ~ .", data=train), test)[0]',
            "dotted": 'predict(ols("train.y ~ train.g + train.x"), test)[0]',
        },
        "measures": ["mean"],
    }
    assert values(run_study(study), "method").tolist() == pytest.approx([14.65, 14.65])


def test_words_from_python_do_not_depend_on_the_batch(run_study, write):
    code = "def words(rng):\n    return rng.choice(['a', 'b', 'c'], 12, p=[0.45, 0.45, 0.1])"
    study = {
        "replicates": 40,
        "python": str(write("words.py", code)),
        "data": {"g": "words()", "x": "draw(normal(), 12)", "y": "draw(normal(), 12)"},
        "methods": {"slope": 'ols("y ~ x + g")["x"]', "rare": 'ols("y ~ 0 + x + g")["g[c]"]'},
    }
    failed = run_study(study, jobs=1).replicates().groupby("method", observed=True)["error"].count()
    assert failed["slope"] == 0 < failed["rare"] < 40


def test_a_bootstrap_fits_a_model_of_the_data_again(run_study):
    study = {
        "replicates": 20,
        "data": {"x": "draw(normal(), 200)", "y": "x * draw(normal(), 200)", "fit": 'ols("y ~ x")'},
        "methods": {
            "boot": 'bootstrap(fit["x"], rows=[x, y], resamples=199, interval="normal")',
            "robust": 'ols("y ~ x", cov="HC0")["x"]',
        },
        "measures": ["model_se"],
    }
    found = values(run_study(study), "method")
    assert found["boot"] == pytest.approx(found["robust"], rel=0.06)


def test_a_main_effect_of_zero_keeps_its_size_beside_an_interaction(run_study):
    run = run_study(EFFECTS)
    assert_near(run, "method == 'a'", 0.05)
    assert values(run, "method")["interaction"] > 0.4
