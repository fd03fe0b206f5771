"""Ending a run early: on Ctrl-C, on SIGTERM, or at a time limit."""

import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from enum import Enum

from simstudy.core.errors import InputError, RunError

WORKER_THREAD = "simstudy worker"
_SECONDS_TO_CLEAN_UP = 2.0  # in which a second Ctrl-C does not cut the cleaning short
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DEFAULT_HANDLERS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Reason(Enum):
    """Why a run stopped, and the exit status that shells and timeout(1) give for it."""

    INTERRUPT = "Interrupted.", 130
    TERMINATE = "Stopped by SIGTERM.", 143
    TIME_LIMIT = "The time limit was reached.", 124

    def __init__(self, message: str, status: int) -> None:
        self.message = message
        self.status = status

    @staticmethod
    def of(signal_number: int) -> "Reason":
        return Reason.INTERRUPT if signal_number == signal.SIGINT else Reason.TERMINATE


class Stopped(KeyboardInterrupt):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.message)
        self.reason = reason


class Watch:
    """Raises `Stopped` wherever the run is or, while it is held, only where the run checks."""

    def __init__(self) -> None:
        self.reason: Reason | None = None
        self.held = False
        self.handled = threading.Event()
        self._quiet_until = 0.0

    def check(self) -> None:
        if self.reason is not None:
            self._quiet_until = time.monotonic() + _SECONDS_TO_CLEAN_UP
            raise Stopped(self.reason)

    def on_signal(self, number: int, _frame: object) -> None:
        self.handled.set()
        self.reason = self.reason or Reason.of(number)
        if not self.held and time.monotonic() > self._quiet_until:
            self.check()

    def on_time_limit(self, wake: signal.Signals | None) -> None:
        self.reason = self.reason or Reason.TIME_LIMIT
        if wake is not None:
            signal.pthread_kill(threading.main_thread().ident or 0, wake)


_watch: ContextVar[Watch] = ContextVar("watch")


@contextmanager
def stoppable(time_limit: float | None = None) -> Iterator[Watch]:
    """Watch for signals and for the end of `time_limit` seconds. Inner blocks share the watch.

    A signal is left alone if the program has its own handler, or outside the main thread.
    """
    if (outer := _watch.get(None)) is not None:
        yield outer
        return
    watch, taken = Watch(), None
    with ExitStack() as stack:
        stack.callback(_watch.reset, _watch.set(watch))
        for number, default in _DEFAULT_HANDLERS.items():
            in_main = threading.current_thread() is threading.main_thread()
            if in_main and signal.getsignal(number) is default:
                stack.callback(signal.signal, number, signal.signal(number, watch.on_signal))
                taken = number
        if time_limit is not None:
            seconds = min(time_limit, threading.TIMEOUT_MAX)
            timer = threading.Timer(seconds, watch.on_time_limit, [taken])
            timer.start()
            stack.callback(timer.join)
            stack.callback(timer.cancel)
        try:
            yield watch
        finally:
            watch.held = True  # a late signal must not break off the restoring of handlers


@contextmanager
def stoppable_in_python(time_limit: float | str | None) -> Iterator[None]:
    """Once the work is saved, SIGTERM takes its usual course and the time limit is an error."""
    try:
        with stoppable(seconds_in(time_limit)):
            yield
    except Stopped as stop:
        if stop.reason is Reason.TERMINATE:
            signal.raise_signal(signal.SIGTERM)
        if stop.reason is Reason.TIME_LIMIT:
            raise RunError("\n".join([str(stop), *getattr(stop, "__notes__", ())])) from None
        raise


def seconds_in(time_limit: float | str | None) -> float | None:
    """Read seconds, a number with a unit, or Slurm's `[days-]hours:minutes:seconds`."""
    if time_limit is None:
        return None
    text, seconds = str(time_limit).strip(), 0.0
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([smhd]?)", text):
        seconds = float(match[1]) * _UNITS[match[2]]
    elif match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        parts = zip(match.groups("0"), "dhms", strict=True)
        seconds = sum(float(count) * _UNITS[unit] for count, unit in parts)
    if not seconds:
        raise InputError(f"a time limit reads like 90, 45m, 1.5h, 2d or 01:30:00, not {text!r}")
    return seconds


@contextmanager
def held() -> Iterator[Callable[[], None]]:
    """Put off stopping until the function given is called, so that no result is half saved."""
    with stoppable() as watch:
        earlier, watch.held = watch.held, True
        try:
            yield watch.check
        finally:
            watch.held = earlier
        if not earlier:
            watch.check()
