import gc
import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.measures.registry import MEASURES

STUDY = {
    "replicates": 200,
    "grid": {"n": [5, 10], "shift": [0.1, 0.5]},
    "data": {"x": "shift + draw(normal(), n)"},
    "truth": "shift",
    "methods": {"all": "t_test(x)", "some": "t_test(x[:4])"},
    "measures": sorted(MEASURES.keys() - {"quantile", "rate", "adjusted_power"}),
    "keep": ["df"],
}
KEYS = ["n", "shift", "method", "measure"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return simstudy.run(STUDY, out=tmp_path_factory.mktemp("outputs"))


@pytest.fixture
def frame(run):
    columns = ["n", "shift", "method", "replicate", "estimate", "se", "df"]
    shuffled = run.replicates()[columns].sample(frac=1, random_state=0)
    return shuffled.rename(columns={"estimate": "b", "replicate": "dataset"})


@pytest.mark.parametrize("suffix", ["", "csv", "parquet", "dta"])
def test_the_measures_are_those_of_a_run(run, frame, tmp_path, suffix):
    source = tmp_path / f"results.{suffix}" if suffix else frame
    if suffix == "dta":
        frame.astype({"shift": "float32"}).to_stata(source, write_index=False)
    elif suffix:
        getattr(frame, f"to_{suffix}")(source, index=False)
    found = simstudy.summarize(
        source,
        estimate="b",
        truth="shift",
        by=["n", "shift"],
        replicate="dataset",
        baseline="all",
        measures=STUDY["measures"],
    )
    ours, theirs = (r.summary.sort_values(KEYS, ignore_index=True) for r in (run, found))
    pd.testing.assert_frame_equal(theirs, ours, atol=1e-6)


def test_missing_values_are_failures_and_absent_rows_are_not():
    frame = pd.DataFrame(
        {
            "method": list("aaaabbb"),
            "replicate": [1, 2, 3, 4, 1, 3, 4],
            "estimate": [1, 2, np.nan, 6, 1, 2, 3],
            "se": [1, np.nan, 1, 1, 1, 1, 1],
        }
    )
    found = simstudy.summarize(frame, truth=2, measures=["bias", "width"])
    assert found.summary.failed.tolist() == [1, 2, 0, 0]
    assert found.summary.value.tolist() == pytest.approx(
        [1, 2 * stats.norm.isf(0.025), 0, 3.919928]
    )
    assert "absent is not a failure" in " ".join(found.summarize().notes)


def test_pooling_over_an_unnamed_factor_is_refused_or_said(frame):
    with pytest.raises(simstudy.InputError, match="occurs twice"):
        simstudy.summarize(frame, estimate="b", replicate="dataset", by="n")
    notes = simstudy.summarize(frame, estimate="b", by="n").summarize().notes
    assert "Rows are pooled over shift. To keep levels apart, use `by`." in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimate": None}, "say which column is the `estimate`"),
        ({"truth": "shfit"}, "Did you mean 'shift'"),
        ({"by": "m"}, "unknown column 'm'"),
        ({"se": "b"}, "standard error is negative"),
        ({"se": "method"}, "is not a number"),
        ({"baseline": "al"}, "Did you mean 'all'"),
        ({"confidence": 95}, "between 0 and 1"),
    ],
)
def test_mistakes(frame, options, message):
    with pytest.raises(simstudy.InputError, match=message):
        simstudy.summarize(frame, **{"estimate": "b"} | options)


def test_nothing_is_left_behind(frame):
    folder = simstudy.summarize(frame, estimate="b").folder
    gc.collect()
    assert not folder.exists()


def test_the_command_can_keep_a_run(cli, frame, tmp_path):
    frame.to_csv(tmp_path / "stata.csv", index=False)
    words = "summarize stata.csv --estimate b --truth 0.5 --by n --by shift --replicate dataset"
    table = pd.read_csv(io.StringIO(cli(*words.split(), "--format", "csv").stdout))
    assert {"bias", "coverage", "rejection"} <= set(table.measure)
    assert not (tmp_path / "outputs").exists()
    assert cli(*words.split(), "--keep").exit_code == 0
    assert "some - all" in cli("compare", "stata", "--methods", "all", "some").stdout


def test_failures_from_elsewhere_offer_no_replay(cli, tmp_path):
    (tmp_path / "own.csv").write_text("method,estimate\na,1\na,\na,2\n")
    printed = cli("summarize", "own.csv", "--keep").output
    assert "Failures" in printed
    assert "replay" not in printed


def values(run, measure, key="method"):
    return run.summary.query("measure == @measure").set_index(key).value.to_dict()


def test_each_column_of_estimates_is_a_method(cli, write):
    write("wide.csv", "b_1,b_2,s_1,s_2\n1,4,1,9\n3,8,3,9\n")
    words = "summarize wide.csv --estimate b_1 --estimate b_2 --truth 0 --format csv --se s_1"
    assert "se: give one for each column of estimates: 2, not 1" in cli(*words.split()).output
    table = pd.read_csv(io.StringIO(cli(*words.split(), "--se", "s_2").stdout))
    found = table.set_index(["measure", "method"]).value
    assert found["bias"].to_dict() == {"b_1": 2, "b_2": 6}
    assert found["coverage"].to_dict() == {"b_1": 1, "b_2": 1}


def test_several_columns_name_a_method():
    frame = pd.DataFrame({"model": [*"aaab"], "cov": ["x", "x", "y", None], "b": [1, 3, 5, 7]})
    found = simstudy.summarize(frame, estimate="b", method=["model", "cov"], measures="mean")
    assert values(found, "mean") == {"a / x": 2, "a / y": 5, "b": 7}


@pytest.mark.parametrize(
    "truth", ["trt=-0.5,fv=0.75", ["trt=-1/2", "fv=.75"], {"trt": -0.5, "fv": 0.75}]
)
def test_variances_and_a_truth_for_each_target(truth):
    frame = pd.DataFrame({"par": ["trt", "trt", "fv", "fv"], "b": [-0.4, -0.6, 0.7, 0.9]})
    frame["var"] = [0.04, 0.16, 0.01, 0.09]
    options = {"estimate": "b", "se": "sqrt(var)", "truth": truth, "measures": ["bias", "mean(se)"]}
    found = simstudy.summarize(frame, target="par", **options)
    assert values(found, "bias", "target") == pytest.approx({"trt": 0, "fv": 0.05})
    assert values(found, "mean(se)", "target") == pytest.approx({"trt": 0.3, "fv": 0.2})
    with pytest.raises(simstudy.InputError, match="unknown target or method 'trt'"):
        simstudy.summarize(frame, **options)


@pytest.mark.parametrize("key", ["method", "design"])
@pytest.mark.parametrize(
    "blank", ["df", "lower upper", "p_value", "se lower upper p_value", "truth"]
)
def test_a_column_that_is_blank_for_a_method_or_scenario_does_not_apply(key, blank):
    full = pd.DataFrame({"estimate": [0.1, -0.4, 2.7], "se": 1.0, "df": 5.0, "truth": 0.0})
    full = full.assign(lower=-1.0, upper=[1.0, -0.5, -0.5], p_value=0.5)
    lacking = full.drop(columns=blank.split())
    both = pd.concat([lacking.assign(**{key: "a"}), full.assign(**{key: "b"})])
    measures = ["mean", "bias", "coverage", "rejection"]
    found = simstudy.summarize(both, by=[key] if key == "design" else [], measures=measures).summary
    expected = simstudy.summarize(lacking, measures=measures).summary
    columns = ["measure", "value", "used", "failed"]
    assert found[found[key] == "a"][columns].to_dict("list") == expected[columns].to_dict("list")
    assert not found.failed.any()


def test_blank_results_and_factors():
    frame = pd.DataFrame(
        {"rho": [None, None, 0.5, 0.5], "a": [1, 3, 5, 7], "b": [None, None, 2, 4]}
    )
    found = simstudy.summarize(frame, estimate=["a", "b"], by="rho", measures="mean")
    assert values(found, "mean", ["rho", "method"]) == {
        ("0.5", "a"): 6,
        ("0.5", "b"): 3,
        ("None", "a"): 2,
    }
    assert "taken not to apply: b" in " ".join(found.summarize().notes)
