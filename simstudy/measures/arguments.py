"""The text between a measure's brackets, cut into arguments.

They are not parsed together, since a result field's name need not be an expression.
"""

import ast
import re
from contextlib import suppress

from simstudy.core.errors import InputError
from simstudy.language.syntax import parse

_MARKS = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|[()\[\]{},]""")
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)(.*)", re.DOTALL)


def split_arguments(text: str) -> tuple[list[str], dict[str, str]]:
    """The positional arguments and the keywords, as written."""
    positional: list[str] = []
    keywords: dict[str, str] = {}
    for piece in filter(None, map(str.strip, _between_commas(text))):
        if not (keyword := _KEYWORD.fullmatch(piece)):
            positional.append(piece)
        elif keyword[1] in keywords:
            raise InputError(f"{keyword[1]}= is given twice in ({text})")
        else:
            keywords[keyword[1]] = keyword[2].strip()
    return positional, keywords


def level_of(text: str) -> object:
    """A factor's level: a number, a truth value, a list, or a label with or without quotes."""
    with suppress(InputError, ValueError, TypeError):
        if isinstance(level := ast.literal_eval(parse(text)), int | float | str | list | tuple):
            return _tidy(level)
    return {"true": True, "false": False}.get(text, text)


def _tidy(level: object) -> object:
    if isinstance(level, list | tuple):
        return tuple(map(_tidy, level))
    return int(level) if isinstance(level, float) and level.is_integer() else level


def _between_commas(text: str) -> list[str]:
    depth, cuts = 0, [-1]
    for mark in _MARKS.finditer(text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and depth == 0:
            cuts.append(mark.start())
    return [text[start + 1 : stop] for start, stop in zip(cuts, [*cuts[1:], None], strict=True)]
