"""Finding the mistakes that show only with a scenario's numbers, before any work starts."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError, Problem, Problems
from simstudy.study.design import Design
from simstudy.study.outputs import Recorder

_VALUES_AT_ONCE = 4_000_000
_MOST_FAULTY_SCENARIOS = 50  # more would only repeat the same mistakes


@dataclass(frozen=True)
class Survey:
    """What validation learned.

    Attributes
    ----------
    footprints
        For each pack of scenarios, roughly how many values a replicate holds in memory.
    outputs
        The fields of each method and target, but for those that only a real run would tell.
    setup_seconds
        For each pack, the time that one replicate of a scenario took, with its parameters.
    """

    footprints: Sequence[int]
    outputs: dict[str, dict[str, set[str]]]
    setup_seconds: Sequence[float]


def validate(design: Design, problems: Problems) -> Survey:
    """Evaluate one replicate of every scenario, leaving out the costly calls."""
    _check_truth_is_given(design, problems)
    _check_until(design, problems)
    if not problems and not any(applies.any() for applies in design.applies.values()):
        problems.add("methods", "no method's `where` holds in any scenario")
    checker = _Checker(design)
    footprints, setup_seconds = [], []
    for pack in design.packs:
        began = time.perf_counter()
        footprints.append(checker.check_pack(pack))
        setup_seconds.append((time.perf_counter() - began) / len(pack))
    for problem, scenario in checker.first_seen.values():
        place = design.study.scenarios.describe(scenario)
        everywhere = checker.counts[problem] >= checker.checked or not place
        problems.add(problem.key, problem.message + ("" if everywhere else f" (where {place})"))
    return Survey(footprints, checker.outputs, setup_seconds)


class _Checker:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.recorder = Recorder(design)
        self.outputs: dict[str, dict[str, set[str]]] = {name: {} for name in design.applies}
        self.first_seen: dict[tuple[str, str], tuple[Problem, int]] = {}
        self.counts: dict[Problem, int] = {}
        self.checked = self.faulty = 0

    def check_pack(self, pack: Ints) -> int:
        if self.faulty >= _MOST_FAULTY_SCENARIOS:
            return 1
        footprint = self._check(pack[:1])
        for part in _parts(pack[1:], max(1, _VALUES_AT_ONCE // footprint)):
            footprint = max(footprint, self._check(part))
        return footprint

    def _check(self, scenarios: Ints) -> int:
        if self.faulty >= _MOST_FAULTY_SCENARIOS:
            return 1
        found = Problems()
        footprint = self._evaluate(scenarios, found)
        if found and len(scenarios) > 1:
            return max(self._check(half) for half in np.array_split(scenarios, 2))
        self.checked += len(scenarios)
        self.faulty += bool(found)
        for problem in found.found:
            wording = "".join(c for c in problem.message if c.isalpha())  # whatever the number
            self.first_seen.setdefault((problem.key, wording), (problem, int(scenarios[0])))
            self.counts[problem] = self.counts.get(problem, 0) + 1
        return footprint

    def _evaluate(self, scenarios: Ints, found: Problems) -> int:
        design, first = self.design, int(scenarios[0])
        parent = design.scenario_scope(scenarios, found, checking=True)
        scope = design.replicate_scope(parent, first, np.zeros(1, np.int64))
        methods = design.methods_in(first)
        for name in self._lines_to_check(first):
            scope.lookup(name)
        for method in methods:
            for target, output in self.recorder.outputs(scope, method, targets=()).items():
                self.outputs[method].setdefault(target, set()).update(output.fields)
        return scope.footprint

    def _lines_to_check(self, scenario: int) -> list[str]:
        """The lines that nothing reads. The others are reached only where they are needed."""
        program = self.design.program(scenario)
        read = frozenset().union(*(node.names for node in self.design.lines.nodes))
        return [name for name in program.variables if name not in read]


def _parts(scenarios: Ints, size: int) -> Iterator[Ints]:
    return (scenarios[start : start + size] for start in range(0, len(scenarios), size))


def _check_truth_is_given(design: Design, problems: Problems) -> None:
    needing = [measure.name for measure in design.measures if measure.needs_truth]
    if needing and all(method.truth is None for method in design.lines.methods.values()):
        problems.add("truth", f"it is needed for {', '.join(needing)}. Add it, as in `truth: 0`")


def _check_until(design: Design, problems: Problems) -> None:
    study, listed = design.study, {measure.definition: measure.name for measure in design.measures}
    if study.until and study.exact:
        problems.add("until", "an exact study has no Monte Carlo error. Remove until or exact")
    for text in study.until:
        with problems.at("until"):
            measure = design.measure(text)
            if measure.needs_truth and all(m.truth is None for m in design.lines.methods.values()):
                raise InputError(f"{text} needs a truth. Add one, as in `truth: 0`")
            if listed and measure.definition not in listed:
                names = ", ".join(listed.values())
                raise InputError(f"{text} is not among the measures: {names}. Add it to them")
