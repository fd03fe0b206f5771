"""One column of printed cells, and the values that they stand for."""

import unicodedata
from collections.abc import Iterator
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
_MANY_LEVELS = 100  # a column with more holds names or free text


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Trimmed cells, with the line in which each stands.

    Steps that copy text take one chunk at a time, so that a large file is not held twice.
    """

    name: str
    cells: pa.ChunkedArray
    lines: Ints
    marked_text: bool = False

    def matching(self, pattern: str) -> Bools:
        return _flags(pc.match_substring_regex(self.cells, f"^(?:{pattern})$"))

    def first(self, flags: Bools) -> str:
        """Say where the first flagged cell is, and what it holds."""
        row = int(flags.argmax())
        return f"line {self.lines[row]}: {self.printed[row].as_py()[:80]!r} in column {self.name!r}"

    @property
    def printed(self) -> pa.ChunkedArray:
        return _without_quote_marks(self.cells)

    @cached_property
    def present(self) -> Bools:
        """The cells that would not be missing among numbers."""
        return ~self._among_in_any_case(spelling.MISSING_AMONG_NUMBERS)

    @cached_property
    def numeric(self) -> Bools:
        """The cells that are numbers with either decimal mark."""
        # Nearly every column of numbers is plain, and converting is quicker than matching.
        try:
            for chunk in self._present_chunks():
                chunk[:100].cast(pa.float64())  # fails sooner
                chunk.cast(pa.float64())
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

    def typed(self, decimal: str) -> pa.Array | pa.ChunkedArray:
        """Whole numbers, numbers, truth values or text, with null for missing."""
        if self.is_numbers:
            return self._numbers(decimal)
        if self.marked_text:
            return self._text()
        if (truths := self._truths()) is not None:
            return truths
        self._refuse_look_alikes()
        return self._text()

    def plain_numbers(self, decimal: str) -> Iterator[pa.Array]:
        """Each chunk spelled with a decimal point and nothing else, or null where missing."""
        if self.marked_text:
            raise InputError(f"column {self.name!r} must hold numbers, but is marked as text")
        if (stray := self.present & ~self.numeric).any():
            raise self._stray(stray, "a number")
        for cells in self._present_chunks():
            if not _holds_only(cells, f"0123456789eE+-{decimal}"):
                cells = pc.replace_substring_regex(cells, spelling.thousands_separator(decimal), "")
                cells = pc.replace_substring_regex(cells, spelling.MINUS, "-")
            yield cells if decimal == "." else pc.replace_substring(cells, decimal, ".")

    def _present_chunks(self) -> Iterator[pa.Array]:
        start = 0
        for chunk in self.cells.chunks:
            present, start = self.present[start : start + len(chunk)], start + len(chunk)
            yield chunk if present.all() else pc.if_else(present, chunk, None)

    def _among_in_any_case(self, words: tuple[str, ...]) -> Bools:
        return np.concatenate([_among(pc.ascii_lower(chunk), words) for chunk in self.cells.chunks])

    def _numbers(self, decimal: str) -> pa.ChunkedArray:
        chunks, whole = [], bool(self.present.any())
        for plain in self.plain_numbers(decimal):
            chunks.append(plain.cast(pa.float64()))
            whole = whole and _holds_only(plain, "0123456789+-")
        numbers = pa.chunked_array(chunks)
        if not whole:
            return numbers
        if pc.max(pc.abs(numbers)).as_py() < _LARGEST_EXACT:
            return numbers.cast(pa.int64())
        return self._text()  # long identifiers, which rounding would merge

    def _truths(self) -> pa.Array | None:
        truths = self._among_in_any_case(("true", "false"))
        if truths.sum() * 2 <= self.present.sum():
            return None
        if (stray := self.present & ~truths).any():
            raise self._stray(stray, "TRUE or FALSE")
        return pa.array(self._among_in_any_case(("true",)), mask=~truths)

    def _text(self) -> pa.ChunkedArray:
        missing = _among(self.cells, spelling.MISSING)
        cells = pc.if_else(~missing, self.cells, None) if missing.any() else self.cells
        return _without_quote_marks(cells)

    def _refuse_look_alikes(self) -> None:
        """Among a few levels, `DRUG` or `drug.` beside `drug` is more often a slip than a level."""
        if len(self.cells[:10_000].unique()) > _MANY_LEVELS:
            return
        spellings: dict[str, str] = {}
        for word in self.cells.unique()[: 10 * _MANY_LEVELS].to_pylist():
            plain = " ".join(unicodedata.normalize("NFKC", word).lower().split()).rstrip(".")
            if word not in spelling.MISSING and spellings.setdefault(plain, word) != word:
                raise InputError(
                    f"{self.first(_among(self.cells, (word,)))} looks like another spelling of "
                    f"{spellings[plain]!r}. Spell them alike. If they are two levels, "
                    f"name the column {self.name + TEXT_MARK!r} in the header"
                )

    def _stray(self, stray: Bools, expected: str) -> InputError:
        more = f" (nor are {stray.sum() - 1:,} more cells)" if stray.sum() > 1 else ""
        return InputError(
            f"{self.first(stray)} is not {expected}{more}. Write {expected} alone, or NA where it "
            f"is missing. If the column is text, name it {self.name + TEXT_MARK!r} in the header"
        )


def decimal_mark(columns: list[TextColumn], delimiter: str) -> str:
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


def _needing(decimal: str, columns: list[TextColumn]) -> str:
    """The first cell that is a number with this decimal mark only."""
    other = spelling.number(spelling.OTHER_MARK[decimal])
    for column in dict.fromkeys(columns):
        if (flags := column.numeric & ~column.matching(other)).any():
            return column.first(flags)
    return ""


def _refuse_doubt(mark: str, columns: list[TextColumn]) -> None:
    for column in columns:
        if (flags := column.numeric & _flags(pc.match_substring(column.cells, mark))).any():
            raise InputError(
                f"{column.first(flags)} is ambiguous: {mark!r} may mark decimals or thousands. "
                f"Save the file with commas between cells, decimal points "
                f"and no thousands separators"
            )


def _without_quote_marks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    is_marked = _holds(cells, spelling.QUOTE_MARK)
    return pc.replace_substring(cells, spelling.QUOTE_MARK, "") if is_marked else cells


def _holds(cells: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _holds_only(cells: pa.Array, characters: str) -> bool:
    return not pc.any(pc.not_equal(pc.ascii_ltrim(cells, characters), "")).as_py()


def _among(cells: pa.Array, words: tuple[str, ...]) -> Bools:
    return _flags(pc.is_in(cells, pa.array(words, cells.type)))


def _flags(flags: pa.Array) -> Bools:
    return np.asarray(flags.to_numpy(zero_copy_only=False), bool)
