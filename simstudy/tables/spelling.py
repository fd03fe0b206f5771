"""How numbers and missing values are written. The patterns suit both `re` and Arrow."""

import re

#: Missing in any column.
MISSING = ("", "NA", "N/A", "n/a", "<NA>", "#N/A", "NaN", "nan", "NULL")
#: Follows such a word where the file quotes it, as for the region "NA". No text holds this code.
QUOTE_MARK = "\ufdd0"
#: In any case, also missing among numbers or truth values. Among words they may be levels.
MISSING_AMONG_NUMBERS = (
    *(word.lower() + mark for word in MISSING for mark in ("", QUOTE_MARK)),
    *("n.a.", ".", "..", "...", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "\\n", "-nan"),
)

MINUS = "[\N{MINUS SIGN}\N{EN DASH}]"
_SIGN = f"(?:[-+]|{MINUS})?"
_GAP = (
    "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
)
OTHER_MARK = {".": ",", ",": "."}


def thousands_separator(decimal: str) -> str:
    return f"(?:[{OTHER_MARK[decimal]}]|{_GAP})"


def number(decimal: str) -> str:
    """A number with this decimal mark, perhaps with its thousands set apart."""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands_separator(decimal)}[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"{_SIGN}(?:{digits}(?:[eE]{_SIGN}[0-9]+)?|(?i:inf|infinity))"


ANY_NUMBER = f"(?:{number('.')}|{number(',')})"
_UNIT = "[-+<>=(\N{EURO SIGN}\N{POUND SIGN}\N{YEN SIGN}$%)* \N{NO-BREAK SPACE}]*"
#: Such as `12%`, `$5`, `<0.001` or `(3)`: meant as a number, but not to be read as one.
DECORATED_NUMBER = f"{_UNIT}{ANY_NUMBER}{_UNIT}"


def is_number(text: str) -> bool:
    return re.fullmatch(ANY_NUMBER, text) is not None
