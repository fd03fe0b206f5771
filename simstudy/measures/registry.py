"""From the names that users write to measures."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import simstudy.measures.formulas  # noqa: F401 (fills MEASURES)
from simstudy.core.errors import InputError, unknown
from simstudy.measures.measure import MEASURES, Measure

__all__ = ["MEASURES", "Measure", "parse_measure", "usual_measures"]

_USUAL = (
    "mean",
    "bias",
    "empirical_se",
    "rmse",
    "model_se",
    "coverage",
    "width",
    "rejection",
    "rate",
)

#: What papers and other tools call a measure, where spelling would not lead to ours.
_ALSO_CALLED = {
    "rejection": ("power", "size", "type1", "type_1_error", "type_i_error", "level", "edr"),
    "coverage": ("cover", "ecr"),
    "bias_eliminated_coverage": ("becover",),
    "empirical_se": ("empse", "se"),
    "variance": ("var",),
    "width": ("length",),
    "rate": ("probability", "proportion"),
}


def parse_measure(text: str) -> Measure:
    """The measure written as `bias`, `quantile(0.9)` or `mean(se)`."""
    call = re.fullmatch(r"([^(]*)\((.*)\)", text.strip(), re.DOTALL)
    name, argument = (call[1].strip(), call[2].strip()) if call else (text.strip(), "")
    if name not in MEASURES:
        raise InputError(_unknown_measure(name))
    found = MEASURES[name]
    if found.parameter is None:
        if argument:
            raise InputError(f"the measure {name} takes no argument, but was given {argument!r}")
        return found
    argument = re.sub(rf"^{found.parameter.name}\s*=\s*", "", argument)
    if found.parameter.name == "p":
        p = _probability(name, argument)
        return replace(found, name=f"{name}({p!r})", arguments=(p,))
    if field := argument.strip("\"'"):
        return replace(found, name=f"{name}({field})", fields=(field,), arguments=(field,))
    return found


def usual_measures(fields: Collection[str], has_truth: bool) -> list[Measure]:
    """The measures for a study that names none, given the fields that its methods give."""
    usual = [
        found
        for found in map(parse_measure, _USUAL)
        if all(field in fields for field in found.fields) and (has_truth or not found.needs_truth)
    ]
    return usual or [parse_measure(f"mean({field})") for field in sorted(fields)]


def _unknown_measure(name: str) -> str:
    for ours, others in _ALSO_CALLED.items():
        if name.lower() in others:
            return f"unknown measure {name!r}. Did you mean {ours!r}?"
    return unknown("measure", name, MEASURES)


def _probability(name: str, argument: str) -> float:
    try:
        p = float(argument)
    except ValueError:
        p = math.nan
    if not 0 < p < 1:
        given = f", not {argument!r}" if argument else ""
        raise InputError(f"{name} needs a probability between 0 and 1, as in {name}(0.9){given}")
    return p
