"""An observed value within the distribution that resampling or a model gives it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Kind
from simstudy.core.errors import InputError, check_known
from simstudy.core.result import Result, as_results
from simstudy.core.values import VOID
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.marks import (
    FAILED,
    MISSING,
    OBSERVED,
    draw_histogram,
    mark_interval,
    mark_value,
    quantiles,
)
from simstudy.render.plots.performance import USUAL_PANELS
from simstudy.render.plots.regenerated import Scenario, flat, regenerate
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import DATA, Pen, pen_at
from simstudy.render.tables.numbers import counted


@dataclass(frozen=True)
class Resampling:
    """One result that has kept its resampled values."""

    name: str
    result: Result
    values: Floats
    pen: Pen


def resampled_values(result: Result) -> Floats | None:
    values: Floats | None = getattr(result, "resampled", None)
    return values


def draw_resamplings(title: str, found: Sequence[Resampling]) -> Sheet:
    shown = found[:USUAL_PANELS]
    sheet = Sheet(title, len(shown), size=(3.4, 2.6))
    for axes, each in zip(sheet.axes, shown, strict=True):
        result, values = each.result, each.values[~np.isnan(each.values)]
        sheet.tally(FAILED, len(each.values) - len(values), "resample")
        draw_histogram(sheet, axes, values, each.pen.colour)
        field = "estimate" if "estimate" in result else "statistic"
        mark_value(sheet, axes, result[field][0], "observed", OBSERVED)
        facts = [f"{field} {result[field][0]:.4g}"]
        if "lower" in result:
            lower, upper = result["lower"][0], result["upper"][0]
            mark_interval(sheet, axes, lower, upper, "confidence interval")
            facts.append(f"{lower:.4g} to {upper:.4g}")
        elif "p_value" in result:
            facts.append(f"p = {result['p_value'][0]:.3g}")
        sheet.name(axes, each.name)
        axes.set_xlabel(f"{', '.join(facts)}\n{counted(len(values), 'resample')}")
    if len(found) > len(shown):
        sheet.note(f"The first {len(shown)} of {len(found)}.")
    return sheet


@kind
def resamples(subset: Subset, *, replicate: int = 0) -> Sheet:
    """One replicate's resampling distributions, with the observed value and the interval."""
    with regenerate(subset, 3, of_methods=True) as study:
        study.replicates(replicate, 1)
        found = [
            each
            for scenario in study.scenarios
            for each in _resamplings(subset, scenario, replicate)
        ]
        if not found:
            raise InputError(
                f"no method here gives a bootstrap or a resampling test in replicate {replicate}"
            )
        sheet = draw_resamplings(study.title(f"Resamples of replicate {replicate}"), found)
        sheet.note(*study.notes)
        return sheet


def _resamplings(subset: Subset, scenario: Scenario, replicate: int) -> Iterator[Resampling]:
    design, every = scenario.design, subset.run.layout.methods
    check_known("method", subset.methods, every, "--method")
    scope = scenario.scope(np.array([replicate]))
    for method in design.methods_in(scenario.number):
        if subset.methods and method not in subset.methods:
            continue
        value, faults = scope.outcome(design.lines.methods[method].line.node)
        results = {} if value is VOID or faults.errors is not None else as_results(value)
        for target, result in results.items():
            values = resampled_values(result)
            if values is not None and target in (subset.targets or [target]):
                name = ", ".join(filter(None, [scenario.label, method, target]))
                pen = pen_at(every.index(method))
                yield Resampling(name, result, values, pen)


@kind
def predictive(
    subset: Subset, *, x: str | None = None, observed: str | None = None, count: int = 10_000
) -> Sheet:
    """An expression's distribution over the replicates, with the value in the real data."""
    if x is None:
        raise InputError("--kind predictive needs --x, such as 'min(replicated)'")
    with regenerate(subset) as study:
        replicates = study.replicates(0, count)
        panels = [
            panel for each in study.scenarios for panel in _elements(each, x, observed, replicates)
        ]
        sheet = Sheet(study.title(f"Distribution of {x}"), min(len(panels), USUAL_PANELS))
        for axes, (name, values, real) in zip(sheet.axes, panels, strict=False):
            _draw_predictive(sheet, axes, name, values, real)
        sheet.note(f"{counted(len(replicates), 'replicate')}.", *study.notes)
        if len(panels) > USUAL_PANELS:
            sheet.note(f"The first {USUAL_PANELS} of {len(panels):,}.", "Index --x to see others.")
        sheet.label(x=x)
        return sheet


def _elements(
    scenario: Scenario, x: str, observed: str | None, replicates: Ints
) -> Iterator[tuple[str, Floats, float | None]]:
    """A vector gives a distribution for each of its elements."""
    (batch,) = scenario.many({"--x": x}, replicates)
    if batch.ndim > 1 or batch.kind is Kind.TEXT:
        raise InputError(f"--x must give a number or a vector of numbers, not {batch.noun}")
    columns = batch.data.reshape(len(replicates), -1).T
    real = None if observed is None else flat("--observed", scenario.fixed("--observed", observed))
    if real is not None and len(real) != len(columns):
        raise InputError(f"--observed gives {counted(len(real), 'value')}, and --x {len(columns)}")
    for place, values in enumerate(columns):
        if batch.ndim:
            values = np.where(place < batch.sizes, values, np.nan)
        name = ", ".join(filter(None, [scenario.label, f"element {place}" if batch.ndim else ""]))
        yield name, values, None if real is None else real[place]


def _draw_predictive(
    sheet: Sheet, axes: Axes, name: str, values: Floats, real: float | None
) -> None:
    sheet.tally(MISSING, int(np.isnan(values).sum()), "value")
    values = values[~np.isnan(values)]
    draw_histogram(sheet, axes, values, DATA.colour)
    mark_value(sheet, axes, real, "observed", OBSERVED)
    if len(np.unique(values)) > 2:
        lower, upper = quantiles(values, [0.025, 0.975])
        mark_interval(sheet, axes, lower, upper, "middle 95%")
    facts = ""
    if real is not None:
        facts = f"{(values <= real).sum():,} of {len(values):,} are at most the observed {real:.4g}"
    sheet.name(axes, ": ".join(filter(None, [name, facts])))
