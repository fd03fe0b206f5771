"""A table for a terminal. Rich's own would cut numbers, and is slow on thousands of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from rich.cells import cell_len, chop_cells

from simstudy.core.mathematics import plain_text
from simstudy.render.tables.display import NUMBER_CELL, Column, Display, one_line

_GAP = "  "
_NARROWEST_TEXT, _LONGEST_WORD = 16, 28


@dataclass(frozen=True)
class _Sized:
    column: Column
    cells: Sequence[str]
    needed: int  # by its numbers, which never wrap
    wanted: int

    @classmethod
    def of(cls, column: Column) -> "_Sized":
        cells = _aligned(column.cells) if column.numeric else list(map(plain_text, column.cells))
        widths = {cell: cell_len(cell) for cell in set(cells)}
        numbers = (w for c, w in widths.items() if column.numeric or NUMBER_CELL.fullmatch(c))
        wanted = max(1, cell_len(plain_text(column.name)), *widths.values())
        return cls(column, cells, max(numbers, default=0), wanted)

    def with_whole_words(self) -> "_Sized":
        words = (w for cell in {plain_text(self.column.name), *self.cells} for w in cell.split())
        longest = min(max(map(cell_len, words), default=0), _LONGEST_WORD)
        return replace(self, needed=max(self.needed, longest))

    def width(self, most: int) -> int:
        return max(self.needed, min(self.wanted, most))


def terminal_text(display: Display, width: int) -> str:
    """Text wraps to fit the width, and columns that still do not fit go in further tables."""
    lines = wrapped(_plain(display.title), width) if display.title else []
    if columns := [_Sized.of(column) for column in display.columns]:
        for place, (panel, most) in enumerate(_panels(columns, display.keys, width)):
            lines += [""] * bool(place) + list(_panel_lines(panel, most))
    lines += [line for note in display.notes for line in wrapped(_plain(note), width)]
    return "\n".join(lines)


def fits(display: Display, width: int) -> bool:
    """Whether one table holds every column, with no text wrapped."""
    return _span(list(map(_Sized.of, display.columns)), width) <= width


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most `width` cells. Only a word longer than that is broken."""
    if cell_len(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split():
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, max(width, 2))
    return lines or [""]


def _plain(text: str) -> str:
    return plain_text(one_line(text))


def _aligned(cells: Sequence[str]) -> list[str]:
    """Numbers padded so that decimal points and brackets line up."""
    parts = {cell: found.groups() for cell in set(cells) if (found := NUMBER_CELL.fullmatch(cell))}
    if not parts:
        return list(cells)
    whole = max(len(part[0]) for part in parts.values())
    fraction = max(len(part[1]) for part in parts.values())
    rest = max(len(part[2]) + len(part[3]) for part in parts.values())
    padded = {
        cell: a.rjust(whole) + b.ljust(fraction) + (error + marks).ljust(rest)
        for cell, (a, b, error, marks) in parts.items()
    }
    return [padded.get(cell, "") for cell in cells]


def _span(columns: Sequence[_Sized], most: int) -> int:
    return sum(column.width(most) + len(_GAP) for column in columns) - len(_GAP)


def _panels(columns: list[_Sized], keys: int, width: int) -> Iterator[tuple[list[_Sized], int]]:
    """The columns of each table, and the width at which their text wraps."""
    for own in ([column.with_whole_words() for column in columns], columns):
        for most in range(width, _NARROWEST_TEXT - 1, -1):
            if _span(own, most) <= width:
                yield own, most
                return
    most = max(width // 3, 8)
    repeated, rest = columns[:keys], columns[keys:]
    if not repeated or not rest or any(_span([*repeated, c], most) > width for c in rest):
        numbers = [str(row + 1) for row in range(len(columns[0].cells))]
        repeated, rest = [_Sized.of(Column("", "row", numbers))], columns
    panel = [*repeated, rest[0]]
    for column in rest[1:]:
        if _span([*panel, column], most) > width:
            yield panel, most
            panel = list(repeated)
        panel.append(column)
    yield panel, most


def _panel_lines(panel: Sequence[_Sized], most: int) -> Iterator[str]:
    widths = [sized.width(most) for sized in panel]
    right = [sized.column.numeric for sized in panel]
    if any(sized.column.group for sized in panel):
        runs = [(g, _span(list(run), most)) for g, run in groupby(panel, lambda s: s.column.group)]
        groups = [plain_text(group) for group, _ in runs]
        yield from _row(groups, [span for _, span in runs], [False] * len(runs))
        yield _GAP.join(("─" if group else " ") * span for group, span in runs).rstrip()
    yield from _row([plain_text(sized.column.name) for sized in panel], widths, right)
    yield _GAP.join("─" * width for width in widths)
    for cells in zip(*(sized.cells for sized in panel), strict=True):
        yield from _row(cells, widths, right)


def _row(cells: Sequence[str], widths: Sequence[int], right: Sequence[bool]) -> Iterator[str]:
    for line in zip_longest(*map(wrapped, cells, widths), fillvalue=""):
        yield _GAP.join(map(_padded, line, widths, right)).rstrip()


def _padded(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space
