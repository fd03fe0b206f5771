"""The two places where the user's code can run: a pool of child interpreters, or here."""

import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.providers.python.host import Host
from simstudy.providers.python.messages import (
    PROGRESS_BYTES,
    Call,
    Description,
    Load,
    Outcome,
    Reply,
)
from simstudy.providers.python.process import Child, Died
from simstudy.providers.python.randomness import globals_restored
from simstudy.providers.python.wording import user_traceback

_STARTS = 3  # a child may be killed from outside while it imports
_STOPPED = "the user's Python was stopped"


class Imported:
    """All that any interpreter has imported. Later ones run the same source, edited or not."""

    def __init__(self, files: tuple[Path, ...]) -> None:
        self.files = files
        self.sources: dict[Path, bytes] = {}
        self.packages: set[str] = set()

    def load(self) -> Load:
        return Load(self.files, self.sources.copy())

    def open(self, reply: Reply) -> Any:
        """Note what a reply says was imported, and give its answer."""
        self.packages.update(reply.packages)
        for path, source in reply.sources.items():
            if self.sources.setdefault(path, source) != source:
                raise RunError(f"{path} was changed while the study ran. Run it again")
        if isinstance(reply.answer, InputError):
            raise reply.answer
        return reply.answer


class Pool:
    """Lends each call a child, and starts one whenever none is idle."""

    def __init__(
        self, imported: Imported, timeout: float | None, on_output: Callable[[str], None] | None
    ) -> None:
        self._imported = imported
        self._timeout = timeout
        self._on_output = on_output
        self._lock = threading.RLock()  # a signal handler may close the pool
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._descriptions: list[Description] = []
        self._closed = False

    def describe(self) -> list[Description]:
        self._give_back(self._borrow())
        return self._descriptions

    def call(self, call: Call) -> Outcome:
        child = self._borrow()
        reply = self._ask(child, call)
        self._give_back(child)
        outcome: Outcome = self._imported.open(reply)
        return outcome

    def warm(self, count: int) -> None:
        with self._lock:
            while len(self._children) < count and not self._closed:
                self._idle.insert(0, self._start())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            children, idle, self._idle = list(self._children), self._idle, []
        for child in children:
            child.kill()
        for child in idle:  # the others are released by the threads that hold them
            self._discard(child)

    def _start(self) -> Child:
        try:
            child = Child(self._on_output)
        except OSError as error:
            raise RunError(f"no process could be started for the user's Python: {error}") from None
        self._children.add(child)
        child.send(self._imported.load())
        return child

    def _borrow(self) -> Child:
        """A living child that has imported the files."""
        deaths = 0
        while True:
            with self._lock:
                if self._closed:
                    raise RunError(_STOPPED)
                was_idle = bool(self._idle)
                child = self._idle.pop() if was_idle else self._start()
            if was_idle and not child.alive:
                self._discard(child)
                continue
            try:
                return child if child.loaded else self._finish_loading(child)
            except Died as death:
                if (deaths := deaths + 1) == _STARTS:
                    files = ", ".join(map(str, self._imported.files))
                    message = f"importing {files} {death}\n{death.last_output}"
                    raise InputError(message.strip()) from None

    def _finish_loading(self, child: Child) -> Child:
        reply = self._ask(child, None)
        try:
            self._descriptions = self._imported.open(reply)
        except BaseException:
            self._discard(child)
            raise
        child.loaded = True
        return child

    def _ask(self, child: Child, call: Call | None) -> Reply:
        """The reply to a call, or else to the request that the child started with."""
        try:
            if call is not None:
                child.send(call)
            return child.receive(self._timeout)
        except BaseException as error:
            self._discard(child)
            if self._closed and isinstance(error, Died):
                raise RunError(_STOPPED) from None
            raise

    def _give_back(self, child: Child) -> None:
        with self._lock:
            if self._closed:
                self._discard(child)
            else:
                self._idle.append(child)

    def _discard(self, child: Child) -> None:
        child.release()
        with self._lock:
            self._children.discard(child)


class InProcess:
    """Runs the user's code where a debugger can reach it, unguarded against hangs and crashes."""

    def __init__(self, imported: Imported, debug: bool) -> None:
        self._imported = imported
        self._debug = debug
        self._lock = threading.Lock()
        self._host: Host | None = None
        self._closed = False

    def describe(self) -> list[Description]:
        load = self._imported.load()
        if self._host is None:
            self._host = Host(load, memoryview(bytearray(PROGRESS_BYTES)).cast("q"), self._on_error)
        descriptions: list[Description] = self._ask(load)
        return descriptions

    def call(self, call: Call) -> Outcome:
        outcome: Outcome = self._ask(call)
        return outcome

    def warm(self, count: int) -> None:
        """There is nothing to start."""

    def close(self) -> None:
        self._closed = True
        if self._host is not None:
            self._host.importer.remove()
            self._host = None

    def _ask(self, request: Load | Call) -> Any:
        from threadpoolctl import threadpool_limits

        with self._lock, globals_restored(), threadpool_limits(1), redirect_stdout(sys.stderr):
            if self._closed or self._host is None:
                raise RunError(_STOPPED)
            return self._imported.open(self._host.answer(request))

    def _on_error(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            raise error
        if self._debug:
            import pdb

            print(user_traceback(error))
            pdb.post_mortem(error.__traceback__)
