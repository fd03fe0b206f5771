"""Choosing where to spend replicates: a few all over the range, and ever more near the answer."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simstudy.commands.solve.curve import SURE, Curve, Point, Question

_FIRST, _FIRST_EXACT = 9, 33  # values in the first look at the range
_IN_ROUND = 7
_FINAL = 9
_FINAL_REACH = 4.0  # standard errors of the measure on each side of the answer
_SURE_TO_NARROW = 3.0
_FEWEST_REPLICATES = 200
_FINEST = 1e-7  # of a real answer, as a share of the range
MOST_SCANNED = 1000


class PointRequest(NamedTuple):
    values: list[float]
    replicates: int


def first_request(question: Question) -> PointRequest:
    count = _FIRST_EXACT if question.exact else _FIRST
    return PointRequest(_spread(question, question.low, question.high, count), _share(question, 16))


class Search:
    """Asks for points of a curve, which has those of the first request already.

    Attributes
    ----------
    scanned
        Every whole value near the answer has been tried.
    """

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.question = curve.question
        self.scanned = False

    def requests(self) -> Iterator[PointRequest]:
        """The curve must have gained the points of each before the next is asked for."""
        question, curve = self.question, self.curve
        if not curve.points:
            return
        curve.orient()
        yield from self._narrow(_share(question, 16))
        yield from self._narrow(_share(question, 4))
        if question.whole and (curve.stepped or curve.setback()):
            yield from self._scan(_share(question, 16))
        if self.scanned:
            yield from self._ask([point.at for point in self._unsettled()], _share(question, 4))

    def final_values(self) -> list[float]:
        """The values that deserve all the replicates, and a place in the recorded run."""
        question, curve = self.question, self.curve
        if not curve.points:
            return []
        if question.exact:
            return sorted({*first_request(question).values, *(p.at for p in curve.bracket())})
        if self.scanned:
            return sorted(point.at for point in self._unsettled())
        return _spread(question, *self._likely_range(), _FINAL)

    def _ask(self, values: list[float], replicates: int) -> Iterator[PointRequest]:
        tried, least = self.curve.tried, 0 if self.question.exact else replicates
        if new := [at for at in values if at not in tried or tried[at].replicates < least]:
            yield PointRequest(new, replicates)

    def _ends(self) -> tuple[float, float]:
        """The bracket. Where it is open, it reaches to a value at which the method fails."""
        curve = self.curve
        bracket, tried = curve.bracket(_SURE_TO_NARROW), sorted(curve.tried)[:: curve.side]
        first, last = tried.index(bracket[0].at), tried.index(bracket[-1].at)
        first -= first > 0 and curve.evidence(bracket[0]) > -_SURE_TO_NARROW
        last += last < len(tried) - 1 and curve.evidence(bracket[-1]) < _SURE_TO_NARROW
        return min(tried[first], tried[last]), max(tried[first], tried[last])

    def _narrow(self, replicates: int) -> Iterator[PointRequest]:
        """Cut the bracket until these replicates can no longer halve it."""
        question, before = self.question, math.inf
        finest = 0 if question.whole else _FINEST * (question.high - question.low)
        low, high = self._ends()
        while finest < high - low <= before * 0.7:
            before = high - low
            yield from self._ask(_spread(question, low, high, _IN_ROUND), replicates)
            low, high = self._ends()

    def _scan(self, replicates: int) -> Iterator[PointRequest]:
        """Try every whole value until well past the last that may fail."""
        question, curve = self.question, self.curve
        while True:
            places = [point.at for point in self._unsettled()]
            low, high = min(places), max(places)
            reach = int(np.clip(abs(high) / 2, 20, 200 if question.exact else 40))
            if question.exact and curve.setback() and question.high - question.low <= MOST_SCANNED:
                reach = MOST_SCANNED
            elif high - low > MOST_SCANNED or len(curve.tried) > 2 * MOST_SCANNED:
                return
            ends = max(question.low, low - reach), min(question.high, high + reach)
            requests = list(self._ask(list(range(int(ends[0]), int(ends[1]) + 1)), replicates))
            if not requests:
                self.scanned = True
                return
            yield from requests

    def _unsettled(self) -> list[Point]:
        """The last point that surely fails, and those after it up to where all surely hold."""
        points, evidence = self.curve.points, self.curve.evidence
        start = points.index(self.curve.bracket()[0])
        last = max((i for i, point in enumerate(points) if evidence(point) < SURE), default=-1)
        return points[start : last + 2]

    def _likely_range(self) -> tuple[float, float]:
        """Around where a straight line through the bracket meets the goal."""
        curve, (low, high) = self.curve, self._ends()
        points = [p for p in curve.bracket(_SURE_TO_NARROW) if 0 < p.spread < math.inf]
        if len(points) < 3:
            return low, high
        at, margins, spreads = np.array([(p.at, curve.margin(p), p.spread) for p in points]).T
        slope, level = np.polyfit(at - low, margins, 1, w=1 / spreads)
        if slope * curve.side <= 0:
            return low, high
        noise = np.median(
            spreads * np.sqrt([p.replicates / self.question.replicates for p in points])
        )
        centre, reach = np.clip(low - level / slope, low, high), _FINAL_REACH * noise / abs(slope)
        return max(low, float(centre - reach)), min(high, float(centre + reach))


def _share(question: Question, parts: int) -> int:
    return min(question.replicates, max(_FEWEST_REPLICATES, question.replicates // parts))


def _spread(question: Question, low: float, high: float, count: int) -> list[float]:
    """Round values from `low` to `high`, in equal ratios where the range spans many."""
    if question.whole:
        low, high = math.floor(low), math.ceil(high)
        if high - low < count + 2:
            return list(range(int(low), int(high) + 1))
    values = (np.geomspace if high > 4 * low > 0 else np.linspace)(low, high, count)
    if question.whole or low == high:
        return sorted({round(value) if question.whole else low for value in values})
    digits = 1 - math.floor(math.log10(np.diff(values).min() or high - low))
    rounded = {round(float(value), digits) + 0.0 for value in values[1:-1]}
    ends = (round(end, digits) + 0.0 for end in (low, high))
    own = (question.low, question.high)
    rounded |= {end if end in own else near for end, near in zip((low, high), ends, strict=True)}
    return sorted({min(max(value, question.low), question.high) for value in rounded})
