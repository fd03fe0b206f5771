"""Computing a statistic in many resamples, a block at a time."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.memory import keep_freed_memory
from simstudy.core.values import row_groups

CHUNK_VALUES = 1 << 18  # values of the statistic that are summarised at once
BLOCK_VALUES = 1 << 18  # in the arrays of one block, so that they stay in the cache
MOST_BLOCK_VALUES = 1 << 22  # if data that the statistic has not needed so far are built
_TEMPORARIES = 6  # numbers that any statistic holds for each resample

Variables: TypeAlias = Mapping[str, Batch]


@dataclass(frozen=True, eq=False)
class Block:
    """The resamples from `first` (counted from 0) of each of some replicates."""

    rows: Ints
    first: int
    count: int

    @property
    def size(self) -> int:
        return len(self.rows) * self.count

    @cached_property
    def origin(self) -> Ints:
        """The replicate of each resample."""
        return self.rows.repeat(self.count)

    def numbers(self) -> Ints:
        """The number of each resample, from 1."""
        return np.tile(np.arange(self.first + 1, self.first + 1 + self.count), len(self.rows))


@dataclass(frozen=True)
class Scheme:
    """A way to resample. The replicates of one block must agree in the lengths of their data.

    Attributes
    ----------
    grain
        Blocks start at multiples of this, since so many resamples share a stream.
    """

    resample: Callable[[Block], Variables]
    grain: int = 1


@dataclass(frozen=True)
class Evaluation:
    """A statistic's outcome in the resamples of a block.

    Attributes
    ----------
    read
        Gives a field, such as `estimate`, for each target. Failed resamples may hold anything.
    footprint
        Roughly how many values one resample has held in memory.
    within
        The same statistic, for resamples of these resamples.
    """

    read: Callable[[str], Sequence[Floats]]
    faults: Faults
    footprint: Callable[[], int]
    within: Callable[[], "Statistic"]


@dataclass(frozen=True)
class Statistic:
    """What is computed in each resample.

    Attributes
    ----------
    rows, targets
        How many replicates there are, and how many numbers the statistic gives in each.
    width
        How many values one resample holds once all its data are built.
    stop
        Ends a long computation when it is set.
    """

    evaluate: Callable[[Variables, Block], Evaluation]
    rows: int
    targets: int
    width: int
    stop: threading.Event | None = None


class Collector:
    """Gathers a statistic over resamples, in blocks that suit the memory that it takes.

    Attributes
    ----------
    trouble
        The first error and the first warning among each replicate's resamples.
    """

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = statistic
        self.trouble = Faults(statistic.rows)
        self._footprint = 0
        keep_freed_memory()

    def collect(self, scheme: Scheme, wanted: Block, *fields: str) -> Floats:
        """Values by field, target, replicate and resample. Those that failed are `nan`."""
        values = np.empty((len(fields), self.statistic.targets, wanted.size))
        done = 0
        while done < wanted.size:
            block = self._next_block(wanted, done, scheme.grain)
            self._fill(values[:, :, done : done + block.size], scheme, block, fields)
            done += block.size
        return values.reshape(len(fields), -1, len(wanted.rows), wanted.count)

    def _next_block(self, wanted: Block, done: int, grain: int) -> Block:
        width = self.statistic.width + _TEMPORARIES
        room = max(1, min(BLOCK_VALUES // (self._footprint or width), MOST_BLOCK_VALUES // width))
        row, start = divmod(done, wanted.count)
        if start == 0 and room >= wanted.count:
            return Block(wanted.rows[row : row + room // wanted.count], wanted.first, wanted.count)
        count = min(max(grain, room - room % grain), wanted.count - start)
        return Block(wanted.rows[row : row + 1], wanted.first + start, count)

    def _fill(self, values: Floats, scheme: Scheme, block: Block, fields: Sequence[str]) -> None:
        if self.statistic.stop is not None and self.statistic.stop.is_set():
            raise KeyboardInterrupt
        evaluation = self.statistic.evaluate(scheme.resample(block), block)
        for place, field in enumerate(fields):
            for target, numbers in enumerate(evaluation.read(field)):
                values[place, target] = numbers
        if evaluation.faults:
            values[:, :, evaluation.faults.failed] = np.nan
            found = Faults(self.trouble.rows)
            found.absorb_part(evaluation.faults, block.origin)
            if found.warnings is not None and self.trouble.warnings is not None:
                found.warnings[self.trouble.warnings.astype(bool)] = None
            self.trouble.absorb(found)
        self._footprint = max(self._footprint, evaluation.footprint() + _TEMPORARIES)


def alike(rows: Ints, keys: Sequence[Ints]) -> Iterator[Ints]:
    """Split replicates into groups that agree in every key. A key may be shared by all."""
    differing = [key[rows] for key in keys if len(key) > 1]
    if len(rows):
        yield from (rows[group] for group in row_groups(differing)) if differing else [rows]


def chunks(rows: Ints, values_each: int) -> Iterator[Ints]:
    """Split replicates so that the values of a chunk take little memory."""
    step = max(1, CHUNK_VALUES // max(1, values_each))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def size_in(variable: Batch, row: int) -> int:
    return variable.shape[0] if variable.lengths is None else len(variable.row(row))


def source_of(variable: Batch, rows: Ints) -> Batch:
    """A variable in replicates that agree in its length, without padding."""
    return variable.take(rows).regular()
