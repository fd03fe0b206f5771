"""Picking scenarios by a condition on their factors."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError, unknown
from simstudy.core.values import VOID, Value, join
from simstudy.language.labelled import Labelled
from simstudy.language.standalone import evaluate_condition
from simstudy.language.syntax import parse
from simstudy.study.model import Factor, Level, Scenarios, list_text
from simstudy.study.yaml_text import plain_scalar


def select(scenarios: Scenarios, expression: str) -> Bools:
    """For each scenario, whether a condition such as `n > 10 and noise == "heavy"` holds."""
    words = set(re.findall(r"\w+", expression))
    values = {
        factor.name: _column(factor, scenarios.codes[:, index]) if factor.name in words else VOID
        for index, factor in enumerate(scenarios.factors)
    }
    selected = evaluate_condition(expression, values, len(scenarios))
    check_labels(scenarios.factors, expression)
    return selected


def _column(factor: Factor, codes: Ints) -> Value:
    levels = _batch(factor.name, factor.levels).take(codes).spread(len(codes))
    if isinstance(factor.levels[0], tuple):
        texts = np.array([list_text(level) for level in factor.levels])
        return Labelled(label=Batch.of(texts[codes]), value=levels)
    if factor.expressions is None:
        return levels
    numbers = [plain_scalar(text) for text in factor.expressions.values()]
    if not all(isinstance(number, int | float) for number in numbers):
        return Labelled(label=levels, value=None)
    return Labelled(label=levels, value=Batch.of(np.array(numbers)[codes]))


def _batch(name: str, levels: Sequence[Level]) -> Batch:
    if not isinstance(levels[0], tuple):
        return Batch.of(np.array(levels))
    try:
        pieces = [(np.array([row]), Batch.shared(np.array(x))) for row, x in enumerate(levels)]
    except ValueError as error:
        raise InputError(f"a level of {name} has rows of unequal length") from error
    joined: Batch = join(pieces, len(levels))
    return joined


def check_labels(factors: Sequence[Factor], expression: str) -> None:
    """Refuse to compare a factor with text that is none of its levels."""
    labels = {
        factor.name: [list_text(x) if isinstance(x, tuple) else x for x in factor.levels]
        for factor in factors
        if isinstance(factor.levels[0], str | tuple)
    }
    for name, text in compared_with_text(expression):
        if name in labels and text not in labels[name]:
            raise InputError(unknown(f"level of {name}", text, labels[name]))


def compared_with_text(expression: str) -> Iterator[tuple[str, str]]:
    """Each name that an expression compares with text, and that text."""
    try:
        tree = parse(expression)
    except InputError:  # the compiler reports it
        return
    for node in ast.walk(tree):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        for name, other in (pair for both in pairwise(sides) for pair in permutations(both)):
            for item in getattr(other, "elts", [other]):
                match name, item:
                    case ast.Name(factor), ast.Constant(str(text)):
                        yield factor, text
