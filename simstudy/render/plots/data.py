"""The distribution of a replicate's data."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Kind
from simstudy.core.errors import InputError
from simstudy.core.values import noun_of
from simstudy.library.distributions.base import Distribution
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.marks import MISSING, OBSERVED, bulk, draw_histogram, say_empty
from simstudy.render.plots.regenerated import Regenerated, Scenario, flat, is_single, regenerate
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import DATA, NOMINAL, PALETTE, Pen
from simstudy.render.tables.numbers import counted
from simstudy.render.thinning import spaced

_POOLED = 2000  # replicates, where each has one value
_MOST_POINTS = 4000
_MOST_LINEUP = 24
_MOST_SPIKES = 100


@kind
def sample(
    subset: Subset,
    *,
    x: str | None = None,
    against: str | None = None,
    replicate: int = 0,
    count: int | None = None,
) -> Sheet:
    """A histogram of one replicate's data, with the density that they were drawn from."""
    with regenerate(subset) as study:
        x = x or study.scenarios[0].drawn_vector()
        sheet = study.sheet(f"Histogram of {x}")
        for axes, scenario, replicates, values in _samples(study, sheet, x, replicate, count):
            truth = _named(scenario, against, replicate) or scenario.drawn_from(x, replicates)
            low, high = bulk(values)
            whole = truth is not None and truth.kind is not Kind.NUMBER
            spikes = None if truth is None else whole and high - low <= _MOST_SPIKES
            spikes = None if truth is not None and truth.discrete and not whole else spikes
            spikes = draw_histogram(sheet, axes, values, DATA.colour, spikes=spikes)
            if truth is not None and (whole or spikes == truth.discrete):
                _draw_density(axes, truth, values, spikes)
                label = against or ("true probability" if truth.discrete else "true density")
                sheet.key(label, (Pen(OBSERVED.colour, "o", "") if spikes else OBSERVED).key())
            elif against is None:
                sheet.note("For a density to compare with, give --against.")
        sheet.label(x=x)
        return sheet


def _draw_density(axes: Axes, truth: Distribution, values: Floats, spikes: bool) -> None:
    low, high = bulk(values)
    if truth.kind is Kind.NUMBER:
        at = np.unique(values) if spikes else np.linspace(*axes.get_xlim(), 400)
    else:
        at = np.unique(np.linspace(low - 1, high + 1, min(400, int(high - low) + 3)).round())
    heights, top = truth.height(at[np.newaxis])[0], axes.get_ylim()[1]
    if spikes:
        axes.plot(at[heights > 0], heights[heights > 0], **Pen(OBSERVED.colour).dots)
    else:  # a density without bound must not flatten the bars
        axes.plot(at, np.where(heights < 3 * top, heights, np.nan), **OBSERVED.line)


@kind
def qq(
    subset: Subset,
    *,
    x: str | None = None,
    against: str | None = None,
    replicate: int = 0,
    count: int | None = None,
) -> Sheet:
    """A Q-Q plot of one replicate's data, against the normal or another distribution."""
    with regenerate(subset) as study:
        x = x or study.scenarios[0].drawn_vector()
        sheet = study.sheet(f"Q-Q plot of {x}", (2.8, 2.6))
        for axes, scenario, _, values in _samples(study, sheet, x, replicate, count):
            _draw_qq(axes, values, _named(scenario, against, replicate), DATA)
        _label_qq(sheet, against, x)
        return sheet


@kind
def lineup(
    subset: Subset,
    *,
    observed: str | None = None,
    x: str | None = None,
    against: str | None = None,
    replicate: int = 0,
    count: int = 8,
) -> Sheet:
    """The Q-Q plot of real data among those of eight replicates."""
    if observed is None:
        raise InputError("--kind lineup needs the real data, as in --observed crabs.CL")
    if count > _MOST_LINEUP:
        raise InputError(f"--count: at most {_MOST_LINEUP} replicates fit in a lineup")
    with regenerate(subset, 1) as study:
        (scenario,) = study.scenarios
        x, replicates = x or scenario.drawn_vector(), study.replicates(replicate, count)
        (drawn,) = scenario.many({"--x": x}, replicates)
        if not drawn.ndim:
            raise InputError(f"--x: {x} is one number, and a lineup needs a vector")
        samples = [
            (f"replicate {number}", flat("--x", drawn.take(np.array([row]))), DATA)
            for row, number in enumerate(replicates)
        ]
        real = flat("--observed", scenario.fixed("--observed", observed))
        samples.insert(len(samples) // 2, ("observed", real, Pen(PALETTE[1])))
        title = study.title(f"Q-Q plot of {observed} among simulated {x}")
        sheet = Sheet(title, len(samples), size=(2.3, 2.0))
        for axes, (name, values, pen) in zip(sheet.axes, samples, strict=True):
            _draw_qq(axes, _known(sheet, values), _named(scenario, against, replicate), pen)
            sheet.name(axes, name)
        sheet.note(*study.notes)
        _label_qq(sheet, against, "Sample")
        return sheet


def _draw_qq(axes: Axes, values: Floats, against: Distribution | None, pen: Pen) -> None:
    """The plotting positions, and the line against the normal, are those of R's `qqnorm`."""
    if not (count := len(values)):
        return say_empty(axes)
    tail = np.arange(min(count, _MOST_POINTS // 8))
    ranks = np.unique([*tail, *spaced(count, _MOST_POINTS), *(count - 1 - tail)])
    offset = 3 / 8 if count <= 10 else 1 / 2
    levels = (ranks + 1 - offset) / (count + 1 - 2 * offset)
    expected = ndtri(levels) if against is None else against.inverse(levels[np.newaxis])[0]
    axes.plot(expected, np.sort(values)[ranks], markersize=3, alpha=0.8, **pen.dots)
    ends = line = expected[[0, -1]]
    if against is None:
        low, high = np.quantile(values, [0.25, 0.75])
        line = (low + high) / 2 + ends * (high - low) / (2 * ndtri(0.75))
    axes.plot(ends, line, linewidth=1, **NOMINAL.line)
    return None


def _label_qq(sheet: Sheet, against: str | None, y: str) -> None:
    sheet.label(f"Quantiles of {against}" if against else "Normal quantiles", y)
    sheet.note("On the line, the two agree." if against else "The line joins the quartiles.")


def _samples(
    study: Regenerated, sheet: Sheet, x: str, first: int, count: int | None
) -> Iterator[tuple[Axes, Scenario, Ints, Floats]]:
    """A vector comes from one replicate, and a single number from many."""
    for axes, scenario in zip(sheet.axes, study.scenarios, strict=True):
        replicates = replicates_for(study, sheet, scenario, {"--x": x}, first, count)
        (batch,) = scenario.many({"--x": x}, replicates)
        yield axes, scenario, replicates, _known(sheet, flat("--x", batch))


def replicates_for(
    study: Regenerated,
    sheet: Sheet,
    scenario: Scenario,
    texts: dict[str, str],
    first: int,
    count: int | None,
) -> Ints:
    """The replicates to draw, which a note names."""
    trial = study.replicates(first, 10)
    if not any(scenario.scope(trial).varies(scenario.node(*item)) for item in texts.items()):
        return trial[:1]
    single = count is None and not any(batch.ndim for batch in scenario.many(texts, trial))
    replicates = study.replicates(first, count or (_POOLED if single else 1))
    many = f"{counted(len(replicates), 'replicate')} from number {first}."
    sheet.note(many if len(replicates) > 1 else f"Replicate {first}.")
    return replicates


def _named(scenario: Scenario, text: str | None, replicate: int) -> Distribution | None:
    if text is None:
        return None
    if not is_single(value := scenario.value("--against", text, replicate)):
        raise InputError(
            f"--against must be one distribution of numbers, such as t(df=3), not {noun_of(value)}"
        )
    distribution: Distribution = value
    return distribution


def _known(sheet: Sheet, values: Floats) -> Floats:
    sheet.tally(MISSING, int(np.isnan(values).sum()), "value")
    return values[~np.isnan(values)]
