"""YAML read as people mean it: no octal, no `1:10`, no `no`, no dates, and keys that stay text."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_NESTING, MAX_REPEATED_TEXT, MAX_STUDY_BYTES

_WHOLE = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3}){0,30}")
_DECIMAL = re.compile(r"[-+]?([0-9]+(_[0-9]{3})*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.?(inf|Inf|INF)|\.?(nan|NaN|NAN)")
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_QUOTE_IT = "Put the whole expression in single quotes"


def plain_scalar(text: str) -> Any:
    """The value of a word written without quotes."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return _WORDS.get(text, text)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_STUDY_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def parse_yaml(text: str, origin: object) -> dict[str, Any]:
    """Read a document of keys and values. Messages begin with `origin` and the line."""
    try:
        document = _Reader(text).document()
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{origin}, {_explain(error, text)}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not plain UTF-8 text: {error}") from error
    if not isinstance(document, dict | None):
        raise InputError(f"{origin} must hold keys and values, such as `replicates: 1000`")
    return document or {}


def dump_study(config: Mapping[str, Any]) -> str:
    """Write a study's config as YAML that reads back to the same values."""
    return yaml.dump(dict(config), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)


class _Mistake(yaml.MarkedYAMLError):
    """Valid YAML that cannot be what its author meant."""

    def __init__(self, problem: str, event: Any) -> None:
        super().__init__(problem=problem, problem_mark=event.start_mark)


class _Reader:
    """Builds values from the parser's events, so that limits hold before anything grows."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._repeated = 0

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                if document is not None:
                    raise _Mistake("a second document starts here. Remove the `---`", event)
                document = self._value(next(self._events), 0, in_brackets=False)
        return document

    def _value(self, event: Any, depth: int, in_brackets: bool) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag is not None:
            raise _Mistake("YAML tags are not allowed. For negation write `not`", event)
        if depth > MAX_NESTING:
            raise _Mistake(f"nesting is past the limit of {MAX_NESTING} levels", event)
        size_before = self._size
        self._size += 1
        if isinstance(event, yaml.ScalarEvent):
            text = self._text(event, in_brackets)
            value = text if event.style else plain_scalar(text)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1, bool(event.flow_style))
        else:
            value = self._mapping(depth + 1, event.flow_style)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _Mistake(f"the alias *{event.anchor} names no finished anchor", event)
        value, size = self._anchors[event.anchor]
        self._size += size
        self._repeated += size
        if self._repeated > MAX_REPEATED_TEXT:
            raise _Mistake(f"aliases repeat past the limit of {MAX_REPEATED_TEXT:,} values", event)
        return value

    def _text(self, event: Any, in_brackets: bool) -> str:
        text: str = event.value
        self._size += len(text)
        if in_brackets and not event.style and text.count("(") != text.count(")"):
            problem = f"inside [...] or {{...}} a comma splits an expression, leaving {text!r}"
            raise _Mistake(f"{problem}. {_QUOTE_IT}, or give it a line of its own", event)
        return text

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _list(self, depth: int, in_brackets: bool) -> list[Any]:
        items: list[Any] = []
        previous_end = -2
        for event in self._children():
            items.append(self._value(event, depth, in_brackets))
            if type(items[-1]) is int and hasattr(event, "value"):
                touches = event.start_mark.index == previous_end + 1
                if touches and re.fullmatch(r"0\d\d", event.value):
                    raise _Mistake("a comma splits a number. Write 1000, not 1,000", event)
                previous_end = event.end_mark.index
        return items

    def _mapping(self, depth: int, in_brackets: bool) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise _Mistake("a key must be a name, not a list or a mapping", event)
            if (key := self._text(event, in_brackets)) in entries:
                raise _Mistake(f"the key {key!r} appears twice", event)
            value = self._value(next(self._events), depth, in_brackets)
            if key != "<<" or event.style:
                entries[key] = value
            elif isinstance(value, dict):
                merged = value | merged
            else:
                raise _Mistake("`<<` takes one mapping", event)
        return merged | entries


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.splitlines() or [""]
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    number = next((mark.line for mark in marks if "".join(lines[mark.line :]).strip()), 0)
    line = lines[number]
    if isinstance(error, _Mistake):
        hint = ""
    elif spaced := [n for n in (number, number - 1) if n >= 0 and "\xa0" in lines[n]]:
        hint = f". Line {spaced[0] + 1} holds a no-break space. Type a plain one"
    elif "\t" in line:
        hint = ". Indent with spaces, not tabs"
    else:
        hint = (
            ". Check the indentation and the brackets. An expression that holds `: `, or starts "
            "with a quote or a bracket, needs single quotes around all of it"
        )
    return f"line {number + 1}: {error.problem}{hint}\n    {line.strip()[:200]}"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def _represent_text(self, text: str) -> yaml.Node:
        style = None if isinstance(plain_scalar(text), str) else "'"
        # Only double quotes keep line breaks and control characters exactly.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, style if text.isprintable() else '"'
        )

    def _represent_list(self, items: list[Any]) -> yaml.Node:
        simple = not any(isinstance(i, dict) or re.search(r"[()]", str(i)) for i in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=simple)


_Dumper.add_representer(str, _Dumper._represent_text)
_Dumper.add_representer(list, _Dumper._represent_list)
