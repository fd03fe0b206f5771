"""Following what the user's Python reads. It patches the interpreter, so only a child uses it."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

from simstudy.core.paths import is_hidden
from simstudy.providers.child.digests import AMBIENT_VARIABLES, stamp
from simstudy.providers.child.messages import CallRequest, LoadRequest, Read, Reply
from simstudy.providers.python.host import Host
from simstudy.providers.python.importer import is_library
from simstudy.providers.python.loaded import SUBPROCESS, LoadedPackages
from simstudy.providers.python.readers import Reader, is_incidental, reader

_UNTRACKED_EVENTS = {"socket.connect": "uses the network"} | dict.fromkeys(
    [
        "subprocess.Popen",
        "os.system",
        "os.exec",
        "os.spawn",
        "os.posix_spawn",
        "os.fork",
        "os.forkpty",
        "os.startfile",
    ],
    SUBPROCESS.name,
)
_PATH_TESTS = [(os.path, ("exists", "isfile", "isdir")), (Path, ("exists", "is_file", "is_dir"))]
_SIZE_TESTS = [(os.path, "getsize"), (Path, "stat")]
_ARROW_PATH_FUNCTIONS = [
    ("pyarrow.util", "_stringify_path"),
    ("pyarrow.lib", "_stringify_path"),
    ("pyarrow.lib", "encode_file_path"),
]
_CLOCK_SLACK = 20_000_000  # nanoseconds: files are stamped by a coarser clock


class ReadTracker:
    """Answers requests through a host, adding what the code read meanwhile."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._importer = host.importer
        self._reported = set(host.importer.sources)
        self._loaded = LoadedPackages()
        self._started_in = Path.cwd()
        self._active = False
        self._handling: set[int] = set()  # the threads that are in a handler
        self._reads: set[Read] = set()
        self._opened: dict[Path, tuple[Read, tuple[int, ...] | None]] = {}
        self._steady: set[Path] = set()
        self._made: set[Path] = set()  # by the code itself, so they are no inputs
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "exec": self._on_exec,
            "import": self._on_import,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": self._on_mkdir,
            "os.rename": lambda old, new, *_: self._on_write(new),
            "sqlite3.connect": self._on_read,
            "ctypes.dlopen": self._on_library,
        }
        self._install()

    def reply(self, request: LoadRequest | CallRequest) -> Reply:
        began, executed = time.time_ns() - _CLOCK_SLACK, set(self._importer.executed)
        self._active = True
        try:
            answer = self._host.answer(request)
        finally:
            self._active = False
        reads = {*self._loaded.new_reads(), *self._file_reads(began), *self._reads}
        reads.update(self._loaded.untracked(self._importer.sources.values()))
        if isinstance(request, CallRequest):
            reads |= {Read("module", str(path)) for path in self._importer.executed - executed}
        self._reads, self._opened = set(), {}
        fresh = {
            p: source for p, source in self._importer.sources.items() if p not in self._reported
        }
        self._reported.update(fresh)
        return Reply(answer, fresh, {read for read in reads if not self._is_made(read)})

    def _install(self) -> None:
        sys.addaudithook(self._on_event)
        self._importer.on_missing = lambda name: self._dispatch(self._on_missing, name)
        for owner, names in _PATH_TESTS:
            for name in names:
                setattr(owner, name, self._watched(getattr(owner, name), self._on_path_test))
        for owner, name in _SIZE_TESTS:
            setattr(owner, name, self._watched(getattr(owner, name), self._on_size))
        for variables in (os.environ, getattr(os, "environb", None)):
            if variables is not None:
                variables.__class__ = _watched_environment(type(variables), self._dispatch_variable)

    def _dispatch(self, handler: Callable[..., None], *arguments: Any) -> None:
        """Call a handler, unless the event comes from a handler itself."""
        if self._active and (thread := threading.get_ident()) not in self._handling:
            self._handling.add(thread)
            try:
                handler(*arguments)
            finally:
                self._handling.remove(thread)

    def _watched(self, function: Any, handler: Callable[[Any], None]) -> Callable[..., Any]:
        @wraps(function)
        def watched(path: Any, *arguments: Any, **options: Any) -> Any:
            self._dispatch(handler, path)
            return function(path, *arguments, **options)

        return watched

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._handlers:
            self._dispatch(self._handlers[event], *arguments)
        elif event in _UNTRACKED_EVENTS:
            self._dispatch(self._on_untracked, _UNTRACKED_EVENTS[event])

    def _on_untracked(self, what: str) -> None:
        if (by := reader()) and (by.is_own or not by.importing):
            self._reads.add(Read("untracked", what))

    def _on_exec(self, code: Any) -> None:
        """Keep the files that are run by their path, as by `runpy`."""
        if (file := getattr(code, "co_filename", "")).endswith(".py"):
            path = Path(file).absolute()
            if not is_library(str(path)) and path.is_file():
                self._importer.source(path)

    def _on_import(self, name: str, file: str | None, *_: object) -> None:
        if file is not None and not is_library(file):
            self._on_library(file)
        if name.startswith("pyarrow."):
            self._watch_arrow()

    def _watch_arrow(self) -> None:
        """Arrow opens files in C++, but passes every path through one of these first."""
        for home, name in _ARROW_PATH_FUNCTIONS:
            function = getattr(module := sys.modules.get(home), name, None)
            if function is not None and not hasattr(function, "__wrapped__"):
                vars(module)[name] = self._watched(function, self._on_arrow_path)

    def _on_arrow_path(self, file: Any) -> None:
        if (path := self._path(file)) is not None and path.is_dir():
            for folder, _, names in os.walk(file):
                self._on_listing(folder)
                for name in names:
                    self._on_read(Path(folder, name))
        else:
            self._on_read(file)

    def _on_missing(self, name: str) -> None:
        if (by := reader()) and by.is_own:
            self._reads.add(Read("import", name))

    def _on_library(self, name: Any) -> None:
        if name and (by := reader()):
            self._loaded.note_library(os.fsdecode(name), by.is_own)
            if os.path.dirname(name):  # noqa: PTH120 (a path drops "./")
                self._on_read(name)

    def _on_open(self, file: Any, mode: str | None, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._on_write(file, whole=not flags & os.O_APPEND)
        elif self._is_numba_index(str(file)):
            raise FileNotFoundError(file)
        elif not str(file).endswith(".pyc"):
            self._on_read(file)

    def _is_numba_index(self, file: str) -> bool:
        """Whether a file indexes Numba's own cache of a user's module, which must not be used.

        With `cache=True`, Numba would miss an edit to a function in another of the modules.
        """
        module = Path(file).name.partition(".")[0]
        return file.endswith(".nbi") and any(
            path.stem == module for path in self._importer.executed
        )

    def _on_read(self, file: Any) -> None:
        path = self._path(file)
        if path is None or path in self._opened or (by := reader()) is None:
            return
        if not self._loaded.note_file(path) and not is_incidental(path):
            copy = _may_copy(Path(self._name(file)), by, self._importer.folders)
            self._opened[path] = Read("file", self._name(file), copy=copy), stamp(path)

    def _on_write(self, file: Any, whole: bool = True) -> None:
        """Note a file as the code's own output, unless it was read first and so is an input."""
        if whole and (path := self._path(file)) is not None:
            was_read = path in self._opened and self._opened[path][1] is not None
            if not was_read and path not in self._steady:
                self._made.add(path)

    def _on_mkdir(self, folder: Any, *_: object) -> None:
        if (path := self._path(folder)) is not None and not path.exists():
            self._made.add(path)

    def _on_listing(self, folder: Any) -> None:
        self._on_look("folder", "." if folder is None else folder)

    def _on_path_test(self, file: Any) -> None:
        self._on_look("path", file)

    def _on_size(self, file: Any) -> None:
        if (by := reader(through_library=False)) and by.is_own:
            self._on_read(file)

    def _on_look(self, kind: Any, file: Any) -> None:
        path = self._path(file)
        if path is None or (by := reader()) is None or by.in_import_system:
            return
        if (by.is_own or not by.importing) and not (is_library(str(path)) or is_incidental(path)):
            self._reads.add(Read(kind, self._name(file)))

    def _dispatch_variable(self, name: str | None) -> None:
        self._dispatch(self._on_variable, name)

    def _on_variable(self, name: str | None) -> None:
        """`None` stands for going through them all. A package then looks for its own."""
        if (by := reader(through_library=False)) is None:
            return
        if name is None:
            self._reads.add(Read("environment", "*" if by.is_own else f"{by.package.upper()}*"))
        elif by.is_own or not AMBIENT_VARIABLES.fullmatch(name):
            self._reads.add(Read("environment", name.upper() if os.name == "nt" else name))

    def _file_reads(self, began: int) -> Iterator[Read]:
        """The files read since `began`. One that changed meanwhile is reported as untracked."""
        delegated = SUBPROCESS in self._reads
        for path, (read, first) in list(self._opened.items()):
            if path in self._importer.sources or self._is_made(read) or path.is_dir():
                continue
            now = stamp(path)
            rewritten = now != first or (delegated and now is not None and now[1] >= began)
            if rewritten and path not in self._steady:
                yield Read("untracked", f"reads {path.name}, which changes as it runs")
            elif now is None or path.is_file():
                self._steady.update([path] if now else [])
                yield read

    def _is_made(self, read: Read) -> bool:
        if not self._made or read.kind not in ("file", "folder", "path", "library"):
            return False
        path = Path(os.path.normpath(self._started_in / read.name))
        return not self._made.isdisjoint([path, *path.parents])

    def _path(self, file: Any) -> Path | None:
        if not isinstance(file, str | bytes | os.PathLike) or file in ("", ":memory:"):
            return None
        return Path(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100 (it also drops "..")

    def _name(self, file: Any) -> str:
        """A file's path as the code wrote it, or absolute if the code has changed folder."""
        name = os.path.normpath(os.fsdecode(file))
        return name if Path.cwd() == self._started_in else str(self._path(name))


def _may_copy(path: Path, by: Reader, folders: list[str]) -> bool:
    """Hidden files, and those that a package reads as it is imported, may hold secrets."""
    below = min((path.relative_to(f) for f in folders if path.is_relative_to(f)), default=path)
    return not is_hidden(below) and (by.is_own or not by.importing)


class _Listed(str):
    """A variable's name that came from going through them all, and not from the code."""


def _watched_environment(usual: Any, notify: Callable[[str | None], None]) -> type:
    class Environment(usual):  # type: ignore[misc]
        def __getitem__(self, name: Any) -> Any:
            if isinstance(name, str | bytes) and type(name) is not _Listed:
                notify(os.fsdecode(name))
            return super().__getitem__(name)

        def __iter__(self) -> Iterator[Any]:
            notify(None)
            return (_Listed(n) if isinstance(n, str) else n for n in super().__iter__())

    return Environment
