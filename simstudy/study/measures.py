"""A study's measures, and the null scenarios that some of them read."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError, Problems, unknown
from simstudy.measures.registry import Measure, parse_measure
from simstudy.study.grid import MISTAKEN
from simstudy.study.model import Factor, Scenarios, Study


def listed_measures(study: Study, own: Mapping[str, Measure], problems: Problems) -> list[Measure]:
    """The measures under the key `measures`. `own` are those that the user's code defines."""
    measures: dict[str, Measure] = {}
    for text in study.measures or ():
        with problems.at("measures"):
            if "," in text and "(" not in text:
                raise InputError(f"write a list in brackets: [{text}]")
            measure = parse_measure(text, own)
            if measure.name in own and measure.definition != measure.name:
                raise InputError(f"{measure.name!r} is already the name of a measure in your code")
            if measures.setdefault(measure.name, measure).definition != measure.definition:
                raise InputError(f"two measures are named {measure.name!r}")
    return list(measures.values())


def check_measures(measures: Sequence[Measure], study: Study, problems: Problems) -> None:
    for measure in measures:
        if measure.is_users and study.exact:
            problems.add("measures", f"{measure.name} cannot weight the outcomes of an exact study")
    if all(factor.levels is not MISTAKEN for factor in study.scenarios.factors):
        for measure in measures:
            with problems.at("measures"):
                null_codes(study.scenarios, measure)


def null_scenarios(scenarios: Scenarios, measure: Measure) -> Ints:
    """For each scenario, the one that has the measure's null levels instead, or -1 if none has."""
    wanted = scenarios.codes.copy()
    for place, code in null_codes(scenarios, measure).items():
        wanted[:, place] = code
    position = {tuple(codes): place for place, codes in enumerate(scenarios.codes.tolist())}
    return np.array([position.get(tuple(codes), -1) for codes in wanted.tolist()], np.int64)


def has_null_levels(scenarios: Scenarios, measure: Measure) -> bool:
    with suppress(InputError):
        null_codes(scenarios, measure)
        return True
    return False


def null_codes(scenarios: Scenarios, measure: Measure) -> dict[int, int]:
    """The position of each factor that a measure sets to a null level, and that of the level."""
    names = [factor.name for factor in scenarios.factors]
    codes = {}
    for name, level in measure.null:
        if name not in names:
            raise InputError(f"{measure.name}: {unknown('factor', name, names)}")
        codes[names.index(name)] = _code(scenarios.factors[names.index(name)], level, measure)
    return codes


def _code(factor: Factor, level: object, measure: Measure) -> int:
    for code, own in enumerate(factor.levels):
        if own == level or str(own) == str(level):
            return code
    choices = [str(own) for own in factor.levels]
    raise InputError(f"{measure.name}: {unknown(f'level of {factor.name}', str(level), choices)}")
