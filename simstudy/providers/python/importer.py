"""Importing the user's own modules from source, and keeping the source that was used."""

import importlib.util
import linecache
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from simstudy.providers.child.messages import LoadRequest
from simstudy.providers.study_code import OBJECTS_FILE


class _SourceLoader(SourceFileLoader):
    """Never reads or writes bytecode, which misses an edit within the same second."""

    def __init__(self, name: str, path: str, source: Callable[[Path], bytes]) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        source = self._source(Path(self.path))
        code = self.source_to_code(source, self.path)
        remember_lines(self.path, importlib.util.decode_source(source))
        return code


class Importer:
    """While installed, it makes the modules beside the user's files importable.

    `on_missing` hears of each top-level module that is not on the path.
    """

    def __init__(self, load: LoadRequest) -> None:
        self.sources = dict(load.sources)
        self.executed: set[Path] = set()
        self.on_missing: Callable[[str], None] = lambda name: None
        beside = [str(file.parent) for file in load.files if file.name != OBJECTS_FILE]
        self._beside = list(dict.fromkeys(beside))
        self.folders = list(dict.fromkeys([*beside, *map(str, load.import_folders)]))

    def install(self) -> None:
        sys.path[:0] = self.folders
        _library_folders()  # finding them imports a module, which must not come through the hook
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        importlib.invalidate_caches()

    def remove(self) -> None:
        sys.meta_path.remove(self)
        for folder in self.folders:
            sys.path.remove(folder)
        self.forget()

    def forget(self) -> None:
        """The user's modules will be run again when they are next imported."""
        self.executed.clear()
        for name, module in list(sys.modules.items()):
            if is_own(module):
                del sys.modules[name]

    def source(self, file: Path) -> bytes:
        """The content of a file that is about to run."""
        self.executed.add(file)
        if file not in self.sources:
            self.sources[file] = file.read_bytes()
        return self.sources[file]

    def is_settled(self, name: str) -> bool:
        """Whether importing a module can run no more of the user's own code."""
        if name in sys.modules:
            return True
        spec = PathFinder.find_spec(top := name.partition(".")[0])
        if spec is None:
            return top in sys.stdlib_module_names or is_library(_location(sys.modules.get(top)))
        return is_library(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))

    def load(self, file: Path) -> ModuleType:
        """Import a file under its own name, or under a private one if that is taken."""
        name = file.stem.replace(".", "_")
        while name in sys.modules:
            if getattr(sys.modules[name], "__file__", None) == str(file):
                return sys.modules[name]
            name = f"_{name}"
        loader = _SourceLoader(name, str(file), self.source)
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and not is_library(spec.loader.path):
            if path is None:
                self._refuse_ambiguous(name)
            spec.loader = _SourceLoader(name, spec.loader.path, self.source)
        elif spec is None and path is None:
            self.on_missing(name)
        return spec

    def _refuse_ambiguous(self, name: str) -> None:
        specs = (PathFinder.find_spec(name, [folder]) for folder in self._beside)
        origins = [spec.origin for spec in specs if spec and spec.origin]
        if len(origins) > 1:
            raise ImportError(f"{name} could be {' or '.join(origins)}. Rename one of them")


def remember_lines(filename: str, text: str) -> None:
    """Let tracebacks and `inspect` show the source that runs, whatever is on disk."""
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)


def _location(module: ModuleType | None) -> str:
    return getattr(module, "__file__", None) or ""


def is_own(module: object) -> bool:
    # The exact type spares modules that load lazily, which any attribute access would wake.
    return type(module) is ModuleType and isinstance(module.__loader__, _SourceLoader)


@cache
def is_library(file: str) -> bool:
    path = Path(file)
    return "site-packages" in path.parts or any(map(path.is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[Path]:
    folders = map(Path, [sysconfig.get_path("stdlib"), *site.getsitepackages()])
    return [*folders, Path(sys.base_prefix, "DLLs"), Path(__file__).parents[2]]
