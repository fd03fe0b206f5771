"""From the points of a curve to the answer and its 95% interval."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from simstudy.commands.solve.curve import LIMIT, SURE, Curve, Point
from simstudy.commands.solve.failures import TargetMeasure
from simstudy.commands.solve.search import Search
from simstudy.core.arrays import Floats
from simstudy.measures.estimate import TAIL

SOLVED, OUTSIDE, NOT_MONOTONE = "solved", "outside the range", "not monotone"
SAWTOOTH, UNKNOWN, FAILING = "sawtooth", "no values", "too many failures"

_FEWEST_TO_FIT = 6
_WORST_RESIDUAL = 3.3  # standard errors
_STEPS = 2001


@dataclass(frozen=True)
class Crossing:
    """The answer, its limits, and the measure there. An infinite limit lies past the range."""

    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    achieved: float = math.nan
    mcse: float = math.nan
    status: str = SOLVED
    note: str = ""


def conclude(search: Search, final: Sequence[Point], covariance: Floats) -> Crossing:
    """`final` holds the points with all the replicates, in rising order of the factor."""
    curve = search.curve
    curve.tried |= {point.at: point for point in final}
    if not curve.points:
        return Crossing(status=UNKNOWN, note=f"{curve.question.measure} is missing at every value.")
    tested = _by_tests(curve, final)
    if not (search.scanned or curve.question.exact) and not math.isnan(tested.value):
        tested = _by_fit(curve, final, covariance) or tested
    return _described(search, tested)


def minding_failures(crossing: Crossing, curve: Curve, taken: TargetMeasure) -> Crossing:
    """With a note of the failures near the answer, or without an answer if they spoil it."""
    if math.isnan(crossing.value):
        return crossing
    nearest = min(curve.points, key=lambda point: abs(point.at - crossing.value))
    if refusal := taken.refusal(nearest, curve.question):
        return Crossing(status=FAILING, note=refusal)
    return replace(crossing, note=f"{crossing.note} {taken.note(nearest)}".strip())


def _by_tests(curve: Curve, final: Sequence[Point]) -> Crossing:
    """Limits that assume no shape.

    All points from the far limit on must hold, each tested at 2.5%, which needs no adjustment.
    One failure is enough to move the near limit, so those tests share their 2.5%.
    """
    question, side = curve.question, curve.side
    points = [p for p in curve.points if p in final or abs(curve.evidence(p)) >= SURE]
    points = points or curve.points
    evidence = np.array([curve.evidence(point) for point in points])
    close = max(1, int((abs(evidence) < SURE).sum()))

    def after_last(failing: Iterable[bool]) -> int:
        return int(np.flatnonzero([True, *failing])[-1])

    near, far = after_last(evidence <= ndtri(TAIL / close)), after_last(evidence < LIMIT)
    ends = [
        points[near - 1].at + side * question.whole if near else -side * math.inf,
        points[far].at if far < len(points) else side * math.inf,
    ]
    crossing = Crossing(lower=min(ends), upper=max(ends))
    if not 0 < (best := after_last([curve.margin(point) < 0 for point in points])) < len(points):
        return crossing
    return replace(
        crossing, value=points[best].at, achieved=points[best].value, mcse=points[best].mcse
    )


def _by_fit(curve: Curve, final: Sequence[Point], covariance: Floats) -> Crossing | None:
    """Where the 95% band of a parabola meets the goal, if one fits and crosses it cleanly."""
    question = curve.question
    at, margins = np.array([(p.at, curve.margin(p)) for p in final]).reshape(-1, 2).T
    if len(at) < _FEWEST_TO_FIT or not (np.diag(covariance) > 0).all():
        return None
    solver = np.linalg.pinv(basis := _basis(at, at))
    leftover = np.eye(len(at)) - basis @ solver
    if not (abs(leftover @ margins) <= _WORST_RESIDUAL * _errors(leftover, covariance)).all():
        return None
    steps = _steps(at[0], at[-1], question.whole)[:: curve.side]
    weights = _basis(steps, at) @ solver
    fitted, errors = weights @ margins, _errors(weights, covariance)
    places = []
    for holds in (fitted + LIMIT * errors >= 0, fitted >= 0, fitted - LIMIT * errors >= 0):
        if holds[0] or np.count_nonzero(np.diff(holds)) != 1:
            return None
        places.append(int(holds.argmax()))
    near, best, far = places
    ends = steps[near - 1] + curve.side * question.whole, steps[far]
    achieved = question.goal + curve.sense * fitted[best]
    numbers = np.array([steps[best], min(ends), max(ends), achieved, errors[best]])
    return Crossing(*numbers.tolist())


def _basis(values: Floats, at: Floats) -> Floats:
    return np.vander((values - at.mean()) / np.ptp(at), 3)


def _errors(weights: Floats, covariance: Floats) -> Floats:
    variances: Floats = ((weights @ covariance) * weights).sum(axis=1)
    return np.asarray(np.sqrt(variances.clip(0)))


def _steps(low: float, high: float, whole: bool) -> Floats:
    """Round values across a range, close enough that the gaps do not matter."""
    digits = -math.floor(math.log10((high - low) / _STEPS)) - 1
    return np.unique(np.linspace(low, high, _STEPS).round(0 if whole else digits))


def _described(search: Search, crossing: Crossing) -> Crossing:
    curve, question = search.curve, search.question
    points, setback = curve.points, curve.setback()
    holding = [point for point in points if curve.evidence(point) >= SURE]

    def show(point: Point) -> str:
        return f"{point.value:.4g} at {question.factor} = {point.at:.7g}"

    if math.isnan(crossing.value):
        if setback and holding and curve.margin(points[-1]) < 0:
            note = f"{question.measure} is {show(holding[-1])}, but {show(points[-1])}."
            advice = ", or a target with >= or <=" if question.relation == "=" else ""
            return Crossing(status=NOT_MONOTONE, note=f"{note} Try a narrower range{advice}.")
        if setback or not curve.surely_better(points[-1], points[0]):
            crossing = Crossing()  # there is no telling on which side the target lies
        first, last = sorted([points[0], points[-1]], key=lambda point: point.at)
        note = f"{question.measure} goes from {show(first)} to {show(last)}"
        turning = ", and is not monotone." if setback else "."
        return replace(crossing, status=OUTSIDE, note=note + turning)
    notes = []
    if setback:
        status = SAWTOOTH if question.whole and curve.stepped else NOT_MONOTONE
        crossing = replace(crossing, status=status)
        notes.append(f"{question.measure} is not monotone: {show(setback[0])}, {show(setback[1])}.")
        if holding and curve.side * holding[0].at < curve.side * crossing.value:
            notes.append(f"The target is met at {holding[0].at:.7g} already, but lost again.")
        notes.append("From the answer on, no value tried clearly misses it.")
    if question.whole and curve.stepped and not search.scanned:
        notes.append("The measure may jump, and too many values lie near the answer to try each.")
    return replace(crossing, note=" ".join(notes))
