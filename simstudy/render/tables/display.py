"""A table made for reading, before it takes the form of a terminal, Markdown, LaTeX or HTML."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simstudy.render.tables.numbers import plain_number

_NUMBER = r"[-+]?(?:[\d,]*\.?\d+(?:e[-+]?\d+)?|inf|nan)%?"
#: A cell such as `-0.051 (0.002)*` or `0.8 (0.1) [5%]`, in the parts that line up down a column.
NUMBER_CELL = re.compile(
    rf"(?={_NUMBER})(?P<whole>[-+]?(?:[\d,]*|inf|nan))(?P<fraction>(?:\.\d+)?(?:e[-+]?\d+)?%?)"
    rf"(?P<error>(?: \({_NUMBER}\))?(?: \[{_NUMBER}\])?)(?P<marks>[*†‡]*)"
)
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Column:
    """Neighbours with the same `group` share a heading above their own."""

    group: str
    name: str
    cells: Sequence[str]

    @cached_property
    def numeric(self) -> bool:
        return all(NUMBER_CELL.fullmatch(cell) for cell in set(self.cells) if cell)

    @cached_property
    def shortfalls(self) -> dict[str, str]:
        """The digits and points by which each number must end early for the points to line up."""
        found = filter(None, map(NUMBER_CELL.fullmatch, set(self.cells)))
        tails = {number[0]: number["fraction"] + number["error"] for number in found}
        if any(letter in tail for tail in tails.values() for letter in "ein"):
            return {}
        points = max((tail.count(".") for tail in tails.values()), default=0)
        digits = max((len(tail) - tail.count(".") for tail in tails.values()), default=0)
        return {
            cell: "." * (points - tail.count(".")) + "0" * (digits - len(tail) + tail.count("."))
            for cell, tail in tails.items()
        }

    @property
    def label(self) -> str:
        return ": ".join(filter(None, (self.group, self.name)))


@dataclass(frozen=True)
class Display:
    """What a reader sees of a table.

    Attributes
    ----------
    cells
        For each heading, or pair of a group and a heading, its texts or numbers.
    keys
        How many leading columns name the row. They repeat where a wide table is split.
    notes
        Footnotes.
    label
        What LaTeX's `\\ref` knows it by.
    inches
        The width that LaTeX's table must keep within, if not that of an article's text.
    in_sections
        In LaTeX, the first column becomes a heading above each run of its rows.
    """

    cells: Mapping[Any, Sequence[Any]]
    title: str = ""
    keys: int = 0
    notes: Sequence[str] = ()
    label: str = ""
    inches: float | None = None
    in_sections: bool = False

    @cached_property
    def columns(self) -> list[Column]:
        headings = (key if isinstance(key, tuple) else ("", key) for key in self.cells)
        return [
            Column(one_line(group), one_line(name), _texts(values))
            for (group, name), values in zip(headings, self.cells.values(), strict=True)
        ]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def one_line(text: str) -> str:
    """Text without line breaks, and with control codes spelled out so that none takes effect."""
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], " ".join(text.split()))


def _texts(values: Sequence[Any]) -> list[str]:
    return [
        plain_number(value) if isinstance(value, float) else one_line(str(value))
        for value in ("" if value is None else value for value in values)
    ]
