"""Which backend a run uses, from its name and the overrides that begin with `backend`."""

import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, Problems, unknown
from simstudy.engine.backends.base import Backend
from simstudy.engine.backends.settings import TEXT_SETTINGS, checked_settings
from simstudy.engine.prepare import Prepared, StudySource
from simstudy.study.catalog import find_study
from simstudy.study.override_syntax import Override, parse_value

_GROUP = "backend"
_LOCAL = ("auto", "threads", "processes")
_PACKAGES = {"dask": ["distributed"], "slurm": ["distributed", "dask_jobqueue"]}


@dataclass(frozen=True)
class BackendChoice:
    """A kind of backend and its settings, as a file in conf/backend/ gives them."""

    kind: str = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def uses_threads(self) -> bool:
        return self.kind in ("auto", "threads")

    @contextmanager
    def open(self, prepared: Prepared, jobs: int | None) -> Iterator[Backend]:
        if self.kind in _LOCAL:
            from simstudy.engine.backends.local import Local

            with closing(Local(prepared, self.kind, jobs)) as local:
                yield local
        else:
            from simstudy.engine.backends.cluster import on_cluster

            with on_cluster(prepared, self.kind, self.settings, jobs) as cluster:
                yield cluster


def choose_backend(
    name: str | None, overrides: Sequence[str], source: StudySource
) -> tuple[BackendChoice, list[str]]:
    """The backend, and the overrides that are left for the study."""
    if not isinstance(name, str | None):
        raise InputError(f"backend: expected a name such as 'processes', not {name!r:.80}")
    own = [text for text in overrides if _is_for_backend(text)]
    others = [text for text in overrides if text not in own]
    if name is None and not own:
        return BackendChoice(), others
    parsed = [Override.parse(text) for text in own]
    names = {o.text for o in parsed if o.key == _GROUP} | ({name} if name is not None else set())
    if len(names) > 1:
        raise InputError(f"choose one backend, not {' and '.join(sorted(names))}")
    folder = Path.cwd() if isinstance(source, Mapping) else find_study(source).parent
    settings = _read(names.pop() if names else "auto", folder)
    for override in parsed:
        if override.key != _GROUP:
            _apply(override, settings)
    return _checked(settings), others


def _is_for_backend(text: str) -> bool:
    return text.partition("=")[0].strip().lstrip("+~").partition(".")[0] == _GROUP


def _read(name: str, folder: Path) -> dict[str, Any]:
    from simstudy.study.compose import compose

    if "://" in name:
        return _read("dask", folder) | {"address": name}
    try:
        composed = compose({"defaults": [{_GROUP: name}]}, folder, [], groups=[_GROUP])
    except InputError as error:
        raise InputError(str(error).removeprefix("defaults: ")) from None
    return dict(composed.get(_GROUP) or {})


def _apply(override: Override, settings: dict[str, Any]) -> None:
    *parents, key = override.key.split(".")[1:]
    for parent in parents:
        settings[parent] = settings.get(parent) or {}
        if not isinstance(settings := settings[parent], dict):
            raise InputError(f"{override.key}: {parent} is not a mapping. Override it as a whole")
    value = None if override.prefix == "~" else parse_value(override.text)
    as_typed = key in TEXT_SETTINGS and isinstance(value, int | float)
    settings[key] = override.text.strip() if as_typed else value


def _checked(settings: dict[str, Any]) -> BackendChoice:
    kind, kinds = settings.pop("kind", None), (*_LOCAL, *_PACKAGES)
    if kind not in kinds:
        raise InputError(f"{_GROUP}.kind: {unknown('kind', kind, kinds)}")
    if not all(map(importlib.util.find_spec, _PACKAGES.get(kind, ()))):
        raise InputError(f"the {kind} backend needs an extra: pip install 'simstudy[dask]'")
    problems = Problems()
    if kind in _LOCAL:
        for key in settings:
            problems.add(f"{_GROUP}.{key}", f"the {kind} backend has no settings. See --backend")
    else:
        settings = checked_settings(kind, settings, problems)
    problems.raise_any()
    return BackendChoice(kind, settings)
