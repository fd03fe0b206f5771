"""The user's code as a study lists it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.core.run_files import RECORD_FILE, REPLICATES_FOLDER

LANGUAGES = ("python", "r")
#: Holds the functions and objects that were given from Python. It counts as a `python` file.
OBJECTS_FILE = "objects.pickle"
OBJECTS_LISTING = "objects.txt"  # the same, for people to read


@dataclass(frozen=True)
class StudyCode:
    """It is true if it lists any code. All paths are absolute.

    Attributes
    ----------
    folder
        The study's.
    files
        Those of each language that has any.
    modules
        The names of Python modules to import.
    given
        The content of files that are not on disk, for objects given from Python.
    import_folders
        Where those modules, and the ones that the objects need, may lie.
    depends
        Further files and folders. Even if empty, it vouches for what cannot be followed.
    working_folder
        Where the code runs, if not where we do.
    """

    folder: Path
    files: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    modules: tuple[str, ...] = ()
    given: Mapping[Path, bytes] = field(default_factory=dict)
    import_folders: tuple[Path, ...] = ()
    depends: tuple[Path, ...] | None = None
    working_folder: Path | None = None

    def __bool__(self) -> bool:
        return bool(self.languages)

    @property
    def languages(self) -> list[str]:
        used = {*self.files, *(["python"] if self.modules else [])}
        return [key for key in LANGUAGES if key in used]

    @property
    def root(self) -> Path:
        """The nearest folder that holds all the files, and the study if it has `depends`."""
        files = [file for own in self.files.values() for file in own if file not in self.given]
        folders = [file.parent for file in files]
        if not folders or (self.depends and all(f.is_relative_to(self.folder) for f in folders)):
            return self.folder
        return Path(os.path.commonpath(folders))

    def depended_files(self) -> Iterator[Path]:
        """The files under `depends`, without hidden ones, caches and runs in its folders."""
        for top in self.depends or ():
            if top.is_file():
                yield top
            for folder, folders, names in os.walk(top, followlinks=True):
                folders[:] = sorted(name for name in folders if _is_content(Path(folder, name)))
                yield from filter(_is_content, (Path(folder, name) for name in sorted(names)))


def _is_content(path: Path) -> bool:
    is_run = (path / RECORD_FILE).exists() and (path / REPLICATES_FOLDER).is_dir()
    return not (path.name.startswith(".") or path.name == "__pycache__" or is_run)
