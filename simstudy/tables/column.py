"""One column of printed cells, and the values that they stand for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.arrays import Bools, Ints
from simstudy.core.errors import InputError
from simstudy.tables import spelling

#: Ends the name of a column that is text, whatever it holds.
TEXT_MARK = ":text"
_LARGEST_EXACT = 2**53
_MANY_WORDS = 10


@dataclass(frozen=True, eq=False)
class Column:
    """Trimmed cells, with the line in which each stands."""

    name: str
    cells: pa.Array
    lines: Ints
    marked_text: bool = False

    def matching(self, pattern: str) -> Bools:
        return _flags(pc.match_substring_regex(self.cells, f"^(?:{pattern})$"))

    def first(self, flags: Bools) -> str:
        """Say where the first flagged cell is, and what it holds."""
        row = int(flags.argmax())
        return f"line {self.lines[row]}: {self.cells[row].as_py()[:80]!r} in column {self.name!r}"

    @cached_property
    def present(self) -> Bools:
        """The cells that would not be missing among numbers."""
        return ~_among(pc.ascii_lower(self.cells), spelling.MISSING_AMONG_NUMBERS)

    @cached_property
    def numeric(self) -> Bools:
        """The cells that are numbers with either decimal mark."""
        # Nearly every column of numbers is plain, and converting is quicker than matching.
        plain = self.cells.filter(self.present)
        try:
            plain[:100].cast(pa.float64())  # fails sooner
            plain.cast(pa.float64())
        except pa.ArrowInvalid:
            return self.matching(spelling.ANY_NUMBER)
        return self.present

    @cached_property
    def is_numbers(self) -> bool:
        """Whether the column is meant as numbers, even if some cells are not."""
        if self.marked_text:
            return False
        words = self.present & ~self.numeric
        if not words.any():
            return bool(self.numeric.any() or _among(self.cells, spelling.MISSING).all())
        meant = self.matching(spelling.DECORATED_NUMBER)
        if meant.sum() * 2 < self.present.sum():
            return False
        if not self.numeric.any():  # bands such as <25, 25-29 and >35 are text
            return bool(meant[self.present].all())
        # Codes such as ticket numbers are often all digits, and often not.
        codes = len(self.cells.filter(self.present & ~meant).unique())
        if codes > max(_MANY_WORDS, self.present.sum() / 10):
            return bool((meant & ~self.matching("[0-9]+")).any())
        return True

    def typed(self, decimal: str) -> pa.Array:
        """Whole numbers, numbers, truth values or text, with null for missing."""
        if self.is_numbers:
            return self._narrowed(self.plain_numbers(decimal))
        if not self.marked_text and (truths := self._truths()) is not None:
            return truths
        return self._text()

    def plain_numbers(self, decimal: str) -> pa.Array:
        """The cells spelled with a decimal point and nothing else, or null where missing."""
        if self.marked_text:
            raise InputError(f"column {self.name!r} must hold numbers, but is marked as text")
        if (stray := self.present & ~self.numeric).any():
            raise self._stray(stray, "a number")
        cells = pc.if_else(self.present, self.cells, None)
        if not _holds_only(cells, f"0123456789eE+-{decimal}"):
            cells = pc.replace_substring_regex(cells, spelling.thousands_separator(decimal), "")
            cells = pc.replace_substring_regex(cells, spelling.MINUS, "-")
        return cells if decimal == "." else pc.replace_substring(cells, decimal, ".")

    def _narrowed(self, plain: pa.Array) -> pa.Array:
        numbers = plain.cast(pa.float64())
        if not pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(plain, "+-"))).as_py():
            return numbers
        if pc.max(pc.abs(numbers)).as_py() < _LARGEST_EXACT:
            return numbers.cast(pa.int64())
        return self._text()  # long identifiers, which rounding would merge

    def _truths(self) -> pa.Array | None:
        lower = pc.ascii_lower(self.cells)
        truths = _among(lower, ("true", "false"))
        if truths.sum() * 2 <= self.present.sum():
            return None
        if (stray := self.present & ~truths).any():
            raise self._stray(stray, "TRUE or FALSE")
        return pc.if_else(truths, pc.equal(lower, "true"), None)

    def _text(self) -> pa.Array:
        return pc.if_else(~_among(self.cells, spelling.MISSING), self.cells, None)

    def _stray(self, stray: Bools, expected: str) -> InputError:
        more = f" (nor are {stray.sum() - 1:,} more cells)" if stray.sum() > 1 else ""
        return InputError(
            f"{self.first(stray)} is not {expected}{more}. Write {expected} alone, or NA where it "
            f"is missing. If the column is text, name it {self.name + TEXT_MARK!r} in the header"
        )


def decimal_mark(columns: list[Column], delimiter: str) -> str:
    """The mark that the numbers show, or the delimiter's custom where they leave it open."""
    columns = [column for column in columns if column.is_numbers]
    commas = [column for column in columns if _holds(column.cells, ",")]
    points = [column for column in columns if _holds(column.cells, ".")]
    if not commas and delimiter != ";":
        return "."
    point, comma = _needing(".", points + commas), _needing(",", commas + points)
    if point and comma:
        raise InputError(f"{comma} has a decimal comma, but {point} has a decimal point. Use one")
    if point:
        return "."
    # A cell such as 1.234 or 1,234 can be read both ways.
    doubtful = {";": ".", ",": "." if comma else ","}.get(delimiter, "" if comma else ",")
    if doubtful and not (comma and delimiter == ";"):
        _refuse_doubt(doubtful, points if doubtful == "." else commas)
    return "," if comma or commas else "."


def _needing(decimal: str, columns: list[Column]) -> str:
    """The first cell that is a number with this decimal mark only."""
    other = spelling.number(spelling.OTHER_MARK[decimal])
    for column in dict.fromkeys(columns):
        if (flags := column.numeric & ~column.matching(other)).any():
            return column.first(flags)
    return ""


def _refuse_doubt(mark: str, columns: list[Column]) -> None:
    for column in columns:
        if (flags := column.numeric & _flags(pc.match_substring(column.cells, mark))).any():
            raise InputError(
                f"{column.first(flags)} is ambiguous: {mark!r} may mark decimals or thousands. "
                f"Save the file with commas between cells, decimal points "
                f"and no thousands separators"
            )


def _holds(cells: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _holds_only(cells: pa.Array, characters: str) -> bool:
    return not pc.any(pc.not_equal(pc.ascii_ltrim(cells, characters), "")).as_py()


def _among(cells: pa.Array, words: tuple[str, ...]) -> Bools:
    return _flags(pc.is_in(cells, pa.array(words, cells.type)))


def _flags(flags: pa.Array) -> Bools:
    return np.asarray(flags.to_numpy(zero_copy_only=False), bool)
