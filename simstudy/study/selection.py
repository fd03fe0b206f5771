"""Picking scenarios by a condition on their factors."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError, unknown
from simstudy.core.values import VOID, Value, join, row_groups
from simstudy.language.labelled import Labelled
from simstudy.language.standalone import evaluate_condition
from simstudy.language.syntax import parse
from simstudy.study.model import Factor, Level, Scenarios, list_text
from simstudy.study.yaml_text import plain_scalar


def select(scenarios: Scenarios, expression: str) -> Bools:
    """For each scenario, whether a condition such as `n > 10 and noise == "heavy"` holds."""
    words = set(re.findall(r"\w+", expression))
    named = [
        (factor, _plain_values(factor), scenarios.codes[:, index])
        for index, factor in enumerate(scenarios.factors)
        if factor.name in words
    ]
    # A batch cannot hold None beside other values, so such scenarios are evaluated apart.
    is_none = [np.array([x is None for x in plain])[codes] for _, plain, codes in named]
    selected = np.zeros(len(scenarios), bool)
    for rows in row_groups([selected.copy(), *is_none]):
        values: dict[str, Value] = {factor.name: VOID for factor in scenarios.factors}
        values |= {f.name: _column(f, plain, codes[rows]) for f, plain, codes in named}
        selected[rows] = evaluate_condition(expression, values, len(rows))
    check_labels(scenarios.factors, expression)
    return selected


def _plain_values(factor: Factor) -> Sequence[Level]:
    """What the levels stand for in a condition. A label stands for itself, unless for a number."""
    if factor.expressions is None:
        return factor.levels
    values = [None if x == "None" else plain_scalar(x) for x in factor.expressions.values()]
    if all(isinstance(value, int | float | None) for value in values):
        return values
    return [None if x is None else label for label, x in zip(factor.levels, values, strict=True)]


def _column(factor: Factor, values: Sequence[Level], codes: Ints) -> Value:
    """A factor in some scenarios, of which all or none have the value `None`."""
    used, positions = np.unique(codes, return_inverse=True)

    def column(levels: Sequence[Level]) -> Batch:
        return _batch(factor.name, [levels[code] for code in used.tolist()]).take(positions)

    first = values[codes[0]]
    value = None if first is None else column(values).spread(len(codes))
    if factor.expressions is not None:
        return Labelled(column(factor.levels), value)
    if isinstance(first, tuple):
        return Labelled(column(list(map(list_text, values))), value)
    return value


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
        if any(isinstance(level, str | tuple) for level in factor.levels[:2])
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
