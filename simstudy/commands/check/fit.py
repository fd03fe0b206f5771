"""How far each published cell lies from a run, before any verdict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.commands.check.reference import PublishedCells
from simstudy.core.arrays import Floats, Ints
from simstudy.engine.blas import one_blas_thread
from simstudy.measures import evidence
from simstudy.measures.evidence import ROUNDING
from simstudy.measures.moments import Ratio
from simstudy.measures.quantiles import Quantile
from simstudy.measures.shares import Share
from simstudy.store.reader import ReplicateReader
from simstudy.store.terms import InfluenceTerms, Replicates, StoredOutput

_SKETCH_WIDTH = 1024
_RAREST_RATE = 0.05  # a rarer one counts as this, in judging whether a check is sharp


class CellFits(NamedTuple):
    """For each cell: our value and SE, their SE, a test, one replicate's SD, our replicates."""

    ours: Floats
    mcse: Floats
    published_mcse: Floats
    p_value: Floats
    spread: Floats
    replicates: Floats


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    """`misfit` sums the squared z of `counted` cells, and has the p-value `misfit_p_value`."""

    cells: CellFits
    misfit: float
    counted: int
    misfit_p_value: float


@one_blas_thread()  # on a busy machine, more threads make these small products far slower
@np.errstate(all="ignore")
def fit_reference(reader: ReplicateReader, reference: PublishedCells) -> ReferenceFit:
    numbers = np.empty((len(CellFits._fields), len(reference.value)))
    counted = np.zeros(len(reference.value), bool)
    sketches = _Sketches(len(counted))
    names = np.array([measure.name for measure in reference.measures])
    for (method, target), listed in _by_output(reference).items():
        output, own = StoredOutput(reader, method, target), np.array(listed)
        for name in dict.fromkeys(names[own]):
            rows_of_measure = own[names[own] == name]
            measure = reference.measures[rows_of_measure[0]]
            for chunk in output.chunks(reference.scenarios[rows_of_measure], _SKETCH_WIDTH):
                rows = rows_of_measure[chunk]
                replicates = Replicates(output, reference.scenarios[rows], [measure])
                terms = replicates.terms(measure)
                kept = terms.sample.used[:, 0] / replicates.present.sum(axis=1)
                found = _cell_fits(terms, reference, rows, kept)
                numbers[:, rows] = np.array(found)
                random = (found.mcse + found.published_mcse > 0) & ~np.isnan(found.p_value)
                counted[rows] = random & ~reference.differs[rows]
                sketches.add(_sketch(terms.parts)[counted[rows]])
    cells = CellFits(*numbers)
    misfit = float(np.sum(evidence.z_of(cells.p_value[counted]) ** 2))
    p_value = evidence.squares_p_value(misfit, sketches.gram()) if counted.any() else 1.0
    return ReferenceFit(cells, misfit, int(counted.sum()), p_value)


class _Sketches:
    """Vectors of cells. Their products by cell and by position have the same eigenvalues."""

    def __init__(self, cells: int) -> None:
        self.few = cells <= _SKETCH_WIDTH
        self.held = np.zeros((0 if self.few else _SKETCH_WIDTH, _SKETCH_WIDTH))

    def add(self, vectors: Floats) -> None:
        self.held = np.vstack([self.held, vectors]) if self.few else self.held + vectors.T @ vectors

    def gram(self) -> Floats:
        return self.held @ self.held.T if self.few else self.held


def _by_output(reference: PublishedCells) -> dict[tuple[str, str], list[int]]:
    rows: dict[tuple[str, str], list[int]] = {}
    for row, key in enumerate(zip(reference.methods, reference.targets, strict=True)):
        rows.setdefault(key, []).append(row)
    return rows


def _sketch(parts: Floats) -> Floats:
    """Each cell's replicates folded to a short unit vector, whose products are correlations.

    Cells that share data, be they methods, measures or scenarios, show it here. The noise of so
    short a vector only adds correlation, and cells without any spread count as one, so the misfit
    errs towards silence.
    """
    folded = np.zeros((len(parts), _SKETCH_WIDTH))
    whole = parts.shape[1] - parts.shape[1] % _SKETCH_WIDTH
    folded += parts[:, :whole].reshape(len(parts), -1, _SKETCH_WIDTH).sum(axis=1)
    folded[:, : parts.shape[1] - whole] += parts[:, whole:]
    folded[~(abs(folded).sum(axis=1) > 0)] = 1.0
    return np.asarray(folded / np.linalg.norm(folded, axis=1, keepdims=True))


def _cell_fits(
    terms: InfluenceTerms, reference: PublishedCells, rows: Ints, kept: Floats
) -> CellFits:
    """Of all the values that would print as the published one, the nearest to ours is tested.

    The source is taken to have `kept` the same share of its replicates from failing as we have.
    """
    value, given = reference.value[rows], reference.mcse[rows]
    rounding = reference.rounding[rows] + ROUNDING * abs(value) + terms.resolution
    stated = np.where(np.isnan(reference.replicates[rows]), np.inf, reference.replicates[rows])
    stated = stated if terms.sample.exact else np.ceil(stated * kept)
    nearest = np.clip(terms.value, value - rounding, value + rounding)
    estimate = terms.estimate
    if isinstance(estimate, Share):
        variance = value * (1 - value)
        count = np.where((given > 0) & (variance > 0), np.ceil(variance / given**2), stated)
        p_value = evidence.shares_p_value(terms.value, terms.count, nearest, count)
        own = terms.value * (1 - terms.value)
        spread = np.sqrt(np.maximum(variance, _RAREST_RATE * (1 - _RAREST_RATE)))
        mcse = np.sqrt(own / terms.count)
        return CellFits(terms.value, mcse, np.sqrt(variance / count), p_value, spread, terms.count)
    ours = terms.figure()
    their_se = np.where(given > 0, given, np.where(np.isinf(stated), 0, ours.spread / stated**0.5))
    if isinstance(estimate, Quantile):
        count = np.where(given > 0, np.maximum(np.ceil((ours.spread / given) ** 2), 2), stated)
        p_value = _quantile_p_value(terms, estimate, nearest, count)
    else:
        gap = nearest - ours.value
        gap[abs(gap) <= ROUNDING * np.fmax(ours.spread, height := terms.height)] = 0.0
        # A spread's error grows with it, so a larger one is tested on the log scale.
        gap = np.where((gap > 0) & (height > 0), height * np.log1p(gap / height), gap)
        p_value = evidence.gap_p_value(gap, ours, their_se, given > 0)
        if isinstance(estimate, Ratio):
            # Either part of a ratio may have missed its tail, so the sign of the skewness is moot.
            mirrored = evidence.gap_p_value(-gap, ours, their_se, given > 0)
            p_value = np.maximum(p_value, mirrored)
    p_value = np.where(np.isfinite(ours.value), p_value, np.nan)
    return CellFits(ours.value, ours.mcse, their_se, p_value, ours.spread, ours.count)


def _quantile_p_value(
    terms: InfluenceTerms, ours: Quantile, theirs: Floats, count: Floats
) -> Floats:
    """Their quantile has a share p of their replicates below it. Has it about as many of ours?"""
    point, values = theirs[:, np.newaxis], ours.values
    below, up_to = (terms.sample.share(h)[:, 0] for h in (values < point, values <= point))
    share = np.clip(ours.p, below, up_to)
    # An interpolated quantile may lie a rank away from p.
    their_share = np.clip(share, ours.p - 1 / count, ours.p + 1 / count)
    p_value = evidence.shares_p_value(share, terms.count, their_share, count)
    return np.where(theirs == terms.value, 1.0, p_value)
