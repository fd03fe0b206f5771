"""The packages and shared libraries that a child has loaded."""

import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType

from simstudy.providers.child.messages import Read
from simstudy.providers.python.importer import is_library
from simstudy.providers.python.readers import is_incidental

#: Packages that read files in compiled code, with no sign to Python.
_UNSEEN_READERS = (
    "h5py",
    "tables",
    "netCDF4",
    "pyreadstat",
    "pyreadr",
    "fiona",
    "pyogrio",
    "rasterio",
    "rpy2",
    "juliacall",
    "jpype",
)
#: More of them, which other packages import only to recognise their types.
_OFTEN_IDLE = ("polars", "duckdb")
#: Modules that are imported only to start a process, for which Python raises no event.
_LAUNCHERS = (
    "multiprocessing.popen_spawn_posix",
    "multiprocessing.popen_forkserver",
    "joblib.externals.loky.backend.popen_loky_posix",
)
SUBPROCESS = Read("untracked", "starts a subprocess")
#: They run the user's code or compile it, and count in every run by their versions.
_NOT_PACKAGES = frozenset({"simstudy", "numba", "llvmlite", "__pycache__"})


class LoadedPackages:
    """Each package and library is reported once."""

    def __init__(self) -> None:
        self._seen = {name for name in sys.modules if name != "numpy"}
        self._modules = 0
        self._waiting: set[Read] = set()
        self._reported: set[Read] = set()
        self._named: set[str] = set()
        self._mapped_more = False

    def note_file(self, path: Path) -> bool:
        """Count an installed file by its whole package. Give whether it is installed."""
        if "site-packages" in path.parts[:-1]:
            package = Path(*path.parts[: path.parts.index("site-packages") + 2])
            if package.is_dir() and "." not in package.name and package.name not in _NOT_PACKAGES:
                self._waiting.add(Read("package", str(package)))
        return is_library(str(path))

    def note_library(self, name: str, by_user: bool) -> None:
        self._mapped_more |= not is_library(name)
        if by_user:
            self._named.add(Path(name).name.partition(".")[0])

    def new_reads(self) -> set[Read]:
        found, self._waiting = self._waiting, set()
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            found.update(self._packages())
        if self._mapped_more:
            self._mapped_more = False
            found.update(self._libraries())
        found -= self._reported
        self._reported |= found
        return found

    def untracked(self, sources: Collection[bytes]) -> Iterator[Read]:
        """What the loaded modules may do unseen, in any call from now on."""
        idle = (name for name in _OFTEN_IDLE if name in sys.modules)
        named = [name for name in idle if any(name.encode() in source for source in sources)]
        for name in [*filter(sys.modules.__contains__, _UNSEEN_READERS), *named]:
            yield Read("untracked", f"uses {name}, whose reading cannot be followed")
        if any(name in sys.modules for name in _LAUNCHERS):
            yield SUBPROCESS

    def _packages(self) -> Iterator[Read]:
        for name in {name.partition(".")[0] for name in sys.modules.keys() - self._seen}:
            module = sys.modules.get(name)
            if name in sys.stdlib_module_names or name in _NOT_PACKAGES or module is None:
                continue
            # Its own attributes spare a module that loads lazily, which any access would wake.
            own = (
                object.__getattribute__(module, "__dict__")
                if isinstance(module, ModuleType)
                else {}
            )
            place = next(iter(own.get("__path__") or ()), None) or own.get("__file__")
            if place and is_library(place) and _is_top_level(Path(place), name):
                yield Read("package", place)
        self._seen.update(sys.modules)

    def _libraries(self) -> Iterator[Read]:
        """What a library loads in turn shows only in the process's memory, and not on macOS."""
        import psutil

        self._seen.update(name for name in sys.modules if name.startswith("psutil"))
        for mapped in getattr(psutil.Process(), "memory_maps", list)():
            path = Path(mapped.path)
            if {".so", ".dll", ".pyd"}.intersection(path.suffixes) and not is_library(mapped.path):
                of_system = is_incidental(path) or path.is_relative_to(sys.base_prefix)
                if not of_system or path.name.partition(".")[0] in self._named:
                    yield Read("library", mapped.path)


def _is_top_level(place: Path, name: str) -> bool:
    """Whether `place` is the package `name`, not an inner module entered under that name."""
    return place.name.partition(".")[0] == name and not place.with_name("__init__.py").exists()
