"""Holding a method to one form in a scenario, as the user's Python may return any.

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
    """The results with just the form's targets and fields. Those that they lack are missing.

    Raises
    ------
    RunError
        If a row that did not fail has a value for which the form has no place.
    """
    for target, result in results.items():
        for name in result.fields:
            if name not in form.get(target, ()) and not (np.isnan(result[name]) | failed).all():
                raise RunError(f"{key}: {_misfit(target, name, form)}")
    filled = {}
    for target, names in form.items():
        result = results.get(target, Result({}))
        fields = {name: result.fields.get(name, np.full(1, np.nan)) for name in names}
        filled[target] = replace(result, fields=fields)
    return filled


def _misfit(target: str, name: str, form: Form) -> str:
    if target in form and {name, *form[target]} == {EVENT, "estimate"}:
        return (
            f"{repr(target) if target else 'it'} is a truth value in some replicates and a number "
            "in others. Return the same form in all, or None where there is no answer"
        )
    extra = target if target and target not in form else name
    return (
        f"it gives {extra!r} in some replicates, but not in the first that worked. "
        "Return the same keys in all, with nan where there is no answer"
    )
