"""Two runs, or two methods of one run, cell by cell with Monte Carlo error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from simstudy.commands.common.cell_table import factors_of, joined_table, output_name
from simstudy.commands.compare.changes import Change, changes_between
from simstudy.commands.compare.difference import Difference, difference_of
from simstudy.commands.compare.pairing import Pairing, constants_of, pair_scenarios
from simstudy.commands.compare.replicates import differing_replicates
from simstudy.core.arrays import Bools, Ints
from simstudy.core.errors import InputError, unknown
from simstudy.measures.evidence import LEVEL, holm
from simstudy.measures.registry import Measure, parse_measure
from simstudy.render.summary.failures import failure_rules
from simstudy.render.tables.printing import displays_text, terminal_width
from simstudy.store.arrow import from_numpy, texts_at
from simstudy.store.cells import applicable_measures, chosen_measures, outputs_of
from simstudy.store.folder import StoredRun
from simstudy.store.terms import Replicates, StoredOutput

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LEVELS_NAMED = 3


@dataclass(frozen=True)
class ComparisonDetails:
    """What differs in the study, code and environment, and sentences on what only one side has."""

    changes: list[Change]
    one_sided: list[str]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class Comparison:
    """B against A.

    Attributes
    ----------
    names
        What A and B are: two runs, or two methods.
    cells
        A row for each shared cell, changed ones first and then by their size in SEs: `factors`,
        `method`, `target`, `measure`, `a`, `b`, `difference`, `mcse`, `p_value` (not adjusted),
        `paired`, `changed` (adjusted at 1% overall), and `differing`: how many replicates
        differ, where the sides share their random numbers.
    changed
        How many cells changed, with a 1% chance of any false alarm.
    """

    names: tuple[str, str]
    factors: tuple[str, ...]
    cells: pa.Table
    changed: int
    details: ComparisonDetails

    @property
    def differing(self) -> int:
        """How many cells have replicates that differ on the same random numbers."""
        return int(np.count_nonzero(self.cells["differing"].to_pylist()))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The cells as a DataFrame."""
        frame: pd.DataFrame = self.cells.to_pandas()
        return frame

    def plot(self) -> "Figure":
        """Each cell's difference with its Monte Carlo limits."""
        from simstudy.commands.compare.plot import comparison_figure

        return comparison_figure(self)

    def __repr__(self) -> str:
        from simstudy.commands.compare import text

        shown = text.comparison_displays(self, text.SCREEN_ROWS, terminal_width())
        return displays_text(shown, text.comparison_remarks(self))


@dataclass(frozen=True, eq=False)
class _Rows:
    labels: tuple[str, str, str]  # method, target and measure
    pairs: Ints
    found: Difference
    differing: Ints


def compare_runs(
    a: StoredRun,
    b: StoredRun,
    measures: Sequence[str] | None = None,
    kept: tuple[Bools, Bools] | None = None,
) -> Comparison:
    """Compare the cells that two runs share, by default on the measures of either.

    `kept` marks the scenarios of each that count.
    """
    changes = changes_between(a, b)
    constants = constants_of(a.layout, a.config), constants_of(b.layout, b.config)
    pairing = pair_scenarios((a.layout, b.layout), constants)
    in_a, in_b = kept or (np.ones(len(run.layout.scenarios), bool) for run in (a, b))
    both = in_a[pairing.a] & in_b[pairing.b]
    pairing = replace(pairing, a=pairing.a[both], b=pairing.b[both])
    first, second = _outputs(a), _outputs(b)
    couples = [(output, second[key]) for key, output in first.items() if key in second]
    one_sided = [
        *_lone_outputs("A", first, second),
        *_lone_outputs("B", second, first),
        *_lone_scenarios("A", a, in_a, pairing.a),
        *_lone_scenarios("B", b, in_b, pairing.b),
    ]
    return _compare((a, b), (a.title, b.title), couples, pairing, measures, changes, one_sided)


def compare_methods(
    run: StoredRun, a: str, b: str, measures: Sequence[str] | None = None
) -> Comparison:
    """Compare two methods on the same data. A method without targets meets each of the other's."""
    for method in (a, b):
        if method not in run.layout.methods:
            raise InputError(unknown("method", method, run.layout.methods))
    first, second = ([o for o in _outputs(run).values() if o.method == m] for m in (a, b))
    couples = [
        (x, y) for x in first for y in second if x.target == y.target or not (x.target and y.target)
    ]
    coupled = {output for couple in couples for output in couple}
    one_sided = [
        f"Only {o.method} has the target {o.target}." for o in first + second if o not in coupled
    ]
    every = np.arange(len(run.layout.scenarios))
    return _compare((run, run), (a, b), couples, Pairing(every, every, []), measures, [], one_sided)


def _compare(
    runs: tuple[StoredRun, StoredRun],
    names: tuple[str, str],
    couples: Sequence[tuple[StoredOutput, StoredOutput]],
    pairing: Pairing,
    named: Sequence[str] | None,
    changes: list[Change],
    one_sided: list[str],
) -> Comparison:
    measures = _measures_of(runs, named)
    found: list[_Rows] = []
    for a, b in couples:
        wanted = dict(measures)
        if not named and (a.has_failures or b.has_failures):
            wanted["failure"] = parse_measure("failure")
        shared = _shared_measures(a, b, list(wanted.values()), one_sided)
        pairs = _shared_pairs(a, b, pairing, one_sided)
        if shared:
            found += _differences(a, b, pairing, pairs, shared, _same_seed(runs))
    table, changed = _table(runs, pairing, found)
    notes = [*pairing.notes, *_notes(runs, found)]
    factors = factors_of(table)
    return Comparison(names, factors, table, changed, ComparisonDetails(changes, one_sided, notes))


def _measures_of(runs: Sequence[StoredRun], named: Sequence[str] | None) -> dict[str, Measure]:
    """Those of either run. A name that the runs define differently gives way to both meanings."""
    found = [m for run in runs for m in _known_measures(run, runs, named)]
    unclear = {a.name for a in found for b in found if a.name == b.name and a.text != b.text}
    renamed = (replace(m, name=m.definition) if m.name in unclear else m for m in found)
    return {measure.name: measure for measure in renamed}


def _known_measures(
    run: StoredRun, runs: Sequence[StoredRun], named: Sequence[str] | None
) -> list[Measure]:
    """A run's measures, or those `named`, less any whose name only the other run knows."""
    if not named:
        return chosen_measures(run.reader)
    foreign = {n for other in runs for n in other.layout.measure_names} - {
        *run.layout.measure_names
    }
    return [run.layout.measure(text) for text in named if text not in foreign]


def _same_seed(runs: tuple[StoredRun, StoredRun]) -> bool:
    return bool(runs[0].config.get("seed", 0) == runs[1].config.get("seed", 0))


def _outputs(run: StoredRun) -> dict[tuple[str, str], StoredOutput]:
    return {key: StoredOutput(run.reader, *key) for key in outputs_of(run.reader)}


def _label(output: StoredOutput) -> str:
    return output_name(output.method, output.target)


def _lone_outputs(
    side: str, own: dict[tuple[str, str], StoredOutput], other: dict[tuple[str, str], StoredOutput]
) -> Iterator[str]:
    if lone := [_label(output) for key, output in own.items() if key not in other]:
        yield f"Only {side} has the method{'s' * (len(lone) > 1)} {', '.join(lone)}."


def _lone_scenarios(side: str, run: StoredRun, kept: Bools, matched: Ints) -> Iterator[str]:
    scenarios = run.layout.scenarios
    if len(lone := np.setdiff1d(np.flatnonzero(kept), matched)):
        listed = "; ".join(map(scenarios.describe, lone[:_LEVELS_NAMED]))
        more = f"; and {len(lone) - _LEVELS_NAMED:,} more" if len(lone) > _LEVELS_NAMED else ""
        yield f"Only {side} has the scenario{'s' * (len(lone) > 1)} {listed}{more}."


def _shared_measures(
    a: StoredOutput, b: StoredOutput, measures: Sequence[Measure], one_sided: list[str]
) -> list[Measure]:
    first, second = (applicable_measures(o.reader, o.method, o.target, measures) for o in (a, b))
    for side, output, own, other in (("A", a, first, second), ("B", b, second, first)):
        if lone := [measure.name for measure in own if measure not in other]:
            one_sided.append(f"Only {side} gives {', '.join(lone)} for {_label(output)}.")
    return [measure for measure in first if measure in second]


def _shared_pairs(a: StoredOutput, b: StoredOutput, pairing: Pairing, one_sided: list[str]) -> Ints:
    in_a, in_b = np.isin(pairing.a, a.scenarios), np.isin(pairing.b, b.scenarios)
    for side, output, lone in (("A", a, in_a & ~in_b), ("B", b, in_b & ~in_a)):
        if lone.any():
            where = f"{lone.sum():,} of the shared scenarios"
            one_sided.append(f"Only {side} has results for {_label(output)} in {where}.")
    return np.flatnonzero(in_a & in_b)


def _differences(
    a: StoredOutput,
    b: StoredOutput,
    pairing: Pairing,
    pairs: Ints,
    measures: Sequence[Measure],
    same_seed: bool,
) -> Iterator[_Rows]:
    method = a.method if a.method == b.method else f"{b.method} - {a.method}"
    for chunk in a.chunks(pairing.a[pairs], int(b.widths.max())):
        own = np.sort(pairs[chunk])
        sides = Replicates(a, pairing.a[own], measures), Replicates(b, pairing.b[own], measures)
        for measure in measures:
            labels = method, a.target or b.target, measure.name
            found, differing = difference_of(measure, *sides), np.zeros(len(own), np.int64)
            if same_seed:
                differing = differing_replicates(measure, *sides, found.paired)
            yield _Rows(labels, own, found, differing)


@np.errstate(all="ignore")
def _table(
    runs: tuple[StoredRun, StoredRun], pairing: Pairing, found: Sequence[_Rows]
) -> tuple[pa.Table, int]:
    numbers = {
        name: np.concatenate([np.zeros(0, bool), *(rows.found[place] for rows in found)])
        for place, name in enumerate(Difference._fields)
    }
    numbers["changed"] = changed = holm(numbers["p_value"].astype(np.float64), LEVEL)
    numbers["differing"] = np.concatenate([np.zeros(0, np.int64), *(r.differing for r in found)])
    size = np.nan_to_num(abs(numbers["difference"] * 1.0))
    pairs = np.concatenate([np.zeros(0, np.int64), *(rows.pairs for rows in found)])
    order = np.lexsort((pairs, -size, -np.nan_to_num(size / numbers["mcse"]), ~changed))
    columns = runs[0].layout.factor_columns(pairing.a[pairs[order]])
    columns |= runs[1].layout.factor_columns(pairing.b[pairs[order]])
    source = np.arange(len(found)).repeat([len(rows.pairs) for rows in found])[order]
    own = {}
    for place, name in enumerate(("method", "target", "measure")):
        own[name] = texts_at([rows.labels[place] for rows in found], source).cast(pa.string())
    own |= {name: from_numpy(values[order]) for name, values in numbers.items()}
    return joined_table(columns, own), int(changed.sum())


def _notes(runs: tuple[StoredRun, StoredRun], found: Sequence[_Rows]) -> Iterator[str]:
    for side, run in zip("AB", runs, strict=True):
        if not run.complete and (side == "A" or run is not runs[0]):
            yield f"{side} is a partial run: only the replicates that it reached count."
    rules = [list(failure_rules(run)) for run in runs]
    if rules[0] == rules[1]:
        yield from rules[0]
    else:
        yield from (
            f"{side}: {rule}" for side, own in zip("AB", rules, strict=True) for rule in own
        )
    if not found:
        yield "No cell is shared, so nothing was compared."
    if runs[0] is runs[1] or not found:
        return
    paired = sum(np.count_nonzero(rows.found.paired | (rows.differing > 0)) for rows in found)
    if paired and _same_seed(runs):
        cells = sum(len(rows.pairs) for rows in found)
        yield (
            f"The runs share their random numbers, visibly in {paired:,} of {cells:,} cells, "
            "and are compared replicate by replicate."
        )
    elif any((rows.found.mcse > 0).any() for rows in found):
        yield "The runs show no shared random numbers, so the errors of both count in full."
    if (own := runs[0].replicates_in_words) != (other := runs[1].replicates_in_words):
        yield (
            f"A has {own} and B has {other.rpartition(' ')[0]}. Each value uses all of its own, "
            "and `changed` also looks at the replicates that both have."
        )
