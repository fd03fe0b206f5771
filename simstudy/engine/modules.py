"""The user's modules and the packages that they load, kept up to date in a run's folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy.engine.prepare import Prepared
from simstudy.engine.provenance import digest, installed_version, packages
from simstudy.store.folder import StoredRun
from simstudy.store.snapshot import file_places, module_places, python_root, write_snapshot


class Modules:
    """A module may be imported late, or only by the run that some results were taken from."""

    def __init__(self, prepared: Prepared) -> None:
        self._study = prepared.design.study
        self._code = prepared.code
        self._inherited: dict[str, str] = {}
        self._saved: object = None

    def unchanged(self, run: StoredRun) -> dict[Path, bytes] | None:
        """The modules that an earlier run loaded, if they and its packages are all as then."""
        then = run.record.get("python")
        if not then or not self._study.python:
            return None if then or self._study.python else {}
        if not set(then["files"]) <= set(file_places(self._study)):
            return None
        if any(installed_version(name) != version for name, version in then["packages"].items()):
            return None
        loaded = self._code.sources
        paths = {place: path for path, place in module_places(self._study, loaded).items()}
        sources = {}
        for place, module in then["modules"].items():
            path = paths.get(place) or Path(os.path.normpath(self._root / module["origin"]))
            try:
                sources[path] = loaded[path] if path in loaded else path.read_bytes()
            except OSError:
                return None
            if digest(sources[path]) != module["digest"]:
                return None
        return sources

    def inherit(self, run: StoredRun, sources: Mapping[Path, bytes]) -> None:
        """Take over what the results of an earlier run depend on."""
        if sources:
            self._code.pin(sources)
            self._inherited |= run.record["python"]["packages"]

    def save(self, run: StoredRun) -> None:
        if not self._study.python:
            return
        imports = self._code.imported_files()
        versions = dict(sorted((self._inherited | imports.distributions).items()))
        if self._saved == (state := (list(imports.files), versions)):
            return
        places = {place: path for path, place in module_places(self._study, imports.files).items()}
        write_snapshot(run.folder, {place: imports.files[path] for place, path in places.items()})
        modules = {place: self._entry(path, imports.files[path]) for place, path in places.items()}
        python = {"files": file_places(self._study), "modules": modules, "packages": versions}
        run.update(python=python, packages=packages() | versions)
        self._saved = state

    @property
    def _root(self) -> Path:
        return python_root(self._study)

    def _entry(self, path: Path, source: bytes) -> dict[str, Any]:
        return {"origin": os.path.relpath(path, self._root), "digest": digest(source)}
