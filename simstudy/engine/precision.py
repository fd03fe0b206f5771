"""`until`: running each scenario only until its Monte Carlo errors are small enough.

A scenario is judged on its first K replicates at fixed counts K, from what is stored. So where it
stops depends on nothing but its replicates' values.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.engine.prepare import Prepared
from simstudy.measures.apply import Measured, apply_measure, sample_of
from simstudy.measures.cells import Cells
from simstudy.measures.registry import Measure
from simstudy.store.block import Ranges, Work, first_replicates, up_to
from simstudy.store.cells import applicable_measures, cells_for, has_values, outputs_of
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout
from simstudy.store.reader import ReplicateReader, in_chunks

_COUNTS_IN_DECADE = (100, 125, 150, 175, 200, 250, 300, 350, 400, 500, 600, 700, 800)
# Fewer replicates that are all alike, or all without a value, may only have missed a rare event.
_REPLICATES_TO_TRUST_NOTHING = 1000
_VALUES_FOR_SE = 100  # a measure that has no SE from so many will never have one
_VALUES_TO_TRUST_SE = 50  # from the few that `given` or failures leave, it may be small by chance
_MOST_NAMED = 5


@dataclass(frozen=True)
class Stage:
    """The work from one judgement to the next.

    For each scenario, `expected` is the number of replicates that the run is likely to end with,
    and `later` how many of those belong to later stages.
    """

    work: Work
    expected: Ints
    later: Ints

    def costs(self, prepared: Prepared) -> tuple[int, int]:
        """The expected cost of the whole run, and of the later stages."""
        row_costs = np.zeros(len(self.expected), np.int64)
        for span in prepared.spans():
            row_costs[span.scenarios] = span.row_cost
        return int(row_costs @ self.expected), int(row_costs @ self.later)


def stopping_counts(most: int) -> list[int]:
    """The numbers of replicates at which scenarios are judged, at most 25% apart."""
    counts = (count * 10**decade for decade in itertools.count() for count in _COUNTS_IN_DECADE)
    return [*itertools.takewhile(lambda count: count < most, counts), most]


def fill_in_stages(run: StoredRun, whole: Work, fill: Callable[[Stage], None]) -> dict[str, Any]:
    """Have `fill` store what the run needs of the `whole` work, and give `finish` its arguments.

    Without `until`, and in a shard, that is all of it in one stage.
    """
    layout = run.layout
    expected, stops = _counts(whole, layout), np.zeros(len(layout.scenarios), np.int64)
    if not layout.until or run.record.get("shard"):
        fill(Stage(whole, expected, later=stops))
        return {"work": whole}
    stored_before, active = _last_stored(run.open_reader()), expected > 0
    counts, ignored = stopping_counts(layout.replicates), dict[int, list[str]]()
    for count in counts:
        begun = first_replicates(stops)
        stops[active] = count
        work = {method: ranges.without(begun) for method, ranges in up_to(whole, stops).items()}
        fill(Stage(work, expected, expected - stops))
        judgement = _Judgement(run.open_reader(most=count), active, count)
        ignored |= {s: judgement.ignored.get(s, []) for s in np.flatnonzero(active).tolist()}
        # Stored replicates are never dropped, even if a failure since mended had called for them.
        active &= _with_null_scenarios(layout, active & (judgement.short | (stored_before > count)))
        if not active.any():
            break
        needed = np.clip(count * judgement.excess**2, count + 1, layout.replicates)
        expected = np.where(active, np.take(counts, np.searchsorted(counts, needed)), stops)
    notes = list(_notes(layout, judgement.short, ignored))
    return {"work": up_to(whole, stops), "stops": stops.tolist(), "until_notes": notes}


@np.errstate(all="ignore")
def cautious_se(measure: Measure, measured: Measured, cells: Cells) -> Floats:
    """The SE that is held against a goal. It is infinite where it cannot yet be believed.

    For a proportion it is at least that of Agresti and Coull (1998), with two more successes and
    two more failures. Otherwise a rare event that has not yet happened would look certain.
    """
    value, se = measured.value, measured.mcse
    counted = measure.counts_failures and cells.on_failure == "count"
    trials = sample_of(measure, cells).used[:, 0] if counted else measured.used
    rate = (value * trials + 2) / (trials + 4)
    adjusted = np.maximum(se, np.sqrt(rate * (1 - rate) / (trials + 4)))
    if measure.is_proportion:
        return np.asarray(adjusted)
    # A mean of zeros and ones is a proportion too, and its variance gives it away.
    is_binary = np.isclose(se**2 * (trials - 1), value * (1 - value), rtol=1e-9, atol=0)
    count = cells.failed.shape[1]
    too_soon = (se == 0) & (count < _REPLICATES_TO_TRUST_NOTHING)
    too_soon |= measured.used < min(_VALUES_TO_TRUST_SE, count // 2)
    return np.where(too_soon, np.inf, np.where(is_binary, adjusted, se))


class _Judgement:
    """How precise the active scenarios are after `count` replicates.

    Which cells exist is told from those replicates alone, since a resumed run may hold more.

    Attributes
    ----------
    short
        The scenarios that need more replicates.
    excess
        Each scenario's largest finite ratio of an SE to its goal.
    ignored
        For some scenarios, the cells that can have no SE, in words.
    """

    def __init__(self, reader: ReplicateReader, active: Bools, count: int) -> None:
        layout = reader.layout
        self._reader, self._count = reader, count
        self._goals = {layout.measure(text).name: goal for text, goal in layout.until.items()}
        self._has_se = np.zeros(len(active), bool)
        self.short = np.zeros(len(active), bool)
        self.excess = np.zeros(len(active))
        self.ignored: dict[int, list[str]] = {}
        measures = list(map(layout.measure, layout.until))
        never_worked = {method: active & applies for method, applies in layout.applies.items()}
        for method, target in outputs_of(reader):
            own = np.flatnonzero(active & layout.applies[method])
            applicable = applicable_measures(reader, method, target, measures)
            for scenarios in in_chunks(own, count):
                never_worked[method][scenarios] &= self._judge(
                    method, target, scenarios, applicable
                )
        for method, flags in never_worked.items():
            self._await_values(np.flatnonzero(flags), f"{method}, which always failed")
        self.short |= active & ~self._has_se  # nothing there says when to stop

    def _judge(self, method: str, target: str, scenarios: Ints, measures: list[Measure]) -> Bools:
        """Judge one method's and target's cells, and tell in which every replicate failed."""
        stored = cells_for(self._reader, method, target, scenarios, measures, self._count)
        cells = stored.with_shared_truth()
        for measure in measures:
            measured = apply_measure(measure, cells)
            ratio = cautious_se(measure, measured, cells) / self._goals[measure.name]
            has_se = np.isfinite(measured.mcse)
            self._has_se[scenarios] |= has_se
            self.short[scenarios] |= has_se & (ratio > 1)
            self.excess[scenarios] = np.fmax(self.excess[scenarios], np.nan_to_num(ratio, posinf=0))
            lacks_se = ~has_se & ((measured.used > 0) | has_values(cells, measure))
            name = f"{measure.name} of {' '.join(filter(None, [method, target]))}"
            self._ignore(scenarios[lacks_se & (measured.used >= _VALUES_FOR_SE)], name)
            self._await_values(scenarios[lacks_se & (measured.used < _VALUES_FOR_SE)], name)
        return np.asarray(cells.failed.all(axis=1))

    def _await_values(self, scenarios: Ints, name: str) -> None:
        """Cells with too few values for an SE go on for a while, and are then given up."""
        if self._count < _REPLICATES_TO_TRUST_NOTHING:
            self.short[scenarios] = True
        else:
            self._ignore(scenarios, name)

    def _ignore(self, scenarios: Ints, name: str) -> None:
        for scenario in scenarios.tolist():
            self.ignored.setdefault(scenario, []).append(name)


def _counts(work: Work, layout: Layout) -> Ints:
    """How many replicates of each scenario some method needs."""
    ranges = Ranges.chained(list(work.values())).union()
    return np.bincount(ranges.scenarios, ranges.counts, len(layout.scenarios)).astype(np.int64)


def _last_stored(reader: ReplicateReader) -> Ints:
    """For each scenario, the count that takes in every stored replicate."""
    return np.asarray(np.max([reader.widths(method) for method in reader.layout.methods], axis=0))


def _with_null_scenarios(layout: Layout, flags: Bools) -> Bools:
    """A critical value is a part of an adjusted power's error, so its scenario must go on too."""
    for measure in (m for m in map(layout.measure, layout.until) if m.null):
        nulls = layout.null_scenarios(measure)[flags]
        flags[nulls[nulls >= 0]] = True
    return flags


def _notes(layout: Layout, short: Bools, ignored: dict[int, list[str]]) -> Iterator[str]:
    if short.any():
        place = _places(layout, np.flatnonzero(short).tolist())
        yield (
            f"`until` was not met within {layout.replicates:,} replicates{place}. "
            "Raise `replicates` to go on."
        )
    by_cell: dict[str, list[int]] = {}
    for scenario, names in ignored.items():
        for name in names:
            by_cell.setdefault(name, []).append(scenario)
    for name, scenarios in itertools.islice(by_cell.items(), _MOST_NAMED):
        yield f"`until` ignored {name}: it has no SE{_places(layout, scenarios)}."
    if len(by_cell) > _MOST_NAMED:
        yield f"`until` ignored {len(by_cell) - _MOST_NAMED:,} more whose `mcse` is missing."


def _places(layout: Layout, scenarios: list[int]) -> str:
    if not (first := layout.scenarios.describe(scenarios[0])):
        return ""
    several = f" in {len(scenarios):,} scenarios, as" if len(scenarios) > 1 else ""
    return f"{several} at {first}"
