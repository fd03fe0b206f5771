"""Importing the user's own modules from source, and keeping the source that was used."""

import importlib.util
import site
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


class _SourceLoader(SourceFileLoader):
    """Never reads or writes bytecode, which misses an edit within the same second."""

    def __init__(self, name: str, path: str, sources: dict[Path, bytes]) -> None:
        super().__init__(name, path)
        self._sources = sources

    def get_code(self, fullname: str) -> CodeType:
        path = Path(self.path)
        if path not in self._sources:
            self._sources[path] = path.read_bytes()
        return self.source_to_code(self._sources[path], self.path)


class Importer:
    """While installed, it makes the modules beside the user's files importable."""

    def __init__(self, files: Sequence[Path], sources: dict[Path, bytes]) -> None:
        self.sources = dict(sources)
        self._folders = list(dict.fromkeys(str(file.parent) for file in files))
        self._earlier = set(sys.modules) - {"numpy"}
        self._modules_seen = 0

    def install(self) -> None:
        sys.path[:0] = self._folders
        _library_folders()  # finding them imports a module, which must not come through the hook
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        importlib.invalidate_caches()

    def watch(self) -> None:
        """Also keep the files that are run by their path, as by `runpy`. It cannot be undone."""

        def note(event: str, arguments: tuple[Any, ...]) -> None:
            file = getattr(arguments[0], "co_filename", "") if event == "exec" else ""
            if file.endswith(".py"):
                path = Path(file).absolute()
                if not _is_library(str(path)) and path not in self.sources and path.is_file():
                    self.sources[path] = path.read_bytes()

        sys.addaudithook(note)

    def remove(self) -> None:
        sys.meta_path.remove(self)
        for folder in self._folders:
            sys.path.remove(folder)
        for name, module in list(sys.modules.items()):
            if is_own(module):
                del sys.modules[name]

    def load(self, file: Path) -> ModuleType:
        """Import a file under its own name, or under a private one if that is taken."""
        name = file.stem.replace(".", "_")
        while name in sys.modules:
            if getattr(sys.modules[name], "__file__", None) == str(file):
                return sys.modules[name]
            name = f"_{name}"
        loader = _SourceLoader(name, str(file), self.sources)
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and not _is_library(spec.loader.path):
            if path is None:
                self._refuse_ambiguous(name)
            spec.loader = _SourceLoader(name, spec.loader.path, self.sources)
        return spec

    def packages(self) -> set[str]:
        """The top-level names of the installed packages in use, if there may be new ones."""
        if self._modules_seen == len(sys.modules):
            return set()
        self._modules_seen = len(sys.modules)
        return {
            name.partition(".")[0]
            for name, module in list(sys.modules.items())
            if name not in self._earlier and not is_own(module)
        } - {*sys.stdlib_module_names, "simstudy"}

    def _refuse_ambiguous(self, name: str) -> None:
        specs = (PathFinder.find_spec(name, [folder]) for folder in self._folders)
        origins = [spec.origin for spec in specs if spec and spec.origin]
        if len(origins) > 1:
            raise ImportError(f"{name} could be {' or '.join(origins)}. Rename one of them")


def is_own(module: object) -> bool:
    # The exact type spares modules that load lazily, which any attribute access would wake.
    return type(module) is ModuleType and isinstance(module.__loader__, _SourceLoader)


def _is_library(file: str) -> bool:
    path = Path(file)
    return "site-packages" in path.parts or any(map(path.is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[Path]:
    folders = map(Path, [sysconfig.get_path("stdlib"), *site.getsitepackages()])
    return [*folders, Path(__file__).parents[2]]
