"""lme4's terms for random effects, such as `(1 + x | g)`: their grammar and their columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_EXPRESSION_LENGTH
from simstudy.core.values import Composite
from simstudy.library.models.formulas.coding import DesignLayout
from simstudy.library.models.formulas.parsing import INTERCEPT, Term, parse_formula

_TOKEN = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|\|\||[][(){}|~+-]""")
_SLOPES = re.compile(r"[\[^|~]")  # and the rest of fixest's grammar
_ABSORBED = 'List factors or their interactions, as in "y ~ x | unit + region:year"'
_FORM = 'Add each random term in its own brackets, as in "y ~ x + (1 + x | g)"'


class RandomTerm(NamedTuple):
    """Effects of `terms` that differ between the levels of `group`, and may be correlated."""

    terms: tuple[Term, ...]
    group: Term

    @property
    def group_name(self) -> str:
        return ":".join(factor.text for factor in self.group)


@dataclass(frozen=True, eq=False)
class RandomDesign(Composite):
    """A formula's random terms, the columns of each, and the values of the factors."""

    terms: tuple[RandomTerm, ...]
    layouts: tuple[DesignLayout, ...]
    values: dict[str, Batch]
    width: int

    def with_values(self, values: dict[str, Batch]) -> "RandomDesign":
        return replace(self, values=values)


def split_random_terms(text: str) -> tuple[str, tuple[RandomTerm, ...]]:
    """The formula without its random terms, and those terms. A factor's stand together."""
    if "|" not in text or "~" not in text or len(text) > MAX_EXPRESSION_LENGTH:
        return text, ()
    response, _, right = text.partition("~")
    fixed, by_group = "", dict[frozenset[object], list[RandomTerm]]()
    for sign, summand in split_outside_brackets(right, ("+", "-")):
        inside = summand.strip()[1:-1] if _is_bracketed(summand.strip()) else ""
        parts = split_outside_brackets(inside, ("|", "||"))
        if len(parts) == 1:
            fixed += sign + summand if fixed or sign == "-" else summand
            continue
        if sign == "-" or len(parts) > 2 or not all(part.strip() for _, part in parts):
            raise InputError(f"cannot read the random term {sign}{summand.rstrip()}. {_FORM}")
        for term in _expanded(parts[0][1], parts[1][1], independent=parts[1][0] == "||"):
            alike = by_group.setdefault(frozenset(term.group), [])
            alike.append(term._replace(group=alike[0].group) if alike else term)
    terms = tuple(term for alike in by_group.values() for term in alike)
    return (f"{response}~{fixed.rstrip() or ' 1'}", terms) if terms else (text, ())


def split_absorbed(text: str) -> tuple[str, tuple[RandomTerm, ...]]:
    """The formula before a `|` outside all brackets, and an intercept for each factor after it."""
    parts = (
        split_outside_brackets(text, ("|",))
        if "|" in text and len(text) <= MAX_EXPRESSION_LENGTH
        else []
    )
    if len(parts) < 2 or "~" not in parts[0][1]:
        return text, ()
    factors = parts[1][1]
    if len(parts) > 2 or not factors.strip() or _SLOPES.search(factors):
        raise InputError(f"cannot read what follows the | in {text[:100]!r}. {_ABSORBED}")
    groups = [term for term in parse_formula(f"y ~ {factors}")[1] if term != INTERCEPT]
    if not groups or any(factor.method == "literal" for group in groups for factor in group):
        raise InputError(f"{factors.strip()} is no factor to absorb. {_ABSORBED}")
    distinct = {frozenset(group): group for group in groups}.values()
    return parts[0][1].rstrip(), tuple(RandomTerm((INTERCEPT,), group) for group in distinct)


def _expanded(effects: str, groups: str, independent: bool) -> Iterator[RandomTerm]:
    """`a/b` stands for `a` and `a:b`, and `||` gives each term of the effects its own bracket."""
    terms = (INTERCEPT,) if effects.strip() == "1" else parse_formula(f"y ~ {effects}")[1]
    nested = [term for term in parse_formula(f"y ~ {groups}")[1] if term != INTERCEPT]
    if not nested or any(factor.method == "literal" for group in nested for factor in group):
        raise InputError(f"{groups.strip()} is no grouping factor. {_FORM}")
    for group in nested:
        for part in [(term,) for term in terms] if independent else [terms]:
            yield RandomTerm(part, group)


def _depths(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each bracket, operator and quotation, with the brackets that are open after it."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        yield token, depth


def split_outside_brackets(text: str, operators: tuple[str, ...]) -> list[tuple[str, str]]:
    """The parts between operators outside all brackets, each with the operator before it."""
    parts, before, start = [], "", 0
    for token, depth in _depths(text):
        if depth == 0 and token[0] in operators:
            parts.append((before, text[start : token.start()]))
            before, start = token[0], token.end()
    return [*parts, (before, text[start:])]


def _is_bracketed(text: str) -> bool:
    closing = next((token.end() for token, depth in _depths(text) if depth == 0), 0)
    return text.startswith("(") and closing == len(text)
