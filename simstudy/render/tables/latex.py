"""A table as LaTeX, in which the user's text stays text."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from simstudy.core.mathematics import GREEK, converted, plain_text, words_of
from simstudy.render.tables.display import NUMBER_CELL, Column, Display, one_line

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
    "†": r"$\dagger$",  # \dag may come from a bitmap font, which journals refuse
    "‡": r"$\ddagger$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≠": r"$\ne$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "\N{MINUS SIGN}": "$-$",
    **{letter: f"$\\{name}$" for name, letter in GREEK.items()},
}
_LATEX_MARKS = str.maketrans({"†": r"\dagger", "‡": r"\ddagger"})
#: A typewriter font has these signs itself, and LaTeX's commands would take them from others.
_IN_CODE = _LATEX | {sign: rf"{{\char{ord(sign)}}}" for sign in '_{}<>|\\"'}
_IN_CODE["~"] = r"$\sim$"
_PAGE_WIDTH = 345  # points: the text of a 10-point article
_POINTS_PER_INCH = 72
_MARK_WIDTH, _AFTER_MARKS = 4, 3  # points
#: Widths in Computer Modern at 9 points. Any other character counts as a digit does.
_WIDTHS = {
    **dict.fromkeys(" .,:;il'[]", 2.8),
    **dict.fromkeys("()fjrst-", 3.7),
    **dict.fromkeys("bdhknpquvxy", 5.1),
    **dict.fromkeys("ABCDEFGHKLNOPQRTUVXYZ%&#<>=_~^|w", 7.2),
    **dict.fromkeys("MWm\\", 8.5),
}


@dataclass(frozen=True)
class _Setting:
    """A size of type with its width against `small`, and the points on either side of a column."""

    size: str
    scale: float
    padding: int
    page_lines: int
    heading_letters: int = 0  # on a line, if headings wrap
    errors_beneath: bool = False
    page_width: float = _PAGE_WIDTH

    def fits(self, columns: Sequence[Column]) -> bool:
        runs = [(group, list(run)) for group, run in groupby(columns, lambda c: c.group)]
        spans = (
            max(self._span(self.heading(group, len(run))), sum(map(self._column_span, run)))
            for group, run in runs
        )
        return sum(spans) <= self.page_width

    def heading(self, name: str, columns: int = 1) -> list[str]:
        """The lines of a heading over so many columns."""
        first, *others = words_of(name) if self.heading_letters and name.strip() else [name]
        lines = [first]
        for word in others:
            if len(plain_text(f"{lines[-1]} {word}")) <= self.heading_letters * columns:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines

    def room_for_marks(self, column: Column) -> int:
        """The points to add after a column, whose marks hang into the gap before the next."""
        found = map(NUMBER_CELL.fullmatch, set(column.cells)) if column.numeric else ()
        marks = max((len(number["marks"]) for number in found if number), default=0)
        return max(0, marks * _MARK_WIDTH + _AFTER_MARKS - 2 * self.padding)

    def lines_of(self, column: Column) -> list[Column]:
        """A column as it is, or its values and its errors apart."""
        if not self.errors_beneath:
            return [column]
        found = [column.numeric and NUMBER_CELL.fullmatch(cell) for cell in column.cells]
        errors = [number["error"] if number else "" for number in found]
        values = [cell.replace(error, "") for cell, error in zip(column.cells, errors, strict=True)]
        return [Column("", "", values), Column("", "", [error.strip() for error in errors])]

    def _column_span(self, column: Column) -> float:
        texts = self.heading(column.name)
        for line in self.lines_of(column):
            cells = {cell + line.shortfalls.get(cell, "") for cell in set(line.cells)}
            texts += map(_as_wide_as_set, cells) if column.numeric else cells
        return self._span(texts) + self.room_for_marks(column)

    def _span(self, texts: Iterable[str]) -> float:
        widths = (sum(_WIDTHS.get(sign, 4.65) for sign in plain_text(text)) for text in texts)
        return self.scale * max(widths) + 2 * self.padding


#: What is tried, in turn, before a table is split.
_SETTINGS = (
    _Setting("small", 1, 6, 36),
    _Setting("small", 1, 5, 35, heading_letters=12),
    _Setting("footnotesize", 0.92, 4, 44),
    _Setting("footnotesize", 0.92, 3, 43, heading_letters=11),
    _Setting("footnotesize", 0.92, 3, 21, heading_letters=7, errors_beneath=True),
)


def latex_text(display: Display) -> str:
    """`table` environments for the booktabs package: more than one where a page is too small."""
    if not display.columns:
        return "\n\n".join(map(escaped, filter(None, [display.title, *display.notes])))
    length, sections = (
        len(display.columns[0].cells),
        display.columns[0].cells if display.in_sections else (),
    )
    if sections:
        cells = dict(list(display.cells.items())[1:])
        display = replace(display, cells=cells, keys=display.keys - 1)
    lines = length + len(set(sections))
    points = display.inches * _POINTS_PER_INCH if display.inches else _PAGE_WIDTH
    settings = [replace(setting, page_width=points) for setting in _SETTINGS]
    wide_enough = [setting for setting in settings if setting.fits(display.columns)]
    whole = [setting for setting in wide_enough if lines <= setting.page_lines]
    setting = [*whole, *wide_enough, settings[1]][0]
    panels = [display.columns] if wide_enough else _page_wide(display, setting)
    step = math.ceil(length / math.ceil(lines / setting.page_lines)) if length else 1
    tables: list[str] = []
    for columns in panels:
        for start in range(0, max(length, 1), step):
            tabular = _tabular(columns, slice(start, start + step), setting, sections)
            tables.append("\n".join(_environment(display, tabular, setting, not tables)))
    for place in range(11, len(tables), 12):  # LaTeX can hold only so many floats back
        tables[place] += "\n\\clearpage"
    return "\n\n".join(tables)


def escaped(text: str) -> str:
    return converted(one_line(text), _escaped_words, lambda formula: f"${formula.tex}$")


def typewritten(code: str) -> str:
    """Code that may break across lines."""
    pieces = re.split(r"(?<=[(,/*_])(?=\w)", one_line(code))
    texts = ("".join(_IN_CODE.get(sign, sign) for sign in piece) for piece in pieces)
    return r"\texttt{\frenchspacing " + r"\allowbreak{}".join(texts) + "}"


def _escaped_words(words: str) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(_LATEX.get(sign, sign) for sign in words))


def _environment(
    display: Display, tabular: Iterable[str], setting: _Setting, is_first: bool
) -> Iterator[str]:
    yield r"\begin{table}[htbp]"
    yield rf"\centering\{setting.size}\setlength{{\tabcolsep}}{{{setting.padding}pt}}"
    if display.title:
        title = display.title if is_first else f"{display.title} (continued)"
        yield rf"\caption{{{escaped(title)}}}\smallskip"
    if display.label and is_first:
        yield rf"\label{{{display.label}}}"
    yield from tabular
    yield from (rf"\par\smallskip{{\footnotesize {escaped(n)}\par}}" for n in display.notes)
    yield r"\end{table}"


def _cell(text: str, column: Column, numeric: bool) -> str:
    found = NUMBER_CELL.fullmatch(text)
    if not (numeric and text):
        return escaped(text)
    marks = found["marks"] if found else ""
    number = escaped(text.removesuffix(marks)).replace("inf", r"$\infty$")
    number = re.sub(r"e([-+])0*(\d+)", lambda e: rf"$\times10^{{{e[1].strip('+')}{e[2]}}}$", number)
    number = re.sub(r"(?<!{)-", "$-$", number)
    if marks:
        number += rf"\rlap{{$^{{{marks.translate(_LATEX_MARKS)}}}$}}"
    shortfall = column.shortfalls.get(text)
    return rf"{number}\phantom{{{shortfall}}}" if shortfall else number


def _as_wide_as_set(number: str) -> str:
    """Plain text that is as wide as a number's cell, whose marks take no room."""
    return re.sub("[*†‡]", "", number).replace("e", "=10").replace("-", "=")


def _page_wide(display: Display, setting: _Setting) -> Iterator[list[Column]]:
    columns, keys = display.columns, display.keys
    panel = list(columns[:keys])
    for column in columns[keys:]:
        if keys and len(panel) > keys and not setting.fits([*panel, column]):
            yield panel
            panel = list(columns[:keys])
        panel.append(column)
    yield panel


def _tabular(
    columns: Sequence[Column], rows: slice, setting: _Setting, sections: Sequence[str]
) -> Iterator[str]:
    rooms = map(setting.room_for_marks, columns)
    gaps = (rf"@{{\hspace{{{room + 2 * setting.padding}pt}}}}" if room else "" for room in rooms)
    specification = "".join(_alignment(c) + gap for c, gap in zip(columns, gaps, strict=True))
    yield rf"\begin{{tabular}}{{{specification}}}"
    yield r"\toprule"
    if any(column.group for column in columns):
        yield from _group_headings(columns, setting)
    yield _row(_heading(setting.heading(column.name), _alignment(column)) for column in columns)
    yield r"\midrule"
    lines = [
        [
            [_cell(cell, line, c.numeric) for cell in line.cells[rows]]
            for line in setting.lines_of(c)
        ]
        for c in columns
    ]
    sections = sections[rows]
    for row in range(len(lines[0][0])):
        if sections and (row == 0 or sections[row] != sections[row - 1]):
            yield from [r"\addlinespace"] if row else []
            yield _row(
                [rf"\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{escaped(sections[row])}}}}}"]
            )
        for line in range(len(lines[0])):
            if line and not any(own[line][row] for own in lines):  # a row without errors
                continue
            yield _row(own[line][row] for own in lines) + ("[2pt]" if line else "")
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _alignment(column: Column) -> str:
    return "r" if column.numeric else "l"


def _heading(lines: Sequence[str], alignment: str) -> str:
    text = r"\\".join(map(escaped, lines))
    if len(lines) == 1:
        return text
    return rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{text}\end{{tabular}}"


def _group_headings(columns: Sequence[Column], setting: _Setting) -> Iterator[str]:
    headings, rules, last = [], [], 0
    for group, run in groupby(column.group for column in columns):
        first, last = last + 1, last + len(list(run))
        heading = _heading(setting.heading(group, count := last - first + 1), "c")
        headings.append(rf"\multicolumn{{{count}}}{{c}}{{{heading}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{first}-{last}}}")
    yield _row(headings)
    yield "".join(rules)


def _row(cells: Iterable[str]) -> str:
    # After a rule, booktabs would read a leading bracket as an argument.
    return re.sub(r"^\(", "{(}", " & ".join(cells)) + r" \\"
