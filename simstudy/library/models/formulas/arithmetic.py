"""Refusing arithmetic that the grammar of formulas would silently read as something else."""

from collections.abc import Iterator
from typing import Any

from simstudy.core.errors import InputError

ONE_RESPONSE = 'a formula has one response. For arithmetic, write "I(y - x) ~ ..."'


def refuse_arithmetic(tree: Any, context: dict[str, Any]) -> None:
    """Check formulaic's syntax tree for operators that change nothing, such as that of `x**2`."""
    if not hasattr(tree, "operator"):
        return
    if tree.operator.symbol == "~" and len(tree.args) == 2 and hasattr(tree.args[0], "operator"):
        raise InputError(ONE_RESPONSE)
    for part in tree.args:
        refuse_arithmetic(part, context)
    if len(tree.args) != 2:
        return
    symbol, (left, right) = tree.operator.symbol, tree.args
    if symbol not in ("**", "^", "*", ":", "-"):
        return
    first, second = ([*side.to_terms(context=context)] for side in (left, right))
    if len(first) == 1 and symbol in ("**", "^"):
        base = str(first[0]) if len(first[0].factors) == 1 else "x"
        raise InputError(
            f"in a formula, {symbol} crosses terms, so {first[0]}{symbol}{right} is just "
            f"{first[0]}. For a power, write I({base}**{right})"
        )
    if len(first) == 1 and symbol in ("*", ":") and first == second:
        raise InputError(
            f"in a formula, {first[0]}{symbol}{first[0]} is just {first[0]}. "
            f"For a square, write I({first[0]}**2)"
        )
    if symbol == "-" and not any(term in first or str(term) == "1" for term in second):
        before = [f"{term} " for term in first if str(term) != "1"] or [""]
        raise InputError(
            f"in a formula, - removes a term, and {second[0]} is not among those before it. "
            f"For a minus sign, write I({before[-1]}- {second[0]})"
        )


def nestings(tree: Any, context: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """The factors on both sides of each `/`. Only their values tell whether it was to divide."""
    if not hasattr(tree, "operator"):
        return
    if tree.operator.symbol == "/":
        factors = (factor for term in tree.to_terms(context=context) for factor in term.factors)
        yield tuple(dict.fromkeys(f.expr for f in factors if f.eval_method.value != "literal"))
    for part in tree.args:
        yield from nestings(part, context)
