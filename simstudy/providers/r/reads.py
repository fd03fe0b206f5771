"""From what `program/inputs.R` noted to the inputs that a run must keep track of."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from simstudy.core.paths import is_hidden
from simstudy.providers.child.digests import AMBIENT_VARIABLES
from simstudy.providers.child.messages import Read

_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/etc", "/usr/share/zoneinfo")
#: A `named` path was only passed through a function, perhaps on its way to a reader written in C.
_PATH_KINDS = ("file", "secret", "named", "library", "folder", "tree", "path")


def inputs_in(
    reply: Mapping[str, Any], find_package: Callable[[Path], Path]
) -> tuple[dict[Path, bytes], set[Read]]:
    """The files that were just loaded as code, and all else that was read."""
    inputs, sources = reply["inputs"], dict(reply.get("sources", ()))
    noted: dict[str, list[str]] = dict(inputs["noted"])
    paths = _Paths(inputs, sources)
    reads = {
        *_packages(inputs, noted.get("package", ()), find_package),
        *(Read("untracked", action) for action in noted.get("untracked", ())),
        *(Read("module", paths.name(entry)) for entry in noted.get("code", ())),
        *(Read("environment", name) for name in _variables(noted)),
    }
    for kind in _PATH_KINDS:
        reads.update(read for entry in noted.get(kind, ()) for read in paths.reads(kind, entry))
    return {Path(paths.name(entry)): source for entry, source in sources.items()}, reads


def _packages(
    inputs: Mapping[str, Any], sought: Iterable[str], find: Callable[[Path], Path]
) -> Iterator[Read]:
    """One that was looked for counts even if it is absent, since it may be installed later."""
    for folder, version in zip(inputs["folders"], inputs["versions"], strict=True):
        yield Read("package", str(Path(folder)), version)
    for name in set(sought).difference(inputs["namespaces"]):
        yield Read("package", str(find(Path(inputs["libraries"][0], name))))


def _variables(noted: Mapping[str, list[str]]) -> list[str]:
    """The environment variables read, less ambient ones that only a package asked for."""
    by_packages = noted.get("package_variable", ())
    names = [name for name in by_packages if not AMBIENT_VARIABLES.fullmatch(name)]
    names += noted.get("variable", ())
    return [name.upper() if os.name == "nt" else name for name in names]


class _Paths:
    """An entry is a path as the code gave it, which may follow a line with its working folder."""

    def __init__(self, inputs: Mapping[str, Any], sources: Iterable[str]) -> None:
        self._sources = set(map(_absolute, sources))
        self._written = set(map(_absolute, inputs["written"]))
        self._started_in = Path(inputs["started_in"][0])
        self._libraries = list(map(Path, inputs["libraries"]))
        self._ignored = list(map(Path, [*inputs["own"], *_SYSTEM_FOLDERS]))

    def name(self, entry: str) -> str:
        """A relative path stays so, which lets the code find the copy in a run's folder."""
        path, (folder, _, given) = _absolute(entry), entry.rpartition("\n")
        if Path(given).is_absolute() or not Path(folder).is_relative_to(self._started_in):
            return str(path)
        return os.path.relpath(path, self._started_in)

    def reads(self, kind: str, entry: str) -> Iterator[Read]:
        path = _absolute(entry)
        if library := next((own for own in self._libraries if own in path.parents), None):
            if kind in ("file", "library"):
                yield Read("package", str(library / path.relative_to(library).parts[0]))
        elif path in {*self._libraries, *self._sources} or any(
            map(path.is_relative_to, self._ignored)
        ):
            return
        elif path not in self._written:
            yield from _own_reads(kind, path, self.name(entry))
        elif kind != "named":
            yield Read("untracked", f"reads {path.name}, which it also writes")


def _own_reads(kind: str, path: Path, name: str) -> Iterator[Read]:
    if kind == "library":
        yield Read("library", name)
    elif kind in ("folder", "tree"):
        folders = [top for top, _, _ in os.walk(path)] if kind == "tree" else []
        for folder in folders or [str(path)]:
            yield Read("folder", str(Path(name, Path(folder).relative_to(path))))
    elif kind == "path" or path.is_dir():
        yield Read("path", name)
    else:
        yield Read("file", name, copy=not is_hidden(Path(name)) and kind != "secret")


def _absolute(entry: str) -> Path:
    return Path(os.path.normpath(Path(*entry.split("\n", 1))))
