"""What `solve` found, as tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from simstudy.commands.common.cell_table import output_name
from simstudy.commands.solve.answer import SOLVED, Crossing
from simstudy.commands.solve.curve import Question
from simstudy.commands.solve.solution import Answer, Solution
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import plain_number, with_error

_MOST_NOTES = 10


def solution_columns(solution: Solution) -> dict[str, list[Any]]:
    """A row for each remaining scenario, method and target."""
    question, rows = solution.question, []
    for answer in solution.answers:
        own = asdict(answer.crossing)
        own |= {name: _number(own[name], question) for name in ("value", "lower", "upper")}
        found, limits = own.pop("value"), {name: own.pop(name) for name in ("lower", "upper")}
        asked = {"measure": question.measure, "goal": question.goal}
        rows.append(_row(answer, question.factor, found, limits | asked | own))
    return _columns(rows)


def point_columns(solution: Solution) -> dict[str, list[Any]]:
    """A row for each value that was tried, with the summary's columns."""
    question, rows = solution.question, []
    for answer in solution.answers:
        for own in map(asdict, answer.points):
            at = _number(own.pop("at"), question)
            rows.append(_row(answer, question.factor, at, {"measure": question.measure} | own))
    return _columns(rows)


def solution_display(solution: Solution) -> Display:
    question, answers = solution.question, solution.answers
    crossings = [answer.crossing for answer in answers]
    cells: dict[Any, list[Any]] = _columns([_names(answer) for answer in answers])
    if not any(cells["target"]):
        del cells["target"]
    keys = len(cells)
    cells[question.factor] = [_shown(crossing.value, crossing) for crossing in crossings]
    if not question.exact:
        cells["95% interval"] = [_interval(crossing) for crossing in crossings]
    cells[f"{question.measure} there"] = [_achieved(crossing, question) for crossing in crossings]
    if any(c.status != SOLVED and not math.isnan(c.achieved) for c in crossings):
        cells["", "status"] = ["" if math.isnan(c.achieved) else c.status for c in crossings]
    goal = f"{question.measure} {question.relation} {question.goal:g}"
    title = f"{solution.run.name}: {question.factor} for {goal}"
    return Display(cells, title, keys, [*_notes(answers), _basis(question)])


def _names(answer: Answer) -> dict[str, Any]:
    return {**answer.levels, "method": answer.method, "target": answer.target}


def _row(answer: Answer, factor: str, at: float, rest: Mapping[str, Any]) -> dict[str, Any]:
    """As in a run's replicates, a column gives way to a factor of the same name."""
    row = _names(answer) | {factor: at}
    return row | {f"result_{name}" if name in row else name: x for name, x in rest.items()}


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _number(value: float, question: Question) -> float:
    return int(value) if question.whole and math.isfinite(value) else float(value)


def _shown(value: float, crossing: Crossing) -> str:
    """To about a tenth of the interval's width."""
    width = crossing.upper - crossing.lower
    if math.isnan(value) or not 0 < width < math.inf:
        return "" if math.isnan(value) else plain_number(value)
    return plain_number(round(value, max(0, 1 - math.floor(math.log10(width)))), 7)


def _interval(crossing: Crossing) -> str:
    lower, upper = (_shown(end, crossing) for end in (crossing.lower, crossing.upper))
    if math.isinf(crossing.lower) and math.isinf(crossing.upper):
        return "the whole range"
    if math.isinf(crossing.lower):
        return f"{upper} or less"
    return f"{lower} or more" if math.isinf(crossing.upper) else lower and f"{lower} to {upper}"


def _achieved(crossing: Crossing, question: Question) -> str:
    if math.isnan(crossing.achieved):
        return crossing.status
    if question.exact:
        return plain_number(crossing.achieved)
    return with_error(crossing.achieved, crossing.mcse)


def _notes(answers: Sequence[Answer]) -> list[str]:
    notes = []
    for answer in (answer for answer in answers if answer.crossing.note):
        method = output_name(answer.method, answer.target)
        place = [method, *(f"{name}={level}" for name, level in answer.levels.items())]
        notes.append(f"{', '.join(place)}: {answer.crossing.note}")
    if len(notes) <= _MOST_NOTES:
        return notes
    return [*notes[:_MOST_NOTES], f"--format csv has {len(notes) - _MOST_NOTES} more notes."]


def _basis(question: Question) -> str:
    kind = "Whole" if question.whole else "Real"
    ends = " to ".join(plain_number(end) for end in (question.low, question.high))
    effort = f"{question.replicates:,} replicates at each near the answer"
    return f"{kind} values from {ends}, {'exact' if question.exact else effort}."
