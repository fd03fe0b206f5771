"""Leaving promptly when a command is stopped, even from inside a long compiled call."""

import atexit
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from simstudy.engine.stopping import WORKER_THREAD, Reason, Stopped, Watch, stoppable

_SECONDS_TO_NOTICE = 1.0


@contextmanager
def stopping_promptly(time_limit: float | None) -> Iterator[None]:
    try:
        with stoppable(time_limit) as watch, _watchdog(watch):
            yield
    except Stopped as stop:
        atexit.register(_leave_if_busy, stop.reason.status)
        raise


@contextmanager
def _watchdog(watch: Watch) -> Iterator[None]:
    """Exit from another thread if a signal finds the main one inside a long compiled call.

    Python runs its handler only once that call returns, but writes to a wake-up socket at once.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            reading, writing = socket.socketpair()  # Windows accepts no pipe here
            stack.enter_context(writing).setblocking(False)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing.fileno()))
            threading.Thread(target=_await_signal, args=(reading, watch), daemon=True).start()
        yield


def _await_signal(signals: socket.socket, watch: Watch) -> None:
    with signals:
        while received := signals.recv(1):
            if received[0] not in (signal.SIGINT, signal.SIGTERM):
                continue
            # Results wait to be saved only while stops are deferred.
            if not watch.handled.wait(_SECONDS_TO_NOTICE) and not watch.deferred:
                reason = watch.reason or Reason.of(received[0])
                print(reason.message, file=sys.stderr)
                _leave(reason.status)


def _leave_if_busy(status: int) -> None:
    """Libraries must not be unloaded beneath a worker that is still inside them."""
    if any(thread.name == WORKER_THREAD for thread in threading.enumerate()):
        _leave(status)


def _leave(status: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
