"""What is known of one measure along one factor."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from simstudy.measures.estimate import TAIL

LIMIT = float(-ndtri(TAIL))  # standard errors to a 95% limit
SURE = 4.0  # standard errors that chance alone will not give in a whole search


@dataclass(frozen=True)
class Question:
    """Where between `low` and `high` a measure reaches `goal`.

    Attributes
    ----------
    relation
        `>=` or `<=`, or `=` for whichever the measure moves towards as the factor grows.
    replicates
        At each value near the answer.
    """

    factor: str
    low: float
    high: float
    whole: bool
    measure: str
    relation: str
    goal: float
    exact: bool
    replicates: int


@dataclass(frozen=True)
class Point:
    """The measure at one value of the factor, with its Monte Carlo SE and 95% limits."""

    at: float
    value: float
    mcse: float
    lower: float
    upper: float
    used: int
    failed: int
    failure_rate: float = 0.0  # in an exact study, by the outcomes' probabilities

    @property
    def replicates(self) -> int:
        return self.used + self.failed

    @property
    def spread(self) -> float:
        """Like the SE, but not zero for a proportion of 0 or 1."""
        return (self.upper - self.lower) / (2 * LIMIT)


class Curve:
    """Points in the order along which the target comes to hold.

    Attributes
    ----------
    sense
        1 where the measure must be at least the goal, and -1 where at most.
    side
        1 where the target holds for large values of the factor, and -1 for small ones.
    stepped
        The results take few distinct values, so the measure may jump.
    """

    def __init__(self, question: Question) -> None:
        self.question = question
        self.tried: dict[float, Point] = {}
        self.sense = self.side = 1
        self.stepped = question.exact

    @property
    def points(self) -> list[Point]:
        """Those at which the measure is known."""
        known = [p for p in self.tried.values() if not math.isnan(p.value)]
        return sorted(known, key=lambda point: self.side * point.at)

    def orient(self) -> None:
        """Take the direction from the two halves of the points so far, which evens out teeth."""
        points = self.points
        half = len(points) // 2
        values = np.nan_to_num([point.value for point in points], posinf=1e300, neginf=-1e300)
        noise = math.hypot(*(p.spread for p in points if math.isfinite(p.spread)))
        fall = values[:half].sum() - values[len(points) - half :].sum()
        trend = -1 if fall > LIMIT * noise + _rounding(self.question.goal) else 1
        self.sense = {">=": 1, "<=": -1, "=": trend}[self.question.relation]
        fails = [self.margin(point) < 0 for point in points]
        self.side = 1 if any(fails) and not fails[-1] else self.sense * trend

    def margin(self, point: Point) -> float:
        """By how much the target holds. Rounding alone does not make it fail."""
        goal = self.question.goal
        return self.sense * (point.value - goal) + _rounding(goal)

    def evidence(self, point: Point) -> float:
        """The margin in standard errors, scaled so that `LIMIT` puts a 95% limit on the goal."""
        margin = self.margin(point)
        reach = abs(
            point.value - (point.lower if point.value > self.question.goal else point.upper)
        )
        if reach == 0 or math.isinf(margin):
            return math.copysign(math.inf, margin)
        return 0.0 if math.isnan(reach) else LIMIT * margin / reach

    def bracket(self, sureness: float = SURE) -> list[Point]:
        """From the last point that surely fails to the first after it that surely holds."""
        points = self.points
        evidence = [self.evidence(point) for point in points]
        start = max((i for i, z in enumerate(evidence) if z <= -sureness), default=0)
        ends = (i for i in range(start, len(points)) if evidence[i] >= sureness)
        return points[start : next(ends, len(points)) + 1]

    def setback(self) -> tuple[Point, Point] | None:
        """Two points between which the measure surely moves the wrong way, if there are any."""
        best: Point | None = None
        for point in self.points:
            if best is not None and self.surely_better(best, point):
                return best, point
            if math.isfinite(self._least(point)) and (
                not best or self._least(point) > self._least(best)
            ):
                best = point
        return None

    def surely_better(self, one: Point, other: Point) -> bool:
        noise = SURE * math.hypot(one.spread, other.spread) + _rounding(one.value)
        return self.margin(one) - self.margin(other) > noise

    def _least(self, point: Point) -> float:
        return self.margin(point) - LIMIT * point.spread


def _rounding(value: float) -> float:
    return 1e-12 * abs(value)
