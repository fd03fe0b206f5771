"""The program of an interpreter that runs the user's code. It must not import Numba."""

import fcntl
import mmap
import os
import pickle
import resource
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from simstudy.providers.python.host import Host
from simstudy.providers.python.messages import PROGRESS_BYTES


def main() -> None:
    descriptors = requests_fd, replies_fd, lifeline, progress_fd = [int(fd) for fd in sys.argv[1:]]
    del sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    _end_with_parent(lifeline)
    _be_expendable()
    progress = memoryview(mmap.mmap(progress_fd, PROGRESS_BYTES)).cast("q")
    requests, replies = os.fdopen(requests_fd, "rb"), os.fdopen(replies_fd, "wb")
    printed = sys.stdout, sys.stderr
    request = pickle.load(requests)
    host = Host(request, progress, on_error=lambda error: None)
    host.importer.watch()
    while True:
        reply = host.answer(request)
        for stream in printed:
            with suppress(ValueError, OSError):  # the user may have closed it
                stream.flush()
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        request = pickle.load(requests)


def _end_with_parent(lifeline: int) -> None:
    """End this process, and any that it starts, once the parent's end of the pipe closes."""
    if sys.platform == "linux":  # the kernel does it, even to code that never releases the GIL
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _be_expendable() -> None:
    """Leave no core files, and be the first that Linux kills when memory runs out."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
