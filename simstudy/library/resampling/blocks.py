"""Computing a statistic in many resamples, a block at a time."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.memory import keep_freed_memory
from simstudy.core.values import row_groups
from simstudy.library.inference.t_result import NO_SPREAD

CHUNK_VALUES = 1 << 19  # values of the statistic that are summarised at once
BLOCK_VALUES = 1 << 20  # in one block: they dwarf the interpreter, and fit the last cache
MOST_BLOCK_VALUES = 1 << 22  # if data that the statistic has not needed so far are built
_TEMPORARIES = 6  # numbers that any statistic holds for each resample

Variables: TypeAlias = Mapping[str, Batch]


@dataclass(frozen=True, eq=False)
class ResampleBlock:
    """The resamples from `first` (counted from 0) of each of some replicates.

    Attributes
    ----------
    oversized
        Whether there are too many for their data to be built.
    """

    rows: Ints
    first: int
    count: int
    oversized: bool = False

    @property
    def size(self) -> int:
        return len(self.rows) * self.count

    @cached_property
    def origin(self) -> Ints:
        """The replicate of each resample."""
        origin = np.empty((len(self.rows), self.count), np.int64)
        origin[:] = self.rows[:, np.newaxis]  # `repeat` is slower, and holds the GIL
        return origin.ravel()

    def numbers(self) -> Ints:
        """The number of each resample, from 1."""
        return np.tile(np.arange(self.first + 1, self.first + 1 + self.count), len(self.rows))

    def require_room(self) -> None:
        if self.oversized:
            raise _NoRoom(self)


class _NoRoom(Exception):
    """Asks for the resamples of a block to be taken again in smaller ones."""


@dataclass(frozen=True)
class Scheme:
    """A way to resample. The replicates of one block must agree in the lengths of their data.

    Attributes
    ----------
    grain
        Blocks start at multiples of this, since so many resamples share a stream.
    virtual
        How many values of a resample are only built after a call of `ResampleBlock.require_room`.
    """

    resample: Callable[[ResampleBlock], Variables]
    grain: int = 1
    virtual: int = 0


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

    evaluate: Callable[[Variables, ResampleBlock], Evaluation]
    rows: int
    targets: int
    width: int
    stop: threading.Event | None = None


class Collector:
    """Gathers a statistic over resamples, in blocks that suit the memory that it takes.

    Attributes
    ----------
    first_faults
        The first error and the first warning among each replicate's resamples.
    """

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = statistic
        self.first_faults = Faults(statistic.rows)
        self._footprint = 0
        keep_freed_memory()

    def collect(self, scheme: Scheme, wanted: ResampleBlock, *fields: str) -> Floats:
        """Values by field, target, replicate and resample. Those that failed are `nan`."""
        values = np.empty((len(fields), self.statistic.targets, wanted.size))
        done = 0
        while done < wanted.size:
            block = self._next_block(wanted, done, scheme)
            try:
                self._fill(values[:, :, done : done + block.size], scheme, block, fields)
                done += block.size
            except _NoRoom as refusal:
                if refusal.args[0] is not block:  # that of an enclosing call
                    raise
                self._footprint = self.statistic.width + _TEMPORARIES
        return values.reshape(len(fields), -1, len(wanted.rows), wanted.count)

    def _next_block(self, wanted: ResampleBlock, done: int, scheme: Scheme) -> ResampleBlock:
        width, grain = self.statistic.width + _TEMPORARIES, scheme.grain
        most = MOST_BLOCK_VALUES // max(width - scheme.virtual, _TEMPORARIES)
        room = max(1, min(BLOCK_VALUES // (self._footprint or width), most))
        row, start = divmod(done, wanted.count)
        if start == 0 and room >= wanted.count:
            rows, count = wanted.rows[row : row + room // wanted.count], wanted.count
        else:
            rows = wanted.rows[row : row + 1]
            count = min(max(grain, room - room % grain), wanted.count - start)
        oversized = len(rows) * count > max(grain, MOST_BLOCK_VALUES // width)
        return ResampleBlock(rows, wanted.first + start, count, oversized)

    def _fill(
        self, values: Floats, scheme: Scheme, block: ResampleBlock, fields: Sequence[str]
    ) -> None:
        if self.statistic.stop is not None and self.statistic.stop.is_set():
            raise KeyboardInterrupt
        evaluation = self.statistic.evaluate(scheme.resample(block), block)
        for place, field in enumerate(fields):
            for target, numbers in enumerate(evaluation.read(field)):
                values[place, target] = numbers
        if evaluation.faults:
            values[:, :, _without_value(evaluation.faults)] = np.nan
            found = Faults(self.first_faults.rows)
            found.absorb_part(evaluation.faults, block.origin)
            if found.warnings is not None and self.first_faults.warnings is not None:
                found.warnings[self.first_faults.warnings.astype(bool)] = None
            self.first_faults.absorb(found)
        self._footprint = max(self._footprint, evaluation.footprint() + _TEMPORARIES)


def _without_value(faults: Faults) -> Bools:
    """The failed resamples, less those whose statistic is merely infinite."""
    failed = faults.failed
    if faults.errors is not None:
        failed[failed] = [not error.endswith(NO_SPREAD) for error in faults.errors[failed]]
    return failed


def groups_alike(rows: Ints, keys: Sequence[Ints]) -> Iterator[Ints]:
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


def unpadded_rows(variable: Batch, rows: Ints) -> Batch:
    """A variable in replicates that agree in its length, without padding."""
    if type(variable) is Batch and variable.rows > 1 and variable.lengths is None:
        return variable.like(variable.data[as_slice(rows)])
    return variable.take(rows).regular()


def as_slice(rows: Ints) -> Ints | slice:
    """Consecutive rows as a slice, which indexes without a copy."""
    return slice(rows[0], rows[-1] + 1) if (rows[1:] - rows[:-1] == 1).all() else rows
