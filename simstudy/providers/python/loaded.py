"""The packages and shared libraries that a child has loaded."""

import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from simstudy.providers.child.messages import Read
from simstudy.providers.python.importer import is_library
from simstudy.providers.python.readers import is_incidental

#: Modules that read files in compiled code, or run code elsewhere, with no sign to Python.
_UNTRACKED = {
    name: f"uses {name}, whose reading cannot be followed"
    for name in [
        "h5py",
        "tables",
        "netCDF4",
        "polars",
        "duckdb",
        "pyreadstat",
        "pyreadr",
        "fiona",
        "pyogrio",
        "rasterio",
        "rpy2",
        "juliacall",
        "jpype",
    ]
} | {
    f"{package}.popen_{kind}": "starts a subprocess"
    for package, kinds in {
        "multiprocessing": ("spawn_posix", "forkserver"),
        "joblib.externals.loky.backend": ("loky_posix",),
    }.items()
    for kind in kinds
}
#: They run the user's code or compile it, and count in every run by their versions.
_NOT_PACKAGES = frozenset({"simstudy", "numba", "llvmlite", "__pycache__"})


class Loaded:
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

    def news(self) -> set[Read]:
        found, self._waiting = self._waiting, set()
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            found.update(self._packages())
        if self._mapped_more:
            self._mapped_more = False
            found.update(self._libraries())
        found -= self._reported
        self._reported |= found
        return found | {Read("untracked", why) for m, why in _UNTRACKED.items() if m in sys.modules}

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
            if place and is_library(place) and Path(place).name.partition(".")[0] == name:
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
