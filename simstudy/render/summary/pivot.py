"""The long summary laid out as papers do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.render.summary.failures import counted_as_misses, failed_units, rate_in_brackets
from simstudy.render.summary.results import COVERAGES, Results, is_exact
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import plain_number, with_error
from simstudy.render.tables.terminal import terminal_text
from simstudy.render.thinning import by_interest, spaced
from simstudy.store.arrow import level_label

_MOST_ACROSS = 12  # more methods and targets than this go down the page
_EXACT_DIGITS = 7


@dataclass(frozen=True, eq=False)
class Pivot:
    """Some `rows` of the results. `stacked` puts methods down the page and measures across."""

    results: Results
    rows: Ints
    stacked: bool
    exact: bool

    @classmethod
    def of(cls, results: Results) -> Self:
        outputs = len(results.outputs)
        stacked = (
            outputs > _MOST_ACROSS
            or (outputs == 1 and len(results.measures) > 1)
            or len(np.unique(results.scenario)) == 1
        )
        return cls(results, np.arange(len(results.table)), stacked, is_exact(results.run))

    def distinct(self, axis: str) -> Ints:
        """The positions that are shown along `scenario`, `output` or `measure`."""
        return np.flatnonzero(np.bincount(getattr(self.results, axis)[self.rows]))

    def only(self, axis: str, kept: Sequence[int] | Ints) -> Self:
        return replace(self, rows=self.rows[np.isin(getattr(self.results, axis)[self.rows], kept)])

    def thinned(self, most: int) -> Self:
        """At most so many scenarios, evenly spread, with the first and the last."""
        scenarios = self.distinct("scenario")
        return self.only("scenario", scenarios[spaced(len(scenarios), most)])

    def within(self, cells: int) -> Self:
        """Every measure, for as many scenarios as fit in about so many cells."""
        if not len(self.rows):
            return self
        measures = len(self.distinct("measure"))
        outputs = self.distinct("output")[: max(cells // measures, 1)]
        return self.only("output", outputs).thinned(max(cells // (measures * len(outputs)), 1))

    def fitted(self, lines: int, width: int) -> Self:
        """As much as fits on a screen: scenarios first, then as many measures as there is room."""
        if not len(self.rows):
            return self
        whole = self.thinned(lines)
        whole = whole.only("output", whole.distinct("output")[:lines])
        first, *others = whole._measures_by_rank()
        while (height := whole.only("measure", [first])._height(width)) > lines:
            scenarios, outputs = len(whole.distinct("scenario")), whole.distinct("output")
            if scenarios > 1:
                whole = self.only("output", outputs).thinned(max(scenarios * lines // height, 1))
            elif len(outputs) > 1:
                whole = whole.only("output", outputs[:-1])
            else:
                break
        kept = [first]
        for other in others[:lines]:
            if whole.only("measure", [*kept, other])._height(width) > lines:
                break
            kept.append(other)
        return whole.only("measure", kept)

    def displays(self) -> Iterator[Display]:
        if not self.stacked:
            for measure in self.distinct("measure"):
                yield self.only("measure", [measure])._display()
        elif len(self.rows):
            yield self._display()

    def _measures_by_rank(self) -> list[int]:
        names, shown = self.results.measures, self.distinct("measure").tolist()
        ranked = names if self.results.run.layout.measures else by_interest(names)
        return sorted(shown, key=lambda measure: ranked.index(names[measure]))

    def _height(self, width: int) -> int:
        return sum(terminal_text(d, width).count("\n") + 2 for d in self.displays())

    def _display(self) -> Display:
        results, rows = self.results, self.rows
        down = results.scenario[rows] * len(results.outputs) + self.stacked * results.output[rows]
        across = (results.measure if self.stacked else results.output)[rows]
        _, first, row_of = np.unique(down, return_index=True, return_inverse=True)
        places, column_of = np.unique(across, return_inverse=True)
        grid = np.full((len(places), len(first)), "", object)
        grid[column_of, row_of] = self._cells()
        keys, constants = self._keys(rows[first])
        values = dict(zip(map(self._heading, places), grid.tolist(), strict=True))
        if results.run.layout.stops:
            keys["replicates"] = results.run.layout.planned[results.scenario[rows[first]]].tolist()
        elif not results.run.complete:
            fewest = np.full(len(first), np.iinfo(np.int64).max)
            np.minimum.at(fewest, row_of, self._replicates_done())
            keys["replicates done"] = fewest.tolist()
        return Display(keys | values, self._title(constants), len(keys), list(self._footnotes()))

    def _replicates_done(self) -> Ints:
        results = self.results
        counts = np.array([results.run.reader.counts(method) for method, _ in results.outputs])
        return np.asarray(counts[results.output[self.rows], results.scenario[self.rows]])

    def _heading(self, place: int) -> tuple[str, str]:
        if self.stacked:
            return "", self.results.measures[place]
        method, target = self.results.outputs[place]
        return (method, target) if target else ("", method)

    def _keys(self, rows: Ints) -> tuple[dict[Any, Any], list[str]]:
        """The columns that tell rows apart, and the words for what all have in common."""
        results, columns = self.results, {}
        scenarios = results.run.layout.scenarios
        for factor, codes in zip(
            scenarios.factors, scenarios.codes[results.scenario[rows]].T.tolist(), strict=True
        ):
            labels = {code: level_label(factor.levels[code]) for code in set(codes)}
            columns[factor.name] = [labels[code] for code in codes]
        if self.stacked:
            outputs = [results.outputs[output] for output in results.output[rows].tolist()]
            columns["method"] = [method for method, _ in outputs]
            columns["target"] = [target for _, target in outputs]
        keys = {name: texts for name, texts in columns.items() if len(set(texts)) > 1}
        if not keys and self.stacked:
            keys = {"method": columns["method"]}
        return keys, [f"{n} = {t[0]}" for n, t in columns.items() if n not in keys and t[0]]

    def _title(self, constants: Sequence[str]) -> str:
        results = self.results
        subject = (
            results.run.name if self.stacked else results.measures[self.distinct("measure")[0]]
        )
        title = f"{subject} ({'exact' if self.exact else 'Monte Carlo SE'})"
        title += f" for {', '.join(constants)}" * bool(constants)
        return title + ", from a partial run" * (not results.run.complete)

    def _numbers(self, column: str) -> Any:
        return self.results.numbers(column, self.rows)

    def _off(self) -> Bools:
        return self.results.off_nominal(self.rows)

    def _cells(self) -> list[str]:
        shares = [measure.is_proportion for measure in self.results.definitions]
        is_share = np.array(shares)[self.results.measure[self.rows]]
        used, failed = self._numbers("used"), self._numbers("failed")
        misses = failed * counted_as_misses(self.results, self.rows)
        marks = np.array(["", "*", "†", "*†"])[self._off() + 2 * (failed > misses)]
        arrays = [self._numbers("value"), self._numbers("mcse"), used, misses, is_share, marks]
        rows = zip(*(array.tolist() for array in arrays), strict=True)
        return [
            self._cell(value, mcse, used + misses, share) + rate_in_brackets(used, misses) + mark
            for value, mcse, used, misses, share, mark in rows
        ]

    def _cell(self, value: float, mcse: float, used: int, is_share: bool) -> str:
        if self.exact:
            return plain_number(value, _EXACT_DIGITS)
        if is_share and mcse == 0:  # none or all of the replicates, known to about 1 / used
            return f"{value:.{len(str(used - 1))}f} (0)"
        return with_error(value, mcse)

    def _footnotes(self) -> Iterator[str]:
        results, off = self.results, self.rows[self._off()]
        beyond = "" if self.exact else " by more than Monte Carlo error (95% limits)"
        marked = results.kinds(off)
        for noun, unsafe, rows in (
            ("Coverage", "is below", off[np.isin(marked, COVERAGES)]),
            ("Size", "is above", off[marked == "rejection"]),
        ):
            if len(levels := np.unique(results.nominal[rows])):
                level = plain_number(levels[0]) if len(levels) == 1 else "its nominal level"
                holds = results.null or "the truth is 0, or the value that a test names"
                null = f" The null is taken to hold where {holds}."
                verb = unsafe if self.exact else "differs from"
                yield f"* {noun} {verb} {level}{beyond}.{null * (noun == 'Size')}"
        as_misses = counted_as_misses(results, self.rows)
        if (failed := self._numbers("failed") * ~as_misses).any():
            worst = failed.argmax()
            total = failed[worst] + self._numbers("used")[worst]
            yield f"† {failed_units(results.run, False)}: up to {failed[worst]:,} of {total:,}."
        if as_misses.any():
            yield f"The failure rate is in square brackets. {failed_units(results.run, True)}."
