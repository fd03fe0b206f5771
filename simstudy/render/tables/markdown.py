"""A table as Markdown, in which the user's text stays text."""

import re

from simstudy.core.mathematics import converted
from simstudy.render.tables.display import NUMBER_CELL, Display, one_line

# An underscore within a word is not emphasis, so `empirical_se` stays readable.
_SPECIAL = re.compile(r"[\\`*\[\]<>|$~#@]|&(?! )|(?<![^\W_])_|_(?![^\W_])")


def markdown_text(display: Display) -> str:
    blocks = [f"**{escaped(display.title)}**"] if display.title else []
    if columns := display.columns:
        rows = [
            [escaped(column.label) for column in columns],
            ["---:" if column.numeric else ":---" for column in columns],
            *(map(escaped, row) for row in display.rows),
        ]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join([*blocks, *map(escaped, display.notes)])


def escaped(text: str) -> str:
    if NUMBER_CELL.fullmatch(text):
        return text
    return converted(
        one_line(text),
        lambda words: _SPECIAL.sub(r"\\\g<0>", words),
        lambda formula: f"${_in_a_cell(formula.tex)}$",
    )


def _in_a_cell(tex: str) -> str:
    """Mathematics without the signs that would end a cell or begin a tag."""
    for sign, command in {r"\|": r"\Vert", "|": r"\vert", "<": r"\lt", ">": r"\gt"}.items():
        tex = tex.replace(sign, f"{command}{{}}")
    return tex
