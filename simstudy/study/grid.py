"""From `grid`, `cases` and `where` to the scenarios."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, Problems
from simstudy.core.limits import MAX_SCENARIOS
from simstudy.study.model import Factor, Level, Scenarios
from simstudy.study.plain import Config, checked_expression, expression_text
from simstudy.study.schema import StudyKeys
from simstudy.study.selection import select
from simstudy.study.sequences import generate

MISTAKEN = (math.nan,)  # the levels of a factor with a mistake
_LARGEST_EXACT = 2**53
_KINDS = {bool: "truth values", int: "numbers", float: "numbers", str: "text", tuple: "lists"}


def build_scenarios(keys: StudyKeys, cases_first: bool, problems: Problems) -> Scenarios:
    """Cross the factors, the last fastest. One with a mistake gets the single level `nan`."""
    known_problems = len(problems.found)
    axes = [_grid_axis(name, levels, problems) for name, levels in keys.grid.items()]
    if keys.cases is not None:
        cases = _cases_axis(keys.cases, keys.grid, problems)
        axes.insert(0 if cases_first else len(axes), cases)
    if (count := math.prod(map(len, axes))) > MAX_SCENARIOS:
        size = f"{count:,}" if count < 10**18 else "that many"
        problems.add("grid", f"{size} scenarios is past the limit of {MAX_SCENARIOS:,}")
        axes = [Scenarios(axis.factors, axis.codes[:1]) for axis in axes]
    scenarios = _cross(axes)
    if keys.where is not None and len(problems.found) == known_problems:
        with problems.at("where"):
            return _filtered(scenarios, expression_text(keys.where))
    return scenarios


def _filtered(scenarios: Scenarios, condition: str) -> Scenarios:
    kept = select(scenarios, condition)
    if not kept.any():
        raise InputError(f"no scenario has {condition}, so the grid is empty")
    return Scenarios(scenarios.factors, scenarios.codes[kept])


def _cross(axes: Sequence[Scenarios]) -> Scenarios:
    count = run = math.prod(map(len, axes))
    columns = [np.empty((count, 0), np.int64)]
    for axis in axes:
        run //= len(axis)
        columns.append(axis.codes[np.arange(count) // run % len(axis)])
    return Scenarios(tuple(f for axis in axes for f in axis.factors), np.hstack(columns))


def listed_levels(written: Any) -> tuple[Level, ...]:
    """The levels of a factor without labels, as `grid` may write them."""
    return _levels(_listed(written))


def _grid_axis(name: str, written: Any, problems: Problems) -> Scenarios:
    factor = Factor(name, MISTAKEN)
    with problems.at(f"grid.{name}"):
        factor = _factor(name, written, problems)
    return Scenarios((factor,), np.arange(len(factor.levels), dtype=np.int64)[:, np.newaxis])


def _factor(name: str, written: Any, problems: Problems) -> Factor:
    if isinstance(written, dict) and written:
        expressions = {
            label: checked_expression(_or_none(value), f"grid.{name}.{label}", problems)
            for label, value in written.items()
        }
        return Factor(name, tuple(expressions), expressions)
    if not (levels := listed_levels(written)):
        raise InputError("the factor has no levels, so the grid is empty")
    for level in levels:
        if isinstance(level, str) and re.fullmatch(r"-?[\d.]+( +-?[\d.]+)+", level):
            raise InputError(f"put commas between the levels: [{', '.join(level.split())}]")
    if len(set(levels)) < len(levels):
        raise InputError(f"the level {Counter(levels).most_common(1)[0][0]!r} appears twice")
    return Factor(name, levels)


def _or_none(expression: Any) -> Any:
    return "None" if expression is None else expression


def _listed(written: Any) -> list[Any]:
    if isinstance(written, list | dict | None):
        return list(written or [])
    if not isinstance(written, str):
        return [written]
    if listed := re.fullmatch(r"c\((.*)\)", written):
        raise InputError(f"write a list as [{listed[1]}], not {written}")
    if written.startswith("seq("):
        raise InputError(
            f"for {written}, write linspace(first, last, count), or range(first, stop, step), "
            "which leaves out its stop"
        )
    if "(" in written:
        return generate(written)
    if ends := re.fullmatch(r"(-?\d{1,15}) *(?::|\.\.) *(-?\d{1,15})", written):
        stop = int(ends[2]) + 1
        raise InputError(f"{written} is not a range here. Write range({ends[1]}, {stop})")
    if "," in written or re.fullmatch(r"[-+*/:.\d ]+", written):
        raise InputError(f"{written!r} is neither a number nor a list. Write levels as [10, 20]")
    return [written]


def _levels(written: list[Any]) -> tuple[Level, ...]:
    levels = tuple(map(_level, written))
    if not all(isinstance(level, str | None) for level in levels):  # among words it is a word
        levels = tuple(None if level == "None" else level for level in levels)
    elif None in levels and "None" in levels:
        raise InputError("null and the word None would look alike in the results. Keep one")
    examples = {_KINDS[type(level)]: level for level in levels if level is not None}
    if len(examples) > 1:
        found = " and ".join(f"{kind} ({level!r})" for kind, level in examples.items())
        raise InputError(
            f"the levels mix {found}. Use one kind, or labelled levels, which may be expressions"
        )
    return levels


def _level(value: Any) -> Level:
    if isinstance(value, bool | str | None):
        return value
    if isinstance(value, list):
        if None in (items := _levels(value)):
            raise InputError("a list that is one level cannot hold null")
        return items
    if isinstance(value, dict):
        raise InputError("a level cannot be a mapping. Labelled levels go in `grid`, with no `-`")
    if isinstance(value, int) and abs(value) > _LARGEST_EXACT:
        raise InputError(f"a whole level must lie within {_LARGEST_EXACT:,} of 0")
    if math.isnan(value):
        raise InputError("a level cannot be nan")
    return int(value) if abs(value) <= _LARGEST_EXACT and value == int(value) else float(value)


def _cases_axis(rows: list[Config], grid: Config, problems: Problems) -> Scenarios:
    known_problems = len(problems.found)
    names = list(dict.fromkeys(name for row in rows for name in row))
    for name in [name for name in names if name in grid]:
        problems.add(f"cases.{name}", f"{name!r} is already defined in grid")
        names.remove(name)
    if not rows or not all(rows):
        problems.add("cases", "the list or one of its rows is empty")
    columns = {name: _column(name, rows, problems) for name in names}
    if len(problems.found) > known_problems:
        columns, rows = dict.fromkeys(names, (math.nan,)), [{}]
    seen: dict[tuple[Level, ...], int] = {}
    for number, case in enumerate(zip(*columns.values(), strict=True), start=1):
        if seen.setdefault(case, number) != number:
            problems.add("cases", f"row {number} repeats row {seen[case]}")
            break
    factors = tuple(Factor(name, tuple(dict.fromkeys(columns[name]))) for name in names)
    codes = np.empty((len(rows), len(names)), np.int64)
    for index, factor in enumerate(factors):
        code_of = {level: code for code, level in enumerate(factor.levels)}
        codes[:, index] = [code_of[level] for level in columns[factor.name]]
    return Scenarios(factors, codes)


def _column(name: str, rows: list[Config], problems: Problems) -> tuple[Level, ...]:
    with problems.at(f"cases.{name}"):
        for number, row in enumerate(rows, start=1):
            if name not in row:
                raise InputError(f"row {number} lacks it. Every row needs the same factors")
        return _levels([row[name] for row in rows])
    return ()
