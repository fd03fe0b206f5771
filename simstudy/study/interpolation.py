"""References such as `${parameters.mu}` from one key of a study to another."""

import re
from typing import Any

from simstudy.core.errors import InputError, Problems, unknown
from simstudy.core.limits import MAX_NESTING, MAX_REPEATED_TEXT
from simstudy.study.plain import PLACEHOLDER, Config, child_key

_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_RESOLVER = re.compile(r"\$\{\s*([\w.-]+\s*:|[\w.]*\$\{)")


def interpolate(config: Config, problems: Problems) -> Config:
    """Replace each `${key}` by the value at that key."""
    resolved: Config = _Interpolation(config, problems).resolve(config, "", 0)
    return resolved


class _Interpolation:
    """OmegaConf's would run resolvers, and sets no bound on how far references multiply."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self._config = config
        self._problems = problems
        self._repeated = 0

    def resolve(self, value: Any, key: str, depth: int) -> Any:
        if isinstance(value, dict):
            return {k: self.resolve(v, child_key(key, k), depth + 1) for k, v in value.items()}
        if isinstance(value, list):
            return [self.resolve(item, key, depth + 1) for item in value]
        if not isinstance(value, str) or "${" not in value:
            return value
        if _RESOLVER.search(value):
            self._problems.add(key, "resolvers such as ${oc.env:...} are not allowed, only ${key}")
            return PLACEHOLDER
        if whole := _REFERENCE.fullmatch(value):
            return self._follow(whole[1], key, depth)
        return _REFERENCE.sub(lambda match: str(self._follow(match[1], key, depth)), value)

    def _follow(self, path: str, key: str, depth: int) -> Any:
        value: Any = self._config
        for name in path.split("."):
            choices = value if isinstance(value, dict) else {}
            if name not in choices:
                self._problems.add(key, f"in ${{{path}}}, {unknown('key', name, choices)}")
                return PLACEHOLDER
            value = choices[name]
        self._repeated += len(str(value))
        if depth > MAX_NESTING or self._repeated > MAX_REPEATED_TEXT:
            raise InputError(f"{key[:60]}: ${{{path}}} refers to itself, or repeats past the limit")
        return self.resolve(value, key, depth + 1)
