"""Paths as users give them."""

import os
from pathlib import Path

from simstudy.core.errors import InputError


def given_path(name: str, value: object) -> Path:
    """A path with `~` expanded, which Python never does and a shell not after `--out=`."""
    if not isinstance(value, str | Path) or value == "":
        raise InputError(f"{name}: expected a name or a path, not {value!r:.80}")
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's raises for an unknown user)


def check_writable(name: str, folder: Path) -> None:
    """Refuse a folder that could not be made or written in, without making it."""
    folder_and_above = [folder, *folder.absolute().parents]
    nearest = next(path for path in folder_and_above if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{name}: cannot write in {folder}, since {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{name}: cannot write in {folder}, since {nearest} is read-only")


def existing_file(written: object, folder: Path) -> Path:
    if not isinstance(written, str):
        raise InputError(f"expected the path of a file, not {written!r}")
    path = Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113 (unlike Path's, these two never raise)
        raise InputError(f"there is no file {path}. Paths are relative to the study file")
    return path


def is_hidden(path: Path) -> bool:
    """Whether the file or a folder on its path starts with a dot. Such files may hold secrets."""
    return any(part.startswith(".") and part != ".." for part in path.parts)
