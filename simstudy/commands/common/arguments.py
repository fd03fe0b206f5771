"""Checking the arguments that several verbs share, as the command line checks its options."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from simstudy.core.errors import InputError

Overrides: TypeAlias = Sequence[str] | str | Mapping[str, Any] | None


def as_list(given: Any) -> list[Any]:
    """One value or several as a list. A string is one value."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def texts(name: str, given: Any) -> list[str]:
    """One string or several, or `None`, as a list."""
    listed = [] if given is None else as_list(given)
    for item in listed:
        if not isinstance(item, str):
            raise InputError(f"{name}: expected text or a list of texts, not {item!r:.80}")
    return listed


def override_texts(given: Overrides) -> list[str]:
    """Overrides as on the command line. `{"grid.n": [10, 20]}` stands for `grid.n=[10, 20]`."""
    if not isinstance(given, Mapping):
        return texts("overrides", given)
    overrides = []
    for key, value in given.items():
        if isinstance(value, Mapping) and str(key).isidentifier():
            overrides.append(f"~{key}")  # a whole section is replaced, as in a dict's update
        overrides.append(f"{key}={_written(key, value)}")
    return overrides


@contextmanager
def python_names(renamed: Mapping[str, str] | None = None) -> Iterator[None]:
    """Make a mistake speak of the argument `kind` where the command line has `--kind`."""

    def argument(option: re.Match[str]) -> str:
        return f"`{(renamed or {}).get(option[1], option[1])}`"

    try:
        yield
    except InputError as error:
        error.args = (re.sub(r"(?<!\S)--([a-z]\w*)", argument, str(error)),)
        raise


def _written(key: str, value: object) -> str:
    def plain(item: Any) -> object:
        if isinstance(item, range):
            return list(item)
        if not hasattr(item, "tolist"):
            raise InputError(f"overrides: {key} cannot be a {type(item).__name__}")
        return item.tolist()

    return value if isinstance(value, str) else json.dumps(value, default=plain, ensure_ascii=False)
