"""How a summary's table writes its numbers, and what it is called."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from simstudy.core.errors import InputError
from simstudy.measures.registry import Measure
from simstudy.study.schema import LATEX_LABEL, MAX_DIGITS

_RELATIVE = ("relative_bias", "relative_se_error", "relative_precision")


@dataclass(frozen=True)
class TableOptions:
    """The defaults are a terminal's, where each cell is rounded by its own error.

    Attributes
    ----------
    digits
        Decimal places, counted after any change to percent.
    even
        Without `digits`, still give a measure's cells the same number of decimals.
    inches
        The width of the text, for a paper's table. That has words in place of our names, such
        as `Rejection rate` for `rejection`.
    """

    digits: int | None = None
    percent: bool = False
    mcse: bool = True
    caption: str = ""
    label: str = ""
    even: bool = False
    inches: float | None = None

    def __post_init__(self) -> None:
        if self.digits is not None and self.digits not in range(MAX_DIGITS + 1):
            raise InputError(f"--digits must be from 0 to {MAX_DIGITS}, not {self.digits!r}")
        if self.label and not re.fullmatch(LATEX_LABEL, self.label):
            raise InputError(f"--label takes letters, digits and : . _ -, not {self.label!r}")

    @property
    def for_paper(self) -> bool:
        return self.inches is not None

    @classmethod
    def given(cls, style: str, **options: Any) -> Self:
        """The user's options for a table in some format."""
        own = cls(**options)
        if style in ("csv", "json") and own != cls():
            raise InputError(
                f"{style} holds the long table at full precision, so it takes no options"
            )
        return replace(own, even=style != "table" or own != cls())

    def of_part(self, place: int, measure: str) -> Self:
        """Those for one of several tables that share a caption and a label."""
        caption = self.caption and f"{self.caption.rstrip('.')}: {measure}"
        label = f"{self.label}-{place + 1}" if self.label and place else self.label
        return replace(self, caption=caption, label=label)


def is_fraction(measure: Measure) -> bool:
    """Whether a measure has no unit, so that it can be given in percent."""
    return measure.is_proportion or measure.kind in _RELATIVE
