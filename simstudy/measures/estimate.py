"""What a measure's formula gives: a value that knows its own Monte Carlo error."""

from typing import NamedTuple, Protocol

from simstudy.core.arrays import Floats

#: The probability in each tail beyond the 95% Monte Carlo limits.
TAIL = 0.025


class Uncertainty(NamedTuple):
    mcse: Floats
    lower: Floats
    upper: Floats


class Estimate(Protocol):
    """A measure of each cell. Its numbers are columns."""

    @property
    def value(self) -> Floats: ...

    @property
    def used(self) -> Floats:
        """How many replicates the value rests on."""

    def influence(self) -> Floats:
        """Terms, 0 for left-out replicates, whose mean over the rest acts as the error."""

    def uncertainty(self) -> Uncertainty: ...
