"""Hashing what the user's code can read: files, folders, packages and the environment."""

import ast
import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from simstudy.core.parsing import parse_module

#: Variables that say where and how a process runs. They count only if the user's code names one.
AMBIENT_VARIABLES = re.compile(
    r"_\w*|(OLD)?PWD|SHLVL|HOME|USER\w*|LOGNAME|HOST(NAME)?|SHELL|TMP(DIR)?|TEMP|\w*APPDATA"
    r"|TERM|TERM_\w*|\w*COLOR\w*|COLUMNS|LINES|\w*DISPLAY|\w*PAGER|LANG|\w+_THREADS|VIRTUAL_ENV"
    r"|(MPL|PYTHON)\w*|(LC|XDG|SSH|TMUX|DBUS|JPY|CONDA|KMP|NUMBA|LOKY|JOBLIB)_\w*"
    r"|(DASK|PYTEST|SLURM|SRUN|PBS|SGE|LSB)_\w*|CUDA_VISIBLE_DEVICES|PATH|LD_LIBRARY_PATH"
)
_HASH_ROUNDS = 20_000  # so that guessing at a variable's value is slow
_SECONDS_TO_TRUST = 5  # children that start together share one look at a package
_NOT_CONTENT = ("__pycache__", "tests")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def stamp(path: str | Path) -> tuple[int, ...] | None:
    """What changes whenever a file does. A missing one has none."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a package has thousands)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def file_digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None


def module_digest(source: bytes) -> str:
    """The hash of a Python module, without its comments and spacing."""
    try:
        return digest(ast.dump(parse_module(source)).encode())
    except (SyntaxError, ValueError):
        return digest(source)


def listing_digest(folder: Path) -> str | None:
    try:
        names = sorted(path.name for path in folder.iterdir() if path.name != "__pycache__")
    except OSError:
        return None
    return digest(repr(names).encode())


def variable_digest(name: str, environment: Mapping[str, str]) -> str | None:
    """The hash of an environment variable, or for `PREFIX*` of all such that are not ambient."""
    value = environment.get(name)
    if name.endswith("*"):
        names = [own for own in environment if own.startswith(name[:-1])]
        pairs = [(own, environment[own]) for own in names if not AMBIENT_VARIABLES.fullmatch(own)]
        value = repr(sorted(pairs))
    if value is None:
        return None
    salt = os.fsencode(f"simstudy {name}")
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), salt, _HASH_ROUNDS).hex()[:32]


def package_digest(package: Path, study: object) -> str | None:
    """The hash of an installed file or folder. One `study` renews it at most every few seconds."""
    return _package_digest(package, study, time.monotonic() // _SECONDS_TO_TRUST)


@lru_cache(maxsize=256)
def _package_digest(package: Path, *_: object) -> str | None:
    """Reading a large package takes seconds, so the answer is kept under its files' stamps."""
    import platformdirs

    files = sorted([*_files_in(str(package)), *_files_in(f"{package}.libs")])
    if not files:
        return None
    stamps = digest(repr([(file, stamp(file)) for file in files]).encode())
    kept = platformdirs.user_cache_path("simstudy") / "packages" / stamps
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{32}", found := kept.read_text("ascii")):
            return found
    paths = map(Path, files)
    contents = [(path.relative_to(package.parent).as_posix(), file_digest(path)) for path in paths]
    found = digest(repr(contents).encode())
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(found, "ascii")
    return found


def _files_in(top: str) -> Iterator[str]:
    if Path(top).is_file():
        yield top
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in _NOT_CONTENT]
        yield from (f"{folder}{os.sep}{name}" for name in names)
