"""Telling the reads that the user's code asks for from those that keep a process running."""

import os
import sys
import sysconfig
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from simstudy.providers.python.importer import is_library

#: Modules that look at the machine, or at source for a traceback, and not at the user's inputs.
_HOUSEKEEPING = tuple(
    f"{name}."
    for name in [
        "platform",
        "ctypes.util",
        "uuid",
        "traceback",
        "inspect",
        "warnings",
        "importlib.metadata",
        "multiprocessing",
        "numba",
        "llvmlite",
        "psutil",
        "threadpoolctl",
        "joblib.externals.loky.backend.context",
        "matplotlib.font_manager",
        "platformdirs",
    ]
)
_SYSTEM_FOLDERS = ("/proc", "/sys", "/etc", "/usr/share", "/usr/lib", "/lib", "/System")
_OURS = str(Path(__file__).parents[2]) + os.sep
_WATCHERS = (__file__, str(Path(__file__).with_name("watch.py")))


@dataclass(frozen=True)
class Reader:
    """The nearest code on the stack that is not of the standard library.

    Attributes
    ----------
    importing
        An installed package is being imported.
    in_import_system
        The read is part of a search for a module.
    """

    package: str
    is_own: bool
    importing: bool
    in_import_system: bool


def reader(through_library: bool = True) -> Reader | None:
    """Who is reading now, unless it is housekeeping.

    Without `through_library`, what the standard library reads for its own ends counts as such.
    """
    found, importing, searching = None, False, False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if file in _WATCHERS or (module.endswith("python.importer") and found is None):
            continue
        if file.startswith(_OURS):
            break
        installed = file.startswith("<frozen") or is_library(file) or _is_generated(file, module)
        if not installed:
            found = found or (module, True)
            break
        if f"{module}.".startswith(_HOUSEKEEPING):
            return None
        if found is None and _is_standard(file):
            searching |= module.startswith(("importlib._boot", "_frozen_importlib", "zipimport"))
            if not through_library and not _only_passes_on(module, frame.f_code.co_name):
                return None
        else:
            found = found or (module, False)
            importing |= frame.f_code.co_name == "<module>"
    else:  # a thread, to which the user's code may have handed a function such as `Path.read_text`
        found = found or ("", True)
    return found and Reader(found[0].partition(".")[0], found[1], importing, searching)


def is_incidental(path: Path) -> bool:
    """Whether a path belongs to the system or to a cache."""
    return "__pycache__" in path.parts or any(map(path.is_relative_to, _incidental_folders()))


def _only_passes_on(module: str, function: str) -> bool:
    expands = module in ("posixpath", "ntpath", "re") and function != "expanduser"
    return expands or module in ("os", "collections.abc", "string")


def _is_generated(file: str, module: str) -> bool:
    """Whether it is code that an installed module made from text."""
    home = getattr(sys.modules.get(module), "__file__", None)
    return file == "<string>" and module != "__main__" and home is not None and is_library(home)


@cache
def _is_standard(file: str) -> bool:
    standard = Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return file.startswith("<frozen") or (standard and "site-packages" not in file)


@cache
def _incidental_folders() -> list[Path]:
    caches = [Path.home() / ".cache/matplotlib", Path.home() / ".matplotlib"]
    return [*map(Path, [*_SYSTEM_FOLDERS, *filter(None, [os.getenv("SYSTEMROOT")])]), *caches]
