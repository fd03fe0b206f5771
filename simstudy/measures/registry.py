"""From the text that users write to measures."""

import inspect
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType

import simstudy.measures.formulas
from simstudy.core.errors import InputError, unknown
from simstudy.measures.arguments import level_of, split_arguments
from simstudy.measures.cells import NullLevels
from simstudy.measures.expression import Expression, field_expression, parse_expression
from simstudy.measures.measure import MEASURES, Measure

__all__ = ["MEASURES", "Measure", "measure_of_field", "parse_measure", "usual_measures"]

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
_NAMED = re.compile(r"([^\W\d][\w .%-]*?)\s*:(.*)", re.DOTALL)


def parse_measure(text: str, own: Mapping[str, Measure] = MappingProxyType({})) -> Measure:
    """The measure written as `bias`, `mean(se > 1)` or `size: rejection(0.01)`.

    `own` are a study's own measures, by name.
    """
    if (text := text.strip()) in own:
        return own[text]
    if named := _NAMED.fullmatch(text):
        return _named(named[1], parse_measure(named[2], own))
    if text.count("(") != text.count(")") and not re.search("['\"`]", text):
        raise InputError(
            f"the brackets of {text!r} do not match. In a list or mapping on one line, "
            "put a measure with a comma in quotes"
        )
    call = re.fullmatch(r"([^(]*)\((.*)\)", text, re.DOTALL)
    name, arguments = (call[1].strip(), call[2].strip()) if call else (text, "")
    if name in own and own[name].definition != name:
        raise InputError(f"{name} stands for {own[name].definition}, and takes no argument")
    if name not in own and name not in MEASURES:
        raise InputError(_unknown_measure(name, own))
    return _with_arguments(own.get(name) or MEASURES[name], *split_arguments(arguments))


def usual_measures(fields: Collection[str], has_truth: bool) -> list[Measure]:
    """The measures for a study that names none, given the fields that its methods give."""
    usual = [
        found
        for found in map(parse_measure, _USUAL)
        if all(field in fields for field in found.fields) and (has_truth or not found.needs_truth)
    ]
    return usual or [measure_of_field("mean", field) for field in sorted(fields)]


def measure_of_field(kind: str, field: str) -> Measure:
    """Such as `mean(se)`, for a field whose name may read like an expression."""
    return parse_measure(f"{kind}({field_expression(field).text})")


def _named(name: str, measure: Measure) -> Measure:
    if name in MEASURES and measure.definition != name:
        raise InputError(f"{name!r} is a built-in measure. Give {measure.definition} another name")
    return replace(measure, name=name)


def _with_arguments(plain: Measure, positional: list[str], keywords: dict[str, str]) -> Measure:
    """Fill in the parameters that a measure's formula has."""
    kind, takes = plain.kind, inspect.signature(plain.formula).parameters
    measure, written = plain, []
    probability = None
    for name in takes.keys() & {"p", "level"}:
        probability = _probability(kind, name, positional, keywords)
    if "values" in takes:
        text = positional.pop(0) if positional else keywords.pop("field", "")
        measure = _of_expression(measure, parse_expression(text or "estimate"))
        if text and measure.expression:
            written.append(measure.expression.text)
    if probability is not None:
        measure = replace(measure, probability=probability)
        written.append(repr(probability))
    given = keywords.pop("given", None)
    if "null" in takes:
        measure = replace(measure, null=_null_levels(kind, keywords))
        written += [f"{factor}={level!r}" for factor, level in measure.null]
    elif keywords:
        positional += [f"{key}={value}" for key, value in keywords.items()]
    if positional:
        allowed = "no further argument" if written else "no argument"
        raise InputError(
            f"the measure {kind} takes {allowed} but given=, and was given {positional[0]!r}"
        )
    if given is not None:
        measure = _conditional(measure, condition := parse_expression(given))
        written.append(f"given={condition.text}")
    definition = f"{kind}({', '.join(written)})" if written else kind
    return replace(measure, name=definition, definition=definition)


def _of_expression(measure: Measure, expression: Expression) -> Measure:
    measure = replace(
        measure, expression=expression, fields=expression.fields, needs_truth=expression.needs_truth
    )
    if measure.kind != "mean" or not expression.is_condition:
        return measure
    if expression.is_field:
        return replace(measure, counts_failures=True)
    formula = simstudy.measures.formulas.share_of_condition
    return replace(measure, formula=formula, is_proportion=True, counts_failures=True)


def _conditional(measure: Measure, condition: Expression) -> Measure:
    if not condition.is_condition:
        raise InputError(f"given= needs a condition such as p_value <= 0.05, not {condition.text}")
    fields = tuple(dict.fromkeys([*measure.fields, *condition.fields]))
    needs_truth = measure.needs_truth or condition.needs_truth
    return replace(measure, given=condition, fields=fields, needs_truth=needs_truth)


def _probability(
    kind: str, parameter: str, positional: list[str], keywords: dict[str, str]
) -> float | None:
    """Take a quantile's `p`, or a test's optional `level`, out of the arguments."""
    # Any keyword of a measure with a null scenario is a factor.
    text = None if kind == "adjusted_power" else keywords.pop(parameter, None)
    if text is None and positional:
        text = positional.pop(0 if math.isfinite(as_number(positional[0])) else -1)
    if text is None and parameter == "level":
        return None
    if not 0 < (p := as_number(text or "")) < 1:
        example, given = 0.9 if parameter == "p" else 0.01, f", not {text!r}" if text else ""
        raise InputError(
            f"{kind} needs a probability between 0 and 1, as in {kind}({example}){given}"
        )
    return p


def _null_levels(kind: str, keywords: Mapping[str, str]) -> NullLevels:
    if not keywords:
        raise InputError(f"{kind} needs the level at which the null holds, as in {kind}(effect=0)")
    return tuple((factor, level_of(text)) for factor, text in sorted(keywords.items()))


def as_number(text: str) -> float:
    """The number that a text spells, or else `nan`."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _unknown_measure(name: str, own: Iterable[str]) -> str:
    for ours, others in _ALSO_CALLED.items():
        if name.lower() in others:
            return f"unknown measure {name!r}. Did you mean {ours!r}?"
    return unknown("measure", name, dict.fromkeys([*own, *MEASURES]))
