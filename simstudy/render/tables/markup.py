"""A table as Markdown or LaTeX, in which the user's text stays text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from simstudy.render.tables.display import NUMBER_CELL, Column, Display, one_line

# An underscore within a word is not emphasis, so `empirical_se` stays readable.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or \\ would take them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≠": r"$\ne$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "\N{MINUS SIGN}": "$-$",
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in re.split(
            " ",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
            "sigma tau upsilon phi chi psi omega",
        )
    },
    **{
        unicodedata.lookup(f"GREEK CAPITAL LETTER {name.replace('Lambda', 'Lamda')}"): f"$\\{name}$"
        for name in re.split(" ", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega")
    },
}
_LATEX_MARKS = str.maketrans({"†": r"\dagger", "‡": r"\ddagger"})
_PAGE_COLUMNS, _PAGE_ROWS = 74, 36  # about what fits on a page of an article, in small type


def markdown_text(display: Display) -> str:
    blocks = [f"**{_markdown(display.title)}**"] if display.title else []
    if columns := display.columns:
        rows = [
            [_markdown(column.label) for column in columns],
            ["---:" if column.numeric else ":---" for column in columns],
            *(map(_markdown, row) for row in display.rows),
        ]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join([*blocks, *map(_markdown, display.notes)])


def latex_text(display: Display) -> str:
    """`table` environments for the booktabs package: more than one where a page is too small."""
    if not display.columns:
        return "\n\n".join(map(_latex, filter(None, [display.title, *display.notes])))
    tables: list[str] = []
    for columns in _page_wide(display.columns, display.keys):
        for start in range(0, max(len(columns[0].cells), 1), _PAGE_ROWS):
            title = display.title + " (continued)" * bool(tables)
            lines = [
                r"\begin{table}[htbp]",
                r"\centering\small",
                *([rf"\caption{{{_latex(title)}}}\smallskip"] if display.title else []),
                *_tabular(columns, slice(start, start + _PAGE_ROWS)),
                *(rf"\par\smallskip{{\footnotesize {_latex(n)}\par}}" for n in display.notes),
                r"\end{table}",
            ]
            tables.append("\n".join(lines))
    # LaTeX can hold only so many floats back.
    return "\n\n".join(t + "\n\\clearpage" * (i % 12 == 11) for i, t in enumerate(tables))


def _markdown(text: str) -> str:
    return text if NUMBER_CELL.fullmatch(text) else _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in one_line(text))
    return re.sub(r"-(?=-)", "-{}", escaped)


def _latex_cell(text: str, column: Column) -> str:
    if not (column.numeric and (found := NUMBER_CELL.fullmatch(text))):
        return _latex(text)
    number = _latex(text[: found.start("marks")]).replace("inf", r"$\infty$")
    number = re.sub(r"e([-+])0*(\d+)", lambda e: rf"$\times10^{{{e[1].strip('+')}{e[2]}}}$", number)
    marks = found["marks"].translate(_LATEX_MARKS)
    number = re.sub(r"(?<!{)-", "$-$", number) + rf"\rlap{{$^{{{marks}}}$}}" * bool(marks)
    shortfall = column.shortfalls.get(text)
    return number + rf"\phantom{{{shortfall}}}" * bool(shortfall)


def _page_wide(columns: Sequence[Column], keys: int) -> Iterator[list[Column]]:
    panel = list(columns[:keys])
    for column in columns[keys:]:
        if keys and len(panel) > keys and sum(map(_width, [*panel, column])) > _PAGE_COLUMNS:
            yield panel
            panel = list(columns[:keys])
        panel.append(column)
    yield panel


def _width(column: Column) -> int:
    padded = (cell + column.shortfalls.get(cell, "") for cell in set(column.cells))
    padded = (cell.replace("e", "x10^") if column.numeric else cell for cell in padded)
    return max(map(len, [column.name, *padded])) + 2


def _tabular(columns: Sequence[Column], rows: slice) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{''.join('r' if c.numeric else 'l' for c in columns)}}}"
    yield r"\toprule"
    if any(column.group for column in columns):
        yield from _group_headings(columns)
    yield _latex_row(_latex(column.name) for column in columns)
    yield r"\midrule"
    cells = [[_latex_cell(cell, c) for cell in c.cells[rows]] for c in columns]
    yield from map(_latex_row, zip(*cells, strict=True))
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _group_headings(columns: Sequence[Column]) -> Iterator[str]:
    headings, rules, last = [], [], 0
    for group, run in groupby(column.group for column in columns):
        first, last = last + 1, last + len(list(run))
        headings.append(rf"\multicolumn{{{last - first + 1}}}{{c}}{{{_latex(group)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{last}}}"] * bool(group)
    yield _latex_row(headings)
    yield "".join(rules)


def _latex_row(cells: Iterable[str]) -> str:
    # After a rule, booktabs would read a leading bracket as an argument.
    return re.sub(r"^\(", "{(}", " & ".join(cells)) + r" \\"
