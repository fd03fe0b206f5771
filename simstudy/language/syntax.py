"""From the text of an expression to Python's syntax tree."""

import ast
import re

from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_EXPRESSION_LENGTH, MAX_NESTING
from simstudy.core.parsing import parse_expression

_TEXT_OR_BACKTICKS = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]+)`|\s""")
_BARE_FORMULA = re.compile(r"\s*(?:[\w.]+(?:\([^~\"']*\))?|`[^`]+`)\s*~")
_ENCODED = "_quoted_name_"
_TOO_DEEP = f"the expression is nested more than {MAX_NESTING} deep. Split it over several lines"
_HINTS = {
    r"\w\s*~": 'put the formula in quotes: "y ~ x"',
    r"\bna\.rm\b": "leave missing values out with x[not isnan(x)]",
    r"\bis\.na\b": "write isnan(x)",
    r"\bvar\.equal\b": "write equal_var=True",
    r"\bconf\.level\b": "set the study's `confidence`",
    r"[(,]\s*[A-Za-z]\w*\.\w+\s*=[^=]": "the names of arguments have _ and no dots",
    r"%in%": "write x in [1, 2], or isin(x, values)",
    r"%%|%/%": "write % for a remainder and // for a whole quotient",
    r"^\s*if\b": "write `a if condition else b`",
    r"\bfunction\s*\(": "put functions of your own in a file, and name it under `python`",
    r"&&|\|\|": "write `and` and `or`",
    r"!(?!=)": "write `not`",
    r"%\*%": "write @ for a matrix product",
    r"\$": "write . for $, as in data.column or t_test(x).p_value",
    r"\blambda\b": "`lambda` is reserved: call it `lam` or `rate`",
    r"\d\s*:\s*\w": "write arange(start, stop) for a sequence",
    r"[^=!<>]=[^=]": "write == to compare",
}


def parse(text: str) -> ast.expr:
    """Parse an expression. A name in backticks may hold any characters.

    A model formula on its own, which is no expression, is text even without quotes.
    """
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(f"the expression is longer than {MAX_EXPRESSION_LENGTH:,} characters")
    if _BARE_FORMULA.match(text):
        return ast.Constant(text)
    try:
        tree = parse_expression(_TEXT_OR_BACKTICKS.sub(_encoded, text))
    except (RecursionError, MemoryError):
        raise InputError(_TOO_DEEP) from None
    except (SyntaxError, ValueError) as error:
        raise InputError(_unreadable(text, getattr(error, "msg", str(error)))) from None
    _decode_names(tree)
    return tree


def written(tree: ast.AST) -> str:
    """The text of a tree, short enough for a message."""
    return _shortened(ast.unparse(tree))


def _encoded(match: re.Match[str]) -> str:
    """Quoted text stays, a name in backticks becomes one of Python's, and a break a space."""
    text, name = match.groups()
    return text or (f" {_ENCODED}{name.encode().hex()} " if name else " ")


def _decode_names(tree: ast.AST) -> None:
    """Restore the names that stood in backticks, and check the depth on the way."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            raise InputError(_TOO_DEEP)
        for field in ("id", "attr"):
            if found := re.fullmatch(f"{_ENCODED}((?:[0-9a-f]{{2}})+)", getattr(node, field, "")):
                setattr(node, field, bytes.fromhex(found[1]).decode(errors="replace"))
        pending.extend((child, depth + 1) for child in ast.iter_child_nodes(node))


def _unreadable(text: str, reason: str) -> str:
    if "nested" in reason:
        return _TOO_DEEP
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")
    if hint and reason.startswith(("invalid syntax", "expression cannot contain assignment")):
        reason = f"invalid syntax (perhaps: {hint})"  # Python's own guess would mislead
    return f"cannot read {_shortened(text)!r}: {reason}"


def _shortened(text: str) -> str:
    return text if len(text) <= 100 else f"{text[:97]}..."
