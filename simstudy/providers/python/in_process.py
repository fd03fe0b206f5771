"""Running the user's Python in this process, for the debugger."""

import sys
import threading
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.providers.child.messages import (
    PROGRESS_BYTES,
    CallRequest,
    CallResult,
    Description,
    LoadRequest,
)
from simstudy.providers.child.pool import STOPPED
from simstudy.providers.python.host import Host
from simstudy.providers.python.randomness import globals_restored
from simstudy.providers.python.wording import user_traceback
from simstudy.providers.study_code import StudyCode


class InProcess:
    """Opens the debugger where a function raises. It is unguarded against hangs and crashes."""

    def __init__(self, code: StudyCode) -> None:
        files = code.files.get("python", ())
        self._load = LoadRequest(files, dict(code.given), code.modules, code.import_folders)
        self._folder = code.working_folder or "."
        self._lock = threading.Lock()
        progress = memoryview(bytearray(PROGRESS_BYTES)).cast("q")
        self._host: Host | None = Host(self._load, progress, _debug)

    def describe(self) -> list[Description]:
        descriptions: list[Description] = self._ask(self._load)
        return descriptions

    def call(self, call: CallRequest) -> CallResult:
        # A debugger must not stop in a trial pass, whose draws are not the replicate's own.
        outcome: CallResult = self._ask(replace(call, seeded=True))
        return outcome

    def warm(self, count: int) -> None:
        """There is nothing to start."""

    def close(self) -> None:
        if self._host is not None:
            self._host.importer.remove()
            self._host = None

    def _ask(self, request: LoadRequest | CallRequest) -> Any:
        from threadpoolctl import threadpool_limits

        with self._lock, globals_restored(), threadpool_limits(1), redirect_stdout(sys.stderr):
            if self._host is None:
                raise RunError(STOPPED)
            with chdir(self._folder):
                answer = self._host.answer(request)
        if isinstance(answer, InputError):
            raise answer
        return answer


def _debug(error: BaseException) -> None:
    import pdb

    if isinstance(error, KeyboardInterrupt):
        raise error
    print(user_traceback(error))
    pdb.post_mortem(error.__traceback__)
