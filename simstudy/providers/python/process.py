"""One child interpreter, seen from the study."""

import codecs
import fcntl
import mmap
import os
import pickle
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from simstudy.providers.python.messages import NO_ROW, PROGRESS_BYTES, ROW, Call, Load, Reply

_SCRIPT = Path(__file__).with_name("start_child.py")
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
_ENVIRONMENT = {
    **SINGLE_THREADED,
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
}
_TICK = 0.05  # seconds between looks at a child's progress
_LONGEST_TICK = 1.0  # a longer gap means that the study was suspended, not that the child hung
_REQUEST_BYTES = 1 << 18
_OUTPUT_BYTES = 1 << 20
_KEPT_OUTPUT = 2000  # characters


class Died(Exception):
    """A child ended before it replied. The message follows the name of what it was running."""

    def __init__(self, how: str, row: int, timed_out: bool, last_output: str) -> None:
        super().__init__(how)
        self.row = row
        self.timed_out = timed_out
        self.last_output = last_output


class Child:
    """One thread at a time may `ask` and `release`. Any thread may `kill`."""

    def __init__(self, on_output: Callable[[str], None] | None) -> None:
        self.loaded = False
        self._on_output = on_output
        self._last_output = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._killing = threading.RLock()
        self._killed = False
        self._ours = ExitStack()
        with ExitStack() as theirs:
            self._start(theirs)

    def _start(self, theirs: ExitStack) -> None:
        # Opened first, so that no pipe gets number 0 where our own standard input is closed.
        nothing = theirs.enter_context(Path(os.devnull).open("rb"))  # noqa: SIM115
        requests, replies, lifeline, output = (os.pipe() for _ in range(4))
        for descriptor in (requests[0], replies[1], lifeline[0], output[1]):
            theirs.callback(os.close, descriptor)
        for descriptor in (lifeline[1], output[0]):
            self._ours.callback(os.close, descriptor)
        self._requests = self._ours.enter_context(os.fdopen(requests[1], "wb"))
        self._replies = self._ours.enter_context(os.fdopen(replies[0], "rb"))
        if sys.platform == "linux":
            with suppress(PermissionError):  # a batch then passes in a few large steps
                fcntl.fcntl(requests[1], fcntl.F_SETPIPE_SZ, _REQUEST_BYTES)
        self._output = output[0]
        os.set_blocking(self._output, False)
        self._selector = self._ours.enter_context(selectors.DefaultSelector())
        for descriptor in (replies[0], output[0]):
            self._selector.register(descriptor, selectors.EVENT_READ)
        shared = theirs.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        shared.write(bytes(PROGRESS_BYTES))
        self._progress = memoryview(mmap.mmap(shared.fileno(), PROGRESS_BYTES)).cast("q")
        passed = (requests[0], replies[1], lifeline[0], shared.fileno())
        self._process = subprocess.Popen(
            [sys.executable, "-P", _SCRIPT, *map(str, passed)],
            stdin=nothing,
            stdout=output[1],
            stderr=output[1],
            pass_fds=passed,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: Load | Call) -> None:
        self._progress[ROW] = NO_ROW
        with suppress(BrokenPipeError):  # `receive` tells how it died
            pickle.dump(request, self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()

    def receive(self, timeout: float | None = None) -> Reply:
        """Wait for the reply, for as long as no single call takes more than `timeout`."""
        timed_out = self._wait(timeout)
        if not timed_out and self.alive:
            with suppress(EOFError, pickle.UnpicklingError):
                reply: Reply = pickle.load(self._replies)
                self._pass_output()
                return reply
            with suppress(subprocess.TimeoutExpired):  # let it end with its own status
                self._process.wait(_LONGEST_TICK)
        self.kill()
        self._pass_output()
        how = f"timed out after {timeout:g} s" if timed_out else _ending(self._process.returncode)
        raise Died(how, self._progress[ROW], timed_out, self._last_output)

    def kill(self) -> None:
        with self._killing:
            if not self._killed:
                self._killed = True
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def release(self) -> None:
        self.kill()
        with suppress(BrokenPipeError):
            self._ours.close()

    def _wait(self, timeout: float | None) -> bool:
        """Pass output on until there is a reply, the child ends or (giving true) time is up."""
        seen, stuck, then = self._progress.tolist(), 0.0, time.monotonic()
        while self.alive:
            ready = {key.fd for key, _ in self._selector.select(_TICK)}
            if ready - {self._output}:
                break
            if ready:
                self._pass_output()
            progress, now = self._progress.tolist(), time.monotonic()
            same_call = progress == seen and progress[ROW] != NO_ROW
            stuck = stuck + min(now - then, _LONGEST_TICK) if same_call else 0.0
            seen, then = progress, now
            if timeout is not None and stuck > timeout:
                return True
        return False

    def _pass_output(self) -> None:
        with suppress(BlockingIOError):
            text = self._decoder.decode(os.read(self._output, _OUTPUT_BYTES))
            self._last_output = (self._last_output + text)[-_KEPT_OUTPUT:]
            if text and self._on_output:
                self._on_output(text)


def _ending(status: int) -> str:
    if status >= 0:
        return f"ended its process with exit status {status}"
    if status == -signal.SIGKILL:
        return "was killed, most likely for using too much memory"
    return f"crashed its process ({signal.strsignal(-status)})"
