"""Child processes, seen from the study."""

import codecs
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from simstudy.core.errors import InputError, RunError
from simstudy.providers.child import reaper
from simstudy.providers.child.language import Language
from simstudy.providers.child.messages import NO_ROW, CallRequest, LoadRequest, Reply

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
SINGLE_THREADED = dict.fromkeys(_THREAD_COUNTS, "1")
_IN_CHILD = "SIMSTUDY_CHILD"
_TICK = 0.05  # seconds between looks at a child's progress
_LONGEST_TICK = 1.0  # a longer gap means that the study was suspended, not that the child hung
_OUTPUT_BYTES = 1 << 16
_KEPT_OUTPUT = 2000  # characters
_FIRST_WINDOWS_CRASH = 0xC0000000


class Died(Exception):
    """A child ended before it replied. The message follows the name of what it was running."""

    def __init__(self, how: str, row: int, timed_out: bool, last_output: str) -> None:
        super().__init__(how)
        self.row = row
        self.timed_out = timed_out
        self.last_output = last_output


class Supervisor:
    """Starts children that end when this process does, and gives them a folder to work in."""

    def __init__(self) -> None:
        if _IN_CHILD in os.environ:  # each child would start another, without end
            raise InputError(
                "a study's code cannot itself run a study that has code. In a file or module that "
                'holds its functions, put the run under `if __name__ == "__main__":`'
            )
        self.folder = Path(tempfile.mkdtemp(prefix="simstudy-"))
        command = [sys.executable, "-P", reaper.__file__, str(self.folder)]
        self._reaper = _detached(command, stdout=subprocess.DEVNULL)

    def start(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        process = _detached(command, stdout=subprocess.PIPE, **options)
        _tell(self._reaper, str(process.pid))
        return process

    def kill(self, process: "subprocess.Popen[bytes]") -> None:
        reaper.kill_tree(process.pid)
        _tell(self._reaper, str(process.pid))

    def close(self) -> None:
        _hang_up(self._reaper)
        self._reaper.wait()


class Child:
    """One thread at a time may `send`, `receive` and `release`. Any thread may `kill`."""

    def __init__(
        self,
        language: Language,
        supervisor: Supervisor,
        working_folder: Path | None,
        on_output: Callable[[str], None] | None,
    ) -> None:
        self.loaded = False
        self._language = language
        self._supervisor = supervisor
        self._killing = threading.RLock()
        self._killed = False
        self._folder = folder = Path(tempfile.mkdtemp(dir=supervisor.folder))
        marker = f"simstudy{secrets.token_hex(8)}"
        self._process = supervisor.start(
            [*language.command(folder), str(folder), marker],
            cwd=working_folder,
            env={**os.environ, **SINGLE_THREADED, _IN_CHILD: "1", **language.environment(folder)},
        )
        assert self._process.stdout is not None
        self._output = _Output(self._process.stdout, marker, on_output)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: LoadRequest | CallRequest) -> None:
        self._request = request
        try:
            with (self._folder / "request").open("wb") as file:
                self._language.write(request, file)
        except OSError as error:
            raise RunError(f"cannot write in {self._folder}: {error.strerror}") from None
        _tell(self._process, "")  # if it has died, `receive` tells how

    def receive(self, timeout: float | None = None) -> Reply:
        """Wait for the reply, for as long as no single call takes more than `timeout`."""
        try:
            if self._wait(timeout):
                return self._read_reply()
            with suppress(subprocess.TimeoutExpired):  # let it end with its own status
                self._process.wait(_LONGEST_TICK)
        except TimeoutError:
            raise self._death(timeout) from None
        raise self._death(None)

    def kill(self) -> None:
        with self._killing:
            if not self._killed:
                self._killed = True
                self._supervisor.kill(self._process)
        self._process.wait()

    def release(self) -> None:
        self.kill()
        _hang_up(self._process)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _wait(self, timeout: float | None) -> bool:
        """Pass output on until the child has replied, or (giving false) has ended."""
        seen, stuck, then = None, 0.0, time.monotonic()
        while not self._output.pass_on(_TICK):
            if self._output.ended or not self.alive:
                return False
            if timeout is not None:
                progress, now = self._language.progress(self._folder), time.monotonic()
                same_call = progress == seen and progress[0] != NO_ROW
                stuck = stuck + min(now - then, _LONGEST_TICK) if same_call else 0.0
                seen, then = progress, now
                if stuck > timeout:
                    raise TimeoutError
        return True

    def _read_reply(self) -> Reply:
        try:
            with (self._folder / "reply").open("rb") as file:
                reply = self._language.read(self._request, file)
            for name in ("request", "reply"):  # a file that is overwritten gets flushed to disk
                (self._folder / name).unlink()
        except OSError as error:
            raise RunError(f"cannot read in {self._folder}: {error.strerror}") from None
        return reply

    def _death(self, timeout: float | None) -> Died:
        self.kill()
        self._output.finish()
        how = f"timed out after {timeout:g} s" if timeout else _ending(self._process.returncode)
        row, _ = self._language.progress(self._folder)
        return Died(how, row, timeout is not None, self._output.last)


class _Output:
    """What a child prints. A thread reads it, since Windows cannot wait on a pipe for a time."""

    def __init__(
        self, pipe: IO[bytes], marker: str, on_output: Callable[[str], None] | None
    ) -> None:
        self.last = ""
        self.ended = False
        self._marker = marker
        self._on_output = on_output
        self._held = ""  # it may be the start of the marker
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._chunks: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._pump, args=(pipe,), daemon=True).start()

    def pass_on(self, seconds: float) -> bool:
        """Wait for more output, and tell whether it holds the marker."""
        try:
            chunk = self._chunks.get(timeout=seconds)
        except Empty:
            return False
        self.ended = not chunk
        before, marker, after = (self._held + self._decoder.decode(chunk)).partition(self._marker)
        text, starts = before + after, range(len(self._marker) if chunk and not marker else 1)
        held = max(size for size in starts if text.endswith(self._marker[:size]))
        text, self._held = text[: len(text) - held], self._marker[:held]
        self.last = (self.last + text)[-_KEPT_OUTPUT:]
        if text and self._on_output:
            self._on_output(text.replace("\r\n", "\n"))
        return bool(marker)

    def finish(self) -> None:
        """Pass on the last words of a dead child. Something that it started may hold the pipe."""
        deadline = time.monotonic() + _LONGEST_TICK
        while not self.ended and time.monotonic() < deadline:
            self.pass_on(_TICK)

    def _pump(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(_OUTPUT_BYTES):
                self._chunks.put(chunk)
        self._chunks.put(b"")


def _detached(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process that the terminal's Ctrl-C does not reach."""
    return subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def _tell(process: "subprocess.Popen[bytes]", line: str) -> None:
    assert process.stdin is not None
    with suppress(OSError, ValueError):  # it has ended, or we have hung up
        process.stdin.write(f"{line}\n".encode())


def _hang_up(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin is not None
    process.stdin.close()


def _ending(status: int) -> str:
    if status >= _FIRST_WINDOWS_CRASH:
        return f"crashed its process (exception {status:#x})"
    if status >= 0:
        return f"ended its process with exit status {status}"
    if sys.platform != "win32" and status == -signal.SIGKILL:
        return "was killed, most likely for using too much memory"
    return f"crashed its process ({signal.strsignal(-status)})"
