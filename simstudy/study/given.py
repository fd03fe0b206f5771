"""Functions and objects in a study that is given from Python. Each gets a name, and its place an
expression, so that the study itself is plain data.
"""

import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any

from simstudy.core.errors import InputError
from simstudy.providers.study_code import StudyCode
from simstudy.study.plain import Config, plain

_LINES = ("parameters", "data", "steps", "methods")


class PythonObjects:
    """What was taken out of a study.

    Attributes
    ----------
    code
        That of an earlier reading, if the study has it under `python`.
    """

    def __init__(self) -> None:
        self.functions: dict[str, Any] = {}
        self.objects: dict[str, Any] = {}
        self.code: StudyCode | None = None

    def take_from(self, study: Mapping[str, Any]) -> dict[str, Any]:
        """A bare function leaves `name(...)`, since overrides may yet add variables."""
        study = dict(study)
        if isinstance(study.get("python"), StudyCode):
            self.code = study.pop("python")
        if callable(listed := study.get("python")) or isinstance(listed, list | tuple):
            study["python"] = self.listed([listed] if callable(listed) else listed)
        if isinstance(grid := study.get("grid"), Mapping):
            study["grid"] = {name: self._levels(name, levels) for name, levels in grid.items()}
        for key in _LINES:
            if isinstance(lines := study.get(key), Mapping):
                study[key] = {name: self._line(name, line, key) for name, line in lines.items()}
        if "truth" in study:
            study["truth"] = self._line("truth", study["truth"], "truth")
        if "measures" in study:
            study["measures"] = self._measures(study["measures"])
        return study

    def listed(self, entries: Collection[Any]) -> list[Any]:
        """Take the functions among the entries of `python`, and give the files and modules."""
        for function in filter(callable, entries):
            self.by_its_name(function)
        others = (entry for entry in entries if not callable(entry))
        return [entry.__name__ if inspect.ismodule(entry) else entry for entry in others]

    def by_its_name(self, function: Any) -> str:
        name = str(getattr(function, "__name__", ""))
        if not name.isidentifier():
            raise InputError(f"python: {function!r} has no name to call it by. Define it with def")
        if self.functions.setdefault(name, function) is not function:
            raise InputError(f"python: two different functions are named {name}. Rename one")
        return name

    def call(self, name: str, variables: Collection[str]) -> str:
        """A call with the variables that the parameters name. Others keep their defaults."""
        try:
            parameters = inspect.signature(self.functions[name]).parameters.values()
        except ValueError:
            raise InputError(
                f"{name.lstrip('_')} has no signature. Wrap it in a function"
            ) from None
        arguments = [
            each.name if each.kind is each.POSITIONAL_ONLY else f"{each.name}={each.name}"
            for each in parameters
            if each.name != "rng" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if each.name in variables or each.default is each.empty
        ]
        return f"{name}({', '.join(arguments)})"

    def with_calls(self, config: Config) -> Config:
        """Write out the calls of the bare functions."""
        if not self.functions:
            return config
        sections = [config.get(key) for key in ("grid", "datasets", *_LINES[:-1])]
        if isinstance(config.get("cases"), list):
            sections += config["cases"][:1]
        variables = {"significance", "confidence"}.union(*(s for s in sections if type(s) is dict))

        def written(line: Any, variables: Collection[str]) -> Any:
            if isinstance(line, dict):
                return {key: written(part, variables) for key, part in line.items()}
            is_bare = (
                isinstance(line, str) and line.endswith("(...)") and line[:-5] in self.functions
            )
            return self.call(line[:-5], variables) if is_bare else line

        config = config | {
            k: written(config[k], variables) for k in ("methods", "truth") if k in config
        }
        for key in _LINES[:-1]:
            if isinstance(lines := config.get(key), dict):
                config[key] = {n: written(line, variables - {n}) for n, line in lines.items()}
        return config

    def _levels(self, factor: str, levels: Any) -> Any:
        if not isinstance(levels, Mapping):
            return levels
        return {label: self._value(f"{factor}_{label}", level) for label, level in levels.items()}

    def _line(self, name: str, line: Any, section: str) -> Any:
        if callable(line):
            listed = (own for own, function in self.functions.items() if function is line)
            called = next(listed, None) or self._new_name(name)
            self.functions[called] = line
            return f"{called}(...)"
        if section in ("methods", "truth") and isinstance(line, Mapping):
            return {key: self._line(f"{name}_{key}", part, section) for key, part in line.items()}
        return line if section in ("methods", "truth") else self._value(name, line)

    def _value(self, name: str, value: Any) -> Any:
        if _is_plain(value):
            return value
        self.objects[called := self._new_name(name)] = value
        return f"{called}()"

    def _measures(self, measures: Any) -> Any:
        if isinstance(measures, Mapping):
            return {name: self._measures(measure) for name, measure in measures.items()}
        if isinstance(measures, list | tuple):
            return list(map(self._measures, measures))
        return self.by_its_name(measures) if callable(measures) else measures

    def _new_name(self, wanted: object) -> str:
        """An unused name that starts with `_`, and so hides no other function."""
        name = "_" + re.sub(r"\W", "_", str(wanted), flags=re.ASCII)
        while name in self.functions or name in self.objects:
            name += "_"
        return name


def _is_plain(value: Any) -> bool:
    try:
        plain(value)
    except InputError:
        return isinstance(value, range)
    return True
