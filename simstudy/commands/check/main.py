"""Runs held against published tables, with one chance in a hundred of any false alarm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from simstudy.commands.check.fit import ReferenceFit, fit_reference
from simstudy.commands.check.reference import Defaults, PublishedCells, read_reference
from simstudy.commands.common.cell_table import factors_of, joined_table
from simstudy.core.arrays import Bools, Floats
from simstudy.core.errors import InputError
from simstudy.measures.evidence import LEVEL, holm, z_of
from simstudy.render.summary.failures import failure_rules
from simstudy.render.tables.printing import displays_text
from simstudy.store.arrow import from_numpy, from_texts
from simstudy.store.folder import StoredRun

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

AGREES, DISAGREES, NO_RESULT = "agrees", "disagrees", "no result"
DIFFERS, NOT_SHOWN = "differs as expected", "not shown to differ"
SOUND_VERDICTS = (AGREES, DIFFERS)

_MISFIT_LEVEL = 0.2 * LEVEL  # the cells have the rest
_BLUNT = 0.25  # of one replicate's SD: enough to take a rate of 0.05 for 0.10


@dataclass(frozen=True)
class Misfit:
    """The sum of z squared over the cells that are random and should agree."""

    statistic: float
    cells: int
    p_value: float
    found: bool


@dataclass(frozen=True)
class CheckDetails:
    """What a check says of the table as a whole.

    Attributes
    ----------
    verdicts
        How many cells have each verdict.
    too_small
        Whether the run's own error would hide a large gap in most cells.
    """

    verdicts: dict[str, int]
    misfit: Misfit
    too_small: bool
    notes: list[str]


@dataclass(frozen=True, repr=False)
class Check:
    """A run against a reference table.

    Attributes
    ----------
    cells
        A row for each published cell, in the table's own order and scale: `factors`, `method`,
        `target`, `measure`, `published`, `published_mcse`, `ours`, `mcse`, `scale`, `z`, `p_value`
        (not adjusted), `detectable` (about the least gap that would disagree) and `verdict`.
    """

    study: str
    source: str
    replicates: int
    factors: tuple[str, ...]
    cells: pa.Table
    details: CheckDetails

    @property
    def passed(self) -> bool:
        return not self.details.misfit.found and set(self.details.verdicts) <= set(SOUND_VERDICTS)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The cells as a DataFrame."""
        frame: pd.DataFrame = self.cells.to_pandas()
        return frame

    def plot(self) -> "Figure":
        """Each cell's gap from the published value, and how large a gap chance allows."""
        from simstudy.commands.compare.plot import check_figure

        return check_figure(self)

    def __repr__(self) -> str:
        from simstudy.commands.check import text

        return displays_text([text.check_display(self, text.SCREEN_ROWS)], text.check_remarks(self))


@dataclass(frozen=True, eq=False)
class FittedTable:
    """A run beside its reference, measured but not yet judged."""

    run: StoredRun
    source: str
    reference: PublishedCells
    fit: ReferenceFit


def check_run(run: StoredRun, path: Path | None = None, given: Defaults | None = None) -> Check:
    """Check a run against a table, by default the one that its study names."""
    return judge([fit_to_table(run, path, given)])[0]


def fit_to_table(
    run: StoredRun, path: Path | None = None, given: Defaults | None = None
) -> FittedTable:
    defaults, source = given or Defaults(), str(path)
    own = run.config.get("reference")
    if path is None and not own:
        raise InputError(f"the study {run.name} names no `reference`: give a CSV file to check")
    if own and (path is None or _same_content(path, run.folder / own["file"])):
        path = path or run.folder / own["file"]
        source = own.get("source") or path.name
        defaults = replace(defaults, replicates=defaults.replicates or own.get("replicates"))
    assert path is not None
    reference = read_reference(path, run.reader, defaults)
    return FittedTable(run, source, reference, fit_reference(run.reader, reference))


def _same_content(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and first.read_bytes() == second.read_bytes()


def judge(several: Sequence[FittedTable]) -> list[Check]:
    """Give verdicts, adjusted over all cells and misfits. One known to differ is tested alone."""
    tested = [np.where(h.reference.differs, np.nan, h.fit.cells.p_value) for h in several]
    p_values = np.concatenate(tested)
    rejected = holm(p_values, LEVEL - _MISFIT_LEVEL)
    flags = np.split(rejected, np.cumsum(list(map(len, tested)))[:-1])
    misfits = holm(np.array([fitted.fit.misfit_p_value for fitted in several]), _MISFIT_LEVEL)
    critical = float(z_of(np.array((LEVEL - _MISFIT_LEVEL) / len(p_values))))
    return [
        _check(fitted, disagrees, bool(misfit), critical)
        for fitted, disagrees, misfit in zip(several, flags, misfits, strict=True)
    ]


def _check(fitted: FittedTable, disagrees: Bools, misfits: bool, critical: float) -> Check:
    reference, fit, cells = fitted.reference, fitted.fit, fitted.fit.cells
    verdicts = np.select(
        [np.isnan(cells.p_value), reference.differs & (cells.p_value <= LEVEL), reference.differs],
        [NO_RESULT, DIFFERS, NOT_SHOWN],
        np.where(disagrees, DISAGREES, AGREES),
    ).tolist()
    detectable = reference.rounding + critical * np.hypot(cells.mcse, cells.published_mcse)
    too_small = _mostly(critical > _BLUNT * np.sqrt(cells.replicates))
    notes = [*_assumptions(reference), *_cautions(fitted, too_small, detectable)]
    table = _table(fitted, verdicts, detectable)
    details = CheckDetails(
        {verdict: verdicts.count(verdict) for verdict in dict.fromkeys(verdicts)},
        Misfit(fit.misfit, fit.counted, fit.misfit_p_value, misfits),
        too_small,
        notes,
    )
    run = fitted.run
    return Check(run.name, fitted.source, run.layout.replicates, factors_of(table), table, details)


def _mostly(flags: Bools) -> bool:
    return bool(flags.mean() > 0.5)


@np.errstate(invalid="ignore")
def _table(fitted: FittedTable, verdicts: list[str], detectable: Floats) -> pa.Table:
    reference, cells, scale = fitted.reference, fitted.fit.cells, fitted.reference.scale
    numbers = {
        "published": np.array([float(f"{value:.15g}") for value in reference.value * scale]),
        "published_mcse": cells.published_mcse * scale,
        "ours": cells.ours * scale,
        "mcse": cells.mcse * scale,
        "scale": scale,
        "z": np.sign(cells.ours - reference.value) * z_of(cells.p_value) + 0.0,
        "p_value": cells.p_value,
        "detectable": detectable * scale,
    }
    own = {
        "method": from_texts(reference.methods),
        "target": from_texts(reference.targets),
        "measure": from_texts([measure.name for measure in reference.measures]),
        **{name: from_numpy(values) for name, values in numbers.items()},
        "verdict": from_texts(verdicts),
    }
    return joined_table(fitted.run.layout.factor_columns(reference.scenarios), own)


def _assumptions(reference: PublishedCells) -> Iterator[str]:
    """Say where the published side's error came from."""
    own, counts = reference.mcse > 0, reference.replicates
    counted = ~own & np.isfinite(counts)
    unstated = np.isnan(reference.mcse) & np.isnan(counts)
    listed = " or ".join(f"{count:,.0f}" for count in np.unique(counts[counted])[:5])
    for flags, wording in (
        (own, "carry the Monte Carlo SE that the table gives"),
        (counted, f"carry the error of {listed} replicates"),
        (~own & ~counted & ~unstated, "are exact, apart from rounding"),
        (
            unstated,
            "are taken as exact, since neither `mcse` nor `replicates` is given. If they were "
            "simulated, give their replicates: otherwise they may disagree by chance alone",
        ),
    ):
        if flags.any():
            which = "The" if flags.all() else f"{flags.sum():,} of the"
            yield f"{which} published values {wording}."


def _cautions(fitted: FittedTable, too_small: bool, detectable: Floats) -> Iterator[str]:
    cells = fitted.fit.cells
    if ignored := fitted.reference.ignored:
        yield f"These columns name nothing in the run, and were ignored: {', '.join(ignored)}."
    if not fitted.run.complete:
        yield "The run is partial: only the replicates that it reached count."
    yield from failure_rules(fitted.run)
    if too_small:
        yield (
            "The run is too small to detect anything but a gross gap, so agreement means little. "
            "Run it with more replicates."
        )
    elif _mostly((detectable > _BLUNT * cells.spread) & (cells.spread > 0)):
        yield "The table has so few digits or replicates that only a large gap would show."
