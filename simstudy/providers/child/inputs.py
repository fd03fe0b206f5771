"""All that one language's code has read, from which its results can be known to hold."""

import importlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from simstudy.core.errors import RunError
from simstudy.providers.child import digests
from simstudy.providers.child.messages import Read

EVERY_FUNCTION = "*"
_MOST_COPIED = 200_000_000  # bytes, of all the files that are not listed under `depends`


@dataclass(frozen=True)
class Input:
    """What was found by a read. `content` is that of a file which goes into the run."""

    digest: str | None
    content: bytes | None = None
    stamp: tuple[int, ...] | None = None


class Inputs:
    """Any thread may add to it. What two children read must be the same, or the run stops.

    Attributes
    ----------
    sources
        The user's own code. Later children run the same source, edited or not.
    untracked
        For a function, or `EVERY_FUNCTION`, something that it did which cannot be followed.
    unlucky
        The functions that timed out, crashed or ran out of memory, which need not happen again.
    """

    def __init__(self, working_folder: Path, import_folders: Sequence[Path]) -> None:
        self.sources: dict[Path, bytes] = {}
        self.found: dict[Read, Input] = {}
        self.untracked: dict[str, str] = {}
        self.unlucky: set[str] = set()
        self._working_folder = working_folder
        self._import_folders = list(map(str, import_folders))
        self._environment = dict(os.environ)
        self._token = object()
        self._room = _MOST_COPIED
        self._lock = threading.RLock()

    def add(
        self, sources: Mapping[Path, bytes], reads: Iterable[Read], function: str = EVERY_FUNCTION
    ) -> None:
        with self._lock:
            for path, source in sources.items():
                if self.sources.setdefault(path, source) != source:
                    raise changed(path)
            for read in sorted(reads):
                if read.kind == "untracked":
                    self.untracked.setdefault(function, read.name)
                else:
                    self._add(read)

    def look(self, read: Read) -> Input:
        """What a read has found, or else what it would find now."""
        return self.found.get(read) or self._look(read)

    def adopt(self, read: Read, digest: str | None, may_lack: bool = False) -> bool:
        """Count a read that was made elsewhere, if it finds the same here.

        With `may_lack`, a file that is not on this machine is taken on trust.
        """
        with self._lock:
            if read not in self.found:
                self._add(read)
                if may_lack and read.kind in ("file", "library") and not self.found[read].digest:
                    self.found[read] = Input(digest)
            return self.found[read].digest == digest

    def copies(self) -> dict[Path, bytes]:
        """The files to keep with the code, each by the path that it was opened with."""
        found = self.found.copy().items()
        return {
            Path(r.name): x.content for r, x in found if r.kind == "file" and x.content is not None
        }

    def _add(self, read: Read) -> None:
        if (known := self.found.get(read)) is None:
            self.found[read] = found = self._look(read)
            self._room -= len(found.content or b"")
            if read.kind == "module" and found.content is not None:
                self.sources.setdefault(Path(read.name), found.content)
        elif self._may_differ(read, known):
            if (found := self._look(read)).digest != known.digest:
                raise changed(read.name)
            self.found[read] = Input(known.digest, known.content, found.stamp)

    def _may_differ(self, read: Read, known: Input) -> bool:
        if read.kind in ("file", "library"):
            return digests.stamp(self._working_folder / read.name) != known.stamp
        return read.kind == "package"

    def _look(self, read: Read) -> Input:
        path = self._working_folder / read.name
        match read.kind:
            case "environment":
                return Input(digests.variable_digest(read.name, self._environment))
            case "package":
                return Input(digests.package_digest(path, self._token))
            case "folder":
                return Input(digests.listing_digest(path))
            case "path":
                return Input("present" if digests.stamp(path) else None)
            case "import":
                return Input("present" if self._can_import(read.name) else None)
            case "module":
                held = self.sources.get(Path(read.name))
                source = _content(path) if held is None else held
                return Input(None if source is None else digests.module_digest(source), source)
        stamp = digests.stamp(path)
        wanted = read.kind == "file" and read.copy and stamp and stamp[0] <= self._room
        if wanted and (content := _content(path)) is not None:
            return Input(digests.digest(content), content, stamp)
        return Input(digests.file_digest(path), None, stamp)

    def _can_import(self, name: str) -> bool:
        importlib.invalidate_caches()
        with suppress(ValueError):
            return any([PathFinder.find_spec(name, self._import_folders), find_spec(name)])
        return True


def changed(name: object) -> RunError:
    return RunError(f"{name} was changed while the study ran. Run it again")


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
