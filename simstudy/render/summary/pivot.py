"""The long summary laid out as papers do."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, check_known
from simstudy.core.values import row_groups
from simstudy.render.summary.failures import counted_as_misses, failed_units, rate_in_brackets
from simstudy.render.summary.options import TableOptions, is_fraction
from simstudy.render.summary.results import COVERAGES, Results, is_exact
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import (
    common_decimals,
    exact_decimals,
    fixed,
    plain_number,
    with_error,
)
from simstudy.render.tables.terminal import terminal_text
from simstudy.render.thinning import by_interest, spaced
from simstudy.render.wording import measure_words
from simstudy.store.arrow import level_label
from simstudy.study.model import Factor, shown_as_text
from simstudy.study.presentation import Labels

_MOST_ACROSS, _MOST_ACROSS_PAPER = 12, 6  # more methods and targets than this go down the page
MOST_NAMED_TARGETS = 6
_EXACT_DIGITS = 7
_MOST_LEVEL_DECIMALS = 4
_AS_THEY_ARE = TableOptions()


@dataclass(frozen=True, eq=False)
class Pivot:
    """Some `rows` of the results, with scenarios down the page, and methods and targets across.

    `stacked` puts methods and targets down and measures across, and `targets_down` only targets.
    """

    results: Results
    rows: Ints
    exact: bool
    options: TableOptions
    stacked: bool = False
    targets_down: bool = False

    @classmethod
    def of(cls, results: Results, options: TableOptions = _AS_THEY_ARE) -> Self:
        rows = np.arange(len(results.table))
        return cls(results, rows, is_exact(results.run), options)._arranged()

    def _arranged(self) -> Self:
        outputs = [self.results.outputs[place] for place in self.distinct("output")]
        methods, targets = ({output[side] for output in outputs} for side in (0, 1))
        most = _MOST_ACROSS_PAPER if self.options.for_paper else _MOST_ACROSS
        is_crossed = len(methods) * len(targets) <= 1.5 * len(outputs)  # or most cells are empty
        targets_down = len(outputs) > most and 1 < len(methods) <= _MOST_ACROSS and is_crossed
        stacked = (
            (len(outputs) > _MOST_ACROSS and not targets_down)
            or (len(outputs) == 1 and len(self.distinct("measure")) > 1)
            or len(self.distinct("scenario")) == 1
        )
        return replace(self, stacked=stacked, targets_down=targets_down and not stacked)

    def of_outputs(self, methods: Sequence[str], targets: Sequence[str]) -> Self:
        """Only these methods and targets, where any are named."""
        outputs, kept = self.results.outputs, self
        for side, (noun, wanted) in enumerate({"method": methods, "target": targets}.items()):
            names = [output[side] for output in outputs]
            check_known(noun, wanted, names, noun)
            kept = kept.only("output", np.flatnonzero(np.isin(names, wanted or names)))
        if not len(kept.rows):
            raise InputError("no method here has a value of these measures")
        return kept._arranged()

    @property
    def _labels(self) -> Labels:
        return self.results.run.presentation.labels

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
        measures = self.distinct("measure").tolist()
        if self.stacked or len(measures) == 1:
            yield from [self._display()] if measures else []
            return
        for place, measure in enumerate(measures):
            options = self.options.of_part(place, self._measure_label(measure))
            yield replace(self.only("measure", [measure]), options=options)._display()

    def _measures_by_rank(self) -> list[int]:
        names, shown = self.results.measures, self.distinct("measure").tolist()
        ranked = names if self.results.run.layout.measures else by_interest(names)
        return sorted(shown, key=lambda measure: ranked.index(names[measure]))

    def _height(self, width: int) -> int:
        return sum(terminal_text(d, width).count("\n") + 2 for d in self.displays())

    def _display(self) -> Display:
        results, rows = self.results, self.rows
        down, across = self._places()
        _, first, row_of = np.unique(down, return_index=True, return_inverse=True)
        places, column_of = np.unique(across, return_inverse=True)
        grid = np.full((len(places), len(first)), "", object)
        grid[column_of, row_of] = self._cells()
        keys, constants = self._keys(rows[first])
        values = dict(zip(self._headings(places), grid.tolist(), strict=True))
        if results.run.layout.stops:
            planned = results.run.layout.planned[results.scenario[rows[first]]]
            keys[self._heading("replicates")] = planned.tolist()
        elif not results.run.complete:
            fewest = np.full(len(first), np.iinfo(np.int64).max)
            np.minimum.at(fewest, row_of, self._replicates_done())
            keys["replicates done"] = fewest.tolist()
        title, notes = self._title(constants), [*self._largest_errors(), *self._footnotes()]
        if caption := self.options.caption:
            title, notes = self._labels.within(caption), [self._legend(constants), *notes]
        label, inches = self.options.label, self.options.inches
        in_sections = self.targets_down and len(self._by_target()) > 1 and len(keys) > 1
        return Display(keys | values, title, len(keys), notes, label, inches, in_sections)

    def _places(self) -> tuple[Ints, Ints]:
        """For each cell, numbers that put its row and its column in order."""
        results, rows = self.results, self.rows
        scenario, output = results.scenario[rows], results.output[rows]
        if self.stacked:
            return scenario * len(results.outputs) + output, results.measure[rows]
        if not self.targets_down:
            return scenario, output
        method, target = (self._first_alike(side)[output] for side in (0, 1))
        return target * len(results.run.layout.scenarios) + scenario, method

    def _first_alike(self, side: int) -> Ints:
        """For each output, the first that has its method (0) or its target (1)."""
        names = [output[side] for output in self.results.outputs]
        _, first, alike = np.unique(names, return_index=True, return_inverse=True)
        return np.asarray(first[alike])

    def _by_target(self) -> list[Ints]:
        """Positions in `rows`, for each measure and target."""
        results, rows = self.results, self.rows
        return list(row_groups([results.measure[rows], self._first_alike(1)[results.output[rows]]]))

    @property
    def _targets_across(self) -> bool:
        targets = {self.results.outputs[place][1] for place in self.distinct("output")}
        return len(targets) > 1 and not (self.stacked or self.targets_down)

    def _replicates_done(self) -> Ints:
        results = self.results
        counts = np.array([results.run.reader.counts(method) for method, _ in results.outputs])
        return np.asarray(counts[results.output[self.rows], results.scenario[self.rows]])

    def _measure_label(self, place: int) -> str:
        names = self.results.measures
        label = self._labels.of_all("measures", names)[names[place]]
        if label == names[place] and self.options.for_paper:
            label = measure_words(label)
        in_percent = self.options.percent and is_fraction(self.results.definitions[place])
        return f"{label}, %" if in_percent else label

    def _output_labels(self, places: Ints) -> list[tuple[str, str]]:
        outputs = self.results.outputs
        methods = self._labels.of_all("methods", [method for method, _ in outputs])
        targets = self._labels.of_all("targets", [target for _, target in outputs])
        return [(methods[outputs[p][0]], targets[outputs[p][1]]) for p in places.tolist()]

    def _headings(self, places: Ints) -> list[tuple[str, str]]:
        if self.stacked:
            return [("", self._measure_label(place)) for place in places]
        grouped = self._targets_across
        return [(m, t) if t and grouped else ("", m) for m, t in self._output_labels(places)]

    def _heading(self, word: str) -> str:
        return word.capitalize() if self.options.for_paper else word

    def _keys(self, rows: Ints) -> tuple[dict[Any, Any], list[str]]:
        """The columns that tell rows apart, and the words for what all have in common."""
        results, columns = self.results, {}
        layout = results.run.layout
        headings = self._labels.of_all("factors", [*layout.factor_names, "method", "target"])
        method, target = (
            self._heading(word) if headings[word] == word else headings[word]
            for word in ("method", "target")
        )
        methods, targets = map(list, zip(*self._output_labels(results.output[rows]), strict=True))
        if not (self.stacked or self._targets_across):
            columns[target] = targets
        every_code = layout.scenarios.codes[results.scenario[rows]].T.tolist()
        for factor, codes in zip(layout.scenarios.factors, every_code, strict=True):
            labels = self._level_labels(factor, sorted(set(codes)))
            columns[headings[factor.name]] = [labels[code] for code in codes]
        if self.stacked:
            columns |= {method: methods, target: targets}
        keys = {name: texts for name, texts in columns.items() if len(set(texts)) > 1}
        if not keys and self.stacked:
            keys = {method: methods}
        bare = (method, target) if self.options.for_paper else ()
        shared = {name: texts[0] for name, texts in columns.items() if name not in keys}
        return keys, [t if name in bare else f"{name} = {t}" for name, t in shared.items() if t]

    def _level_labels(self, factor: Factor, codes: Sequence[int]) -> dict[int, str]:
        names = [level_label(factor.levels[code]) for code in codes]
        labels = list(map(self._labels.of_all(factor.name, names).__getitem__, names))
        if self.options.even and all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in labels):
            decimals = max(len(text.partition(".")[2]) for text in labels)
            if 0 < decimals <= _MOST_LEVEL_DECIMALS and not shown_as_text(factor.levels):
                labels = [fixed(float(text), decimals) for text in labels]
        return dict(zip(codes, labels, strict=True))

    def _title(self, constants: Sequence[str]) -> str:
        run, measure = self.results.run, self.distinct("measure")[0]
        title = self._subject if self.stacked else self._measure_label(measure)
        if self.exact or self.options.mcse:
            title += " (exact)" if self.exact else " (Monte Carlo SE)"
        if constants:
            title += f" for {', '.join(constants)}"
        return title if run.complete else f"{title}, from a partial run"

    @property
    def _subject(self) -> str:
        """What a table of several measures is called."""
        return "Performance" if self.options.for_paper else self.results.run.name

    def _legend(self, constants: Sequence[str]) -> str:
        """What the title would have said, for a table that has a caption of its own."""
        run = self.results.run
        title = self._title(constants)
        title = f"Values{title.removeprefix(self._subject)}" if self.stacked else title
        return f"{title}." if self.exact else f"{title}; {run.replicates_in_words}."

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
        arrays = [*self._scaled(), used, misses, is_share, self._decimals(), marks]
        rows = zip(*(array.tolist() for array in arrays), strict=True)
        return [
            self._cell(value, mcse, used + misses if share else 0, decimals)
            + rate_in_brackets(used, misses)
            + mark
            for value, mcse, used, misses, share, decimals, mark in rows
        ]

    def _scaled(self) -> tuple[Floats, Floats]:
        """The values and their errors, in percent where that is asked for."""
        percent = [self.options.percent and is_fraction(m) for m in self.results.definitions]
        factor = np.where(percent, 100, 1)[self.results.measure[self.rows]]
        return factor * self._numbers("value"), factor * self._numbers("mcse")

    def _decimals(self) -> Any:
        """For each row, those of its measure and target, or `None` if its own error decides."""
        decimals = np.full(len(self.rows), self.options.digits, object)
        if self.options.digits is None and self.options.even:
            value, mcse = self._scaled()
            for own in self._by_target():
                decimals[own] = (
                    exact_decimals(value[own])
                    if self.exact
                    else common_decimals(value[own], mcse[own])
                )
        return decimals

    def _cell(self, value: float, mcse: float, trials: int, decimals: int | None) -> str:
        """`trials` are the replicates behind a proportion, and 0 for other measures."""
        with_mcse = self.options.mcse and not self.exact
        if decimals is not None and math.isfinite(value):
            error = f" ({fixed(mcse, decimals)})" if with_mcse else ""
            return fixed(value, decimals) + error
        if not with_mcse:
            return plain_number(value, _EXACT_DIGITS if self.exact else 3)
        if trials and mcse == 0:  # none or all of the replicates, known to about 1 / trials
            return f"{value:.{len(str(trials - 1))}f} (0)"
        return with_error(value, mcse)

    def _largest_errors(self) -> Iterator[str]:
        if self.options.mcse or self.exact:
            return
        results, errors = self.results, self._scaled()[1]
        for measure in self.distinct("measure"):
            groups = [g for g in self._by_target() if results.measure[self.rows[g[0]]] == measure]
            largest = plain_number(np.fmax.reduce(errors[np.concatenate(groups)]), 2)
            if 1 < len(groups) <= MOST_NAMED_TARGETS:  # whose scales may differ
                outputs = self._output_labels(results.output[self.rows[[g[0] for g in groups]]])
                largest = ", ".join(
                    f"{plain_number(np.fmax.reduce(errors[own]), 2)} for {target or 'the others'}"
                    for own, (_, target) in zip(groups, outputs, strict=True)
                )
            whose = f" ({self._measure_label(measure)})" if self.stacked else ""
            yield f"The largest Monte Carlo SE is {largest}{whose}."

    def _footnotes(self) -> Iterator[str]:
        results, off = self.results, self.rows[self._off()]
        beyond = "" if self.exact else " by more than Monte Carlo error (95% limits)"
        marked = results.kinds(off)
        for noun, unsafe, rows in (
            ("Coverage", "is below", off[np.isin(marked, COVERAGES)]),
            ("Size", "is above", off[marked == "rejection"]),
        ):
            if len(levels := np.unique(results.nominal[rows])):
                level = f"{100 * levels[0]:g}%" if self.options.percent else plain_number(levels[0])
                level = level if len(levels) == 1 else "its nominal level"
                holds = results.null or "the truth is 0, or the value that a test names"
                null = f" The null is taken to hold where {holds}." if noun == "Size" else ""
                verb = unsafe if self.exact else "differs from"
                yield f"* {noun} {verb} {level}{beyond}.{null}"
        as_misses = counted_as_misses(results, self.rows)
        if (failed := self._numbers("failed") * ~as_misses).any():
            worst = failed.argmax()
            total = failed[worst] + self._numbers("used")[worst]
            yield f"† {failed_units(results.run, False)}: up to {failed[worst]:,} of {total:,}."
        if as_misses.any():
            yield f"The failure rate is in square brackets. {failed_units(results.run, True)}."
