"""From the text of a formula to its terms, by formulaic's parser and nothing else of it.

Importing formulaic takes longer than many studies, so what it parses is kept on disk, and a plain
sum of names is read without it.
"""

import contextlib
import hashlib
import json
import re
from functools import lru_cache
from importlib import metadata
from typing import Any, Literal, NamedTuple, TypeAlias
from uuid import uuid4

from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_EXPRESSION_LENGTH, MAX_FORMULA_TERMS
from simstudy.jit.cache import cache_root
from simstudy.library.models.formulas.arithmetic import ONE_RESPONSE, nestings, refuse_arithmetic

_CACHE_FORMAT = 2
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PLAIN_SUM = re.compile(rf" *{_NAME} *~ *{_NAME} *(\+ *{_NAME} *)*")


class FormulaFactor(NamedTuple):
    """A number, a variable's name or an expression, as formulaic writes it."""

    text: str
    method: Literal["literal", "lookup", "python"]


Term: TypeAlias = tuple[FormulaFactor, ...]

INTERCEPT: Term = (FormulaFactor("1", "literal"),)


@lru_cache(maxsize=1024)
def parse_formula(
    text: str, columns: tuple[str, ...] = ()
) -> tuple[FormulaFactor, tuple[Term, ...]]:
    """The response and the terms. A `.` stands for all other `columns`."""
    if _PLAIN_SUM.fullmatch(text) and len(text) <= MAX_FORMULA_TERMS:
        left, *right = (FormulaFactor(name, "lookup") for name in re.findall(_NAME, text))
        return left, (INTERCEPT, *((factor,) for factor in dict.fromkeys(right)))
    key = json.dumps([_CACHE_FORMAT, metadata.version("formulaic"), text, columns])
    file = cache_root() / "formulas" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    try:
        sides = json.loads(file.read_bytes())
    except (OSError, ValueError):
        sides = _parsed(text, columns)
        with contextlib.suppress(OSError):  # nowhere is writable: parse in every process
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(uuid4().hex)
            draft.write_text(json.dumps(sides), encoding="ascii")
            draft.replace(file)
    response, *terms = (tuple(FormulaFactor(*factor) for factor in term) for term in sides)
    return response[0], tuple(terms)


@lru_cache(maxsize=1024)
def nested_factors(text: str, columns: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """For each `/` between terms, the factors on its two sides."""
    response, terms = parse_formula(text, columns)
    factors = {response, *(factor for term in terms for factor in term)}
    if text.count("/") <= sum(factor.text.count("/") for factor in factors):
        return ()
    from formulaic.parser import DefaultFormulaParser

    context = _context(columns)
    return tuple(nestings(DefaultFormulaParser().get_ast(text, context=context), context))


def _context(columns: tuple[str, ...]) -> dict[str, Any]:
    """What formulaic needs to expand a `.`, also in a part of a formula such as `. - x`."""
    context = {"__formulaic_variables_available__": list(columns)} if columns else {}
    return context | {"__formulaic_variables_used_lhs__": []}


def _parsed(text: str, columns: tuple[str, ...]) -> list[list[tuple[str, str]]]:
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(f"the formula is longer than {MAX_EXPRESSION_LENGTH:,} characters")
    context = _context(columns)
    try:
        tree = DefaultFormulaParser().get_ast(text, context=context)
        _most_terms(tree, len(columns))
        formula = Formula(text, _context=context)
        refuse_arithmetic(tree, context)
    except (RecursionError, MemoryError):
        raise InputError("the formula is too long. Put its variables in a matrix") from None
    except (
        FormulaicError,
        SyntaxError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        StopIteration,
    ) as error:
        raise InputError(f"cannot read the formula {text[:100]!r}: {_reason(error)}") from None
    left, right = (getattr(formula, side, None) for side in ("lhs", "rhs"))
    if not isinstance(left, SimpleFormula) or not isinstance(right, SimpleFormula):
        advice = 'Write "y ~ x + (1 | g)"' if "|" in text else 'Write "y ~ x"'
        raise InputError(f"the formula {text[:100]!r} needs a response, a ~ and terms. {advice}")
    if len(left) != 1 or len(left[0].factors) != 1:
        raise InputError(ONE_RESPONSE)
    if not len(right):
        raise InputError(f"the formula {text[:100]!r} has no terms")
    return [[(f.expr, f.eval_method.value) for f in term.factors] for term in [*left, *right]]


def _reason(error: Exception) -> str:
    if "__formulaic_variables_available__" in str(error):
        return "a . needs data= to name a data set"
    if isinstance(error, SyntaxError) and "as.factor" in (error.text or ""):
        return "for as.factor(g), write C(g)"
    return re.split(r"\n|$", str(error))[0] or "it is incomplete"


def _most_terms(tree: Any, columns: int) -> float:
    """Bound the terms that a syntax tree expands to, before formulaic writes them all out."""
    if not hasattr(tree, "operator"):
        return 1
    symbol, counts = tree.operator.symbol, [_most_terms(part, columns) for part in tree.args]
    if symbol in ("**", "^"):
        power = getattr(tree.args[1], "token", "")
        count = max(counts[0], 2) ** min(float(power) if power.isdecimal() else 1, 30)
    elif symbol in (":", "*"):
        count = counts[0] * counts[1] + (sum(counts) if symbol == "*" else 0)
    else:
        count = columns if symbol == "." else sum(counts)
    if count > MAX_FORMULA_TERMS:
        raise InputError(f"the formula expands to more than {MAX_FORMULA_TERMS:,} terms")
    return float(count)
