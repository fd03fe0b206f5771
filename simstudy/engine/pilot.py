"""A few real replicates before the run, for the mistakes that validation cannot reach."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import Problems, unknown
from simstudy.engine.pace import VALUES_IN_BATCH
from simstudy.engine.spans import Span
from simstudy.engine.worker import Worker
from simstudy.measures.registry import Measure
from simstudy.study.outputs import Output
from simstudy.study.validate import Survey

_SCENARIOS = 8
_FEWEST_FAILURES = 10  # before a method counts as always failing, however slow it is
_MOST_IN_SCENARIO = 256
_GOLDEN_STEP = 0.618034
_SECONDS_FOR_FAILURES = 5.0
_SECONDS_FOR_REPEATS = 0.05


def pilot(
    worker: Worker, survey: Survey, traceback_of: Callable[[str], str | None], problems: Problems
) -> None:
    """Try each method, and add the targets and fields that it shows to the survey."""
    design = worker.design
    largest = max(1, VALUES_IN_BATCH // max(survey.footprints))
    for method, applies in design.applies.items():
        scenarios = _spread(np.flatnonzero(applies))
        trial = _Trial(worker, method, scenarios, largest, problems)
        if len(scenarios) and (outputs := trial.first_success()) is not None:
            for target, output in outputs.items():
                survey.outputs[method].setdefault(target, set()).update(output.fields)
            if design.study.code:
                trial.check_repeatable()
        elif len(scenarios) and not trial.mistaken:
            problems.add(f"methods.{method}", trial.describe_failures(traceback_of))
    if not problems:
        _check_truth_keys(worker, survey, problems)
        _check_measures("measures", design.measures, survey, problems)
        for measure in map(design.measure, design.study.until):
            _check_measures("until", [measure], survey, problems)


def _spread(scenarios: Ints) -> list[int]:
    places = np.linspace(0, len(scenarios) - 1, min(_SCENARIOS, len(scenarios))).round()
    return [int(scenarios[int(place)]) for place in places]


class _Trial:
    def __init__(
        self, worker: Worker, method: str, scenarios: list[int], largest: int, problems: Problems
    ) -> None:
        self.worker = worker
        self.method = method
        self.scenarios = scenarios
        self.largest = largest
        self.problems = problems
        self.errors: Counter[str] = Counter()
        self.mistaken = False

    def first_success(self) -> dict[str, Output] | None:
        began = time.perf_counter()
        for span in self._spans():
            outputs = self._evaluate(span)
            if any(output.succeeded for output in outputs.values()):
                return outputs
            errors = next(iter(outputs.values())).faults.errors
            self.errors.update(["the result is missing"] * span.rows if errors is None else errors)
            late = time.perf_counter() - began > _SECONDS_FOR_FAILURES
            if self.mistaken or (late and self.errors.total() >= _FEWEST_FAILURES):
                break
        return None

    def check_repeatable(self) -> None:
        """Slow functions get one replicate, and quick ones a few in each scenario."""
        spans = [self._span(self.scenarios[0], 0, 1)]
        spans += [self._span(scenario, 0, min(self.largest, 4)) for scenario in self.scenarios]
        began = time.perf_counter()
        for span in spans:
            first, second = self._evaluate(span), self._evaluate(span)
            if not _same(first, second):
                self.problems.add(
                    f"methods.{self.method}",
                    "two evaluations of the same replicate gave different answers, so a run could "
                    "not be reproduced. Draw from a parameter named rng, or in R with rnorm and "
                    "the like, and keep no state between calls",
                )
            late = time.perf_counter() - began > _SECONDS_FOR_REPEATS
            if late or self.problems:
                return

    def describe_failures(self, traceback_of: Callable[[str], str | None]) -> str:
        message = self.errors.most_common(1)[0][0]
        described = f"it failed in all {self.errors.total()} pilot replicates: {message}"
        if traceback := traceback_of(message):
            return f"{described}\n{traceback.rstrip()}"
        return described

    def _spans(self) -> Iterator[Span]:
        """Each scenario in turn, with twice the replicates in each round."""
        start, end = 0, min(_MOST_IN_SCENARIO, int(self.worker.design.replicates.max()))
        while start < end:
            stop = min(end, start + min(max(1, start), self.largest))
            yield from (self._span(scenario, start, stop) for scenario in self.scenarios)
            start = stop

    def _span(self, scenario: int, start: int, stop: int) -> Span:
        if (design := self.worker.design).study.exact:  # the first outcomes are alike, and extreme
            count = int(design.replicates[scenario])
            rows = min(stop - start, count)
            start = int(start * _GOLDEN_STEP % 1 * (count - rows + 1))
            stop = start + rows
        return Span(np.array([scenario]), (self.method,), start, stop, 1)

    def _evaluate(self, span: Span) -> dict[str, Output]:
        found = Problems()
        outputs = self.worker.outputs(self.worker.scope(span, found), self.method)
        for problem in found.found:
            self.problems.add(problem.key, problem.message)
        self.mistaken |= bool(found)
        return outputs


def _same(first: Mapping[str, Output], second: Mapping[str, Output]) -> bool:
    """Compare the replicates that worked both times. A timeout need not repeat."""
    for target in first.keys() & second.keys():
        one, other = first[target], second[target]
        sound = ~(one.faults.failed | other.faults.failed)
        for name in one.fields.keys() & other.fields.keys():
            if not np.array_equal(one.fields[name][sound], other.fields[name][sound], True):
                return False
    return True


def _check_truth_keys(worker: Worker, survey: Survey, problems: Problems) -> None:
    """A key that matches no target, beside a target without a truth, is a slip of the pen."""
    methods = worker.design.lines.methods
    mappings = {id(m.truth): m.truth for m in methods.values() if isinstance(m.truth, Mapping)}
    for truth in mappings.values():
        users = [name for name, method in methods.items() if method.truth is truth]
        targets = dict.fromkeys(t or name for name in users for t in survey.outputs[name])
        if targets.keys() - truth.keys():
            for key in truth.keys() - targets.keys():
                problems.add(truth[key].key, unknown("target", key, targets))


def _check_measures(
    key: str, measures: Sequence[Measure], survey: Survey, problems: Problems
) -> None:
    """A measure may fit no method, as after an override, but one of them must."""
    outputs = [fields for targets in survey.outputs.values() for fields in targets.values()]
    if not any(fields.issuperset(measure.fields) for measure in measures for fields in outputs):
        given = ", ".join(sorted(set().union(*outputs)))
        for measure in measures:
            needs = " and ".join(measure.fields)
            problems.add(key, f"{measure.name} needs {needs}, but the methods give {given}")
