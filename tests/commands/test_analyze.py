import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.tables.load import load_frame
from tests import manual

SCRIPT = manual.DOCS / "examples/analyze.sh"
EXAMPLES = re.findall(r"expressions=\(\n(.*?)\n\)\n(.*?[^\\]\n)", SCRIPT.read_text("utf-8"), re.S)
SEEDS = 30
# The source is one more draw from our distribution over seeds. 1% over its 50 or so random figures.
SPREADS = stats.t.isf(0.005 / 50, SEEDS - 1) * np.sqrt(1 + 1 / SEEDS)


@pytest.mark.parametrize(("listed", "command"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_give_the_published_figures(listed, command, monkeypatch):
    monkeypatch.chdir(SCRIPT.parent)
    _, _, source, _, *options = shlex.split(command.replace("\\\n", ""))
    pairs = list(zip(options[::2], options[1::2], strict=True))
    let = dict(text.split("=", 1) for option, text in pairs if option == "--let")
    published = {
        shlex.split(line, comments=True)[0]: re.findall(r"(\w+)=(\S+)", line.partition(" # ")[2])
        for line in listed.splitlines()
    }
    frame = load_frame(source)

    def table(expressions, seed):
        where = dict(pairs).get("--where")
        return simstudy.analyze(frame, expressions, let=let, where=where, seed=seed).table

    assert table(list(published), 0).error.isna().all()
    figures = {text: found for text, found in published.items() if found}
    tables = [table(list(figures), seed) for seed in range(SEEDS if figures else 0)]
    for text, found in figures.items():
        for field, printed in found:
            ours = np.array([t[t.expression == text][field].item() for t in tables])
            rounding = 0.5 * 10.0 ** -len(printed.partition(".")[2])
            allowed = rounding + SPREADS * ours.std(ddof=1)
            assert abs(ours.mean() - float(printed)) <= allowed, (text, field, ours.mean())


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "body mass": [3.0, 4.5, np.nan, 5.0, 7.5, 6.0, 9.0],
            "kind": pd.Categorical(list("aaabbbc"), categories=list("cba")),
        }
    )


def test_awkward_names_categories_and_missing_values(frame):
    table = simstudy.analyze(frame, 'ols("`body mass` ~ kind")', where="kind != 'c'").table
    assert table.target.tolist() == ["Intercept", "kind[T.a]"]
    np.testing.assert_allclose(table.estimate, [37 / 6, 3.75 - 37 / 6])


def test_the_resampled_values_are_those_behind_the_interval(frame):
    text = 'bootstrap(mean(`body mass`), interval="percentile")'
    found = simstudy.analyze(frame, "1", text, where="not isnan(`body mass`)")
    values = np.sort(found.resampled(text))
    assert (len(values), values[49]) == (1999, found.table.lower[1])
    with pytest.raises(simstudy.InputError, match="no resampled values"):
        found.resampled(0)


def test_the_command_line(cli, write):
    write("data.csv", "x;g\n1,5;a\n2,5;a\n4;b\n4;b\n")
    done = cli("analyze", "data.csv", "mean(a)", "--let", "a=x[g == 'a']", "--format", "csv")
    assert pd.read_csv(io.StringIO(done.stdout)).estimate.tolist() == [2]
    failed = cli("analyze", "data.csv", "t_test(x)", "--where", "g == 'b'")
    assert failed.exit_code == 1
    assert "essentially constant" in failed.stdout
    mistaken = cli("analyze", "data.csv", "mean(X)", "meen(x)", "--where", "g != 'A'")
    assert mistaken.exit_code == 2
    assert "Did you mean 'x'?" in mistaken.stderr
    assert "Did you mean 'a'?" in mistaken.stderr
    assert "Did you mean 'mean'?" in mistaken.stderr


def test_matrices_and_several_predictions_show_by_position(frame):
    let = {"fit": 'ols("`body mass` ~ .")', "mass": "`body mass`[3:]"}
    several = 'predict(fit, {"kind": ["a", "b"]}, interval="confidence")'
    table = simstudy.analyze(frame, several, "outer(mass[:1], mass[:2])", let=let).table
    assert table.target.tolist() == ["0", "1", "0, 0", "0, 1"]
    np.testing.assert_allclose(table.estimate, [3.75, 37 / 6, 25, 37.5])
    assert table.df[:2].tolist() == [3, 3]


def test_a_dot_can_leave_out_a_column(frame):
    table = simstudy.analyze(frame.assign(x=range(7)), 'ols("`body mass` ~ . - kind")').table
    assert table.target.tolist() == ["Intercept", "x"]


def test_results_too_wide_for_one_table_get_one_each(frame, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    test = "t_test(`body mass`)"
    found = simstudy.analyze(frame, test, f"{test}.p_value < 0.05")
    first, second = repr(found).split("\n\n")
    assert first.splitlines()[0] == test
    assert first.splitlines()[1].split()[-1] == "p_value"
    assert second.splitlines()[3] == "True"
    assert second.count("missing value") == 1
