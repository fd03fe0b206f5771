"""References such as `${parameters.mu}` from one key of a study to another.

The forms are OmegaConf's. Its own resolution is not used, since it would run resolvers, which
read the environment, and sets no bound on how far references multiply.
"""

import re
from typing import Any, TypeAlias

from simstudy.core.errors import InputError, Problems, unknown
from simstudy.core.limits import MAX_NESTING, MAX_REPEATED_TEXT
from simstudy.study.plain import PLACEHOLDER, Config

MANDATORY = "???"  # stands for a value that an override or a later file must give
RESOLVER = re.compile(r"(?<!\\)(\\\\)*\$\{\s*([\w.-]+\s*:|[\w.\[\]-]*\$\{)")
_REFERENCE = re.compile(r"(?<!\\)(?P<slashes>\\*)\$\{(?P<rest> *(?P<path>[\w.\[\]-]+) *\})?")

_Place: TypeAlias = tuple[str | int, ...]  # the keys and positions that lead to a value


def interpolate(config: Config, problems: Problems) -> Config:
    """Replace each `${key}` by the value at that key."""
    resolved: Config = _Interpolation(config, problems).resolve(config, (), 0)
    return resolved


def escaped(value: Any) -> Any:
    """What `interpolate` turns into this value."""
    if isinstance(value, dict):
        return {key: escaped(part) for key, part in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    if isinstance(value, str) and "${" in value:
        return _REFERENCE.sub(lambda match: f"{match['slashes']}\\{match[0]}", value)
    return value


class _Interpolation:
    def __init__(self, config: Config, problems: Problems) -> None:
        self._config = config
        self._problems = problems
        self._repeated = 0

    def resolve(self, value: Any, place: _Place, depth: int) -> Any:
        if isinstance(value, dict):
            return {k: self.resolve(v, (*place, k), depth + 1) for k, v in value.items()}
        if isinstance(value, list):
            return [self.resolve(v, (*place, k), depth + 1) for k, v in enumerate(value)]
        return self._text(value, place, depth) if isinstance(value, str) else value

    def _text(self, text: str, place: _Place, depth: int) -> Any:
        if text == MANDATORY:
            raise InputError(f"{_key(place)}: it is ???, so give it a value: {_key(place)}=...")
        if "${" not in text:
            return text
        if RESOLVER.search(text):
            return self._mistake(
                place, "resolvers such as ${oc.env:...} are not allowed, only ${key}"
            )
        if (whole := _REFERENCE.fullmatch(text)) and whole["path"] and not whole["slashes"]:
            return self._follow(whole["path"], place, depth)
        return _REFERENCE.sub(lambda match: self._pasted(match, place, depth), text)

    def _pasted(self, match: re.Match[str], place: _Place, depth: int) -> str:
        """Before `${`, two backslashes stand for one, and an odd one keeps it as text."""
        kept, odd = divmod(len(match["slashes"]), 2)
        if odd or not match["path"]:
            return match[0][kept + odd :]
        return match["slashes"][:kept] + str(self._follow(match["path"], place, depth))

    def _follow(self, path: str, place: _Place, depth: int) -> Any:
        dots = len(path) - len(path.lstrip("."))
        names = re.findall(r"[\w-]+", path)
        if dots > len(place) or not names:
            return self._mistake(place, f"${{{path}}} names nothing in the study")
        if depth > MAX_NESTING or self._repeated > MAX_REPEATED_TEXT:
            problem = f"${{{path}}} refers to itself, or repeats past the limit"
            raise InputError(f"{_key(place)[:60]}: {problem}")
        value: Any = self._config
        reached: _Place = ()
        resolved = False
        for name in (*(place[:-dots] if dots else ()), *names):
            if isinstance(value, str) and not resolved:  # the path leads through a reference
                value, resolved = self.resolve(value, reached, depth + 1), True
            key = int(name) if isinstance(value, list) and str(name).isdecimal() else name
            if key not in _keys(value):
                return self._mistake(place, f"in ${{{path}}}, {unknown('key', key, _keys(value))}")
            value, reached = value[key], (*reached, key)
        self._repeated += len(str(value))
        return value if resolved else self.resolve(value, reached, depth + 1)

    def _mistake(self, place: _Place, message: str) -> str:
        self._problems.add(_key(place), message)
        return PLACEHOLDER


def _keys(value: Any) -> Any:
    if isinstance(value, list):
        return range(len(value))
    return value if isinstance(value, dict) else ()


def _key(place: _Place) -> str:
    return ".".join(name for name in place if isinstance(name, str))
