"""The child processes that run one language's code."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.providers.child.inputs import EVERY_FUNCTION, Inputs
from simstudy.providers.child.language import Language
from simstudy.providers.child.messages import (
    CallRequest,
    CallResult,
    Description,
    LoadRequest,
    Reply,
)
from simstudy.providers.child.process import Child, Died, Supervisor
from simstudy.providers.study_code import StudyCode

STOPPED = "the user's code was stopped"
_STARTS = 3  # a child may be killed from outside while it loads the code


class Pool:
    """Lends each call a child, and starts one whenever none is idle."""

    def __init__(
        self,
        language: Language,
        code: StudyCode,
        inputs: Inputs,
        timeout: float | None,
        on_output: Callable[[str], None] | None,
    ) -> None:
        self._language = language
        self._code = code
        self._inputs = inputs
        self._timeout = timeout
        self._on_output = on_output
        self._lock = threading.RLock()  # a signal handler may close the pool
        self._supervisor: Supervisor | None = None
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._descriptions: list[Description] = []
        self._closed = False

    def describe(self) -> list[Description]:
        self._give_back(self._borrow())
        return self._descriptions

    def call(self, call: CallRequest) -> CallResult:
        child = self._borrow()
        reply = self._ask(child, call)
        if isinstance(reply.answer, CallResult) and reply.answer.spent:
            self._discard(child)
        else:
            self._give_back(child)
        outcome: CallResult = self._open(reply, call.name)
        return outcome

    def reload(self) -> None:
        """Have the idle children forget what calls have left behind."""
        with self._lock:
            for child in self._idle:
                if child.loaded:
                    child.loaded = False
                    child.send(self._load())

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
        if self._supervisor is not None:
            self._supervisor.close()

    def _load(self) -> LoadRequest:
        code, key = self._code, self._language.key
        sources = self._inputs.sources.copy()
        return LoadRequest(code.files.get(key, ()), sources, code.modules, code.import_folders)

    def _open(self, reply: Reply, function: str = EVERY_FUNCTION) -> Any:
        """Note what a reply says was read, and give its answer."""
        self._inputs.add(reply.sources, reply.reads, function)
        if isinstance(reply.answer, InputError):
            raise reply.answer
        return reply.answer

    def _start(self) -> Child:
        try:
            self._supervisor = self._supervisor or Supervisor()
            child = Child(
                self._language, self._supervisor, self._code.working_folder, self._on_output
            )
        except OSError as error:
            name = self._language.name
            raise RunError(f"no process could be started for the user's {name}: {error}") from None
        self._children.add(child)
        child.send(self._load())
        return child

    def _borrow(self) -> Child:
        """A living child that has loaded the code."""
        deaths = 0
        while True:
            with self._lock:
                if self._closed:
                    raise RunError(STOPPED)
                was_idle = bool(self._idle)
                child = self._idle.pop() if was_idle else self._start()
            if was_idle and not child.alive:
                self._discard(child)
                continue
            try:
                return child if child.loaded else self._finish_loading(child)
            except Died as death:
                if (deaths := deaths + 1) == _STARTS:
                    listed = ", ".join(map(str, [*self._load().files, *self._load().modules]))
                    message = f"loading {listed} {death}\n{death.last_output}"
                    raise InputError(message.strip()) from None

    def _finish_loading(self, child: Child) -> Child:
        reply = self._ask(child, None)
        try:
            self._descriptions = self._open(reply)
        except BaseException:
            self._discard(child)
            raise
        child.loaded = True
        return child

    def _ask(self, child: Child, call: CallRequest | None) -> Reply:
        """The reply to a call, or else to the request that the child started with."""
        try:
            if call is not None:
                child.send(replace(call, timed=self._timeout is not None))
            return child.receive(self._timeout)
        except BaseException as error:
            self._discard(child)
            if self._closed and isinstance(error, Died | RunError):
                raise RunError(STOPPED) from None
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
