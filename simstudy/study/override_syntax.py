"""The text of an override.

Hydra's grammar would refuse or alter expressions, so it reads only its own functions and escapes.
"""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from simstudy.core.errors import InputError, naming
from simstudy.core.limits import MAX_NESTING, MAX_SWEEP_RUNS
from simstudy.study.sequences import generate
from simstudy.study.yaml_text import plain_scalar

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override as HydraOverride

_QUOTED = r""""[^"]*"|'[^']*'"""
_TOKEN = re.compile(rf"(?<!\w)(?:{_QUOTED})|[][(){{}},:]")
_HYDRA_CALL = re.compile(r"(glob|sort|shuffle|tag|interval|int|float|str|bool) *\(.*\)")
_VARIABLE = re.compile(r"(?<![\w.])(?!(?i:true|false)\b)[^\W\d]\w*\b(?! *[(=])")


@dataclass(frozen=True)
class Override:
    """`prefix` is `+`, `++`, `~` or empty, and `text` is what follows the `=`."""

    prefix: str
    key: str
    text: str

    @staticmethod
    def parse(written: str) -> "Override":
        left, equals, text = written.strip().partition("=")
        key = left.lstrip("+~")
        prefix = left.removesuffix(key)
        if not key or prefix not in ("", "+", "++", "~") or bool(equals) == (prefix == "~"):
            raise InputError(f"the override {written!r} must read key=value, +key=value or ~key")
        if equals and not text.strip():
            raise InputError(f"the override {written!r} has no value. To remove the key: ~{key}")
        return Override(prefix, key.strip(), text.strip())

    @property
    def on_factor(self) -> bool:
        return self.key.startswith("grid.") and self.key.count(".") == 1

    @property
    def is_sweep(self) -> bool:
        if self._by_hydra is not None:
            return self._by_hydra.is_sweep_override()
        return self.alternatives() != [self.text]

    def alternatives(self, options: Sequence[str] = ()) -> list[str]:
        """The values of a sweep, or else the one value. A glob picks from `options`."""
        if self._by_hydra is not None:
            from simstudy.study.hydra_grammar import swept_values

            return swept_values(self._by_hydra, options) if self.is_sweep else [self.text]
        if self.text.startswith("choice(") and self.text.endswith(")"):
            return _split(self.text[len("choice(") : -1], ",")
        parts = _split(self.text, ",")
        if len(parts) == 1 and self.text.startswith("range(") and not self.on_factor:
            return [repr(value).removesuffix(".0") for value in generate(self.text)]
        return parts

    def value(self) -> Any:
        """The value of an override that is no sweep."""
        return parse_value(self.text) if self._by_hydra is None else self._by_hydra.value()

    @cached_property
    def _by_hydra(self) -> "HydraOverride | None":
        """Hydra's reading of its functions and escapes. `data.y=sort(x)` stays an expression."""
        in_section = "." in self.key and not self.on_factor
        is_expression = (in_section or self.key in ("truth", "where")) and _VARIABLE.search(
            self.text
        )
        is_call = _HYDRA_CALL.fullmatch(self.text) and not is_expression
        if not is_call and "\\" not in self.text:
            return None
        from simstudy.study.hydra_grammar import parse_override

        try:
            return parse_override(f"value={self.text}")
        except InputError:
            if is_call and not in_section:
                raise
            return None


def expand_globs(overrides: Sequence[str], options_of: Callable[[str], list[str]]) -> list[str]:
    """The overrides, with the options that each glob over a group matches written out."""

    def expanded(written: str) -> str:
        override = Override.parse(written)
        if override.on_factor or not override.text.startswith("glob("):
            return written
        with naming(override.key):
            matched = override.alternatives(options_of(override.key.partition("@")[0]))
        return f"{override.prefix}{override.key}={','.join(matched)}"

    return list(map(expanded, overrides))


def expand_sweeps(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each run of `-m`, the last fastest. A factor's sweep stays in one run."""
    choices = [_choices(written) for written in overrides]
    if not 0 < math.prod(map(len, choices)) <= MAX_SWEEP_RUNS:
        raise InputError(f"a sweep must make between 1 and {MAX_SWEEP_RUNS:,} runs")
    return [list(run) for run in itertools.product(*choices)]


def _choices(written: str) -> list[str]:
    override = Override.parse(written)
    if override.prefix == "~" or override.on_factor:
        return [written]
    return [f"{override.prefix}{override.key}={text}" for text in override.alternatives()]


def parse_value(text: str, depth: int = 0) -> Any:
    """Read `[a, b]`, `{a: b}`, quoted text or a plain word. Commas inside calls split nothing."""
    if depth > MAX_NESTING:
        raise InputError(f"nesting is past the limit of {MAX_NESTING} levels")
    if not text:
        raise InputError("a value is empty. Remove the comma that is too many")
    if not _is_enclosed(text):
        return unquoted(text) if re.fullmatch(_QUOTED, text) else plain_scalar(text)
    items = list_items(text)
    if text[0] == "[":
        return [parse_value(item, depth + 1) for item in items]
    entries = {}
    for item in items:
        key, *rest = _split(item, ":")
        if not rest or unquoted(key) in entries:
            raise InputError(f"{item!r} must read `name: value`, with each name once")
        entries[unquoted(key)] = parse_value(item[len(key) :].lstrip()[1:].strip(), depth + 1)
    return entries


def list_items(text: str) -> list[str]:
    """The items of `[a, b]` as written. Any other text is the only item."""
    if not _is_enclosed(text):
        return [text]
    return _split(text[1:-1], ",") if text[1:-1].strip() else []


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _is_enclosed(text: str) -> bool:
    """Whether the first bracket closes at the very end: `[1, 2]`, but not `[1, 2] * [3, 4]`."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return False
    closed = (token.end() for token, depth in _tokens(text) if depth == 0)
    return next(closed, None) == len(text)


def _tokens(text: str) -> list[tuple[re.Match[str], int]]:
    """Each bracket, separator and quoted text, with the number of brackets open after it."""
    tokens = list(_TOKEN.finditer(text))
    steps = ((token[0] in "([{") - (token[0] in ")]}") for token in tokens)
    return list(zip(tokens, itertools.accumulate(steps), strict=True))


def _split(text: str, separator: str) -> list[str]:
    cuts = [token.start() for token, depth in _tokens(text) if token[0] == separator and not depth]
    ends = itertools.pairwise([-1, *cuts, len(text)])
    return [text[start + 1 : stop].strip() for start, stop in ends]
