"""Ending a run early: on Ctrl-C, on SIGTERM, or at a time limit."""

import math
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import partial
from numbers import Real
from typing import Any

from simstudy.core.errors import InputError, RunError, SimstudyError

WORKER_THREAD = "simstudy worker"
_SECONDS_TO_CLEAN_UP = 2.0  # in which a second Ctrl-C does not cut the cleaning short
_SECONDS_BETWEEN_LOOKS = 0.1
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SLURM_TIMES = (
    r"(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>\d+)",
    r"(?P<d>\d+)-(?P<h>\d+)(?::(?P<m>\d+)(?::(?P<s>\d+))?)?",
)
_NUMBER = r"\d+\.?\d*|\.\d+"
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
    """Turns a signal or the time limit into `Stopped`.

    That is raised at once in the main thread or, while stops are `deferred`, at the next `check`.
    """

    def __init__(self) -> None:
        self.reason: Reason | None = None
        self.deferred = False
        self.handled = threading.Event()
        self.over = threading.Event()
        self._quiet_until = 0.0
        self._swallowed = False

    def check(self) -> None:
        if self.reason is not None:
            self._quiet_until = time.monotonic() + _SECONDS_TO_CLEAN_UP
            raise Stopped(self.reason)

    def on_signal(self, number: int, _frame: object) -> None:
        self.handled.set()
        self.reason = self.reason or Reason.of(number)
        if not self.deferred and time.monotonic() > self._quiet_until:
            self.check()

    def on_unraisable(self, usual: Callable[[Any], object], unraisable: Any) -> None:
        """Python drops what is raised in a callback, such as those of Numba's compiler."""
        if isinstance(unraisable.exc_value, Stopped):
            self._quiet_until, self._swallowed = 0.0, True
        else:
            usual(unraisable)

    def keep_time(self, time_limit: float | None, wake: signal.Signals | None) -> None:
        """Run in a thread, to signal when time is up and to repeat a stop that Python dropped."""
        end = time.monotonic() + (math.inf if time_limit is None else time_limit)
        while not self.over.wait(_SECONDS_BETWEEN_LOOKS):
            if late := time.monotonic() > end:
                self.reason, end = self.reason or Reason.TIME_LIMIT, math.inf
            if (late or self._swallowed) and wake is not None:
                self._swallowed = False
                _signal_main_thread(wake)


def _signal_main_thread(number: signal.Signals) -> None:
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:  # this also wakes it from a blocking call
        signal.pthread_kill(threading.main_thread().ident or 0, number)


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
        if taken is not None:
            stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
            sys.unraisablehook = partial(watch.on_unraisable, sys.unraisablehook)
        clock = threading.Thread(target=watch.keep_time, args=(time_limit, taken), daemon=True)
        clock.start()
        stack.callback(clock.join)
        stack.callback(watch.over.set)
        try:
            yield watch
        except Exception as error:
            if watch.reason is None or isinstance(error, SimstudyError):
                raise
            raise Stopped(watch.reason) from error  # a library that was cut short may fail anyhow
        finally:
            watch.deferred = True  # a late signal must not break off the restoring of handlers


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
    """Read a number of seconds, or text: a number with a unit, or one of Slurm's forms."""
    if time_limit is None:
        return None
    text = str(time_limit).strip()
    seconds = float(time_limit) if isinstance(time_limit, Real) else _seconds_in_text(text)
    if not seconds > 0:
        raise InputError(
            f"a time limit reads like 90s, 45m, 1.5h, 2d, 30:00, 01:30:00 or 1-12, not {text!r}"
        )
    return seconds


def _seconds_in_text(text: str) -> float:
    if re.fullmatch(_NUMBER, text) and float(text):  # Slurm would read minutes, and others seconds
        raise InputError(f"the time limit {text} needs a unit: {text}s, {text}m or {text}h")
    if match := re.fullmatch(rf"({_NUMBER}) ?([smhd])", text):
        return float(match[1]) * _UNITS[match[2]]
    for form in _SLURM_TIMES:
        if match := re.fullmatch(form, text):
            return sum(float(count) * _UNITS[unit] for unit, count in match.groupdict("0").items())
    return 0.0


@contextmanager
def stops_deferred() -> Iterator[Callable[[], None]]:
    """Put off stopping until the function given is called, so that no result is half saved."""
    with stoppable() as watch:
        earlier, watch.deferred = watch.deferred, True
        try:
            yield watch.check
        finally:
            watch.deferred = earlier
        if not earlier:
            watch.check()
