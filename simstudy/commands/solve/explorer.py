"""Computing in memory the points that searches ask for."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np

from simstudy.commands.common.trial import Trial, pieces, try_span
from simstudy.commands.solve.curve import Curve, Point, Question
from simstudy.commands.solve.family import Place, StudyFamily
from simstudy.commands.solve.search import PointRequest, Search, first_request
from simstudy.core.errors import InputError, Problems
from simstudy.engine.capacity import default_jobs
from simstudy.engine.execute import Options
from simstudy.engine.prepare import Prepared
from simstudy.engine.progress import progress_meter
from simstudy.engine.worker import Worker
from simstudy.measures.goals import lacking
from simstudy.store.layout import Layout
from simstudy.study.design import Design
from simstudy.study.validate import validate

#: A scenario of the other factors, a method and a target.
Key: TypeAlias = tuple[int, str, str]

_LOOKED_AT_FOR_TIES = 400


def places_of(values: Mapping[Key, Sequence[float]]) -> dict[str, set[Place]]:
    places: dict[str, set[Place]] = {}
    for (scenario, method, _), own in values.items():
        places.setdefault(method, set()).update((scenario, at) for at in own)
    return places


class Explorer:
    """Serves the requests of all searches together, round by round."""

    def __init__(
        self, family: StudyFamily, question: Question, prepared: Prepared, options: Options
    ) -> None:
        self.family, self.question = family, question
        self.prepared, self.options = prepared, options
        self.curves: dict[Key, Curve] = {}
        self.tied: dict[Key, dict[float, bool]] = {}

    def search(self) -> dict[Key, Search]:
        first = first_request(self.question)
        self._evaluate(self.family.everywhere(first.values), first.replicates)
        if not self.curves:
            raise InputError(f"--target: {lacking(self.family.measure)}")
        methods = list(self.family.study.methods)
        keys = sorted(self.curves, key=lambda key: (key[0], methods.index(key[1])))
        searches = {key: Search(self.curves[key]) for key in keys}
        pending = {key: search.requests() for key, search in searches.items()}
        while asked := {key: r for key, own in pending.items() if (r := next(own, None))}:
            self._serve(asked)
        return searches

    def _serve(self, asked: Mapping[Key, PointRequest]) -> None:
        for count in sorted({request.replicates for request in asked.values()}):
            values = {key: r.values for key, r in asked.items() if r.replicates == count}
            self._evaluate(places_of(values), count, values)

    def _evaluate(
        self,
        wanted: Mapping[str, Collection[Place]],
        replicates: int,
        asked: Mapping[Key, Sequence[float]] | None = None,
    ) -> None:
        """Add points to the curves that `asked` for them, or at first to every curve found."""
        for key, values in (asked or {}).items():  # a method's `where` may leave some out
            missing = (math.nan,) * 4
            self.curves[key].tried |= {at: Point(at, *missing, 0, replicates) for at in values}
        needed = self.family.with_support(wanted)
        places = sorted({place for own in needed.values() for place in own})
        sought = {method: set(own) for method, own in wanted.items()}
        for trial in self._trials(places, needed, replicates):
            own = [places[scenario] for scenario in trial.scenarios]
            measure = self.family.target_measure(self.question, trial.method)
            points = measure.points(trial.cells, [at for _, at in own])
            for row, ((scenario, at), point) in enumerate(zip(own, points, strict=True)):
                key = scenario, trial.method, trial.target
                is_sought = (scenario, at) in sought.get(trial.method, ())
                if is_sought and (asked is None or at in asked.get(key, ())):
                    self._add(key, point, _is_tied(trial, row))

    def _add(self, key: Key, point: Point, tied: bool) -> None:
        curve = self.curves.setdefault(key, Curve(self.question))
        curve.tried[point.at] = point
        self.tied.setdefault(key, {})[point.at] = tied
        if curve.points and not self.question.exact:
            nearest = min(curve.points, key=lambda p: abs(p.value - self.question.goal))
            curve.stepped = self.tied[key][nearest.at]

    def _trials(
        self, places: Sequence[Place], wanted: Mapping[str, Collection[Place]], replicates: int
    ) -> Iterator[Trial]:
        measure, code, problems = self.family.measure, self.prepared.code, Problems()
        study = self.family.study_at(self.prepared.design.study, places, replicates)
        design = Design(study, code.catalogue, problems)
        for name, applies in design.applies.items():
            own = set(wanted.get(name, ()))
            applies &= [place in own for place in places]
        if not any(applies.any() for applies in design.applies.values()):
            return
        survey = validate(design, problems)
        problems.raise_any()
        worker, layout = Worker(design), Layout.of(design)
        spans = [p for span in Prepared(design, survey, worker, code).spans() for p in pieces(span)]
        pool = ThreadPoolExecutor(self.options.jobs or default_jobs())
        total = sum(span.cost for span in spans)
        with progress_meter(f"{study.name}: searching", total, self.options.progress) as meter:
            meter.advance(0)
            try:
                found = pool.map(lambda span: try_span(worker, layout, span, measure), spans)
                for span, trials in zip(spans, found, strict=True):
                    meter.advance(span.cost)
                    yield from trials
            finally:
                worker.stop.set()
                pool.shutdown(wait=False, cancel_futures=True)


def _is_tied(trial: Trial, row: int) -> bool:
    """Whether most replicates repeat another's results, as those of counts do."""
    samples = [values[row, :_LOOKED_AT_FOR_TIES] for values in trial.columns.values()]
    return all(2 * len(np.unique(sample)) <= np.isfinite(sample).sum() + 2 for sample in samples)
