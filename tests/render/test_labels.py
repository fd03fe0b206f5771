import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import simstudy
from simstudy import InputError
from simstudy.core.mathematics import DECORATIONS, SYMBOLS, marked, plain_text
from simstudy.render.plots.style import text
from simstudy.render.tables.display import Display
from simstudy.render.tables.latex import escaped, latex_text

FORMULAS = [
    *(f"$a\\{name} b$" for name in SYMBOLS),
    *(f"$\\{name}{{R}}_i^2$" for name in DECORATIONS),
    r"$\frac12 \sqrt{n - 1} \le \text{SE of x} τ'$",
]
STUDY = {
    "replicates": 400,
    "grid": {"g": ["$x$", "b"], "s": [0.5, 10]},
    "data": {"x": "s * draw(normal(), 5)"},
    "truth": 0,
    "methods": {"mean": "t_test(x)", "z": "z_test(x)"},
    "measures": ["mean", "coverage"],
    "labels": {"s": r"$\hat\sigma^2$ <i>", "methods": {"mean": "Same"}, "z": "Same", "g.b": "B"},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return simstudy.run(STUDY, out=tmp_path_factory.mktemp("outputs"))


def test_only_labels_hold_mathematics(run):
    latex, page = run.table("latex"), run._repr_html_()
    assert r"g & $\hat{\sigma}^{2}$ \textless{}i\textgreater{} & Same (mean) & Same (z)" in latex
    assert re.search(r"(?s)\\caption\{mean .*\\\$x\\\$ & 0\.5 .*B & 10\.0", latex)
    assert "\u03c3\u0302<sup>2</sup> &lt;i&gt;" in page
    assert "\u03c3\u0302² <i>" in run.table()
    assert "Same" not in run.table("csv")


def test_a_column_keeps_its_decimals(run):
    cells = re.findall(r"\.(\d+) \(\d+\.(\d+)\)", run.table("markdown", measure="mean"))
    assert (len(cells), len({len(digits) for cell in cells for digits in cell})) == (8, 1)


def test_percentages_are_for_proportions_alone(run):
    table = run.table("markdown", percent=True, digits=2, mcse=False, where="g == 'b' and s == 10")
    rows = run.summary.query("g == 'b' and s == 10 and method == 'z'").set_index("measure").value
    assert f"| {rows['mean']:.2f} | {100 * rows['coverage']:.2f}" in table
    assert "The largest Monte Carlo SE is" in table


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"labels": {"a": r"$\input{x}$"}}, r"labels.a: .*unknown command '\\input'"),
        ({"labels": {"a": "$x^^41$"}}, "an argument is missing"),
        ({"labels": {"a": "$x^{2$"}}, "is not closed"),
        ({"figures": {"a": {"widht": 3}}}, "figures.a.widht: .*Did you mean 'width'"),
        ({"figures": {"../a": {}}}, "names files"),
        ({"tables": {"a": {"label": "}"}}}, "tables.a.label"),
    ],
)
def test_mistakes(run_study, keys, message):
    with pytest.raises(InputError, match=message):
        run_study(STUDY | keys)


def test_dollars_that_are_money_stay_text():
    assert marked(r"$5 or $10, \$x\$") == "$5 or $10, $x$"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"x2{}^_'( ", r"\hat", r"\tau ", r"\frac", r"\sqrt"]), max_size=7))
def test_any_formula_is_refused_or_can_be_drawn(tokens):
    try:
        label = marked(f"${''.join(tokens)}$")
    except InputError:
        return
    assert plain_text(label).isprintable()
    MathTextParser("path").parse(text(label))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_all_mathematics_is_typeset_and_small_tables_stay_whole(tmp_path):
    labels = list(map(marked, FORMULAS))
    MathTextParser("path").parse(text(" ".join(labels), 9999))
    tables = []
    for methods, rows in [(4, 40), (5, 20), (8, 12)]:
        cells = {f"Method number {k}": ["0.051 (0.007)*"] * rows for k in range(methods)}
        tables.append(latex_text(Display({"n": [100] * rows, "rho": [0.5] * rows} | cells, "T", 2)))
    assert [table.count(r"\begin{table}") for table in tables] == [1, 1, 1]
    start = r"\documentclass{article}\usepackage{amsmath,amssymb,booktabs}\begin{document}"
    body = "\n\n".join([start, *map(escaped, labels), *tables, r"\end{document}"])
    (tmp_path / "t.tex").write_text(body, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|too large", done.stdout)
