"""A run's measures, as the performance pictures need them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError
from simstudy.measures.goals import lacking
from simstudy.measures.registry import Measure
from simstudy.render.plots.grid import MEASURE, METHOD, TARGET, Dimension, Grid, output_dimensions
from simstudy.render.plots.kinds import Subset
from simstudy.render.plots.look import current_look
from simstudy.render.plots.scales import Side, log_scale, spans_decades
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import MOST_COLOURS, NOMINAL, Pen, ordered_pens, pen_at, titled
from simstudy.render.summary.failures import counted_as_misses, failed_units
from simstudy.render.summary.options import is_fraction
from simstudy.render.summary.results import Results, common_truth, is_exact, nominal_of
from simstudy.render.tables.numbers import counted
from simstudy.render.thinning import by_interest
from simstudy.render.wording import measure_words
from simstudy.store.layout import Layout

_SCALES_APART = 4  # a ratio of typical values
_CENTRES = ("mean", "median")
_IDEALLY_ZERO = ("bias", "relative_bias", "median_bias", "relative_se_error", "relative_precision")


@dataclass(frozen=True, eq=False)
class Measures:
    """Summary rows. What is not finite is missing here, and `ideal` is missing where none is."""

    subset: Subset
    grid: Grid
    value: Floats
    lower: Floats
    upper: Floats
    ideal: Floats
    failed: Floats
    as_misses: Bools
    definitions: Mapping[str, Measure]
    omitted: Sequence[str] = ()
    other_targets: Sequence[str] = ()

    @classmethod
    def of(cls, subset: Subset, names: Sequence[str] = ()) -> Self:
        """The named measures, computed now if the run has not stored them, or else the run's."""
        layout = subset.run.layout
        asked = {measure.name: measure for measure in map(layout.measure, names)}
        results = Results.of(subset.run)
        if not set(asked.values()) <= set(results.definitions):
            results = Results.of(subset.run, names)
        for name in asked.keys() - results.measures:
            raise InputError(f"--measure: {lacking(asked[name], 'has stored')}")
        if not results.measures:
            raise InputError(" ".join(["no measure has a value.", *results.notes]))
        order = list(asked) or by_interest(results.measures)
        definitions = dict(zip(results.measures, results.definitions, strict=True))
        rank = np.array([order.index(m) if m in order else -1 for m in results.measures])
        measure = Dimension(order, rank[results.measure])
        outputs = output_dimensions(layout.methods, results.outputs, results.output)
        grid = Grid.of(layout.scenarios, results.scenario, **outputs, measure=measure)
        value, lower, upper, used, failed = (
            results.numbers(name, grid.rows)
            for name in ("value", "lower", "upper", "used", "failed")
        )
        ideal = np.full(len(grid), np.nan)
        for code, name in enumerate(order):
            rows = measure.codes == code
            ideal[rows] = ideal_of(definitions[name], layout, results.scenario[rows])
        failures = failed / np.maximum(used + failed, 1), counted_as_misses(results, grid.rows)
        grid = grid.take(subset.scenarios()[results.scenario] & (measure.codes >= 0))
        if not len(grid):
            raise InputError(f"--where: no scenario with {subset.where} has this measure")
        value, lower, upper = (np.where(np.isfinite(v), v, np.nan) for v in (value, lower, upper))
        found = cls(subset, subset.of(grid), value, lower, upper, ideal, *failures, definitions)
        return found._with_truths()

    def _with_truths(self) -> Self:
        """The truth is the ideal of a mean or median, unless it lies too far off to be drawn."""
        ideal = self.ideal.copy()
        centres = [name for name in self.names if self._is_centre(name)]
        for own in self.grid.only(MEASURE, centres).groups([MEASURE, TARGET]) if centres else ():
            truth = common_truth(self.subset.run.readers, own.labels(METHOD), own.label(TARGET))
            low, high = np.fmin.reduce(self.lower[own.rows]), np.fmax.reduce(self.upper[own.rows])
            if 2 * low - high <= truth <= 2 * high - low:
                ideal[own.rows] = truth
        return replace(self, ideal=ideal)

    def _is_centre(self, name: str) -> bool:
        measure = self.definitions[name]
        return measure.kind in _CENTRES and measure.definition == measure.kind

    def names_target(self, cells: Grid) -> bool:
        """Whether the axis of these cells is named for their target: `Median` would say little."""
        is_one = len(cells.present(TARGET)) == 1 and bool(cells.label(TARGET))
        return is_one and self._is_centre(cells.label(MEASURE))

    def axis_title(self, cells: Grid) -> str:
        name = cells.label(MEASURE)
        if self.names_target(cells):
            return f"{cells.describe([TARGET])} ({_in_a_sentence(name)})"
        return measure_title(name)

    @property
    def names(self) -> list[str]:
        return self.grid.labels(MEASURE)

    def first(self, count: int) -> Self:
        """Only the leading measures."""
        names, count = self.names, max(1, count)
        return replace(self, grid=self.grid.only(MEASURE, names[:count]), omitted=names[count:])

    @property
    def targets_apart(self) -> bool:
        """Whether one axis for all targets would flatten those with the smallest values."""
        reach = np.fmax(abs(self.lower), abs(self.upper))
        for own in self.grid.groups([MEASURE]):
            if not is_fraction(self.definitions[own.label(MEASURE)]):
                reaches = (reach[target.rows] for target in own.groups([TARGET]))
                sizes = [np.median(some[some > 0]) for some in reaches if (some > 0).any()]
                if sizes and max(sizes) > _SCALES_APART * min(sizes):
                    return True
        return False

    def on_one_scale(self) -> Self:
        """For a picture with one scale: only the first target, if the others need their own."""
        if not self.targets_apart:
            return self
        first, *others = self.grid.labels(TARGET)
        return replace(self, grid=self.grid.only(TARGET, [first]), other_targets=others)

    def title(self, by: str = "") -> str:
        *leading, last = [measure_title(self.names[0]), *map(_in_a_sentence, self.names[1:])]
        listed = f"{', '.join(leading)} and {last}" if leading else last
        shared = self.grid.constants()
        return f"{listed}{by and ' by '}{by}{shared and f' ({shared})'}"

    def annotate(self, sheet: Sheet, marks: str = "") -> None:
        """Say what the numbers rest on, and what they leave out."""
        run, rows = self.subset.run, self.grid.rows
        if is_exact(run):
            sheet.note("Exact values.")
        else:
            limits = marks and f"{marks} are 95% Monte Carlo limits."
            count = counted(run.layout.replicates, "replicate")
            sheet.note(
                f"{run.replicates_in_words}." if run.complete else f"At most {count}.", limits
            )
        for as_misses in (False, True):
            if len(
                failing := self.grid.take(
                    (self.failed > 0)[rows] & (self.as_misses[rows] == as_misses)
                )
            ):
                worst = failing.take(np.argsort(-self.failed[failing.rows]))
                share = self.failed[worst.rows[0]]
                sheet.note(
                    f"{failed_units(run, as_misses)}: up to {100 * share:.3g}% of a cell "
                    f"({worst.describe([METHOD])})."
                )
        if missing := int(np.isnan(self.value[rows]).sum()):
            sheet.note(f"Not drawn: {counted(missing, 'missing or infinite value')}.")
        if self.omitted:
            sheet.note(f"--measure also shows {', '.join(self.omitted)}.")
        if self.other_targets:
            sheet.note(f"On other scales, --target also shows {', '.join(self.other_targets)}.")

    def scale(self, axes: Axes, side: Side, cells: Grid, scale: str | None) -> None:
        """Make the measure's axis logarithmic if asked, or if its values call for that."""
        values, name = self.value[cells.rows], cells.label(MEASURE)
        plain = self.definitions[name].is_proportion or self.definitions[name].kind in _IDEALLY_ZERO
        plain |= bool((self.lower[cells.rows] < 0).any())  # a value near 0 may be there by chance
        if scale == "log" and not np.nanmin(values, initial=np.inf) > 0:
            raise InputError(f"--scale log: {name} has values of 0 or less")
        if scale == "log" or (scale != "linear" and not plain and spans_decades(values)):
            log_scale(axes, side, values)

    def draw_ideal(self, sheet: Sheet, axes: Axes, side: Side, cells: Grid) -> bool:
        """Rule a line at the nominal level, and tell whether the cells have just one."""
        ideal = self.ideal[cells.rows]
        if np.ptp(ideal) == 0:
            (axes.axvline if side == "x" else axes.axhline)(ideal[0], linewidth=1, **NOMINAL.line)
        if self._is_centre(cells.label(MEASURE)) and np.isfinite(ideal[0]):
            sheet.key("truth", NOMINAL.key())
        elif ideal[0] > 0:
            sheet.key("nominal", NOMINAL.key())
        return not np.ptp(ideal) > 0


def measure_title(name: str) -> str:
    return current_look().labels.of("measures", name, measure_words(name))


def _in_a_sentence(measure: str) -> str:
    title = measure_title(measure)
    is_name = title[:2].isupper() or title != measure_words(measure)
    return title if is_name else title[0].lower() + title[1:]


def pens_for(sheet: Sheet, grid: Grid, name: str, joined: bool = True) -> dict[int, Pen]:
    """A pen for each level of the dimension that colour shows, entered in the legend."""
    grid.at_most(MOST_COLOURS, [name], "colours")
    codes = grid.present(name).tolist()
    pens = [pen_at(code) for code in codes] if name == METHOD else ordered_pens(len(codes))
    if len(codes) > 1:
        sheet.legend_title = "" if name in (METHOD, TARGET) else titled(name)
        for label, pen in zip(grid.shown(name), pens, strict=True):
            sheet.key(label, (pen if joined else replace(pen, dashes="none")).key())
    return dict(zip(codes, pens, strict=True))


def ideal_of(measure: Measure, layout: Layout, scenarios: Ints) -> Floats | float:
    """The nominal level of a measure, or 0 where that is its ideal, or else `nan`."""
    if measure.kind in ("truth_below", "truth_above"):
        return (1 - layout.nominal("confidence", scenarios)) / 2
    return 0.0 if measure.kind in _IDEALLY_ZERO else nominal_of(measure, layout, scenarios)
