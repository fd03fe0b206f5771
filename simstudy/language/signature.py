"""What a function's annotations ask of its arguments."""

import inspect
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError, suggest
from simstudy.core.parameters import WHOLE, Form, Rule, Syntax
from simstudy.core.registry import Function, Trait
from simstudy.core.values import Value, as_batch, is_matrix_list, noun_of
from simstudy.language.elements import Elements
from simstudy.streams.address import Streams


@dataclass(frozen=True)
class Accepted:
    """One kind of argument that a parameter takes.

    Attributes
    ----------
    deliver
        Turns a fitting value into what the function receives, given the number of rows.
    is_option
        The function sees one plain value, so the rows of a call must agree in it.
    elements
        For a list or mapping, what each element may be.
    """

    wording: str
    fits: Callable[[Value], bool]
    deliver: Callable[[Value, int], Any] = lambda value, rows: value
    rules: tuple[Rule, ...] = ()
    is_batch: bool = False
    is_option: bool = False
    choices: tuple[object, ...] = ()
    elements: tuple["Accepted", ...] = ()


@dataclass(frozen=True)
class Parameter:
    name: str
    accepted: tuple[Accepted, ...]
    default: Value | None  # as a value of the language, where the function expects one
    syntax: Syntax | None
    takes_function: bool

    @property
    def takes_rows(self) -> bool:
        """Whether a number that differs between rows costs no more than a shared one."""
        return not any(kind.is_option for kind in self.accepted)


@dataclass(frozen=True)
class Signature:
    """A function's parameters as users see them, and those that the caller fills in."""

    public: inspect.Signature
    parameters: dict[str, Parameter]
    context_name: str | None
    streams_name: str | None


@lru_cache(maxsize=2048)
def signature_of(function: Function) -> Signature:
    declared = inspect.signature(function.implementation, eval_str=True).parameters.values()
    public = [p for p in declared if p.annotation is not Context and p.annotation is not Streams]
    if function.has(Trait.COMPILES):
        public = [parameter for parameter in public if parameter.name != "compiler"]
    return Signature(
        inspect.Signature(public),
        {parameter.name: _parameter(parameter) for parameter in public},
        next((p.name for p in declared if p.annotation is Context), None),
        next((p.name for p in declared if p.annotation is Streams), None),
    )


def fitting_kind(accepted: Sequence[Accepted], value: Value, name: str) -> tuple[Accepted, Value]:
    """Find the first kind that a value fits, and give the value in that kind's terms."""
    for kind in accepted:
        convertible = kind.is_batch and (isinstance(value, str) or is_matrix_list(value))
        candidate = as_batch(value) if convertible else value
        if kind.fits(candidate):
            return kind, candidate
    if isinstance(value, Batch) and value.label_codes:
        return fitting_kind(accepted, value.as_codes(), name)
    choices = [choice for kind in accepted for choice in kind.choices]
    if choices and (word := single_text(value)) is not None:
        raise InputError(f"{name} cannot be {word!r}. {suggest(word, choices)}")
    wanted = " or ".join(dict.fromkeys(kind.wording for kind in accepted))
    mistake = f"{name} must be {wanted}, not {noun_of(value)}"
    if (word := single_text(value)) and word.endswith(")"):
        mistake += f". A level that is an expression needs a label, as in `label: {word}`"
    raise InputError(mistake)


def single_text(value: Value) -> str | None:
    """The first row's word, if the value is one piece of text."""
    if _is_scalar(value) and value.kind is Kind.TEXT and not np.isnan(value.data[0]):
        return str(value.levels[int(value.data[0])])
    return value if isinstance(value, str) else None


def _parameter(declared: inspect.Parameter) -> Parameter:
    marks = _marks(declared.annotation)
    accepted = _accepted(declared.annotation, ())
    default = declared.default
    if accepted[0].is_batch and isinstance(default, int | float | np.ndarray):
        default = Batch.of(np.atleast_1d(default))
    return Parameter(
        declared.name,
        accepted,
        default if isinstance(default, Batch) else None,
        next((mark for mark in marks if isinstance(mark, Syntax)), None),
        any(mark is Form.STATISTIC for mark in marks),
    )


def _marks(annotation: Any) -> list[object]:
    """The metadata of an annotation, and of the members of a union."""
    if get_origin(annotation) is Annotated:
        return list(get_args(annotation)[1:])
    members = get_args(annotation) if _is_union(annotation) else ()
    return [mark for member in members for mark in _marks(member)]


def _is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (types.UnionType, typing.Union)


def _accepted(annotation: Any, marks: tuple[object, ...]) -> tuple[Accepted, ...]:
    if get_origin(annotation) is Annotated:
        base, *own = get_args(annotation)
        return _accepted(base, (*own, *marks))
    if any(isinstance(mark, Syntax) or mark is Form.STATISTIC for mark in marks):
        return (Accepted("anything", lambda value: True),)
    if _is_union(annotation):
        return tuple(kind for member in get_args(annotation) for kind in _accepted(member, marks))
    rules = tuple(mark for mark in marks if isinstance(mark, Rule))
    forms = [mark for mark in marks if isinstance(mark, Form)]
    if forms or annotation is Batch:
        return (_batch(forms[-1] if forms else None, rules),)
    if annotation in (float, int, bool):
        return (_number_option(annotation, rules),)
    if annotation is str or get_origin(annotation) is Literal:
        return (_text_option(get_args(annotation)),)
    if get_origin(annotation) in (list, dict):
        return (_collection(get_origin(annotation), _accepted(get_args(annotation)[-1], marks)),)
    if annotation in (object, Any, inspect.Parameter.empty):
        return (Accepted("anything", lambda value: True),)
    cls = annotation or type(None)
    return (Accepted(getattr(cls, "noun", "None"), lambda value: isinstance(value, cls)),)


def _is_scalar(value: Value) -> bool:
    return isinstance(value, Batch) and value.ndim == 0


def _batch(form: Form | None, rules: tuple[Rule, ...]) -> Accepted:
    wording, ndim, takes_text = {
        None: ("a number, text or a vector", None, True),
        Form.NUMBER: ("a single number", 0, False),
        Form.NUMERIC: ("a number or a vector", None, False),
        Form.VECTOR: ("a vector of numbers", 1, False),
        Form.LABELS: ("a vector", 1, True),
    }[form]

    def fits(value: Value) -> bool:
        if not isinstance(value, Batch) or ndim not in (None, value.ndim):
            return False
        return takes_text or value.kind is not Kind.TEXT

    def deliver(value: Batch, rows: int) -> object:
        if ndim is None:
            return value
        return value.spread(rows) if ndim else value.spread(rows).data

    return Accepted(wording, fits, deliver, rules, is_batch=True)


def _number_option(cls: type, rules: tuple[Rule, ...]) -> Accepted:
    def fits(value: Value) -> bool:
        if not _is_scalar(value) or value.kind is Kind.TEXT:
            return False
        return cls is not bool or value.kind is Kind.TRUTH

    def deliver(value: Batch, rows: int) -> object:
        return round(value.data[0]) if cls is int else cls(value.data[0])

    wording = {bool: "True or False", int: "a whole number"}.get(cls, "a single number")
    return Accepted(
        wording, fits, deliver, (WHOLE, *rules) if cls is int else rules, is_option=True
    )


def _text_option(choices: tuple[object, ...]) -> Accepted:
    def fits(value: Value) -> bool:
        word = single_text(value)
        return word is not None and (not choices or word in choices)

    wording = f"one of {', '.join(map(repr, choices))}" if choices else "text"
    return Accepted(
        wording, fits, lambda value, rows: single_text(value), is_option=True, choices=choices
    )


def _collection(cls: type, elements: tuple[Accepted, ...]) -> Accepted:
    def fits(value: Value) -> bool:
        if cls is dict:
            return isinstance(value, dict)
        listed = value.positions if isinstance(value, Elements) else value
        is_regular = isinstance(listed, Batch) and listed.ndim > 0 and listed.lengths is None
        return is_regular or isinstance(value, tuple)

    return Accepted("a list" if cls is list else "a mapping", fits, elements=elements)
