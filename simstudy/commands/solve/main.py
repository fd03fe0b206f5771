"""Solving a study: a search in memory, then an ordinary run near the answers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from simstudy.commands.solve.answer import conclude, minding_failures
from simstudy.commands.solve.curve import Point, Question
from simstudy.commands.solve.explorer import Explorer, Key, places_of
from simstudy.commands.solve.family import StudyFamily
from simstudy.commands.solve.search import Search, first_request
from simstudy.commands.solve.solution import Answer, Solution
from simstudy.core.arrays import Floats
from simstudy.core.errors import InputError, Problems
from simstudy.engine.capacity import default_jobs
from simstudy.engine.execute import Options, run_study
from simstudy.engine.prepare import StudySource, prepare
from simstudy.measures.bootstrapped import user_measures
from simstudy.measures.goals import measure_value
from simstudy.measures.registry import Measure, parse_measure
from simstudy.providers.user_code import UserCode
from simstudy.store.arrow import level_label
from simstudy.store.cells import cells_for
from simstudy.store.folder import StoredRun
from simstudy.study.measures import listed_measures
from simstudy.study.model import Study
from simstudy.study.read import read_study

USUAL_REPLICATES = 10_000
_LARGEST_END = 1e15
_ODD_FRACTION = 0.137  # no small multiple of it is whole


def solve_study(
    source: StudySource,
    overrides: Sequence[str],
    factor: str,
    between: tuple[float, float],
    target: str,
    whole: bool | None,
    options: Options,
) -> Solution:
    low, high = _read_range(between, whole)
    study = read_study(source, overrides)
    users = _user_measures(study)
    listed = listed_measures(study, users, problems := Problems())
    problems.raise_any()
    measure, relation, goal = _read_target(target, users | {own.name: own for own in listed})
    family = StudyFamily(study, factor, measure, listed)
    if whole is None:
        whole = low.is_integer() and high.is_integer() and not _takes_fractions(family, low, high)
    question = Question(
        factor, low, high, whole, measure.name, relation, goal, study.exact, study.replicates
    )
    config = family.config(family.everywhere(first_request(question).values), study.replicates)
    if not study.measures:
        del config["measures"]  # the search says whether the target applies, and names the option
    with prepare(config, jobs=options.jobs or default_jobs()) as prepared:
        asked = any(re.match(r"\+*replicates=", override) for override in overrides)
        if not (asked or prepared.design.costly):
            question = replace(question, replicates=max(study.replicates, USUAL_REPLICATES))
        with_code = prepared.design.measure(measure.text)
        lines = prepared.design.lines.variables
        read = [line.name for line in lines if line.section == "methods"]
        family = StudyFamily(study, factor, with_code, listed, read)
        searches = Explorer(family, question, prepared, options).search()
    finals = {key: search.final_values() for key, search in searches.items()}
    if not any(finals.values()):
        raise InputError(f"--target: {measure.name} is missing at every value tried")
    config = family.config(places_of(finals), question.replicates)
    if study.on_failure is None and _counts_failures_as_misses(family, searches):
        config["on_failure"] = "count"  # so that the run's summary agrees with the answers
    run = run_study(config, (), replace(options, new_folder=True))  # it will hold the solution
    solution = Solution(run, question, list(_answers(family, run, searches, finals)))
    solution.save()
    return solution


def _user_measures(study: Study) -> dict[str, Measure]:
    """Those in the study's code. They can be named, but their code is no longer loaded."""
    with UserCode(study.code) as code:
        return user_measures(code.catalogue, Problems())  # `prepare` reports their mistakes


def _read_target(text: str, own: Mapping[str, Measure]) -> tuple[Measure, str, float]:
    sides = re.fullmatch(r"(.*?)([<>]?=)([^=]*)", text, re.DOTALL)
    relation, equation = (sides[2], f"{sides[1]}={sides[3]}") if sides else ("=", text)
    measure, goal = measure_value(equation, "--target", lambda name: parse_measure(name, own))
    if measure.is_proportion and not 0 < goal < 1:
        raise InputError(f"--target: {measure.name} lies between 0 and 1, so {goal:g} is no target")
    return measure, relation, goal


def _read_range(between: tuple[float, float], whole: bool | None) -> tuple[float, float]:
    low, high = map(float, between)
    if not -_LARGEST_END <= low < high <= _LARGEST_END:
        raise InputError(f"--between: give a lower, then a higher finite end, not {low:g} {high:g}")
    if whole and not (low.is_integer() and high.is_integer()):
        raise InputError(f"--between: with --whole the ends must be whole, not {low:g} {high:g}")
    return low, high


def _takes_fractions(family: StudyFamily, low: float, high: float) -> bool:
    values = [low + _ODD_FRACTION, high - _ODD_FRACTION]
    try:
        with prepare(family.config(family.everywhere(values), family.study.replicates)):
            return True
    except InputError:
        return False


def _counts_failures_as_misses(family: StudyFamily, searches: Mapping[Key, Search]) -> bool:
    return any(
        family.target_measure(search.question, method).failure_counts_as == 0
        and any(point.failed for point in search.curve.points)
        for (_, method, _), search in searches.items()
    )


def _answers(
    family: StudyFamily,
    run: StoredRun,
    searches: Mapping[Key, Search],
    finals: Mapping[Key, Sequence[float]],
) -> Iterator[Answer]:
    scenarios = run.layout.scenarios
    position = {frozenset(scenarios.levels(s).items()): s for s in range(len(scenarios))}
    for key, search in searches.items():
        (scenario, method, target), values = key, finals[key]
        levels = family.others.levels(scenario)
        taken = family.target_measure(search.question, method)
        final: list[Point] = []
        covariance: Floats = np.empty((0, 0))
        if values and not search.question.exact:
            rows = [position[frozenset([*levels.items(), (family.name, at)])] for at in values]
            count, measure = run.layout.replicates, family.measure
            cells = cells_for(run.reader, method, target, np.array(rows), [measure], count)
            final = taken.points(cells, values)
            terms = taken.influence(cells)  # the values may share their data
            covariance = terms @ terms.T / count**2
        crossing = minding_failures(conclude(search, final, covariance), search.curve, taken)
        shown = {n: level_label(x) if isinstance(x, tuple) else x for n, x in levels.items()}
        points = sorted(search.curve.points, key=lambda point: point.at)
        yield Answer(shown, method, target, crossing, points)
