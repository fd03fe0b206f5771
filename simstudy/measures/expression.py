"""Expressions in a replicate's result fields and truth, such as `p_value < 0.01`."""

import ast
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.result import EVENT
from simstudy.core.values import Value, noun_of
from simstudy.language.compiler import CONSTANTS
from simstudy.language.scope import Outcome
from simstudy.language.standalone import prepare
from simstudy.language.syntax import parse
from simstudy.measures.cells import Cells

#: What an expression may read besides result fields.
_OF_THE_CELL = ("truth", "significance", "confidence")
#: The functions of a vector that also take a single number.
_REDUCTIONS = ("all", "any", "length", "max", "mean", "min", "sum")
_LISTS = ast.List | ast.Tuple | ast.ListComp | ast.GeneratorExp
_VALUES_AT_ONCE = 1 << 18
_TRIAL_ROWS = 4
_OPERATOR = re.compile(r"[<>=!*+^&|,'\"`]")


@dataclass(frozen=True)
class Expression:
    """`text` is canonical, `names` are those that it reads, and a condition is true or false."""

    text: str
    names: tuple[str, ...]
    is_condition: bool
    is_field: bool = False

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if self.is_field or name not in _OF_THE_CELL)

    @property
    def needs_truth(self) -> bool:
        return "truth" in self.names and not self.is_field

    def values(self, cells: Cells) -> Floats:
        """Its value in each replicate, which is missing wherever anything that it reads is."""
        if self.is_field:
            return cells.field(self.names[0])
        shape = cells.failed.shape
        read = {name: np.broadcast_to(_read(name, cells), shape) for name in self.names}
        values, step = np.empty(shape), max(1, _VALUES_AT_ONCE // max(1, shape[0]))
        for start in range(0, shape[1], step):
            part = np.s_[:, start : start + step]
            own = {name: column[part].ravel() for name, column in read.items()}
            value, faults = _evaluate(self.text, own)
            missing = np.logical_or.reduce([faults.failed, *map(np.isnan, own.values())])
            values[part] = np.where(missing, np.nan, value.data).reshape(shape[0], -1)
        return values


def field_expression(name: str) -> Expression:
    """One result field. Its text is quoted where it would otherwise be read as something else."""
    text = name if _field_named(name) == name else repr(name)
    return Expression(text, (name,), name == EVENT, is_field=True)


def parse_expression(text: str) -> Expression:
    """Read and check an expression. Any name that is not one of a few is taken for a field."""
    if (field := _field_named(text)) is not None:
        return field_expression(field)
    tree = parse(text)
    if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
        return field_expression(tree.value)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for call in calls:
        _refuse_unfit(call)
    in_calls = {node for call in calls for node in ast.walk(call.func)}
    variables = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in in_calls]
    names = tuple(dict.fromkeys(n.id for n in variables if n.id not in CONSTANTS))
    if not names:
        raise InputError(f"{text!r} reads no result field, such as estimate or p_value")
    for node in variables:
        node.id = node.id if node.id.isidentifier() else f"`{node.id}`"
    text = ast.unparse(tree)
    value = _evaluate(text, dict.fromkeys(names, np.ones(_TRIAL_ROWS))).value
    if not isinstance(value, Batch) or value.ndim or value.kind is Kind.TEXT:
        raise InputError(f"{text!r} must give a number or a truth value, not {noun_of(value)}")
    return Expression(text, names, value.kind is Kind.TRUTH)


def _field_named(text: str) -> str | None:
    """The text itself, if it is a name like `se` or `p.adj`, or words that make no expression."""
    if text in _OF_THE_CELL or text != text.strip() or not text:
        return None
    if re.fullmatch(r"[^\W\d][\w.]*", text):
        return text
    with suppress(InputError):
        parse(text)
        return None
    return None if _OPERATOR.search(text) or text.count("(") != text.count(")") else text


def _refuse_unfit(call: ast.Call) -> None:
    name = ast.unparse(call.func)
    if name in ("isnan", "failed", "otherwise"):
        raise InputError(
            "a replicate with a missing value is a failure: use the measure failure, "
            "on_failure, or otherwise(...) in the method"
        )
    if name in ("draw", "sample"):
        raise InputError(f"a measure cannot call {name}: draw in a method, and return the value")
    has_list = any(isinstance(node, _LISTS) for node in ast.walk(call))
    if name in _REDUCTIONS and len(call.args) == 1 and not has_list:
        raise InputError(
            f"within a measure, {ast.unparse(call)} would see one replicate at a time. "
            "For a function of all replicates, write a @simstudy.measure"
        )


def _read(name: str, cells: Cells) -> Floats:
    if name not in _OF_THE_CELL:
        return cells.field(name)
    return cells.given_truth() if name == "truth" else getattr(cells, name)[:, np.newaxis]


def _evaluate(text: str, columns: Mapping[str, Floats]) -> Outcome:
    batches = {
        name: Batch(values, kind=Kind.TRUTH if name == EVENT else Kind.NUMBER)
        for name, values in columns.items()
    }
    return _compiled(text, tuple(columns))(batches, len(next(iter(columns.values()))), 0)


@lru_cache(maxsize=256)
def _compiled(
    text: str, names: tuple[str, ...]
) -> Callable[[Mapping[str, Value], int, int], Outcome]:
    return prepare(text, names, {})
