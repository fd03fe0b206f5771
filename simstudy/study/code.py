"""From the keys `python`, `r` and `depends` to the code that a study lists."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from simstudy.core.errors import Problems
from simstudy.core.paths import existing_file
from simstudy.core.run_files import RECORD_FILE
from simstudy.providers.python.importer import is_library
from simstudy.providers.study_code import OBJECTS_FILE, OBJECTS_LISTING, StudyCode
from simstudy.study.given import PythonObjects


def read_code(
    folder: Path,
    given: PythonObjects,
    problems: Problems,
    python: Sequence[str],
    r: Sequence[str] = (),
    depends: Sequence[str] | None = None,
) -> StudyCode:
    if given.code is not None:
        return given.code
    folder = folder.resolve()
    modules = tuple(dict.fromkeys(name for name in python if is_module(name, folder)))
    packed = _packed(given, folder)
    listed = [name for name in python if name not in modules]
    files = {
        "python": (*_paths("python", listed, folder, problems), *list(packed)[:1]),
        "r": _paths("r", r, folder, problems),
    }
    pickles = [file for file in files["python"] if file.name == OBJECTS_FILE]
    listings = (file.with_name(OBJECTS_LISTING) for file in pickles)  # in a run's folder
    packed = packed or {path: path.read_bytes() for path in listings if path.is_file()}
    return StudyCode(
        folder,
        {key: own for key, own in files.items() if own},
        modules,
        packed,
        _import_folders(folder) if modules or pickles else (),
        None if depends is None else _paths("depends", depends, folder, problems),
        folder if _works_in(folder) else None,
    )


def is_module(written: str, folder: Path) -> bool:
    """Whether an entry under `python` names a module, as `mypkg.estimators` does, and no file."""
    dotted = all(part.isidentifier() for part in written.split("."))
    return (
        dotted and not written.endswith((".py", OBJECTS_FILE)) and not (folder / written).is_file()
    )


def _paths(key: str, written: Sequence[str], folder: Path, problems: Problems) -> tuple[Path, ...]:
    paths = []
    for text in written:
        with problems.at(key):
            path = folder / os.path.expanduser(text)  # noqa: PTH111 (unlike Path's, it never raises)
            is_folder = key == "depends" and os.path.isdir(path)  # noqa: PTH112 (nor does this)
            paths.append((path if is_folder else existing_file(text, folder)).resolve())
    return tuple(dict.fromkeys(paths))


def _packed(given: PythonObjects, folder: Path) -> dict[Path, bytes]:
    if not given.functions and not given.objects:
        return {}
    from simstudy.providers.python.given import pack

    packed = pack(given.functions, given.objects)
    return {folder / OBJECTS_FILE: packed.pickled, folder / OBJECTS_LISTING: packed.listing}


def _import_folders(folder: Path) -> tuple[Path, ...]:
    """The study's folder, and those from which this process imports what is not installed."""
    paths = (Path(entry).resolve() for entry in sys.path)
    own = (path for path in paths if path.is_dir() and not is_library(str(path)))
    return tuple(dict.fromkeys([folder, *own]))


def _works_in(folder: Path) -> bool:
    """Whether it is a run's folder, with copies of what the code opened by relative paths."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads((folder / RECORD_FILE).read_bytes())["works_in_folder"] is True
    return False
