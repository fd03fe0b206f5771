"""The examples of the page on planning."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.measures.apply import apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import parse_measure
from tests import manual

PAGE = manual.text("planning").replace(manual.text("planning#running-until-precise"), "")
COMMANDS = re.findall(
    r"```sh\nsimstudy (.*)\n```\n\n(?:```text\n([^`]*)|This gives ([\d,]*\d))?", PAGE
)
SOLVED = re.findall(r"\| `(\w+ [^`]*--for [^`]*)` \| (?:about )?([\d.]+) \|", PAGE)
LIMITS = re.findall(r"\| (\d+) of (\d+) \| `(.*)` \| ([\d.]+) to ([\d.]+) \|", PAGE)


def test_all_were_found():
    assert (len(COMMANDS), len(SOLVED), len(LIMITS)) == (4, 5, 2)


@pytest.mark.parametrize(("command", "output", "number"), COMMANDS)
def test_commands(cli, command, output, number):
    result = cli(*command.split())
    assert result.exit_code == 0
    assert output in result.output
    assert number in result.output


@pytest.mark.parametrize(("options", "answer"), SOLVED)
def test_published_answers_lie_within_the_interval(cli, options, answer):
    printed = cli("solve", *options.split(), "--format", "csv").stdout
    (row,) = pd.read_csv(io.StringIO(printed)).itertuples()
    assert row.lower <= float(answer) <= row.upper
    assert row.upper - row.lower < 0.05 * float(answer)


def test_the_size_for_a_width():
    def width(n):
        x = np.arange(1, n + 1)
        lower, upper = stats.beta.ppf(0.025, x, n - x + 1), stats.beta.ppf(0.975, x, n - x + 1)
        chances = stats.binom.pmf(range(n + 1), n, 0.3)
        return chances @ (np.r_[upper, 1] - np.r_[0, lower])

    n = int(next(answer for options, answer in SOLVED if "width=0.2" in options))
    assert width(n - 1) > 0.2 >= width(n)


@pytest.mark.parametrize(("hits", "count", "interval", "lower", "upper"), LIMITS)
def test_limits_of_a_rate(hits, count, interval, lower, upper):
    """The page's figures are those of R's `binom.test` and `prop.test(correct=FALSE)`."""
    p_values = (np.arange(int(count)) >= int(hits))[np.newaxis] * 1.0
    levels = np.array([0.05]), np.array([0.95])
    cells = Cells({"p_value": p_values}, None, p_values < 0, *levels, proportion_interval=interval)
    measured = apply_measure(parse_measure("rejection"), cells)
    assert (f"{measured.lower[0]:.8f}", f"{measured.upper[0]:.8f}") == (lower, upper)


def test_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"simstudy": simstudy}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert names["plan"].replicates == 40000
    assert names["found"].table["n"].tolist() == [6]
    assert "6 to 6" in repr(names["found"])
