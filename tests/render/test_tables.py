import csv
import io
import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from simstudy import InputError
from simstudy.core.mathematics import marked
from simstudy.render.tables.display import NUMBER_CELL, Display
from simstudy.render.tables.latex import latex_text
from simstudy.render.tables.numbers import with_error
from simstudy.render.tables.printing import table_text
from simstudy.render.tables.terminal import terminal_text

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
AWKWARD = ["[a]_b", "*x*", "(1) & 50% #2", r"\input{x} ~^", "$a|b$ <i>", 'a--b "q"', "χ² ≤ λ é"]


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [
        (0.95123, 0.0068, "0.951 (0.007)"),
        (0.05123, 0.00218, "0.0512 (0.0022)"),
        (0.5, 0.00999, "0.500 (0.010)"),
        (-0.0001, 0.004, "0.000 (0.004)"),
        (123456.0, 2345.0, "123500 (2300)"),
        (1.2345e-7, 4e-9, "1.23e-07 (4e-09)"),
        (6.02e23, 3e21, "6.02e+23 (3e+21)"),
        (0.1 + 0.2, 1e-17, "0.3 (0)"),
        (0.25, 0.0, "0.25 (0)"),
        (0.123456, math.nan, "0.1235 (nan)"),
        (math.inf, math.nan, "inf"),
        (math.nan, math.nan, "nan"),
    ],
)
def test_digits_follow_the_error(value, mcse, text):
    assert with_error(value, mcse) == text


@quick
@given(st.floats(-1e300, 1e300), st.floats(1e-300, 1e300))
def test_rounding_is_small_beside_the_error(value, mcse):
    text = with_error(value, mcse)
    assert NUMBER_CELL.fullmatch(text)
    assert abs(float(text.split()[0]) - value) <= max(
        mcse / 5, abs(value) * 1e-5 * text.endswith("(0)")
    )


@pytest.mark.parametrize("make", [dict, pa.table])
def test_csv_and_json_keep_every_digit(make):
    values = [0.1 + 0.2, -1e-300, 2.0**62, math.inf, -math.inf, math.nan]
    columns = make({"x%": np.array(values), "k": [2**60 + 1] * 6, "ok": [True] * 5 + [None]})
    rows = list(csv.DictReader(io.StringIO(table_text(columns, "csv"))))
    np.testing.assert_array_equal([float(row["x%"]) for row in rows], values)
    assert [(row["k"], row["ok"]) for row in rows[4:]] == [
        (str(2**60 + 1), "true"),
        (str(2**60 + 1), ""),
    ]
    records = json.loads(table_text(columns, "json"), parse_constant=pytest.fail)
    assert [record["x%"] for record in records] == [*values[:3], "Infinity", "-Infinity", None]


def test_long_and_empty_tables_are_valid():
    assert json.loads(table_text({"a": []}, "json")) == []
    assert table_text({"a": []}, "csv") == "a\n"
    assert len(json.loads(table_text(pa.table({"a": np.arange(50_001)}), "json"))) == 50_001


def test_a_spreadsheet_runs_no_text():
    risky, plain = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =x", "\tx"], ["-0.5", "a-b", 'x,"y"\nz']
    rows = list(csv.reader(io.StringIO(table_text({"=h": risky + plain}, "csv"))))
    assert [row[0] for row in rows] == ["'=h", *(f"'{text}" for text in risky), *plain]


@quick
@given(st.integers(30, 120), st.integers(0, 8), st.integers(1, 12), st.text(max_size=60))
def test_a_terminal_table_fits_and_keeps_its_numbers(width, keys, count, name):
    cells = {f"{name} key {k}": [name, "some longer label"] for k in range(keys)}
    numbers = {(name, f"m{k}"): [f"-{k}.0512 (0.0022)*", f"{k}10.5 (0.4)"] for k in range(count)}
    text = terminal_text(Display(cells | numbers, name, keys, [name]), width)
    assert max(map(cell_len, text.split("\n"))) <= width
    words = text.split()
    assert all(w in words for column in numbers.values() for cell in column for w in cell.split())


def test_sentences_wrap_before_a_name_is_broken():
    cells = {"call": ["multiple_imputation"], "a": ["few words " * 5], "b": ["more words " * 5]}
    assert "multiple_imputation" in terminal_text(Display(cells), 57)


def test_text_is_neither_markup_nor_a_control_code():
    text = table_text({"name": ["[bold]a[/]", "\x1b[31mred", "two\nlines"]}, "table")
    assert text.splitlines()[2:] == ["[bold]a[/]", r"\x1b[31mred", "two lines"]


def test_markdown_shows_names_as_they_are():
    markdown_it = pytest.importorskip("markdown_it")
    tokens = (
        markdown_it.MarkdownIt().enable("table").parse(table_text({"a_b": AWKWARD}, "markdown"))
    )
    cells = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert cells == [[("text", name)] for name in ["a_b", *AWKWARD]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_awkward_names(tmp_path):
    numbers = ["-1.2e-08 (7e-09)*†", "inf", "nan", "0.5 (0.1)", "", "12%", "1,000"]
    cells = {"(key)": AWKWARD * 6} | {(name, name): numbers * 6 for name in AWKWARD}
    body = table_text({}, "latex", Display(cells, " ".join(AWKWARD), 1, AWKWARD[:2]))
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + body
    (tmp_path / "t.tex").write_text(document + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout


def test_long_headings_wrap_before_a_table_is_split():
    label = marked(r"Cluster-level $t \le 1$ test with a correction")
    cells = {(f"{label} {k}", "slope"): ["15.5 (1.2)*†"] for k in range(4)}
    narrow, wide = (latex_text(Display({"n": [5]} | cells, "T", 1, inches=i)) for i in (None, 12))
    assert narrow.count(r"\begin{table}") == 1
    assert r"Cluster-level\\$t\leq1$" in narrow
    assert r"$t\leq1$ test with a correction 3" in wide


def test_a_closed_pipe_is_quiet():
    code = "from simstudy.render.tables.printing import *; print_table({'a': range(99999)}, 'csv')"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_unknown_format_is_named():
    with pytest.raises(InputError, match="Did you mean 'latex'"):
        table_text({}, "tex")
