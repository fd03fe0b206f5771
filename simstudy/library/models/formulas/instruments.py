"""The first stage in a formula, as in `y ~ w + [x ~ z1 + z2]`."""

from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_EXPRESSION_LENGTH
from simstudy.library.models.formulas.parsing import INTERCEPT, Term, parse_formula
from simstudy.library.models.formulas.random_terms import split_outside_brackets

FIRST_STAGE = '"y ~ w + [x ~ z1 + z2]"'


def split_instruments(text: str) -> tuple[str, tuple[Term, ...]]:
    """The formula without its instruments, and all exogenous terms if it has any instruments."""
    if text.count("~") < 2 or "[" not in text or len(text) > MAX_EXPRESSION_LENGTH:
        return text, ()
    response, _, right = text.partition("~")
    summands = split_outside_brackets(right, ("+", "-"))
    stages = [(sign, part.strip()) for sign, part in summands if "~" in part and "[" in part]
    if not stages:
        return text, ()
    sign, stage = stages[0]
    sides = [side.strip() for _, side in split_outside_brackets(stage[1:-1], ("~",))]
    is_plain = sign != "-" and stage[0] + stage[-1] == "[]" and len(sides) == 2 and all(sides)
    if len(stages) > 1 or not is_plain:
        raise InputError(f"cannot read {stage}. Add one first stage, as in {FIRST_STAGE}")
    structural, first = (f"{response}~{right.replace(stage, side)}" for side in sides)
    exogenous = parse_formula(first)[1]
    for term in parse_formula(f"y ~ {sides[0]}")[1]:
        if term != INTERCEPT and any(set(term) == set(other) for other in exogenous):
            name = ":".join(factor.text for factor in term)
            raise InputError(f"{name} is endogenous, so write it only before the ~ in {stage}")
    return structural, exogenous
