"""How every command shows a table, in any of five styles."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich.console import Console

from simstudy.core.errors import InputError, unknown
from simstudy.render.tables.display import Display, one_line
from simstudy.render.tables.latex import latex_text
from simstudy.render.tables.markdown import markdown_text
from simstudy.render.tables.records import (
    Columns,
    column_names,
    csv_pieces,
    json_pieces,
    plain_values,
)
from simstudy.render.tables.terminal import terminal_text, wrapped

STYLES = ("table", "csv", "markdown", "latex", "json")


def print_table(
    columns: Columns, style: str, shown: Display | Iterable[Display] | None = None
) -> None:
    """Print `columns` at full precision as csv or json, and otherwise what is `shown`.

    By default that is the same columns to six digits. A generator of displays is only run for
    the styles that need it.

    Examples
    --------
    >>> shown = Display({"n": [10], "power": [with_error(0.8123, 0.004)]}, "Power", keys=1)
    >>> print_table({"n": [10], "value": [0.8123], "mcse": [0.004]}, "markdown", shown)
    """
    write(_pieces(columns, style, shown), sys.stdout)


def table_text(
    columns: Columns, style: str, shown: Display | Iterable[Display] | None = None
) -> str:
    """What `print_table` prints."""
    return "".join(_pieces(columns, style, shown))


def print_remark(text: str, style: str, wrap: bool = True) -> None:
    """Print lines that go with a table: to standard error, unless the style is `table`.

    A command or a path should not `wrap`, so that it can be copied.
    """
    lines = [one_line(line) for line in text.split("\n")]
    if wrap:
        width = terminal_width()
        lines = [part for line in lines for part in _indented(line, width)]
    write((f"{line}\n" for line in lines), sys.stdout if style == "table" else sys.stderr)


def terminal_width() -> int:
    return Console().width


def write(pieces: Iterable[str], stream: TextIO) -> None:
    """Write text. A reader that has left, as `head` does, is no error."""
    if isinstance(stream, io.TextIOWrapper):  # Windows would encode a pipe in its code page
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        stream.writelines(pieces)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _indented(line: str, width: int) -> list[str]:
    indent = " " * (len(line) - len(line.lstrip(" ")))
    return [indent + part for part in wrapped(line.lstrip(" "), width - len(indent))]


def _pieces(
    columns: Columns, style: str, shown: Display | Iterable[Display] | None
) -> Iterator[str]:
    if style not in STYLES:
        raise InputError(unknown("format", style, STYLES))
    if style in ("csv", "json"):
        yield from (csv_pieces if style == "csv" else json_pieces)(columns)
        return
    if shown is None:
        shown = Display({name: plain_values(columns[name]) for name in column_names(columns)})
    for place, display in enumerate([shown] if isinstance(shown, Display) else shown):
        yield "\n" * bool(place) + _display_text(display, style) + "\n"


def _display_text(display: Display, style: str) -> str:
    if style == "table":
        return terminal_text(display, terminal_width())
    return markdown_text(display) if style == "markdown" else latex_text(display)


def displays_text(displays: Iterable[Display], remarks: Sequence[str]) -> str:
    """Tables as a terminal shows them, with remarks below."""
    return "\n".join([table_text({}, "table", displays), *remarks])
