"""The picture of `solve`: the measure at each value tried, and where it reaches the target."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from simstudy.commands.solve.answer import SOLVED
from simstudy.commands.solve.solution import Answer, Solution
from simstudy.core.arrays import Floats
from simstudy.core.errors import check_known
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.measured import measure_title
from simstudy.render.plots.performance import USUAL_PANELS
from simstudy.render.plots.scales import log_scale, spans_decades
from simstudy.render.plots.sheet import Sheet, finished
from simstudy.render.plots.style import MUTED, NOMINAL, Pen, pen_at, text
from simstudy.render.tables.numbers import plain_number


@kind
def solution(subset: Subset) -> Sheet:
    """What `solve` tried and found, for a run that it made."""
    found, run = Solution.load(subset.run), subset.run
    answers = found.answers
    for option, wanted in (("method", subset.methods), ("target", subset.targets)):
        known = dict.fromkeys(getattr(answer, option) for answer in answers)
        check_known(option, wanted, known, f"--{option}")
        answers = [answer for answer in answers if getattr(answer, option) in (wanted or known)]
    if subset.where is not None:
        chosen = np.flatnonzero(subset.scenarios())
        columns = run.layout.factor_columns(chosen)
        names = list(answers[0].levels)
        kept = set(zip(*(columns[name].to_pylist() for name in names), strict=True)) or {()}
        answers = [answer for answer in answers if tuple(answer.levels.values()) in kept]
    return _draw(found, answers)


@finished
def solution_figure(found: Solution) -> Sheet:
    return _draw(found, found.answers)


def _draw(found: Solution, answers: Sequence[Answer]) -> Sheet:
    question, panels = found.question, dict[str, list[Answer]]()
    labels = found.run.presentation.labels
    factor = labels.of("factors", question.factor)
    for answer in answers:
        levels = answer.levels.items()
        parts = [f"{labels.of('factors', n)} = {labels.of(n, str(level))}" for n, level in levels]
        parts.append(labels.of("targets", answer.target))
        panels.setdefault(", ".join(filter(None, parts)), []).append(answer)
    goal = f"{question.measure} {question.relation} {question.goal:g}"
    sheet = Sheet(f"{factor} for {goal}", min(len(panels), USUAL_PANELS), size=(3.6, 2.7))
    for axes, (name, own) in zip(sheet.axes, panels.items(), strict=False):
        ends = np.array([question.low, question.high])
        if spans_decades(ends):
            log_scale(axes, "x", ends)
        for answer in own:
            pen = pen_at(found.run.layout.methods.index(answer.method))
            _draw_answer(axes, answer, pen, ends)
            sheet.key(labels.of("methods", answer.method), pen.key())
        axes.axhline(question.goal, linewidth=1, **NOMINAL.line)
        sheet.name(axes, name)
        reached = (f"{labels.of('methods', answer.method)}: {_reached(answer)}" for answer in own)
        axes.set_xlabel(f"{text(factor)}\n{text(', '.join(reached), 48, 3)}")
    sheet.key("target", NOMINAL.key())
    if not question.exact:
        sheet.key("95% interval of the answer", Patch(color=MUTED, alpha=0.2))
        sheet.note("Bars are 95% Monte Carlo limits. Values far from an answer had few replicates.")
    if len(panels) > USUAL_PANELS:
        sheet.note(f"The first {USUAL_PANELS} of {len(panels)} panels.")
        sheet.note("For others, give `simstudy plot` this run and --where.")
    sheet.label(y=measure_title(question.measure))
    return sheet


def _draw_answer(axes: Axes, answer: Answer, pen: Pen, ends: Floats) -> None:
    points = np.array([[p.at, p.value, p.lower, p.upper] for p in answer.points]).reshape(-1, 4)
    at, value, lower, upper = points.T
    axes.vlines(at, lower, upper, pen.colour, linewidth=1, alpha=0.4)
    axes.plot(at, value, marker=pen.marker, markersize=3, mfc="none", linewidth=1, **pen.line)
    crossing = answer.crossing
    if math.isfinite(crossing.value):
        axes.axvline(crossing.value, color=pen.colour, linewidth=1)
    if crossing.upper > crossing.lower:
        limits = np.clip([crossing.lower, crossing.upper], ends[0], ends[1])
        axes.axvspan(*limits, color=pen.colour, alpha=0.15, linewidth=0)


def _reached(answer: Answer) -> str:
    crossing = answer.crossing
    return plain_number(crossing.value, 4) if crossing.status == SOLVED else crossing.status
