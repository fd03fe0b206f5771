"""The form of a method in a scenario, which the user's Python may vary between replicates.

Otherwise the targets and fields of a stored row would be those of whichever rows shared its batch.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.core.batch import Batch
from simstudy.core.errors import RunError
from simstudy.core.result import EVENT, Result
from simstudy.core.values import Value

#: The fields of each target.
Form: TypeAlias = Mapping[str, Collection[str]]


def is_freeform(value: Value) -> bool:
    """Whether it is only numbers and mappings of them, and not a test's result or a fit."""
    if isinstance(value, dict):
        return all(part is None or is_freeform(part) for part in value.values())
    return isinstance(value, Batch)


def conformed(
    results: Mapping[str, Result], form: Form, failed: Bools, key: str
) -> dict[str, Result]:
    """The results with all of the form's targets and fields, and others only if they have values.

    Raises
    ------
    RunError
        If they cannot be made to fit, as a truth value cannot where the form has a number.
    """
    filled = {}
    for target in dict.fromkeys([*form, *results]):
        result, expected = results.get(target, Result({})), form.get(target, ())
        given = [name for name in result.fields if not (np.isnan(result[name]) | failed).all()]
        if given and (clash := _clash(target, given, form)):
            raise RunError(f"{key}: {clash} in others. Return the same form in all")
        names = dict.fromkeys([*expected, *given])
        fields = {name: result.fields.get(name, np.full(1, np.nan)) for name in names}
        if fields:
            filled[target] = replace(result, fields=fields)
    return filled


def _clash(target: str, given: Collection[str], form: Form) -> str | None:
    if (target == "") != ("" in form):
        return "it is one result in some replicates and a dict of targets"
    expected = form.get(target, ())
    if len(given) == len(expected) == 1 and {*given, *expected} == {EVENT, "estimate"}:
        name = repr(target) if target else "it"
        return f"{name} is a truth value in some replicates and a number"
    return None
