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
