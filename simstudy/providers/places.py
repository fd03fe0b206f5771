"""Where the user's files go in a run's folder, so that they still find one another there."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from simstudy.core.run_files import RUN_FILES
from simstudy.providers.python.reachable import imported_names
from simstudy.providers.study_code import StudyCode

_ELSEWHERE = "elsewhere"


class Places:
    """A file keeps its place below the code's root, or below where the code ran if it was opened
    by a relative path. Once given, a place is never given to another file.
    """

    def __init__(self, code: StudyCode, reserved: Collection[str] = ()) -> None:
        self._code = code
        self._root = root = code.root
        self._reserved = {*RUN_FILES, *reserved}
        self._top = Path("python" if any(root.glob("replicates/**/*.py")) else "")
        self._places: dict[Path, str] = {}
        self._owners: dict[str, Path] = {}
        for path in [*code.given, *(file for files in code.files.values() for file in files)]:
            self.of(path)
        for path in code.depends or ():
            self.of(path)

    def of(self, path: Path, imported: Collection[str] = ()) -> str:
        """A file's path within the run's folder. A relative `path` is as the code opened it."""
        if path not in self._places:
            plain = Path(os.path.normpath(path))  # `sys.path` may hold ".."
            place, owner = self._wanted(plain, imported), self._absolute(plain)
            while self._is_taken(place, owner):
                place = _ELSEWHERE / place
            self._places[path] = place.as_posix()
            self._owners[place.as_posix()] = owner
        return self._places[path]

    def of_sources(self, sources: Mapping[Path, bytes]) -> dict[Path, str]:
        """A module from elsewhere joins the first file, within the packages that imports name."""
        strays = [path for path in sources if path not in self._places]
        modules = (source for path, source in sources.items() if path.suffix == ".py")
        imported = imported_names(modules) if strays else set()
        return {path: self.of(path, imported) for path in sorted(sources)}

    def suit_as_working_folder(self, paths: Iterable[Path]) -> bool:
        """Whether the code finds some files by their relative paths, and would if it ran there."""
        relative = [path for path in paths if not path.is_absolute()]
        here = self._absolute(Path())
        depends = [path for path in self._code.depends or () if path.is_relative_to(here)]
        pairs = [(p, p) for p in relative] + [(p, p.relative_to(here)) for p in depends]
        return bool(pairs) and all(self.of(path) == name.as_posix() for path, name in pairs)

    def _wanted(self, path: Path, imported: Collection[str]) -> Path:
        if not path.is_absolute():
            return Path(_ELSEWHERE, path.name) if ".." in path.parts else path
        if path in self._code.given:
            return Path(path.name)
        bases = [b for b in (self._root, *self._code.import_folders) if path.is_relative_to(b)]
        if bases:
            return self._top / path.relative_to(max(bases, key=lambda base: len(base.parts)))
        for folder in self._code.depends or ():
            if folder in path.parents:
                return Path(self.of(folder), path.relative_to(folder))
        if path.suffix != ".py":
            return Path(_ELSEWHERE, path.name)
        first = next(iter(self._code.files.get("python", ())), None)
        return (Path(self.of(first)).parent if first else Path()) / _as_imported(path, imported)

    def _absolute(self, path: Path) -> Path:
        return Path(os.path.normpath((self._code.working_folder or Path.cwd()) / path))

    def _is_taken(self, place: Path, owner: Path) -> bool:
        reserved = self._reserved.intersection([place.as_posix(), *place.parts[:1]])
        return bool(reserved) or self._owners.get(place.as_posix(), owner) != owner


def _as_imported(module: Path, names: Collection[str]) -> Path:
    """A module's path within its packages, of which those without `__init__.py` show in imports."""
    paths = [module.relative_to(folder) for folder in module.parents]
    shortest = next(n for n, up in enumerate(module.parents) if not (up / "__init__.py").exists())
    for path in reversed(paths[shortest:]):
        if ".".join(path.with_suffix("").parts).removesuffix(".__init__") in names:
            return path
    return paths[shortest]
