"""Applying overrides to a composed study."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from simstudy.core.errors import InputError, Problems, unknown
from simstudy.study.grid import listed_levels
from simstudy.study.override_syntax import Override, list_items, parse_value, unquoted
from simstudy.study.plain import Config, plain
from simstudy.study.schema import MethodKeys, StudyKeys
from simstudy.study.selection import compared_with_text

_WITH_EXPRESSIONS = (
    "where",
    "parameters",
    "functions",
    "data",
    "require",
    "steps",
    "truth",
    "methods",
)


class _Selection(dict[str, Any]):
    """Some of a factor's labelled levels, which replace the rest where a mapping would merge."""


def apply_overrides(
    config: Config, overrides: Sequence[Override], groups: Sequence[str], problems: Problems
) -> Config:
    """A copy of the study with each valid override applied, in order."""
    changed: Config = plain(config)
    for override in overrides:
        with problems.at(override.key):
            _check_first_name(changed, override.key, groups)
            changed = _applied(plain(changed), override)
    _restore_mentioned_levels(config, changed)
    return changed


def keep_fractional(before: Config, after: Config) -> None:
    """Where overrides leave a factor only whole levels, keep a fraction that `where` leaves out.

    The user's code then still gets floats, also when the run's own study.yaml is run again.
    """
    old_grid, grid = before.get("grid"), after.get("grid")
    if not (isinstance(old_grid, dict) and isinstance(grid, dict)):
        return
    for name in (name for name in grid if old_grid.get(name, grid[name]) != grid[name]):
        with suppress(InputError):  # reported when the grid is read
            levels = listed_levels(grid[name])
            fractions = [level for level in listed_levels(old_grid[name]) if type(level) is float]
            if fractions and {type(level) for level in levels} - {type(None)} == {int}:
                grid[name] = [*levels, fractions[0]]
                _leave_out(after, name, fractions[0])


def long_form(method: Any) -> Config:
    is_long = isinstance(method, dict) and method.keys() & MethodKeys.model_fields.keys()
    return method if is_long else {"value": method}


def _applied(config: Config, override: Override) -> Config:
    parent, path = _locate(config, override)
    if path == ["defaults"]:
        raise InputError("it cannot be overridden. Choose a group's option with group=option")
    value = None if override.prefix == "~" else _value(override, path, parent.get(path[-1]))
    _set(config, parent, path, value, override.prefix)
    return config


def _set(config: Config, parent: Config, path: list[str], value: Any, prefix: str) -> None:
    """Change `parent` at the last name of `path`. A mapping merges into one that is there."""
    name, exists = path[-1], path[-1] in parent
    documented = len(path) == 1 or path[0] == "reference" or (path[0], len(path)) == ("methods", 3)
    if value is None:
        if not exists and not (len(path) == 1 and name in StudyKeys.model_fields):
            raise InputError(f"nothing to remove: {unknown('key', name, parent)}")
        if len(path) == 1 and name in StudyKeys.model_fields:
            parent[name] = None  # which keeps the order of `grid` and `cases`
        else:
            del parent[name]
    elif isinstance(value, _Selection):
        parent[name] = dict(value)
    elif isinstance(value, dict) and isinstance(parent.get(name), dict):
        for key, part in value.items():
            _set(config, parent[name], [*path, str(key)], part, "++" if prefix else "")
    elif not documented and not exists and not prefix:
        raise InputError(_not_there(config, path, parent))
    elif not documented and exists and prefix == "+":
        raise InputError("it exists already. Leave out the + to replace it")
    elif prefix == "+" and isinstance(parent.get(name), list):
        raise InputError("+ does not add to a list. Leave it out, and give the whole list")
    else:
        parent[name] = value


def _not_there(config: Config, path: list[str], parent: Config, rest: str = "") -> str:
    name, key = path[-1], ".".join(filter(None, [*path, rest]))
    rows = cases if isinstance(cases := config.get("cases"), list) else []
    if path[:-1] == ["grid"] and any(isinstance(row, dict) and name in row for row in rows):
        return f"{name} is in `cases`. Pick rows with 'where={name} == ...'"
    return f"{unknown('key', name, parent).rstrip('.')}. To add it, write +{key}=..."


def _check_first_name(config: Config, key: str, groups: Sequence[str]) -> None:
    name = key.split(".")[0]
    if name in StudyKeys.model_fields or name in config or name in groups:
        return
    for section, entries in config.items():
        if isinstance(entries, dict) and name in entries:
            raise InputError(f"unknown key {name!r}. Did you mean '{section}.{key}'?")
    raise InputError(unknown("key", name, dict.fromkeys([*StudyKeys.model_fields, *groups])))


def _locate(config: Config, override: Override) -> tuple[Config, list[str]]:
    """The mapping that holds the key, made where it is missing, and the names that lead to it."""
    parent, path, rest = config, list[str](), override.key
    while True:
        name = _next_name(parent, path, rest)
        path.append(name)
        if name == rest:
            return parent, path
        rest = rest[len(name) + 1 :]
        if parent.get(name) is None:
            if len(path) == 2 and not override.prefix:
                raise InputError(_not_there(config, path, parent, rest))
            parent[name] = {}
        elif path[:-1] == ["methods"] and rest.split(".")[0] in MethodKeys.model_fields:
            parent[name] = long_form(parent[name])
        if not isinstance(parent := parent[name], dict):
            raise InputError(f"{'.'.join(path)} is not a mapping. Override it as a whole")


def _next_name(parent: Config, path: list[str], rest: str) -> str:
    """The names of methods, targets and labels may hold dots."""
    if rest in parent or path[-1:] == ["truth"] or (path[:1], len(path)) == (["grid"], 2):
        return rest
    if path != ["methods"]:
        return rest.split(".")[0]
    for key in MethodKeys.model_fields:
        name, found, _ = f"{rest}.".partition(f".{key}.")
        if found:
            return name
    return rest


def _value(override: Override, path: list[str], current: Any) -> Any:
    if override.on_factor:
        return _levels(override, current)
    if override.is_sweep:
        raise InputError(
            f"{override.text} is a sweep. Add -m to make one run for each value, or write a "
            "list in [brackets] and text in quotes"
        )
    if (
        path[0] in ("parameters", "data", "steps")
        and len(path) == 2
        and override.text.startswith("[")
    ):
        return override.text  # as an expression, so that quoted items stay text
    return override.value()


def _levels(override: Override, current: Any) -> Any:
    words = [x for x in current if isinstance(x, str)] if isinstance(current, list | dict) else []
    texts = override.alternatives(words)
    if not override.is_sweep:
        value = override.value()
    else:
        value = parse_value(texts[0]) if len(texts) == 1 else [parse_value(text) for text in texts]
    if not isinstance(current, dict) or isinstance(value, dict):
        return value
    labels = [unquoted(text) for text in (list_items(texts[0]) if len(texts) == 1 else texts)]
    if all(label in current for label in labels) and override.prefix != "+":
        return _Selection({label: current[label] for label in labels})
    words = [x for x in labels if isinstance(parse_value(x), str) and "(" not in x]
    if (words or any(x in current for x in labels)) and not set(labels) <= current.keys():
        stranger = next(label for label in labels if label not in current)
        raise InputError(unknown("label", stranger, current))
    return value


def _restore_mentioned_levels(before: Config, after: Config) -> None:
    """Leave out by `where` any dropped level that an expression names, lest it pass for a typo."""
    old_grid, grid = before.get("grid"), after.get("grid")
    if not (isinstance(old_grid, dict) and isinstance(grid, dict)) or grid == old_grid:
        return
    written = [after.get(key) for key in _WITH_EXPRESSIONS]
    compared = {pair for text in _texts([*written, grid]) for pair in compared_with_text(text)}
    for name, old in old_grid.items():
        levels: Any = grid.get(name)
        if isinstance(old, list) and isinstance(levels, str) and "(" not in levels:
            levels = [levels]
        if not isinstance(old, list | dict) or type(levels) is not type(old) or not levels:
            continue
        for label in old:
            if isinstance(label, str) and (name, label) in compared and label not in levels:
                is_list = isinstance(levels, list)
                levels = [*levels, label] if is_list else dict(levels) | {label: dict(old)[label]}
                grid[name] = levels
                _leave_out(after, name, label)


def _leave_out(config: Config, factor: str, level: str | float) -> None:
    kept = "" if config.get("where") is None else f"({config['where']}) and "
    config["where"] = f"{kept}{factor} != {level!r}"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str):
        yield value
