"""A measure of some cells of a run, with each replicate's part in its error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.measures.adjusted import AdjustedPower
from simstudy.measures.apply import estimate_of
from simstudy.measures.cells import Cells
from simstudy.measures.estimate import Estimate
from simstudy.measures.evidence import Figure
from simstudy.measures.measure import Measure
from simstudy.measures.moments import Ratio, Smooth
from simstudy.measures.sample import Sample
from simstudy.store.cells import cells_for
from simstudy.store.reader import ReplicateReader

_VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class StoredOutput:
    """One method and target of a run."""

    reader: ReplicateReader
    method: str
    target: str

    @cached_property
    def scenarios(self) -> Ints:
        """Those with results, in the order in which they are stored."""
        return np.concatenate(list(self.reader.chunks(self.method, self.target)))

    @property
    def widths(self) -> Ints:
        return self.reader.widths(self.method)

    @cached_property
    def has_failures(self) -> bool:
        return any(group.failed for group in self.reader.groups[self.method][self.target])

    def chunks(self, scenarios: Ints, least_width: int = 1) -> list[Ints]:
        """Positions in `scenarios`, in groups that fit in memory and lie in few parts."""
        place = np.zeros(len(self.widths), np.int64)
        place[self.scenarios] = np.arange(len(self.scenarios))
        order = np.argsort(place[scenarios], kind="stable")
        step = max(1, _VALUES_AT_ONCE // max(least_width, int(self.widths.max())))
        return [order[start : start + step] for start in range(0, len(order), step)]


@dataclass(frozen=True, eq=False)
class InfluenceTerms:
    """An estimate of many cells, in the forms that tests need."""

    sample: Sample
    estimate: Estimate

    @property
    def value(self) -> Floats:
        return self.estimate.value[:, 0]

    @property
    def height(self) -> Floats:
        """How far a spread or a ratio lies above its least value. For other measures, 0."""
        least = self.estimate.least if isinstance(self.estimate, Smooth) else -np.inf
        return np.nan_to_num(self.value - least, posinf=0.0)

    @property
    def resolution(self) -> Floats | float:
        """How far a value can be off without any chance: a size is adjusted to whole replicates."""
        return 1 / self.count if isinstance(self.estimate, AdjustedPower) else 0.0

    @property
    def usable(self) -> Bools:
        return ~self.sample.left_out

    @property
    def count(self) -> Floats:
        used = self.sample.used[:, 0]
        return np.full(len(used), np.inf) if self.sample.exact else used

    @cached_property
    def parts(self) -> Floats:
        """Terms whose squares sum to the squared SE. An exact run has one column of zeros."""
        if self.sample.exact:
            return np.zeros((len(self.value), 1))
        terms, used = self.estimate.influence(), self.sample.used
        terms *= np.where(used > 1, 1 / np.sqrt(used * (used - 1.0)), np.nan)
        return terms

    def figure(self) -> Figure:
        if self.sample.exact:
            return self._exact_figure()
        se, root = np.sqrt(row_dots(self.parts, self.parts)), np.sqrt(self.count)
        skewness, df = root * skewness_of(self.parts, se), df_of(self.parts, se, self.count)
        return Figure(self.value, self.count, se * root, skewness, np.fmin(df, self.df_of_sides()))

    def df_of_sides(self) -> Floats:
        """A cap on a ratio's: outliers may cancel in one sample, and not in the next."""
        df = self.count - 1
        if isinstance(self.estimate, Ratio):
            for side in self.estimate.sides:
                terms = side.influence()
                df = np.fmin(df, df_of(terms, np.sqrt(row_dots(terms, terms)), self.count))
        return df

    def _exact_figure(self) -> Figure:
        terms = self.estimate.influence()
        spread = np.sqrt(self.sample.average(terms**2)[:, 0])
        skewness = self.sample.average(terms**3)[:, 0] / spread**3
        return Figure(self.value, self.count, spread, skewness, self.count)


def row_dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", first, second))


def skewness_of(parts: Floats, se: Floats) -> Floats:
    """The skewness of a sum, from its parts."""
    return np.asarray(np.nan_to_num(np.einsum("ij,ij,ij->i", parts, parts, parts) / se**3))


def df_of(parts: Floats, se: Floats, count: Floats) -> Floats:
    """Satterthwaite's degrees of freedom of an SE, from the fourth moment of its parts."""
    shares = parts / se[:, np.newaxis]
    shares *= shares
    return np.fmin(count - 1, 2 / np.maximum(row_dots(shares, shares) - 1 / count, 0))


class Replicates:
    """Some scenarios of an output, which may repeat, read for some measures."""

    def __init__(self, output: StoredOutput, scenarios: Ints, measures: Sequence[Measure]) -> None:
        self.output, self.measures = output, measures
        self._distinct, positions = np.unique(scenarios, return_inverse=True)
        in_order = np.array_equal(self._distinct, scenarios)
        self._rows = slice(None) if in_order else positions
        self.width = int(output.widths[scenarios].max())
        self.present = output.reader.present(output.method, self._distinct, self.width)[self._rows]

    def terms(self, measure: Measure, only: Bools | None = None) -> InfluenceTerms:
        """A measure of the computed replicates, or of `only` some among the first."""
        wanted = self.present if only is None else only
        width = wanted.shape[1]
        cells = self.cells(measure, width)
        if not wanted.all():
            cells = replace(cells, excluded=~wanted)
        sample, estimate = estimate_of(measure, cells)
        # The estimate has taken what it needs, and the fields of a long cell are worth freeing.
        sample.free_fields()
        return InfluenceTerms(sample, estimate)

    def cells(self, measure: Measure, width: int) -> Cells:
        """What a measure reads, in the first `width` replicates."""
        # Very long cells are read anew for each measure, so that few fields are held at once.
        held = width == self.width <= _VALUES_AT_ONCE
        return self._cells if held else self._read([measure], width)

    @cached_property
    def _cells(self) -> Cells:
        return self._read(self.measures, self.width)

    def _read(self, measures: Sequence[Measure], width: int) -> Cells:
        reader, method, target = self.output.reader, self.output.method, self.output.target
        return cells_for(reader, method, target, self._distinct, measures, width).part(self._rows)
